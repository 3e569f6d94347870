"""Fast, differentiable Gaussian-smoothed sliced divergences for NumPy, PyTorch and JAX."""

from smoothslice.arrays.errors import ConvergenceError, TooLargeError
from smoothslice.sliced.custom import sliced_divergence
from smoothslice.sliced.directions import random_directions
from smoothslice.sliced.divergences import sliced_mmd, sliced_sinkhorn, sliced_wasserstein
from smoothslice.sliced.maximum import MaxSliced, max_sliced_wasserstein

__version__ = "0.1.0"

__all__ = [
    "ConvergenceError",
    "MaxSliced",
    "TooLargeError",
    "max_sliced_wasserstein",
    "random_directions",
    "sliced_divergence",
    "sliced_mmd",
    "sliced_sinkhorn",
    "sliced_wasserstein",
]
