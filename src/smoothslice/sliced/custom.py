"""A sliced divergence on the user's own 1-D base."""

from collections.abc import Callable
from typing import Any

from smoothslice.arrays import options
from smoothslice.arrays.errors import require_memory
from smoothslice.arrays.job import Arrays, Job, Wanted, register
from smoothslice.arrays.namespace import Array, namespace
from smoothslice.kernels import kernels_for
from smoothslice.line.quadrature import NodeCount, Nodes
from smoothslice.sliced.job import Problem
from smoothslice.sliced.request import Reduction, Request, Smoothing, check_request

_TRACED_NODES = 2048


@register
def sliced_nodes(
    inputs: Arrays,
    cotangent: Array | None,
    wanted: Wanted,
    *,
    count: int,
    sigma: float,
    smoothing: str,
    tol: float,
    held: Any,
    size: int | None,
) -> tuple[Array, Arrays]:
    """The nodes and weights of both measures, or with no `size`, how many there are."""
    with kernels_for(inputs[0]).session():
        problem = Problem(inputs, wanted, count, sigma, smoothing, centred=False, held=held)
        line = NodeCount(problem.sigma, tol) if size is None else Nodes(problem.sigma, tol, size, cotangent)
        # Unsmoothed nodes are handed over in the samples' dtype, so wider ones would gain nothing.
        xp = namespace(inputs[0])
        single = problem.kernels.SINGLE_PRECISION and inputs[0].dtype == xp.float32
        values = problem.evaluate(
            line,
            lambda rows, values: xp.ones_like(values[:, 0, 0], dtype=xp.float64),
            single=single and not (problem.sigma or any(held)),
        )
        return values, problem.gradients()


def sliced_divergence(
    x: Array,
    y: Array,
    base: Callable[[Array, Array, Array, Array], Array],
    *,
    sigma: float = 0.0,
    directions: int | Array = 128,
    rng: Any = None,
    x_weights: Array | None = None,
    y_weights: Array | None = None,
    smoothing: Smoothing = "exact",
    tol: float = 1e-4,
    reduction: Reduction = "mean",
    p: float = 2,
    nodes: int | None = None,
) -> Array:
    """The mean over directions of `base` between the smoothed slices.

    Args:
        base: A function (s, t, s_weights, t_weights) that returns one value for each row. Its arguments
            are arrays of the samples' library, with one row for each direction. The rows of s and t ascend,
            and the weights have their shapes and sum to 1 in each row. With exact smoothing, s and t are
            quadrature nodes of the smoothed measures, so `base` must use the weights.
        p: The root that reduction="root" takes.
        nodes: How many nodes `base` gets with exact smoothing. By default as many as `tol` needs, or 2,048
            under `jit`, `compile` or `vmap`, where shapes cannot follow the data. Too few is an error.

    The other arguments and the result are those of `sliced_wasserstein`.

    Examples:
        >>> def mean_gap(s, t, s_weights, t_weights):
        ...     return ((s * s_weights).sum(1) - (t * t_weights).sum(1)) ** 2
        >>> print(f"{sliced_divergence([0.0, 2.0], [4.0], mean_gap, sigma=1.0):.3f}")
        9.000
    """
    if not callable(base):
        raise TypeError(f"base must be a function of (s, t, s_weights, t_weights), not {type(base).__name__}")
    request = check_request(x, y, sigma, directions, rng, x_weights, y_weights, smoothing, tol, reduction)
    power = options.number("p", p, low=1)
    samples, xp = request.samples, request.samples.bridge.xp
    shape = (*samples.x.shape[:-2], request.direction_count)
    measures = _measures(request, None if nodes is None else options.count("nodes", nodes))
    values = base(*measures)
    if tuple(getattr(values, "shape", ())) != (measures[0].shape[0],):
        raise ValueError(
            f"base must return one value for each of the {measures[0].shape[0]} rows that it is given; "
            f"it returned {type(values).__name__} of shape {tuple(getattr(values, 'shape', ()))}"
        )
    values = values.reshape(shape)
    if request.reduction != "none":
        values = values.mean(-1)
    if request.reduction == "root":
        vanishes = values <= 0
        values = xp.where(vanishes, 0.0, xp.where(vanishes, 1.0, values) ** (1 / power))[()]
    return samples.result(values)


def _measures(request: Request, size: int | None) -> list[Array]:
    bridge, inputs, count = request.samples.bridge, request.inputs(), request.direction_count

    def job(request: Request, size: int | None) -> Job:
        return Job(
            "sliced_nodes",
            (*request.settings(), ("size", size)),
            (count,) if size is None else (count, 4, size),
        )

    smooths = request.sigma > 0 and request.smoothing == "exact"
    if smooths and size is None:
        if any(array is not None and bridge.is_traced(array) for array in inputs):
            size = _TRACED_NODES
        else:
            needed = bridge.call(
                job(request, None), tuple([None if a is None else bridge.constant(a) for a in inputs])
            )
            size, smooths = int(abs(needed).max()), bool(needed.max() > 0)
            request = request if smooths else request._replace(sigma=0.0)
    sizes = [size, size] if smooths and size else request.sizes()
    size = max(sizes)
    require_memory(
        96.0 * count * size,
        f"{size:,} nodes on each of {count:,} directions",
        "raise sigma or tol, or ask for fewer directions",
    )
    packed = bridge.call(job(request, size), inputs).reshape(-1, 4, size)
    return [packed[:, k, : sizes[k % 2]] for k in range(4)]
