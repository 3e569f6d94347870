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


def _run(job: Job, wanted: Wanted, arrays: Arrays, lend: Any) -> list[Array]:
    tensors = [None if array is None else lend(array) for array in arrays]
    *inputs, cotangent = (t.long() if t is not None and t.dtype == torch.uint32 else t for t in tensors)
    return run_on_tensors(job, tuple(inputs), cotangent, wanted)


def eager(job: Job, wanted: Wanted, inputs: Arrays, cotangent: Array) -> tuple[Array, Arrays]:
    results = _run(job, wanted, (*inputs, cotangent), from_dlpack)
    torch.cuda.current_stream(results[0].device).synchronize()  # before JAX may reuse the inputs' memory
    arrays = (jnp.from_dlpack(result.contiguous()) for result in results)
    return next(arrays), tuple(next(arrays) if want else None for want in wanted)


def staged(job: Job, wanted: Wanted, shapes: Any) -> Any:
    """A function of (inputs, cotangent) that runs the job on XLA's stream, writing into XLA's buffers."""

    def callback(context: Any, outputs: Any, inputs: Arrays, cotangent: Array) -> None:
        targets = [torch.as_tensor(buffer) for buffer in jax.tree.leaves(outputs)]
        with torch.cuda.stream(torch.cuda.ExternalStream(context.stream, targets[0].device)):
            try:
                for target, result in zip(
                    targets, _run(job, wanted, (*inputs, cotangent), torch.as_tensor), strict=True
                ):
                    target.copy_(result)
            except (ValueError, ConvergenceError):  # a callback must not raise
                for target in targets:
                    target.fill_(torch.nan)

    return buffer_callback(callback, shapes, vmap_method="sequential")
