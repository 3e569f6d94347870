"""Shapes for the examples and benchmarks."""

import numpy as np


def shapes(size):
    """A ring, a cross, a triangle and two discs, as arrays of zeros and ones."""
    v, u = np.mgrid[-1 : 1 : size * 1j, -1 : 1 : size * 1j]
    masks = (
        abs(np.hypot(u, v) - 0.6) < 0.15,
        (np.minimum(abs(u), abs(v)) < 0.16) & (np.maximum(abs(u), abs(v)) < 0.8),
        (v < 0.6) & (v > 1.8 * abs(u) - 0.75),
        np.hypot(abs(u + v) - 0.85, u - v) < 0.4,
    )
    return [mask.astype(float) for mask in masks]
