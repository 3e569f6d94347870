"""From cells to lattice nodes, and back. While speculating, sizes are fixed and not read from the device."""

import torch
import triton
import triton.language as tl

from smoothslice.arrays.namespace import Array, constant, running_sum
from smoothslice.arrays.speculation import expect, speculating
from smoothslice.kernels import types
from smoothslice.kernels.cuda.common import MASS_UNITS, Value, count_at_most, tile, tiles
from smoothslice.kernels.cuda.sorting import search
from smoothslice.kernels.types import SPLINE, Cells, Lattice

_SPECULATIVE_CELLS = 1024
_SPECULATIVE_NODES = 4096
_BLOCK = 128


def runs(keys: Array) -> tuple[Array, Array]:
    label = running_sum(keys[:, 1:] != keys[:, :-1])
    count = min(keys.shape[1], _SPECULATIVE_CELLS) if speculating() else int(label[:, -1].max()) + 1
    if speculating() and count < keys.shape[1]:
        expect(label[:, -1] < count, recoverable=True)
        label = label.clamp(max=count - 1)
    return label, search(label, torch.arange(count, device=keys.device).expand(len(keys), -1))


def accumulate(label: Array, place: Array, weights: Array, count: int) -> Array:
    powers = place[:, :, None] ** torch.arange(4, device=place.device)
    units = (weights[:, :, None] * types.MASS_UNITS * powers).round().long()
    sums = units.new_zeros(len(label), count, 4).scatter_add_(1, label[:, :, None].expand_as(units), units)
    return sums.double() / sums[:, :, :1].sum(1, keepdim=True)


@triton.jit(do_not_specialize=["stride", "span", "limit"])
def _layout(
    index: "Value",
    slot: "Value",
    fits: "Value",
    count: "Value",
    stride: "Value",
    span: "Value",
    limit: "Value",
    BLOCK: tl.constexpr,
) -> None:
    row = tl.program_id(0).to(tl.int64)
    last = tl.cast(0, tl.int64)
    for start in range(0, count, BLOCK):
        cell = start + tl.arange(0, BLOCK)
        at, later = index + row * count + cell, (cell > 0) & (cell < count)
        gap = (tl.load(at, later, 0.0) - tl.load(at - 1, later, 0.0)) * stride
        nodes = tl.where((gap >= 0) & (gap < span), gap, span).to(tl.int64)
        tl.store(slot + row * count + cell, tl.minimum(last + tl.cumsum(nodes), limit), cell < count)
        last += tl.sum(nodes)
    tl.store(fits + row, last <= limit)


def layout(index: Array, stride: int, span: int) -> tuple[Array, int]:
    rows, count = index.shape
    length = min(count * span, _SPECULATIVE_NODES + span) if speculating() else count * span
    slot, fits = torch.empty_like(index, dtype=torch.int64), index.new_empty(rows, dtype=torch.bool)
    _layout[(rows,)](index.contiguous(), slot, fits, count, stride, span, length - span, BLOCK=1024)
    if not speculating():
        return slot, int(slot[:, -1].max()) + span
    expect(fits, recoverable=length < count * span)
    return slot, length


@triton.jit(do_not_specialize=["stride"])
def _share(
    moments: "Value",
    slot: "Value",
    spline: "Value",
    knots: "Value",
    count: "Value",
    size: "Value",
    stride: "Value",
    SIGNED: tl.constexpr,
    BLOCK: tl.constexpr,
) -> None:
    row, start = tile(count, BLOCK)
    cell, q = start + tl.arange(0, BLOCK)[:, None], tl.arange(0, 4)[None, :]
    share = tl.zeros((BLOCK, 4), tl.float64)
    for k in tl.static_range(4):
        share += tl.load(moments + 4 * (row * count + cell) + k, cell < count, 0.0) * tl.load(
            spline + 4 * k + q
        )
    units = (share * MASS_UNITS).to(tl.int64)
    knot = tl.load(slot + row * count + cell, cell < count, 0) + q * stride
    tl.atomic_add(knots + row * size + knot, units, units != 0 if SIGNED else units > 0, sem="relaxed")


