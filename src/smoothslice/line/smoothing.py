"""Convolution with a Gaussian, on a lattice.

Each point is shared among four knots by a cubic B-spline. The knots are then filtered by the Gaussian
with the spline divided out. The filter is applied directly: an FFT would leave round-off in empty
stretches, which a transport cost would magnify.
"""

import functools
import math
from collections.abc import Callable
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from smoothslice.arrays.errors import require_memory
from smoothslice.arrays.namespace import Array, join_rows, like, namespace, running_sum
from smoothslice.kernels import Kernels
from smoothslice.kernels.types import Cells, Lattice
from smoothslice.line.measures import Binned, Measure, Outcome, Variation

# Row k holds the coefficient of u**k in the weights of the knots at -1, 0, 1 and 2.
_SPLINE = np.array([[1, 4, 1, 0], [-3, 0, 3, 0], [3, -6, 3, 0], [-1, 3, -3, 1]]) / 6
SPLINE_ORDER = 4
_BYTES_PER_NODE = 200


def _times(cubics: Array, matrix: Array) -> Array:
    xp = namespace(cubics)
    return xp.reshape(xp.reshape(cubics, (-1, 4)) @ like(matrix, cubics), cubics.shape)


def knot_weights(moments: Array) -> Array:
    """What each cell gives its four knots."""
    return _times(moments, _SPLINE)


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

    @property
    def width(self) -> int:
        return 2 * math.ceil(self.reach * math.sqrt(self.resolution**2 - 0.25) * self.stride) + 1

    @property
    def span(self) -> int:
        """The nodes that a lone cell takes up: those it reaches, and three empty ones."""
        return self.width + 3 * self.stride + 3

    def taps(self, order: int, staggered: bool = False, derivative: bool = False) -> Array:
        return _taps(self.resolution, order, self.width + staggered, self.stride, derivative)

    def slots(self, index: Array) -> Array:
        """Each cell's first node, on a lattice from which the empty stretches are left out."""
        xp = namespace(index)
        gaps = (index[:, 1:] - index[:, :-1]) * self.stride
        return running_sum(xp.astype(xp.where(gaps < self.span, gaps, self.span), xp.int64))

    def length(self, slots: Array) -> int:
        return int(namespace(slots).max(slots[:, -1])) + self.span


class Smoothed:
    """Cells convolved with a Gaussian. Nodes hold the density times their spacing.

    With `cell_masses` they hold the mass within half a spacing instead.
    """

    def __init__(
        self, kernels: Kernels, gaussian: Gaussian, index: Array, knots: Array, *, cell_masses: bool = False
    ) -> None:
        self._kernels, self._gaussian = kernels, gaussian
        self._slots = gaussian.slots(index)
        first = (index - 1) * gaussian.stride - gaussian.width // 2
        taps = gaussian.taps(SPLINE_ORDER - cell_masses)
        self.lattice: Lattice = kernels.deposit(
            self._slots, first, knots, taps, gaussian.stride, gaussian.length(self._slots)
        )

    def cubics(self, values: Array, blur: int = 0, *, staggered: bool = False, derivative: bool = False) -> Array:
        """A function on the nodes, convolved with the Gaussian, as one cubic for each cell.

        `blur` counts the unit boxes by which the values are blurred already. Staggered values lie half
        a spacing before their nodes. The `derivative` is taken with respect to position in cells.
        """
        taps = self._gaussian.taps(SPLINE_ORDER + blur, staggered, derivative)
        return _times(self._kernels.read(self._slots, values, taps, self._gaussian.stride), _SPLINE.T)


def smooth(kernels: Kernels, gaussian: Gaussian, cells: Cells, *, cell_masses: bool = False) -> Smoothed:
    xp = namespace(cells.index)
    knots = knot_weights(cells.moments)
    return Smoothed(kernels, gaussian, cells.index, xp.where(knots > 0, knots, 0.0), cell_masses=cell_masses)


class Spread:
    """Two measures spread into cells of one `step` (rows,), ready for a divergence on their lattices."""

    def __init__(self, x: Measure, y: Measure, step: Array) -> None:
        self._sides = ((x, x.spread(step)), (y, y.spread(step)))

    def length(self, gaussian: Gaussian) -> int:
        """The nodes in a row of both lattices."""
        return sum(gaussian.length(gaussian.slots(binned.cells.index)) for _, binned in self._sides)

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
        return Outcome(value, *(_at_points(*side, part) for side, part in zip(self._sides, cubics, strict=True)))


def _at_points(measure: Measure, binned: Binned, cubics: Variation) -> Variation:
    return Variation(*(binned.evaluate(c) if need else None for c, need in zip(cubics, measure.needs, strict=True)))
