"""The Sinkhorn divergence between point clouds, converged or truncated."""

import math
from typing import Any

from smoothslice.arrays import options
from smoothslice.arrays.job import Arrays, Job, Wanted, register
from smoothslice.arrays.namespace import Array, like, namespace
from smoothslice.arrays.samples import Samples, check_samples
from smoothslice.kernels import kernels_for
from smoothslice.transport.problem import Problem, first_variation, require_convergence
from smoothslice.transport.sinkhorn import MAX_ITER, cost_options
from smoothslice.transport.solver import solve, solve_symmetric

_FINEST_TOL = 1e-9


def sinkhorn_divergence(
    x: Array,
    y: Array,
    *,
    reg: float | None = None,
    p: float = 2,
    x_weights: Array | None = None,
    y_weights: Array | None = None,
    rho: float | None = None,
    tol: float = 1e-4,
    max_iter: int = MAX_ITER,
    iterations: int | None = None,
) -> Array:
    """OT(x, y) - OT(x, x) / 2 - OT(y, y) / 2, where OT is the `value` of `sinkhorn`.

    With `rho`, reg (mass of x - mass of y)^2 / 2 is added. The result is never negative for p <= 2. It is
    differentiable in the points and the weights, in memory that does not grow with the iterations.

    Args:
        iterations: Gives instead the truncated loss of Genevay's talk: 2 W(x, y) - W(x, x) - W(y, y), where
            W is the transport cost after this many plain iterations. It is differentiated through them, so
            it holds `iterations` matrices, and it is not checked against `tol`.

    The other arguments are those of `sinkhorn`.

    Examples:
        >>> print(f"{sinkhorn_divergence([0.0, 1.0], [0.5, 1.5], reg=0.5):.4f}")
        0.2500
    """
    samples, settings = check_samples(x, y, x_weights, y_weights), cost_options(p, reg, rho, tol)
    if iterations is not None:
        if rho is not None:
            raise ValueError("iterations must be None when there is a rho: the truncated loss is balanced")
        return samples.result(_truncated(samples, settings, options.count("iterations", iterations)))
    job = Job(cloud_divergence.__name__, (*settings, ("max_iter", options.count("max_iter", max_iter))), ())
    return samples.result(samples.bridge.call(job, samples[1:5]))


@register
def cloud_divergence(
    inputs: Arrays, cotangent: Array | None, wanted: Wanted, *, tol: float, max_iter: int, **cost: Any
) -> tuple[Array, Arrays]:
    xp = namespace(inputs[0])
    with kernels_for(inputs[0]).session():
        problem = Problem(inputs, **cost)
        if problem.rho is None:  # far above the costs, more reg changes less than its round-off does
            problem = (
                problem
                if problem.entropy.reg <= 1e7 * problem.scale or not problem.scale
                else Problem(inputs, **{**cost, "reg": 1e7 * problem.scale})
            )
        points, weights, entropy = (problem.x, problem.y), (problem.a, problem.b), problem.entropy
        if all(left.shape == right.shape and xp.all(left == right) for left, right in (points, weights)):
            return like(0.0, problem.a), problem.gradients(
                wanted, [xp.zeros_like(z) for z in (*points, *weights)], None
            )

        # The value's error is about reg times the marginals' error squared, and must be below tol * value.
        fine, start, sides = tol, None, [k for k in range(2) if wanted[k] or wanted[2 + k]]
        masses = [float(w.sum()) for w in weights]
        size = entropy.reg * sum(masses) / 2
        while True:
            own = [_to_itself(problem, k, fine, max_iter, wanted) for k in range(2)]
            geometry = problem.geometry(fine)
            across = solve(
                geometry, *weights, entropy, tol=fine, max_iter=max_iter, scale=problem.scale, start=start
            )
            value = require_convergence(across, fine).value - (own[0][0] + own[1][0]) / 2
            value += entropy.reg * (masses[0] - masses[1]) ** 2 / 2
            needed = max(
                _FINEST_TOL,
                min(0.3 * math.sqrt(tol * abs(value) / size), tol * math.sqrt(100 * abs(value) / size)),
            )
            round_off = 1e-7 * (abs(across.value) + size) * (fine >= 1e-5 and problem.single)
            if fine <= needed and round_off <= tol * abs(value):
                break
            fine, start = min(needed, 9e-6), across.g
            geometry.release()
        parts: list[Array] = [None] * 4
        for k in sides:
            other = (across.f if k else across.g), weights[1 - k]
            pull, gain = first_variation(
                geometry.transposed() if k else geometry, entropy, weights[k], other, wanted[k]
            )
            _, push, loss = own[k]
            parts[k], parts[2 + k] = None if pull is None else pull - push, gain - loss
        return like(max(value, 0.0) if problem.p <= 2 else value, problem.a), problem.gradients(
            wanted, parts, cotangent
        )


