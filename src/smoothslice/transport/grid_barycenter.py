"""Barycenters of histograms on one regular grid."""

import math
from typing import Any

import numpy as np

from smoothslice.arrays import options
from smoothslice.arrays.errors import ConvergenceError, require_memory
from smoothslice.arrays.job import Arrays, Job, Wanted, register
from smoothslice.arrays.namespace import Array, like, namespace, pad_rows
from smoothslice.arrays.samples import check_collection, normalise_weights
from smoothslice.kernels import kernels_for
from smoothslice.transport.grid import LogConvolution
from smoothslice.transport.on_grids import grid_options

_SMALLEST_COARSE_SIDE = 12
_TINY_CELLS, _POLISH_STEPS = 256, 3000  # so small a grid is worth iterating well past tol


def grid_barycenter(
    images: Any,
    *,
    reg: float,
    weights: Array | None = None,
    debias: bool = True,
    spacing: float | None = None,
    tol: float = 1e-3,
    max_iter: int = 5000,
) -> Array:
    """The histogram of mass 1 with the least weighted sum of entropic distances to `images`.

    Args:
        images: Non-negative arrays of one shape with 1 to 3 axes, listed or stacked. Each is normalised.
        reg: The weight of the entropy, in units of the squared distance.
        weights: One non-negative number for each image, normalised. Equal by default.
        debias: Minimise Sinkhorn divergences, which keeps the result sharp. Otherwise minimise
            sum(P C) + reg sum P (log P - 1), which blurs it by about sqrt(reg / 2).
        spacing: The side of a cell. By default the longest axis spans [0, 1].
        tol: The L1 error allowed between the result and each plan's marginal.

    The result is not differentiable.

    Examples:
        >>> print(grid_barycenter([[1, 0, 0], [0, 0, 1]], reg=0.1).round(2))
        [0. 1. 0.]
    """
    bridge, arrays, weights, result = check_collection("images", images, weights)
    shape = tuple(arrays[0].shape)
    if not 1 <= len(shape) <= 3 or any(tuple(array.shape) != shape for array in arrays):
        raise ValueError(
            f"images must share one shape of 1, 2 or 3 axes; got {[tuple(array.shape) for array in arrays]}"
        )
    settings = (
        *grid_options(shape, spacing),
        ("reg", options.number("reg", reg, low=0, above=True)),
        ("debias", bool(options.choice("debias", debias, (False, True)))),
        ("tol", options.number("tol", tol, low=1e-13, high=1)),
        ("max_iter", options.count("max_iter", max_iter)),
    )
    flat = bridge.xp.stack([array.reshape(-1) for array in arrays])
    return bridge.cast(
        bridge.call(
            Job(histogram_barycenter.__name__, settings, shape, differentiable=False), (flat, weights)
        ),
        result,
    )


@register
def histogram_barycenter(
    inputs: Arrays, cotangent: None, wanted: Wanted, *, grid: tuple[int, ...], **settings: Any
) -> tuple[Array, Arrays]:
    flat, weights = inputs
    xp = namespace(flat)
    require_memory(100.0 * math.prod(flat.shape), "a barycenter of these images", "use smaller ones")
    with kernels_for(flat).session():
        shares = normalise_weights("weights", xp.ones_like(flat[:, 0]) if weights is None else weights)[0]
        images = xp.stack(
            [normalise_weights(f"the values of images[{k}]", image)[0] for k, image in enumerate(flat)]
        )
        used = shares > 0
        if settings["debias"] and int(xp.sum(used)) == 1:  # iterating would only approach it
            return xp.reshape(images[used], grid), (None, None)
        barycenter, _, error = _solve(xp.reshape(images[used], (-1, *grid)), shares[used], **settings)
    if not error <= settings["tol"]:
        raise ConvergenceError(
            f"the barycenter stopped at an error of {error:.1e}; raise reg, max_iter or tol", barycenter
        )
    return barycenter, (None, None)


