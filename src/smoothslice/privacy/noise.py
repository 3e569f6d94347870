"""Exact discrete Gaussian noise, from the operating system's randomness. It takes no seed."""

import math
from typing import Any

import numpy as np

from smoothslice.arrays.errors import require_extra
from smoothslice.arrays.namespace import Array, split

# Continuous noise of scale s, then rounded at random by a discrete Gaussian of this scale, is the discrete
# Gaussian of scale hypot(s, _ROUNDING) to within a factor 1 + 1e-136 in each cell. The rounding is
# post-processing, so the continuous formula holds for s.
_ROUNDING = 4.0
MOST_SCALE = 2.0**55  # leaves room in 64 bits


def sampler() -> Any:
    """Raises if OpenDP is missing, which is best known before any budget is spent."""
    with require_extra("privacy"):
        import opendp.domains
        import opendp.measurements
        import opendp.metrics
        import opendp.mod
    return opendp


def add_noise(integers: Array, scale: float) -> Array:
    """The int64 array plus noise that is at least as private as N(0, scale^2)."""
    dp = sampler()
    dp.mod.enable_features("contrib")
    domain = dp.domains.vector_domain(dp.domains.atom_domain(T="i64"))
    mechanism = dp.measurements.make_gaussian(
        domain, dp.metrics.l2_distance(T="f64"), math.hypot(scale, _ROUNDING)
    )
    flat = integers.ravel()
    noisy = [np.array(mechanism(flat[part]), np.int64) for part in split(len(flat), 2**16)]
    return np.concatenate(noisy).reshape(integers.shape)
