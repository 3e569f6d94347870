"""Delimited text, which DuckDB reads once the first lines have shown its layout."""

import contextlib
import csv
import dataclasses
import glob
import gzip
import io
import itertools
import shutil
import tempfile
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, TextIO

import pyarrow as pa

from smoothslice.tables.align import Header
from smoothslice.tables.cells import decimal_mark
from smoothslice.tables.layout import Layout, expected_layout, find_layout, no_header, usual_width
from smoothslice.tables.table import Reading, Table

SEPARATORS = "\t;|,"  # where two fit, the comma is likelier to be inside a field
_HEAD_LINES, _HEAD_CHARACTERS = 200, 2**21
_SPACE = "' \t\r'"
_DIALECT = {
    "auto_detect": False,
    "header": False,
    "quotechar": '"',
    "escapechar": '"',
    "comment": "",
    "na_values": "\x1f\x1f",  # no cell is this, so only a field that a row lacks is NULL
    "null_padding": True,
    "parallel": False,  # which a line break inside quotes needs, when short rows are padded
    "strict_mode": False,
    "hive_partitioning": False,
    "buffer_size": 8_000_000,
}


def connect() -> Any:
    import duckdb

    # An extension could fetch from the network.
    return duckdb.connect(
        config={
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            "temp_directory": "",
        }
    )


def _is_gzipped(path: Path) -> bool:
    return path.suffix.lower() == ".gz"


@contextlib.contextmanager
def decoded(path: Path, encoding: str | None, errors: str = "strict") -> Iterator[TextIO]:
    try:
        with (gzip.open if _is_gzipped(path) else open)(
            path, "rt", encoding=encoding or "utf-8", errors=errors
        ) as file:
            yield file
    except (LookupError, zlib.error, csv.Error) as error:
        raise ValueError(error) from None


def head(path: Path, encoding: str | None, errors: str = "strict") -> list[str]:
    with decoded(path, encoding, errors) as file:
        text = file.read(2**16)
        text += file.read(_HEAD_CHARACTERS if text.count("\n") < 20 else 0) + file.readline(_HEAD_CHARACTERS)
    if "\0" in text and errors == "strict":
        raise UnicodeError
    return list(itertools.islice(io.StringIO(text.removeprefix("\ufeff")), _HEAD_LINES))


def split_lines(lines: list[str], separator: str) -> tuple[list[list[str]], list[int]]:
    """The rows, and the number of lines up to the end of each."""
    reader, rows, ends = csv.reader(lines, delimiter=separator, skipinitialspace=True), [], [0]
    with contextlib.suppress(csv.Error):  # DuckDB will say what is wrong there
        for row in reader:
            rows.append(row)
            ends.append(reader.line_num)
    return rows, ends


class TextTable(Table):
    def __init__(self, path: Path, reading: Reading, layout: Layout) -> None:
        super().__init__(str(path), layout.names, layout.width, reading)
        self._path, self._start, self._lenient = path.resolve(), layout.start, reading.expected is not None

    @staticmethod
    def open_private(path: Path, reading: Reading, expected: Header) -> "TextTable":
        lines = head(path, reading.encoding, "replace")
        for separator in dict.fromkeys((reading.separator or ",") + SEPARATORS):
            rows, ends = split_lines(lines, separator)
            if layout := expected_layout(rows, expected, reading.header):
                reading = dataclasses.replace(reading, separator=separator)
                return TextTable(path, reading, layout._replace(start=ends[layout.start]))
        raise no_header(expected)

    @staticmethod
    def open(path: Path, reading: Reading) -> "TextTable":
        if reading.expected:
            return TextTable.open_private(path, reading, reading.expected)
        lines = head(path, reading.encoding)

        def fit(separator: str) -> tuple[bool, float]:
            width, share = usual_width(split_lines(lines[:50], separator)[0])
            return width > 1, share

        allowed = SEPARATORS
        if reading.decimal == "," and not any('"' in line for line in lines):
            allowed = SEPARATORS.replace(",", "")
        separator = reading.separator or max(allowed, key=fit)
        rows, ends = split_lines(lines, separator)
        layout = find_layout(rows, reading.header)
        if reading.decimal is None:
            cells = pa.array([cell.strip() for row in rows[layout.start :] for cell in row], pa.string())
            reading = dataclasses.replace(reading, decimal=decimal_mark(cells))
        return TextTable(
            path, dataclasses.replace(reading, separator=separator), layout._replace(start=ends[layout.start])
        )

    def _batches(self, part: None, positions: Sequence[int]) -> Iterator[list[Any]]:
        import duckdb

        fields = [f"c{k}" for k in range(self.width + 1)]
        wrong = f"{fields[-2]} IS NULL OR trim({fields[-1]}) <> ''"
        blank = " AND ".join(f"trim(coalesce({field}, ''), {_SPACE}) = ''" for field in fields[:2])
        columns = ", ".join(f"nullif({fields[k]}, '')" for k in positions)
        rest = ", ".join(fields)
        filled = f"CASE WHEN {blank} THEN trim(concat({rest}), {_SPACE}) <> '' ELSE true END"
        rows = 0
        with self._as_utf8() as (path, gzipped), connect() as connection:
            try:
                found = connection.read_csv(
                    glob.escape(str(path)),
                    columns=dict.fromkeys(fields, "VARCHAR"),
                    delimiter=self.reading.separator,
                    skiprows=self._start,
                    compression="gzip" if gzipped else "none",
                    ignore_errors=self._lenient,
                    **_DIALECT,
                )
                found = found.filter(filled).project(f"{columns}, CASE WHEN {wrong} THEN c0 END")
                for batch in found.to_arrow_reader(self.batch_rows):
                    *cells, misfits = batch.columns
                    if misfits.null_count < len(misfits) and not self._lenient:
                        row = misfits.is_valid().index(True).as_py()
                        raise self._misfit(rows + row, misfits[row].as_py())
                    rows += len(misfits)
                    yield cells
            except (duckdb.Error, OSError) as error:
                if "unicode" in str(error).lower():
                    raise UnicodeError from None
                # DuckDB follows the cause with a page of advice on options that our users do not have.
                raise ValueError(str(error).partition("Possible")[0]) from None

    def _misfit(self, row: int, start: str) -> ValueError:
        return ValueError(
            f"data row {row + 1:,}, which begins {start[:40]!r}, does not have the {self.width} fields "
            "of the other rows"
        )

    @contextlib.contextmanager
    def _as_utf8(self) -> Iterator[tuple[Path, bool]]:
        if self.reading.encoding is None:
            yield self._path, _is_gzipped(self._path)
            return
        errors = "replace" if self._lenient else "strict"
        with (
            tempfile.TemporaryDirectory() as folder,
            decoded(self._path, self.reading.encoding, errors) as file,
        ):
            with Path(folder, "table").open("w", encoding="utf-8") as copy:
                shutil.copyfileobj(file, copy)
            yield Path(folder, "table"), False
