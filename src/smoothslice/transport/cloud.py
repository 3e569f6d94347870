"""The cost |x - y|**p between two point clouds."""

import functools
import itertools
import math
from typing import Any

from smoothslice.arrays.namespace import Array, as_float64, join_rows, namespace, split
from smoothslice.arrays.samples import sorted_pilot
from smoothslice.kernels import kernels_for
from smoothslice.kernels.types import Averages
from smoothslice.transport.geometry import Geometry

_FUSED_FROM = 2**22  # entries; a smaller kernel is quicker to store
_WIDE_FROM, _WIDE_ENTRIES, _WIDE_BLOCK = 256, 2**25, 192  # dimensions; entries at most; rows


def centre(x: Array, y: Array) -> tuple[Array, Array, Array]:
    """Both clouds in float64, less a point in their midst that no outlier can drag away; and that point."""
    pilot = as_float64(sorted_pilot(x, y))
    inner = pilot[len(pilot) // 4 : len(pilot) - len(pilot) // 4]
    middle = inner.sum(0) / len(inner)
    return x - middle, y - middle, middle


def point_cloud(x: Array, y: Array, p: float, resolution: float, single: bool) -> Geometry:
    """The quickest geometry whose costs are good to `resolution`. Only with `single` may it use float32."""
    xp, kernels = namespace(x), kernels_for(x)
    reach = sum(float(xp.vecdot(z, z).max()) for z in (x, y))
    round_off = 0.5 * p * reach ** (p / 2)  # of a cost, in units of the last digit
    single = single and 1e-7 * round_off <= resolution and 1e-20 < reach < 1e20
    if (
        single
        and kernels.FUSES_CLOUDS
        and x.shape[0] * y.shape[0] >= _FUSED_FROM
        and (p == 2 or x.shape[1] <= 8)
    ):
        return _FusedCloud(xp.astype(x, xp.float32), xp.astype(y, xp.float32), p)
    single = single and kernels.SINGLE_PRECISION
    # Below p = 2 a root magnifies the round-off of short distances.
    held, dtype = xp.float32 if single and p == 2 else xp.float64, xp.float32 if single else xp.float64
    x, y = (
        [xp.astype(x, held, copy=False)] * 2 if x is y else [xp.astype(z, held, copy=False) for z in (x, y)]
    )
    entries = x.shape[0] * y.shape[0]
    by_differences = 1e-13 * round_off > resolution or (p < 2 and entries * x.shape[1] < 2**18)
    if x.shape[1] >= _WIDE_FROM and entries <= _WIDE_ENTRIES and not by_differences:
        return _WideCloud(x, y, p, dtype)
    return Cloud(x, y, p, dtype, by_differences)


class Cloud(Geometry):
    def __init__(self, x: Array, y: Array, p: float, dtype: Any, by_differences: bool) -> None:
        super().__init__((x.shape[0], y.shape[0]), dtype, x)
        self._x, self._y, self._p, self._by_differences = x, y, p, by_differences
        self._x_squares, self._y_squares = (self._xp.vecdot(z, z)[:, None] for z in (x, y))

    @functools.cached_property
    def _factors(self) -> tuple[Array, Array]:
        """Their product is the squared distance."""
        xp, x_squares, y_squares = self._xp, self._x_squares, self._y_squares
        return (
            xp.concat([self._x, x_squares, xp.ones_like(x_squares)], axis=1),
            xp.concat([-2 * self._y, xp.ones_like(y_squares), y_squares], axis=1),
        )

    def _squares(self, rows: slice) -> Array:
        left, right = self._factors
        return left[rows] @ right.T

    def costs(self, rows: slice) -> Array:
        if self._by_differences:
            squares: Array = sum(
                (self._x[rows, k, None] - self._y[:, k]) ** 2 for k in range(self._x.shape[1])
            )
        else:
            squares = self._squares(rows)
            if self._p != 2:  # coincident points must cost exactly nothing
                squares[squares <= 1e-14 * self._x_squares[rows]] = 0
        return squares if self._p == 2 else squares ** (self._p / 2)

    def transposed(self) -> Geometry:
        return Cloud(self._y, self._x, self._p, self.dtype, self._by_differences)

    def _stored_average(self, bias: Array, sharpness: float, slope: bool) -> Averages | None:
        stored, rescaling = self._stored, self._rescaling(bias, sharpness)
        if self._p != 2 or stored is None or rescaling is None:
            return None
        xp, (shift, scaling) = self._xp, rescaling
        columns = [scaling[:, None], scaling[:, None] * self._y] if slope else [scaling[:, None]]
        operand = xp.astype(xp.concat(columns, axis=1), self.dtype, copy=False)
        sums = as_float64(join_rows(self._map(lambda rows: stored.kernel[rows] @ operand)))
        slopes = 2 * (self._x - sums[:, 1:] / sums[:, :1]) if slope else None
        return Averages(stored.top + shift + xp.log(sums[:, 0]), None, None, slopes)

    def _slope(self, rows: slice, plan: Array, costs: Array) -> Array:
        xp, p = self._xp, self._p
        if p != 2:
            plan = xp.where(costs > 0, plan / costs if p == 1 else plan * costs ** (1 - 2 / p), 0.0)
        plan = xp.astype(plan, self._y.dtype, copy=False)
        return p * (plan.sum(1)[:, None] * as_float64(self._x[rows]) - plan @ self._y)


class _WideCloud(Cloud):
    """In many dimensions the products outweigh all else, so each is computed once."""

    def __init__(self, x: Array, y: Array, p: float, dtype: Any, products: Array | None = None) -> None:
        super().__init__(x, y, p, dtype, by_differences=False)
        self._products = self._multiplied() if products is None else products

    def _multiplied(self) -> Array:
        x, y, (n, m) = self._x, self._y, self.shape
        products, blocks = self._xp.empty((n, m), dtype=x.dtype, device=x.device), split(n, _WIDE_BLOCK)
        tiles = list(itertools.product(blocks, blocks if x is y else [slice(0, m)]))
        tiles = [(rows, columns) for rows, columns in tiles if x is not y or rows.start <= columns.start]

        def fill(group: slice) -> None:
            for rows, columns in tiles[group]:
                products[rows, columns] = tile = x[rows] @ y[columns].T
                if x is y:
                    products[columns, rows] = tile.T

        self.kernels.map_groups(fill, len(tiles), n * m * x.shape[1] / (50 * len(tiles)))
        return products

    def _squares(self, rows: slice) -> Array:
        return self._x_squares[rows] + self._y_squares.T - 2 * self._products[rows]

    def transposed(self) -> Geometry:
        return _WideCloud(self._y, self._x, self._p, self.dtype, self._products.T)


class _FusedCloud(Cloud):
    """Costs are computed inside the kernel that uses them, and never stored."""

    def __init__(self, x: Array, y: Array, p: float) -> None:
        super().__init__(x, y, p, x.dtype, by_differences=False)

    def costs(self, rows: slice) -> Array:  # for the plan alone; in float64, which TF32 cannot reach
        return Cloud(as_float64(self._x[rows]), as_float64(self._y), self._p, self.dtype, False).costs(
            slice(None)
        )

    def transposed(self) -> Geometry:
        return _FusedCloud(self._y, self._x, self._p)

    def average(
        self,
        bias: Array,
        sharpness: float,
        *,
        values: Array | None = None,
        cost: bool = False,
        slope: bool = False,
    ) -> Averages:
        return self.kernels.cloud_average(self._x, self._y, self._p, bias, sharpness, values, cost, slope)

    def sweep(self, bias: Array, sharpness: float, log_mass: Array, exponent: float) -> tuple[Array, Array]:
        log_sums = self.average(bias, sharpness).log_sum
        back = self.kernels.cloud_average(
            self._y, self._x, self._p, log_mass + (exponent - 1) * log_sums, sharpness, None, False, False
        )
        return log_sums, self._xp.exp(bias + back.log_sum)


def mean_cost(x: Array, y: Array, a: Array, b: Array, p: float, single: bool) -> float:
    """Between independent draws from two centred clouds, whose weights sum to 1."""
    xp = namespace(x)
    if p == 2:
        x_mean, y_mean = a @ x, b @ y
        squares = float(a @ xp.vecdot(x, x) + b @ xp.vecdot(y, y))
        if (cost := squares - 2 * float(x_mean @ y_mean)) >= 1e-6 * squares:
            return cost
        x, y = x - x_mean, y - x_mean  # the weights lie far from the centre, which costs digits
        return float(a @ xp.vecdot(x, x) + b @ xp.vecdot(y, y))
    return float(a @ point_cloud(x, y, p, math.inf, single).average(xp.log(b), 0.0, cost=True).cost)
