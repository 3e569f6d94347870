"""How far apart two tables are, as a whole and column by column."""

import dataclasses
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from smoothslice.arrays.namespace import Array, pad_rows, split
from smoothslice.kernels.types import Cells
from smoothslice.line.held import Holding
from smoothslice.sliced.divergences import sliced_mmd, sliced_sinkhorn, sliced_wasserstein
from smoothslice.sliced.sketch import Sketch
from smoothslice.sliced.stand_in import StandIn
from smoothslice.tables.profile import Histogram, Profile
from smoothslice.tables.sketching import FEWEST_FRAMES, TOL

DIVERGENCES: dict[str, Any] = {
    "wasserstein": sliced_wasserstein,
    "mmd": sliced_mmd,
    "sinkhorn": sliced_sinkhorn,
}
_FLOOR_SLICES = 64


class Size(NamedTuple):
    distance: float
    error: float
    values: Array  # the divergence on each direction


def divergences(a: StandIn, b: StandIn, divergence: str) -> Array:
    return DIVERGENCES[divergence](a, b, tol=max(TOL, a.tol, b.tol), reduction="none")


def measure(a: StandIn, b: StandIn, divergence: str) -> Size:
    values = divergences(a, b, divergence)
    count, dim = a.directions.shape
    # Frames are independent of each other, though the directions in one are not.
    framed = (
        count >= FEWEST_FRAMES * dim
        and count % dim == 0
        and abs(a.directions[0] @ a.directions[dim - 1]) < 1e-9
    )
    draws = values.reshape(-1, dim if framed else 1).mean(axis=1)
    mean = max(0.0, float(draws.mean()))
    error = float(draws.std(ddof=1)) / math.sqrt(len(draws)) if len(draws) > 1 else 0.0
    return Size(math.sqrt(mean), math.sqrt(mean + error) - math.sqrt(mean), values)


def split_counts(totals: Array, size: int, draws: int | None, rng: np.random.Generator) -> Array:
    """What a random `size` of the pooled rows would have in each bin."""
    totals = np.rint(totals).astype(np.int64)
    if totals.sum() >= 10**9:  # past NumPy's limit; a binomial in each bin then has the same variance
        return rng.binomial(totals, size / totals.sum(), draws and (draws, len(totals)))
    return rng.multivariate_hypergeometric(totals, size, draws)


def noise_floor(a: Sketch, b: Sketch, divergence: str, rng: np.random.Generator) -> float:
    """The distance between random parts of the pooled rows. Splitting each slice apart keeps the mean."""
    pooled = a + b
    rows = np.arange(_FLOOR_SLICES) % len(pooled.directions)
    index, moments = (part[rows] for part in pooled.cells)
    masses = moments[:, :, 0]
    shares = np.array([split_counts(row, a.count, None, rng) for row in masses]) / masses.clip(1)
    parts = [
        dataclasses.replace(
            pooled,
            directions=pooled.directions[rows],
            cells=Cells(index, moments * own[:, :, None]),
            weight=side.count,
        )
        for own, side in ((shares.clip(0, 1), a), (1 - shares.clip(0, 1), b))
    ]
    return math.sqrt(max(0.0, divergences(parts[0], parts[1], divergence).mean()))


class _Lines(StandIn):
    """Unrelated measures on the line, which a sliced divergence can take as its slices."""

    tol = 0.0

    def __init__(self, lines: Sequence[tuple[Array, Array]], sigma: float) -> None:
        length = max(len(points) for points, _ in lines)
        self._parts = [
            np.vstack([pad_rows(line[k][None], length, repeat=k == 0) for line in lines]) for k in range(2)
        ]
        self.sigma, self.directions = sigma, np.ones((len(lines), 1))

    @property
    def packed(self) -> Array:
        return np.hstack(self._parts)

    @property
    def holding(self) -> Holding:
        return Holding(0.0)


def _scores(histogram: Histogram) -> tuple[Array, Array]:
    """Each bin's mean, with the missing at the centre, as they are encoded."""
    used = histogram.counts > 0
    points = histogram.sums[used] / histogram.counts[used]
    order = np.argsort(points)
    return points[order], histogram.counts[used][order]


def column_distances(
    profiles: Sequence[tuple[Profile, Profile]], counts: Sequence[Array], divergence: str, sigma: float
) -> Array:
    """For each column, the root of the summed divergences along its features. `counts` are its view's."""
    scores, indicators = [], []
    for k, ((a, b), table) in enumerate(zip(profiles, counts, strict=True)):
        shares = table / table.sum(axis=1, keepdims=True)
        if isinstance(a, Histogram) and isinstance(b, Histogram):
            scores.append((k, _scores(a), _scores(b)))
            shares = shares[:, -1:]
        indicators += [
            (k, *((np.array([0.0, 1.0]), np.array([max(0.0, 1 - share), share])) for share in pair))
            for pair in shares.T
            if pair[0] != pair[1]
        ]
    squares = np.zeros(len(profiles))
    for lines in (scores, indicators):
        for group in split(len(lines), 1024):
            owners, first, second = zip(*lines[group], strict=True)
            np.add.at(
                squares, list(owners), divergences(_Lines(first, sigma), _Lines(second, sigma), divergence)
            )
    return np.sqrt(squares.clip(0))
