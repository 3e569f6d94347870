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

from smoothslice.tables.cells import decimal_mark
from smoothslice.tables.layout import HEAD_ROWS, TOTAL, find_layout, is_blank, usual_width
from smoothslice.tables.offline import connect
from smoothslice.tables.records import SEPARATORS, decoded, is_gzipped, records
from smoothslice.tables.table import Reading, Table

_HEAD_CHARACTERS = 2**21
_SPARE_FIELDS = 3  # read past the last column, to notice a row that is too long
_FINE, _BROKEN_LINE, _EMPTY, _TOTAL, _CAPTION, _MISFIT = range(6)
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
        above, rows, empty, checked = self._rows_above, 0, 0, False
        for batch, following in itertools.pairwise(itertools.chain(self._judged(positions), [None])):
            assert batch is not None
            *cells, first, verdicts = batch.columns
            verdicts = verdicts.to_numpy()
            if not checked and (checked := (verdicts == _BROKEN_LINE).any()):
                with decoded(self._path, self.reading.encoding) as file:  # DuckDB lets a quote stay open
                    collections.deque(records(file, self.reading.separator or ",", strict=True), 0)
            (data,) = np.nonzero(verdicts != _EMPTY)
            data, above = data[above:], max(0, above - len(data))
            end = len(data)
            while following is None and end > 1 and verdicts[data[end - 1]] in (_TOTAL, _CAPTION):
                end -= 1
                self.remark(
                    f"{self.name} ends in a row that begins {first[data[end]].as_py()[:40]!r}: skipped"
                )
            for row in np.flatnonzero(verdicts[data[:end]] >= _CAPTION):
                raise ValueError(
                    f"data row {rows + row + 1:,}, which begins {first[data[row]].as_py()[:40]!r}, does not "
                    f"have the {self.width} fields of the other rows"
                )
            rows, empty = rows + end, empty + (data[end - 1] - data[0] + 1 - end if end else 0)
            yield cells if end == len(verdicts) else [column.take(data[:end]) for column in cells]
        if empty:
            self.remark(f"{self.name} has {empty:,} row{'s' * (empty > 1)} with every cell empty: skipped")

    def _judged(self, positions: Sequence[int]) -> Iterator[Any]:
        """Batches of the wanted columns, and then the first field and a verdict on the row."""
        import duckdb

        fields = [f"c{k}" for k in range(self.width + _SPARE_FIELDS)]

        def blank(some: list[str]) -> str:
            return f"trim(concat({', '.join(some)}), ' \t\r') = ''"

        verdict = f"""CASE
            WHEN {self.width > 1} AND {blank(fields[:2])} AND {blank(fields)} THEN {_EMPTY}
            WHEN {self.width > 1} AND c1 IS NULL AND regexp_matches(c0, '\\pL') THEN {_CAPTION}
            WHEN c{self.width - 1} IS NULL OR NOT {blank(fields[self.width :])} THEN {_MISFIT}
            WHEN contains(concat({", ".join(fields)}), chr(10)) THEN {_BROKEN_LINE}
            WHEN regexp_full_match(c0, '{TOTAL}') THEN {_TOTAL}
            ELSE {_FINE} END"""
        with self._as_utf8() as path, connect() as connection:
            try:
                found = connection.read_csv(
                    glob.escape(str(path)),
                    columns=dict.fromkeys(fields, "VARCHAR"),
                    delimiter=self.reading.separator,
                    compression="gzip" if is_gzipped(path) else "none",
                    **_DIALECT,
                )
                columns = ", ".join(f"nullif({fields[k]}, '')" for k in positions)
                found = found.filter(f"c1 IS NOT NULL OR c0 = '' OR NOT {blank(fields[:1])}")
                yield from found.project(f"{columns}, c0, {verdict}").to_arrow_reader(self.batch_rows)
            except (duckdb.Error, OSError) as error:
                if "unicode" in str(error).lower():
                    raise UnicodeError from None
                # DuckDB follows the cause with a page of advice on options that our users do not have.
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
