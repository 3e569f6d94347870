"""Delimited text, which DuckDB reads once the first lines have shown its layout."""

import collections
import contextlib
import dataclasses
import glob
import io
import itertools
import re
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from smoothslice.arrays.namespace import Array
from smoothslice.tables.cells import decimal_mark, to_numpy
from smoothslice.tables.layout import HEAD_ROWS, TOTAL, find_layout, is_blank, usual_width
from smoothslice.tables.offline import connect
from smoothslice.tables.records import SEPARATORS, decoded, is_gzipped, records
from smoothslice.tables.table import Reading, Table

_HEAD_CHARACTERS = 2**21
_SPARE_FIELDS = 3  # read past the last column, to notice a row that is too long
_DIALECT = {
    "auto_detect": False,
    "header": False,
    "quotechar": '"',
    "escapechar": '"',
    "comment": "",
    "na_values": "\x1f\x1f",  # no cell is this, so only a field that a row lacks is NULL
    "null_padding": True,
    "strict_mode": False,
    "hive_partitioning": False,
    "buffer_size": 8_000_000,
}


def _head(path: Path, encoding: str | None) -> list[str]:
    with decoded(path, encoding) as file:
        text = file.read(2**16)
        text += file.read(_HEAD_CHARACTERS if text.count("\n") < 20 else 0) + file.readline(_HEAD_CHARACTERS)
    if "\0" in text or text.startswith("\xef\xbb\xbf"):
        raise UnicodeError
    return list(itertools.islice(io.StringIO(text.removeprefix("\ufeff")), HEAD_ROWS))


def _separator(lines: list[str], decimal: str | None) -> str:
    def fit(separator: str) -> tuple[bool, float]:
        width, share = usual_width(list(records(lines[:50], separator)))
        return width > 1, share

    plain_commas = decimal == "," and not any('"' in line for line in lines)
    best = max(SEPARATORS.replace(",", "") if plain_commas else SEPARATORS, key=fit)
    spaced = not fit(best)[0] and re.fullmatch(
        r"-?\d*\.\d[\de+-]*( [\d.e+-]+)+", lines[-1].strip() if lines else ""
    )
    return " " if spaced else best


def _decimal(rows: list[list[str]], separator: str) -> str | None:
    """Semicolons suggest decimal commas, so a point elsewhere does not settle what 1,234 means."""
    cells = [cell.strip() for row in rows for cell in row]
    mark = decimal_mark(pa.array(cells, pa.string()))
    if separator == ";" and mark is None:
        for cell in filter(re.compile(r"-?[1-9]\d{0,2}\.\d{3}").fullmatch, cells):
            raise ValueError(f"{cell!r} has either a decimal point or a thousands separator; give --decimal")
    return None if (separator, mark) == (";", ".") else mark


def _are_blank(fields: list[Any]) -> Array:
    lengths = (pc.binary_length(pc.utf8_trim_whitespace(field)).fill_null(0) for field in fields)
    return sum(map(to_numpy, lengths)) == 0


