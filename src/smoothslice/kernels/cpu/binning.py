"""Standardise a column and count it into bins, in one pass."""

import numpy as np

from smoothslice.arrays.namespace import Array
from smoothslice.kernels.cpu.jit import exact

_GUIDES = 4096


@exact
def _bin_values(
    values: Array, edges: Array, low: float, high: float, centre: float, scale: float
) -> tuple[Array, Array, Array]:
    size, count = len(values), len(edges)
    scores, bins, tally = np.empty(size, np.float32), np.empty(size, np.uint16), np.zeros((count + 2, 2))
    # A table over the range says where to start, so that most values need one comparison.
    guides = min(_GUIDES, size // 4 + 1)
    density = guides / (high - low)
    start = np.zeros(guides + 3, np.int32)
    for edge in edges:
        start[int((min(max(edge, low), high) - low) * density) + 1] += 1
    for k in range(1, len(start)):
        start[k] += start[k - 1]
    for row in range(size):
        value, found = np.float64(values[row]), count + 1
        score = np.nan
        if value == value:
            value = min(max(value, low), high)
            guide = int((value - low) * density)
            found, length = start[guide], start[guide + 1] - start[guide]
            while length > 1:
                half = length >> 1
                found += half * (edges[found + half - 1] < value)
                length -= half
            found += length & (edges[min(found, count - 1)] < value)
            score = (value - centre) / scale
            tally[found, 1] += score
        scores[row], bins[row] = score, found
        tally[found, 0] += 1
    return scores, bins, tally


def bin_values(
    values: Array, edges: Array, low: float, high: float, centre: float, scale: float
) -> tuple[Array, Array, Array]:
    """The scores of the values moved into [low, high], their bins, and each bin's count and sum of scores.

    A value's bin is the number of the ascending `edges` below it. NaN has one more bin after those.
    """
    values = np.ascontiguousarray(values, np.float32 if values.itemsize <= 4 else np.float64).view()
    values.flags.writeable = False  # one compiled version then serves both kinds
    return _bin_values(values, edges, float(low), float(high), float(centre), float(scale))
