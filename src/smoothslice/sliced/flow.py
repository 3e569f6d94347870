"""Move a sample down a sliced divergence."""

from typing import Any

from smoothslice.arrays import options
from smoothslice.arrays.job import Arrays, Job, Wanted, register
from smoothslice.arrays.namespace import Array, as_float64, namespace
from smoothslice.sliced.job import sliced
from smoothslice.sliced.request import check_request
from smoothslice.sliced.stand_in import StandIn

_HALVINGS, _GROWTH, _MOMENTUM = 30, 1.2, 0.8


def flow(
    x: Array,
    target: Any,
    *,
    divergence: str = "wasserstein",
    steps: int = 100,
    sigma: float = 0.0,
    directions: int | Array = 128,
    rng: Any = None,
    bandwidth: float | None = None,
    reg: float | None = None,
) -> Array:
    """The rows of x, moved towards `target` by gradient descent. A line search sets each step's length.

    Args:
        x: The sample to move, (n, d) or (n,).
        target: A sample, a sketch or a release. The last two fix sigma and the directions, and can say
            nothing along what those directions do not span.
        divergence: "wasserstein", "mmd" or "sinkhorn".
        steps: How many steps to take.
        directions: A count, which is drawn anew at each step, or an array.

    The other arguments are those of the sliced divergences. The result has no gradient.

    Examples:
        >>> print(flow([0.0, 1.0], [5.0, 7.0]).round(2))
        [5. 7.]
    """
    if isinstance(x, StandIn):
        raise TypeError("x must be rows to move; only the target can be a sketch or a release")
    request = check_request(x, target, sigma, directions, rng, None, None, "exact", 1e-3, "mean")
    own: dict[str, dict[str, Any]] = {
        "wasserstein": {"p": 2.0},
        "mmd": {"bandwidth": options.positive_or_none("bandwidth", bandwidth), "unbiased": False},
        "sinkhorn": {"p": 2.0, "reg": options.positive_or_none("reg", reg)},
    }
    chosen = own[options.choice("divergence", divergence, tuple(own))]
    for name, given in (("bandwidth", bandwidth), ("reg", reg)):
        if given is not None and name not in chosen:
            raise ValueError(f"{name} is not an option of divergence={divergence!r}")
    # Rows beyond a release's radius would be clamped, and so have no gradient to bring them in.
    request = request._replace(held=tuple(h and (h[0], h[1] and 1e300, h[2]) for h in request.held))
    samples, count = request.samples, options.count("steps", steps)
    settings = (
        *request.without_repeats().settings(),
        ("base", divergence),
        ("steps", count),
        *chosen.items(),
    )
    job = Job("flowed", settings, tuple(samples.x.shape[-2:]))
    fixed = tuple([None if array is None else samples.bridge.constant(array) for array in request.inputs()])
    moved = samples.result(samples.bridge.call(job, fixed))
    return moved[:, 0] if samples.bridge.convert(x, moved).ndim == 1 else moved


@register
def flowed(
    inputs: Any, cotangent: None, wanted: Wanted, *, steps: int, **settings: Any
) -> tuple[Array, Arrays]:
    x, *others, seed = inputs
    xp, x = namespace(x), as_float64(x)

    def evaluate(points: Array, step: int, with_gradient: bool) -> tuple[float, Array]:
        own_seed = None if seed is None else (xp.astype(seed, xp.int64) + step) % 2**32
        wants = (with_gradient, *[False] * 5)
        value, gradients = sliced((points, *others, own_seed), None, wants, reduction="mean", **settings)
        return float(value), gradients[0]

    length, velocity = 0.0, xp.zeros_like(x)
    for step in range(steps):
        value, gradient = evaluate(x, step, True)
        slope = float(xp.sum(gradient * gradient))
        if slope == 0:
            break
        # The first length is exact for a translation under the squared cost.
        length = _GROWTH * length or 2 * abs(value) / slope
        for _ in range(_HALVINGS):
            move = _MOMENTUM * velocity - length * gradient
            if evaluate(x + move, step, False)[0] <= value - 0.25 * length * slope:
                x, velocity = x + move, move
                break
            length, velocity = length / 2, xp.zeros_like(x)
        else:
            break
    return x, (None,) * len(inputs)
