"""The direction along which two samples differ most."""

from typing import Any, NamedTuple

from smoothslice.arrays import options
from smoothslice.arrays.job import Arrays, Job, Wanted, register
from smoothslice.arrays.namespace import Array, as_float64, namespace
from smoothslice.kernels import kernels_for
from smoothslice.sliced.directions import normalise
from smoothslice.sliced.job import Problem, sliced
from smoothslice.sliced.request import check_request
from smoothslice.sliced.stand_in import StandIn

_CLIMBERS = 8
_MAX_STEPS = 500
_POWER_STEPS = 8


class MaxSliced(NamedTuple):
    """The largest `value` that was found, and the unit `direction` that gives it."""

    value: Array
    direction: Array


def max_sliced_wasserstein(
    x: Array,
    y: Array,
    *,
    p: float = 2,
    sigma: float = 0.0,
    directions: int | Array = 128,
    rng: Any = None,
    x_weights: Array | None = None,
    y_weights: Array | None = None,
    tol: float = 1e-4,
    reduction: str = "mean",
) -> MaxSliced:
    """The largest W_p^p between the smoothed slices over all directions, and the direction that gives it.

    The best few of many starting directions climb until they stall. The problem is not concave, so the
    value is a lower bound on the true maximum. It is differentiable, with the direction held fixed.

    Args:
        directions: How many random starts to try, or an (L, d) array of starts. Directions along which
            the means or the variances differ are tried too.
        reduction: "mean" for W_p^p, as in `sliced_wasserstein`, or "root" for W_p.

    The other arguments are those of `sliced_wasserstein`.

    Returns:
        A pair with the fields `value`, of the batch's shape, and `direction`, a unit vector (..., d).

    Examples:
        >>> found = max_sliced_wasserstein([[0.0, 0.0]], [[3.0, 4.0]], rng=0)
        >>> print(f"{found.value:.2f}", found.direction.round(2))
        25.00 [0.6 0.8]
    """
    options.choice("reduction", reduction, ("mean", "root"))
    if isinstance(x, StandIn) or isinstance(y, StandIn):
        raise TypeError("max_sliced_wasserstein needs rows: a sketch holds only its own directions")
    request = check_request(x, y, sigma, directions, rng, x_weights, y_weights, "exact", tol, reduction)
    power, samples = options.number("p", p, low=1), request.samples
    job = Job(
        "best_direction", (*request.without_repeats().settings(), ("p", power)), (1, samples.x.shape[-1])
    )
    fixed = tuple([None if array is None else samples.bridge.constant(array) for array in request.inputs()])
    best = samples.bridge.call(job, fixed)
    value = request._replace(directions=best, direction_count=1).evaluate("wasserstein", p=power)
    return MaxSliced(value, samples.result(best[..., 0, :]))


@register
def best_direction(
    inputs: Any, cotangent: None, wanted: Wanted, *, count: int, **settings: Any
) -> tuple[Array, Arrays]:
    xp = namespace(inputs[0])

    def evaluate(directions: Array, with_gradient: bool = True) -> tuple[Array, Array]:
        values, gradients = sliced(
            (*inputs[:4], directions, None),
            xp.ones_like(directions[:, 0]),
            (False, False, False, False, with_gradient, False),
            base="wasserstein",
            count=directions.shape[0],
            reduction="none",
            **settings,
        )
        return values, gradients[4]

    with kernels_for(inputs[0]).session():
        problem = Problem(inputs, wanted, count, 0.0, "exact")
        given = evaluate(problem.directions, with_gradient=False)[0]  # first, as it checks the samples
        informed = _informed_starts(problem)
        starts = xp.concat([problem.directions, informed])
        values = xp.concat([given, evaluate(informed, with_gradient=False)[0]])
        best = _climb(evaluate, starts[xp.argsort(-values)[:_CLIMBERS]], settings["tol"])
    return best[None, :] * xp.sign(best[xp.argmax(xp.abs(best))]), (None,) * len(inputs)


def _informed_starts(problem: Problem) -> Array:
    """The difference of the means, and the axes on which the covariances differ most."""
    xp = namespace(problem.directions)
    means, scaled = [], []
    for sample, (weights, _) in zip(problem.inputs[:2], problem.weights, strict=True):
        sample = as_float64(sample)
        weights = xp.full_like(sample[:, 0], 1 / sample.shape[0]) if weights is None else weights
        means.append(weights @ sample)
        scaled.append((sample - means[-1]) * xp.sqrt(weights)[:, None])

    def covariance_gap(basis: Array) -> Array:
        return scaled[0].T @ (scaled[0] @ basis) - scaled[1].T @ (scaled[1] @ basis)

    basis = problem.directions[: min(_CLIMBERS, problem.directions.shape[1])].T
    for _ in range(_POWER_STEPS):
        basis = xp.linalg.qr(covariance_gap(basis))[0]
    axes = (basis @ xp.linalg.eigh(basis.T @ covariance_gap(basis))[1]).T
    shift = (means[0] - means[1])[None, :]
    return xp.concat([axes, normalise(shift / xp.max(xp.abs(shift)))[0]]) if xp.any(shift != 0) else axes


def _climb(evaluate: Any, directions: Array, tol: float) -> Array:
    """Conjugate gradients on the sphere, each row with its own step. Returns the best direction found."""
    xp = namespace(directions)
    values, gradients = evaluate(directions)
    heading, angle = gradients, xp.full_like(values, 0.3)
    for _ in range(_MAX_STEPS):
        unit = heading / (xp.linalg.vector_norm(heading, axis=1, keepdims=True) + 1e-300)
        rate = xp.vecdot(gradients, unit)
        promise = angle * rate  # the gain that the next step would make on a straight slope
        if not xp.any(promise > 0.02 * tol * xp.max(values) + (xp.max(values) - values) / 100):
            break
        trial = normalise(directions + angle[:, None] * unit)[0]
        new_values, new_gradients = evaluate(trial)
        better = new_values > values
        # The top of the parabola through both values, which suits the next step too.
        top = promise / (2 * xp.maximum(promise - (new_values - values), promise / 4) + 1e-300)
        angle = xp.clip(angle * xp.clip(top, min=0.2), max=1.0)
        turn = xp.vecdot(new_gradients, new_gradients - gradients) / (
            xp.vecdot(gradients, gradients) + 1e-300
        )
        ahead = new_gradients + xp.clip(turn, 0.0, 1.0)[:, None] * (
            heading - xp.vecdot(heading, trial)[:, None] * trial
        )
        uphill = xp.vecdot(ahead, new_gradients) > 0.5 * xp.vecdot(new_gradients, new_gradients)
        heading = xp.where(better[:, None], xp.where(uphill[:, None], ahead, new_gradients), heading)
        directions = xp.where(better[:, None], trial, directions)
        gradients = xp.where(better[:, None], new_gradients, gradients)
        values = xp.where(better, new_values, values)
    return directions[xp.argmax(values)]
