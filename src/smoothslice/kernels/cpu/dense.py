"""Passes over whole samples and direction frames."""

import numpy as np

from smoothslice.arrays.namespace import Array, split
from smoothslice.kernels.cpu.jit import fast
from smoothslice.kernels.cpu.threads import map_tasks

_TASK_NUMBERS = 2**21
_BLOCK_NUMBERS = 2**17


def mean_square(sample: Array, centre: Array | None) -> float:
    def total(part: Array) -> float:
        squares = 0.0
        for block in split(len(part), _BLOCK_NUMBERS // part.shape[1]):
            entries = (part[block] if centre is None else part[block] - centre).ravel("K")
            squares += float(entries @ entries)
        return squares

    parts = [sample[part] for part in split(len(sample), _TASK_NUMBERS // sample.shape[1])]
    return sum(map_tasks(total, parts)) / sample.size


@fast
def _dot(left: Array, right: Array) -> float:
    total = 0.0
    for k in range(len(left)):
        total += left[k] * right[k]
    return total


@fast
def orthonormalise(normals: Array) -> Array:
    blocks, size, dim = normals.shape
    frames = np.zeros((blocks, size, dim))
    mirror = np.empty(dim)
    for block in range(blocks):
        for k in range(dim):
            mirror[k] = 0
        for k in range(size - 1, -1, -1):
            drawn = normals[block, k, k:]
            scale = 1 / np.sqrt(_dot(drawn, drawn))
            for column in range(k, dim):
                frames[block, k, column] = mirror[column] = normals[block, k, column] * scale
            mirror[k] += -1.0 if mirror[k] < 0 else 1.0
            scale = 1 / abs(mirror[k])
            start = max(0, dim - (dim - k + 15) // 16 * 16)  # whole vectors; the extra entries are zero
            active = mirror[start:]
            for later in range(k + 1, size):
                row = frames[block, later, start:]
                shadow = _dot(row, active) * scale
                for column in range(len(row)):
                    row[column] -= shadow * active[column]
    return frames
