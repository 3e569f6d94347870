"""Find the bridge for an array without importing a framework that the user has not."""

import sys
from typing import Any

import numpy as np

from smoothslice.arrays import numpy_bridge


def library_of(value: Any) -> str | None:
    """The library that owns an array or generator; None for lists, numbers and data frames."""
    if value is None or isinstance(value, np.ndarray):
        return None if value is None else "NumPy"
    if "torch" in sys.modules:
        import torch

        if isinstance(value, (torch.Tensor, torch.Generator)):
            return "PyTorch"
    if "jax" in sys.modules:
        import jax

        if isinstance(value, jax.Array):
            return "JAX"
    return None


def bridge_for(library: str | None) -> Any:
    """A module with the functions of `numpy_bridge`."""
    if library == "PyTorch":
        from smoothslice.arrays import torch_bridge

        return torch_bridge
    if library == "JAX":
        from smoothslice.arrays import jax_bridge

        return jax_bridge
    return numpy_bridge
