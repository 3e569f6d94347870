"""Columns that say nothing about the distribution: identifiers, free text, and a file's own timestamps."""

import re

import numpy as np
import pyarrow.compute as pc

from smoothslice.arrays.namespace import Array
from smoothslice.tables.cells import Cells
from smoothslice.tables.variables import Variable

_ID_NAME = re.compile(
    r"(?i:(^|[\W_])(id|uuid|guid|key|index|idx|pk|no|nr)$|^(id[\W_]|unnamed: ?0|row))|[a-z]I[dD]$"
)
_TIME_NAME = re.compile(r"(?i)(^|[\W_])(at|ts|on|epoch)$|time|date")
_FEWEST_ROWS = 8
_YEAR = 366


def why_left_out(variable: Variable) -> str | None:
    name, sides = variable.name, variable.sides
    for side in sides:
        if side.native not in ("", "date"):
            return f"its type is {side.native}"
    if variable.kind == "category":
        return None if any(note.warns for note in variable.notes) else _unique_words(name, sides)
    if variable.kind == "number" and any((side.numbers[:20] % 1 > 0).any() for side in sides):
        return None
    present = [side.numbers[np.isfinite(side.numbers)] for side in sides]
    if not all(map(len, present)):
        return None
    is_time = variable.kind == "date" or (_TIME_NAME.search(name) and min(map(np.min, present)) > 1.9e7)
    if is_time:
        return (
            "it marks when the file was made" if _marks_the_file(present, variable.kind == "date") else None
        )
    return "an identifier" if all(_counts_rows(name, values) for values in present) else None


def _unique_words(name: str, sides: list[Cells]) -> str | None:
    rows = [int((~np.isnan(side.numbers)).sum() + side.word_counts().sum()) for side in sides]
    distinct = [
        len(side.word_counts()) + len(np.unique(side.numbers[~np.isnan(side.numbers)])) for side in sides
    ]
    # A small sample of any column with many categories has few repeats, so the largest side decides.
    count, kinds, side = max(zip(rows, distinct, sides, strict=True), key=lambda found: found[0])
    if side.codes is None or count < _FEWEST_ROWS:
        return None
    sentences = pc.mean(pc.count_substring(side.words, " ")).as_py() >= 3
    if kinds > 0.8 * count or (sentences and kinds > max(50, 0.2 * count)):
        return "free text" if sentences else "an identifier, or text that seldom repeats"
    return "an identifier" if _ID_NAME.search(name) and kinds > 100 else None


def _counts_rows(name: str, values: Array) -> bool:
    if (values % 1).any():
        return False
    distinct, size = len(np.unique(values)), len(values)
    if _ID_NAME.search(name) and distinct > 0.9 * size and re.search("(?i)index$|^row.", name) is None:
        return size > 2
    if re.search(r"(?i:(^|[\W_])id)$|[a-z]I[dD]$", name) and distinct > 100:
        return True
    if distinct < size or size < _FEWEST_ROWS:
        return False
    # Measurements this close together would have repeated by chance.
    return bool((np.diff(values) == 1).all()) or size**2 > 30 * (float(np.ptp(values)) + 1)


def _marks_the_file(present: list[Array], in_days: bool) -> bool:
    if len(present) == 1:  # later files will not be known, so a short or ordered stretch is taken as one
        steps = np.diff(present[0])
        return not in_days or np.ptp(present[0]) <= _YEAR or (steps >= 0).all() or (steps <= 0).all()
    (_, first_high), (second_low, _) = sorted((side.min(), side.max()) for side in present)
    return bool(second_low >= first_high)
