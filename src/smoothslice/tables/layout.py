"""Where a grid of text has its title, header and data."""

import collections
import itertools
import re
from collections.abc import Sequence
from typing import NamedTuple

from smoothslice.tables.align import Header, key, listed
from smoothslice.tables.cells import MISSING

_NUMBER_OR_DATE = re.compile(r"(?i)[-+($€£\u2212\s]*(\.?\d[\d.,:/\s'+\-etz]*|inf)[%)€\s]*")
_ROWS_TO_JUDGE = 50
HEAD_ROWS = 200
TOTAL = r"(?i)\s*(grand )?(totals?|sum):?\s*"


class Layout(NamedTuple):
    start: int  # the first row of data
    names: list[str] | None
    width: int


def is_blank(row: Sequence[str]) -> bool:
    return not "".join(row).strip()


def usual_width(rows: Sequence[Sequence[str]]) -> tuple[int, float]:
    """The commonest number of fields, and the share of the rows that have it."""
    widths = collections.Counter(len(row) for row in rows if not is_blank(row))
    width = max(widths, key=lambda width: (widths[width], width), default=0)
    return width, widths[width] / max(1, widths.total())


def find_layout(rows: list[list[str]], header: bool | None) -> Layout:
    """From the first rows of a file. Raises ValueError where they could be read in two ways."""
    width = usual_width(rows)[0]
    filled = [(k, [cell.strip() for cell in row]) for k, row in enumerate(rows) if not is_blank(row)]
    if not filled:
        raise ValueError("it has no rows of data")
    used = max(_length(row) for _, row in filled if len(row) == width)  # leaves out trailing separators
    first = next(
        (k for k, (_, row) in enumerate(filled) if not _is_title(row, width, used, filled[k + 1 :])), 0
    )
    (line, top), below = filled[first], [row for _, row in filled[first + 1 :][:_ROWS_TO_JUDGE]]
    if header is None:
        header = _is_header(top[:used], below)
    if not header:
        if first and len(filled[first - 1][1]) == 1 == width - 1 and all(c.isdigit() for c in top[1:]):
            raise ValueError(
                "it has either one column with decimal commas, or two; give --decimal or --no-header"
            )
        return Layout(line, None, width)
    if len(top) == used - 1:  # R gives its row names no heading
        top = ["", *top]
    if len(below) > 3 and sum(map(_is_word, below[0])) > 1 and _is_header(below[0][:used], below[1:], True):
        line = filled[first + 1][0]  # a row of units
    return Layout(line + 1, top[: max(used, _length(top))], max(used, _length(top)))


def expected_layout(rows: list[list[str]], expected: Header, header: bool | None) -> Layout | None:
    """Found from the public names alone. None if no row has them all."""
    if expected.names is None and not header:
        return Layout(0, None, expected.width)
    wanted = {key(name) for name in expected.names or ()}
    for line, row in enumerate(rows):
        if wanted <= set(map(key, row)) and not is_blank(row):
            return Layout(line + 1, row[: _length(row)], _length(row))
    return None


def no_header(expected: Header) -> ValueError:
    return ValueError(f"it has no header with all the public columns: {listed(expected.names or [])}")


def _length(row: Sequence[str]) -> int:
    return max((k + 1 for k, cell in enumerate(row) if cell), default=0)


def _is_value(cell: str) -> bool:
    return bool(_NUMBER_OR_DATE.fullmatch(cell))


def _is_word(cell: str) -> bool:
    return cell.lower() not in MISSING and not _is_value(cell)


def _is_title(row: list[str], width: int, used: int, later: list[tuple[int, list[str]]]) -> bool:
    if not later or not any(map(_is_word, row)):
        return False
    if len(row) < used:
        return len(row) < max(used - 1, 2) or _is_header(later[0][1], [row for _, row in later[1:20]], True)
    # A spreadsheet pads a title to the width of the table.
    cells = sum(map(bool, row))
    below = [row for _, row in later[:20]]
    if cells >= used or (cells > 1 and (cells > used / 2 or cells > 2)):
        # One with as many commas as the table is known by the header under it.
        names = below[0][:used]
        return (
            len(below) > 2
            and len(set(filter(_is_word, names))) == used
            and _is_header(names, below[1:], True)
        )
    if cells == 1 and row[0] and all(row[0] != other[0] for other in below):
        return True
    return any(_is_header(other, below[k + 1 :], True) for k, other in enumerate(below[:5]))


def _is_header(top: list[str], below: list[list[str]], surely: bool = False) -> bool:
    columns = [
        [row[k] for row in below if k < len(row) and row[k].lower() not in MISSING] for k in range(len(top))
    ]
    numeric = [k for k, cells in enumerate(columns) if 2 * sum(map(_is_value, cells[:9])) > len(cells[:9])]
    named = sum(_is_word(top[k]) for k in numeric)
    values = [k for k in numeric if _is_value(top[k])]
    if surely or (named and not values):
        return named > len(values)
    numbers = [int(top[k]) for k in values if top[k].isdecimal()]
    steps = {after - before for before, after in itertools.pairwise(numbers)}
    if len(numbers) == len(values) and (
        steps == {1} or (len(steps) == 1 < len(numbers) - 2 and min(steps) > 0)
    ):
        # Columns may be numbered, as pandas does, or be years or wavelengths.
        if named or all(not cell.isdecimal() for k in values for cell in columns[k][:9]):
            return True
        if len(numbers) > 3:
            raise ValueError("its first row may number the columns or be data; give --header or --no-header")
    if named > len(values):
        return True
    if named:
        raise ValueError("its first row may be a header or data; give --header or --no-header")
    if values:
        return False
    # A heading seldom recurs among its column's values, and a value of a column with few kinds does.
    recurs = [cell in column for cell, column in zip(top, columns, strict=True)]
    odd = any(
        not again and len(column) > 8 * len(set(column)) > 0
        for again, column in zip(recurs, columns, strict=True)
    )
    return any(map(_is_word, top)) and (not any(recurs) or (odd and 2 * sum(recurs) <= len(top)))
