"""A table released with differential privacy: a noisy sketch, and a noisy histogram of each column."""

import dataclasses
import math
from collections.abc import Sequence

import numpy as np

from smoothslice.arrays.namespace import Array, split
from smoothslice.files.container import Contents
from smoothslice.privacy import noise
from smoothslice.privacy.calibration import ROUND_UP
from smoothslice.privacy.grid import UNIT, Grid
from smoothslice.privacy.guarantee import Guarantee
from smoothslice.privacy.ledger import Ledger
from smoothslice.privacy.noisy_sketch import Release
from smoothslice.progress import Report, silent
from smoothslice.sliced.chunks import block_rows
from smoothslice.tables.align import Note, listed
from smoothslice.tables.columns import Column, Numbers
from smoothslice.tables.public import Public
from smoothslice.tables.saved import SavedTable
from smoothslice.tables.schema import Reader, Schema
from smoothslice.tables.variables import as_labels

RADIUS = 6.0  # in the public standard deviations


def bin_count(column: Column) -> int:
    return len(column.edges) + 2 if isinstance(column, Numbers) else column.width


def row_weight(grid: Grid, columns: int) -> int:
    """A row's worth in a histogram, in UNITs, at which histograms and sketch share the budget evenly."""
    return max(1, int(UNIT * grid.sensitivity("add/remove") / math.sqrt(columns)))


def sensitivity(grid: Grid, columns: int) -> float:
    """In UNITs. A row adds its weight to one bin of each column."""
    return (
        math.hypot(UNIT * grid.sensitivity("add/remove"), row_weight(grid, columns) * math.sqrt(columns))
        * ROUND_UP
    )


def exact_sums(reader: Reader, grid: Grid, report: Report = silent) -> tuple[Array, Array, int]:
    """The sketch's cells and the histograms side by side, both in UNITs; and the number of rows."""
    encoding, cells, rows = reader.encoding, np.zeros(grid.shape, np.int64), 0
    counts = [np.zeros(bin_count(column), np.int64) for column in encoding.columns]
    for batch in reader.batches():
        report("Reading", None)  # how far it has come would tell the number of rows
        coded = []
        for column, own, total in zip(encoding.columns, batch, counts, strict=True):
            if isinstance(column, Numbers):
                codes, bins, _ = column.code(own.numbers)
            else:
                codes = bins = column.code(as_labels(own))
            total += np.bincount(bins, minlength=len(total))
            coded.append(codes)
        for part in split(len(coded[0]), block_rows(encoding.width)):
            cells += grid.count(encoding.dense(coded, part))[0]
        rows += len(coded[0])
    return cells, np.concatenate(counts) * row_weight(grid, len(counts)), rows


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class TableRelease(SavedTable):
    """A differentially private summary of a table, for `compare`. Its `guarantee` covers all of it."""

    schema: Schema
    places: Sequence[Array | None]
    release: Release
    bins: Array  # the noisy histograms side by side, in UNITs

    guarantee = property(lambda self: self.release.guarantee)
    epsilon = property(lambda self: self.release.epsilon)
    delta = property(lambda self: self.release.delta)

    @staticmethod
    def make(
        public: Public,
        reader: Reader,
        grid: Grid,
        guarantee: Guarantee,
        ledger: Ledger | None,
        report: Report,
    ) -> "TableRelease":
        cells, bins, _ = exact_sums(reader, grid, report)
        scale = sensitivity(grid, len(public.places)) / guarantee.mu
        if ledger is not None:
            ledger.spend(guarantee, "release of a table")
        release = Release(grid, noise.add_noise(cells, scale), scale / UNIT, guarantee)
        return TableRelease(public.schema, public.places, release, noise.add_noise(bins, scale))

    def histograms(self) -> list[Array]:
        """Each column's counts, in rows."""
        ends = np.cumsum([bin_count(column) for column in self.schema.encoding.columns])
        return np.split(self.bins / row_weight(self.release.grid, len(ends)), ends[:-1])

    @property
    def bin_noise(self) -> float:
        """The standard deviation of a histogram's count, in rows."""
        return self.release.tau * UNIT / row_weight(self.release.grid, len(self.places))

    def doubts(self) -> list[Note]:
        """What the noisy counts say may be wrong. No error can say it, since that would tell of the rows."""
        most = self.release.count / 2 + 3 * self.bin_noise
        columns = list(zip(self.schema.encoding.columns, self.histograms(), strict=True))
        # The last of several buckets holds known rare categories too, so it tells nothing.
        unread = [
            column.name
            for column, counts in columns
            if (isinstance(column, Numbers) or column.buckets == 1) and counts[-1] > most
        ]
        high = [c.name for c, counts in columns if isinstance(c, Numbers) and counts[-2] > most]
        texts = []
        if unread:
            texts.append(f"most of {listed(unread)} was missing or of no known category")
        if high:
            texts.append(f"most of {listed(high)} lies at or above the top of its range")
        if self.delta * self.release.count > 0.1:
            texts.append(
                f"delta {self.delta:g} is not far below one over the number of rows, as it should be"
            )
        return [Note(text) for text in texts]

    def __repr__(self) -> str:
        return f"<TableRelease of about {self.release.count:,.0f} rows: {self.guarantee}>"

    def contents(self) -> Contents:
        (_, settings, arrays), (schema, edges) = self.release.contents(), self.schema.stored()
        places = np.concatenate([np.zeros(1), *(own for own in self.places if own is not None)])
        return Contents(
            "table release",
            settings | {"schema": schema},
            arrays | edges | {"places": places, "bins": self.bins},
        )

    @staticmethod
    def from_contents(contents: Contents) -> "TableRelease":
        schema, release = Schema.from_contents(contents), Release.from_contents(contents)
        columns = schema.encoding.columns
        sizes = [len(column.edges) + 1 if isinstance(column, Numbers) else 0 for column in columns]
        places = np.split(contents.array("places", 1 + sum(sizes))[1:].astype(float), np.cumsum(sizes)[:-1])
        if release.directions.shape[1] != schema.encoding.width:
            raise ValueError("its directions do not fit its columns")
        bins = contents.array("bins", sum(map(bin_count, columns)))
        return TableRelease(schema, [own if len(own) else None for own in places], release, bins)
