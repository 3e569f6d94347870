"""Make a sketch, from rows in memory, on disk, or spread over a Dask cluster."""

import dataclasses
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from smoothslice.arrays import options
from smoothslice.arrays.errors import require_extra, require_memory
from smoothslice.arrays.namespace import Array, pad_rows, split
from smoothslice.arrays.samples import check_finite, check_samples, normalise_weights
from smoothslice.kernels import kernels_for
from smoothslice.kernels.types import Cells, NotFinite, Projection
from smoothslice.line.measures import Sorted, Variation
from smoothslice.sliced.chunks import blocks, dask_blocks, is_dask, on_host, peek
from smoothslice.sliced.directions import default_kind, normalise, random_directions
from smoothslice.sliced.request import LEAST_TOL, check_directions
from smoothslice.sliced.sketch import Sketch
from smoothslice.sliced.stand_in import StandIn

_SORTED_POINTS = 2**22
_DIRECTIONS_AT_ONCE = 32  # whose cells stay in the cache


def sketch(
    x: Any,
    *,
    sigma: float | None = None,
    directions: int | Array | None = None,
    rng: Any = None,
    weights: Array | None = None,
    tol: float | None = None,
    like: StandIn | None = None,
) -> Sketch:
    """Summarise a sample in one pass, for use in its place in the sliced divergences. This is not private.

    Args:
        x: An array (n, d) or (n,), a memory map, an iterable of such chunks, or a Dask array or frame.
        sigma: The smoothing, above 0.
        directions: A count, 128 by default, or an (L, d) array.
        rng: Draws the directions, as in `sliced_wasserstein`.
        weights: One for each row. They are not normalised, so that sketches add as their rows would.
        tol: The least tolerance that the sketch can serve, 1e-4 by default.
        like: A sketch or a release, whose sigma, directions and tol to use.

    Examples:
        >>> from smoothslice import sliced_wasserstein
        >>> x = np.random.default_rng(0).normal(size=(1000, 4))
        >>> first = sketch(x[:300], sigma=1.0, rng=0)
        >>> print(f"{sliced_wasserstein(first + sketch(x[300:], like=first), x + 3):.3f}")
        9.000
    """
    if like is not None:
        if not isinstance(like, StandIn):
            raise TypeError(f"like must be a sketch or a release, not {type(like).__name__}")
        like.require_settings(sigma, directions)
        sigma = like.sigma
        if tol is None and like.tol:  # a release has none
            tol = like.tol
    elif sigma is None:
        raise TypeError("sketch needs sigma, or like= another sketch")
    sigma = options.number("sigma", sigma, low=0, above=True)
    tol = options.number("tol", 1e-4 if tol is None else tol, low=LEAST_TOL, high=0.1)

    x, dim = peek(x)
    if isinstance(like, Sketch) and like.tol == tol:
        total = like.emptied()
    else:
        chosen = (
            like.directions if like else unit_directions(128 if directions is None else directions, dim, rng)
        )
        total = Sketch.empty(sigma, chosen, tol)
    total = _add_on_dask(total, x, weights) if is_dask(x) else _add_chunks(total, x, weights)
    if not total.weight and like is None:
        raise ValueError("x is empty: it has no rows of positive weight")
    return total


def unit_directions(directions: Any, dim: int, rng: Any) -> Array:
    """Those that the sliced divergences would use, in NumPy."""
    if dim == 0:
        raise ValueError("x is empty: it has no rows, or no columns")
    row = np.zeros((1, dim))
    if getattr(directions, "ndim", 0):
        directions = on_host("directions", directions)
    given, count = check_directions(directions, check_samples(row, row, None, None))
    if given is None:
        given = on_host("directions", random_directions(count, dim, kind=default_kind(dim), rng=rng))
    return normalise(given)[0]


def _add_chunks(total: Sketch, x: Any, weights: Any) -> Sketch:
    if weights is not None and (weights := on_host("weights", weights)).ndim != 1:
        raise _wrong_weights(weights)
    for block in blocks(x):
        if block.shape[1] != total.directions.shape[1]:
            raise ValueError(
                f"x has {block.shape[1]} columns, but the sketch has {total.directions.shape[1]}"
            )
        own = None if weights is None else weights[total.count :][: len(block)]
        if own is not None and len(own) < len(block):
            raise _wrong_weights(weights)
        total = add_rows(total, block, own)
    if weights is not None and len(weights) != total.count:
        raise _wrong_weights(weights)
    return total


def _wrong_weights(weights: Any) -> ValueError:
    return ValueError(f"weights must have one entry for each row of x; its shape is {np.shape(weights)}")


