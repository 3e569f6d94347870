"""The array API namespace of an array, and the few operations that the standard lacks."""

import functools
import importlib.util
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

Array: TypeAlias = Any

_constants: dict[Any, Array] = {}


def namespace(array: Array) -> Any:
    if isinstance(array, (np.ndarray, np.generic)):
        return np
    from array_api_compat import array_namespace

    return array_namespace(array)


@functools.cache
def has_triton() -> bool:
    return importlib.util.find_spec("triton") is not None


def like(values: Any, array: Array) -> Array:
    """Host `values` as float64, in the library and on the device of `array`."""
    xp = namespace(array)
    return xp.asarray(values, dtype=xp.float64, device=array.device, copy=xp is not np or None)


def constant(values: Array, array: Array) -> Array:
    """As `like`, for a small table. It is kept for good, since a CUDA graph may point to it."""
    key = (values.tobytes(), values.shape, array.device)
    if key not in _constants:
        _constants[key] = like(values, array)
    return _constants[key]


def to_host(array: Array) -> Array:
    return np.asarray(array.cpu() if hasattr(array, "cpu") else array)


def as_float64(array: Array) -> Array:
    xp = namespace(array)
    return xp.astype(array, xp.float64, copy=False)


def pick(values: Array, index: Array) -> Array:
    """values[row, index[row, k], ...]."""
    xp = namespace(values)
    rows = xp.arange(values.shape[0], device=values.device)[:, None]
    if xp is np:  # several times faster than indexing
        return np.take(values.reshape(-1, *values.shape[2:]), index + rows * values.shape[1], axis=0)
    return values[rows, index]


def running_sum(values: Array) -> Array:
    """Sums along each row, starting from an extra zero."""
    return namespace(values).cumulative_sum(values, axis=1, include_initial=True)


def pad_rows(values: Array, length: int, *, repeat: bool) -> Array:
    """Lengthen axis 1 with zeros, or by repeating its last entry."""
    xp = namespace(values)
    if values.shape[1] == length:
        return values
    last = values[:, -1:] if repeat else xp.zeros_like(values[:, -1:])
    padding = xp.broadcast_to(last, (values.shape[0], length - values.shape[1], *values.shape[2:]))
    return xp.concat([values, padding], axis=1)


def interleave(parts: Sequence[Array]) -> Array:
    """Rows that take one entry from each part in turn."""
    xp = namespace(parts[0])
    return xp.reshape(xp.stack(parts, axis=2), (parts[0].shape[0], -1))


def join_rows(parts: Sequence[Any]) -> Any:
    """Concatenate equally nested named tuples of arrays, leaf by leaf."""
    first = parts[0]
    if len(parts) == 1 or first is None:
        return first
    if isinstance(first, tuple):
        return type(first)(*(join_rows(leaves) for leaves in zip(*parts, strict=True)))
    return namespace(first).concat(list(parts), axis=0)


def split(whole: int | slice, most: int) -> list[slice]:
    """Cut a slice, or range(whole), into the fewest near-equal slices of at most `most`."""
    start, length = (whole.start, whole.stop - whole.start) if isinstance(whole, slice) else (0, whole)
    if 0 < length <= most:
        return [slice(start, start + length)]
    count = -(-length // max(1, most))
    return [
        slice(start + length * part // count, start + length * (part + 1) // count) for part in range(count)
    ]
