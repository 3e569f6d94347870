"""Convolution with a Gaussian, on a lattice.

Each point is shared among four knots by a cubic B-spline. The knots are then filtered by the Gaussian
with the spline divided out. The filter is applied directly: an FFT would leave round-off in empty
stretches, which a transport cost would magnify.
"""

import functools
import math
from collections.abc import Callable
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np

from smoothslice.arrays.errors import require_memory
from smoothslice.arrays.namespace import Array, join_rows, namespace
from smoothslice.arrays.speculation import expect, speculating
from smoothslice.kernels import Kernels
from smoothslice.kernels.types import Cells, Lattice
from smoothslice.line.measures import Binned, Measure, Outcome, Variation

SPLINE_ORDER = 4
FULL_REACH = 8.3  # past which the mass is lost in round-off
_FEW_CELLS = 12
_BYTES_PER_NODE = 200


@functools.lru_cache(maxsize=16)
def reach_for(tol: float) -> float:
    """In standard deviations. The mass cut off is far below `tol`, as one outlier can draw on it."""
    return -NormalDist().inv_cdf(1e-4 * tol)


@functools.lru_cache(maxsize=256)
def _taps(deviation: float, order: int, count: int, stride: int, derivative: bool) -> Array:
    """A Gaussian less the second and fourth cumulants of `order` unit boxes, `stride` taps to a step."""
    width = math.sqrt(deviation**2 - order / 12)
    z = (np.arange(count) - (count - 1) / 2) / (stride * width)
    bell, kurtosis = np.exp(-(z**2) / 2), order / (2880 * width**4)
    taps = bell * (1 + kurtosis * (z**4 - 6 * z**2 + 3))
    return (bell * (1 + kurtosis * (z**4 - 10 * z**2 + 15)) * z / width if derivative else taps) / taps.sum()


class Gaussian(NamedTuple):
    """A Gaussian of `resolution` cells, cut off at `reach` deviations, on `stride` nodes a cell."""

    resolution: float
    reach: float
    stride: int = 1
    margin: int = 3  # empty nodes after each stretch, which keep its neighbour's slopes from leaking in

    @property
    def width(self) -> int:
        return 2 * math.ceil(self.reach * math.sqrt(self.resolution**2 - 0.25) * self.stride) + 1

    @property
    def span(self) -> int:
        """The nodes that a lone cell takes up: those it reaches, and the margin."""
        return self.width + 3 * self.stride + self.margin

    def taps(self, order: int, staggered: bool = False, derivative: bool = False) -> Array:
        return _taps(self.resolution, order, self.width + staggered, self.stride, derivative)


class Smoothed:
    """Cells convolved with a Gaussian. Nodes hold the density times their spacing.

    With `cell_masses` they hold the mass within half a spacing instead.
    """

    def __init__(
        self,
        kernels: Kernels,
        gaussian: Gaussian,
        cells: Cells,
        *,
        cell_masses: bool = False,
        signed: bool = False,
    ) -> None:
        self._kernels, self._gaussian = kernels, gaussian
        self._slot, size = kernels.layout(cells.index, gaussian.stride, gaussian.span)
        taps = gaussian.taps(SPLINE_ORDER - cell_masses)
        self.lattice: Lattice = kernels.deposit(cells, self._slot, size, taps, gaussian.stride, signed)

    def cubics(
        self, values: Array, blur: int = 0, *, staggered: bool = False, derivative: bool = False
    ) -> Array:
        """A function on the nodes, convolved with the Gaussian, as one cubic for each cell.

        `blur` counts the unit boxes by which the values are blurred already. Staggered values lie half
        a spacing before their nodes. The `derivative` is taken with respect to position in cells.
        """
        taps = self._gaussian.taps(SPLINE_ORDER + blur, staggered, derivative)
        return self._kernels.read(values, self._slot, taps, self._gaussian.stride)


class Spread:
    """Two measures spread into cells of one `step` (rows,), ready for a divergence on their lattices."""

    def __init__(self, x: Measure, y: Measure, step: Array) -> None:
        self._sides = ((x, x.spread(step)), (y, y.spread(step)))

    def length(self, gaussian: Gaussian) -> int:
        """The nodes in a row of both lattices."""
        return sum(
            m.kernels.layout(binned.cells.index, gaussian.stride, gaussian.span)[1]
            for m, binned in self._sides
        )

    def _means_and_variances(self) -> list[tuple[Array, Array]]:
        """Of each side, in cells."""
        results = []
        for _, ((index, moments), _) in self._sides:
            xp, (mass, first, second) = namespace(index), (moments[:, :, k] for k in range(3))
            mean = xp.sum(mass * index + first, axis=1)
            offset = index - mean[:, None]
            results.append((mean, xp.sum((mass * offset + 2 * first) * offset + second, axis=1)))
        return results

    def deviation(self) -> float:
        """The root of the sum of both variances, in cells, on the row where that is least."""
        (_, x), (_, y) = self._means_and_variances()
        return math.sqrt(max(1e-6, float(namespace(x).min(x + y))))

    def resolution_needed(self, resolution: Any, tol: float, each: bool) -> Any:
        """More than `resolution` if the samples fit inside a cell, and differ in width more than in mean.

        The spline gets such a difference right only to second order. With `each`, one such row is enough.
        """
        for _, ((index, _), _) in self._sides:
            if not speculating() and index.shape[1] > _FEW_CELLS:
                spreads = index[:, _FEW_CELLS] > index[:, _FEW_CELLS - 1]  # padding repeats an index
                if spreads.all() or not each:
                    return resolution
        (x_mean, x_variance), (y_mean, y_variance) = self._means_and_variances()
        errors = 0.3 * ((x_variance + y_variance < 1) * (x_variance - y_variance) / resolution) ** 2
        allowed = tol * resolution**2 * (x_mean - y_mean) ** 2
        if expect(errors <= allowed if each else errors.sum() <= allowed.sum(), recoverable=True):
            return resolution
        return max(resolution, math.ceil(min(2 * resolution / self.deviation(), 0.8 / math.sqrt(tol))))

    def widest_gap(self) -> float:
        """The longest run of empty cells."""
        indices = [binned.cells.index for _, binned in self._sides if binned.cells.index.shape[1] > 1]
        return max((float(namespace(i).max(i[:, 1:] - i[:, :-1])) for i in indices), default=0.0)

    def compare(self, stage: Callable[[slice, Cells, Cells], Outcome], length: int, cost: float) -> Outcome:
        """Run `stage` on blocks of rows, at about `cost` nanoseconds a node, and evaluate its cubics."""
        require_memory(
            length * _BYTES_PER_NODE,
            f"a lattice of {length:,} nodes",
            "raise sigma, reg, bandwidth or tol, or use fewer rows",
        )

        def block(rows: slice) -> Outcome:
            return stage(rows, *(Cells(*(part[rows] for part in binned.cells)) for _, binned in self._sides))

        x = self._sides[0][0]
        value, *cubics = join_rows(x.kernels.map_rows(block, x.rows, length, cost))
        return Outcome(
            value, *(_at_points(*side, part) for side, part in zip(self._sides, cubics, strict=True))
        )


def _at_points(measure: Measure, binned: Binned, cubics: Variation) -> Variation:
    return Variation(
        *(binned.evaluate(c) if need else None for c, need in zip(cubics, measure.needs, strict=True))
    )
