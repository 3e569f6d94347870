"""Data of any size as a stream of NumPy blocks."""

import itertools
import sys
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from smoothslice.arrays import numpy_bridge
from smoothslice.arrays.libraries import bridge_for, library_of
from smoothslice.arrays.namespace import Array, to_host
from smoothslice.arrays.samples import real_array

_BLOCK_NUMBERS, _MOST_ROWS = 2**23, 2**18


def is_dask(data: Any) -> bool:
    return "dask" in sys.modules and sys.modules["dask"].is_dask_collection(data)


def on_host(name: str, value: Any) -> Array:
    """A NumPy array of real numbers, with no copy if it was one."""
    library = library_of(value)
    if library in ("PyTorch", "JAX"):
        bridge = bridge_for(library)
        value = bridge.constant(real_array(name, value, bridge, None))
        value = to_host(bridge.cast(value, bridge.dtypes(value, value)[0]))
    return real_array(name, value, numpy_bridge, None)


def _is_whole(data: Any) -> bool:
    """Nested lists of numbers are one sample; a list of arrays is chunks."""
    if isinstance(data, list | tuple):
        return not data or not getattr(data[0], "shape", ())
    return hasattr(data, "shape") or not isinstance(data, Iterable) or isinstance(data, str | bytes)


def _pieces(data: Any) -> Iterator[Array]:
    for chunk in [data] if _is_whole(data) else data:
        if len(getattr(chunk, "shape", ())) == 2 and not hasattr(chunk, "columns"):
            rows = block_rows(chunk.shape[1])  # an array on disk is read a block at a time
            yield from (on_host("x", chunk[k : k + rows]) for k in range(0, chunk.shape[0], rows))
            continue
        array = on_host("x", chunk)
        if array.ndim not in (1, 2):
            raise ValueError(f"x and its chunks must have shape (n,) or (n, d), not {array.shape}")
        if len(array):
            yield from _pieces(array[:, None] if array.ndim == 1 else array)


def block_rows(dim: int) -> int:
    return min(_MOST_ROWS, max(256, _BLOCK_NUMBERS // max(1, dim)))


def dask_blocks(data: Any, lengths: bool = False) -> Any:
    """A Dask array (n, d) whose blocks hold whole rows."""
    data = data.to_dask_array(lengths=lengths or None) if hasattr(data, "to_dask_array") else data
    if data.ndim not in (1, 2):
        raise ValueError(f"x must have shape (n,) or (n, d), not {data.shape}")
    return data[:, None] if data.ndim == 1 else data if data.numblocks[1] == 1 else data.rechunk({1: -1})


def peek(data: Any) -> tuple[Any, int]:
    """The data, still whole if it was an iterator, and its number of columns; 0 if nothing shows that."""
    if is_dask(data):
        return data, dask_blocks(data).shape[1]
    if not _is_whole(data):
        chunks = iter(data)
        first = list(itertools.islice(chunks, 1))
        return itertools.chain(first, chunks), peek(first[0])[1] if first else 0
    shape = data.shape if hasattr(data, "shape") else on_host("x", data).shape
    return data, shape[1] if len(shape) > 1 else int(shape != (0,))


def blocks(data: Any) -> Iterator[Array]:
    """The rows of an array or of an iterable of them, with small chunks joined."""
    waiting: list[Array] = []
    rows, dim = 0, None
    for piece in _pieces(data):
        if piece.shape[1] != (dim := piece.shape[1] if dim is None else dim):
            raise ValueError(f"the chunks of x differ in columns: {dim} and then {piece.shape[1]}")
        rows += len(piece)
        if 2 * rows < block_rows(dim):
            waiting.append(piece.copy())  # a reader may reuse its buffer
            continue
        yield np.concatenate([*waiting, piece]) if waiting else piece
        waiting, rows = [], 0
    if waiting:
        yield np.concatenate(waiting)
