"""W_p^p between two Gaussian-smoothed measures."""

import math
from typing import NamedTuple

from smoothslice.arrays.namespace import Array, namespace, pick
from smoothslice.kernels.types import Cells, Matched
from smoothslice.line import monotone
from smoothslice.line.measures import (
    NO_VARIATION,
    Measure,
    NeedsSorting,
    Outcome,
    Sorted,
    Streamed,
    Variation,
    joint_needs,
    per_row,
)
from smoothslice.line.smoothing import (
    SPLINE_ORDER,
    Gaussian,
    Smoothed,
    Spread,
    knot_weights,
    reach_for,
    smooth,
)

# Measured errors of a lattice with one cell to a sigma, as shares of three things: the change that
# smoothing makes in the value, the most it could make, and the gradient's variation between neighbours.
_CHANGE_ERROR, _SHIFT_ERROR, _SLOPE_ERROR = 0.05, 0.003, 0.08


def fine_gaussian(tol: float, p: float) -> Gaussian:
    """The rule is of fourth order. Below p = 2 the cost has a kink, which needs more nodes."""
    return Gaussian(math.ceil((0.8 if p >= 2 else 1.2) * min(tol, 1e-3) ** -0.25), reach_for(tol))


def variation_on_lattice(smoothed: Smoothed, matched: Matched, step: float, needs: Variation) -> Variation:
    """Smooth a potential that is given by the cell moments of its slope."""
    xp = namespace(matched.moments)
    shares = knot_weights(matched.moments)
    slope = xp.asarray(shares[:, :, 1], copy=True)  # at the left edge of each cell
    slope[:, :-1] += shares[:, 1:, 0]
    slope[:, 1:] += shares[:, :-1, 2]
    slope[:, 2:] += shares[:, :-2, 3]
    potential = None
    if needs.potential:
        summed = xp.cumulative_sum(step * slope + matched.rise, axis=1) - matched.rise / 2
        potential = smoothed.cubics(summed, SPLINE_ORDER + 1)
    return Variation(smoothed.cubics(slope, SPLINE_ORDER, staggered=True) if needs.slope else None, potential)


class Wasserstein(NamedTuple):
    sigma: float
    tol: float
    p: float

    def __call__(self, x: Measure, y: Measure) -> Outcome:
        if self.sigma == 0:
            return monotone.match(x.sorted(), y.sorted(), self.p)
        fine = fine_gaussian(self.tol, self.p)
        if isinstance(x, Streamed):
            return self._on_lattices(x, y, fine)
        return self._on_coarsest_lattice(x, y.sorted(), fine)

    def _on_lattices(self, x: Measure, y: Measure, gaussian: Gaussian) -> Outcome:
        kernels, needs, step = x.kernels, joint_needs(x, y), self.sigma / gaussian.resolution

        def stage(rows: slice, *cells: Cells) -> Outcome:
            sides = [smooth(kernels, gaussian, side, cell_masses=True) for side in cells]
            value, *matched = kernels.match_lattices(
                sides[0].lattice, sides[1].lattice, step, self.p, any(needs), needs.potential
            )
            variations = (
                variation_on_lattice(side, moments, step, measure.needs) if any(measure.needs) else NO_VARIATION
                for side, moments, measure in zip(sides, matched, (x, y), strict=True)
            )
            return Outcome(value, *variations)

        spread = Spread(x, y, per_row(step, x))
        length = spread.length(gaussian)
        if isinstance(x, Streamed) and length > 2 * (x.size + y.size) + 4 * gaussian.span:
            raise NeedsSorting  # a coarser lattice may do
        return spread.compare(stage, length, cost=60 if any(needs) else 25)

    def _on_coarsest_lattice(self, x: Sorted, y: Sorted, fine: Gaussian) -> Outcome:
        """For a small sigma. Smoothing then changes little, and that change is needed only roughly."""
        xp = namespace(x.points)
        plain = monotone.match(x, y, self.p)
        # Smoothing moves each quantile function by about sigma, and never raises the value.
        distance = xp.where(plain.value > 0, plain.value, math.inf) ** (1 / self.p)
        shift = self.p * self.sigma / float(xp.min(distance))
        if shift > 1:
            return self._on_lattices(x, y, fine)
        mixing, roughness = self._slope_changes((x, y), plain)
        if 2 * shift <= self.tol and mixing <= 5 * self.tol:
            return plain

        def lattice_for(error: float) -> Gaussian:
            """From the error expected at one cell to a sigma, relative to what is allowed."""
            resolution = max(1.0, math.ceil(4 * min(error, 1e16) ** 0.25) / 4)
            if resolution >= fine.resolution:
                return fine
            return Gaussian(resolution, min(fine.reach, 2.8 + 0.6 * resolution))

        floor = _SHIFT_ERROR * shift / self.tol
        first = lattice_for(max(floor, _SLOPE_ERROR * roughness / (10 * self.tol)))
        outcome = self._on_lattices(x, y, first)
        change = float(xp.max(xp.abs(plain.value - outcome.value) / (outcome.value + 1e-300)))
        second = lattice_for(floor + _CHANGE_ERROR * change / self.tol)
        return outcome if second.resolution <= first.resolution else self._on_lattices(x, y, second)

    def _splitting(self, x: Sorted, y: Sorted, plain: Outcome) -> float:
        """How much the displacement may vary within one heavy atom."""
        if plain.x.slope is None or monotone.by_rank(x, y):
            return 0.0
        xp = namespace(plain.value)
        heaviest = max(float(xp.max(side.weights[0])) for side in (x, y))
        extent = sum(side.points[:, -1] - side.points[:, 0] for side in (x, y))
        return min(2.0, heaviest * float(xp.max(extent / (plain.value ** (1 / self.p) + 1e-300))) / 2)

    def _slope_changes(self, sides: tuple[Sorted, Sorted], plain: Outcome) -> tuple[float, float]:
        """How much the gradient varies among atoms that smoothing mixes, and from one atom to the next."""
        xp = namespace(plain.value)
        squares: Array = 1e-300
        changes: list[Array] = [0.0 * plain.value] * 2
        for side, slope in zip(sides, (plain.x.slope, plain.y.slope), strict=True):
            if slope is None:
                continue
            points, weights = side.atoms()
            farthest = side.kernels.search(points, points + 1.5 * reach_for(self.tol) * self.sigma) - 1
            mixed = weights * (pick(slope, farthest) - slope)
            steps = weights[:, 1:] * (slope[:, 1:] - slope[:, :-1])
            squares = squares + xp.vecdot(weights * slope, weights * slope)
            changes = [changes[0] + xp.vecdot(mixed, mixed), changes[1] + xp.vecdot(steps, steps)]
        mixing, roughness = (math.sqrt(float(xp.max(change / squares))) for change in changes)
        return mixing, mixing + roughness + self._splitting(*sides, plain)
