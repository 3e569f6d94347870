"""Compare against a private release, by a test that allows for its noise and reads no private row.

Each view's null is simulated: two samples of the pooled measure, and fresh noise. Views are drawn apart,
which is cautious for their largest statistic. For their sum, the sampling errors are lined up to be as
dependent as they could be, which is cautious too; the noise is independent by construction.
"""

import dataclasses
import functools
import math
from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from smoothslice.arrays.namespace import Array
from smoothslice.compare import size
from smoothslice.compare.assemble import Findings, Settings
from smoothslice.compare.calibration import Calibration, Family
from smoothslice.compare.evidence import NO_PAIRS, Evidence
from smoothslice.compare.figures import stored_direction
from smoothslice.compare.views import pearson_score
from smoothslice.privacy.grid import KAPPA, UNIT
from smoothslice.privacy.noisy_sketch import Release
from smoothslice.privacy.recovery import atom_positions, fit_measures
from smoothslice.tables.align import Note
from smoothslice.tables.columns import Column, Numbers
from smoothslice.tables.encoding import Encoding
from smoothslice.tables.private import TableRelease
from smoothslice.tables.profile import Histogram, Profile, Shape

_WEIGHTS = {"columns": 0.5, "sketch": 0.3, "slices": 0.2}
_CAUTION = 1.05  # widens the null, whose pooled measure is itself an estimate
EXACT = 1e-3  # stands for no noise, in rows


class Counts(NamedTuple):
    """One side of one view."""

    counts: Array
    rows: float
    noise: float  # the standard deviation of each count

    def shares(self) -> Array:
        return self.counts / self.rows + (1 - self.counts.sum() / self.rows) / len(self.counts)


def nearest_distribution(shares: Array) -> Array:
    """The Euclidean projection on the simplex."""
    descending = np.sort(shares)[::-1]
    return (shares - ((np.cumsum(descending) - 1) / np.arange(1, len(shares) + 1)).max()).clip(0)


def _miscount(a: Release, b: Release, settings: Settings) -> Array:
    """Draws of the relative error in the estimated numbers of rows, which stretches every view alike."""
    directions, nodes = a.grid.shape
    errors = [
        0 if side.public_count else side.tau * math.sqrt(nodes / directions) / side.count for side in (a, b)
    ]
    return math.hypot(*errors) * settings.rng.standard_normal(settings.permutations)


def _simulate(
    sides: Sequence[Counts], pooled: Array, weights: Array, miscount: Array, settings: Settings
) -> tuple[Array, Array]:
    """The observed difference and the null's, and each cell's variance. `weights` are (cells, atoms)."""
    rng, draws = settings.rng, settings.permutations
    weights, pooled = weights[:, pooled > 1e-12], pooled[pooled > 1e-12]
    sampling = (
        sum(
            sign * rng.multinomial(round(side.rows), pooled / pooled.sum(), draws) / round(side.rows)
            for sign, side in zip((1, -1), sides, strict=True)
        )
        @ weights.T
    )
    level = math.hypot(*(side.noise / side.rows for side in sides))
    noise = level * rng.standard_normal(sampling.shape)
    variance = weights**2 @ pooled * sum(1 / side.rows for side in sides) + level**2
    variance = variance + (weights.max() / min(side.rows for side in sides)) ** 2  # one row decides nothing
    sampling = sampling[np.argsort((sampling**2 / variance).sum(axis=1))]
    stretch = miscount[:, None] * (weights @ pooled - 1 / len(weights))
    null = _CAUTION * (sampling + noise - noise.mean(axis=1, keepdims=True) + stretch)
    return np.vstack([sides[0].shares() - sides[1].shares(), null]), variance


def _scores(differences: Array, variance: Array, contrasts: Sequence[Array]) -> Array:
    """The strongest of: each contrast, the largest cell, and the sum over cells."""
    squares = [(differences @ contrast) ** 2 for contrast in contrasts]
    # The observed row is among those that set the scales, or it would stand out from them by that alone.
    squares = [square / (square.mean() + 1e-300) for square in squares]
    cells = differences**2 / variance
    total = cells.sum(axis=1)
    overall = pearson_score(total / (total.mean() + 1e-300), max(1.0, float(np.median(total))))
    return np.max([*squares, overall, cells.max(axis=1) - 4], axis=0)


def _shuffled(scores: Array, settings: Settings) -> Array:
    """With the null's draws, which `_simulate` lined up, made independent of other views' again."""
    return np.append(scores[0], settings.rng.permutation(scores[1:]))


def _pooled(sides: Sequence[Counts], peak: float = 1.0) -> Array:
    """The shares, each weighted by its precision. That makes them independent of the sides' difference,
    so a test may be shaped by them. `peak` is the most that one row adds to a cell."""
    shares = np.array([side.shares() for side in sides])
    pooled = np.average(
        shares, axis=0, weights=[side.rows**2 / (side.rows + side.noise**2) for side in sides]
    )
    for _ in range(2):
        variances = [
            peak * (pooled.clip(0) + 1 / side.rows) / side.rows + (side.noise / side.rows) ** 2
            for side in sides
        ]
        pooled = np.average(shares, axis=0, weights=1 / np.array(variances))
    return pooled


def _cleaned(sides: Sequence[Counts], pooled: Array) -> Array:
    """Counts to describe. Differences that the noise explains are dropped: in a far bin they look large."""
    level = math.hypot(*(side.noise / side.rows for side in sides))
    clear = abs(sides[0].shares() - sides[1].shares()) > 2.5 * level
    shares = [np.maximum(np.where(clear | (side.noise < 1), side.shares(), pooled), 0) for side in sides]
    return np.array(
        [
            nearest_distribution(own / (own.sum() or 1)) * side.rows
            for own, side in zip(shares, sides, strict=True)
        ]
    )


