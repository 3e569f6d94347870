"""From points to cells to lattice nodes, and back."""

import numpy as np

from smoothslice.arrays.namespace import Array
from smoothslice.kernels.cpu.jit import add_moments, exact, fast
from smoothslice.kernels.types import Lattice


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


@fast
def _deposit(slot: Array, first: Array, splines: Array, taps: Array, stride: int, size: int) -> tuple[Array, Array]:
    rows, count = slot.shape
    position, mass = np.empty((rows, size)), np.zeros((rows, size))
    knots = np.zeros(size)
    for row in range(rows):
        places, masses = position[row], mass[row]
        for cell in range(count):
            start = slot[row, cell]
            for q in range(4):
                knots[np.uint64(start + q * stride)] += splines[row, cell, q]
            # Knots before the next cell's first are complete.
            following = slot[row, cell + 1] if cell + 1 < count else size
            for knot in range(start, min(following, start + 4 * stride), stride):
                weight = knots[np.uint64(knot)]
                knots[np.uint64(knot)] = 0
                for k in range(len(taps)):
                    masses[np.uint64(knot + k)] += weight * taps[k]
            origin = first[row, cell]
            for k in range(following - start):
                places[np.uint64(start + k)] = origin + k
    return position, mass


def deposit(slot: Array, first: Array, splines: Array, taps: Array, stride: int, size: int) -> Lattice:
    return Lattice(*_deposit(slot, first, splines, taps, stride, size))


@fast
def read(slot: Array, values: Array, taps: Array, stride: int) -> Array:
    rows, count = slot.shape
    result = np.empty((rows, count, 4))
    smooth = np.empty(values.shape[1])
    for row in range(rows):
        source, done = values[row], -1
        for cell in range(count):
            for q in range(4):
                knot = slot[row, cell] + q * stride
                if knot > done:
                    total, done = 0.0, knot
                    for k in range(len(taps)):
                        total += source[np.uint64(knot + k)] * taps[k]
                    smooth[np.uint64(knot)] = total
                result[row, cell, q] = smooth[np.uint64(knot)]
    return result
