"""The maximum mean discrepancy between point clouds, in linear memory."""

from typing import Literal

from smoothslice.arrays import options
from smoothslice.arrays.job import Arrays, Job, Wanted, register
from smoothslice.arrays.namespace import Array, as_float64, like, namespace
from smoothslice.arrays.samples import check_samples
from smoothslice.kernels import kernels_for
from smoothslice.line.mmd import coincidence
from smoothslice.transport.cloud import mean_cost, point_cloud
from smoothslice.transport.problem import Problem

_TOL = 1e-4


def mmd(
    x: Array,
    y: Array,
    *,
    kernel: Literal["gaussian", "energy"] = "gaussian",
    bandwidth: float | None = None,
    unbiased: bool = False,
    x_weights: Array | None = None,
    y_weights: Array | None = None,
) -> Array:
    """MMD^2 = E k(X, X') + E k(Y, Y') - 2 E k(X, Y), differentiable in the points and the weights.

    Args:
        kernel: "gaussian" is exp(-|s - t|^2 / (2 bandwidth^2)). "energy" is -|s - t|, which has no bandwidth.
        bandwidth: By default the mean distance between pooled points, a constant under differentiation.
        unbiased: Leave out each point's pairing with itself. The result can then be negative.

    The samples and weights are those of `sinkhorn`.

    Examples:
        >>> print(mmd([0.0], [3.0], kernel="energy"))
        6.0
    """
    samples = check_samples(x, y, x_weights, y_weights)
    if options.choice("kernel", kernel, ("gaussian", "energy")) == "energy" and bandwidth is not None:
        raise ValueError("bandwidth must be None for kernel='energy', which has none")
    settings = (
        ("kernel", kernel),
        ("bandwidth", options.positive_or_none("bandwidth", bandwidth)),
        ("unbiased", bool(options.choice("unbiased", unbiased, (False, True)))),
    )
    return samples.result(samples.bridge.call(Job(cloud_mmd.__name__, settings, ()), samples[1:5]))


@register
def cloud_mmd(
    inputs: Arrays,
    cotangent: Array | None,
    wanted: Wanted,
    *,
    kernel: str,
    bandwidth: float | None,
    unbiased: bool,
) -> tuple[Array, Arrays]:
    xp = namespace(inputs[0])
    with kernels_for(inputs[0]).session():
        problem = Problem(inputs, 2.0)
        points, weights = (problem.x, problem.y), problem.shares
        if kernel == "gaussian" and bandwidth is None:
            pairs = ((0, 0, 0.25), (1, 1, 0.25), (0, 1, 0.5))
            bandwidth = (
                sum(
                    s * mean_cost(points[i], points[j], weights[i], weights[j], 1, problem.single)
                    for i, j, s in pairs
                )
                or 1.0
            )
        shares = [coincidence(w) if unbiased else 0.0 for w in weights]
        peak = float(bandwidth is not None)

        def embedding(side: int, other: int, single: bool) -> tuple[Array, Array]:
            """The mean kernel with the `other` cloud at this side's points, and its gradient there."""
            bias, slope = xp.log(weights[other]), wanted[side]
            if bandwidth is None:
                geometry = point_cloud(points[side], points[other], 1, _TOL * problem.scale**0.5, single)
                found = geometry.average(bias, 0.0, cost=True, slope=slope)
                return -as_float64(found.cost), -found.slope if slope else None
            sharpness = 1 / (2 * bandwidth**2)
            found = point_cloud(points[side], points[other], 2, 0.1 * _TOL / sharpness, single).average(
                bias, sharpness, slope=slope
            )
            mean = xp.exp(found.log_sum)
            return mean, -sharpness * mean[:, None] * found.slope if slope else None

        lead = int(not (wanted[0] or wanted[2]))  # the side on which the cross term is needed anyway
        for single in (True, False) if problem.single else (False,):
            own = [embedding(side, side, single) for side in range(2)]
            across = {lead: embedding(lead, 1 - lead, single)}
            norms = [float(w @ mean) for w, (mean, _) in zip(weights, own, strict=True)]
            biased = sum(norms) - 2 * float(weights[lead] @ across[lead][0])
            if _TOL * biased > 1e-7 * abs(sum(norms)) / min(map(len, weights)) ** 0.5:  # above the round-off
                break
        value = max(biased, 0.0) + sum(
            s / (1 - s) * (norm - peak) for s, norm in zip(shares, norms, strict=True)
        )

        parts: list[Array] = [None] * 4
        for side, (share, w) in enumerate(zip(shares, weights, strict=True)):
            if wanted[side] or wanted[2 + side]:
                mean, slope = across.get(side) or embedding(side, 1 - side, single)
                parts[side] = 2 * w[:, None] * (own[side][1] / (1 - share) - slope) if wanted[side] else None
                parts[2 + side] = (
                    2 * (own[side][0] / (1 - share) - mean)
                    + unbiased * 2 * w * (norms[side] - peak) / (1 - share) ** 2
                )
        return like(value, problem.a), problem.gradients(wanted, parts, cotangent)
