"""One half-step of Sinkhorn's algorithm between atoms on the line, visiting only the plan's band."""

import numpy as np

from smoothslice.arrays.namespace import Array
from smoothslice.kernels.cpu.jit import cost_and_slope, exact, finite, inline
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


@inline
def _whole_vectors(count: int) -> int:
    return (count + _LANES - 1) // _LANES * _LANES


# The rows of two work tables: one with an entry for each source, and one for each target.
_POINT, _WEIGHT, _BEST, _TOTAL, _MEAN_SLOPE = range(5)
_BIAS, _PLAN, _SLOPE, _MARGINAL, _DRIFT = range(1, 6)


@finite
def _one_row(
    sources: Array, n: int, targets: Array, m: int, reg: float, p: float, self_cost: float, band: Array
) -> None:
    """A p of None stands for 2, and compiles a shorter loop."""
    t, bias, plan, slope = targets[_POINT], targets[_BIAS], targets[_PLAN], targets[_SLOPE]
    marginal, drift = targets[_MARGINAL], targets[_DRIFT]
    # For a convex cost both edges of the band ascend, so an atom's band lies between its neighbours'.
    stride = 1
    while 2 * stride <= n:
        stride *= 2
    while stride:
        for i in range(stride - 1, n, 2 * stride):
            start = band[i - stride, 0] if i >= stride else 0
            stop = band[i + stride, 1] if i + stride < n else m
            start, stop = min(start, stop - 1), max(stop, start + 1)  # round-off can cross them
            point, best, count = sources[_POINT, i], -np.inf, _U64(_whole_vectors(stop - start))
            if p is not None and p != 1:  # apart, since a power stops the next loop from vectorising
                for j in range(_U64(start), _U64(start) + count):
                    plan[j], slope[j] = cost_and_slope(point - t[j], p)
            for k in range(count):
                j = _U64(start) + k
                gap = point - t[j]
                if p is None:
                    plan[j] = bias[j] - gap * gap
                else:
                    slope[j] = np.float64(gap > 0) - np.float64(gap < 0) if p == 1 else slope[j]
                    plan[j] = bias[j] - (self_cost if gap == 0 else abs(gap) if p == 1 else plan[j])
                best = plan[j] if plan[j] > best else best
            if stride > 1:  # the last atoms bound no others, and their bands are tight already
                end, cutoff = start + np.int64(count), best - SOFTMIN_DEPTH * reg
                while start < stop - 1 and plan[_U64(start)] < cutoff:
                    start += 1
                while stop > start + 1 and plan[_U64(stop - 1)] < cutoff:
                    stop -= 1
                band[i, 0], band[i, 1] = start, stop
                count = _U64(min(_whole_vectors(stop - start), end - start))

            total = mean_slope = mean_gap = 0.0
            for k in range(count):
                j = _U64(start) + k
                exponent = (plan[j] - best) * (1 / reg)
                plan[j] = _decay(exponent) if exponent > -40 else 0.0
                total += plan[j]
                mean_gap += plan[j] * (point - t[j])
                if p is not None:
                    mean_slope += plan[j] * slope[j]
            inverse = 1 / total
            sources[_BEST, i], sources[_TOTAL, i] = best, total
            sources[_MEAN_SLOPE, i] = (2 * mean_gap if p is None else mean_slope) * inverse
            share, mean = sources[_WEIGHT, i] * inverse, point - mean_gap * inverse
            for k in range(count if share > 0 else _U64(0)):
                j = _U64(start) + k
                marginal[j] += share * plan[j]
                drift[j] += share * plan[j] * (t[j] - mean)
        stride //= 2


@exact
def _softmin(
    s: Array,
    a: Array,
    t: Array,
    h: Array,
    reg: Array,
    p: float,
    self_cost: Array,
    active: Array,
    out: Array,
    sums: Array,
) -> None:
    """Repeated sources are merged and weightless targets dropped, as padding brings many of both."""
    sources, targets = np.empty((5, s.shape[1])), np.empty((6, t.shape[1] + _LANES))
    source_of, band = np.empty(s.shape[1], np.uint64), np.empty((s.shape[1], 2), np.int64)
    kept = np.empty(t.shape[1], np.uint64)
    for row in range(len(s)):
        if not active[row]:
            continue
        n = m = 0
        for i in range(s.shape[1]):
            sources[_WEIGHT, i] = 0
            n += i == 0 or s[row, i] != s[row, i - 1]
            source_of[i], sources[_POINT, _U64(n - 1)] = n - 1, s[row, i]
            sources[_WEIGHT, _U64(n - 1)] += a[row, i]
        for j in range(t.shape[1]):
            kept[_U64(m)], targets[_POINT, _U64(m)], targets[_BIAS, _U64(m)] = j, t[row, j], h[row, j]
            m += h[row, j] > -np.inf
        for j in range(m, m + _LANES):
            targets[_POINT, j], targets[_BIAS, j] = t[row, -1], -np.inf
        for j in range(m + _LANES):
            targets[_MARGINAL, j] = targets[_DRIFT, j] = 0
        _one_row(sources, n, targets, max(m, 1), reg[row], p, self_cost[row], band)
        for i in range(n):
            sources[_BEST, i] = -(sources[_BEST, i] + reg[row] * np.log(sources[_TOTAL, i]))
        for i in range(s.shape[1]):
            out[0, row, i], out[1, row, i] = sources[_BEST, source_of[i]], sources[_MEAN_SLOPE, source_of[i]]
        for j in range(m):
            sums[0, row, kept[j]], sums[1, row, kept[j]] = targets[_MARGINAL, j], targets[_DRIFT, j]


def softmin(
    s: Array, a: Array, t: Array, h: Array, reg: Array, p: float, self_cost: Array, active: Array
) -> SoftMin:
    out, sums = np.zeros((2, *s.shape)), np.zeros((2, *t.shape))
    _softmin(s, np.ascontiguousarray(a), t, h, reg, None if p == 2 else p, self_cost, active, out, sums)
    return SoftMin(*out, *sums)
