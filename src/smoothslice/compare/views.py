"""A view is one way to sort rows into a few bins: by a column, or along a direction.

Bins are chosen from pooled counts alone, so that every labelling of the rows meets the same ones.
"""

import zlib
from collections import Counter
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri

from smoothslice.arrays.namespace import Array
from smoothslice.kernels.cpu.counts import count_statistics

_CUTS = ndtr(np.arange(-3.75, 3.8, 0.25))
_HEAVY_SHARE = 0.04
_OWN_BINS, _SHARED_BINS, _FEWEST_ROWS = 200, 48, 2
# Subtracted from chi-squared statistics. They spend the level where changes are commonest.
_SPREAD_PENALTY, _CUT_PENALTY, _BIN_PENALTY, _LEVEL_PENALTY = 4.0, 8.0, 10.0, 2.0
_HEAVY_TAIL = 0.6  # standard deviations beyond a Gaussian's, at which a cut loses its penalty


def group_bins(pooled: Array) -> Array:
    """Joins fine bins into some thirty, finer in the tails. The last, for the missing, stays apart."""
    present = pooled[:-1]
    share = present / max(1.0, present.sum())
    band = np.searchsorted(_CUTS, np.cumsum(share) - share / 2)
    heavy = (share > _HEAVY_SHARE) & (present > 1)
    return np.concatenate([[0], np.cumsum(np.append((np.diff(band) > 0) | heavy[1:] | heavy[:-1], True))])


def group_levels(pooled: Counter[str]) -> dict[str, int]:
    """Common categories keep a bin each, and the rare share a few."""
    ranked = sorted(pooled, key=lambda level: (-pooled[level], level))
    least = _FEWEST_ROWS if len(ranked) > _SHARED_BINS else 0
    own = {level: k for k, level in enumerate(ranked[:_OWN_BINS]) if pooled[level] >= least}
    return {level: len(own) + zlib.crc32(level.encode()) % _SHARED_BINS for level in ranked[len(own) :]} | own


def pearson_score(ratio: Array, freedom: float) -> Array:
    """Chi-squared over its degrees of freedom, moved to the scale of one degree (Wilson and Hilferty)."""
    return 4.5 * freedom * (np.cbrt(ratio) - 1 + 2 / (9 * freedom)).clip(0) ** 2


class Scores(NamedTuple):
    """Under each labelling, on the scale of chi-squared with one degree of freedom."""

    location: Array
    strongest: Array  # of all the ways in which the view can change
    overall: Array  # Pearson's sum over its bins, for each degree of freedom


class View(NamedTuple):
    totals: Array  # pooled, in each bin; if `ordered`, the last is of the missing
    ordered: bool
    sums: Array | None = None  # of the pooled z-scores in each bin

    def normal_scores(self) -> Array:
        """For each ordered bin, centred, and 0 for the missing."""
        present = self.totals[:-1]
        total = max(1.0, present.sum())
        scores = ndtri(np.clip((np.cumsum(present) - present / 2) / total, 1e-9, 1 - 1e-9))
        return np.append(scores - scores @ present / total, 0.0)

    def _cut_penalties(self, scores: Array) -> Array:
        """Ranks cannot see that a tail is long, but z-scores can, and such a tail is worth watching."""
        below = np.cumsum(self.totals[:-1])
        if self.sums is None:
            return np.full(len(below) - 1, _CUT_PENALTY / 2)
        excess = np.cumsum(scores * self.totals - self.sums)[:-2]
        excess = excess / np.minimum(below, below[-1] - below)[:-1].clip(1)
        return _CUT_PENALTY * (1 - (excess / _HEAVY_TAIL).clip(0, 1))

    def score(self, counts: Array) -> Scores:
        """`counts` (bins, labellings) are those of one of the two samples."""
        totals, size = self.totals, float(counts[:, 0].sum(dtype=float))
        rows, freedom = totals.sum(), max(1, int(np.count_nonzero(totals)) - 1)
        penalties = np.full((2, len(totals)), np.inf)
        if self.ordered:
            scores = self.normal_scores()
            penalties[0, :-1], penalties[0, -1] = _BIN_PENALTY, 0.0
            penalties[1, :-2] = self._cut_penalties(scores)
        else:
            penalties[0] = _LEVEL_PENALTY * (freedom > 1)
        strongest, pearson = count_statistics(counts, totals, size, penalties)
        overall = pearson / max(freedom, pearson.mean())
        if not self.ordered:
            return Scores(overall, np.maximum(strongest, pearson_score(overall, freedom)), overall)
        contrasts = np.stack(
            [scores, np.append(scores[:-1] ** 2 - scores**2 @ totals / max(1.0, rows - totals[-1]), 0)]
        )
        squares = (contrasts @ counts - (contrasts @ totals * size / rows)[:, None]) ** 2
        variance = np.maximum(contrasts**2 @ totals * size * (rows - size) / rows**2, squares.mean(axis=1))
        # The added term keeps a column that is nearly constant from being decided by one row.
        location, spread = (
            squares / (variance + (contrasts[:, totals > 0] ** 2).max(axis=1) / 8 + 1e-9)[:, None]
        )
        return Scores(
            location, np.maximum(strongest, np.maximum(location, spread - _SPREAD_PENALTY)), overall
        )
