"""Blocks of the Gibbs kernel exp(bias_j - sharpness * cost_ij)."""

from typing import Any

from smoothslice.arrays.namespace import Array, namespace


def gibbs(costs: Array, bias: Array, sharpness: float, dtype: Any, out: Array | None) -> tuple[Array, Array]:
    """The kernel with each row divided by its largest entry, and the logarithms of those."""
    xp = namespace(costs)
    exponents = bias - sharpness * xp.astype(costs, bias.dtype, copy=False)
    top = xp.max(exponents, axis=1)
    kernel = xp.astype(xp.exp(exponents - top[:, None]), dtype, copy=False)
    if out is not None:
        out[...] = kernel
    return kernel, top


def sweep(
    kernel: Array, scaling: Array, top: Array, log_mass: Array, exponent: float, columns: Array
) -> Array:
    """L = top + log(kernel @ scaling). Adds to `columns` the rows, each over its sum, times their mass.

    A row's mass is exp(log_mass + exponent * L).
    """
    xp = namespace(kernel)
    sums = xp.astype(kernel @ scaling, top.dtype)
    log_sums = top + xp.log(sums)
    columns += xp.astype(xp.exp(log_mass + exponent * log_sums) / sums, kernel.dtype) @ kernel
    return log_sums


def lift(lines: Array, height: float, depth: float) -> tuple[Array, Array]:
    """exp(lines - top + height), or 0 more than `depth` below the top; and each line's top."""
    xp = namespace(lines)
    top = xp.max(lines, axis=1)
    below = lines - xp.clip(top, min=-1e300)[:, None]
    return xp.where(below > -depth, xp.exp(below + height), 0.0), top
