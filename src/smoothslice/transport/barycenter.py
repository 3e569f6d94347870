"""The free-support barycenter of point clouds."""

from typing import Any

import numpy as np

from smoothslice.arrays import options
from smoothslice.arrays.errors import ConvergenceError
from smoothslice.arrays.job import Arrays, Job, Wanted, register
from smoothslice.arrays.namespace import Array, as_float64, namespace
from smoothslice.arrays.samples import as_points, check_collection, check_finite, normalise_weights
from smoothslice.kernels import kernels_for
from smoothslice.transport.problem import DEFAULT_REG, Problem, require_convergence
from smoothslice.transport.sinkhorn import MAX_ITER
from smoothslice.transport.solver import solve, solve_symmetric


def barycenter(
    clouds: Any,
    *,
    weights: Array | None = None,
    reg: float | None = None,
    size: int | None = None,
    debias: bool = True,
    tol: float = 1e-3,
    max_iter: int = 500,
) -> Array:
    """Equally weighted points with a locally least weighted sum of Sinkhorn divergences (p = 2) to `clouds`.

    Args:
        clouds: Samples of shape (n, d) or (n,), whose sizes may differ.
        weights: One non-negative number for each cloud, normalised. Equal by default.
        reg: By default a twentieth of the mean cost within a cloud.
        size: How many points to return. By default, as many as the largest cloud has.
        debias: Without it, entropic values are minimised, which draws the points together.
        tol: The step at which to stop, relative to the clouds' spread.

    The result has shape (size, d), and is not differentiable.

    Examples:
        >>> print(barycenter([[0.0, 1.0], [4.0, 5.0]], weights=[3, 1]).round(2).ravel())
        [1. 2.]
    """
    bridge, arrays, weights, result = check_collection("clouds", clouds, weights)
    arrays = [as_points(f"clouds[{k}]", array) for k, array in enumerate(arrays)]
    if any(array.ndim != 2 or array.shape[1] != arrays[0].shape[1] for array in arrays):
        raise ValueError(
            f"clouds must have shapes (n, d) with one d; got {[tuple(array.shape) for array in arrays]}"
        )
    size = max(array.shape[0] for array in arrays) if size is None else options.count("size", size)
    settings = (
        ("size", size),
        ("reg", options.positive_or_none("reg", reg)),
        ("debias", bool(options.choice("debias", debias, (False, True)))),
        ("tol", options.number("tol", tol, low=1e-10, high=1)),
        ("max_iter", options.count("max_iter", max_iter)),
    )
    job = Job(cloud_barycenter.__name__, settings, (size, arrays[0].shape[1]), differentiable=False)
    return bridge.cast(bridge.call(job, (*arrays, weights)), result)


@register
def cloud_barycenter(
    inputs: Arrays,
    cotangent: None,
    wanted: Wanted,
    *,
    size: int,
    reg: float | None,
    debias: bool,
    tol: float,
    max_iter: int,
) -> tuple[Array, Arrays]:
    *clouds, weights = inputs
    xp, device = namespace(clouds[0]), clouds[0].device
    with kernels_for(clouds[0]).session():
        for k, cloud in enumerate(clouds):
            check_finite(f"clouds[{k}]", cloud)
        shares = normalise_weights(
            "weights", xp.ones(len(clouds), device=device) if weights is None else weights
        )[0].tolist()
        # The cost splits into that of the means and that of the centred clouds, which is far easier.
        means = [xp.mean(as_float64(cloud), axis=0) for cloud in clouds]
        centred = [xp.astype(cloud - mean, cloud.dtype) for cloud, mean in zip(clouds, means, strict=True)]
        variance = sum(
            share * float(xp.mean(xp.vecdot(z, z))) for share, z in zip(shares, centred, strict=True)
        )
        reg = reg or 2 * DEFAULT_REG * variance or 1.0
        largest, rng = max(centred, key=len), np.random.default_rng(0)
        chosen = np.sort(np.resize(rng.permutation(len(largest)), size))
        jitter = (
            1e-3 * variance**0.5 * rng.normal(size=(size, largest.shape[1]))
        )  # equal points would never part
        points = largest[xp.asarray(chosen, device=device)] + xp.asarray(jitter, device=device)
        potentials: list[Array] = [None] * (len(clouds) + 1)

        def pull(k: int, cloud: Array | None) -> Array:
            """Half the gradient, over its weight, at each point; for no cloud, in the transport to itself."""
            ours = xp.astype(points, largest.dtype)
            problem = Problem((ours, ours if cloud is None else cloud, None, None), 2.0, reg)
            geometry, entropy = problem.geometry(tol), problem.entropy
            if cloud is None:
                found = solve_symmetric(geometry, problem.a, entropy, tol=tol, max_iter=MAX_ITER)
            else:
                found = solve(
                    geometry,
                    problem.a,
                    problem.b,
                    entropy,
                    scale=problem.scale,
                    start=potentials[k],
                    tol=tol,
                    max_iter=MAX_ITER,
                )
            potentials[k] = require_convergence(found, tol).g
            return geometry.average(entropy.bias(found.g, problem.b), 1 / reg, slope=True).slope / 2

        for _ in range(max_iter):
            move = sum(
                share * pull(k, z) for k, (share, z) in enumerate(zip(shares, centred, strict=True)) if share
            )
            move = move - pull(-1, None) if debias else move
            points = points - move
            result = points + sum(share * mean for share, mean in zip(shares, means, strict=True))
            if float(xp.mean(xp.vecdot(move, move))) <= tol**2 * variance:
                return result, (None,) * len(inputs)
    raise ConvergenceError(
        f"the barycenter's points still move after {max_iter} steps; raise max_iter or tol", result
    )
