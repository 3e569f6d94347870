"""A table streamed into a sketch and a profile of each column. It is not private."""

import dataclasses
from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from smoothslice.arrays import options
from smoothslice.arrays.namespace import Array
from smoothslice.files.container import Contents
from smoothslice.kernels.cpu.threads import map_tasks, session
from smoothslice.progress import Report, silent
from smoothslice.sliced.sketch import Sketch
from smoothslice.sliced.sketching import sum_on_dask
from smoothslice.tables.align import Note
from smoothslice.tables.cells import Cells
from smoothslice.tables.columns import Numbers
from smoothslice.tables.profile import Histogram, Profile, Shape, merged, ordered_values
from smoothslice.tables.saved import SavedTable
from smoothslice.tables.schema import Reader, Schema
from smoothslice.tables.variables import as_labels, require_few_categories, stray_note

BOUND = 2.0  # features are clipped here before they are multiplied
_MOST_PAIRED_FEATURES, _PAIRED_ROWS = 512, 200_000


class Totals(NamedTuple):
    """Sums over rows, so those of parts add up."""

    sketch: Sketch
    tallies: list[Any]  # for each column, (bins, 2) counts and sums, or a count of each category
    strays: list[Counter[str]]
    products: Array  # of 1 and the features, and of their squares, over a random share of the rows

    def __add__(self, other: Any) -> "Totals":
        tallies = [a + b for a, b in zip(self.tallies, other.tallies, strict=True)]
        strays = [a + b for a, b in zip(self.strays, other.strays, strict=True)]
        return Totals(self.sketch + other.sketch, tallies, strays, self.products + other.products)


def _product_size(features: int) -> int:
    """Too many features are not paired at all, which leaves the constant 1."""
    return 1 + features if features <= _MOST_PAIRED_FEATURES else 1


