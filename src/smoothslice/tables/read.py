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
_MOST_TITLE_ROWS = 20
_MISSING = ("", "?", "n/a", "na", "nan", "null")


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
            raise ValueError(f"{_place(names, row, column)} is missing or infinite")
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
    is_parquet = path.suffix.lower() in (".parquet", ".pq")
    skipped = 0
    with duckdb.connect(config=_OFFLINE) as connection:
        if is_parquet:
            table = connection.read_parquet(pattern, hive_partitioning=False)
        else:
            sniff = "SELECT SkipRows FROM sniff_csv(?, header = false, comment = '', all_varchar = true)"
            (skipped,) = connection.execute(sniff, [pattern]).fetchall()[0]
            table = connection.read_csv(
                pattern, header=False, comment="", all_varchar=True, hive_partitioning=False
            )
        columns = [f"#{k + 1}" for k in range(len(table.columns))]
        texts = [f"nullif(trim({column}::VARCHAR), '')" for column in columns]
        table = table.filter(f"coalesce({', '.join(texts)}) IS NOT NULL")
        casts = [f"coalesce(TRY_CAST({c} AS DOUBLE), 'nan') AS c{k}" for k, c in enumerate(columns)]
        values = np.column_stack(list(table.project(", ".join(casts)).fetchnumpy().values()))

        def text_of(row: int) -> list[str]:
            return [text or "" for text in table.project(", ".join(texts)).limit(1, row).fetchall()[0]]

        names, first = table.columns if is_parquet else None, 0
        while not is_parquet and first < min(len(values), _MOST_TITLE_ROWS):
            cells = text_of(first)
            if not _is_header(cells, values[first:]):
                break
            first += 1
            if any(cells[1:]) or len(cells) == 1:  # otherwise a title
                names = cells
                break
        if skipped and names is None:  # above a header they would be a title; here they are data
            raise ValueError(
                f"rows differ in length: line {skipped + 1} has more fields than the lines before it"
            )
        values = values[first:]
        if (
            np.isnan(values[:, -1]).all() and not (names and names[-1]) and len(columns) > 1
        ):  # a trailing separator
            names, values = names and names[:-1], values[:, :-1]
        if names and "" in names:
            raise ValueError(
                f"column {names.index('') + 1} has no name: it is a row index, or the header has two rows"
            )
        if np.isnan(values).any():
            row, column = np.argwhere(np.isnan(values))[0].tolist()
            if text := text_of(first + row)[column]:
                raise ValueError(
                    f"{_place(names, row, column)} holds {text[:40]!r}, which is not a number "
                    "(use a decimal point, one of , ; | or tab between fields, and rows of equal length)"
                )
    return names, values


def _is_header(first_row: list[str], values: Array) -> bool:
    if any(
        text.lower() not in _MISSING and np.isnan(value)
        for text, value in zip(first_row, values[0], strict=True)
    ):
        return True
    # pandas numbers the columns that have no names.
    numbers = [text for text in first_row if text]
    counted = len(numbers) > 1 and numbers == [str(k) for k in range(len(numbers))]
    return counted and bool((np.round(values) != values).any())


def _place(names: list[str] | None, row: int, column: int) -> str:
    return f"column {repr(names[column]) if names else column + 1}, data row {row + 1},"
