"""Costs between sources and targets, and the Gibbs kernel exp(bias_j - sharpness * cost_ij) that they define.

The solver sees a geometry only through `sweep` and `average`.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

from smoothslice.arrays.namespace import Array, as_float64, join_rows, namespace, split
from smoothslice.kernels import kernels_for
from smoothslice.kernels.types import Averages

_STORED_BYTES = 2**30  # a larger kernel is computed afresh on every pass
# A stored kernel serves until the bias has moved this far, after which entries that it flushed could matter.
_DRIFT = {4: 36.0, 8: 300.0}


class _Stored(NamedTuple):
    kernel: Array  # each row divided by exp(top)
    top: Array
    bias: Array
    sharpness: float
    has_empty_columns: bool


class Geometry:
    """Subclasses give the costs of a block of sources. The kernel is held in `dtype`."""

    def __init__(self, shape: tuple[int, int], dtype: Any, beside: Array) -> None:
        self.shape, self.dtype, self.kernels = shape, dtype, kernels_for(beside)
        self._xp, self._device = namespace(beside), beside.device
        self._itemsize = self._xp.finfo(dtype).bits // 8
        self.precision = 1e-6 if self._itemsize == 4 else 1e-13
        self._stored: _Stored | None = None

    def costs(self, rows: slice) -> Array:
        raise NotImplementedError

    def transposed(self) -> "Geometry":
        raise NotImplementedError

    def _slope(self, rows: slice, plan: Array, costs: Array) -> Array:
        """sum_j plan_ij d cost_ij / d source_i."""
        raise NotImplementedError

    def _stored_average(self, bias: Array, sharpness: float, slope: bool) -> Averages | None:
        """As `average`, where products with the stored kernel are enough."""
        return None

    def sweep(self, bias: Array, sharpness: float, log_mass: Array, exponent: float) -> tuple[Array, Array]:
        """Both half-steps in one pass over the kernel.

        Returns the logarithm L of each row's sum, and the column sums once row i is scaled to the mass
        exp(log_mass_i + exponent * L_i).
        """
        xp, kernels, (n, m) = self._xp, self.kernels, self.shape
        stored, rescaling = self._stored, self._rescaling(bias, sharpness)
        fresh = rescaling is None
        shift, scaling = rescaling or (0.0, xp.ones(m, dtype=self.dtype, device=self._device))
        if fresh and n * m * self._itemsize <= _STORED_BYTES:
            kernel = (
                xp.empty((n, m), dtype=self.dtype, device=self._device) if stored is None else stored.kernel
            )
            self._stored = stored = _Stored(
                kernel, xp.empty_like(log_mass), bias, sharpness, bool(bias.min() == -math.inf)
            )
        log_sums = xp.empty_like(log_mass)

        def task(group: slice) -> Array:
            columns = xp.zeros(m, dtype=bias.dtype, device=self._device)
            for rows in self._blocks(group) if fresh else [group]:
                held: Any = (None, None) if stored is None else (stored.kernel[rows], stored.top[rows])
                kernel, top = held
                if fresh:
                    kernel, top = kernels.gibbs(self.costs(rows), bias, sharpness, self.dtype, kernel)
                    if stored is not None:
                        stored.top[rows] = top
                log_sums[rows] = kernels.sweep(
                    kernel, scaling, top + shift, log_mass[rows], exponent, columns
                )
            return columns

        first, *others = kernels.map_groups(task, n, m * (1.5 if fresh else 0.15))
        return log_sums, sum(others, first) * scaling

    def _rescaling(self, bias: Array, sharpness: float) -> tuple[float, Array] | None:
        """A log factor and a scaling of the columns that turn the stored kernel into this one."""
        xp, stored = self._xp, self._stored
        if stored is None or stored.sharpness != sharpness:
            return None
        change = present = bias - stored.bias
        if stored.has_empty_columns:
            change, present = xp.where(bias > -math.inf, change, bias), change[bias > -math.inf]
        shift = float(present.max())
        if not shift - float(present.min()) < _DRIFT[self._itemsize]:
            return None
        return shift, xp.asarray(xp.exp(change - shift), dtype=self.dtype)

    def average(
        self,
        bias: Array,
        sharpness: float,
        *,
        values: Array | None = None,
        cost: bool = False,
        slope: bool = False,
    ) -> Averages:
        """For each source, the log of its row's sum, and the means that are asked for under that row."""
        xp = self._xp
        if values is None and not cost and (found := self._stored_average(bias, sharpness, slope)):
            return found
        values = None if values is None else xp.astype(values, self.dtype)

        def block(rows: slice) -> Averages:
            costs = self.costs(rows)
            plan, top = self.kernels.gibbs(costs, bias, sharpness, self.dtype, None)
            total = as_float64(xp.sum(plan, axis=1))
            return Averages(
                top + xp.log(total),
                None if values is None else (plan @ values) / total[:, None],
                xp.sum(plan * costs, axis=1) / total if cost else None,
                self._slope(rows, plan, costs) / total[:, None] if slope else None,
            )

        return join_rows(self._map(block))

    def plan(self, bias: Array, sharpness: float, mass: Array, dtype: Any) -> Array:
        """The kernel with its rows scaled to `mass`."""
        xp = self._xp
        plan = xp.empty(self.shape, dtype=dtype, device=self._device)

        def fill(rows: slice) -> None:
            kernel, _ = self.kernels.gibbs(self.costs(rows), bias, sharpness, self.dtype, None)
            plan[rows] = kernel * (mass[rows] / xp.sum(kernel, axis=1))[:, None]

        self._map(fill)
        return plan

    def release(self) -> None:
        self._stored = None

    def _blocks(self, group: slice) -> list[slice]:
        return split(group, max(16, self.kernels.BLOCK_ENTRIES // self.shape[1]))

    def _map(self, task: Callable[[slice], Any]) -> list[Any]:
        n, m = self.shape
        groups = self.kernels.map_groups(
            lambda group: [task(rows) for rows in self._blocks(group)], n, 2.0 * m
        )
        return [result for group in groups for result in group]


class CostMatrix(Geometry):
    def __init__(self, cost: Array, dtype: Any) -> None:
        super().__init__(cost.shape, dtype, cost)
        self._cost = cost

    def costs(self, rows: slice) -> Array:
        return self._cost[rows]

    def transposed(self) -> "CostMatrix":
        return CostMatrix(self._cost.T, self.dtype)
