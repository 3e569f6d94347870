"""PyTorch tensors, under autograd, `torch.func` and `torch.compile`."""

import inspect
from collections.abc import Callable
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
    return array if array.dtype == dtype else array.to(dtype)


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
    if _is_abstract(inputs[0]):
        from smoothslice.arrays import torch_compiled

        return torch_compiled.call(job, inputs)
    return differentiate(job, inputs, run_on_tensors)


def differentiate(job: Job, inputs: Arrays, run: Callable[..., list[Array]]) -> Array:
    tracked = torch.is_grad_enabled()
    wanted = tuple(tracked and tensor is not None and tensor.requires_grad for tensor in inputs)
    if not keeps_gradients(job, inputs, wanted):
        wanted = (False,) * len(inputs)
    return _Job.apply(_Request(job, wanted, run), None, *inputs)[0]


class _Request:
    """Not a tuple, which `torch.func` would take apart."""

    def __init__(self, job: Job, wanted: Wanted, run: Callable[..., list[Array]]) -> None:
        self.job, self.wanted, self.run = job, wanted, run


class _Job(torch.autograd.Function):
    """Returns the output, then the wanted gradients."""

    @staticmethod
    def forward(request: _Request, cotangent: Array, *inputs: Array) -> tuple[Array, ...]:
        return tuple(request.run(request.job, inputs, cotangent, request.wanted))

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: tuple[Array, ...]) -> None:
        ctx.request, _, *arrays = inputs
        ctx.set_materialize_grads(False)
        # Under vmap a tensor hides that it needs a gradient, so the forward pass may lack some.
        wanted, needed = ctx.request.wanted, ctx.needs_input_grad[2:]
        ctx.kept = any(wanted) and all(want or not need for want, need in zip(wanted, needed, strict=False))
        ctx.save_for_backward(*(output[1:] if ctx.kept else arrays))

    @staticmethod
    def backward(ctx: Any, cotangent: Array, *second_order: Array) -> Arrays:
        if any(part is not None for part in second_order):
            raise NotImplementedError("smoothslice has no second derivatives")
        job, wanted = ctx.request.job, ctx.request.wanted
        if cotangent is None:
            return (None,) * (2 + len(wanted))
        require_differentiable(job)
        if ctx.kept:
            gradients = scale_gradients(ctx.saved_tensors, cotangent)
        else:
            wanted = tuple(ctx.needs_input_grad[2:])
            gradients = _Job.apply(_Request(job, wanted, ctx.request.run), cotangent, *ctx.saved_tensors)[1:]
        remaining = iter(gradients)
        return (None, None, *[next(remaining) if want else None for want in wanted])

    @staticmethod
    def vmap(info: Any, in_dims: tuple[Any, ...], request: _Request, *arrays: Array) -> tuple[Any, Any]:
        mapped = [_mapped(info, array, dim) for array, dim in zip(arrays, in_dims[1:], strict=True)]
        outputs = _Job.apply(request, *mapped)
        return outputs, (0,) * len(outputs)


# PyTorch would otherwise work this out on every call.
_Job.forward.__signature__ = inspect.signature(_Job.forward)  # type: ignore[attr-defined]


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
