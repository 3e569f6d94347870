"""How a budget is shared between the sketches and the gradients of private training."""

import functools
import logging
import math
import warnings
from typing import NamedTuple

import numpy as np

from smoothslice.arrays import options
from smoothslice.arrays.errors import require_extra
from smoothslice.privacy.calibration import epsilon_at, noise_multiplier
from smoothslice.privacy.noisy_sketch import calibrate

STEPS_PER_SKETCH = 10
_SKETCH_SHARE = 0.35  # of the budget's mu^2


class Spent(NamedTuple):
    """(epsilon, delta)-differential privacy for adding or removing a target row, and what it is made of."""

    epsilon: float
    delta: float
    steps: int
    sampling_rate: float
    gradient_noise: float  # in clipping norms
    sketches: int
    sketch_epsilon: float  # of each, at the same delta

    def __str__(self) -> str:
        return (
            f"differentially private with epsilon {math.ceil(1000 * self.epsilon) / 1000:g} and delta "
            f"{self.delta:g}, for adding or removing one target row; its releases have exact noise, "
            "and its gradients floating-point noise"
        )


def epsilon_of(history: list[tuple[float, float, int]], delta: float, error: float = 0.01) -> float:
    """An upper bound for Gaussian mechanisms, each given as (noise multiplier, sampling rate, repeats)."""
    # Importing Opacus configures the program's logging, unless it finds a handler there.
    logging.root.addHandler(placeholder := logging.NullHandler())
    try:
        with require_extra("torch"):
            from opacus.accountants import PRVAccountant  # type: ignore[import-untyped]
    finally:
        logging.root.removeHandler(placeholder)

    accountant = PRVAccountant()
    accountant.history = history
    # Opacus takes log(0) at a rate of 1, and warns of a loose bound that it uses only to size its grid.
    with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
        return float(accountant.get_epsilon(delta, eps_error=error))


def plan(epsilon: float, delta: float, steps: int, sampling_rate: float) -> Spent:
    """The least gradient noise, to within 1%, at which the whole run fits the budget."""
    return _plan(
        options.number("epsilon", epsilon, low=0.05, high=50),
        options.number("delta", delta, low=1e-10, high=0.01),
        steps,
        options.number("sampling_rate", sampling_rate, low=1e-4, high=1),
    )


@functools.lru_cache
def _plan(epsilon: float, delta: float, steps: int, rate: float) -> Spent:
    mu, sketches = 1 / noise_multiplier(epsilon, delta), math.ceil(steps / STEPS_PER_SKETCH)
    sketch_epsilon = max(1e-4, epsilon_at(mu * math.sqrt(_SKETCH_SHARE / sketches), delta))
    # Sketches read every row, so together they are one Gaussian mechanism.
    sketch_noise = 1 / (calibrate(sketch_epsilon, delta, "add/remove").mu * math.sqrt(sketches))

    def total(noise: float) -> float:
        return epsilon_of([(noise, rate, steps), (sketch_noise, 1.0, 1)], delta, epsilon / 100)

    # `high` would do with no help from sampling.
    low, high = 0.4, max(0.4, 2 * math.sqrt(steps) / mu)
    while high > 1.01 * low:
        middle = math.sqrt(low * high)
        low, high = (low, middle) if total(middle) <= epsilon else (middle, high)
    spent = total(high)
    if not spent <= epsilon:
        raise ValueError(
            f"no noise fits epsilon {epsilon:g} at delta {delta:g}; lower delta or raise epsilon"
        )
    return Spent(spent, delta, steps, rate, high, sketches, sketch_epsilon)
