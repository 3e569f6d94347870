"""One half-step of Sinkhorn's algorithm between atoms on the line, visiting only the plan's band."""

import torch
import triton
import triton.language as tl

from smoothslice.arrays.namespace import Array
from smoothslice.kernels import types
from smoothslice.kernels.cuda.common import Value, bits, cost_and_slope, from_bits, tile, tiles
from smoothslice.kernels.types import SoftMin

_DEPTH = tl.constexpr(types.SOFTMIN_DEPTH)
_BLOCK, _SCAN = 32, tl.constexpr(256)


@triton.jit
def _scores(gap: "Value", bias: "Value", self_cost: "Value", p: "Value", SQUARE: tl.constexpr) -> "Value":
    cost, slope = cost_and_slope(gap, from_bits(p), SQUARE)
    return bias - tl.where(gap == 0, self_cost, cost), slope


@triton.jit
def _band(
    point: "Value",
    t: "Value",
    h: "Value",
    m: "Value",
    scale: "Value",
    own: "Value",
    p: "Value",
    SQUARE: tl.constexpr,
) -> "Value":
    """The first target that one source reaches, and one past the last."""
    lane = tl.arange(0, _SCAN)
    best = tl.full((_SCAN,), float("-inf"), tl.float64)
    for first in range(0, m, _SCAN):
        j = first + lane
        gap, bias = point - tl.load(t + j, j < m, 0.0), tl.load(h + j, j < m, float("-inf"))
        best = tl.maximum(best, _scores(gap, bias, own, p, SQUARE)[0])
    cutoff = tl.max(best) - _DEPTH * scale
    low, high = tl.full((_SCAN,), 2**30, tl.int32), tl.zeros((_SCAN,), tl.int32)
    for first in range(0, m, _SCAN):
        j = first + lane
        gap, bias = point - tl.load(t + j, j < m, 0.0), tl.load(h + j, j < m, float("-inf"))
        reached = _scores(gap, bias, own, p, SQUARE)[0] >= cutoff
        low, high = tl.where(reached, tl.minimum(low, j), low), tl.where(reached, j + 1, high)
    return tl.min(low), tl.max(high)


@triton.jit(do_not_specialize=["n", "m", "p"])
def _rows(
    s: "Value",
    t: "Value",
    h: "Value",
    reg: "Value",
    self_cost: "Value",
    out: "Value",
    bands: "Value",
    n: "Value",
    m: "Value",
    p: "Value",
    SQUARE: tl.constexpr,
    BLOCK: tl.constexpr,
) -> None:
    """Five results for each source: its best score, the plan's total, f, f' and the mean gap."""
    row, start = tile(n, BLOCK)
    i, lane = start + tl.arange(0, BLOCK), tl.arange(0, BLOCK)[None, :]
    point = tl.load(s + row * n + tl.minimum(i, n - 1))[:, None]
    scale, own = tl.load(reg + row), tl.load(self_cost + row)
    # For a convex cost both edges of the band ascend, so the tile's two ends bound it.
    low = _band(tl.min(point), t + row * m, h + row * m, m, scale, own, p, SQUARE)[0]
    high = _band(tl.max(point), t + row * m, h + row * m, m, scale, own, p, SQUARE)[1]
    count = tl.cdiv(n, BLOCK)
    tl.store(bands + 2 * row * count + start // BLOCK, low)
    tl.store(bands + (2 * row + 1) * count + start // BLOCK, high)
    best = tl.full((BLOCK, BLOCK), float("-inf"), tl.float64)
    for first in range(low, high, BLOCK):
        at, live = row * m + first + lane, first + lane < m
        score, _ = _scores(
            point - tl.load(t + at, live, 0.0), tl.load(h + at, live, float("-inf")), own, p, SQUARE
        )
        best = tl.maximum(best, score)
    top = tl.max(best, 1)
    total, slopes, gaps = tl.zeros_like(best), tl.zeros_like(best), tl.zeros_like(best)
    for first in range(low, high, BLOCK):
        at, live = row * m + first + lane, first + lane < m
        gap = point - tl.load(t + at, live, 0.0)
        score, slope = _scores(gap, tl.load(h + at, live, float("-inf")), own, p, SQUARE)
        plan = tl.exp((score - top[:, None]) * (1 / scale))
        total, slopes, gaps = total + plan, slopes + plan * slope, gaps + plan * gap
    mass, results, inside = tl.sum(total, 1), out + 5 * row * n + i, i < n
    tl.store(results, top, inside)
    tl.store(results + n, mass, inside)
    tl.store(results + 2 * n, -(top + scale * tl.log(mass)), inside)
    tl.store(results + 3 * n, tl.sum(slopes, 1) / mass, inside)
    tl.store(results + 4 * n, tl.sum(gaps, 1) / mass, inside)


@triton.jit(do_not_specialize=["n", "m", "p"])
def _columns(
    s: "Value",
    a: "Value",
    t: "Value",
    h: "Value",
    reg: "Value",
    self_cost: "Value",
    rows: "Value",
    bands: "Value",
    out: "Value",
    n: "Value",
    m: "Value",
    p: "Value",
    SQUARE: tl.constexpr,
    BLOCK: tl.constexpr,
) -> None:
    row, start = tile(m, BLOCK)
    j, lane = start + tl.arange(0, BLOCK), tl.arange(0, BLOCK)[None, :]
    target = tl.load(t + row * m + j, j < m, 0.0)[:, None]
    bias = tl.load(h + row * m + j, j < m, float("-inf"))[:, None]
    scale, own = tl.load(reg + row), tl.load(self_cost + row)
    marginal, drift = tl.zeros((BLOCK, BLOCK), tl.float64), tl.zeros((BLOCK, BLOCK), tl.float64)
    count = tl.cdiv(n, BLOCK)
    for number in range(count):
        low, high = tl.load(bands + 2 * row * count + number), tl.load(bands + (2 * row + 1) * count + number)
        if (low < start + BLOCK) & (high > start):
            first = number * BLOCK
            i = tl.minimum(first + lane, n - 1)
            results, gap = rows + 5 * row * n + i, tl.load(s + row * n + i) - target
            exponent = (_scores(gap, bias, own, p, SQUARE)[0] - tl.load(results)) * (1 / scale)
            plan = tl.exp(exponent) * (tl.load(a + row * n + i, first + lane < n, 0.0) / tl.load(results + n))
            marginal, drift = marginal + plan, drift + plan * (tl.load(results + 4 * n) - gap)
    tl.store(out + 2 * row * m + j, tl.sum(marginal, 1), j < m)
    tl.store(out + (2 * row + 1) * m + j, tl.sum(drift, 1), j < m)


def softmin(
    s: Array, a: Array, t: Array, h: Array, reg: Array, p: float, self_cost: Array, active: Array
) -> SoftMin:
    s, a, t, h, reg, self_cost = (array.contiguous() for array in (s, a, t, h, reg, self_cost))
    (count, n), m = s.shape, t.shape[1]
    rows, columns = s.new_empty(count, 5, n), s.new_empty(count, 2, m)
    bands = s.new_empty(count, 2, triton.cdiv(n, _BLOCK), dtype=torch.int32)
    shared = (t, h, reg, self_cost, rows, bands)
    _rows[tiles(count, n, _BLOCK)](s, *shared, n, m, bits(p), SQUARE=p == 2, BLOCK=_BLOCK)
    _columns[tiles(count, m, _BLOCK)](s, a, *shared, columns, n, m, bits(p), SQUARE=p == 2, BLOCK=_BLOCK)
    return SoftMin(rows[:, 2], rows[:, 3], columns[:, 0], columns[:, 1])
