"""From points to cells to lattice nodes, and back."""

import numpy as np

from smoothslice.arrays.namespace import Array
from smoothslice.kernels.cpu.jit import add_moments, exact, fast
from smoothslice.kernels.types import SPLINE, Cells, Lattice

_SHORT_FILTER = 32  # below this, loops vectorise along the lattice rather than along the taps


@exact
def runs(keys: Array) -> tuple[Array, Array]:
    rows, size = keys.shape
    label = np.empty((rows, size), np.int64)
    most = 0
    for row in range(rows):
        source, target, run = keys[row], label[row], 0
        previous = source[0]
        for k in range(size):
            run += source[k] != previous
            target[k], previous = run, source[k]
        most = max(most, run + 1)
    ends = np.full((rows, most), size, np.int64)
    for row in range(rows):
        for k in range(size):
            ends[row, np.uint64(label[row, k])] = k + 1
    return label, ends


@exact
def accumulate(label: Array, place: Array, weights: Array, count: int) -> Array:
    moments = np.zeros((len(label), count, 4))
    for row in range(len(label)):
        sums = moments[row]
        for k in range(label.shape[1]):
            add_moments(sums, label[row, k], place[row, k], weights[row, k])
    return moments


@fast
def evaluate(label: Array, place: Array, cubics: Array) -> Array:
    values = np.empty(place.shape)
    for row in range(len(label)):
        table = cubics[row]
        for k in range(label.shape[1]):
            cell, u = np.uint64(label[row, k]), place[row, k]
            values[row, k] = table[cell, 0] + u * (table[cell, 1] + u * (table[cell, 2] + u * table[cell, 3]))
    return values


@exact
def layout(index: Array, stride: int, span: int) -> tuple[Array, int]:
    slot = np.empty(index.shape, np.int64)
    last = 0
    for row in range(len(index)):
        start = slot[row, 0] = 0
        for cell in range(1, index.shape[1]):
            gap = (index[row, cell] - index[row, cell - 1]) * stride
            start += np.int64(gap if gap < span else span)
            slot[row, cell] = start
        last = max(last, start)
    return slot, last + span


@exact
def _share(
    index: Array,
    moments: Array,
    slot: Array,
    stride: int,
    lead: int,
    floor: float,
    knots: Array,
    position: Array,
) -> None:
    """One row's knots and positions. Without fused products, so that equal cells of x and y cancel."""
    for cell in range(len(slot)):
        start = np.uint64(slot[cell])
        for q in range(4):
            share = 0.0
            for k in range(4):
                share += moments[cell, k] * SPLINE[k, q]
            knots[start + np.uint64(q * stride)] += share if share > floor else floor
        first = (index[cell] - 1) * stride - lead
        for k in range((slot[cell + 1] if cell + 1 < len(slot) else len(position)) - slot[cell]):
            position[start + np.uint64(k)] = first + k


@fast
def _deposit(
    index: Array, moments: Array, slot: Array, size: int, taps: Array, stride: int, floor: float
) -> tuple[Array, Array]:
    position, mass = np.empty((len(slot), size)), np.zeros((len(slot), size))
    knots = np.zeros(size)
    for row in range(len(slot)):
        _share(index[row], moments[row], slot[row], stride, len(taps) // 2, floor, knots, position[row])
        masses, used = mass[row], slot[row, -1] + 3 * stride + 1
        if len(taps) < _SHORT_FILTER:
            for k in range(len(taps)):
                tap = taps[k]
                for knot in range(used):
                    masses[np.uint64(knot + k)] += tap * knots[np.uint64(knot)]
        else:
            for knot in range(used):
                weight = knots[knot]
                if weight != 0:
                    for k in range(len(taps)):
                        masses[np.uint64(knot + k)] += weight * taps[k]
        for knot in range(used):
            knots[knot] = 0
    return position, mass


def deposit(cells: Cells, slot: Array, size: int, taps: Array, stride: int, signed: bool) -> Lattice:
    return Lattice(*_deposit(*cells, slot, size, taps, stride, -np.inf if signed else 0.0))


@fast
def read(values: Array, slot: Array, taps: Array, stride: int) -> Array:
    rows, count = slot.shape
    cubics = np.empty((rows, count, 4))
    knots = np.empty(values.shape[1])
    for row in range(rows):
        source, done = values[row], -1
        for cell in range(count):
            start = slot[row, cell]
            for knot in range(start, start + 4 * stride, stride):
                if knot > done:
                    total, done = 0.0, knot
                    for k in range(len(taps)):
                        total += source[np.uint64(knot + k)] * taps[k]
                    knots[np.uint64(knot)] = total
            for k in range(4):
                total = 0.0
                for q in range(4):
                    total += SPLINE[k, q] * knots[np.uint64(start + q * stride)]
                cubics[row, cell, k] = total
    return cubics
