"""PyTorch tensors, under autograd, `torch.func` and `torch.compile`."""

import ast
from typing import Any

import numpy as np
import torch

from smoothslice.arrays.cuda_launch import flatten, launch
from smoothslice.arrays.job import (
    Arrays,
    Job,
    Wanted,
    framework_threads,
    keeps_gradients,
    output_shape,
    require_differentiable,
    run,
    scale_gradients,
)
from smoothslice.arrays.namespace import Array
from smoothslice.arrays.seeds import seed_words

xp = torch

# The line needs float64, so a device without it lends the work to the host.
HOST_DEVICES = ("cpu", "mps")


def _widest(device: torch.device) -> torch.dtype:
    return torch.float32 if device.type == "mps" else torch.float64


def convert(value: Any, beside: Array | None) -> Array:
    if isinstance(value, torch.Tensor):
        return value
    tensor = torch.from_numpy(np.array(value))
    if beside is None:
        return tensor
    return tensor.to(beside.device, _widest(beside.device) if tensor.is_floating_point() else None)


def is_real(array: Array) -> bool:
    return not array.is_complex() and array.layout == torch.strided


def device(array: Array) -> Any:
    return array.device


def dtypes(x: Array, y: Array) -> tuple[Any, Any]:
    result = torch.promote_types(x.dtype, y.dtype)
    if not result.is_floating_point:
        result = _widest(x.device)
    working = torch.promote_types(result, torch.float32)
    # Like PyTorch's own losses, stay in float32 under autocast.
    autocast = x.device.type != "meta" and torch.is_autocast_enabled(x.device.type)
    return working, working if autocast else result


def cast(array: Array, dtype: Any) -> Array:
    return array.to(dtype)


def constant(array: Array) -> Array:
    return array.detach()


def is_traced(array: Array) -> bool:
    if _is_abstract(array):
        return True
    while torch._C._functorch.is_gradtrackingtensor(array):
        array = torch._C._functorch.get_unwrapped(array)
    return torch._C._functorch.is_batchedtensor(array)


def _is_abstract(array: Array) -> bool:
    return torch.compiler.is_compiling() or array.is_meta


def seed(rng: Any, *beside: Array) -> Array:
    """On a GPU it is made there, so that a replayed CUDA graph draws afresh."""
    device = beside[0].device if beside and beside[0].is_cuda else torch.device("cpu")
    if rng is None:
        return torch.randint(2**32, (2,), device=device)
    if isinstance(rng, torch.Generator):
        return torch.randint(2**32, (2,), generator=rng, device=rng.device).to(
            device, non_blocking=device.type != "cpu"
        )
    low, high = seed_words(rng)
    return torch.arange(2, device=device) * (high - low) + low


def call(job: Job, inputs: Arrays) -> Array:
    tracked = torch.is_grad_enabled() and (job.differentiable or not torch.compiler.is_compiling())
    wanted = tuple([tracked and tensor is not None and tensor.requires_grad for tensor in inputs])
    if torch.compiler.is_compiling() and not any(wanted):
        fixed = [None if tensor is None else tensor.detach() for tensor in inputs]
        return _Job.forward(_Request(job, wanted), None, *fixed)[0]
    if not keeps_gradients(job, inputs, wanted):
        wanted = (False,) * len(inputs)
    return _Job.apply(_Request(job, wanted), None, *inputs)[0]


class _Request:
    """Not a tuple, which `torch.func` would take apart."""

    def __init__(self, job: Job, wanted: Wanted) -> None:
        self.job, self.wanted = job, wanted


