"""Hot primitives. `portable` defines each one on the array API; `cpu` has the tuned versions."""

from typing import Any, TypeAlias

import numpy as np

from smoothslice.arrays.namespace import Array

# A module with the functions that `smoothslice.kernels.portable` exports.
Kernels: TypeAlias = Any


def kernels_for(array: Array) -> Kernels:
    if isinstance(array, np.ndarray):
        from smoothslice.kernels import cpu

        return cpu
    from smoothslice.kernels import portable

    return portable
