"""Hot primitives. `portable` defines each one on the array API; `cpu` and `cuda` tune them."""

from typing import Any, TypeAlias

import numpy as np

from smoothslice.arrays.namespace import Array, has_triton

# A module with the names that `smoothslice.kernels.portable` gathers.
Kernels: TypeAlias = Any

TRITON_DEVICES = ("cuda",)


def kernels_for(array: Array) -> Kernels:
    if isinstance(array, np.ndarray):
        from smoothslice.kernels import cpu

        return cpu
    if array.device.type in TRITON_DEVICES and has_triton():
        from smoothslice.kernels import cuda

        return cuda
    from smoothslice.kernels import portable

    return portable