@triton.jit(do_not_specialize=["width", "stride"])
def _filter(
    knots: "Value",
    index: "Value",
    slot: "Value",
    taps: "Value",
    position: "Value",
    mass: "Value",
    count: "Value",
    size: "Value",
    width: "Value",
    stride: "Value",
    BLOCK: tl.constexpr,
) -> None:
    row, start = tile(size, BLOCK)
    node, slots = start + tl.arange(0, BLOCK), slot + row * count
    last_knot = tl.load(slots + count - 1) + 3 * stride
    total = tl.zeros((BLOCK,), tl.float64)
    for k in range(tl.maximum(start - last_knot, 0), tl.minimum(width, start + BLOCK)):
        total += tl.load(taps + k) * tl.load(
            knots + row * size + node - k, (node >= k) & (node < size), 0
        ).to(tl.float64)
    owner = count_at_most(slots, count, node) - 1
    first = (tl.load(index + row * count + owner) - 1) * stride - width // 2
    tl.store(position + row * size + node, first + (node - tl.load(slots + owner)), node < size)
    tl.store(mass + row * size + node, total / MASS_UNITS, node < size)


def deposit(cells: Cells, slot: Array, size: int, taps: Array, stride: int, signed: bool) -> Lattice:
    rows, count = slot.shape
    knots, lattice = slot.new_zeros(rows, size), Lattice(*cells.index.new_empty(2, rows, size))
    _share[tiles(rows, count, _BLOCK)](
        cells.moments.contiguous(),
        slot,
        constant(SPLINE, slot),
        knots,
        count,
        size,
        stride,
        SIGNED=signed,
        BLOCK=_BLOCK,
    )
    _filter[tiles(rows, size, _BLOCK)](
        knots,
        cells.index.contiguous(),
        slot,
        constant(taps, slot),
        *lattice,
        count,
        size,
        len(taps),
        stride,
        BLOCK=_BLOCK,
    )
    return lattice


@triton.jit(do_not_specialize=["width", "stride"])
def _read(
    values: "Value",
    slot: "Value",
    taps: "Value",
    spline: "Value",
    cubics: "Value",
    count: "Value",
    size: "Value",
    width: "Value",
    stride: "Value",
    BLOCK: tl.constexpr,
) -> None:
    row, start = tile(count, BLOCK)
    cell, q, slots = start + tl.arange(0, BLOCK)[:, None], tl.arange(0, 4)[None, :], slot + row * count
    knots = tl.zeros((BLOCK, 4), tl.float64)
    if tl.load(slots + start) == tl.load(
        slots + count - 1
    ):  # a block of padding: one cell, its taps in parallel
        first = values + row * size + tl.load(slots + start) + q * stride
        for base in range(0, width, BLOCK):
            k = base + tl.arange(0, BLOCK)[:, None]
            knots += tl.sum(tl.load(taps + k, k < width, 0.0) * tl.load(first + k, k < width, 0.0), 0)[
                None, :
            ]
    else:
        firsts = values + row * size + tl.load(slots + cell, cell < count, 0) + q * stride
        for tap in range(width):
            knots += tl.load(taps + tap) * tl.load(firsts + tap)
    for power in tl.static_range(4):
        coefficient = tl.sum(knots * tl.load(spline + 4 * power + q), 1)[:, None]
        tl.store(cubics + 4 * (row * count + cell) + power, coefficient, cell < count)


def read(values: Array, slot: Array, taps: Array, stride: int) -> Array:
    rows, count = slot.shape
    cubics = values.new_empty(rows, count, 4)
    _read[tiles(rows, count, 64)](
        values.contiguous(),
        slot,
        constant(taps, slot),
        constant(SPLINE, slot),
        cubics,
        count,
        values.shape[1],
        len(taps),
        stride,
        BLOCK=64,
    )
    return cubics
