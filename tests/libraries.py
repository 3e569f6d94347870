"""One face on each array library, so that a test can run on all of them."""

import contextlib
from unittest import mock

import numpy as np


class NumPy(contextlib.ExitStack):
    def array(self, values):
        return None if values is None else np.asarray(values)

    def numpy(self, array):
        return np.asarray(array)


class Torch(NumPy):
    device = "cpu"

    def array(self, values):
        import torch

        return None if values is None else torch.tensor(np.asarray(values), device=self.device)

    def numpy(self, array):
        return array.numpy(force=True)

    def value_and_gradients(self, function, *arguments):
        import torch

        arguments = [self.array(argument).requires_grad_() for argument in arguments]
        value = function(*arguments)
        return value.item(), [self.numpy(gradient) for gradient in torch.autograd.grad(value, arguments)]


class Portable(Torch):
    """Tensors treated as those of a device with no kernels of its own."""

    def __enter__(self):
        self.enter_context(mock.patch("smoothslice.arrays.torch_bridge.HOST_DEVICES", ()))
        self.enter_context(mock.patch("smoothslice.kernels.TRITON_DEVICES", ()))
        self.enter_context(mock.patch("smoothslice.arrays.cuda_launch.has_triton", return_value=False))
        return self


class Jax(NumPy):
    def __enter__(self):
        import jax

        self.enter_context(jax.enable_x64(True))
        return self

    def array(self, values):
        import jax.numpy as jnp

        return None if values is None else jnp.asarray(values)

    def value_and_gradients(self, function, *arguments):
        import jax

        value, gradients = jax.value_and_grad(function, tuple(range(len(arguments))))(
            *map(self.array, arguments)
        )
        return float(value), [np.asarray(gradient) for gradient in gradients]


LIBRARIES = {"numpy": NumPy, "torch": Torch, "jax": Jax, "portable": Portable}


def relative_error(found, expected):
    """In norm, over all the arrays of two lists."""
    found, expected = (np.concatenate([np.ravel(part) for part in parts]) for parts in (found, expected))
    return np.linalg.norm(found - expected) / np.linalg.norm(expected)
