"""A merge sort of words that hold the leading bits of a point above its index."""

import torch
import triton
import triton.language as tl

from smoothslice.arrays.namespace import Array
from smoothslice.kernels.cuda.common import Value, tile, tiles

TILE = 2048
_LAST = tl.constexpr(2**63 - 1)
# The index takes its bits from the key: these leave 40 bits of mantissa, and 28 where float32 data allow it.
_MOST_INDEX_BITS = {False: 12, True: 24}


@triton.jit
def _finish(
    words: "Value",
    column: "Value",
    row: "Value",
    size: "Value",
    points: "Value",
    out: "Value",
    order: "Value",
    index_bits: "Value",
    LAST: tl.constexpr,
) -> None:
    """Store the words, or after the last pass the points and the order that they stand for."""
    live, at = column < size, row * size + column
    if LAST:
        index = words & ((tl.cast(1, tl.int64) << index_bits) - 1)
        tl.store(out + at, tl.load(points + row * size + index, live).to(tl.int64, bitcast=True), live)
        if order is not None:
            tl.store(order + at, index.to(tl.int32), live)
    else:
        tl.store(out + at, words, live)


@triton.jit(do_not_specialize=["index_bits"])
def _sort_tiles(
    points: "Value",
    out: "Value",
    order: "Value",
    size: "Value",
    index_bits: "Value",
    BLOCK: tl.constexpr,
    LAST: tl.constexpr,
) -> None:
    row, start = tile(size, BLOCK)
    column = start + tl.arange(0, BLOCK)
    raw = tl.load(points + row * size + column, column < size, 0.0).to(tl.int64, bitcast=True)
    key = (raw & _LAST) >> index_bits
    words = tl.where(column < size, (tl.where(raw < 0, -key, key) << index_bits) | column, _LAST)
    _finish(tl.sort(words), column, row, size, points, out, order, index_bits, LAST)


@triton.jit
def _pair(start: "Value", run: "Value", size: "Value") -> "Value":
    """Where the two runs that merge into `start` begin, and their lengths."""
    base = start // (2 * run) * (2 * run)
    left = tl.minimum(run, size - base)
    return base, left, tl.minimum(run, size - base - left)


@triton.jit(do_not_specialize=["size", "run", "count"])
def _partition(
    words: "Value",
    taken: "Value",
    size: "Value",
    run: "Value",
    count: "Value",
    TILE: tl.constexpr,
    BLOCK: tl.constexpr,
) -> None:
    """For each tile of the output, how many words before it come from the left run."""
    number = tl.program_id(0).to(tl.int64) * BLOCK + tl.arange(0, BLOCK)
    live, per_row = number < count, tl.cdiv(size, TILE)
    start = number % per_row * TILE
    base, left, right = _pair(start, run, size)
    first, rank = words + number // per_row * size + base, start - base
    low, high = tl.maximum(rank - right, 0), tl.minimum(rank, left)
    span = run
    while span > 0:
        middle, open_ = (low + high) // 2, live & (low < high)
        before = tl.load(first + middle, open_) < tl.load(first + left + rank - 1 - middle, open_)
        low, high = tl.where(open_ & before, middle + 1, low), tl.where(open_ & ~before, middle, high)
        span //= 2
    tl.store(taken + number, low, live)


@triton.jit(do_not_specialize=["run", "index_bits"])
def _merge(
    words: "Value",
    taken: "Value",
    points: "Value",
    out: "Value",
    order: "Value",
    size: "Value",
    run: "Value",
    index_bits: "Value",
    BLOCK: tl.constexpr,
    LAST: tl.constexpr,
) -> None:
    row, start = tile(size, BLOCK)
    base, left, right = _pair(start, run, size)
    rank, end = start - base, tl.minimum(start - base + BLOCK, left + right)
    from_left = tl.load(taken + tl.program_id(0))
    to_left = tl.load(taken + tl.program_id(0) + 1, end < left + right, left)
    # The left part ascending and the right part descending make a bitonic sequence.
    lane = tl.arange(0, BLOCK)
    lefts = (to_left - from_left).to(tl.int32)
    rights = (end - rank).to(tl.int32) - lefts
    place = tl.where(lane < lefts, from_left + lane, left + rank - from_left + (BLOCK - 1 - lane))
    mixed = tl.load(words + row * size + base + place, (lane < lefts) | (lane >= BLOCK - rights), _LAST)
    _finish(tl.bitonic_merge(mixed), start + lane, row, size, points, out, order, index_bits, LAST)


def sort(points: Array, with_order: bool, from_single: bool = False) -> tuple[Array, Array | None]:
    rows, size = points.shape
    index_bits = max(1, (size - 1).bit_length())
    if index_bits > _MOST_INDEX_BITS[from_single]:
        return torch.sort(points, stable=True)
    points = points.contiguous()
    words = torch.empty_like(points, dtype=torch.int64)
    order = torch.empty_like(points, dtype=torch.int32) if with_order else None
    run = min(2**index_bits, TILE)
    grid, warps = tiles(rows, size, run), max(1, run // 512)
    _sort_tiles[grid](points, words, order, size, index_bits, BLOCK=run, LAST=run >= size, num_warps=warps)
    while run < size:
        merged, taken = torch.empty_like(words), words.new_empty(grid)
        _partition[(triton.cdiv(grid[0], 128),)](words, taken, size, run, grid[0], TILE=TILE, BLOCK=128)
        _merge[grid](
            words,
            taken,
            points,
            merged,
            order,
            size,
            run,
            index_bits,
            BLOCK=TILE,
            LAST=2 * run >= size,
            num_warps=warps,
        )
        words, run = merged, 2 * run
    return words.view(torch.float64), order


@triton.jit
def _unsort(values: "Value", order: "Value", out: "Value", size: "Value", BLOCK: tl.constexpr) -> None:
    row, start = tile(size, BLOCK)
    column = start + tl.arange(0, BLOCK)
    live, at = column < size, row * size + column
    tl.store(out + row * size + tl.load(order + at, live, 0), tl.load(values + at, live), live)


def unsort(values: Array, order: Array, out: Array) -> None:
    _unsort[tiles(*values.shape, 1024)](
        values.contiguous(), order.contiguous(), out, values.shape[1], BLOCK=1024
    )


def search(ascending: Array, queries: Array) -> Array:
    return torch.searchsorted(ascending.contiguous(), queries.contiguous(), right=True)
