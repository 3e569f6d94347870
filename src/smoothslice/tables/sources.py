"""Open a path, a data frame or an array as a table."""

import dataclasses
import os
from pathlib import Path
from typing import Any

from smoothslice.tables.frames import ArrayTable, open_object
from smoothslice.tables.parquet import ParquetTable
from smoothslice.tables.private_text import PrivateTextTable
from smoothslice.tables.table import Reading, Table, explained
from smoothslice.tables.text import TextTable
from smoothslice.tables.workbook import open_workbook

_PARQUET, _WORKBOOKS = (".parquet", ".pq", ".parq"), (".xlsx", ".xlsm", ".xls", ".xlsb", ".ods")
_UNREAD = (".zip", ".bz2", ".xz", ".zst", ".json", ".jsonl", ".npz", ".pkl", ".pt", ".feather", ".h5")


def is_path(data: Any) -> bool:
    return isinstance(data, str | os.PathLike)


def is_text(path: Path) -> bool:
    return not path.is_dir() and path.suffix.lower() not in (*_PARQUET, *_WORKBOOKS, *_UNREAD, ".npy")


def open_table(data: Any, name: str, reading: Reading) -> Table:
    """`name` stands for data that has no path. Raises ValueError, naming the table and the cause."""
    if reading.expected and reading.decimal is None and not (is_path(data) and is_text(Path(data))):
        reading = dataclasses.replace(reading, decimal=".")
    with explained(os.fspath(data) if is_path(data) else name):
        return _open_path(Path(data), reading) if is_path(data) else open_object(data, name, reading)


def _open_path(path: Path, reading: Reading) -> Table:
    suffix = path.suffix.lower()
    if not path.is_file() and not path.is_dir():
        raise ValueError("it is not a regular file" if path.exists() else "there is no such file")
    if is_text(path):
        return (
            PrivateTextTable(path, reading, reading.expected)
            if reading.expected
            else TextTable(path, reading)
        )
    if path.is_dir() or suffix in _PARQUET:
        return ParquetTable(path, reading)
    if suffix == ".npy":
        return ArrayTable(path, str(path), reading)
    if suffix in _WORKBOOKS:
        return open_workbook(path, reading)
    raise ValueError(f"{suffix} files are not read; use CSV, gzipped CSV, Parquet, .xlsx or .npy")
