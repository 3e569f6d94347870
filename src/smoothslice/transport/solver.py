"""The one solver for entropic transport, balanced or not, on any geometry."""

import math
from typing import NamedTuple

from smoothslice.arrays.namespace import Array, namespace
from smoothslice.line.ascent import Point, ascend, sinkhorn_scaling
from smoothslice.transport.geometry import Geometry

_EASY_REG = 0.04  # as a share of the mean cost; smaller ones are approached in stages
_STAGE_RATIO = 5.0
_STAGE_TOL = 0.02
_USEFUL_START = 1.0  # a warm start with a larger error is worse than a cold one
_LONGEST_MOVE = 8.0  # in units of reg
_FEW_SOURCES, _MANY_TARGETS = 32, 4000
_SLIGHT = 1e-3  # as a share of the mean weight
# So small a problem costs next to nothing to finish, and a marginal's error shows in full in its cost.
_TINY_ENTRIES, _POLISH_STEPS = 1024, 60


class Entropy(NamedTuple):
    """reg KL(P | a x b), and with `rho`, rho KL on each marginal in place of its constraint."""

    reg: float
    rho: float | None

    @property
    def exponent(self) -> float:
        """A row's mass is its weight times its sum to this power."""
        return 0.0 if self.rho is None else self.reg / (self.reg + self.rho)

    def bias(self, potential: Array, weights: Array) -> Array:
        return potential / self.reg + namespace(weights).log(weights)

    def potential(self, log_sums: Array) -> Array:
        return -(1 - self.exponent) * self.reg * log_sums

    def transform(self, geometry: Geometry, potential: Array, weights: Array) -> Array:
        """The best potential on the sources, given one on the targets."""
        return self.potential(geometry.average(self.bias(potential, weights), 1 / self.reg).log_sum)

    def marginal(self, potential: Array, weights: Array) -> Array:
        if self.rho is None:
            return weights
        xp = namespace(weights)
        return xp.exp(xp.log(weights) - potential / self.rho)

    def gain(self, potential: Array) -> Array:
        """What a unit of weight adds to the value, if the other side's potential is the best reply."""
        return (
            potential
            if self.rho is None
            else -(self.rho + self.reg) * namespace(potential).expm1(-potential / self.rho)
        )


class Solution(NamedTuple):
    f: Array
    g: Array
    value: float
    errors: list[float]  # the L1 error of the second marginal after each pass; the first is met exactly
    converged: bool
    hilbert: list[float]


class _SemiDual:
    """The dual as a function of g alone, in the form that `ascend` takes: a batch of one."""

    memory, plain_steps, least_curvature = 16, 0, 1e-7

    def __init__(self, geometry: Geometry, a: Array, b: Array, entropy: Entropy, errors: list[float]) -> None:
        xp = self._xp = namespace(a)
        self._geometry, self._a, self._b, self._entropy, self._errors = geometry, a, b, entropy, errors
        self._log_a, self._log_b = xp.log(a), xp.log(b)
        self._masses = float(a.sum()), float(b.sum())
        self.reg, self.precision = xp.full_like(a[:1], entropy.reg), geometry.precision
        self.tol = 0.0

    def evaluate(self, potential: Array, rows: Array | None = None) -> Point:
        xp, entropy, (reg, rho) = self._xp, self._entropy, self._entropy
        g = potential[0]
        log_sums, columns = self._geometry.sweep(
            g / reg + self._log_b, 1 / reg, self._log_a, entropy.exponent
        )
        f, target = entropy.potential(log_sums), entropy.marginal(g, self._b)
        residual = target - columns
        if rho is None:
            value = self._a @ f + self._b @ g
            residual -= residual.sum() * target  # round-off, which no potential can mend
        else:
            sources, targets = (
                xp.where(w > 0, w * entropy.gain(z), 0.0).sum() for w, z in ((self._a, f), (self._b, g))
            )
            value = sources + (1 - entropy.exponent) * targets + reg * self._masses[0] * (self._masses[1] - 1)
        return Point(
            potential,
            value[None],
            residual[None],
            (f[None], xp.asarray(target[None], copy=True), columns[None]),
        )

    def precondition(self, point: Point, residual: Array) -> Array:
        xp, (reg, rho), (_, target, columns) = self._xp, self._entropy, point.details
        # Columns too light to matter yet are held still: their marginals are too erratic for the memory.
        floor = min(1e-2, 10 * self._errors[-1] if self._errors else 1) / target.shape[1]
        step = residual * sinkhorn_scaling(target, columns, floor * target.sum() + 1e-200)
        if rho is None:
            return step
        # Shifting both potentials against each other changes only the masses, and is far softer.
        return (1 - self._entropy.exponent) * (
            step + rho / reg * residual.sum() / (xp.sum(target + columns) + 1e-200)
        )

    def bounded(self, point: Point, move: Array) -> Array:
        """Scaled so that columns with mass stay in range; those with next to none must not hold it back."""
        (_, target, columns), reach = point.details, _LONGEST_MOVE * self._entropy.reg
        mass = (target + columns + 1e-300)[0]
        total = mass.sum()
        middle = move[0] @ mass / total
        apart = move - middle
        sizes = abs(apart)
        if sizes.max() <= reach:
            return move
        scale = min(1.0, reach / (float((sizes * (mass > _SLIGHT * total / len(mass))).max()) + 1e-300))
        return scale * middle + (scale * apart).clip(-reach, reach)

    def error(self, point: Point) -> float:
        f, target, columns = point.details
        # Potentials far above reg have lost the digits that decide the plan.
        most = 1e16 * self._entropy.reg
        lost = float(self._a @ abs(f[0]).clip(max=most)) / (most * self._masses[0])
        return float(abs(target - columns).sum()) / (float(target.sum()) + 1e-12 * self._masses[1]) + lost

    def settled(self, point: Point, gap: Array, step: int) -> Array:
        error = self.error(point)
        if step or not self._errors or error != self._errors[-1]:
            self._errors.append(error)
        if error > self.tol:
            return self.reg < 0
        # A little misplaced mass still matters if it is an outlier's. This is the primal less the dual value.
        excess = self._xp.vecdot(point.residual, point.potential)
        size, entropy = abs(point.value), self.reg * self._masses[1]
        return (abs(excess) <= self.tol * (size + entropy)) & (
            gap <= 0.3 * self.tol * size + self.precision**1.5 * entropy
        )

    def start(self, g: Array) -> Point:
        """Columns far from their mass get exact half-steps, since the ascent moves in short ones."""
        xp = self._xp
        point = self.evaluate(g[None])
        f, target, columns = (part[0] for part in point.details)
        if bool(xp.all((columns >= 1e-5 * target) & (columns <= 1e5 * target))):
            return point
        return self.evaluate(self._entropy.transform(self._geometry.transposed(), f, self._a)[None])


