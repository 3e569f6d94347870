"""One half-step of Sinkhorn's algorithm between atoms on the line, visiting only the plan's band."""

import numpy as np

from smoothslice.arrays.namespace import Array
from smoothslice.kernels.cpu.jit import cost_and_slope, fast, inline
from smoothslice.kernels.types import SOFTMIN_DEPTH, SoftMin


@fast
def _decay(x: float) -> float:
    """exp(x) for -40 < x <= 0, to 1e-14, in a form that vectorises."""
    z = x / 64
    y = 1 + z * (1 + z * (1 / 2 + z * (1 / 6 + z * (1 / 24 + z * (1 / 120 + z * (1 / 720 + z / 5040))))))
    for _ in range(6):
        y *= y
    return y


@inline
def _scores(point: float, t: Array, h: Array, p: float, self_cost: float, score: Array, slope: Array) -> float:
    """Fill in h - cost and the cost's slope, and return the best score."""
    if p == 2:
        for k in range(len(t)):
            gap = point - t[k]
            score[k], slope[k] = h[k] - gap * gap, 2 * gap
    else:
        for k in range(len(t)):
            cost, slope[k] = cost_and_slope(point - t[k], p)
            score[k] = h[k] - (self_cost if point == t[k] else cost)
    best = -np.inf
    for k in range(len(t)):
        best = score[k] if score[k] > best else best
    return best


@fast
def _softmin(
    s: Array, a: Array, t: Array, h: Array, reg: Array, p: float, self_cost: Array, active: Array, out: SoftMin
) -> None:
    n, m = s.shape[1], t.shape[1]
    low, high = np.empty(n, np.int64), np.empty(n, np.int64)
    plan, slope = np.empty(m), np.empty(m)
    for row in range(len(s)):
        if not active[row]:
            continue
        targets, bias, marginal, drift = t[row], h[row], out.marginal[row], out.drift[row]
        sharpness = 1 / reg[row]
        # For a convex cost both edges of the band ascend, so an atom's band lies between its neighbours'.
        stride = 1
        while 2 * stride <= n:
            stride *= 2
        while stride:
            for i in range(stride - 1, n, 2 * stride):
                start = low[i - stride] if i >= stride else 0
                stop = high[i + stride] if i + stride < n else m
                start, stop = min(start, stop - 1), max(stop, start + 1)  # round-off can cross them
                point = s[row, i]
                best = _scores(point, targets[start:stop], bias[start:stop], p, self_cost[row], plan, slope)
                first, last, cutoff = 0, stop - start, best - SOFTMIN_DEPTH * reg[row]
                while plan[first] < cutoff:
                    first += 1
                while plan[last - 1] < cutoff:
                    last -= 1
                low[i], high[i] = start + first, start + last

                total = mean_slope = mean_gap = 0.0
                for k in range(np.uint64(first), np.uint64(last)):
                    exponent = (plan[k] - best) * sharpness
                    entry = _decay(exponent if exponent > -40 else -40.0) if exponent > -40 else 0.0
                    plan[k] = entry
                    total += entry
                    mean_slope += entry * slope[k]
                    mean_gap += entry * (point - targets[np.uint64(start) + k])
                out.potential[row, i] = -(best + reg[row] * np.log(total))
                out.slope[row, i] = mean_slope / total
                share, mean = a[row, i] / total, point - mean_gap / total
                if share > 0:
                    for k in range(np.uint64(first), np.uint64(last)):
                        j = np.uint64(start) + k
                        marginal[j] += share * plan[k]
                        drift[j] += share * plan[k] * (targets[j] - mean)
            stride //= 2


def softmin(s: Array, a: Array, t: Array, h: Array, reg: Array, p: float, self_cost: Array, active: Array) -> SoftMin:
    result = SoftMin(np.zeros(s.shape), np.zeros(s.shape), np.zeros(t.shape), np.zeros(t.shape))
    _softmin(s, a, t, h, reg, p, self_cost, active, result)
    return result
