"""Row by row, with no product whose rounding could depend on the other rows."""

import numpy as np

from smoothslice.arrays.namespace import Array
from smoothslice.kernels.cpu.jit import exact

_LARGEST = 1e150
_REACH = 5  # nodes; farther weights round down to nothing


@exact
def _project(row: Array, centre: Array, axes: Array, out: Array) -> float:
    """Fills `out` with (row - centre) @ axes, and returns the squared norm. NaN counts as the centre."""
    out[:] = 0.0
    square = 0.0
    for k in range(len(row)):
        entry = row[k] - centre[k]
        if entry == entry and entry != 0:
            entry = min(max(entry, -_LARGEST), _LARGEST)
            square += entry * entry
            axis = axes[k]
            for direction in range(len(out)):
                out[direction] += entry * axis[direction]
    return square


@exact
def clipped_projections(rows: Array, centre: Array, axes: Array, clip_norm: float) -> Array:
    out = np.empty((len(rows), axes.shape[1]))
    for k in range(len(rows)):
        norm = np.sqrt(_project(rows[k], centre, axes, out[k]))
        if norm > clip_norm:
            for direction in range(out.shape[1]):
                out[k, direction] *= clip_norm / norm
    return out


@exact
def gaussian_counts(
    rows: Array, centre: Array, axes: Array, radius: float, step: float, half: int, unit: float
) -> Array:
    """Sums of floor(unit * N(j - t / step)) over the clamped projections t, for nodes j = -half..half."""
    counts = np.zeros((axes.shape[1], 2 * (half + _REACH) + 1), np.int64)
    slices, offsets = np.empty(axes.shape[1]), np.arange(_REACH + 1)
    bell = unit * np.exp(-(offsets**2) / 2) / np.sqrt(2 * np.pi)
    for row in rows:
        _project(row, centre, axes, slices)
        for direction in range(len(slices)):
            position = min(max(slices[direction], -radius), radius) / step
            nearest = np.floor(position + 0.5)
            gap, node, sums = position - nearest, int(nearest) + half + _REACH, counts[direction]
            above = below = np.exp(-gap * gap / 2)
            ratio = np.exp(gap)
            inverse = 1 / ratio
            sums[node] += int(bell[0] * above)
            for k in range(1, _REACH + 1):
                above, below = above * ratio, below * inverse
                sums[node + k] += int(bell[k] * above)
                sums[node - k] += int(bell[k] * below)
    return counts[:, _REACH:-_REACH].copy()
