"""Entropic transport between atoms on the line: L-BFGS on the semi-dual, for many problems at once.

The Hessian is a graph Laplacian. On short scales it acts like the diagonal that Sinkhorn's step inverts,
and on long ones like a chain of springs, which two running sums invert. The preconditioner adds both,
so the number of steps hardly depends on reg.
"""

from collections.abc import Callable
from typing import NamedTuple

from smoothslice.arrays.errors import ConvergenceError
from smoothslice.arrays.namespace import Array, namespace, running_sum
from smoothslice.kernels import Kernels
from smoothslice.kernels.types import SoftMin
from smoothslice.line.ascent import Point, ascend, sinkhorn_scaling
from smoothslice.line.measures import Atoms

_MAX_STEPS = 400
_PATIENCE = 20  # steps, after which errors that round-off could explain are accepted
_LONGEST_STRETCH = 3.0  # of one spring in one step, in units of reg
_MASS_NOISE = 1e-13


class Cost(NamedTuple):
    """|s - t|**p, regularised by `reg`. `reg` and `self_cost` have one entry a row."""

    p: float
    reg: Array
    self_cost: Array

    def of(self, rows: Array) -> "Cost":
        return Cost(self.p, self.reg[rows], self.self_cost[rows])

    def transform(self, kernels: Kernels, ours: Atoms, theirs: Atoms, potential: Array) -> SoftMin:
        """The soft c-transform at our atoms of a potential on theirs."""
        active = self.reg > 0
        return kernels.softmin(
            *ours,
            theirs.points,
            potential + self.log_weights(theirs),
            self.reg,
            self.p,
            self.self_cost,
            active,
        )

    def log_weights(self, atoms: Atoms) -> Array:
        xp = namespace(atoms.weights)
        return self.reg[:, None] * xp.log(atoms.weights)


class Errors(NamedTuple):
    """How far each problem is from its solution."""

    value: Array  # the dual value, which is `gap` short of the optimum
    gap: Array
    displacement: Array  # misplaced mass times the width of the gaps that it must still cross


class _SemiDual:
    precision, memory, least_curvature = 1e-13, 4, 0.05
    plain_steps = 3  # most problems settle before a memory would pay

    def __init__(
        self, kernels: Kernels, x: Atoms, y: Atoms, cost: Cost, settled: Callable[[Errors], Array]
    ) -> None:
        self._kernels, self._x, self._y, self._cost, self._settled = kernels, x, y, cost, settled
        self.reg, self._bias = cost.reg, cost.log_weights(y)
        self._spacing = spacing = y.points[:, 1:] - y.points[:, :-1]
        self._gaps = namespace(spacing).where(spacing**cost.p > cost.reg[:, None], spacing, 0.0)

    def evaluate(self, potential: Array, rows: Array) -> Point:
        xp, x, y, cost = namespace(potential), self._x, self._y, self._cost
        soft = self._kernels.softmin(
            *x, y.points, potential + self._bias, cost.reg, cost.p, cost.self_cost, rows
        )
        residual = y.weights - soft.marginal
        residual -= xp.sum(residual, axis=1, keepdims=True) * y.weights  # round-off would swamp the far tail
        surplus = xp.abs(xp.cumulative_sum(residual[:, :-1], axis=1))
        # Each spring carries the flux that a linear potential drives across it.
        flux = xp.abs(xp.cumulative_sum(soft.drift[:, :-1], axis=1))
        compliance = self._spacing / (
            flux + self._spacing * (surplus / _LONGEST_STRETCH + _MASS_NOISE) + 1e-300
        )
        return Point(
            potential,
            xp.vecdot(x.weights, soft.potential) + xp.vecdot(y.weights, potential),
            residual,
            (
                soft.potential,
                sinkhorn_scaling(y.weights, soft.marginal, _MASS_NOISE),
                compliance,
                xp.vecdot(xp.where(surplus > _MASS_NOISE, surplus, 0.0), self._gaps),
            ),
        )

    def precondition(self, point: Point, residual: Array) -> Array:
        xp, (_, local, compliance, _) = namespace(residual), point.details
        stretch = running_sum(xp.cumulative_sum(residual[:, :-1], axis=1) * compliance)
        return local * residual - (stretch - xp.vecdot(self._y.weights, stretch)[:, None])

    def bounded(self, point: Point, move: Array) -> Array:
        return move  # the springs' stretch is bounded already

    def settled(self, point: Point, gap: Array, step: int) -> Array:
        round_off, slack = (1e-20, 1) if step < _PATIENCE else (1e-14, 300)
        return self._settled(Errors(point.value, gap - round_off * self.reg, point.details[3] / slack))


def solve(
    kernels: Kernels, x: Atoms, y: Atoms, cost: Cost, start: Array, settled: Callable[[Errors], Array]
) -> tuple[Array, Array, Array]:
    """The potential on y, its transform on x, and the value. Rows are iterated until they are `settled`."""
    problem = _SemiDual(kernels, x, y, cost, settled)
    point, converged = ascend(problem, problem.evaluate(start, cost.reg > 0), _MAX_STEPS)
    if not converged:
        raise ConvergenceError(
            f"Sinkhorn on the line did not reach tol in {_MAX_STEPS} steps; raise reg or tol", point.value
        )
    return point.potential, point.details[0], point.value