def add_rows(total: Sketch, rows: Array, weights: Array | None = None, columns: Any = slice(None)) -> Sketch:
    """The sketch with these rows too. They hold the given `columns`, and are zero in the others."""
    count, directions = total.count + len(rows), np.ascontiguousarray(total.directions[:, columns])
    if weights is not None:
        weights = weights.astype(float)
        if weights.any():
            normalise_weights("weights", weights)  # checks them
        check_finite("x", rows[weights == 0])
        rows, weights = rows[weights > 0], weights[weights > 0]
    with kernels_for(rows).session():
        done, pilot = 0, int(16 / total.tol**0.5)
        while done < len(rows):
            # The first few rows are sorted, and show how wide the cells must be.
            settled = total.count >= pilot
            piece = slice(done, len(rows) if settled else done + pilot)
            projected = rows[piece], None if weights is None else weights[piece], directions
            try:
                part = _streamed(total, *projected) if settled else None
                total = total + part if part else _add_sorted(total, *projected)
            except NotFinite:
                check_finite(
                    f"x, after its first {count - len(rows):,} rows," if count > len(rows) else "x", rows
                )
                raise ValueError("x has values too large to square in float64; rescale them") from None
            done = piece.stop
    return dataclasses.replace(total, count=count)


def _part(total: Sketch, cells: Cells, size: int, weights: Array | None) -> Sketch:
    weight, squared = (size, size) if weights is None else (weights.sum(), weights @ weights)
    if not 0 < squared < np.inf:
        raise ValueError("weights are too large or too small to square in float64; rescale them")
    cells = Cells(cells.index, cells.moments * (size if weights is None else 1))
    return dataclasses.replace(
        total, cells=cells, count=size, weight=float(weight), squared_weight=float(squared)
    )


def _streamed(total: Sketch, rows: Array, weights: Array | None, directions: Array) -> Sketch | None:
    """The sketch of these rows, in the cells of `total`. None if they need too many."""
    groups, kernels, found = split(len(directions), _DIRECTIONS_AT_ONCE), kernels_for(rows), []
    for group in groups:
        step = np.full(group.stop - group.start, total.step)
        found.append(
            kernels.spread(
                Projection(rows, weights, None, directions[group]), step, total.cells.index.shape[1]
            )
        )
        if found[-1] is None:
            return None
    length = max(cells.index.shape[1] for cells in found)
    index, moments = (
        np.concatenate([pad_rows(c[k], length, repeat=k == 0) for c in found]) for k in range(2)
    )
    return _part(total, Cells(index, moments), len(rows), weights)


def _add_sorted(total: Sketch, rows: Array, weights: Array | None, directions: Array) -> Sketch:
    kernels = kernels_for(rows)
    for piece in split(len(rows), max(_SORTED_POINTS // len(directions), total.cells.index.shape[1])):
        size = piece.stop - piece.start
        require_memory(
            250.0 * len(directions) * (size + total.cells.index.shape[1]), "this sketch", "raise sigma or tol"
        )
        own = None if weights is None else weights[piece]
        points = Projection(rows, None, None, directions).block(piece)
        points, order = kernels.sort(points, own is not None)
        total = total.widened(total.doublings_for(points * (1 / total.step)))
        measure = Sorted(
            kernels, points, None if own is None else kernels.permute(own, order), Variation(0, 0)
        )
        total += _part(total, measure.spread(np.full(len(points), total.step)).cells, size, own)
    return total


def _add_on_dask(total: Sketch, x: Any, weights: Any) -> Sketch:
    import dask.array

    x = dask_blocks(x, lengths=weights is not None)
    weights = dask_blocks(weights, lengths=True)[:, 0] if hasattr(weights, "to_dask_array") else weights
    parts = x.to_delayed()[:, 0]
    if weights is not None and np.shape(weights) != x.shape[:1]:
        raise _wrong_weights(weights)
    shares = (
        [None] * len(parts)
        if weights is None
        else dask.array.asarray(weights).rechunk(x.chunks[:1]).to_delayed()
    )
    return sum_on_dask(_add_chunks, total, list(zip(parts, shares, strict=True)))


def sum_on_dask(task: Callable[..., Any], common: Any, arguments: Sequence[tuple[Any, ...]]) -> Any:
    """The sum of task(common, *each), in a fixed order, so that running a task again changes nothing."""
    with require_extra("dask"):
        from dask import delayed

    common = delayed([common], traverse=False)[0]
    level = [delayed(task)(common, *each) for each in arguments]
    while len(level) > 1:
        level = [
            delayed(operator.add)(*level[k : k + 2]) if level[k + 1 :] else level[k]
            for k in range(0, len(level), 2)
        ]
    return level[0].compute()
