"""Open a path, a data frame or an array as a table."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from smoothslice.arrays.libraries import library_of
from smoothslice.arrays.namespace import Array, split
from smoothslice.sliced.chunks import on_host
from smoothslice.tables.layout import expected_layout, find_layout, is_blank, no_header
from smoothslice.tables.table import Reading, Table, explained
from smoothslice.tables.text import TextTable

_PART_CELLS = 2**24
_PARQUET, _WORKBOOKS = (".parquet", ".pq", ".parq"), (".xlsx", ".xlsm", ".xls", ".xlsb", ".ods")
_UNREAD = (".zip", ".bz2", ".xz", ".zst", ".json", ".jsonl", ".npz", ".pkl", ".pt", ".feather", ".h5")


def is_path(data: Any) -> bool:
    return isinstance(data, str | os.PathLike)


def is_text(path: Path) -> bool:
    return not path.is_dir() and path.suffix.lower() not in (*_PARQUET, *_WORKBOOKS, *_UNREAD, ".npy")


def open_table(data: Any, name: str, reading: Reading) -> Table:
    """`name` stands for data that has no path. Raises ValueError, naming the table and the cause."""
    with explained(os.fspath(data) if is_path(data) else name):
        return _open_path(Path(data), reading) if is_path(data) else _open_object(data, name, reading)


def _open_path(path: Path, reading: Reading) -> Table:
    suffix = path.suffix.lower()
    if not path.is_file() and not path.is_dir():
        raise ValueError("it is not a regular file" if path.exists() else "there is no such file")
    if is_text(path):
        return TextTable.open(path, reading)
    if path.is_dir() or suffix in _PARQUET:
        return _ParquetTable(path, reading)
    if suffix == ".npy":
        return _ArrayTable(path, str(path), reading)
    if suffix in _WORKBOOKS:
        return _open_workbook(path, reading)
    raise ValueError(f"{suffix} files are not read; use CSV, gzipped CSV, Parquet, .xlsx or .npy")


def _open_object(data: Any, name: str, reading: Reading) -> Table:
    if hasattr(data, "iloc") and not hasattr(data, "compute"):  # pandas, whose columns may mix types
        frame = data.to_frame() if data.ndim == 1 else data
        labels, columns = list(frame.columns), [_arrow(column) for _, column in frame.items()]
    elif isinstance(data, dict):
        labels, columns = list(data), [_arrow(column) for column in data.values()]
    elif hasattr(data, "__arrow_c_stream__") and hasattr(data, "schema"):
        table = pa.table(data)
        labels, columns = table.column_names, table.columns
    elif isinstance(data, list | tuple) and data and isinstance(data[0], dict):
        return _open_object({key: [row.get(key) for row in data] for key in data[0]}, name, reading)
    else:
        array = on_host(name, data) if library_of(data) in ("PyTorch", "JAX") else np.asanyarray(data)
        if array.ndim == 0:
            raise TypeError(f"{name} must be a path, a data frame or an array, not {type(data).__name__}")
        return _ArrayTable(array, name, reading)
    numbered = labels == list(range(len(labels)))
    return _ArrowTable(columns, name, None if numbered else list(map(str, labels)), reading)


def _arrow(column: Any) -> Any:
    try:
        return pa.array(column, from_pandas=True)
    except (pa.ArrowException, OverflowError):
        return pa.array([None if cell is None else str(cell) for cell in column])


class _ArrowTable(Table):
    def __init__(self, columns: list[Any], name: str, names: list[str] | None, reading: Reading) -> None:
        super().__init__(name, names, len(columns), reading)
        self._table = pa.table(columns, names=list(map(str, range(len(columns)))))
        self.rows = len(self._table)

    def _batches(self, part: None, positions: Sequence[int]) -> Iterator[list[Any]]:
        for rows in split(len(self._table), 2**21):
            yield [self._table.column(k)[rows].combine_chunks() for k in positions]


class _ArrayTable(Table):
    def __init__(self, source: Array | Path, name: str, reading: Reading) -> None:
        self._source = source.resolve() if isinstance(source, Path) else source
        array = self._array()
        if array.ndim not in (1, 2) or array.dtype.kind == "c":
            raise ValueError(
                f"it must hold real values in one or two axes, not {array.dtype} of shape {array.shape}"
            )
        names = array.dtype.names and list(array.dtype.names)
        super().__init__(
            name, names, len(names) if names else array.shape[1] if array.ndim == 2 else 1, reading
        )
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
            return _arrow(values)
        dtype = np.float32 if values.dtype.kind == "f" and values.itemsize <= 4 else np.float64
        return np.array(values, dtype, copy=isinstance(self._source, Path) or None)


class _ParquetTable(Table):
    def __init__(self, path: Path, reading: Reading) -> None:
        import pyarrow.dataset
        import pyarrow.fs

        found = pyarrow.dataset.dataset(
            str(path.resolve()),
            format="parquet",
            partitioning="hive",
            filesystem=pyarrow.fs.LocalFileSystem(),
        )
        files = list(found.get_fragments())
        if not files:
            raise ValueError("it is a folder with no Parquet files")
        schemas = [found.schema, *(file.physical_schema for file in files)]
        self._schema = pa.unify_schemas(schemas, promote_options="permissive")
        names = [name for name in self._schema.names if not name.startswith("__index_level_")]
        super().__init__(str(path), names, len(names), reading)
        self.parts, self.rows, cells = [], 0, 0
        for file in files:
            keys = pyarrow.dataset.get_partition_keys(file.partition_expression)
            for group in file.row_groups:
                if not self.parts or cells >= _PART_CELLS // 4:
                    self.parts.append([])
                    cells = 0
                self.parts[-1].append((file.path, group.id, keys))
                self.rows, cells = self.rows + group.num_rows, cells + group.num_rows * self.width

    def _batches(self, part: list[Any], positions: Sequence[int]) -> Iterator[list[Any]]:
        import pyarrow.parquet

        names = [(self.names or [])[k] for k in positions]
        for path, group, keys in part:
            with pa.OSFile(path) as source:
                file = pyarrow.parquet.ParquetFile(source, buffer_size=2**16, pre_buffer=False)
                stored = set(file.schema_arrow.names)
                for batch in file.iter_batches(self.batch_rows, [group], [n for n in names if n in stored]):
                    yield [
                        batch[name] if name in stored else pa.repeat(keys.get(name), len(batch))
                        for name in names
                    ]


def _open_workbook(path: Path, reading: Reading) -> Table:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        with CalamineWorkbook.from_path(path) as book:
            sheets = {name: book.get_sheet_by_name(name) for name in book.sheet_names}
            names = [name for name, sheet in sheets.items() if sheet.width]
            if (reading.sheet not in sheets) if reading.sheet else len(names) > 1:
                raise ValueError(f"choose one of its sheets with --sheet: {', '.join(map(repr, names))}")
            grid = sheets[reading.sheet or names[0]].to_python() if names else []
    except CalamineError as error:
        raise ValueError(error) from None
    rows = [
        [str(cell).removesuffix(".0") if type(cell) is float else str(cell) for cell in row] for row in grid
    ]
    if reading.expected is None:
        start, header, width = find_layout(rows[:200], reading.header)
    elif layout := expected_layout(rows[:200], reading.expected, reading.header):
        start, header, width = layout
        rows = [(row + [""] * width)[:width] for row in rows]
    else:
        raise no_header(reading.expected)
    columns = list(zip(*(row for row in rows[start:] if not is_blank(row)), strict=True)) or [()] * width
    columns = [column for k, column in enumerate(columns) if k < width or not is_blank(column)]
    header = header and header + [""] * (len(columns) - width)
    arrays = [pa.array(column, pa.large_string()) for column in columns]
    return _ArrowTable(arrays, str(path), header, reading)
