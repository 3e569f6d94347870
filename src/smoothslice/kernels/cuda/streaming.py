"""Spread a sample into cells, and gather from them, without holding or sorting its slices.

Each row has a hash table of cells, and several copies of their sums, so that atomic additions seldom meet.
"""

from collections.abc import Callable

import torch
import triton
import triton.language as tl

from smoothslice.arrays.namespace import Array
from smoothslice.arrays.speculation import expect, speculating
from smoothslice.kernels.cuda.common import MASS_UNITS, Value, bits, count_at_most, from_bits, tile, tiles
from smoothslice.kernels.portable import map_points
from smoothslice.kernels.types import Cells, Projection

_SLOTS = {True: 1024, False: 8192}  # by whether this is the first, speculative try
_POINTS_PER_COPY = 2**14
_MOST_ENTRIES = 2**22
_BLOCK = 512
_ORIGIN = tl.constexpr(2**48)  # keys are cells plus this, so that 0 can mean an empty slot
_MOST_PROBES = tl.constexpr(64)


@triton.jit
def _locate(points: "Value", step: "Value", row: "Value", column: "Value", size: "Value") -> "Value":
    position = tl.load(points + row * size + column, column < size, 0.0) * (1 / tl.load(step + row))
    cell = tl.floor(position)
    return cell, position - cell


@triton.jit(do_not_specialize=["copies", "uniform"])
def _spread(
    points: "Value",
    weights: "Value",
    uniform: "Value",
    step: "Value",
    keys: "Value",
    sums: "Value",
    failed: "Value",
    size: "Value",
    copies: "Value",
    SLOTS: tl.constexpr,
    BLOCK: tl.constexpr,
) -> None:
    row, start = tile(size, BLOCK)
    column = start + tl.arange(0, BLOCK)
    cell, place = _locate(points, step, row, column, size)
    near = tl.abs(cell) < _ORIGIN
    key = tl.where(near, cell, 0.0).to(tl.int64) + _ORIGIN
    table, slot = keys + row * SLOTS, key & (SLOTS - 1)
    missing = (column < size) & ((tl.load(table + slot) != key) | ~near)
    probes = 0
    while (tl.max(missing.to(tl.int32)) > 0) & (probes < _MOST_PROBES):
        # Lanes that have their slot already compare with a key that no slot holds.
        found = tl.atomic_cas(table + slot, tl.where(missing & near, 0, -1).to(tl.int64), key, sem="relaxed")
        missing &= ~near | ((found != 0) & (found != key))
        slot = tl.where(missing, (slot + (((key * 0x2545F4914F6CDD1D) >> 40) | 1)) & (SLOTS - 1), slot)
        probes += 1
    tl.store(failed, 1, probes == _MOST_PROBES)

    if weights is None:
        mass = from_bits(uniform) * MASS_UNITS + 0 * place
    else:
        mass = tl.load(weights + column, column < size, 0.0) * MASS_UNITS
    power, u = tl.arange(0, 4)[None, :], place[:, None]
    terms = mass[:, None] * tl.where(power & 1 > 0, u, 1.0) * tl.where(power & 2 > 0, u * u, 1.0)
    entry = (row * copies + start // BLOCK % copies) * SLOTS + slot
    live = (column < size) & ~missing
    tl.atomic_add(sums + 4 * entry[:, None] + power, (terms + 0.5).to(tl.int64), live[:, None], sem="relaxed")


@triton.jit(do_not_specialize=["copies"])
def _collect(
    keys: "Value", sums: "Value", index: "Value", moments: "Value", copies: "Value", SLOTS: tl.constexpr
) -> None:
    row, lane, power = tl.program_id(0).to(tl.int64), tl.arange(0, SLOTS), tl.arange(0, 4)[None, :]
    key = tl.load(keys + row * SLOTS + lane)
    highest = tl.max(key)
    words = tl.sort(tl.where(key > 0, key, highest + 1) * SLOTS + lane)
    key, slot = words // SLOTS, words % SLOTS
    total = tl.zeros((SLOTS, 4), tl.int64)
    for copy in range(copies):
        total += tl.load(
            sums + 4 * ((row * copies + copy) * SLOTS + slot[:, None]) + power, key[:, None] <= highest, 0
        )
    # Rounding each weight leaves the total a little off, and by different amounts for the two samples.
    mass = tl.sum(tl.where(power == 0, total, 0)).to(tl.float64)
    tl.store(index + row * SLOTS + lane, (tl.minimum(key, highest) - _ORIGIN).to(tl.float64))
    tl.store(moments + 4 * (row * SLOTS + lane[:, None]) + power, total.to(tl.float64) / mass)


def spread(projection: Projection, step: Array, expected: float) -> Cells | None:
    rows, size, weights = len(step), len(projection.sample), projection.weights
    slots = min(_SLOTS[speculating()], max(16, triton.next_power_of_2(2 * size)))
    copies = max(1, min(size // _POINTS_PER_COPY, _MOST_ENTRIES // (rows * slots)))
    cleared = step.new_zeros(rows * slots * (4 * copies + 1) + 1, dtype=torch.int64)
    sums, keys, failed = cleared.split([4 * copies * rows * slots, rows * slots, 1])

    def fill(blocks: list[slice]) -> None:
        for block in blocks:
            points, part = projection.block(block), None if weights is None else weights[block]
            _spread[tiles(*points.shape, _BLOCK)](
                points,
                part,
                bits(1 / size),
                step,
                keys,
                sums,
                failed,
                points.shape[1],
                copies,
                SLOTS=slots,
                BLOCK=_BLOCK,
            )

    map_points(fill, projection)
    if not expect(failed == 0, recoverable=True):
        return None
    cells = Cells(step.new_empty(rows, slots), step.new_empty(rows, slots, 4))
    _collect[(rows,)](keys, sums, *cells, copies, SLOTS=slots, num_warps=min(16, max(1, slots // 128)))
    return cells


@triton.jit
def _gather(
    points: "Value",
    step: "Value",
    index: "Value",
    heaviest: "Value",
    cubics: "Value",
    out: "Value",
    size: "Value",
    count: "Value",
    BLOCK: tl.constexpr,
) -> None:
    row, start = tile(size, BLOCK)
    column = start + tl.arange(0, BLOCK)
    cell, u = _locate(points, step, row, column, size)
    cells, anchor = index + row * count, tl.load(heaviest + row)
    # Around the heaviest cell there are no gaps, so most points need no search.
    offset = cell - tl.load(cells + anchor) + anchor
    rank = tl.where((offset >= 0) & (offset < count), offset, 0.0).to(tl.int32)
    if tl.max(((column < size) & (tl.load(cells + rank) != cell)).to(tl.int32)) > 0:
        rank = tl.maximum(count_at_most(cells, count, cell) - 1, 0)
    cubic = cubics + 4 * (row * count + rank)
    value = tl.load(cubic) + u * (tl.load(cubic + 1) + u * (tl.load(cubic + 2) + u * tl.load(cubic + 3)))
    tl.store(out + row * size + column, value, column < size)


def gather(projection: Projection, step: Array, cells: Cells, cubics: Array) -> Callable[[slice], Array]:
    heaviest, cubics = cells.moments[:, :, 0].argmax(1), cubics.contiguous()

    def at(block: slice) -> Array:
        points = projection.block(block)
        out = torch.empty_like(points)
        _gather[tiles(*points.shape, _BLOCK)](
            points, step, cells.index, heaviest, cubics, out, points.shape[1], cubics.shape[1], BLOCK=_BLOCK
        )
        return out

    return at
