"""The columns that take part, and the notes on those that do not."""

import collections
import dataclasses
from collections.abc import Iterator, Sequence
from typing import Any

from smoothslice.tables.align import Note, key, listed, match_columns, select
from smoothslice.tables.cells import Cells
from smoothslice.tables.relevance import why_left_out
from smoothslice.tables.table import Table
from smoothslice.tables.variables import Variable, read_variable


@dataclasses.dataclass(frozen=True)
class Choices:
    """Columns that the user named."""

    ignore: Sequence[str | int] = ()
    keep: Sequence[str | int] = ()  # although they look like identifiers or timestamps
    categorical: Sequence[str | int] = ()

    @staticmethod
    def of(*given: Any) -> "Choices":
        return Choices(*((names,) if isinstance(names, str | int) else tuple(names) for names in given))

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
        self._left_out: dict[str, list[str]] = collections.defaultdict(list)

    def places(self, side: int) -> list[int]:
        return [places[side] for places in self.positions.values()]

    def variables(self, cells: Sequence[list[Cells]]) -> Iterator[Variable]:
        """Takes from `cells`, one list for each table, so that a column is freed once it is used."""
        for name in self.positions:
            variable = read_variable(
                name, [side.pop(0) for side in cells], self.tables, key(name) in self._categorical
            )
            reason = None if key(name) in self._keep | self._categorical else why_left_out(variable)
            if reason:
                self._left_out[reason].append(name)
            else:
                self._notes += variable.notes
                yield variable
        if sum(map(len, self._left_out.values())) == len(self.positions):
            raise ValueError(f"no column is left to compare: {'; '.join(note.text for note in self.notes())}")

    def notes(self) -> list[Note]:
        return self._notes + [
            Note(f"left out {listed(names)}: {reason} (--keep overrides)")
            for reason, names in self._left_out.items()
        ]
