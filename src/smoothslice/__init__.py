"""Fast, differentiable Gaussian-smoothed sliced divergences for NumPy, PyTorch and JAX."""

from smoothslice.arrays.errors import ConvergenceError, TooLargeError
from smoothslice.sliced.directions import random_directions
from smoothslice.sliced.divergences import sliced_mmd, sliced_sinkhorn, sliced_wasserstein

__version__ = "0.1.0"
