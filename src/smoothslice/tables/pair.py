"""Two tables, read whole and encoded alike from their pooled rows."""

import dataclasses
import itertools
from collections import Counter
from typing import NamedTuple

import numpy as np

from smoothslice.arrays.namespace import Array
from smoothslice.kernels.cpu.threads import map_tasks
from smoothslice.progress import Report, silent
from smoothslice.tables.align import Note
from smoothslice.tables.columns import Categories, Column, Numbers
from smoothslice.tables.encoding import Encoding
from smoothslice.tables.profile import Histogram, Profile, Shape, ordered_values
from smoothslice.tables.selection import Choices, Selection
from smoothslice.tables.table import Table
from smoothslice.tables.variables import Labels, Variable, as_labels, require_few_categories

_COLUMNS_AT_ONCE, _LONG = 4, 50_000


class Coded(NamedTuple):
    """One table's column."""

    codes: Array  # for the `Encoding`
    bins: Array | Labels  # each row's place in the profile
    profile: Profile


class Pair(NamedTuple):
    encoding: Encoding
    sides: tuple[list[Coded], list[Coded]]
    notes: list[Note]

    def codes(self, side: int) -> list[Array]:
        """`encoding.dense` turns these into a matrix."""
        return [column.codes for column in self.sides[side]]


def read_pair(a: Table, b: Table, choices: Choices, report: Report = silent) -> Pair:
    selection = Selection((a, b), choices)
    cells = map_tasks(lambda side: (a, b)[side].read(selection.places(side), report), range(2))
    columns, first, second = list[Column](), [], []
    variables = selection.variables(cells)
    # Short columns are all Python, which threads would only slow.
    at_once = _COLUMNS_AT_ONCE if (a.rows or 0) + (b.rows or 0) > _LONG else 1
    while group := list(itertools.islice(variables, at_once)):
        report("Encoding", len(columns) / len(selection.positions))
        for column, coded in map_tasks(encode, group):
            columns.append(column)
            first.append(coded[0])
            second.append(coded[1])
    notes = selection.notes()
    if all(table.names is None and table.reading.separator for table in (a, b)):
        notes.append(Note("neither file has a header, so columns match by position (--header overrides)"))
    return Pair(Encoding(columns), (first, second), notes)


def encode(variable: Variable, open_ended: bool = False) -> tuple[Column, list[Coded]]:
    """An `open_ended` encoding leaves room for gaps and categories that only later rows have."""
    if variable.kind == "category":
        for side in variable.sides:
            require_few_categories(variable.name, 0 if side.codes is None else len(side.words))
        labels = [as_labels(side) for side in variable.sides]
        counts = [Counter(side.counts()) for side in labels]
        require_few_categories(variable.name, max(map(len, counts)))
        levels = Categories.fit(variable.name, sum(counts, Counter()), open_ended)
        levels = dataclasses.replace(levels, verbatim=variable.verbatim)
        return levels, [Coded(levels.code(side), side, own) for side, own in zip(labels, counts, strict=True)]
    values = [np.ascontiguousarray(side.numbers) for side in variable.sides]
    ordered = [ordered_values(side) for side in values]
    gaps = open_ended or sum(map(len, ordered)) < sum(map(len, values))
    pooled = np.concatenate(ordered)
    pooled.sort()
    column = dataclasses.replace(Numbers.fit(variable.name, variable.kind, pooled, gaps), unit=variable.unit)
    coded = []
    for numbers, own in zip(values, ordered, strict=True):
        scores, bins, tally = column.code(numbers)
        coded.append(Coded(scores, bins, Histogram(tally[:, 0], tally[:, 1], Shape.of(own, column))))
    return column, coded
