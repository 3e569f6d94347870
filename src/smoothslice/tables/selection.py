"""The columns that take part, and the notes on those that do not."""

import collections
import dataclasses
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from smoothslice.tables.align import Note, key, listed, match_columns, select
from smoothslice.tables.cells import Cells
from smoothslice.tables.relevance import FREE_TEXT, SELDOM_REPEATS, why_left_out
from smoothslice.tables.table import Table
from smoothslice.tables.variables import Variable, only_presence, read_variable


@dataclasses.dataclass(frozen=True)
class Choices:
    """Columns that the user named."""

    ignore: Sequence[str | int] = ()
    keep: Sequence[str | int] = ()  # although they look like identifiers or timestamps
    categorical: Sequence[str | int] = ()

    @staticmethod
    def of(*given: Any) -> "Choices":
        return Choices(
            *(
                (names,) if isinstance(names, str | int) else tuple(() if names is None else names)
                for names in given
            )
        )

    def require_none(self) -> None:
        if self.ignore or self.keep or self.categorical:
            raise ValueError(
                "a sketch, a release or a schema has fixed its columns; use --ignore, --keep and "
                "--categorical when first making it from a table"
            )


class Selection:
    """Of one table, or of two. `positions` holds each column's place in each."""

    def __init__(self, tables: Sequence[Table], choices: Choices) -> None:
        labels = [table.label(k) for table in tables for k in range(table.width)]
        ignored, self._keep, self._categorical = (
            select(labels, getattr(choices, option), f"--{option}")
            for option in ("ignore", "keep", "categorical")
        )
        self.tables = tables
        positions, self._notes = match_columns(tables[0], tables[-1], ignored)
        self.positions = {name: places for name, places in positions.items() if key(name) not in ignored}
        if not self.positions:
            raise ValueError("no column is left to compare: --ignore names them all")
        for name, places in self.positions.items():
            if key(name) in self._categorical:
                for table, place in zip(tables, places, strict=False):
                    table.verbatim.add(place)
        self._left_out: dict[str, list[str]] = collections.defaultdict(list)

    def places(self, side: int) -> list[int]:
        return [places[side] for places in self.positions.values()]

    def variables(self, cells: Sequence[Iterable[Cells]]) -> Iterator[Variable]:
        """`cells` has the chosen columns of each table."""
        used = 0
        for name, *sides in zip(self.positions, *cells, strict=True):
            if variable := self._variable(name, sides):
                self._notes += variable.notes
                used += 1
                yield variable
        if not used:
            raise ValueError(f"no column is left to compare: {'; '.join(note.text for note in self.notes())}")

    def _variable(self, name: str, sides: list[Cells]) -> Variable | None:
        forced = key(name) in self._keep | self._categorical
        for side in sides:
            if side.native not in ("", "date"):
                if forced:
                    raise ValueError(f"{name!r} is of type {side.native}, which cannot be compared")
                self._left_out[f"its type is {side.native}"].append(name)
                return None
        variable = read_variable(name, sides, self.tables, key(name) in self._categorical)
        if forced or (len(self.positions) == 1 and variable.kind != "category"):
            return variable
        names = self.tables[0].names
        reason = why_left_out(variable, names and names[self.positions[name][0]])  # type: ignore[arg-type]
        if reason is None:
            return variable
        if reason in (SELDOM_REPEATS, FREE_TEXT) and len(sides) > 1 and (filled := only_presence(variable)):
            self._left_out[f"{reason}, but for how often it is filled (--keep overrides)"].append(name)
            return filled
        self._left_out[f"{reason} (--keep overrides)"].append(name)
        return None

    def notes(self) -> list[Note]:
        left_out = [Note(f"left out {listed(names)}: {reason}") for reason, names in self._left_out.items()]
        return [*self._notes, *(remark for table in self.tables for remark in table.remarks), *left_out]
