"""One half-step of Sinkhorn's algorithm between atoms on the line, visiting only the plan's band."""

import numpy as np

from smoothslice.arrays.namespace import Array
from smoothslice.kernels.cpu.jit import cost_and_slope, finite, inline
from smoothslice.kernels.types import SOFTMIN_DEPTH, SoftMin

_LANES = 8  # bands are widened to whole vectors
_U64 = np.uint64


@inline
def _decay(x: float) -> float:
    """exp(x) for -40 < x <= 0, to 1e-13, in a form that vectorises."""
    z = x * (1 / 64)
    square = z * z
    low = (1 + z) + square * (1 / 2 + z * (1 / 6))
    y = low + square * square * ((1 / 24 + z * (1 / 120)) + square * (1 / 720 + z * (1 / 5040)))
    for _ in range(6):
        y *= y
    return y


@finite
def _softmin(
    s: Array, a: Array, t: Array, h: Array, reg: Array, p: float, self_cost: Array, active: Array, out: Array, sums: Array
) -> None:
    """A p of None stands for 2. `out` takes the results for s, and `sums` those for t."""
    n, m = s.shape[1], t.shape[1]
    low, high = np.empty(n, np.int64), np.empty(n, np.int64)
    plan, slope, targets = np.empty(m + _LANES), np.empty(m + _LANES), np.empty(m + _LANES)
    bias = np.full(m + _LANES, -np.inf)
    for row in range(len(s)):
        if not active[row]:
            continue
        for j in range(m + _LANES):
            targets[j] = t[row, min(j, m - 1)]
        for j in range(m):
            bias[j] = h[row, j]
        marginal, drift, sharpness, own = sums[0, row], sums[1, row], 1 / reg[row], self_cost[row]
        # For a convex cost both edges of the band ascend, so an atom's band lies between its neighbours'.
        stride = 1
        while 2 * stride <= n:
            stride *= 2
        while stride:
            for i in range(stride - 1, n, 2 * stride):
                start = low[i - stride] if i >= stride else 0
                stop = high[i + stride] if i + stride < n else m
                start, stop = min(start, stop - 1), max(stop, start + 1)  # round-off can cross them
                point, best = s[row, i], -np.inf
                for k in range(_U64(_whole_vectors(stop - start))):
                    j = _U64(start) + k
                    gap = point - targets[j]
                    if p is None:
                        plan[j] = bias[j] - gap * gap
                    else:
                        cost, slope[j] = cost_and_slope(gap, p)
                        plan[j] = bias[j] - (own if gap == 0 else cost)
                    best = plan[j] if plan[j] > best else best
                end, cutoff = start + _whole_vectors(stop - start), best - SOFTMIN_DEPTH * reg[row]
                while start < stop - 1 and plan[_U64(start)] < cutoff:
                    start += 1
                while stop > start + 1 and plan[_U64(stop - 1)] < cutoff:
                    stop -= 1
                low[i], high[i] = start, stop

                count = _U64(min(_whole_vectors(stop - start), end - start))
                total = mean_slope = mean_gap = 0.0
                for k in range(count):
                    j = _U64(start) + k
                    exponent = (plan[j] - best) * sharpness
                    plan[j] = _decay(exponent) if exponent > -40 else 0.0
                    total += plan[j]
                    mean_gap += plan[j] * (point - targets[j])
                    if p is not None:
                        mean_slope += plan[j] * slope[j]
                out[0, row, i] = -(best + reg[row] * np.log(total))
                out[1, row, i] = (2 * mean_gap if p is None else mean_slope) / total
                share, mean = a[row, i] / total, point - mean_gap / total
                for k in range(count if share > 0 else _U64(0)):
                    j = _U64(start) + k
                    marginal[j] += share * plan[j]
                    drift[j] += share * plan[j] * (targets[j] - mean)
            stride //= 2


@inline
def _whole_vectors(count: int) -> int:
    return (count + _LANES - 1) // _LANES * _LANES


def softmin(s: Array, a: Array, t: Array, h: Array, reg: Array, p: float, self_cost: Array, active: Array) -> SoftMin:
    out, sums = np.zeros((2, *s.shape)), np.zeros((2, len(t), t.shape[1] + _LANES))
    _softmin(s, np.ascontiguousarray(a), t, h, reg, None if p == 2 else p, self_cost, active, out, sums)
    return SoftMin(*out, *sums[:, :, :-_LANES])
