"""Means under the rows of a Gibbs kernel between point clouds, in float32, with no matrix stored."""

import math

import torch
import triton
import triton.language as tl

from smoothslice.arrays.namespace import Array
from smoothslice.kernels.cuda.common import Value
from smoothslice.kernels.types import Averages

_ROWS, _COLUMNS = 64, 64
_FEW_DIMENSIONS = 8  # up to here, differences are as quick as a matrix product, and exact
_PROGRAMS = 2048  # with fewer than this, the targets are shared out too
_LOG2_E = math.log2(math.e)


@triton.jit
def _tile(base: "Value", row: "Value", rows: "Value", column: "Value", columns: "Value") -> "Value":
    return tl.load(
        base + row[:, None] * columns + column[None, :],
        (row < rows)[:, None] & (column < columns)[None, :],
        0.0,
    )


@triton.jit(do_not_specialize=["n", "m", "span"])
def _average(
    x: "Value",
    y: "Value",
    x_squares: "Value",
    y_squares: "Value",
    bias: "Value",
    values: "Value",
    stats: "Value",
    means: "Value",
    n: "Value",
    m: "Value",
    width: "Value",
    span: "Value",
    sharpness: "Value",
    p: "Value",
    DIM: tl.constexpr,
    CHUNK: tl.constexpr,
    SQUARE: tl.constexpr,
    COST: tl.constexpr,
    SLOPE: tl.constexpr,
    WIDTH: tl.constexpr,
    ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
) -> None:
    """In base 2. `stats` takes each row's top exponent and three sums; `means` the sums of values."""
    i = tl.program_id(0).to(tl.int64) * ROWS + tl.arange(0, ROWS)
    part, out = tl.program_id(1).to(tl.int64), tl.program_id(2) * WIDTH + tl.arange(0, WIDTH)
    top = tl.full((ROWS,), -3e38, tl.float32)
    total, costs, pulls = tl.zeros_like(top), tl.zeros_like(top), tl.zeros_like(top)
    sums = tl.zeros((ROWS, WIDTH), tl.float32)
    own = tl.load(x_squares + i, i < n, 0.0)[:, None]
    for start in range(part * span, tl.minimum(part * span + span, m), COLUMNS):
        j = start + tl.arange(0, COLUMNS)
        squares = tl.zeros((ROWS, COLUMNS), tl.float32)
        if CHUNK == 0:
            for k in tl.static_range(DIM):
                gap = (
                    tl.load(x + i * DIM + k, i < n, 0.0)[:, None]
                    - tl.load(y + j * DIM + k, j < m, 0.0)[None, :]
                )
                squares += gap * gap
        else:
            for first in range(0, DIM, CHUNK):
                axes = first + tl.arange(0, CHUNK)
                squares = tl.dot(
                    _tile(x, i, n, axes, DIM),
                    tl.trans(_tile(y, j, m, axes, DIM)),
                    squares,
                    input_precision="tf32x3",
                )
            squares = own + tl.load(y_squares + j, j < m, 0.0)[None, :] - 2 * squares
        cost = squares if SQUARE else tl.exp2(p / 2 * tl.log2(squares))
        exponent = tl.load(bias + j, j < m, float("-inf"))[None, :] - sharpness * cost
        higher = tl.maximum(top, tl.max(exponent, 1))
        fade, plan, top = tl.exp2(top - higher), tl.exp2(exponent - higher[:, None]), higher
        total = total * fade + tl.sum(plan, 1)
        if COST:
            costs = costs * fade + tl.sum(plan * cost, 1)
        if values is not None:
            if SLOPE:
                plan = plan if SQUARE else tl.where(squares > 0, plan * cost / squares, 0.0)
                pulls = pulls * fade + tl.sum(plan, 1)
            sums = sums * fade[:, None] + tl.dot(
                plan, _tile(values, j, m, out, width), input_precision="tf32x3"
            )
    at, lead = stats + 4 * (part * n + i), i < tl.where(tl.program_id(2) == 0, n, 0)
    tl.store(at, top, lead)
    tl.store(at + 1, total, lead)
    tl.store(at + 2, costs, lead)
    tl.store(at + 3, pulls, lead)
    if values is not None:
        tl.store(
            means + (part * n + i)[:, None] * width + out[None, :],
            sums,
            (i < n)[:, None] & (out < width)[None, :],
        )


def cloud_average(
    x: Array, y: Array, p: float, bias: Array, sharpness: float, values: Array | None, cost: bool, slope: bool
) -> Averages:
    """As `Geometry.average`, with `values` or `slope` but not both."""
    (n, dim), m = x.shape, len(y)
    x, y = x.contiguous(), y.contiguous()
    values = y if slope else None if values is None else values.float().contiguous()
    width = 1 if values is None else values.shape[1]
    block = min(64, max(16, triton.next_power_of_2(width)))
    span = _COLUMNS * triton.cdiv(m, _COLUMNS * max(1, _PROGRAMS // triton.cdiv(n, _ROWS)))
    span = min(span, 2**13 * triton.cdiv(m, 2**18))  # short float32 sums lose little
    grid = (triton.cdiv(n, _ROWS), triton.cdiv(m, span), triton.cdiv(width, block))
    stats, sums = x.new_empty(grid[1], n, 4), None if values is None else x.new_empty(grid[1], n, width)
    shift = bias.max()
    _average[grid](
        x,
        y,
        x.square().sum(1),
        y.square().sum(1),
        ((bias - shift) * _LOG2_E).float(),
        values,
        stats,
        sums,
        n,
        m,
        width,
        span,
        sharpness * _LOG2_E,
        float(p),
        DIM=dim,
        CHUNK=0 if dim <= _FEW_DIMENSIONS else min(64, triton.next_power_of_2(dim)),
        SQUARE=p == 2,
        COST=cost,
        SLOPE=slope,
        WIDTH=block,
        ROWS=_ROWS,
        COLUMNS=_COLUMNS,
    )
    top, total, costs, pulls = stats.double().unbind(2)
    log_sum = torch.logsumexp(top / _LOG2_E + total.log(), 0)
    if not cost and sums is None:
        return Averages(log_sum + shift, None, None, None)
    share = (top / _LOG2_E - log_sum).exp()
    means = None if sums is None else (share[:, :, None] * sums).sum(0)
    return Averages(
        log_sum + shift,
        None if slope else means,
        (share * costs).sum(0) if cost else None,
        p * ((share * pulls).sum(0)[:, None] * x - means) if slope else None,
    )
