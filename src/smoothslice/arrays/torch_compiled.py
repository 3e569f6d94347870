"""Jobs inside `torch.compile`. Eager code never imports this, as it loads the whole compiler.

Dynamo keeps `_in_graph` as one opaque call. Autograd and `torch.func` then trace through it with their eager
rules, down to one custom operator.
"""

import ast
from typing import Any

import torch

from smoothslice.arrays.job import Arrays, Job, Wanted, output_shape
from smoothslice.arrays.namespace import Array
from smoothslice.arrays.torch_bridge import differentiate, run_on_tensors


def call(job: Job, inputs: Arrays) -> Array:
    # Floats travel in a tensor, so that a changing sigma needs no new graph.
    fixed = tuple([(key, value) for key, value in job.options if not isinstance(value, float)])
    floats = {key: value for key, value in job.options if isinstance(value, float)}
    one = torch.ones((), dtype=torch.float64, device="cpu")
    numbers = torch.stack([one, *[one * value for value in floats.values()]])
    text = f"{(job.name, fixed, tuple(floats), job.speculates, job.differentiable)}"
    return _in_graph(text, numbers, list(job.shape), *inputs)


def _job(text: str, numbers: list[float], sizes: list[int]) -> Job:
    name, fixed, keys, *flags = ast.literal_eval(text)
    return Job(name, (*fixed, *zip(keys, numbers[1:], strict=False)), tuple(sizes), *flags)


@torch.compiler.allow_in_graph
def _in_graph(text: str, numbers: Array, sizes: list[int], *inputs: Array) -> Array:
    def run(job: Job, inputs: Arrays, cotangent: Array, wanted: Wanted) -> list[Array]:
        return _operator(text, sizes, inputs, cotangent, wanted[:-1])

    return differentiate(_job(text, [], sizes), (*inputs, numbers), run)


@torch.library.custom_op("smoothslice::job", mutates_args=(), tags=(torch.Tag.cudagraph_unsafe,))
def _operator(
    text: str,
    sizes: list[int],
    inputs: list[torch.Tensor | None],
    cotangent: torch.Tensor | None,
    wanted: list[bool],
) -> list[torch.Tensor]:
    numbers: Any = inputs[-1]
    job = _job(text, numbers.reshape(-1, numbers.shape[-1])[0].tolist(), sizes)
    return [
        result.contiguous() for result in run_on_tensors(job, tuple(inputs[:-1]), cotangent, tuple(wanted))
    ]


@_operator.register_fake
def _shapes(
    text: str, sizes: list[int], inputs: list[Array], cotangent: Array, wanted: list[bool]
) -> list[Array]:
    output = inputs[0].new_empty(output_shape(_job(text, [], sizes), tuple(inputs)))
    return [
        output,
        *(array.new_empty(array.shape) for array, want in zip(inputs, wanted, strict=False) if want),
    ]
