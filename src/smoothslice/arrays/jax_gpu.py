"""JAX arrays on a GPU, lent to PyTorch without a copy."""

from typing import Any

import jax
import jax.numpy as jnp
import torch
from jax.experimental.buffer_callback import buffer_callback
from torch.utils.dlpack import from_dlpack

from smoothslice.arrays.errors import ConvergenceError
from smoothslice.arrays.job import Arrays, Job, Wanted
from smoothslice.arrays.namespace import Array
from smoothslice.arrays.torch_bridge import run_on_tensors


def _run(job: Job, wanted: Wanted, arrays: Arrays) -> list[Array]:
    tensors = [None if array is None else from_dlpack(array) for array in arrays]
    *inputs, cotangent = (t.long() if t is not None and t.dtype == torch.uint32 else t for t in tensors)
    return run_on_tensors(job, tuple(inputs), cotangent, wanted)


def eager(job: Job, wanted: Wanted, inputs: Arrays, cotangent: Array) -> tuple[Array, Arrays]:
    results = _run(job, wanted, (*inputs, cotangent))
    # Waiting keeps JAX from reusing the inputs' memory while the kernels still read it.
    arrays = iter(jax.block_until_ready([jnp.from_dlpack(result.contiguous()) for result in results]))
    return next(arrays), tuple(next(arrays) if want else None for want in wanted)


def staged(job: Job, wanted: Wanted, shapes: Any) -> Any:
    """A function of (inputs, cotangent) that runs the job on XLA's stream, writing into XLA's buffers."""

    def callback(context: Any, outputs: Any, inputs: Arrays, cotangent: Array) -> None:
        targets = [from_dlpack(buffer) for buffer in jax.tree.leaves(outputs)]
        stream = torch.cuda.ExternalStream(context.stream, targets[0].device) if targets[0].is_cuda else None
        with torch.cuda.stream(stream):
            try:
                for target, result in zip(targets, _run(job, wanted, (*inputs, cotangent)), strict=True):
                    target.copy_(result)
            except (ValueError, ConvergenceError):  # a callback must not raise
                for target in targets:
                    target.fill_(torch.nan)

    return buffer_callback(callback, shapes, vmap_method="sequential")
