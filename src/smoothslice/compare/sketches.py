"""Compare against a sketch, with no reference rows.

One view's counts can be relabelled exactly, from its pooled counts. Views are relabelled apart, which can
only make the largest of their statistics look likelier (the Gaussian correlation inequality), so the test
errs on the side of caution.
"""

import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.special import ndtri

from smoothslice.arrays.namespace import Array, split
from smoothslice.compare import size
from smoothslice.compare.assemble import Findings, Settings
from smoothslice.compare.calibration import Calibration, Family
from smoothslice.compare.evidence import NO_PAIRS, Evidence, PairScores
from smoothslice.compare.figures import stored_direction
from smoothslice.compare.tabulate import Tabulated, tabulate, tabulate_ordered
from smoothslice.compare.views import Scores
from smoothslice.sliced.sketch import Sketch
from smoothslice.tables.cells import Cells
from smoothslice.tables.columns import Numbers
from smoothslice.tables.encoding import Encoding
from smoothslice.tables.summary import BOUND, TableSketch

_WEIGHTS = {"means": 0.35, "columns": 0.4, "slices": 0.15, "pairs": 0.1}
_BOOTSTRAP_ROWS = 2000


def _relabel(table: Tabulated, settings: Settings) -> Scores:
    own = table.counts[int(np.argmin(table.counts.sum(axis=1)))]
    drawn = size.split_counts(table.view.totals, round(own.sum()), settings.permutations, settings.rng)
    return table.view.score(np.vstack([own, drawn], dtype=float).T.copy())


def _slices(a: Sketch, b: Sketch, settings: Settings) -> Family:
    if any(side.weight != side.count or side.squared_weight != side.count for side in (a, b)):
        raise ValueError("a sketch of weighted rows has no permutation test; use the sliced divergences")
    pooled, largest = a + b, np.zeros(settings.permutations + 1)
    own = a.widened(a.halvings - pooled.halvings).cells
    for row, (index, moments) in enumerate(zip(*pooled.cells, strict=True)):
        settings.report("Testing the slices", row / len(a.directions))
        first = np.bincount(
            np.searchsorted(index, own.index[row]), own.moments[row, :, 0], len(index) + 1
        ).round()
        table = tabulate_ordered(first, np.append(moments[:, 0], 0).round() - first)
        np.maximum(largest, _relabel(table, settings).strongest, out=largest)
    return Family(largest, _WEIGHTS["slices"])


def _means(
    encoding: Encoding, tables: Sequence[Tabulated], sample: list[Cells], scores: Array, settings: Settings
) -> Family | None:
    """The sum of the numeric columns' shifts. Their dependence is taken from the new rows."""
    numeric = [(k, column) for k, column in enumerate(encoding.columns) if isinstance(column, Numbers)]
    if len(numeric) < 2:
        return None
    rows = settings.rng.permutation(len(sample[0].numbers))[:_BOOTSTRAP_ROWS]
    ranks = np.array(
        [
            tables[k].view.normal_scores()[tables[k].bins_of(c.code(sample[k].numbers[rows])[1])]
            for k, c in numeric
        ]
    )
    ranks -= ranks.mean(axis=1, keepdims=True)
    lengths = np.linalg.norm(ranks, axis=1, keepdims=True)
    null, varies = [], lengths[:, 0] > 1e-9
    for group in split(settings.permutations, 1000):
        draws = (ranks / lengths.clip(1e-9)) @ settings.rng.standard_normal(
            (len(rows), group.stop - group.start)
        )
        null.append((draws**2).sum(axis=0))
    return Family(np.concatenate([[scores[[k for k, _ in numeric]] @ varies], *null]), _WEIGHTS["means"])


def _pairs(encoding: Encoding, a: Array, b: Array, settings: Settings) -> tuple[PairScores, Family | None]:
    """Changes in the mean products of bounded features, each judged by Bennett's inequality."""
    owners = np.repeat(np.arange(len(encoding.columns)), np.diff(encoding.starts))[: len(a[0]) - 1]
    rows = a[0, 0, 0], b[0, 0, 0]
    if min(rows) < 2:
        return NO_PAIRS, None
    mean, square = (a + b)[:, 1:, 1:] / sum(rows)
    common = np.diag(mean) > 0.03
    i, j = np.nonzero((owners[:, None] < owners) & common & common[:, None])
    if not len(i):
        return NO_PAIRS, None
    variance = (square[i, j] - mean[i, j] ** 2 + 1e-9) * (1 / rows[0] + 1 / rows[1])
    reach = (BOUND**2 + abs(mean[i, j])) / min(rows)  # of one row's term
    excess = reach * abs(a[0, 1 + i, 1 + j] / rows[0] - b[0, 1 + i, 1 + j] / rows[1]) / variance
    scores = 2 * variance / reach**2 * ((1 + excess) * np.log1p(excess) - excess)
    correlations = []
    for side in (a[0] / rows[0], b[0] / rows[1]):
        covariance = side[1:, 1:] - np.outer(side[0, 1:], side[0, 1:])
        inverse = np.where(np.diag(covariance) > 1e-3, np.diag(covariance).clip(1e-3) ** -0.5, 0)
        correlations.append(covariance[i, j] * inverse[i] * inverse[j])
    # The largest of that many chi-squared variables.
    null = ndtri(-np.expm1(np.log(1 - settings.rng.random(settings.permutations)) / len(i)) / 2 + 1e-300) ** 2
    found = PairScores(
        np.stack([i, j], axis=1), np.stack(correlations, axis=1), scores, owners, encoding.feature_names()
    )
    return found, Family(np.append(scores.max(), null), _WEIGHTS["pairs"])


def compare_sketches(a: Any, b: Any, sample: list[Cells] | None, settings: Settings) -> Findings:
    """Both are `Sketch`es or both `TableSketch`es. `sample` has some rows of either table."""
    of_tables = isinstance(a, TableSketch)
    x, y = (a.sketch, b.sketch) if of_tables else (a, b)
    encoding, notes = Encoding([]), []
    families: dict[str, Family | None] = {}
    profiles, tables, observed, pairs = [], [], np.zeros((0, 2)), NO_PAIRS
    if of_tables:
        a.schema.require_like(b.schema)
        encoding, notes = a.schema.encoding, [*a.notes, *b.notes, *a.schema.notes]
        profiles = list(zip(a.profiles, b.profiles, strict=True))
        tables, largest = [tabulate(*both) for both in profiles], np.zeros(settings.permutations + 1)
        observed = np.zeros((len(tables), 2))
        for k, table in enumerate(tables):
            settings.report("Testing the columns", k / len(tables))
            scores = _relabel(table, settings)
            observed[k] = scores.strongest[0], scores.location[0]
            np.maximum(largest, scores.strongest, out=largest)
        families["columns"] = Family(largest, _WEIGHTS["columns"])
        families["means"] = (
            None if sample is None else _means(encoding, tables, sample, observed[:, 1], settings)
        )
        pairs, families["pairs"] = _pairs(encoding, a.products, b.products, settings)
    families["slices"] = _slices(x, y, settings)
    calibration = Calibration({name: family for name, family in families.items() if family is not None})
    found = size.measure(x, y, settings.divergence)
    return Findings(
        encoding.columns,
        profiles,
        [table.counts for table in tables],
        Evidence(calibration, observed[:, 0], pairs, math.sqrt(1 / x.count + 1 / y.count)),
        found,
        size.noise_floor(x, y, settings.divergence, settings.rng),
        x.sigma,
        functools.partial(stored_direction, (x, y), found.values, encoding),
        notes,
        (x.count, y.count),
    )
