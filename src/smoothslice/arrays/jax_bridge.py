"""JAX arrays, under `jit`, `grad` and `vmap`."""

import functools
import importlib.util
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from smoothslice.arrays.errors import ConvergenceError
from smoothslice.arrays.job import (
    Arrays,
    Job,
    Wanted,
    keeps_gradients,
    output_shape,
    require_differentiable,
    run,
    scale_gradients,
)
from smoothslice.arrays.namespace import Array
from smoothslice.arrays.seeds import seed_words

xp = jnp


def convert(value: Any, beside: Array | None) -> Array:
    return value if isinstance(value, jax.Array) else jnp.asarray(np.asarray(value))


def is_real(array: Array) -> bool:
    return jnp.isdtype(array.dtype, ("bool", "integral", "real floating"))


def device(array: Array) -> Any:
    return None if isinstance(array, jax.core.Tracer) or not array.committed else array.devices()


def dtypes(x: Array, y: Array) -> tuple[Any, Any]:
    result = jnp.result_type(x, y)
    if not jnp.issubdtype(result, jnp.floating):
        result = jnp.result_type(float)
    return jnp.promote_types(result, jnp.float32), result


def cast(array: Array, dtype: Any) -> Array:
    return array if array.dtype == dtype else array.astype(dtype)


def constant(array: Array) -> Array:
    return jax.lax.stop_gradient(array)


def is_traced(array: Array) -> bool:
    return isinstance(constant(array), jax.core.Tracer)


def seed(rng: Any, *beside: Array) -> Array:
    if isinstance(rng, jax.Array):
        if jnp.issubdtype(rng.dtype, jnp.integer) and rng.shape == ():
            return jnp.stack([rng, rng * 0]).astype(jnp.uint32)
        return jax.random.bits(rng, (2,), jnp.uint32)
    words = np.asarray(seed_words(rng), dtype=np.uint32)
    if not isinstance(rng, int | np.integer):
        # A seed drawn while tracing would freeze the directions in training, so the data are mixed in.
        for array in filter(is_traced, beside):
            words = words + jax.lax.bitcast_convert_type(constant(array), jnp.uint32).sum(dtype=jnp.uint32)
    return words


def _on_host(job: Job, wanted: Wanted, inputs: Arrays, cotangent: Array) -> tuple[Array, Arrays]:
    def plain(array: Array) -> Array:
        return None if array is None else np.asarray(array)

    return run(job, tuple(map(plain, inputs)), plain(cotangent), wanted)


def _results_like(job: Job, wanted: Wanted, inputs: Any, make: Any) -> tuple[Array, Arrays]:
    gradients = tuple(
        make(a.shape, a.dtype) if want else None for a, want in zip(inputs, wanted, strict=True)
    )
    return make(output_shape(job, inputs), inputs[0].dtype), gradients


@functools.partial(jax.jit, static_argnums=(0, 1))
def _staged(job: Job, wanted: Wanted, inputs: Arrays, cotangent: Array) -> tuple[Array, Arrays]:
    def callback(inputs: Arrays, cotangent: Array) -> tuple[Array, Arrays]:
        try:
            return _on_host(job, wanted, inputs, cotangent)
        except (ValueError, ConvergenceError):  # a callback must not raise
            return _results_like(job, wanted, inputs, lambda shape, dtype: np.full(shape, np.nan, dtype))

    def on_host(inputs: Arrays, cotangent: Array) -> tuple[Array, Arrays]:
        return jax.pure_callback(callback, shapes, inputs, cotangent, vmap_method="sequential")

    shapes = _results_like(job, wanted, inputs, jax.ShapeDtypeStruct)
    if not _reaches_gpu():
        return on_host(inputs, cotangent)
    from smoothslice.arrays.jax_gpu import staged

    return jax.lax.platform_dependent(inputs, cotangent, cuda=staged(job, wanted, shapes), default=on_host)


@functools.cache
def _reaches_gpu() -> bool:
    """The GPU kernels are launched through PyTorch. Without it, JAX arrays visit the host."""
    if jax.default_backend() != "gpu" or importlib.util.find_spec("torch") is None:
        return False
    import torch

    return torch.cuda.is_available()


@functools.partial(jax.custom_jvp, nondiff_argnums=(0, 1))
def _run(job: Job, wanted: Wanted, inputs: Any, cotangent: Array) -> tuple[Array, Arrays]:
    if any(isinstance(array, jax.core.Tracer) for array in (*inputs, cotangent)):
        return _staged(job, wanted, inputs, cotangent)
    first, *others = jnp.asarray(inputs[0]).devices()
    if first.platform == "gpu" and not others and _reaches_gpu():
        from smoothslice.arrays.jax_gpu import eager

        return eager(job, wanted, *jax.device_put((inputs, cotangent), first))
    return jax.device_put(
        _on_host(job, wanted, inputs, cotangent), first if device(inputs[0]) and not others else None
    )


@_run.defjvp
def _refuse_second_derivative(*_: Any) -> Any:
    raise NotImplementedError("smoothslice has no second derivatives")


@functools.partial(jax.custom_vjp, nondiff_argnums=(0,))
def call(job: Job, inputs: Arrays) -> Array:
    return _run(job, (False,) * len(inputs), inputs, None)[0]


@jax.tree_util.register_static
class _Wanted(tuple[bool, ...]):
    """Crosses from the forward to the backward pass without being traced."""


def _forward(job: Job, primals: Any) -> tuple[Array, Any]:
    inputs = tuple(None if primal is None else primal.value for primal in primals)
    wanted = tuple(primal is not None and primal.perturbed for primal in primals)
    if keeps_gradients(job, inputs, wanted):
        output, gradients = _run(job, wanted, inputs, None)
        return output, (None, gradients)
    return _run(job, (False,) * len(inputs), inputs, None)[0], (_Wanted(wanted), inputs)


def _backward(job: Job, saved: Any, cotangent: Array) -> tuple[Arrays]:
    wanted, arrays = saved
    if isinstance(cotangent, jax.custom_derivatives.SymbolicZero):
        return ((None,) * len(arrays),)
    require_differentiable(job)
    if wanted is None:
        return (scale_gradients(arrays, cotangent),)
    return (_run(job, tuple(wanted), arrays, cotangent)[1],)


call.defvjp(_forward, _backward, symbolic_zeros=True)
