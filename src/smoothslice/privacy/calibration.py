"""The exact privacy of Gaussian noise, which is mu-GDP for mu = sensitivity / noise."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from smoothslice.arrays import options
from smoothslice.arrays.namespace import Array
from smoothslice.sliced.chunks import on_host
from smoothslice.sliced.directions import normalise

ROUND_UP = 1 + 1e-11  # outweighs floating-point error in the formulas, and in the sensitivities
_LEAST_EPSILON, _MOST_EPSILON = 1e-4, 1e6


def check_epsilon(epsilon: Any) -> float:
    return options.number("epsilon", epsilon, low=_LEAST_EPSILON, high=_MOST_EPSILON)


def check_delta(delta: Any) -> float:
    return options.number("delta", delta, low=1e-100, high=0.5)


def delta_at(epsilon: float, mu: float) -> float:
    """Phi(mu / 2 - epsilon / mu) - exp(epsilon) Phi(-mu / 2 - epsilon / mu)."""
    from scipy.special import log_ndtr

    upper, lower = log_ndtr(mu / 2 - epsilon / mu), log_ndtr(-mu / 2 - epsilon / mu)
    return -math.exp(upper) * math.expm1(min(0.0, epsilon + lower - upper))


def _least(suffices: Callable[[float], bool]) -> float:
    """Bisection that ends on the safe side."""
    low, high = 0.0, 1.0
    while not suffices(high):
        low, high = high, 2 * high
    while high - low > 1e-14 * high:
        middle = (low + high) / 2
        low, high = (low, middle) if suffices(middle) else (middle, high)
    return high * ROUND_UP


def noise_multiplier(epsilon: float, delta: float) -> float:
    """The least Gaussian noise, per unit of L2 sensitivity, that is (epsilon, delta)-private.

    Examples:
        >>> print(f"{noise_multiplier(1, 1e-5):.6f}")
        3.730632
    """
    epsilon, delta = check_epsilon(epsilon), check_delta(delta)
    return _least(lambda noise: delta_at(epsilon, 1 / noise) <= delta)


def epsilon_at(mu: float, delta: float) -> float:
    """The least epsilon for which a mu-GDP mechanism is (epsilon, delta)-private."""
    if mu == 0 or (mu < 1e100 and delta_at(0.0, mu) <= delta):
        return 0.0
    return _least(lambda epsilon: delta_at(epsilon, mu) <= delta) if mu < 1e100 and delta > 0 else math.inf


def projection_sensitivity(directions: Array, clip_norm: float) -> float:
    return 2 * clip_norm * float(np.linalg.norm(directions, 2)) * ROUND_UP


def projection_epsilon(sigma: float, directions: Array, clip_norm: float, delta: float) -> float:
    """The true epsilon of publishing each row's projections with noise `sigma`, when one row is replaced.

    Args:
        sigma: The standard deviation of the noise.
        directions: The (L, d) array that was drawn. Rows shorter than 1 count as normalised too.
        clip_norm: The norm to which rows are clipped. Without clipping, epsilon is infinite.
        delta: The delta at which to state it.

    Examples:
        >>> print(f"{projection_epsilon(3, np.eye(50), 10, 1e-5):.4f}")
        49.8837
    """
    given = on_host("directions", directions).astype(float)
    if given.ndim != 2 or not given.size:
        raise ValueError(
            "directions must be the (L, d) array itself, since epsilon depends on its spectral norm"
        )
    sigma, delta = options.number("sigma", sigma, low=0), check_delta(delta)
    if sigma == 0 or clip_norm == math.inf:
        return math.inf
    clip_norm = options.number("clip_norm", clip_norm, low=0, above=True)
    sensitivity = max(projection_sensitivity(rows, clip_norm) for rows in (normalise(given)[0], given))
    return epsilon_at(sensitivity / sigma, delta)
