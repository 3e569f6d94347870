"""Data of any size as a stream of NumPy blocks."""

import itertools
import os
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
    if isinstance(data, str | bytes | os.PathLike):
        raise TypeError("x must be rows of numbers; for a file, use sketch_table or release_table")
    if isinstance(data, list | tuple):
        return not data or not getattr(data[0], "shape", ())
    return hasattr(data, "shape") or not isinstance(data, Iterable)


def _with_gaps(chunk: Any) -> Array:
    """Masked entries and None become NaN. An error here says nothing of the rows, which may be private."""
    try:
        if hasattr(chunk, "iloc"):
            chunk = chunk.to_numpy(float, na_value=np.nan)
        elif isinstance(chunk, list | tuple) or getattr(chunk, "dtype", None) == np.dtype(object):
            chunk = np.array(chunk, float)
        elif isinstance(chunk, np.ma.MaskedArray):
            chunk = np.ma.filled(chunk.astype(float), np.nan)
    except (TypeError, ValueError, OverflowError):
        raise TypeError("x must be a rectangular array of numbers") from None
    return on_host("x", chunk)


def _pieces(data: Any) -> Iterator[Array]:
    whole, names = _is_whole(data), None
    for chunk in [data] if whole else data:
        if hasattr(chunk, "columns"):
            names = names or list(chunk.columns)
            if list(chunk.columns) != names:
                raise ValueError("the chunks of x differ in the names or order of their columns")
        if hasattr(chunk, "columns") or len(getattr(chunk, "shape", ())) != 2:
            chunk = _with_gaps(chunk)
        if chunk.ndim == 1 and whole:
            chunk = chunk[:, None]
        if chunk.ndim != 2:
            raise ValueError(
                "x must be one array, (n,) or (n, d), or chunks that each have two axes, (n, d); "
                "a chunk with one axis could be a row or a column"
            )
        rows = block_rows(chunk.shape[1])  # an array on disk is read a block at a time
        yield from (_with_gaps(chunk[k : k + rows]) for k in range(0, chunk.shape[0], rows))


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
    shape = data.shape if hasattr(data, "shape") else _with_gaps(data).shape
    return data, shape[1] if len(shape) > 1 else int(shape != (0,))


def blocks(data: Any) -> Iterator[Array]:
    """The rows of an array or of an iterable of them, with small chunks joined."""
    waiting: list[Array] = []
    rows, dim = 0, None
    for piece in _pieces(data):
        dim = piece.shape[1] if dim is None else dim
        if piece.shape[1] != dim:
            raise ValueError(f"the chunks of x differ in columns: {dim} and then {piece.shape[1]}")
        rows += len(piece)
        if 2 * rows < block_rows(dim):
            waiting.append(piece.copy())  # a reader may reuse its buffer
            continue
        yield np.concatenate([*waiting, piece]) if waiting else piece
        waiting, rows = [], 0
    if waiting:
        yield np.concatenate(waiting)
