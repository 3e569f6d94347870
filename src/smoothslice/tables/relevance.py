"""Columns that say nothing about the distribution: identifiers, free text, and a file's own timestamps."""

import re

import numpy as np
import pyarrow.compute as pc

from smoothslice.arrays.namespace import Array
from smoothslice.tables.cells import Cells
from smoothslice.tables.variables import Variable

SELDOM_REPEATS, FREE_TEXT = "an identifier, or text that seldom repeats", "free text"
_IDENTIFIER, _STAMP = "an identifier", "it marks when the file was made"
_ID = re.compile(
    r"(^|_)(id|uuid|guid|pk)$|^id_|(customer|user|order|product|item|account|client|patient|row)id$"
)
_SERIAL = re.compile(r"_(key|no|nr|num|number)$|^(key|no|nr|idx|index|row|unnamed_0|)$")
_TIME = re.compile(r"(^|_)(at|ts|on|epoch|time|timestamp|date|datetime|day)(_|$)")
_MAKING = re.compile(r"export|extract|snapshot|batch|ingest|(^|_)(load|run|as_of|report|updated)")
_BIRTH = re.compile(r"birth|born|(^|_)dob($|_)")
_FEWEST_ROWS, _YEAR = 8, 366
_LATE_SHARE = 0.02  # of rows may reach into the other table's period


def why_left_out(variable: Variable, heading: str | None) -> str | None:
    """`heading` is None in a table with no header."""
    sides = variable.sides
    name = "?" if heading is None else re.sub(r"(?<=[a-z])(?=[A-Z])|\W+", "_", heading).lower().strip("_")
    if variable.kind == "category":
        if any(note.warns for note in variable.notes):
            return None
        if _MAKING.search(name) and all(_kinds(side) == 1 for side in sides):
            return _STAMP
        return _unique_words(name, sides)
    is_time = variable.kind == "date" or bool(_TIME.search(name))
    if not is_time and any((side.numbers[:20] % 1 > 0).any() for side in sides):
        return None
    present = [side.numbers[np.isfinite(side.numbers)] for side in sides]
    if not all(map(len, present)) or _BIRTH.search(name):
        return None
    if variable.kind == "date" or (is_time and all(map(_could_be_times, present))):
        return _STAMP if _marks_the_file(present, variable.kind == "date") else None
    return _IDENTIFIER if all(_counts_rows(name, values, _apart(present)) for values in present) else None


def _kinds(cells: Cells) -> int:
    return len(cells.word_counts()) + len(np.unique(cells.known_numbers()))


def _unique_words(name: str, sides: list[Cells]) -> str | None:
    reasons = []
    for side in sides:
        rows, kinds = side.filled_rows(), _kinds(side)
        if rows < _FEWEST_ROWS:
            continue
        sentences = side.codes is not None and pc.mean(pc.count_substring(side.words, " ")).as_py() >= 3
        if kinds > 0.8 * rows or (sentences and kinds > max(50, 0.2 * rows)):
            reasons.append(FREE_TEXT if sentences else SELDOM_REPEATS)
        elif _ID.search(name) and _many(kinds, rows):
            reasons.append(_IDENTIFIER)
        else:
            return None
    return max(reasons, default=None)


def _many(kinds: int, rows: int) -> bool:
    """Too many to be codes for a few things, such as shops."""
    return kinds > 100 or kinds > max(20, rows / 10)


def _counts_rows(name: str, values: Array, apart: bool) -> bool:
    if (values % 1).any():
        return False
    kinds, rows = len(np.unique(values)), len(values)
    if (_ID.search(name) or _SERIAL.search(name)) and kinds > max(2, 0.9 * rows):
        return True
    if (_ID.search(name) or (apart and _SERIAL.search(name))) and _many(kinds, rows):
        return True
    if kinds < rows or rows < _FEWEST_ROWS:
        return False
    # Measurements this close together would have repeated by chance.
    crowded, steps = rows**2 > 30 * (float(np.ptp(values)) + 1), np.diff(values)
    return crowded or bool((steps == 1).all() or (apart and rows > 50 and (steps > 0).all()))


def _could_be_times(values: Array) -> bool:
    """Seconds or finer since 1970, or dates such as 20240131."""
    low, high = values.min(), values.max()
    return 1.9e7 < low <= high < 2.1e7 or any(
        9e8 * unit < low <= high < 4e9 * unit for unit in (1, 1e3, 1e6, 1e9)
    )


def _apart(present: list[Array]) -> bool:
    if len(present) == 1:
        return False
    ranges = sorted(np.quantile(side, [_LATE_SHARE, 1 - _LATE_SHARE]).tolist() for side in present)
    return bool(ranges[1][0] >= ranges[0][1])


def _marks_the_file(present: list[Array], in_days: bool) -> bool:
    if len(present) > 1:
        return _apart(present)
    steps = np.diff(present[0])  # later files are not known yet, so a short or ordered stretch counts
    return bool(not in_days or np.ptp(present[0]) <= _YEAR or (steps >= 0).all() or (steps <= 0).all())