def _solve(
    images: Array,
    shares: Array,
    *,
    spacing: float,
    reg: float,
    debias: bool,
    tol: float,
    max_iter: int,
    coarse: bool = False,
) -> tuple[Array, Array, float]:
    """Iterated Bregman projections with momentum, started from a coarser grid.

    Returns the barycenter, each plan's log scaling on its side, and the error. The mean of those scalings is
    zero, or with `debias` the scaling of the barycenter's plan to itself (Janati, Cuturi and Gramfort).
    """
    xp, kernels, grid = namespace(images), kernels_for(images), images.shape[1:]

    def mean(fields: Array) -> Array:
        return xp.reshape(shares @ xp.reshape(fields, (len(fields), -1)), fields.shape[1:])

    scalings = xp.zeros_like(images)
    if min(grid) >= 2 * _SMALLEST_COARSE_SIDE and 2 * spacing <= math.sqrt(reg):
        limits: dict[str, Any] = {"tol": tol * (1.5 if debias else 0.5), "max_iter": max_iter, "coarse": True}
        scalings = _solve(_halved(images), shares, spacing=2 * spacing, reg=reg, debias=debias, **limits)[1]
        if debias:  # a coarse barycenter rings from cell to cell, which the fine iteration would never see
            own, soften = mean(scalings), LogConvolution(scalings.shape[1:], 1.0, 0.7, images)
            scalings = scalings + (soften(own) - soften(0 * own) - own)
        scalings = _enlarged(scalings, grid)
    convolve, log_images = LogConvolution(grid, spacing, 1 / reg, images), xp.log(images)
    goal = tol * 1e-5 if math.prod(grid) <= _TINY_CELLS and not coarse else tol

    def reach(rows: slice) -> list[Array]:
        """What each image sends to the barycenter's cells, less the scaling there; last, its own."""
        return [
            convolve(own) if k == len(images) else convolve(log_images[k] - convolve(scalings[k]))
            for k in range(rows.start, rows.stop)
        ]

    previous, run = scalings, 0
    for step in range(max_iter):
        own = mean(scalings)
        sent = xp.stack(
            [
                part
                for block in kernels.map_rows(reach, len(images) + debias, math.prod(grid), 40)
                for part in block
            ]
        )
        marginals, sent, returned = xp.exp(scalings + sent[: len(images)]), sent[: len(images)], sent[-1]
        barycenter, common = mean(marginals), mean(sent)
        if debias:
            scale = (common - returned) / 2
            marginals = xp.concat([marginals, xp.exp(own + returned)[None]])
        error = float(
            xp.max(xp.sum(xp.reshape(xp.abs(marginals - barycenter), (len(marginals), -1)), axis=1))
        )
        if error <= (goal if step < _POLISH_STEPS else tol):
            break
        update = common - sent + (own + scale if debias else 0.0)
        # Momentum builds while the steps keep their direction where the mass is.
        advance = update - previous
        run = run + 1 if float(xp.sum(barycenter * (update - scalings) * advance)) > 0 else 0
        scalings, previous = update + max(0, run - 1) / (run + 2) * advance, update
    return barycenter, scalings, error


def _halved(images: Array) -> Array:
    xp = namespace(images)
    for _ in range(images.ndim - 1):
        images = pad_rows(images, images.shape[1] + images.shape[1] % 2, repeat=False)
        images = xp.moveaxis(images[:, ::2] + images[:, 1::2], 1, -1)
    return images


def _enlarged(fields: Array, grid: tuple[int, ...]) -> Array:
    """Onto the grid that `_halved` came from, by parabolas through three cells."""
    xp = namespace(fields)
    for size in grid:
        place = (np.arange(size) - 0.5) / 2
        middle = np.clip(np.round(place).astype(int), 1, fields.shape[1] - 2)
        u, matrix = place - middle, np.zeros((fields.shape[1], size))
        for offset, weight in ((-1, u * (u - 1) / 2), (0, 1 - u * u), (1, u * (u + 1) / 2)):
            matrix[middle + offset, np.arange(size)] = weight
        fields = xp.moveaxis(fields, 1, -1) @ like(matrix, fields)
    return fields
