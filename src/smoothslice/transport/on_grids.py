"""Entropic transport between histograms on one regular grid: signals, images or volumes."""

import math
from typing import Any, Literal

import numpy as np

from smoothslice.arrays import options
from smoothslice.arrays.job import Job
from smoothslice.arrays.namespace import Array
from smoothslice.arrays.samples import Samples, check_samples, one_library, real_array
from smoothslice.transport.divergence import cloud_divergence
from smoothslice.transport.sinkhorn import MAX_ITER, Transport, cost_options


def grid_options(shape: tuple[int, ...], spacing: Any) -> tuple[tuple[str, Any], ...]:
    spacing = options.positive_or_none("spacing", spacing) or 1 / max(1, max(shape) - 1)
    return ("grid", tuple(map(int, shape))), ("spacing", spacing)


def _check_grids(a: Any, b: Any, spacing: Any, ndim: Any) -> tuple[Samples, tuple[tuple[str, Any], ...]]:
    """The histograms as weights on the grid's points."""
    bridge, beside = one_library({"a": a, "b": b})
    a, b = real_array("a", a, bridge, beside), real_array("b", b, bridge, beside)
    rank = min(a.ndim, b.ndim) if ndim is None else options.count("ndim", ndim)
    if not 1 <= rank <= min(3, a.ndim, b.ndim):
        raise ValueError(
            f"a and b must be grids of 1 to 3 axes, not {rank}; for a batch, give their number as ndim"
        )
    shape = tuple(a.shape[-rank:])
    if tuple(b.shape[-rank:]) != shape or 0 in shape:
        raise ValueError(f"a and b must be on one grid, not empty; got {tuple(a.shape)} and {tuple(b.shape)}")
    settings, (working, result) = grid_options(shape, spacing), bridge.dtypes(a, b)
    points = bridge.cast(bridge.convert(np.indices(shape).reshape(rank, -1).T, a), working) * settings[1][1]
    a, b = (z.reshape(*z.shape[:-rank], math.prod(shape)) for z in (a, b))
    return check_samples(points, points, a, b)._replace(result_dtype=result), settings


def grid_sinkhorn(
    a: Array,
    b: Array,
    *,
    reg: float,
    spacing: float | None = None,
    rho: float | None = None,
    tol: float = 1e-4,
    max_iter: int = MAX_ITER,
    init: Transport | Array | None = None,
    method: Literal["lbfgs", "plain"] = "lbfgs",
    ndim: int | None = None,
) -> Transport:
    """As `sinkhorn`, between two non-negative arrays on one grid, for the squared distance.

    The potentials have the grid's shape. The plan, its products and the map number the cells row by row.

    Args:
        spacing: The side of a cell. By default the longest axis spans [0, 1].
        ndim: How many last axes are the grid, if the others are a batch.

    Examples:
        >>> print(f"{grid_sinkhorn([1, 0, 0], [0, 0, 1], reg=0.01).transport_cost:.2f}")
        1.00
    """
    samples, grid = _check_grids(a, b, spacing, ndim)
    return Transport(samples, (*cost_options(2, reg, rho, tol), *grid), max_iter, method, init)


def grid_sinkhorn_divergence(
    a: Array,
    b: Array,
    *,
    reg: float,
    spacing: float | None = None,
    rho: float | None = None,
    tol: float = 1e-4,
    max_iter: int = MAX_ITER,
    ndim: int | None = None,
) -> Array:
    """As `sinkhorn_divergence`, between the arrays of `grid_sinkhorn`, and differentiable in both.

    Examples:
        >>> print(f"{grid_sinkhorn_divergence([1, 1, 0], [0, 1, 1], reg=0.1):.4f}")
        0.2500
    """
    samples, grid = _check_grids(a, b, spacing, ndim)
    settings = (*cost_options(2, reg, rho, tol), *grid, ("max_iter", options.count("max_iter", max_iter)))
    return samples.result(samples.bridge.call(Job(cloud_divergence.__name__, settings, ()), samples[1:5]))