class _Job(torch.autograd.Function):
    """Returns the output, then the wanted gradients."""

    @staticmethod
    def forward(request: _Request, cotangent: Array, *inputs: Array) -> tuple[Array, ...]:
        job, wanted = request.job, request.wanted
        if not _is_abstract(inputs[0]):
            return tuple(run_on_tensors(job, inputs, cotangent, wanted))
        # Floats travel apart, since the compiler may have made them symbolic.
        fixed = tuple([(key, value) for key, value in job.options if not isinstance(value, float)])
        floats = {key: value for key, value in job.options if isinstance(value, float)}
        text = f"{(job.name, fixed, tuple(floats))}"
        return tuple(
            _operator(
                text, list(floats.values()), (job.speculative_work, *job.shape), inputs, cotangent, wanted
            )
        )

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: tuple[Array, ...]) -> None:
        ctx.request, _, *arrays = inputs
        ctx.set_materialize_grads(False)
        ctx.save_for_backward(*(output[1:] if any(ctx.request.wanted) else arrays))

    @staticmethod
    def backward(ctx: Any, cotangent: Array, *second_order: Array) -> Arrays:
        if not torch.compiler.is_compiling() and any(part is not None for part in second_order):
            raise NotImplementedError("smoothslice has no second derivatives")
        job, wanted = ctx.request.job, ctx.request.wanted
        if cotangent is None:
            return (None,) * (2 + len(wanted))
        require_differentiable(job)
        if any(wanted):
            gradients = scale_gradients(ctx.saved_tensors, cotangent)
        else:
            wanted = tuple(ctx.needs_input_grad[2:])
            again = _Job.forward if torch.compiler.is_compiling() else _Job.apply
            gradients = again(_Request(job, wanted), cotangent, *ctx.saved_tensors)[1:]
        remaining = iter(gradients)
        return (None, None, *[next(remaining) if want else None for want in wanted])

    @staticmethod
    def vmap(info: Any, in_dims: tuple[Any, ...], request: _Request, *arrays: Array) -> tuple[Any, Any]:
        mapped = [_mapped(info, array, dim) for array, dim in zip(arrays, in_dims[1:], strict=True)]
        outputs = _Job.apply(request, *mapped)
        return outputs, (0,) * len(outputs)


def _mapped(info: Any, array: Array, dim: int | None) -> Array:
    if array is None:
        return None
    return array.expand(info.batch_size, *array.shape) if dim is None else array.movedim(dim, 0)


def run_on_tensors(job: Job, inputs: Arrays, cotangent: Array, wanted: Wanted) -> list[Array]:
    """The output, then the wanted gradients."""
    device = inputs[0].device
    on_host = device.type in HOST_DEVICES
    *plain, cotangent = (
        t if t is None else t.numpy(force=True) if on_host else t.detach() for t in (*inputs, cotangent)
    )
    if device.type == "cuda":
        with torch.cuda.device(device), torch.autocast("cuda", enabled=False):
            return launch(job, tuple(plain), cotangent, wanted)
    token = framework_threads.set(torch.get_num_threads())
    try:
        results = flatten(*run(job, tuple(plain), cotangent, wanted))
    finally:
        framework_threads.reset(token)
    return [torch.from_numpy(result).to(device) for result in results] if on_host else results


@torch.library.custom_op("smoothslice::job", mutates_args=())
def _operator(
    text: str,
    floats: list[float],
    sizes: list[int],
    inputs: list[torch.Tensor | None],
    cotangent: torch.Tensor | None,
    wanted: list[bool],
) -> list[torch.Tensor]:
    """What compiled graphs call. Eager code goes round it: its first use imports the whole compiler."""
    name, fixed, keys = ast.literal_eval(text)
    job = Job(name, (*fixed, *zip(keys, floats, strict=True)), tuple(sizes[1:]), sizes[0])
    return run_on_tensors(job, tuple(inputs), cotangent, tuple(wanted))


@_operator.register_fake
def _shapes(
    text: str,
    floats: list[float],
    sizes: list[int],
    inputs: list[Array],
    cotangent: Array,
    wanted: list[bool],
) -> list[Array]:
    output = inputs[0].new_empty(output_shape(Job("", (), tuple(sizes[1:])), tuple(inputs)))
    return [
        output,
        *(array.new_empty(array.shape) for array, want in zip(inputs, wanted, strict=True) if want),
    ]
