"""Preconditioned L-BFGS for concave semi-duals, on many problems at once. All entropic transport uses it."""

from typing import Any, NamedTuple, Protocol

from smoothslice.arrays.namespace import Array, namespace

_SHORTEST_STRIDE = 0.005


class Point(NamedTuple):
    """A semi-dual at a potential. Every array has one row for each problem."""

    potential: Array
    value: Array
    residual: Array  # the gradient: target marginal less the plan's
    details: Any  # a tuple of arrays, for the problem's own use


class SemiDual(Protocol):
    reg: Array
    precision: float  # of the value, relative to its terms
    memory: int
    plain_steps: int  # before the memory is used
    least_curvature: float  # of a step worth remembering, relative to its slope

    def evaluate(self, potential: Array, rows: Array) -> Point:
        """Only the marked `rows` need be right."""

    def precondition(self, point: Point, residual: Array) -> Array:
        """An approximate inverse Hessian, in units of reg."""

    def bounded(self, point: Point, move: Array) -> Array:
        """The move, cut back to where the local model can hold."""

    def settled(self, point: Point, gap: Array, step: int) -> Array:
        """Which rows are done, given how far below its maximum each value seems to be."""


class _Memory:
    """Past moves and their changes in gradient, in the compact form of Byrd, Nocedal and Schnabel."""

    def __init__(self, size: int, beside: Array) -> None:
        xp, (rows, length) = namespace(beside), beside.shape
        self._moves, self._changes = (
            xp.zeros((rows, size, length), dtype=beside.dtype, device=beside.device) for _ in range(2)
        )
        self._inverse = xp.zeros((rows, size, size), dtype=beside.dtype, device=beside.device)
        self._curvatures = xp.zeros_like(self._inverse[:, :, :1])
        self._count = 0

    def add(self, move: Array, change: Array, curvature: Array, usable: Array) -> None:
        slot = self._count % self._inverse.shape[1]
        self._count += 1
        weight = namespace(move).where(usable, 1 / curvature, 0.0)
        self._moves[:, slot], self._changes[:, slot], self._curvatures[:, slot, 0] = move, change, curvature
        self._inverse[:, slot] = 0.0
        self._inverse[:, :, slot] = (self._inverse @ (self._moves @ change[:, :, None]))[:, :, 0] * -weight[
            :, None
        ]
        self._inverse[:, slot, slot] = weight

    def holds_any(self) -> Array:
        return (self._inverse != 0).any(2).any(1)

    def forget(self, rows: Array) -> None:
        self._inverse[rows] = 0.0

    def direction(self, residual: Array, precondition: Any) -> Array:
        shares = self._inverse @ (self._moves @ residual[:, :, None])
        rest = precondition(residual - (shares.mT @ self._changes)[:, 0])
        mends = self._curvatures * shares - self._changes @ rest[:, :, None]
        return rest + (mends.mT @ self._inverse @ self._moves)[:, 0]


def ascend(problem: SemiDual, point: Point, max_steps: int) -> tuple[Point, bool]:
    """The last point, and whether every row settled."""
    xp = namespace(point.value)
    memory = None
    stride = whole = xp.ones_like(point.value)
    gain = 0.87 * problem.reg

    def precondition(residual: Array) -> Array:
        return gain[:, None] * problem.precondition(point, residual)

    for step in range(max_steps + 1):
        direction = memory.direction(point.residual, precondition) if memory else precondition(point.residual)
        ascent = xp.vecdot(point.residual, direction)
        moving = ~problem.settled(point, ascent / 2, step)
        if step == max_steps or not moving.any():
            break
        move = stride[:, None] * problem.bounded(point, direction)
        ascent = xp.vecdot(point.residual, move)
        trial = problem.evaluate(point.potential + move, moving)
        change = point.residual - trial.residual
        curvature = xp.vecdot(move, change)
        # Slopes still tell an overshoot when the values differ by round-off alone.
        round_off = problem.precision * (xp.abs(point.value) + problem.reg)
        rises = (curvature < ascent) | (trial.value > point.value - round_off)
        accepted = moving & (ascent > 0) & (curvature < 1.8 * ascent) & rises
        best = ascent / xp.where(
            curvature > 0, curvature, 1.0
        )  # the stride to the top, as a share of this one
        if step < problem.plain_steps:
            gain = xp.where(accepted & (best < 0.8), xp.maximum(gain * best, problem.reg / 2), gain)
        else:
            memory = memory or _Memory(problem.memory, move)
            usable = accepted & (curvature > problem.least_curvature * ascent)
            if usable.any():
                memory.add(move, change, xp.where(usable, curvature, 1.0), usable)
        if accepted.all():
            stride = whole
        else:
            stride = xp.where(
                accepted | ~moving, 1.0, stride * xp.where(best > 0.1, xp.clip(best, max=0.5), 0.1)
            )
            if memory:  # it has led these rows astray
                lost = moving & ((stride < _SHORTEST_STRIDE) | (ascent <= 0)) & memory.holds_any()
                memory.forget(lost)
                stride = xp.where(lost, 1.0, stride)
            for new, old in zip((*trial[:3], *trial.details), (*point[:3], *point.details), strict=True):
                new[~accepted] = old[~accepted]
        point = trial
    return point, not moving.any()


def sinkhorn_scaling(target: Array, marginal: Array, floor: float) -> Array:
    """Near 1 / the logarithmic mean of two marginals; times their difference, it is Sinkhorn's step."""
    return 3 / (2 * namespace(target).sqrt(target * marginal) + (target + marginal) / 2 + floor)
