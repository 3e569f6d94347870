"""What the primitives exchange. Axis 0 runs over directions, called rows here."""

import math
from typing import NamedTuple

import numpy as np

from smoothslice.arrays.namespace import Array, namespace
from smoothslice.arrays.speculation import expect

# Matched mass below this is round-off in a cumulative sum. Carried across a wide gap, it would dominate.
NEGLIGIBLE_MASS = 2.0**-47
# Cumulative sums are taken in integers of this unit, so their error does not grow with the length.
MASS_UNITS = 2.0**62
# Row k holds the coefficient of u**k in a cubic B-spline's weights on the knots at -1, 0, 1 and 2.
SPLINE = np.array([[1, 4, 1, 0], [-3, 0, 3, 0], [3, -6, 3, 0], [-1, 3, -3, 1]]) / 6
# Two-point Gauss quadrature on [0, 1].
GAUSS_NODES = (0.5 - 12**-0.5, 0.5 + 12**-0.5)
# Sixth-order density at a cell edge, from the masses of the three cells on either side.
EDGE_STENCIL = (37 / 60, -8 / 60, 1 / 60)
# A cubic on [0, 1] is monotone while its end slopes stay below this multiple of its mean slope.
STEEPEST = 3.0
# Steps of false position, to find where two quantile functions cross.
ROOT_STEPS = 4
# Smoothing mixes atoms within this many sigma of each other.
MIXING_REACH = 4.0
# Plan entries below exp(-SOFTMIN_DEPTH) of their row's largest are left out.
SOFTMIN_DEPTH = 34.0


class NotFinite(Exception):
    """A sample has an entry that is not finite, or whose square is not."""


class Projection:
    """The slices of a sample, computed block by block.

    `weights` are float64 of sum 1, or None if uniform. The `centre` is subtracted first, so that an offset
    costs no digits. The slices have the dtype of `directions`, and with `keep` none is computed twice.
    On the CPU the sample may be a stack (items, n, d), whose rows are each item's slices in turn.
    """

    def __init__(
        self,
        sample: Array,
        weights: Array | None,
        centre: Array | None,
        directions: Array,
        keep: bool = False,
    ) -> None:
        self.sample, self.weights, self.centre, self.directions = sample, weights, centre, directions
        self.rows, self.size = math.prod(sample.shape[:-2]) * directions.shape[0], sample.shape[-2]
        self.keeps = keep
        self._kept: dict[int, Array] | None = {} if keep else None
        self._squares: dict[int, Array] = {}

    def centred(self, points: slice) -> Array:
        xp = namespace(self.sample)
        block = xp.astype(self.sample[..., points, :], self.directions.dtype, copy=False)
        return block if self.centre is None else block - xp.astype(self.centre, block.dtype)

    def block(self, points: slice, out: Array | None = None) -> Array:
        if self._kept and points.start in self._kept:
            return self._kept[points.start]
        xp, entries = namespace(self.sample), self.centred(points)
        out = None if out is None else self.by_item(out)
        product = xp.multiply if entries.shape[-1] == 1 else xp.matmul  # BLAS is slow at outer products
        slices = product(self.directions, entries.mT, out=out).reshape(self.rows, -1)
        if points.start not in self._squares:  # checked here, while the block is in the cache
            if xp is np and not entries.flags.c_contiguous:  # flattening would transpose it
                squares = np.einsum("...ij,...ij->...", entries, entries)
            else:
                squares = xp.vecdot(flat := entries.reshape(*entries.shape[:-2], -1), flat)
            if not expect(squares < math.inf):
                raise NotFinite
            self._squares[points.start] = squares
        if self._kept is not None:
            self._kept[points.start] = slices
        return slices

    def by_item(self, rows: Array) -> Array:
        """A view of (rows, k), with a leading axis if the sample has one."""
        return rows if self.sample.ndim == 2 else rows.reshape(self.sample.shape[0], -1, rows.shape[1])

    def magnitude(self) -> Array:
        """The root mean square of each item's centred entries, once every block has been computed."""
        total: Array = sum(np.float64(self._squares[start]) for start in sorted(self._squares))
        return (total / math.prod(self.sample.shape[-2:])) ** 0.5


class Cells(NamedTuple):
    """The occupied cells [index, index + 1) * step of each slice. Padding repeats an index, with no mass."""

    index: Array  # (rows, K), ascending whole numbers in float64
    moments: Array  # (rows, K, 4): sums of weight * u**k, where u in [0, 1) is the place in the cell


class Lattice(NamedTuple):
    """Masses on evenly spaced nodes, with the empty stretches left out."""

    position: Array  # (rows, G), in steps
    mass: Array  # (rows, G)


class Matched(NamedTuple):
    """One side's Kantorovich potential phi, from matching two lattices."""

    slope: Array  # (rows, G): phi' averaged under a B-spline at the left edge of each cell
    rise: Array  # (rows, G): the increase of phi where `slope` leaves it out: in gaps and far tails


class SoftMin(NamedTuple):
    potential: Array  # (rows, n): f(s) = -reg log sum_j exp((h_j - cost(s, t_j)) / reg)
    slope: Array  # (rows, n): f'(s)
    marginal: Array  # (rows, m): column sums of the plan whose row sums are the weights of s
    drift: Array  # (rows, m): sum_i plan_ij (t_j - mean of t in row i)


class Averages(NamedTuple):
    """For each row of a Gibbs kernel. The means are under that row, and None unless asked for."""

    log_sum: Array
    values: Array
    cost: Array
    slope: Array  # of the cost, in the source point
