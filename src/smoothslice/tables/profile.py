"""One table's column, reduced to what can be added up and compared."""

from collections import Counter
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from smoothslice.arrays.namespace import Array
from smoothslice.tables.columns import Numbers, fence, mean_and_deviation


class Shape(NamedTuple):
    """In the column's own units, and NaN if it has no values."""

    median: float
    deviation: float  # with strays moved onto the fence
    least: float
    most: float

    @staticmethod
    def of(ordered: Array, column: Numbers) -> "Shape":
        if not len(ordered):
            return Shape(*[np.nan] * 4)
        middle = float(ordered[(len(ordered) - 1) // 2]) / 2 + float(ordered[len(ordered) // 2]) / 2
        # A table that is compared with a saved one may lie wholly outside that one's fence.
        ends = (column.low, column.high) if column.low < middle < column.high else fence(ordered)
        return Shape(middle, mean_and_deviation(ordered, *ends)[1], float(ordered[0]), float(ordered[-1]))


class Histogram(NamedTuple):
    counts: Array  # for each bin, and last for the missing
    sums: Array  # of the scores in each
    shape: Shape


Profile: TypeAlias = Histogram | Counter[str]


def ordered_values(numbers: Array) -> Array:
    """Those that are not missing, ascending."""
    ordered = np.sort(numbers).astype(float, copy=False)
    return ordered[: np.searchsorted(ordered, np.nan)]


def merged(column: Any, a: Any, b: Any) -> Profile:
    if isinstance(a, Counter):
        return a + b
    counts, sums = a.counts + b.counts, a.sums + b.sums
    if not counts[:-1].any():
        return Histogram(counts, sums, a.shape)
    scores, shares = sums[:-1] / counts[:-1].clip(1), counts[:-1] / counts[:-1].sum()
    median = column.centre + column.scale * scores[np.searchsorted(np.cumsum(shares), 0.5)]
    deviation = column.scale * np.sqrt(shares @ (scores - shares @ scores) ** 2)
    ends = np.fmin(a.shape.least, b.shape.least), np.fmax(a.shape.most, b.shape.most)
    return Histogram(counts, sums, Shape(median, deviation, *ends))
