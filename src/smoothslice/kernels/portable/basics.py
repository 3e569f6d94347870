"""Scheduling, sorting and searching."""

import contextlib
from collections.abc import Callable
from typing import Any

import numpy as np

from smoothslice.arrays.namespace import Array, as_float64, like, namespace, pick, split, to_host
from smoothslice.kernels.types import Projection

BLOCK_POINTS = 2**25  # projected points held at once
MAX_DIRECTIONS = 2**14
SINGLE_PRECISION = False  # a float32 product may be TF32 or autocast, behind our back

session = contextlib.nullcontext


def map_rows(task: Callable[[slice], Any], rows: int, length: int, cost: float) -> list[Any]:
    """Run `task` on blocks of rows. A row holds `length` numbers, each taking about `cost` nanoseconds."""
    return [task(block) for block in split(rows, BLOCK_POINTS // length)]


def map_groups(task: Callable[[slice], Any], rows: int, cost: float) -> list[Any]:
    """Run `task` on a few groups of rows, each row taking about `cost` nanoseconds."""
    return [task(slice(0, rows))]


def map_points(task: Callable[[list[slice]], Any], projection: Projection) -> list[Any]:
    """Run `task` on groups of blocks of the sample's points."""
    return [task(split(projection.sample.shape[0], BLOCK_POINTS // max(projection.directions.shape)))]


def add_noise(points: Array, seed: Array, stream: int, first_row: int, deviation: float) -> None:
    """Add normal draws in place. They come from the host, since the array API has no generator."""
    from smoothslice.kernels.cpu import noise

    draws = np.zeros(points.shape)
    noise.add_noise(draws, to_host(seed), stream, first_row, deviation)
    points += like(draws, points)


def orthonormalise(normals: Array) -> Array:
    """Rows of Haar-distributed frames, from standard normals (blocks, size, d) with size <= d.

    This is Stewart's method: row k is a uniform direction in the last d - k coordinates, sent through
    the Householder reflections of the rows before it.
    """
    xp = namespace(normals)
    frames = xp.zeros_like(normals)
    for k in reversed(range(normals.shape[1])):
        unit = normals[:, k, k:] / xp.linalg.vector_norm(normals[:, k, k:], axis=1, keepdims=True)
        mirror = xp.concat([unit[:, :1] + xp.where(unit[:, :1] < 0, -1.0, 1.0), unit[:, 1:]], axis=1)
        later = frames[:, k + 1 :, k:]
        shadow = later @ mirror[:, :, None] / xp.abs(mirror[:, :1, None])
        frames[:, k + 1 :, k:] = later - shadow * mirror[:, None, :]
        frames[:, k, k:] = unit
    return frames


def sort(points: Array, with_order: bool, from_single: bool = False) -> tuple[Array, Array | None]:
    """Sort each row, stably. May overwrite `points`.

    If they come `from_single` precision, the order may ignore digits far below it.
    """
    xp = namespace(points)
    order = xp.argsort(points, axis=1, stable=True)
    return pick(points, order), order if with_order else None


def permute(values: Array, order: Array) -> Array:
    """One row of `values` in each row's order."""
    return values[order]


def unsort(values: Array, order: Array, out: Array) -> None:
    """out[row, order[row, k]] = values[row, k]."""
    xp = namespace(values)
    out[xp.arange(values.shape[0], device=values.device)[:, None], order] = xp.astype(values, out.dtype)


def search(ascending: Array, queries: Array) -> Array:
    """For each query, how many entries of its row are at most it. The queries ascend too."""
    xp = namespace(ascending)
    size = ascending.shape[1]
    found = xp.zeros(queries.shape, dtype=xp.int64, device=queries.device)
    for bit in reversed(range(size.bit_length())):
        trial = xp.clip(found + 2**bit, max=size)
        found = xp.where(pick(ascending, trial - 1) <= queries, trial, found)
    return found


def scatter_add(values: Array, index: Array, length: int) -> Array:
    """Sums of values (rows, n, ...) by index (rows, n), as (rows, length, ...)."""
    xp = namespace(values)
    rows = values.shape[0]
    sums = xp.zeros((rows * length, *values.shape[2:]), dtype=xp.float64, device=values.device)
    flat = xp.reshape(index + xp.arange(rows, device=values.device)[:, None] * length, (-1,))
    terms = xp.reshape(as_float64(values), (-1, *values.shape[2:]))
    if xp is np:
        np.add.at(sums, flat, terms)
    else:
        sums.index_add_(0, flat, terms)
    return xp.reshape(sums, (rows, length, *values.shape[2:]))