def _scan(task: tuple[Reader, Sketch], numbers: Sequence[int], report: Report = silent) -> Totals:
    """The totals of the table's parts with these numbers."""
    reader, total = task
    table, encoding, columns = reader.table, reader.encoding, reader.encoding.columns
    tallies: list[Any] = [
        np.zeros((len(c.edges) + 2, 2)) if isinstance(c, Numbers) else Counter() for c in columns
    ]
    strays: list[Counter[str]] = [Counter() for _ in columns]
    size = _product_size(encoding.width)
    products = np.zeros((2, size, size))

    def count(item: tuple[int, Cells]) -> Array:
        k, cells = item
        column = columns[k]
        if isinstance(column, Numbers):
            scores, _, tally = column.code(cells.numbers)
            tallies[k] += tally
            if cells.codes is not None:  # a few examples are enough
                strays[k][min(strays[k], default=cells.words[0].as_py())] += cells.worded_rows()
            return scores
        labels = as_labels(cells)
        tallies[k].update(labels.counts())
        require_few_categories(column.name, len(tallies[k]))
        return column.code(labels)

    with session():
        for number in numbers:
            rng = np.random.default_rng(number)
            for batch in reader.batches([table.parts[number]]):
                report("Sketching", total.count / (table.rows or 1))
                coded = map_tasks(count, list(enumerate(batch)))
                total = encoding.add(total, coded)
                (lucky,) = np.nonzero(rng.random(len(coded[0])) * (table.rows or 0) < _PAIRED_ROWS)
                if size > 1 and len(lucky):
                    features, values = encoding.sparse(coded, lucky)
                    values = np.hstack(
                        [np.ones((len(lucky), 1)), (values / encoding.gain).clip(-BOUND, BOUND)]
                    )
                    places = np.ix_(*[[0, *np.add(features, 1)]] * 2)
                    for power in (1, 2):
                        products[power - 1][places] += (powers := values**power).T @ powers
    return Totals(total, tallies, strays, products)


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class TableSketch(SavedTable):
    """What `compare` needs of a table in place of its rows. It is not private."""

    schema: Schema
    sketch: Sketch
    profiles: list[Profile]
    products: Array
    notes: Sequence[Note] = ()  # on the rows that went into it

    @staticmethod
    def scan(
        schema: Schema, reader: Reader, shapes: Sequence[Any], empty: Sketch, on_dask: bool, report: Report
    ) -> "TableSketch":
        numbers = range(len(reader.table.parts))
        if on_dask:
            report("Sketching on the cluster", None)
            totals = sum_on_dask(_scan, (reader, empty), [([number],) for number in numbers])
        else:
            totals = _scan((reader, empty), numbers, report)
        profiles: list[Profile] = []
        notes = []
        found = zip(schema.encoding.columns, totals.tallies, totals.strays, shapes, strict=True)
        for column, tally, strays, shape in found:
            if isinstance(column, Numbers):
                profiles.append(Histogram(tally[:, 0], tally[:, 1], shape))
            else:
                require_few_categories(column.name, len(tally))
                profiles.append(tally)
            if strays:
                notes.append(
                    stray_note(
                        column.name, f"{column.kind}s", reader.table.name, strays.total(), list(strays)
                    )
                )
        return TableSketch(schema, totals.sketch, profiles, totals.products, notes)

    def __add__(self, other: Any) -> "TableSketch":
        """That of both tables' rows. Medians become those of the bins."""
        if not isinstance(other, TableSketch):
            return NotImplemented
        self.schema.require_like(other.schema)
        profiles = [
            merged(*parts)
            for parts in zip(self.schema.encoding.columns, self.profiles, other.profiles, strict=True)
        ]
        rates = [side.products[0, 0, 0] / side.sketch.count for side in (self, other)]
        products = sum(
            side.products * min(rates) / (rate or 1) for side, rate in zip((self, other), rates, strict=True)
        )
        return TableSketch(self.schema, self.sketch + other.sketch, profiles, products)

    def __radd__(self, other: Any) -> "TableSketch":
        return self if isinstance(other, int) and other == 0 else NotImplemented  # lets sum() start

    def __repr__(self) -> str:
        return f"<TableSketch of {self.sketch.count:,} rows by {len(self.profiles):,} columns; not private>"

    def contents(self) -> Contents:
        (_, settings, arrays), (schema, edges) = self.sketch.contents(), self.schema.stored()
        histograms = [np.stack([p.counts, p.sums], axis=1) for p in self.profiles if isinstance(p, Histogram)]
        profiles = [
            [None if np.isnan(v) else float(np.clip(v, -1e308, 1e308)) for v in p.shape]
            if isinstance(p, Histogram)
            else p
            for p in self.profiles
        ]
        arrays |= edges | {
            "tallies": np.concatenate([np.zeros((1, 2)), *histograms]),
            "products": self.products,
        }
        return Contents("table sketch", settings | {"schema": schema, "profiles": profiles}, arrays)

    @staticmethod
    def from_contents(contents: Contents) -> "TableSketch":
        schema, sketch = Schema.from_contents(contents), Sketch.from_contents(contents)
        tallies, width = contents.array("tallies", None, 2)[1:].astype(float), schema.encoding.width
        profiles: list[Profile] = []
        for column, stored in zip(schema.encoding.columns, contents.settings["profiles"], strict=True):
            if isinstance(column, Numbers):
                own, tallies = np.split(tallies, [len(column.edges) + 2])
                profiles.append(Histogram(own[:, 0], own[:, 1], Shape(*np.array(stored, float).tolist())))
                whole = (
                    len(own) == len(column.edges) + 2 and own[:, 0].min() >= 0 and not (own[:, 0] % 1).any()
                )
                rows = own[:, 0].sum() if whole else None
            else:
                profiles.append(Counter({level: options.count("a count", n) for level, n in stored.items()}))
                rows = sum(stored.values())
            if rows != sketch.count:
                raise ValueError("its counts are damaged")
        if sketch.directions.shape[1] != width:
            raise ValueError("its directions do not fit its columns")
        size = _product_size(width)
        return TableSketch(schema, sketch, profiles, contents.array("products", 2, size, size).astype(float))


def shapes_of(reader: Reader, sample: list[Cells]) -> list[Shape | None]:
    pairs = zip(reader.encoding.columns, sample, strict=True)
    return [
        Shape.of(ordered_values(cells.numbers), c) if isinstance(c, Numbers) else None for c, cells in pairs
    ]