def _test_slices(a: Release, b: Release, settings: Settings) -> tuple[dict[str, Family], Array]:
    """Also the pooled measure on each slice."""
    weights, total, largest = a.grid.weights(atom_positions(a.grid)), 0.0, 0.0
    weights, pooled, miscount = weights / weights.sum(axis=0).clip(0.5), [], _miscount(a, b, settings)
    for row in range(len(a.directions)):
        settings.report("Testing the slices", row / len(a.directions))
        sides = [Counts(side.shares[row] * side.count, side.count, side.tau) for side in (a, b)]
        level = min(side.noise / side.rows for side in sides) + 0.1 / max(a.count, b.count)
        pooled.append(fit_measures(a.grid, _pooled(sides, KAPPA)[None], level)[0])
        differences, variance = _simulate(sides, pooled[-1], weights, miscount, settings)
        slope = np.gradient(weights @ pooled[-1])
        strongest = _scores(differences, variance, [slope / variance, np.gradient(slope) / variance])
        total = total + (differences**2 / variance).sum(axis=1)
        largest = np.maximum(largest, _shuffled(strongest, settings))
    families = {"sketch": Family(total, _WEIGHTS["sketch"]), "slices": Family(largest, _WEIGHTS["slices"])}
    return families, np.array(pooled)


def _noise_floor(a: Release, b: Release, pooled: Array, settings: Settings) -> float:
    """The distance between two simulated releases of the pooled measure."""
    weights, rng = a.grid.weights(atom_positions(a.grid)), settings.rng
    pooled, values = pooled / pooled.sum(axis=1, keepdims=True), []
    for _ in range(min(4, max(1, 128 // len(pooled)))):
        parts = []
        for side in (a, b):
            cells = rng.multinomial(round(side.count), pooled) @ weights.T
            cells += side.tau * rng.standard_normal(side.cells.shape)
            parts.append(dataclasses.replace(side, cells=(UNIT * cells).astype(np.int64)))
        values.append(size.divergences(parts[0], parts[1], settings.divergence))
    # An unbiased MMD averages 0, so its floor is its spread.
    spread = np.std(values) / math.sqrt(len(pooled)) if settings.divergence == "mmd" else 0.0
    return math.sqrt(max(0.0, float(np.mean(values))) + spread)


def _profile(column: Column, places: Any, counts: Array) -> Profile:
    if not isinstance(column, Numbers):
        found: Any = Counter(dict(zip(column.levels, counts.tolist(), strict=False)))
        found["(other)"] += counts[len(column.levels) :].sum()
        return +found
    present, shape = counts[:-1], Shape(*[math.nan] * 4)
    if present.sum() >= 0.5:
        values, share = column.centre + column.scale * places, present / present.sum()
        median = np.interp(0.5, (np.cumsum(share) - share / 2)[share > 0], values[share > 0])
        median = values[share.argmax()] if share.max() > 0.5 else median
        deviation = column.scale * math.sqrt(share @ (places - share @ places) ** 2)
        shape = Shape(float(median), deviation, math.nan, math.nan)
    return Histogram(counts, np.append(places * present, 0.0), shape)


def compare_releases(a: Any, b: Any, notes: Sequence[Note], settings: Settings) -> Findings:
    """Both are `Release`s or both `TableRelease`s. Rows at hand are given as one with EXACT noise."""
    of_tables = isinstance(a, TableRelease)
    x, y = (a.release, b.release) if of_tables else (a, b)
    x.require_like(y)
    families, pooled_slices = _test_slices(x, y, settings)
    encoding, profiles, tables, observed, errors = Encoding([]), [], [], [], []
    if of_tables:
        a.schema.require_like(b.schema)
        encoding, largest = a.schema.encoding, np.zeros(settings.permutations + 1)
        for column, places, *both in zip(
            encoding.columns, a.places, a.histograms(), b.histograms(), strict=True
        ):
            sides = [
                Counts(counts, side.release.count, side.bin_noise)
                for counts, side in zip(both, (a, b), strict=True)
            ]
            pooled = nearest_distribution(_pooled(sides))
            differences, variance = _simulate(
                sides, pooled, np.eye(len(pooled)), _miscount(x, y, settings), settings
            )
            contrasts = []
            if places is not None:
                centred = np.append(places - places @ pooled[:-1], 0.0).clip(-3, 3)
                contrasts = [
                    shape * pooled / variance for shape in (centred, centred**2 - centred**2 @ pooled)
                ]
                errors.append(1 / math.sqrt(contrasts[0] @ (centred * pooled) + 1e-300))
            strongest = _scores(differences, variance, contrasts)
            observed.append(strongest[0])
            np.maximum(largest, _shuffled(strongest, settings), out=largest)
            tables.append(_cleaned(sides, pooled))
            profiles.append(
                (_profile(column, places, tables[-1][0]), _profile(column, places, tables[-1][1]))
            )
        families["columns"] = Family(largest, _WEIGHTS["columns"])
        notes = [*notes, *a.schema.notes]
    noisy = sum(1 / side.count + 30 * (side.tau / side.count) ** 2 for side in (x, y))
    error = float(np.median(errors)) if errors else math.sqrt(noisy)
    found = size.measure(x, y, settings.divergence)
    return Findings(
        encoding.columns,
        profiles,
        tables,
        Evidence(Calibration(families), np.array(observed), NO_PAIRS, error),
        found,
        _noise_floor(x, y, pooled_slices, settings),
        x.sigma,
        functools.partial(stored_direction, (x, y), found.values, encoding),
        notes,
        (round(x.count), round(y.count)),
        tuple(None if side.tau == EXACT else side.guarantee for side in (x, y)),  # type: ignore[arg-type]
    )