class TextTable(Table):
    def __init__(self, path: Path, reading: Reading) -> None:
        lines = _head(path, reading.encoding)
        separator = reading.separator or _separator(lines, reading.decimal)
        rows = list(records(lines, separator))
        start, names, width = find_layout(rows, reading.header)
        decimal = reading.decimal or _decimal(rows[start:], separator)
        super().__init__(
            str(path), names, width, dataclasses.replace(reading, separator=separator, decimal=decimal)
        )
        self._path, self._rows_above = path.resolve(), sum(not is_blank(row) for row in rows[:start])

    def _batches(self, part: None, positions: Sequence[int]) -> Iterator[list[Any]]:
        above, rows, empty = self._rows_above, 0, 0
        batches: Iterator[Any] = itertools.chain(self._fields(), [None])
        for batch, following in itertools.pairwise(batches):
            fields = batch.columns
            (filled,) = np.nonzero(~self._empty_rows(fields))
            data, start = filled[above:], filled[:above].max(initial=-1) + 1
            above = max(0, above - len(filled))
            if following is None:
                if any("\n" in (field[-1].as_py() or "") for field in fields):
                    self._require_closed_quotes()
                data = self._without_footer(fields, data)
            misfits = to_numpy(fields[self.width - 1].is_null()) | ~_are_blank(fields[self.width :])
            if self.keeps_empty_rows and len(data):
                stop = data[-1] + 1 if following is None else len(misfits)
                data = np.union1d(data, start + np.flatnonzero(~misfits[start:stop]))
            for row in np.flatnonzero(misfits[data]):
                raise ValueError(
                    f"data row {rows + row + 1:,}, which begins {fields[0][data[row]].as_py()[:40]!r}, "
                    f"does not have the {self.width} fields of the other rows"
                )
            rows, empty = rows + len(data), empty + (data[-1] - data[0] + 1 - len(data) if len(data) else 0)
            yield [fields[k] if len(data) == len(misfits) else fields[k].take(data) for k in positions]
        if empty:
            self.remark(f"{self.name} has {empty:,} row{'s' * int(empty > 1)} with every cell empty: skipped")

    def _empty_rows(self, fields: list[Any]) -> Array:
        if self.width == 1:  # a quoted empty cell is then a missing value
            return _are_blank(fields) & (to_numpy(pc.binary_length(fields[0])) > 0)
        empty = _are_blank(fields[:1])
        for field in fields[1:]:
            if empty.any():
                empty &= _are_blank([field])
        return empty

    def _without_footer(self, fields: list[Any], data: Array) -> Array:
        """Leaves out last rows that are totals, or a caption in one field."""
        while len(data) > 1:
            first, second = (field[data[-1]].as_py() for field in fields[:2])
            is_caption = self.width > 1 and second is None and any(map(str.isalpha, first))
            if not is_caption and not re.fullmatch(TOTAL, first):
                break
            self.remark(f"{self.name} ends in a row that begins {first[:40]!r}: skipped")
            data = data[:-1]
        return data

    def _require_closed_quotes(self) -> None:
        """DuckDB would let an open one swallow the rows after it."""
        with decoded(self._path, self.reading.encoding) as file:
            collections.deque(records(file, self.reading.separator or ",", self.width, strict=True), 0)

    def _fields(self) -> Iterator[Any]:
        """Batches of every field, and of the spare ones."""
        import duckdb

        done = 0
        with self._as_utf8() as path, connect() as connection:
            # DuckDB pads short rows in parallel only until it meets a line break inside quotes.
            for parallel in (True, False):
                try:
                    found = connection.read_csv(
                        glob.escape(str(path)),
                        columns={f"c{k}": "VARCHAR" for k in range(self.width + _SPARE_FIELDS)},
                        delimiter=self.reading.separator,
                        compression="gzip" if is_gzipped(path) else "none",
                        parallel=parallel,
                        **_DIALECT,
                    )
                    found = found.limit(2**61, done) if done else found
                    for batch in found.to_arrow_reader(self.batch_rows // 4):
                        done += len(batch)
                        yield batch
                    return
                except (duckdb.Error, OSError) as error:
                    if "unicode" in str(error).lower():
                        raise UnicodeError from None
                    self._require_closed_quotes()
                    if not parallel:
                        # DuckDB follows the cause with a page of advice on options that our users lack.
                        raise ValueError(str(error).partition("Possible")[0]) from None

    @contextlib.contextmanager
    def _as_utf8(self) -> Iterator[Path]:
        if self.reading.encoding is None:
            yield self._path
            return
        with tempfile.TemporaryDirectory() as folder, decoded(self._path, self.reading.encoding) as file:
            with Path(folder, "table").open("w", encoding="utf-8") as copy:
                shutil.copyfileobj(file, copy)
            yield Path(folder, "table")
