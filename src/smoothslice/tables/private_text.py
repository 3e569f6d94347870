"""Delimited text in which no row has a say in how another is read, and none can cause an error."""

import contextlib
import dataclasses
import itertools
from collections.abc import Generator, Iterator, Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa

from smoothslice.tables.align import Header
from smoothslice.tables.cells import EITHER_MARK
from smoothslice.tables.layout import HEAD_ROWS, expected_layout, is_blank, no_header
from smoothslice.tables.records import SEPARATORS, decoded, records
from smoothslice.tables.table import Reading, Table


def _lines(path: Path, reading: Reading) -> Generator[str, None, None]:
    """Only a line feed ends a line, so that a cell with a carriage return cannot make two rows."""
    with decoded(path, reading.encoding, errors="replace", newline="\n") as file:
        yield from (line.rstrip("\r\n").replace("\r", " ") + "\n" for line in file)


class PrivateTextTable(Table):
    def __init__(self, path: Path, reading: Reading, expected: Header) -> None:
        with contextlib.closing(_lines(path, reading)) as file:
            lines = list(itertools.islice(file, HEAD_ROWS))
        # The header comes before every row, so the earliest line that fits is the header.
        candidates = (
            (separator, layout)
            for count in range(len(lines) + 1)
            for separator in dict.fromkeys((reading.separator or ",") + SEPARATORS)
            if (layout := expected_layout(list(records(lines[:count], separator)), expected, reading.header))
        )
        separator, layout = next(candidates, (",", None))
        if layout is None:
            raise no_header(expected)
        decimal = reading.decimal or ("." if separator == "," else EITHER_MARK)
        reading = dataclasses.replace(reading, separator=separator, decimal=decimal)
        super().__init__(str(path), layout.names, layout.width, reading)
        self._path, self._start = path, layout.start

    def _batches(self, part: None, positions: Sequence[int]) -> Iterator[list[Any]]:
        with contextlib.closing(_lines(self._path, self.reading)) as file:
            rows = itertools.islice(
                records(file, self.reading.separator or ",", self.width), self._start, None
            )
            whole = (
                row + [""] * (self.width - len(row))
                for row in rows
                if not is_blank(row) or (self.keeps_empty_rows and len(row) > 1)
            )
            while batch := list(itertools.islice(whole, self.batch_rows // 8)):
                columns = list(zip(*batch, strict=False))
                yield [pa.array(columns[k], pa.large_string()) for k in positions]
