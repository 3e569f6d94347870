"""A batch of small samples on the CPU, sliced many items at a time to share the fixed cost of a call."""

import math
from typing import Any

import numpy as np

from smoothslice.arrays.job import Arrays, Wanted
from smoothslice.arrays.namespace import Array
from smoothslice.arrays.samples import check_finite
from smoothslice.kernels import kernels_for
from smoothslice.sliced.job import sliced

_MOST_POINTS = 2**17  # in an item's slices; a larger one outweighs the fixed cost


def sliced_batch(
    inputs: Arrays, cotangent: Array | None, wanted: Wanted, **options: Any
) -> tuple[Array, Arrays] | None:
    """None unless the items are small, differ in their rows alone, and need no other gradient."""
    x, y, *others = inputs
    batch, count, kernels = x.shape[:-2], options["count"], kernels_for(x)
    points = (x.shape[-2] + y.shape[-2]) * count
    if not isinstance(x, np.ndarray) or any(options["held"]) or any(wanted[2:]):
        return None
    if points > _MOST_POINTS or count > kernels.MAX_DIRECTIONS:
        return None
    shared = [None if array is None else array[(0,) * len(batch)] for array in others]
    if any(own is not None and (array != own).any() for array, own in zip(others, shared, strict=True)):
        return None
    varying = [None if a is None else a.reshape(-1, *a.shape[len(batch) :]) for a in (x, y, cotangent)]

    def stack(items: slice) -> Arrays:
        *samples, own_cotangent = (None if array is None else array[items] for array in varying)
        output, gradients = sliced((*samples, *shared), own_cotangent, wanted, **options)
        return output, *gradients[:2]

    def joined(parts: Arrays) -> Array:
        if parts[0] is None:
            return None
        return np.concatenate(parts, dtype=x.dtype).reshape(*batch, *parts[0].shape[1:])

    try:
        with kernels.session():
            found = kernels.map_rows(stack, math.prod(batch), points, 3)
    except ValueError:  # name the place in the whole batch
        check_finite("x", x)
        check_finite("y", y)
        raise
    output, *gradients = map(joined, zip(*found, strict=True))
    return output, (*gradients, *[None] * len(others))
