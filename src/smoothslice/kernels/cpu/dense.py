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
def _reflect(frame: Array, first: int, mirror: Array, scale: float) -> None:
    """Reflect four rows at once, which hides the latency of their sums."""
    start = frame.shape[1] - len(mirror)
    a, b, c, d = frame[first, start:], frame[first + 1, start:], frame[first + 2, start:], frame[first + 3, start:]
    along_a = along_b = along_c = along_d = 0.0
    for k in range(len(mirror)):
        along_a, along_b = along_a + a[k] * mirror[k], along_b + b[k] * mirror[k]
        along_c, along_d = along_c + c[k] * mirror[k], along_d + d[k] * mirror[k]
    for k in range(len(mirror)):
        part = scale * mirror[k]
        a[k], b[k], c[k], d[k] = a[k] - along_a * part, b[k] - along_b * part, c[k] - along_c * part, d[k] - along_d * part


@fast
def orthonormalise(normals: Array) -> Array:
    blocks, size, dim = normals.shape
    frames = np.zeros((blocks, size + 3 * (size > 1), dim))
    for block in range(blocks):
        frame, mirror = frames[block], np.zeros(dim)
        for k in range(size - 1, -1, -1):
            squares = 0.0
            for column in range(k, dim):
                squares += normals[block, k, column] ** 2
            scale = 1 / np.sqrt(squares)
            for column in range(k, dim):
                frame[k, column] = mirror[column] = normals[block, k, column] * scale
            mirror[k] += -1.0 if mirror[k] < 0 else 1.0
            active = mirror[max(0, dim - (dim - k + 7) // 8 * 8) :]  # whole vectors; the extra entries are zero
            for first in range(k + 1, size, 4):
                _reflect(frame, first, active, 1 / abs(mirror[k]))
    return frames[:, :size]
