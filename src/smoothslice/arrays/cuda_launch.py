"""Run a job on CUDA tensors with as few synchronisations as it allows."""

import torch

from smoothslice.arrays.job import Arrays, Job, Wanted, run
from smoothslice.arrays.namespace import Array, has_triton
from smoothslice.arrays.speculation import speculate


def flatten(output: Array, gradients: Arrays) -> list[Array]:
    return [output, *(gradient for gradient in gradients if gradient is not None)]


def launch(job: Job, inputs: Arrays, cotangent: Array | None, wanted: Wanted) -> list[Array]:
    """The output, then the wanted gradients."""
    if job.speculates and has_triton():
        with speculate() as speculation:
            results = flatten(*run(job, inputs, cotangent, wanted))
        failed = ~speculation.held()
        may_read = not torch.cuda.is_current_stream_capturing() and not torch.cuda.get_sync_debug_mode()
        if not (speculation.recoverable and may_read):
            return [result.masked_fill_(failed, torch.nan) for result in results]
        if not failed.item():
            return results
        del results
    return flatten(*run(job, inputs, cotangent, wanted))
