"""Fast, differentiable Gaussian-smoothed sliced divergences for NumPy, PyTorch and JAX."""

from smoothslice import privacy
from smoothslice.arrays.errors import ConvergenceError, TooLargeError
from smoothslice.compare.api import compare
from smoothslice.compare.result import Comparison
from smoothslice.sliced.custom import sliced_divergence
from smoothslice.sliced.directions import random_directions
from smoothslice.sliced.divergences import sliced_mmd, sliced_sinkhorn, sliced_wasserstein
from smoothslice.sliced.flow import flow
from smoothslice.sliced.maximum import MaxSliced, max_sliced_wasserstein
from smoothslice.sliced.sketch import Sketch
from smoothslice.sliced.sketching import sketch
from smoothslice.tables.api import load, release_table, sketch_table
from smoothslice.transport.barycenter import barycenter
from smoothslice.transport.colors import transfer_colors
from smoothslice.transport.divergence import sinkhorn_divergence
from smoothslice.transport.grid_barycenter import grid_barycenter
from smoothslice.transport.mmd import mmd
from smoothslice.transport.on_grids import grid_sinkhorn, grid_sinkhorn_divergence
from smoothslice.transport.sinkhorn import Transport, sinkhorn, sinkhorn_from_cost

__version__ = "0.1.0"

__all__ = [
    "Comparison",
    "ConvergenceError",
    "MaxSliced",
    "Sketch",
    "TooLargeError",
    "Transport",
    "barycenter",
    "compare",
    "flow",
    "grid_barycenter",
    "grid_sinkhorn",
    "grid_sinkhorn_divergence",
    "load",
    "max_sliced_wasserstein",
    "mmd",
    "privacy",
    "random_directions",
    "release_table",
    "sinkhorn",
    "sinkhorn_divergence",
    "sinkhorn_from_cost",
    "sketch",
    "sketch_table",
    "sliced_divergence",
    "sliced_mmd",
    "sliced_sinkhorn",
    "sliced_wasserstein",
    "transfer_colors",
]
