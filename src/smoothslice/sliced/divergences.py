"""The Gaussian-smoothed sliced Wasserstein, MMD and Sinkhorn divergences."""

from typing import Any

from smoothslice.arrays import options
from smoothslice.arrays.namespace import Array
from smoothslice.sliced.request import Reduction, Smoothing, check_request


def sliced_wasserstein(
    x: Array,
    y: Array,
    *,
    p: float = 2,
    sigma: float = 0.0,
    directions: int | Array = 128,
    rng: Any = None,
    x_weights: Array | None = None,
    y_weights: Array | None = None,
    smoothing: Smoothing = "exact",
    tol: float = 1e-4,
    reduction: Reduction = "mean",
) -> Array:
    """The mean over directions u of W_p^p between the slices u.x and u.y, each convolved with N(0, sigma^2).

    Args:
        x: A sample of shape (n, d), (n,) on the line, or a batch (..., n, d), in NumPy, PyTorch or JAX.
        y: The other sample, (..., m, d).
        p: The exponent of the cost |s - t|^p, at least 1.
        sigma: The standard deviation of the smoothing, in the data's units. It gives no privacy.
        directions: How many directions to draw, or an (L, d) array of them, which is normalised.
        rng: A seed, or the array library's own generator or key.
        x_weights: Non-negative weights (..., n), normalised to sum 1. Uniform by default.
        y_weights: The same for y.
        smoothing: "exact" convolves; "sampled" adds one noise draw to each projected point.
        tol: The relative numerical error allowed in the value.
        reduction: "mean" over directions; "root", the p-th root of that, which is a metric; or "none".

    Returns:
        An array of the samples' library, device and floating dtype, with the batch's shape. With
        reduction="none" it has a last axis of one value for each direction.

    Examples:
        >>> import numpy as np
        >>> x = np.random.default_rng(0).normal(size=(500, 4))
        >>> print(f"{sliced_wasserstein(x, x + 3, sigma=1.0, rng=0):.3f}")
        9.000
    """
    request = check_request(x, y, sigma, directions, rng, x_weights, y_weights, smoothing, tol, reduction)
    return request.evaluate("wasserstein", p=options.number("p", p, low=1))


def sliced_mmd(
    x: Array,
    y: Array,
    *,
    bandwidth: float | None = None,
    unbiased: bool = False,
    sigma: float = 0.0,
    directions: int | Array = 128,
    rng: Any = None,
    x_weights: Array | None = None,
    y_weights: Array | None = None,
    smoothing: Smoothing = "exact",
    tol: float = 1e-4,
    reduction: Reduction = "mean",
) -> Array:
    """The mean over directions of MMD^2 between the smoothed slices, for exp(-(s - t)^2 / (2 bandwidth^2)).

    Args:
        bandwidth: By default, on each direction, the mean distance between the pooled projected points.
            It is a constant under differentiation.
        unbiased: Leave out each point's pairing with itself. The result can then be negative, where
            reduction="root" gives 0.

    The other arguments and the result are those of `sliced_wasserstein`; "root" is the square root.

    Examples:
        >>> print(f"{sliced_mmd([0.0], [1.0], bandwidth=1.0):.4f}")  # 2 - 2 exp(-1/2)
        0.7869
    """
    request = check_request(x, y, sigma, directions, rng, x_weights, y_weights, smoothing, tol, reduction)
    return request.evaluate(
        "mmd",
        bandwidth=options.positive_or_none("bandwidth", bandwidth),
        unbiased=bool(options.choice("unbiased", unbiased, (False, True))),
    )


def sliced_sinkhorn(
    x: Array,
    y: Array,
    *,
    reg: float | None = None,
    p: float = 2,
    sigma: float = 0.0,
    directions: int | Array = 128,
    rng: Any = None,
    x_weights: Array | None = None,
    y_weights: Array | None = None,
    smoothing: Smoothing = "exact",
    tol: float = 1e-4,
    reduction: Reduction = "mean",
) -> Array:
    """The mean over directions of OT(a, b) - OT(a, a) / 2 - OT(b, b) / 2 between the smoothed slices a and b.

    OT(a, b) is the least sum(P C) + reg KL(P | a x b) over plans P, with the cost C = |s - t|^p.

    Args:
        reg: The weight of the entropy, in units of the cost. By default, on each direction, a tenth of the
            cost of the mean distance between smoothed points. It is a constant under differentiation.

    The other arguments and the result are those of `sliced_wasserstein`.

    Raises:
        ConvergenceError: If the solver misses `tol`.

    Examples:
        >>> print(f"{sliced_sinkhorn([0.0, 1.0], [0.5, 1.5], reg=0.5):.4f}")
        0.2500
    """
    request = check_request(x, y, sigma, directions, rng, x_weights, y_weights, smoothing, tol, reduction)
    return request.evaluate(
        "sinkhorn", reg=options.positive_or_none("reg", reg), p=options.number("p", p, low=1)
    )
