"""Blocks of the Gibbs kernel exp(bias_j - sharpness * cost_ij)."""

from typing import Any

import numpy as np

from smoothslice.arrays.namespace import Array
from smoothslice.kernels.cpu.jit import fast, finite, inline

_F32, _U64 = np.float32, np.uint64
_SINGLE_DEPTH = 50.0  # smaller entries are flushed, so that their products cannot be denormal, which is slow
_DOUBLE_DEPTH = 400.0
_PARTIAL_ROWS = 128  # column sums pass to float64 this often


@finite
def _exponents(costs: Array, bias: Array, sharpness: float, scratch: Array) -> float:
    top = scratch.dtype.type(-np.inf)
    for j in range(len(costs)):
        scratch[j] = bias[j] - sharpness * costs[j]
        top = scratch[j] if scratch[j] > top else top
    return top


@inline
def _exp_single(x: float) -> float:
    """exp(x) for -87 < x <= 0: a power of two, from its bits, times a polynomial."""
    whole = np.rint(x * _F32(1.442695041))
    r = x - whole * _F32(0.693359375) + whole * _F32(2.12194440e-4)
    tail = _F32(1 / 24) + r * (_F32(1 / 120) + r * (_F32(1 / 720) + r * _F32(1 / 5040)))
    series = _F32(1) + r * (_F32(1) + r * (_F32(1 / 2) + r * (_F32(1 / 6) + r * tail)))
    return series * np.int32((np.int32(whole) + np.int32(127)) << np.int32(23)).view(_F32)


@inline
def _exp_double(x: float) -> float:
    whole = np.rint(x * 1.4426950408889634)
    r = x - whole * 0.6931471803691238 - whole * 1.9082149292705877e-10
    series = 1.0
    for k in range(12, 0, -1):
        series = 1 + r * (1 / k) * series
    return series * np.int64((np.int64(np.int32(whole)) + 1023) << 52).view(np.float64)


@inline
def _exp_row(exponents: Array, top: float, out: Array) -> None:
    if out.itemsize == 4:
        for j in range(len(out)):
            x = _F32(exponents[j] - top)
            out[j] = _exp_single(max(x, _F32(-_SINGLE_DEPTH))) if x > _F32(-_SINGLE_DEPTH) else _F32(0)
    else:
        for j in range(len(out)):
            z = np.float64(exponents[j] - top)
            out[j] = _exp_double(max(z, -_DOUBLE_DEPTH)) if z > -_DOUBLE_DEPTH else 0.0


@inline
def _gibbs(costs: Array, bias: Array, sharpness: float, out: Array) -> Array:
    top, scratch = np.empty(len(costs)), np.empty_like(bias)
    for i in range(len(costs)):
        highest = _exponents(costs[i], bias, sharpness, scratch)
        _exp_row(scratch, highest, out[i])
        top[i] = highest
    return top


def gibbs(costs: Array, bias: Array, sharpness: float, dtype: Any, out: Array | None) -> tuple[Array, Array]:
    out = np.empty(costs.shape, dtype) if out is None else out
    shift = 0.0
    # A bias that float32 holds well enough doubles the speed.
    if out.dtype == costs.dtype == _F32 and (shift := bias.max()) - bias.min() < 200:
        return out, _gibbs(
            np.ascontiguousarray(costs), (bias - shift).astype(_F32), _F32(sharpness), out
        ) + shift
    return out, _gibbs(np.ascontiguousarray(costs), bias, sharpness, out)


@fast
def _row_sums(kernel: Array, rows: tuple[int, int, int, int], scaling: Array, sums: Array) -> None:
    a, b, c, d = kernel[rows[0]], kernel[rows[1]], kernel[rows[2]], kernel[rows[3]]
    sums[0] = sums[1] = sums[2] = sums[3] = 0
    for start in range(0, len(scaling), 4096):  # short float32 sums lose little
        p = q = r = s = kernel.dtype.type(0)
        for j in range(_U64(start), _U64(min(start + 4096, len(scaling)))):
            p, q, r, s = (
                p + a[j] * scaling[j],
                q + b[j] * scaling[j],
                r + c[j] * scaling[j],
                s + d[j] * scaling[j],
            )
        sums[0], sums[1], sums[2], sums[3] = sums[0] + p, sums[1] + q, sums[2] + r, sums[3] + s


@fast
def sweep(
    kernel: Array, scaling: Array, top: Array, log_mass: Array, exponent: float, columns: Array
) -> Array:
    """Four rows at a time, which are still in the cache when they are added to the columns."""
    n = len(kernel)
    log_sums, sums, shares, partial = (
        np.empty(n),
        np.empty(4),
        np.zeros(4, kernel.dtype),
        np.zeros_like(scaling),
    )
    for first in range(0, n, 4):
        rows = (first, min(first + 1, n - 1), min(first + 2, n - 1), min(first + 3, n - 1))
        _row_sums(kernel, rows, scaling, sums)
        for k in range(4):
            log_sums[rows[k]] = top[rows[k]] + np.log(sums[k])
            shares[k] = (
                np.exp(log_mass[rows[k]] + exponent * log_sums[rows[k]]) / sums[k] if first + k < n else 0
            )
        a, b, c, d = kernel[rows[0]], kernel[rows[1]], kernel[rows[2]], kernel[rows[3]]
        p, q, r, s = shares[0], shares[1], shares[2], shares[3]
        for j in range(len(partial)):
            partial[j] += p * a[j] + q * b[j] + r * c[j] + s * d[j]
        if (first + 4) % _PARTIAL_ROWS == 0 or first + 4 >= n:
            for j in range(len(partial)):
                columns[j] += partial[j]
                partial[j] = 0
    return log_sums


@inline
def _lift(lines: Array, height: float, depth: float) -> tuple[Array, Array]:
    out, top, zeros = np.empty(lines.shape), np.empty(len(lines)), np.zeros(lines.shape[1])
    for i in range(len(lines)):
        row = out[i]
        highest = top[i] = _exponents(lines[i], zeros, -1.0, row)
        for j in range(len(row)):
            below = row[j] - max(highest, -1e300)
            row[j] = _exp_double(max(below, -depth) + height) if below > -depth else 0.0
    return out, top


def lift(lines: Array, height: float, depth: float) -> tuple[Array, Array]:
    return _lift(np.ascontiguousarray(lines), height, depth)
