"""Two profiles of a column, counted into one view."""

from collections import Counter
from typing import NamedTuple

import numpy as np

from smoothslice.arrays.namespace import Array
from smoothslice.compare.views import View, group_bins, group_levels
from smoothslice.tables.profile import Histogram, Profile
from smoothslice.tables.variables import Labels


class Tabulated(NamedTuple):
    counts: Array  # (2, bins)
    groups: Array | dict[str, int]  # the bin of each fine bin, or of each category
    sums: Array | None = None

    @property
    def view(self) -> View:
        return View(self.counts.sum(axis=0), not isinstance(self.groups, dict), self.sums)

    def name_of(self, column: str, indicated: int | None) -> str:
        """That of a bin's indicator, or for None, of the column's scores."""
        if indicated is None or not isinstance(self.groups, dict):
            return column if indicated is None else f"{column} is missing"
        levels = [level for level, own in self.groups.items() if own == indicated]
        return f"{column} is {'rare' if len(levels) > 1 else levels[0][:40] or 'missing'}"

    def bins_of(self, rows: Array | Labels) -> Array:
        if isinstance(self.groups, dict):
            return np.array([self.groups.get(level, 0) for level in rows.levels], np.uint8)[rows.codes]
        return self.groups.astype(np.uint8).take(rows)


def tabulate(a: Profile, b: Profile) -> Tabulated:
    if isinstance(a, Histogram) and isinstance(b, Histogram):
        found = tabulate_ordered(a.counts, b.counts)
        return found._replace(sums=np.bincount(np.asarray(found.groups), a.sums + b.sums))
    assert isinstance(a, Counter)
    assert isinstance(b, Counter)
    groups = group_levels(a + b)
    counts = [
        np.bincount([groups[k] for k in side], list(side.values()), max(groups.values()) + 1)
        for side in (a, b)
    ]
    return Tabulated(np.array(counts), groups)


def tabulate_ordered(a: Array, b: Array) -> Tabulated:
    groups = group_bins(a + b)
    return Tabulated(np.array([np.bincount(groups, side) for side in (a, b)]), groups)
