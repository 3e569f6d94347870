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
from smoothslice.line.measures import Atoms

_MAX_STEPS = 400
_MEMORY = 4
_PATIENCE = 30  # steps, after which a gap at the level of round-off is accepted
_PLAIN_STEPS = 3  # most problems settle before a memory would pay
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


def solve(
    kernels: Kernels, x: Atoms, y: Atoms, cost: Cost, start: Array, settled: Callable[[Errors], Array]
) -> tuple[Array, SoftMin, Array]:
    """The potential on y, its transform on x, and the value. Rows are iterated until they are `settled`."""
    xp = namespace(start)
    spacing = y.points[:, 1:] - y.points[:, :-1]
    gaps = xp.where(spacing**cost.p > cost.reg[:, None], spacing, 0.0)
    bias = cost.log_weights(y)

    def evaluate(potential: Array, rows: Array) -> tuple[SoftMin, Array]:
        soft = kernels.softmin(*x, y.points, potential + bias, cost.reg, cost.p, cost.self_cost, rows)
        return soft, xp.vecdot(x.weights, soft.potential) + xp.vecdot(y.weights, potential)

    potential = start
    soft, value = evaluate(potential, cost.reg > 0)
    history: list[tuple[Array, Array, Array]] = []
    stride, gain = xp.ones_like(value), 0.87 * cost.reg
    for step in range(_MAX_STEPS):
        residual = y.weights - soft.marginal
        residual -= xp.sum(residual, axis=1, keepdims=True) * y.weights  # round-off would swamp the far tail
        surplus = xp.abs(xp.cumulative_sum(residual[:, :-1], axis=1))
        direction = _quasi_newton(
            residual,
            history,
            _preconditioner(y.weights, soft, spacing, surplus / _LONGEST_STRETCH + _MASS_NOISE, gain),
        )
        ascent = xp.vecdot(residual, direction)
        errors = Errors(
            value,
            ascent / 2 - (1e-20 if step < _PATIENCE else 1e-14) * cost.reg,
            xp.vecdot(xp.where(surplus > _MASS_NOISE, surplus, 0.0), gaps),
        )
        moving = ~settled(errors)
        if not xp.any(moving):
            return potential, soft, value

        move = stride[:, None] * direction
        stepped = potential + move
        trial, trial_value = evaluate(stepped, moving)
        change = trial.marginal - soft.marginal
        curvature = xp.vecdot(move, change)
        # Slopes still tell an overshoot when the values differ by round-off alone.
        round_off = 1e-13 * (xp.abs(value) + cost.reg + xp.vecdot(y.weights, xp.abs(potential)))
        accepted = moving & (curvature < 1.8 * stride * ascent) & (trial_value > value - round_off)
        best = stride * ascent / xp.where(curvature > 0, curvature, 1.0)  # as a share of this move
        stride = xp.where(accepted | ~moving, 1.0, stride * xp.clip(best, 0.1, 0.5))
        if step < _PLAIN_STEPS:  # where both parts of the preconditioner act alike, it overshoots
            gain = xp.where(accepted & (best < 0.8), xp.maximum(gain * best, cost.reg / 2), gain)
        else:
            usable = accepted & (curvature > 0.05 * ascent)
            history = [*history[1 - _MEMORY :], (move, change, xp.where(usable, 1 / curvature, 0.0))]
        state = (stepped, trial_value, *trial)
        if not xp.all(accepted):
            for new, old in zip(state, (potential, value, *soft), strict=True):
                new[~accepted] = old[~accepted]
        potential, value, soft = stepped, trial_value, trial
    raise ConvergenceError(
        f"Sinkhorn on the line did not reach tol in {_MAX_STEPS} steps; raise reg or tol", partial=value
    )


def _preconditioner(
    weights: Array, soft: SoftMin, spacing: Array, slack: Array, gain: Array
) -> Callable[[Array], Array]:
    xp = namespace(weights)
    # Each spring carries the flux that a linear potential drives across it.
    flux = xp.abs(xp.cumulative_sum(soft.drift[:, :-1], axis=1))
    compliance = spacing / (flux + spacing * slack + 1e-300)
    # Near the logarithmic mean of both marginals, which turns their difference into Sinkhorn's step.
    local = 3 / (2 * xp.sqrt(weights * soft.marginal) + (weights + soft.marginal) / 2 + _MASS_NOISE)

    def apply(residual: Array) -> Array:
        stretch = running_sum(xp.cumulative_sum(residual[:, :-1], axis=1) * compliance)
        stretch = stretch - xp.vecdot(weights, stretch)[:, None]
        return gain[:, None] * (local * residual - stretch)

    return apply


def _quasi_newton(
    residual: Array, history: list[tuple[Array, Array, Array]], precondition: Callable[[Array], Array]
) -> Array:
    """The two-loop recursion, on (move, change of marginal, 1 / their product)."""
    xp = namespace(residual)
    shares = []
    for move, change, inverse in reversed(history):
        shares.append(inverse * xp.vecdot(move, residual))
        residual = residual - shares[-1][:, None] * change
    direction = precondition(residual)
    for (move, change, inverse), share in zip(history, reversed(shares), strict=True):
        direction = direction + (share - inverse * xp.vecdot(change, direction))[:, None] * move
    return direction
