"""Read a numeric table from a CSV, Parquet or .npy file."""

import glob
from pathlib import Path
from typing import NamedTuple

import duckdb
import numpy as np

from smoothslice.arrays.namespace import Array

# An extension could fetch from the network.
_OFFLINE: dict[str, str | bool | int | float | list[str]] = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
}


class Table(NamedTuple):
    source: str
    names: list[str] | None  # None if the file has no header
    values: Array  # (rows, columns), finite


def read_table(path: Path) -> Table:
    """Raises ValueError, naming the file and the cause, unless every cell is a finite number."""
    try:
        if not path.is_file():
            raise ValueError("it is a folder" if path.is_dir() else "there is no such file")
        names, values = _read_array(path) if path.suffix.lower() == ".npy" else _read_columns(path)
        if values.size == 0:
            raise ValueError("it has no rows of data")
        if not np.isfinite(values).all():
            row, column = np.argwhere(~np.isfinite(values))[0]
            label = repr(names[column]) if names else column + 1
            raise ValueError(f"column {label} has a missing or infinite value in data row {row + 1}")
    except (ValueError, OSError, EOFError, duckdb.Error) as error:
        raise ValueError(f"cannot read {path}: {_cause(error)}") from None
    return Table(str(path), names, values)


def _cause(error: Exception) -> str:
    """DuckDB follows the cause with a page of advice on options that our users do not have."""
    lines = str(error).partition("Possible")[0].partition("The search space")[0].splitlines()
    return " ".join(line.strip()[:200] for line in lines[:4] if line.strip())


def _read_array(path: Path) -> tuple[None, Array]:
    values = np.lib.format.open_memmap(path, mode="r")
    if values.dtype.kind not in "biuf" or values.ndim not in (1, 2):
        raise ValueError(
            f"it must hold real numbers in one or two axes, not {values.dtype} of shape {values.shape}"
        )
    return None, values[:, None] if values.ndim == 1 else values


def _read_columns(path: Path) -> tuple[list[str] | None, Array]:
    pattern = glob.escape(str(path.resolve()))
    with duckdb.connect(config=_OFFLINE) as connection:
        if path.suffix.lower() in (".parquet", ".pq"):
            table = connection.read_parquet(pattern, hive_partitioning=False)
        else:
            table = connection.read_csv(pattern, all_varchar=True, hive_partitioning=False)
        names = table.columns
        cells = [f"nullif(trim(#{k + 1}::VARCHAR), '')" for k in range(len(names))]
        numbers = [
            f"#{k + 1}" if kind.id != "varchar" else cell
            for k, (kind, cell) in enumerate(zip(table.types, cells, strict=True))
        ]
        casts = ", ".join(
            f"coalesce(TRY_CAST({number} AS DOUBLE), 'nan') AS c{k}" for k, number in enumerate(numbers)
        )
        filled = table.filter(f"coalesce({', '.join(cells)}) IS NOT NULL")
        values = np.column_stack(list(filled.project(casts).fetchnumpy().values()))
        if np.isnan(values).any():
            row, column = np.argwhere(np.isnan(values))[0]
            (text,) = filled.project(cells[column]).limit(1, int(row)).fetchall()[0]
            if text is not None:
                raise ValueError(
                    f"column {names[column]!r} has {text[:40]!r} in data row {row + 1}, which is not a number "
                    "(numbers take a decimal point and no thousands separator)"
                )
    generated = all(name.removeprefix("column").isdigit() and name.startswith("column") for name in names)
    return None if generated else names, values
