"""Add up cells of different widths."""

import numpy as np

from smoothslice.arrays.namespace import Array
from smoothslice.kernels.cpu.jit import exact
from smoothslice.kernels.types import Cells


@exact
def distinct_cells(index: Array, shrink: float) -> int:
    """The most cells that a row would have, if its ascending indices were multiplied by `shrink`."""
    most = 0
    for row in index:
        count = 1
        for k in range(1, len(row)):
            count += np.floor(row[k] * shrink) != np.floor(row[k - 1] * shrink)
        most = max(most, count)
    return most


@exact
def _merge(index: Array, moments: Array, shrinks: Array, boundary: int) -> tuple[Array, Array, int]:
    rows, size = index.shape
    merged, sums, longest = np.empty((rows, size)), np.zeros((rows, size, 4)), 0
    for row in range(rows):
        first, second, last = 0, boundary, -1
        for _ in range(size):
            if second == size or (
                first < boundary and index[row, first] * shrinks[0] <= index[row, second] * shrinks[1]
            ):
                k, width, first = first, shrinks[0], first + 1
            else:
                k, width, second = second, shrinks[1], second + 1
            cell = np.floor(index[row, k] * width)
            last += last < 0 or merged[row, last] != cell
            merged[row, last] = cell
            # The place u becomes start + width * u.
            start = index[row, k] * width - cell
            mass, linear = moments[row, k, 0], moments[row, k, 1] * width
            square, cube = moments[row, k, 2] * width**2, moments[row, k, 3] * width**3
            sums[row, last, 0] += mass
            sums[row, last, 1] += start * mass + linear
            sums[row, last, 2] += start * (start * mass + 2 * linear) + square
            sums[row, last, 3] += start * (start * (start * mass + 3 * linear) + 3 * square) + cube
        for padding in range(last + 1, size):
            merged[row, padding] = merged[row, last]
        longest = max(longest, last + 1)
    return merged, sums, longest


def merge_cells(*parts: tuple[Cells, int]) -> Cells:
    """The sum of one or two sets of cells, each after doubling its width the given number of times."""
    index, moments = (np.concatenate([cells[k] for cells, _ in parts], axis=1) for k in range(2))
    shrinks = np.array([0.5**doublings for _, doublings in parts])
    merged, sums, length = _merge(index, moments, shrinks[[0, -1]], parts[0][0].index.shape[1])
    return Cells(merged[:, :length].copy(), sums[:, :length].copy())
