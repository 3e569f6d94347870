"""The jobs behind `Transport`. Their inputs are x, y, the two weights, and a potential on y or a solution."""

import math
from typing import Any, NamedTuple

from smoothslice.arrays.errors import require_memory
from smoothslice.arrays.job import Arrays, Wanted, register
from smoothslice.arrays.namespace import Array, as_float64, like, namespace
from smoothslice.arrays.samples import check_finite
from smoothslice.kernels import kernels_for
from smoothslice.transport.problem import Problem, first_variation
from smoothslice.transport.solver import solve, solve_plainly


class Packed(NamedTuple):
    """A solution as the one array that a job may return. Each field holds its slice of the last axis."""

    value: slice
    reg: slice
    iterations: slice
    converged: slice
    f: slice
    g: slice
    g_rest: slice  # what float32 cut from g, which a small reg would magnify in the plan
    errors: slice  # padded with NaN
    hilbert: slice


def packing(n: int, m: int, max_iter: int = 0) -> Packed:
    parts, start = [], 0
    for size in (1, 1, 1, 1, n, m, m, max_iter, max_iter):
        parts.append(slice(start, start + size))
        start += size
    return Packed(*parts)


@register
def transport_solution(
    inputs: Arrays, cotangent: None, wanted: Wanted, *, tol: float, max_iter: int, method: str, **cost: Any
) -> tuple[Array, Arrays]:
    xp, start = namespace(inputs[0]), inputs[4]
    with kernels_for(inputs[0]).session():
        problem = Problem(inputs, **cost)
        a, b, entropy, geometry = problem.a, problem.b, problem.entropy, problem.geometry(tol)
        if start is not None:
            check_finite("init", start)
            start = as_float64(start)
        if method == "plain":
            found = solve_plainly(geometry, a, b, entropy, tol=tol, max_iter=max_iter, start=start)
        else:
            found = solve(
                geometry, a, b, entropy, tol=tol, max_iter=max_iter, scale=problem.scale, start=start
            )
        geometry.release()
        f, g = found.f, found.g
        if not xp.all(b > 0):
            g = xp.where(b > 0, g, entropy.transform(geometry.transposed(), f, a))
        if entropy.rho is None:  # of the free constant, choose the one that shares the value evenly
            shift = (a @ f - b @ g) / 2
            f, g = f - shift, g + shift
    errors, hilbert = (
        ([*trace[-max_iter:]] + [math.nan] * max_iter)[:max_iter] for trace in (found.errors, found.hilbert)
    )
    head = like([found.value, entropy.reg, min(len(found.errors), max_iter), found.converged], f)
    return xp.concat([head, f, g, g - xp.astype(g, inputs[0].dtype), like(errors + hilbert, f)]), (
        None,
    ) * len(inputs)


@register
def from_solution(
    inputs: Arrays, cotangent: Array | None, wanted: Wanted, *, what: str, tol: float, **cost: Any
) -> tuple[Array, Arrays]:
    """Something that follows from the solution in inputs[4]. `apply` and `map` take inputs[5] as well."""
    xp, packed, operand = namespace(inputs[0]), as_float64(inputs[4]), inputs[5]
    if what == "value" and not any(wanted):
        return packed[0], (None,) * len(inputs)
    with kernels_for(packed).session():
        problem = Problem(inputs, **cost)
        a, b, entropy, geometry = problem.a, problem.b, problem.entropy, problem.geometry(tol)
        parts = packing(a.shape[0], b.shape[0])
        g = packed[parts.g] + packed[parts.g_rest]
        bias, sharpness, mass = entropy.bias(g, b), 1 / entropy.reg, entropy.marginal(packed[parts.f], a)
        if operand is not None:
            check_finite("points" if what == "map" else "values", operand)

        def plan() -> Array:
            size = math.prod(geometry.shape) * inputs[0].itemsize
            require_memory(
                size, f"a plan of shape {geometry.shape}", "use apply() or map(), which never form it"
            )
            return geometry.plan(bias, sharpness, mass, inputs[0].dtype)

        if what == "value":
            return packed[0], problem.gradients(
                wanted, _value_gradients(problem, geometry, g, wanted, plan), cotangent
            )
        if what == "plan":
            result = plan()
        elif what == "cost":
            result = mass @ as_float64(geometry.average(bias, sharpness, cost=True).cost)
        elif what == "apply":
            result = mass[:, None] * geometry.average(bias, sharpness, values=operand).values
        elif what == "apply_transposed":
            back = entropy.bias(entropy.transform(geometry, g, b), a)
            found = geometry.transposed().average(back, sharpness, values=operand)
            result = xp.exp(bias + found.log_sum)[:, None] * found.values
        else:
            geometry = problem.geometry(tol, (operand - problem.centre, problem.y))
            result = geometry.average(bias, sharpness, values=problem.y).values + problem.centre
        return result, (None,) * len(inputs)


def _value_gradients(problem: Problem, geometry: Any, g: Array, wanted: Wanted, plan: Any) -> list[Array]:
    """By the envelope theorem, the potentials count as constants."""
    xp, entropy, a, b, clouds = problem.xp, problem.entropy, problem.a, problem.b, problem.y is not None
    parts: list[Array] = [None] * 4
    if (clouds and wanted[0]) or wanted[2]:
        parts[0], parts[2] = first_variation(geometry, entropy, a, (g, b), clouds and wanted[0])
        parts[2] = parts[2] + entropy.reg * (xp.sum(b) - 1)
    if wanted[1] or wanted[3]:
        f = entropy.transform(geometry, g, b)
        parts[1], parts[3] = first_variation(geometry.transposed(), entropy, b, (f, a), wanted[1])
        parts[3] = parts[3] + entropy.reg * (xp.sum(a) - 1)
    if wanted[0] and not clouds:
        parts[0] = plan()
    return parts
