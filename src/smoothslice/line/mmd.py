"""MMD^2 with a Gaussian kernel, between two Gaussian-smoothed measures.

Smoothing turns the kernel into (b / sqrt(v)) exp(-r^2 / (2 v)), with v = b^2 + 2 sigma^2. That is a Gaussian
of variance v / 2 convolved with itself, so MMD^2 is the squared norm of a smoothed difference.
"""

import math
from typing import NamedTuple

from smoothslice.arrays.namespace import Array, namespace, pick
from smoothslice.kernels import Kernels
from smoothslice.kernels.types import Cells
from smoothslice.line.held import Held
from smoothslice.line.measures import Measure, Outcome, Streamed, Variation, joint_needs, per_row
from smoothslice.line.scale import mean_distance
from smoothslice.line.smoothing import FULL_REACH, Gaussian, Smoothed, Spread


class Mmd(NamedTuple):
    sigma: float
    tol: float
    bandwidth: float | None
    unbiased: bool
    each: bool  # whether tol holds for each row, or only for their sum
    cost: float = 20

    def __call__(self, x: Measure, y: Measure) -> Outcome:
        xp = namespace(x.beside)
        kernels, needs = x.kernels, joint_needs(x, y)
        if self.bandwidth is None:
            bandwidth = mean_distance(x, y, self.tol / 4)
            bandwidth = xp.where(bandwidth > 0, bandwidth, 1.0)  # equal points: any bandwidth will do
        else:
            bandwidth = per_row(self.bandwidth, x)
        deviation = xp.hypot(bandwidth / math.sqrt(2), per_row(self.sigma, x))
        peak = bandwidth / (math.sqrt(2) * deviation)  # the smoothed kernel at 0
        noises = [peak * side.noise_energy(deviation) if isinstance(side, Held) else 0.0 for side in (x, y)]
        shares = [_coincidence_of(side) for side in (x, y)] if self.unbiased else []
        x, y = (side.unbiased() if isinstance(side, Held) else side for side in (x, y))
        gaussian, spread = self._spread(x, y, deviation)
        step = deviation / gaussian.resolution
        height = peak * 2 * math.sqrt(math.pi) * gaussian.resolution
        share_slopes = [per_row(0.0, x) for _ in shares]

        def norm(rows: slice, cells: Cells) -> tuple[Array, Array]:
            """The squared norm of a signed measure, and its variation: the needed parts, side by side."""
            smoothed = Smoothed(kernels, gaussian, cells, signed=True)
            density, twice = smoothed.lattice.mass, 2 * height[rows, None, None]
            parts = [xp.zeros_like(cells.moments[:, :, :0])]
            if needs.slope:
                parts.append(smoothed.cubics(density, derivative=True) * (twice / step[rows, None, None]))
            if needs.potential:
                parts.append(smoothed.cubics(density) * twice)
            return height[rows] * xp.vecdot(density, density), xp.concat(parts, axis=2)

        def stage(rows: slice, *cells: Cells) -> Outcome:
            difference, places = _subtract(kernels, *cells)
            value, witness = norm(rows, difference)
            witnesses = [pick(witness, places[0]), -pick(witness, places[1])] if any(needs) else [witness] * 2
            for side, share in enumerate(shares):
                # Leaving out each point's pairing with itself.
                own, own_witness = norm(rows, cells[side])
                value = value + share / (1 - share) * (own - peak[rows])
                share_slopes[side][rows] = (own - peak[rows]) / (1 - share) ** 2
                if any(needs):
                    witnesses[side] = witnesses[side] + share / (1 - share) * own_witness
            variations = (
                Variation(w[:, :, :4] if needs.slope else None, w[:, :, -4:] if needs.potential else None)
                for w in witnesses
            )
            return Outcome(value, *variations)

        value, *variations = spread.compare(stage, spread.length(gaussian), cost=20)
        for noise, share in zip(noises, shares or (0.0, 0.0), strict=True):
            value = value - noise / (1 - share)
        for side, (measure, rate) in enumerate(zip((x, y), share_slopes, strict=False)):
            if measure.needs.potential:  # the share left out depends on the weights too
                slope, potential = variations[side]
                variations[side] = Variation(slope, potential + 2 * rate[:, None] * measure.sorted().weights)
        return Outcome(value, *variations)

    def _spread(self, x: Measure, y: Measure, deviation: Array) -> tuple[Gaussian, Spread]:
        resolution = math.ceil(0.3 * min(self.tol, 1e-4) ** (-1 / 3))
        reach = math.sqrt(14 - 2 * math.log(self.tol))
        spread = Spread(x, y, deviation / resolution)
        needed = spread.resolution_needed(resolution, self.tol, self.each)
        # The unbiased form subtracts the exact peak from lattice sums, which narrow samples bring near it.
        if self.unbiased and (narrowness := resolution / spread.deviation()) > 3:
            needed = max(needed, math.ceil(resolution * math.sqrt(narrowness / 2)))
        if needed > resolution:
            resolution, reach, spread = needed, FULL_REACH, Spread(x, y, deviation / needed)
        return Gaussian(resolution, reach), spread


def coincidence(weights: Array) -> float:
    """The chance that two draws with these weights are the same point."""
    return _below_one(float(weights @ weights))


def _below_one(share: float) -> float:
    if share > 1 - 1e-9:
        raise ValueError("unbiased=True needs at least two rows of positive weight in each of x and y")
    return share


def _coincidence_of(measure: Measure) -> float:
    if isinstance(measure, Held):
        return _below_one(measure.holding.coincidence)
    if not isinstance(measure, Streamed) or measure.needs.potential:
        return coincidence(measure.sorted().weights[0])
    weights = measure.projection.weights
    return _below_one(1 / measure.size) if weights is None else coincidence(weights)


def _subtract(kernels: Kernels, x: Cells, y: Cells) -> tuple[Cells, list[Array]]:
    """The cells of x - y, and where among them those of x and of y lie."""
    xp = namespace(x.index)
    index, order = kernels.sort(xp.concat([x.index, y.index], axis=1), True)
    moments = pick(xp.concat([x.moments, -y.moments], axis=1), order)
    return Cells(index, moments), [kernels.search(index, side.index) - 1 for side in (x, y)]
