"""W_p^p between two Gaussian-smoothed measures."""

import math
from typing import NamedTuple

from smoothslice.arrays.namespace import namespace
from smoothslice.arrays.speculation import speculating
from smoothslice.kernels.types import Cells, Matched
from smoothslice.line import monotone
from smoothslice.line.effect import smoothing_effect
from smoothslice.line.measures import (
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
    FULL_REACH,
    SPLINE_ORDER,
    Gaussian,
    Smoothed,
    Spread,
    reach_for,
)

# Measured errors of a lattice with one cell to a sigma, as shares of the effects of smoothing.
_VALUE_ERROR, _SHIFT_ERROR, _SLOPE_ERROR = 0.07, 0.004, 0.08


def fine_gaussian(tol: float, p: float) -> Gaussian:
    """The rule is of fourth order. Below p = 2 the cost has a kink, which needs more nodes.

    Above it the cost magnifies the far tails.
    """
    return Gaussian(
        math.ceil((0.8 if p >= 2 else 1.2) * min(tol, 1e-3) ** -0.25),
        reach_for(tol) if p <= 2 else FULL_REACH,
    )


def variation_on_lattice(smoothed: Smoothed, matched: Matched, step: float, needs: Variation) -> Variation:
    """A potential on a lattice, smoothed."""
    slope = potential = None
    if needs.slope:
        slope = smoothed.cubics(matched.slope, SPLINE_ORDER, staggered=True)
    if needs.potential:
        summed = namespace(matched.rise).cumulative_sum(step * matched.slope + matched.rise, axis=1)
        potential = smoothed.cubics(summed - matched.rise / 2, SPLINE_ORDER + 1)
    return Variation(slope, potential)


class Wasserstein(NamedTuple):
    sigma: float
    tol: float
    p: float
    each: bool  # whether tol holds for each row, or only for their sum

    @property
    def cost(self) -> float:
        return 50 if self.sigma else 0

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
            sides = [Smoothed(kernels, gaussian, side, cell_masses=True) for side in cells]
            value, *matched = kernels.match_lattices(
                sides[0].lattice,
                sides[1].lattice,
                step,
                self.p,
                (any(x.needs), any(y.needs)),
                needs.potential,
            )
            variations = (
                variation_on_lattice(side, moments, step, measure.needs)
                for side, moments, measure in zip(sides, matched, (x, y), strict=True)
            )
            return Outcome(value, *variations)

        spread = Spread(x, y, per_row(step, x))
        needed = 0 if self.p == 2 else spread.resolution_needed(gaussian.resolution, self.tol, self.each)
        if needed > gaussian.resolution:
            gaussian, step = Gaussian(needed, FULL_REACH), self.sigma / needed
            spread = Spread(x, y, per_row(step, x))
        length = spread.length(gaussian)
        if (
            isinstance(x, Streamed)
            and not speculating()
            and length > 2 * (x.size + y.size) + 4 * gaussian.span
        ):
            raise NeedsSorting  # a coarser lattice may do
        return spread.compare(stage, length, cost=60 if any(needs) else 25)

    def _on_coarsest_lattice(self, x: Sorted, y: Sorted, fine: Gaussian) -> Outcome:
        """For a small sigma. Smoothing then changes little, and that change is needed only roughly."""
        plain = monotone.match(x, y, self.p, with_slopes=True)
        effect = smoothing_effect(x, y, plain, self.sigma, self.p, each=self.each)
        if effect is None:
            return self._on_lattices(x, y, fine)
        differentiated = any(joint_needs(x, y))
        # Gradients are allowed ten times the error of values.
        mixing, roughness = (effect.mixing / 10, effect.roughness / 10) if differentiated else (0, 0)
        if 2 * max(effect.value, mixing) <= self.tol:
            return plain
        error = max(
            _VALUE_ERROR * effect.value + _SHIFT_ERROR * effect.shift, _SLOPE_ERROR * (mixing + roughness)
        )
        resolution = max(1.0 if differentiated else 0.75, math.ceil(8 * (error / self.tol) ** 0.25) / 8)
        if resolution >= fine.resolution:
            return self._on_lattices(x, y, fine)
        reach = min(fine.reach, 2.8 + 0.6 * resolution)
        return self._on_lattices(x, y, Gaussian(resolution, reach, margin=3 if differentiated else 1))
