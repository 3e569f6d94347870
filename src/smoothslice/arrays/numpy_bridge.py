"""NumPy arrays. The PyTorch and JAX bridges offer the same functions."""

from typing import Any

import numpy as np

from smoothslice.arrays.job import Arrays, Job, run
from smoothslice.arrays.namespace import Array
from smoothslice.arrays.seeds import seed_words

xp = np


def convert(value: Any, beside: Array | None) -> Array:
    """An array of this library, on the device of `beside` if it had none."""
    if hasattr(value, "mask") and np.ma.is_masked(value):
        raise ValueError("it has masked entries; drop or fill them")
    return np.asarray(value)


def is_real(array: Array) -> bool:
    return array.dtype.kind in "biuf"


def device(array: Array) -> Any:
    """Where the array lives; None if that is not known yet."""
    return "cpu"


def dtypes(x: Array, y: Array) -> tuple[Any, Any]:
    """The dtype to compute in, and the dtype of the result."""
    result = np.result_type(x, y)
    if result.kind != "f":
        return np.float64, np.float64
    return (np.float32 if result.itemsize <= 4 else np.float64), result


def cast(array: Array, dtype: Any) -> Array:
    return array.astype(dtype, copy=False)


def constant(array: Array) -> Array:
    """The array, cut off from differentiation."""
    return array


def is_traced(array: Array) -> bool:
    """Whether only the array's shape is known, as under a compiler."""
    return False


def seed(rng: Any, *beside: Array) -> Array:
    return np.asarray(seed_words(rng))


def call(job: Job, inputs: Arrays) -> Array:
    """Run a job, so that the library can differentiate, map and compile it."""
    return run(job, inputs, None, (False,) * len(inputs))[0][()]
