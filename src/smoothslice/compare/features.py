"""Rank scores and indicators of the columns' bins, and the directions and pairs worth watching among them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from smoothslice.arrays.namespace import Array, split
from smoothslice.compare.views import View

MOST_PAIRS = 5000
_COMMON_SHARE = 0.03
_MOST_FEATURES_TO_DIAGONALISE = 400
_LARGEST, _SMALLEST = 3, 2


class Features(NamedTuple):
    """Each is a function of one column's bin, with a pooled mean of 0."""

    owners: Array
    tables: list[Array]
    bins: list[int | None]  # the one that it indicates; None for a rank score

    @staticmethod
    def of(views: Sequence[View]) -> "Features":
        """Columns and categories that hardly vary are left out: a few rows would decide their products."""
        owners, tables, bins = [], [], list[int | None]()
        for owner, view in enumerate(views):
            share = view.totals / view.totals.sum()
            (common,) = np.nonzero((share >= _COMMON_SHARE) & (share <= 1 - _COMMON_SHARE))
            if view.ordered:
                own = [view.normal_scores()] * int(share[:-1].sum() - share[:-1].max() >= _COMMON_SHARE)
                common = common[common == len(share) - 1]
            else:
                own, common = [], common[:1] if np.count_nonzero(share) == 2 else common
            bins += [None] * len(own) + common.tolist()
            own += [(np.arange(len(share)) == k) - share[k] for k in common]
            owners += [owner] * len(own)
            tables += [table.astype(np.float32) for table in own]
        return Features(np.array(owners, int), tables, bins)

    def evaluate(self, bins: Sequence[Array], rows: slice | Array) -> Array:
        """(features, rows), from each column's bins."""
        return np.array(
            [table.take(bins[k][rows]) for k, table in zip(self.owners, self.tables, strict=True)]
        )


def extreme_components(sample: Array, rng: np.random.Generator) -> Array:
    """The principal axes of most and of least variance in `sample` (features, rows), as rows."""
    count, rows = sample.shape
    if count > _MOST_FEATURES_TO_DIAGONALISE:
        basis = rng.standard_normal((count, 4 * _LARGEST), np.float32)
        for _ in range(6):
            basis = np.linalg.qr(sample @ (basis.T @ sample).T)[0]
        reduced = basis.T @ sample
        return (basis @ np.linalg.eigh(reduced @ reduced.T)[1][:, -_LARGEST:]).T
    variances, axes = np.linalg.eigh((sample @ sample.T).astype(float))
    axes = axes.T[variances > 1e-5 * variances[-1]]
    return np.concatenate([axes[-_LARGEST:], axes[:-_LARGEST][: _SMALLEST * (rows > 2 * count)]])


def watched_pairs(sample: Array, owners: Array) -> tuple[Array, Array]:
    """Every pair of features of different columns, or if there are too many, the likeliest to have changed.

    A correlation that only one table has shows in the pooled one. Opposite ones show between the squares.
    """
    count = len(sample)
    if count * (count - 1) // 2 <= MOST_PAIRS:
        first, second = np.triu_indices(count, 1)
        return first[owners[first] != owners[second]], second[owners[first] != owners[second]]

    def standardised(values: Array) -> Array:
        values = values - values.mean(axis=1, keepdims=True)
        return values / (np.linalg.norm(values, axis=1, keepdims=True) + 1e-9)

    sample = sample[:, : max(1000, 2**36 // count**2)]
    plain, squares = standardised(sample), standardised(sample**2)
    best = [(np.zeros(0, np.float32), np.zeros(0, int))] * 2
    for block in split(count, 2**22 // count):
        correlation = plain[block] @ plain[block.start :].T
        excess = squares[block] @ squares[block.start :].T - correlation**2
        allowed = owners[block, None] < owners[block.start :]
        for k, promise in enumerate((abs(correlation), excess)):
            values, places = best[k]
            bar = values.min() if len(values) == MOST_PAIRS // 2 else -np.inf
            first, second = np.nonzero(allowed & (promise > bar))
            values = np.append(values, promise[first, second])
            places = np.append(places, (first + block.start) * count + second + block.start)
            kept = np.argpartition(-values, min(len(values), MOST_PAIRS // 2) - 1)[: MOST_PAIRS // 2]
            best[k] = values[kept], places[kept]
    return np.divmod(np.union1d(best[0][1], best[1][1]), count)
