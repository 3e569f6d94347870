"""A computation as the bridges see it: arrays in, one array and its gradients out."""

import itertools
import math
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any, NamedTuple, TypeAlias

from smoothslice.arrays.errors import require_memory
from smoothslice.arrays.namespace import Array, namespace

# One entry per input; None where there is no such input, or its gradient is not wanted.
Arrays: TypeAlias = tuple[Array, ...]
Wanted: TypeAlias = tuple[bool, ...]
Compute: TypeAlias = Callable[..., tuple[Array, Arrays]]

# Compiled graphs can hold a name but not a function.
_COMPUTE: dict[str, Compute] = {}
# Quicker ways through a whole batch. Each takes what its job's function does, and may decline with None.
BATCHED: dict[str, Callable[..., tuple[Array, Arrays] | None]] = {}

# How many OpenMP threads the calling framework keeps on the CPU; None if it keeps none.
framework_threads: ContextVar[int | None] = ContextVar("framework_threads", default=None)

# Past this many bytes, gradients are computed in the backward pass, which then needs no second copy.
_KEPT_GRADIENT_BYTES = 2**27


class Job(NamedTuple):
    """`shape` is that of one item's output; any further leading axes of the inputs are a batch.

    The function registered as `name` takes (inputs, cotangent, wanted, **options) for one item, and
    returns the output and the wanted gradients of sum(cotangent * output). The first input has two axes.
    """

    name: str
    options: tuple[tuple[str, Any], ...]
    shape: tuple[int, ...]
    speculates: bool = False  # whether it can run without reading from the device
    differentiable: bool = True


def register(compute: Compute) -> Compute:
    _COMPUTE[compute.__name__] = compute
    return compute


def output_shape(job: Job, inputs: Arrays) -> tuple[int, ...]:
    return (*inputs[0].shape[:-2], *job.shape)


def keeps_gradients(job: Job, inputs: Arrays, wanted: Wanted) -> bool:
    """Whether the forward pass should compute the gradients too, leaving the backward pass a product."""
    size = sum(array.itemsize * math.prod(array.shape) for array in itertools.compress(inputs, wanted))
    return job.differentiable and job.shape == () and size <= _KEPT_GRADIENT_BYTES


def require_differentiable(job: Job) -> None:
    if not job.differentiable:
        raise NotImplementedError(
            "barycenters have no gradient, and of a Transport only `value` is differentiable"
        )


def scale_gradients(gradients: Arrays, cotangent: Array) -> Arrays:
    """The backward pass of a job with one number per item."""
    return tuple(
        None if g is None else g * cotangent[(..., *[None] * (g.ndim - cotangent.ndim))] for g in gradients
    )


def run(job: Job, inputs: Arrays, cotangent: Array | None, wanted: Wanted) -> tuple[Array, Arrays]:
    """Run `job` on plain arrays, item by item. Results are contiguous, in the dtypes of the inputs."""
    first = inputs[0]
    xp = namespace(first)
    compute, options = _COMPUTE[job.name], dict(job.options)
    if first.ndim == 2:
        output, gradients = compute(inputs, cotangent, wanted, **options)
        return xp.asarray(output, dtype=first.dtype, copy=True), gradients

    sizes = [output_shape(job, inputs), *(array.shape for array in itertools.compress(inputs, wanted))]
    require_memory(
        sum(map(math.prod, sizes)) * first.itemsize, "the results for this batch", "use a smaller batch"
    )
    if job.name in BATCHED and (found := BATCHED[job.name](inputs, cotangent, wanted, **options)):
        return found

    def empty(shape: tuple[int, ...], source: Array) -> Array:
        return xp.empty(shape, dtype=source.dtype, device=source.device)

    output = empty(output_shape(job, inputs), first)
    gradients = tuple(
        empty(a.shape, a) if a is not None and want else None for a, want in zip(inputs, wanted, strict=True)
    )
    for item in itertools.product(*map(range, first.shape[:-2])):
        output[item], parts = compute(
            tuple(None if array is None else array[item] for array in inputs),
            None if cotangent is None else cotangent[item],
            wanted,
            **options,
        )
        for gradient, part in zip(gradients, parts, strict=True):
            if gradient is not None:
                gradient[item] = part
    return output, gradients
