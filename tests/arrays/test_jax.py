import jax
import jax.numpy as jnp
import numpy as np
import pytest
import torch

import smoothslice as ss
from smoothslice.arrays import jax_gpu
from smoothslice.arrays.job import Job
from smoothslice.sliced.request import check_request


@pytest.fixture
def batches(rng):
    return rng.normal(size=(2, 3, 25, 4)).astype(np.float32)


@pytest.mark.parametrize("reduction", ["root", "none"])
@pytest.mark.parametrize("divergence", [ss.sliced_wasserstein, ss.sliced_mmd, ss.sliced_sinkhorn])
def test_jit_grad_and_vmap(batches, divergence, reduction):
    def loss(x, y):
        return (divergence(x, y, sigma=0.5, directions=4, rng=0, reduction=reduction) ** 2).sum()

    x, y = batches
    expected = torch.func.grad(loss)(torch.tensor(x), torch.tensor(y[0])).numpy()
    for transformed in (
        jax.jit(jax.grad(loss)),
        jax.grad(jax.jit(loss)),
        jax.jit(jax.vmap(jax.grad(loss), (0, None))),
        jax.grad(lambda x, y: jax.vmap(loss, (0, None))(x, y).sum()),
    ):
        np.testing.assert_allclose(
            transformed(jnp.array(x), jnp.array(y[0])), expected, atol=1e-3 * abs(expected).max()
        )


@pytest.mark.parametrize("make_key", [jax.random.key, jax.random.PRNGKey, jnp.int32])
def test_keys(batches, make_key):
    x, y = jnp.array(batches[:, 0])

    def loss(key):
        return ss.sliced_wasserstein(x, y, directions=3, rng=key)

    assert jax.jit(loss)(make_key(1)) == loss(make_key(1)) != loss(make_key(2))


def test_without_a_key_a_compiled_loss_changes_directions_with_the_data(batches):
    x, y = jnp.array(batches[:, 0])
    compiled = jax.jit(lambda y: ss.sliced_wasserstein(x, y, directions=3))
    assert abs(np.ptp([compiled(y + k * 1e-6) for k in range(5)]) / compiled(y)) > 1e-3
    value, slope = jax.value_and_grad(
        jax.checkpoint(lambda c: ss.sliced_wasserstein(c * x, c * y, directions=1))
    )(1.0)
    assert float(slope) == pytest.approx(2 * float(value), rel=1e-4)


def test_a_bad_item_under_vmap_spoils_no_other(batches):
    x, y = jnp.array(batches)
    assert jnp.isnan(jax.vmap(ss.sliced_wasserstein)(x.at[1].set(jnp.nan), y)).tolist() == [
        False,
        True,
        False,
    ]


def test_lending_buffers_to_pytorch(batches):
    """The route that GPU arrays take."""
    x, y = jnp.array(batches[:, 0])
    request = check_request(x, y, 1.0, 4, 0, None, None, "exact", 1e-4, "mean")
    job = Job("sliced", (*request.settings(), ("base", "wasserstein"), ("reduction", "mean"), ("p", 2.0)), ())
    inputs, wanted = jax.device_put(request.inputs()), (True, *[False] * 5)
    value, gradient = jax.value_and_grad(ss.sliced_wasserstein)(x, y, sigma=1.0, directions=4, rng=0)
    staged = jax.jit(jax_gpu.staged(job, wanted, (value, (gradient, *[None] * 5))))
    for found, gradients in (staged(inputs, None), jax_gpu.eager(job, wanted, inputs, None)):
        np.testing.assert_allclose(found, value, rtol=1e-6)
        np.testing.assert_allclose(gradients[0], gradient, atol=1e-7)


def test_bad_values_give_nan_under_jit(batches):
    x, y = jnp.array(batches[:, 0])
    value, gradient = jax.jit(jax.value_and_grad(ss.sliced_wasserstein))(x.at[0, 0].set(jnp.inf), y)
    assert jnp.isnan(value)
    assert jnp.isnan(gradient).all()


def test_unsupported_derivatives_raise(batches):
    x, y = jnp.array(batches[:, 0])
    with pytest.raises(NotImplementedError, match="no second derivatives"):
        jax.hessian(ss.sliced_wasserstein)(x, y)
    with pytest.raises(TypeError, match="forward-mode"):
        jax.jvp(ss.sliced_wasserstein, (x, y), (x, y))


@pytest.mark.parametrize(("given", "expected"), [(jnp.bfloat16, jnp.bfloat16), (jnp.int32, jnp.float32)])
def test_dtypes(given, expected):
    value = ss.sliced_wasserstein(jnp.array([0, 2], given), jnp.array([1, 3], given))
    assert (value, value.dtype) == (1, expected)
