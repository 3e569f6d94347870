"""Random orthonormal frames."""

import numpy as np

from smoothslice.arrays.namespace import Array
from smoothslice.kernels.cpu.jit import fast


@fast
def _reflect(rows: Array, mirrors: Array, last: int) -> None:
    """Send four rows through the reflections `last` down to 0. Each pass also measures for the next."""
    a, b, c, d = rows[0], rows[1], rows[2], rows[3]
    dim = len(a)
    by_a = by_b = by_c = by_d = 0.0
    for k in range(last, -2, -1):
        done, coming = mirrors[min(k + 1, last)], mirrors[max(k, 0)]
        next_a = next_b = next_c = next_d = 0.0
        start = max(0, dim - (dim - k + 7) // 8 * 8)  # whole vectors; the extra entries are zero
        for j in range(np.uint64(start), np.uint64(dim)):
            old, new = done[j], coming[j]
            p, q, r, s = a[j] - by_a * old, b[j] - by_b * old, c[j] - by_c * old, d[j] - by_d * old
            a[j], b[j], c[j], d[j] = p, q, r, s
            next_a, next_b, next_c, next_d = (
                next_a + p * new,
                next_b + q * new,
                next_c + r * new,
                next_d + s * new,
            )
        by_a, by_b, by_c, by_d = next_a, next_b, next_c, next_d


@fast
def orthonormalise(normals: Array) -> Array:
    blocks, size, dim = normals.shape
    frames = np.zeros((blocks, size + 3 * (size > 1), dim))
    mirrors = np.zeros((size, dim))
    for block in range(blocks):
        frame = frames[block]
        for k in range(size):
            squares = 0.0
            for j in range(np.uint64(k), np.uint64(dim)):
                squares += normals[block, k, j] ** 2
            scale, sign = 1 / np.sqrt(squares), -1.0 if normals[block, k, k] < 0 else 1.0
            if size == 1:
                for j in range(dim):
                    frame[0, j] = normals[block, 0, j] * scale
                continue
            # Reflection k takes this axis to the unit vector, and leaves the earlier axes alone.
            frame[k, k], length = -sign, 1 / np.sqrt(1 + abs(normals[block, k, k]) * scale)
            for j in range(np.uint64(k), np.uint64(dim)):
                mirrors[k, j] = normals[block, k, j] * (scale * length)
            mirrors[k, k] += sign * length
        for first in range(0, size if size > 1 else 0, 4):
            _reflect(frame[first : first + 4], mirrors, min(first + 3, size - 1))
    return frames[:, :size]