def _to_itself(
    problem: Problem, side: int, tol: float, max_iter: int, wanted: Wanted
) -> tuple[float, Array, Array]:
    """The value of one side's transport to itself, and its first variation if that is wanted."""
    points, weights, entropy = (problem.x, problem.y)[side], (problem.a, problem.b)[side], problem.entropy
    geometry = problem.geometry(tol, (points, points))
    found = require_convergence(solve_symmetric(geometry, weights, entropy, tol=tol, max_iter=max_iter), tol)
    if not (wanted[side] or wanted[2 + side]):
        return found.value, None, None
    return found.value, *first_variation(geometry, entropy, weights, (found.g, weights), wanted[side])


@register
def checked_reg(
    inputs: Arrays, cotangent: None, wanted: Wanted, *, tol: float, **cost: Any
) -> tuple[Array, Arrays]:
    with kernels_for(inputs[0]).session():
        return like(Problem(inputs, **cost).entropy.reg, inputs[0]), (None,) * len(inputs)


def _truncated(samples: Samples, settings: tuple[tuple[str, Any], ...], iterations: int) -> Array:
    """Written in the samples' own library, whose autodiff then follows every step."""
    bridge, xp, p = samples.bridge, samples.bridge.xp, settings[0][1]
    fixed = tuple([None if array is None else bridge.constant(array) for array in samples[1:5]])
    reg = bridge.call(Job(checked_reg.__name__, settings, ()), fixed)[..., None, None]

    def measure(points: Array, weights: Array | None) -> tuple[Array, Array]:
        weights = xp.ones_like(points[..., 0]) if weights is None else bridge.cast(weights, points.dtype)
        return points, weights / weights.sum(-1)[..., None]

    def log_sum(exponents: Array, weights: Array, axis: int) -> Array:
        top = bridge.constant(xp.amax(xp.where(weights > 0, exponents, -math.inf), axis, keepdims=True))
        return top + xp.log((weights * xp.exp(xp.clip(exponents - top, None, 30))).sum(axis, keepdims=True))

    def transport_cost(x: Array, a: Array, y: Array, b: Array) -> Array:
        squares = ((x[..., :, None, :] - y[..., None, :, :]) ** 2).sum(-1)
        cost = (
            squares if p == 2 else xp.where(squares > 0, xp.where(squares > 0, squares, 1.0) ** (p / 2), 0.0)
        )
        a, b, exponents = a[..., :, None], b[..., None, :], -cost / reg
        columns = xp.zeros_like(b)
        for _ in range(iterations):
            rows = -log_sum(exponents + columns, b, -1)
            columns = -log_sum(exponents + rows, a, -2)
        return (a * b * xp.exp(xp.clip(exponents + rows + columns, None, 60)) * cost).sum((-2, -1))

    x, y = measure(samples.x, samples.x_weights), measure(samples.y, samples.y_weights)
    return 2 * transport_cost(*x, *y) - transport_cost(*x, *x) - transport_cost(*y, *y)