def _polished(geometry: Geometry, tol: float) -> float:
    return max(1e-5 * tol, geometry.precision) if math.prod(geometry.shape) <= _TINY_ENTRIES else tol


def solve(
    geometry: Geometry,
    a: Array,
    b: Array,
    entropy: Entropy,
    *,
    tol: float,
    max_iter: int,
    scale: float,
    start: Array | None = None,
) -> Solution:
    """Stops at an L1 error of `tol`. `scale` is the mean cost."""
    xp = namespace(a)
    errors: list[float] = []
    if start is None and geometry.shape[0] <= _FEW_SOURCES and geometry.shape[1] >= _MANY_TARGETS:
        # The ascent's own work grows with its potential's length, so it climbs on the short side first.
        turned = solve(
            geometry.transposed(), b, a, entropy, tol=tol / 2, max_iter=max(1, max_iter // 2), scale=scale
        )
        start, errors = turned.f, turned.errors[: max_iter - 1]
    if start is not None:
        trial = _SemiDual(geometry, a, b, entropy, [])
        start = start if trial.error(trial.evaluate(start[None])) < _USEFUL_START else None
    stages = (
        0
        if start is not None
        else math.ceil(math.log(max(1.0, _EASY_REG * scale / entropy.reg), _STAGE_RATIO) - 0.2)
    )
    g = xp.zeros_like(b) if start is None else start
    if start is None and entropy.rho is not None:
        g += entropy.rho / 2 * math.log(float(xp.sum(b) / xp.sum(a)))
    for stage in range(stages, -1, -1):
        problem = _SemiDual(geometry, a, b, entropy._replace(reg=entropy.reg * _STAGE_RATIO**stage), errors)
        problem.tol = max(tol, min(_STAGE_TOL, 100 * tol)) if stage else tol
        budget = max(0, max_iter - len(errors) - 1)
        point, converged = ascend(
            problem, problem.start(g), min(budget, max_iter // (2 * stages)) if stage else budget
        )
        g = point.potential[0]
    if converged and _polished(geometry, tol) < tol:
        problem.tol = _polished(geometry, tol)
        polished, _ = ascend(problem, point, max(0, min(_POLISH_STEPS, max_iter - len(errors))))
        point = min(polished, point, key=problem.error)
    errors[-1] = problem.error(point)
    return Solution(point.details[0][0], point.potential[0], float(point.value[0]), errors, converged, [])


def solve_plainly(
    geometry: Geometry,
    a: Array,
    b: Array,
    entropy: Entropy,
    *,
    tol: float,
    max_iter: int,
    start: Array | None,
) -> Solution:
    """Sinkhorn's alternating iteration. `hilbert` holds the Hilbert distance between successive scalings."""
    xp = namespace(a)
    errors: list[float] = []
    hilbert: list[float] = []
    problem, transposed = _SemiDual(geometry, a, b, entropy, errors), geometry.transposed()
    g = xp.zeros_like(b) if start is None else start
    for _ in range(max_iter):
        point = problem.evaluate(g[None])
        f = point.details[0][0]
        errors.append(problem.error(point))
        g = entropy.potential(
            transposed.sweep(entropy.bias(f, a), 1 / entropy.reg, xp.log(b), entropy.exponent)[0]
        )
        change = (g - point.potential[0])[b > 0] / entropy.reg
        hilbert.append(float(xp.max(change) - xp.min(change)))
        if errors[-1] <= tol:
            break
    return Solution(f, point.potential[0], float(point.value[0]), errors, errors[-1] <= tol, hilbert)


def solve_symmetric(geometry: Geometry, a: Array, entropy: Entropy, *, tol: float, max_iter: int) -> Solution:
    """Transport from a measure to itself, where averaging a potential with its transform converges fast."""
    xp = namespace(a)
    errors: list[float] = []
    problem, g = _SemiDual(geometry, a, a, entropy, errors), xp.zeros_like(a)
    polished = _polished(geometry, tol)
    for _ in range(max_iter):
        point = problem.evaluate(g[None])
        f = point.details[0][0]
        errors.append(problem.error(point))
        if errors[-1] <= (polished if len(errors) < _POLISH_STEPS else tol):
            break
        g = (f + g) / 2
    g = (f + point.potential[0]) / 2
    return Solution(g, g, float(point.value[0]), errors, errors[-1] <= tol, [])
