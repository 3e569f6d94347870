"""The cost |x - y|**p between two point clouds."""

import math
from typing import Any

from smoothslice.arrays.namespace import Array, as_float64, namespace
from smoothslice.arrays.samples import sorted_pilot
from smoothslice.kernels import kernels_for
from smoothslice.kernels.types import Averages
from smoothslice.transport.geometry import Geometry

_FUSED_FROM = 2**22  # entries; a smaller kernel is quicker to store


def centre(x: Array, y: Array) -> tuple[Array, Array, Array]:
    """Both clouds in float64, less a point in their midst that no outlier can drag away; and that point."""
    xp = namespace(x)
    pilot = as_float64(sorted_pilot(x, y))
    middle = xp.mean(pilot[pilot.shape[0] // 4 : pilot.shape[0] - pilot.shape[0] // 4], axis=0)
    return x - middle, y - middle, middle


def point_cloud(x: Array, y: Array, p: float, resolution: float, single: bool) -> Geometry:
    """The quickest geometry whose costs are good to `resolution`. Only with `single` may it use float32."""
    xp, kernels = namespace(x), kernels_for(x)
    reach = sum(float(xp.max(xp.vecdot(z, z))) for z in (x, y))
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
    x, y = (xp.astype(z, xp.float32 if single and p == 2 else xp.float64, copy=False) for z in (x, y))
    by_differences = 1e-13 * round_off > resolution or (
        p < 2 and x.shape[0] * y.shape[0] * x.shape[1] < 2**18
    )
    return Cloud(x, y, p, xp.float32 if single else xp.float64, by_differences)


class Cloud(Geometry):
    def __init__(self, x: Array, y: Array, p: float, dtype: Any, by_differences: bool) -> None:
        super().__init__((x.shape[0], y.shape[0]), dtype, x)
        xp = self._xp
        self._x, self._y, self._p, self._by_differences = x, y, p, by_differences
        x_squares, y_squares = (xp.vecdot(z, z)[:, None] for z in (x, y))
        # Their product is the squared distance.
        self._left = xp.concat([x, x_squares, xp.ones_like(x_squares)], axis=1)
        self._right = xp.concat([-2 * y, xp.ones_like(y_squares), y_squares], axis=1)

    def costs(self, rows: slice) -> Array:
        if self._by_differences:
            squares: Array = sum(
                (self._x[rows, k, None] - self._y[:, k]) ** 2 for k in range(self._x.shape[1])
            )
        else:
            squares = self._left[rows] @ self._right.T
            if self._p != 2:  # coincident points must cost exactly nothing
                squares[squares <= 1e-14 * self._left[rows, -2:-1]] = 0
        return squares if self._p == 2 else squares ** (self._p / 2)

    def transposed(self) -> Geometry:
        return Cloud(self._y, self._x, self._p, self.dtype, self._by_differences)

    def _slope(self, rows: slice, plan: Array, costs: Array) -> Array:
        xp, p = self._xp, self._p
        if p != 2:
            plan = xp.where(costs > 0, plan / costs if p == 1 else plan * costs ** (1 - 2 / p), 0.0)
        sums = xp.astype(plan, self._right.dtype, copy=False) @ self._right[:, :-1]
        return p * (sums[:, -1:] * as_float64(self._x[rows]) + sums[:, :-1] / 2)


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
        means = a @ x, b @ y
        spreads = sum(
            w @ xp.vecdot(z - mean, z - mean) for w, z, mean in zip((a, b), (x, y), means, strict=True)
        )
        return float(spreads + xp.sum((means[0] - means[1]) ** 2))
    return float(a @ point_cloud(x, y, p, math.inf, single).average(xp.log(b), 0.0, cost=True).cost)
