"""What a column holds: numbers, dates or categories."""

from collections.abc import Sequence
from typing import Literal, NamedTuple, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from smoothslice.arrays.errors import TooLargeError
from smoothslice.arrays.namespace import Array
from smoothslice.tables.align import Note, listed
from smoothslice.tables.cells import Cells, parse_numbers
from smoothslice.tables.dates import look_like_dates, parse_dates
from smoothslice.tables.table import Table

Kind: TypeAlias = Literal["number", "date", "category"]

MOST_CATEGORIES = 100_000
_STRAY_SHARE = 0.05
_BOOLEANS = [("false", "true"), ("no", "yes"), ("n", "y"), ("f", "t"), ("0", "1")]
_MEASURE = r"^(?P<number>[-+]?\d[\d.,]*) ?(?P<unit>[\pL°][\pL/²³]{0,9})$"
_FEW_NUMBERS = 12  # so few, among many words, are codes
_MOST_UNITS = 3  # more are the letters of codes, such as seats


class Labels(NamedTuple):
    levels: list[str]  # "" is a missing cell
    codes: Array

    def counts(self) -> dict[str, int]:
        counts = np.bincount(self.codes, minlength=len(self.levels)).tolist()
        return {level: count for level, count in zip(self.levels, counts, strict=True) if count}


def require_few_categories(name: str, count: int) -> None:
    if count > MOST_CATEGORIES:
        raise TooLargeError(
            f"{name!r} has over {MOST_CATEGORIES:,} categories, the limit; leave it out with --ignore"
        )


def as_labels(cells: Cells) -> Labels:
    numbers, codes = np.unique(cells.numbers, return_inverse=True)
    if cells.native == "date":
        levels = ["" if np.isnan(days) else show_date(days) for days in numbers]
    else:
        levels = ["" if np.isnan(number) else str(number + 0).removesuffix(".0") for number in numbers]
    if cells.codes is None:
        return Labels(levels, codes)
    return Labels(
        levels + cells.words.to_pylist(), np.where(cells.codes < 0, codes, cells.codes + len(levels))
    )


def show_date(days: float) -> str:
    seconds = int(np.clip(np.round(days * 86400.0), -1e15, 1e15))
    return str(np.datetime64(seconds, "s")).removesuffix("T00:00:00").replace("T", " ")


def as_days(cells: Cells, day_first: bool | None) -> tuple[Cells, bool | None]:
    """Dates as numbers. The words that remain are no dates."""
    if cells.codes is None:
        return (cells if cells.native == "date" else Cells(np.full(len(cells.numbers), np.nan))), day_first
    days, day_first = parse_dates(cells.words, day_first)
    numbers = np.append(days, np.nan)[cells.codes]
    strays = Cells(numbers, np.where(np.isnan(numbers), cells.codes, -1), cells.words)
    return strays.compacted(), day_first


class Variable(NamedTuple):
    """One column, with a side for each table."""

    name: str
    kind: Kind
    sides: list[Cells]  # dates are numbers by now
    day_first: list[bool | None]
    notes: list[Note]
    verbatim: bool = False
    unit: str = ""  # what followed each number


