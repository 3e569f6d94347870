"""Data frames and arrays as tables."""

import contextlib
import datetime
import numbers
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from smoothslice.arrays.libraries import library_of
from smoothslice.arrays.namespace import Array, split
from smoothslice.sliced.chunks import dask_blocks, is_dask, on_host
from smoothslice.tables.table import Reading, Table

_PART_CELLS = 2**24


def open_object(data: Any, name: str, reading: Reading) -> Table:
    if is_dask(data):
        return _DaskTable(data, name, reading)
    if hasattr(data, "collect_schema") and not hasattr(data, "height"):  # a lazy Polars frame
        data = data.collect()
    if isinstance(data, list | tuple) and data and isinstance(data[0], dict):
        keys = (reading.expected and reading.expected.names) or dict.fromkeys(
            key for row in data for key in row
        )
        data = {key: [row.get(key) for row in data] for key in keys}
    if hasattr(data, "iloc"):  # pandas, whose columns may mix types
        frame = data.to_frame(0) if data.ndim == 1 else data
        named = [level for level in frame.index.names if level is not None and level not in frame.columns]
        frame = frame.reset_index(named) if named and data.ndim > 1 else frame
        labels, columns = list(frame.columns), [_arrow(column, reading) for _, column in frame.items()]
    elif isinstance(data, dict):
        lengths = {len(column) if hasattr(column, "__len__") else None for column in data.values()}
        if len(lengths) != 1 or None in lengths:
            raise ValueError("it must map each name to a column, all of one length")
        labels, columns = list(data), [_arrow(column, reading) for column in data.values()]
    elif hasattr(data, "__arrow_c_stream__") and hasattr(data, "schema"):
        table = pa.table(data)
        labels, columns = table.column_names, table.columns
    else:
        mixed = object if isinstance(data, list | tuple) else None
        array = on_host(name, data) if library_of(data) in ("PyTorch", "JAX") else np.asanyarray(data, mixed)
        if array.ndim == 0:
            raise TypeError(f"{name} must be a path, a data frame or an array, not {type(data).__name__}")
        return ArrayTable(array, name, reading)
    numbered = labels == list(range(len(labels)))
    return ArrowTable(columns, name, None if numbered else list(map(str, labels)), reading)


def _arrow(column: Any, reading: Reading) -> Any:
    """Arrow infers one type from all the objects in a column, so private ones are spelled out one by one."""
    if reading.expected is None or str(getattr(column, "dtype", "object")) != "object":
        with contextlib.suppress(pa.ArrowException, OverflowError, UnicodeError):
            found = pa.array(column, from_pandas=True)
            if not isinstance(getattr(found.type, "value_type", found.type), pa.BaseExtensionType):
                return found
    return pa.array(map(spelled, column), pa.large_string())


def spelled(cell: Any) -> str:
    if cell is None or cell is np.ma.masked:
        return ""
    if isinstance(cell, datetime.timedelta):
        cell = cell.total_seconds()
    text = cell.decode(errors="replace") if isinstance(cell, bytes) else str(cell)
    if isinstance(cell, numbers.Number) and re.fullmatch(r"-?\d+\.\d{3}", text):
        text += "0"  # lest the point be taken for a thousands separator
    return text.encode(errors="replace").decode()


class _DaskTable(Table):
    def __init__(self, data: Any, name: str, reading: Reading) -> None:
        self._data = data if hasattr(data, "columns") else dask_blocks(data)
        model = open_object(
            data._meta if hasattr(data, "columns") else np.zeros((0, self._data.shape[1])), name, reading
        )
        super().__init__(name, model.names, model.width, reading)
        self.parts = list(range(self._data.npartitions))

    def _batches(self, part: int, positions: Sequence[int]) -> Iterator[list[Any]]:
        table = open_object(self._data.partitions[part].compute(), self.name, self.reading)
        for own in table.parts:
            yield from table._batches(own, positions)


class ArrowTable(Table):
    def __init__(self, columns: list[Any], name: str, names: list[str] | None, reading: Reading) -> None:
        super().__init__(name, names, len(columns), reading)
        self._table = pa.table(columns, names=list(map(str, range(len(columns)))))
        self.rows = len(self._table)

    def _batches(self, part: None, positions: Sequence[int]) -> Iterator[list[Any]]:
        for rows in split(len(self._table), 2**21):
            yield [self._table.column(k)[rows].combine_chunks() for k in positions]


class ArrayTable(Table):
    def __init__(self, source: Array | Path, name: str, reading: Reading) -> None:
        self._source = source.resolve() if isinstance(source, Path) else source
        array = self._array()
        if array.ndim not in (1, 2) or array.dtype.kind == "c":
            raise ValueError(
                f"it must hold real values in one or two axes, not {array.dtype} of shape {array.shape}"
            )
        names = array.dtype.names and list(array.dtype.names)
        width = array.shape[1] if array.ndim == 2 else 1
        super().__init__(name, names, len(names) if names else width, reading)
        self.rows = len(array)
        self.parts = list(
            split(len(array), _PART_CELLS // self.width if isinstance(source, Path) else len(array))
        )

    def _array(self) -> Array:
        """A file is mapped anew for each part, so that the pages already read do not stay resident."""
        return (
            np.lib.format.open_memmap(self._source, "r") if isinstance(self._source, Path) else self._source
        )

    def _batches(self, part: slice, positions: Sequence[int]) -> Iterator[list[Any]]:
        rows = self._array()[part]
        columns = [rows[name] for name in self.names] if self.names else rows.reshape(len(rows), -1).T
        yield [self._column(columns[k]) for k in positions]

    def _column(self, values: Array) -> Any:
        if values.dtype.kind not in "iuf" or np.ma.is_masked(values):
            return _arrow(values, self.reading)
        dtype = np.float32 if values.dtype.kind == "f" and values.itemsize <= 4 else np.float64
        return np.array(values, dtype, copy=isinstance(self._source, Path) or None)
