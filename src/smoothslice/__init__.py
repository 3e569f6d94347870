"""Fast, differentiable Gaussian-smoothed sliced divergences for NumPy, PyTorch and JAX."""

from smoothslice.arrays.errors import ConvergenceError, TooLargeError
from smoothslice.sliced.custom import sliced_divergence
from smoothslice.sliced.directions import random_directions
from smoothslice.sliced.divergences import sliced_mmd, sliced_sinkhorn, sliced_wasserstein
from smoothslice.sliced.maximum import MaxSliced, max_sliced_wasserstein
from smoothslice.sliced.sketch import Sketch
from smoothslice.sliced.sketching import sketch
from smoothslice.transport.barycenter import barycenter
from smoothslice.transport.colors import transfer_colors
from smoothslice.transport.divergence import sinkhorn_divergence
from smoothslice.transport.grid_barycenter import grid_barycenter
from smoothslice.transport.mmd import mmd
from smoothslice.transport.on_grids import grid_sinkhorn, grid_sinkhorn_divergence
from smoothslice.transport.sinkhorn import Transport, sinkhorn, sinkhorn_from_cost

__version__ = "0.1.0"

__all__ = [
    "ConvergenceError",
    "MaxSliced",
    "Sketch",
    "TooLargeError",
    "Transport",
    "barycenter",
    "grid_barycenter",
    "grid_sinkhorn",
    "grid_sinkhorn_divergence",
    "max_sliced_wasserstein",
    "mmd",
    "random_directions",
    "sinkhorn",
    "sinkhorn_divergence",
    "sinkhorn_from_cost",
    "sketch",
    "sliced_divergence",
    "sliced_mmd",
    "sliced_sinkhorn",
    "sliced_wasserstein",
    "transfer_colors",
]