def read_variable(name: str, sides: list[Cells], tables: Sequence[Table], categorical: bool) -> Variable:
    orders = [table.reading.day_first for table in tables]
    if categorical:
        return Variable(name, "category", sides, orders, [], verbatim=True)
    if all(side.codes is None and not side.native for side in sides):
        return Variable(name, "number", sides, orders, [])
    units = _units(sides)
    if len(units) == 1:
        (unit,) = units
        sides = [
            in_unit(side, unit, table.reading.decimal) for side, table in zip(sides, tables, strict=True)
        ]
        return Variable(name, "number", sides, orders, _strays(name, sides, tables, "numbers"), unit=unit)
    if units:
        text = f"{name!r} has numbers in several units, {listed(units)}, and counts as categories"
        return Variable(name, "category", sides, orders, [Note(text, name, warns=True)])
    sides = _as_booleans(sides) or sides
    present = [side.filled_rows() for side in sides]
    if all(2 * _dates_in(side) > count or not count for side, count in zip(sides, present, strict=True)):
        dated = []
        for side, table in zip(sides, tables, strict=True):
            try:
                dated.append(as_days(side, table.reading.day_first))
            except ValueError as error:
                raise ValueError(f"in {name!r} of {table.name}, {error}") from None
        days = [cells for cells, _ in dated]
        if 2 * sum(cells.worded_rows() for cells in days) < sum(present):
            return Variable(
                name, "date", days, [order for _, order in dated], _strays(name, days, tables, "dates")
            )
    words = [side.worded_rows() for side in sides]
    numbers = np.concatenate([side.known_numbers() for side in sides])
    if not sum(words) and not any(side.native for side in sides):
        return Variable(name, "number", sides, orders, [])
    if not len(numbers):
        return Variable(name, "category", sides, orders, [])
    textual = [
        2 * _dates_in(side) > filled or 0 < filled == worded
        for side, worded, filled in zip(sides, words, present, strict=True)
    ]
    numeric = [not textual[k] and present[k] > 20 * words[k] for k in range(len(sides))]
    if any(textual) and any(numeric):
        worded, plain = tables[textual.index(True)], tables[numeric.index(True)]
        what = "dates" if _dates_in(sides[textual.index(True)]) else "text"
        text = f"{name!r} holds {what} in {worded.name}, but numbers in {plain.name}"
        return Variable(name, "category", sides, orders, [Note(text, warns=True)])
    kinds_of_word = max(len(side.word_counts()) for side in sides)
    if sum(words) <= max(min(2, len(numbers) // 2), _STRAY_SHARE * sum(present)) or (
        len(np.unique(numbers)) > max(_FEW_NUMBERS, 4 * kinds_of_word)
    ):
        return Variable(name, "number", sides, orders, _strays(name, sides, tables, "numbers"))
    example = next(side.words[0].as_py() for side in sides if side.codes is not None)
    text = f"{name!r} mixes numbers with words such as {example[:40]!r}, and counts as categories"
    return Variable(name, "category", sides, orders, [Note(text, name)])


def _two_valued(codes: Array, words: list[str]) -> Cells:
    return Cells(np.full(len(codes), np.nan), codes, pa.array(words, pa.large_string())).compacted()


def _as_booleans(sides: list[Cells]) -> list[Cells] | None:
    """If each table spells true and false in its own way."""
    if any(len(side.word_counts()) > 2 or side.native for side in sides):
        return None
    labels = [as_labels(side) for side in sides]
    spellings = [pair for pair in map(_spelling, labels) if pair]
    if len(spellings) < 2 or spellings[0] == spellings[1]:
        return None
    booleans = []
    for own, pair in zip(labels, spellings, strict=True):
        codes = np.array([pair.index(level.lower()) if level else -1 for level in own.levels])
        booleans.append(_two_valued(codes[own.codes], ["false", "true"]))
    return booleans


def _spelling(labels: Labels) -> tuple[str, str] | None:
    used = {level.lower() for level in labels.levels if level}
    return next((pair for pair in _BOOLEANS if used <= set(pair)), None)


def _units(sides: list[Cells]) -> list[str]:
    """The few units that follow the numbers in most of a side's cells, strays aside; usually none."""
    worded = [side for side in sides if 2 * side.worded_rows() > side.filled_rows()]
    if not worded or min(len(side.words) for side in worded) <= _FEW_NUMBERS:
        return []
    found = pc.extract_regex(pa.concat_arrays([side.words for side in worded]), _MEASURE).flatten()[1]
    found = found.fill_null("").dictionary_encode()
    rows = np.bincount(found.indices.to_numpy(), np.concatenate([side.word_counts() for side in worded]))
    units = [found.dictionary[k].as_py() for k in np.flatnonzero(rows > _STRAY_SHARE * rows.sum())]
    covered = rows[rows > _STRAY_SHARE * rows.sum()].sum() >= (1 - _STRAY_SHARE) * rows.sum()
    return units if covered and all(units) and len(units) <= _MOST_UNITS else []


def in_unit(cells: Cells, unit: str, decimal: str | None) -> Cells:
    """Each word that is a number followed by `unit` becomes that number."""
    if cells.codes is None:
        return cells
    number, own = pc.extract_regex(cells.words, _MEASURE).flatten()
    values = parse_numbers(pc.if_else(pc.equal(own, unit), number, "").fill_null(""), decimal)
    read = np.append(values, np.nan)[cells.codes]
    numbers = np.where(cells.codes < 0, cells.numbers, read)
    return Cells(numbers, np.where(np.isnan(read), cells.codes, -1), cells.words).compacted()


def only_presence(variable: Variable) -> Variable | None:
    """Whether each cell is filled, unless all are."""
    gaps = [np.isnan(side.numbers) & (side.codes is None or side.codes < 0) for side in variable.sides]
    if not any(own.any() for own in gaps):
        return None
    return variable._replace(sides=[_two_valued(-own.astype(np.int32), ["filled"]) for own in gaps], notes=[])


def _dates_in(cells: Cells) -> int:
    if cells.codes is None:
        return cells.filled_rows() if cells.native == "date" else 0
    return int(cells.word_counts()[look_like_dates(cells.words)].sum())


def _strays(name: str, sides: list[Cells], tables: Sequence[Table], what: str) -> list[Note]:
    return [
        stray_note(name, what, table.name, side.worded_rows(), side.words[:3].to_pylist())
        for side, table in zip(sides, tables, strict=True)
        if side.codes is not None
    ]


def stray_note(name: str, what: str, table: str, count: int, words: list[str]) -> Note:
    cells = "1 cell" if count == 1 else f"{count:,} cells"
    text = f"{name!r} holds {what}, but {table} has {listed(words[:3])} in {cells}: counted as missing"
    return Note(text, name, True)
