import jax
import numpy as np
import pytest
import reference
import torch
from libraries import relative_error
from samples import hard_pair

import smoothslice as ss

DIRECTIONS = ss.random_directions(2, 3, rng=0)


def gaussian_mmd(s, t, a, b):
    def mean_kernel(s, t, a, b):
        return (a[:, :, None] * b[:, None, :] * np.e ** (-((s[:, :, None] - t[:, None, :]) ** 2) / 2)).sum(
            (1, 2)
        )

    return mean_kernel(s, s, a, a) + mean_kernel(t, t, b, b) - 2 * mean_kernel(s, t, a, b)


def by_rank(s, t, a, b):
    return (a * (s - t) ** 2).sum(1)


@pytest.mark.parametrize(("sigma", "smoothing"), [(0, "exact"), (1, "exact"), (1, "sampled")])
def test_a_base_gives_the_built_in_divergence(autodiff, sigma, smoothing, rng):
    arrays = rng.normal(size=(9, 3)), rng.normal(size=(7, 3)) + 1, rng.uniform(size=9), rng.uniform(size=7)
    options = {
        "sigma": sigma,
        "smoothing": smoothing,
        "directions": DIRECTIONS,
        "rng": 0,
        "reduction": "root",
    }
    ours = autodiff.value_and_gradients(
        lambda x, y, a, b: ss.sliced_divergence(x, y, gaussian_mmd, x_weights=a, y_weights=b, **options),
        *arrays,
    )
    built_in = autodiff.value_and_gradients(
        lambda x, y, a, b: ss.sliced_mmd(x, y, bandwidth=1.0, x_weights=a, y_weights=b, **options), *arrays
    )
    assert ours[0] == pytest.approx(built_in[0], rel=1e-4)
    assert relative_error(ours[1], built_in[1]) < 1e-3


@pytest.mark.parametrize("sigma", [0, 1e-7, 0.05, 100])
@pytest.mark.parametrize("kind", ["gaussian", "heavy", "outlier"])
def test_matching_the_nodes_by_rank_is_wasserstein(tensors, kind, sigma):
    x, y, a, b = hard_pair(kind, 10, 3)
    expected, gradients = reference.sliced(reference.wasserstein, x, y, a, b, DIRECTIONS, sigma=sigma)
    value, found = tensors.value_and_gradients(
        lambda x, y: ss.sliced_divergence(x, y, by_rank, sigma=sigma, directions=DIRECTIONS), x, y
    )
    assert value == pytest.approx(expected, rel=1e-4)
    assert relative_error(found, gradients) < 1e-3


def test_batches_and_transformations(rng):
    x, y = rng.normal(size=(2, 4, 30, 3)).astype(np.float32)

    def loss(x, y):
        return ss.sliced_divergence(x, y, by_rank, sigma=1.0, directions=3, rng=0)

    expected = ss.sliced_wasserstein(x, y, sigma=1.0, directions=3, rng=0)
    for found in (loss(x, y), jax.jit(loss)(x, y), torch.vmap(loss)(torch.tensor(x), torch.tensor(y))):
        np.testing.assert_allclose(found, expected, rtol=1e-4)


def test_the_base_keeps_its_own_parameters(rng):
    x, y = torch.tensor(rng.normal(size=(2, 10, 3)))
    scale = torch.tensor(3.0, requires_grad=True)
    value = ss.sliced_divergence(x, y, lambda *measures: scale * by_rank(*measures), sigma=1)
    assert torch.autograd.grad(value, scale)[0].item() == pytest.approx(value.item() / 3)


def test_misuse(rng):
    x, y = rng.normal(size=(2, 10, 3))
    with pytest.raises(TypeError, match="base must be a function"):
        ss.sliced_divergence(x, y, "mmd")
    with pytest.raises(ValueError, match="base must return one value for each of the 128 rows"):
        ss.sliced_divergence(x, y, lambda *measures: by_rank(*measures).mean())
    with pytest.raises(ValueError, match="nodes=50 is too few"):
        ss.sliced_divergence(x, y, by_rank, sigma=1, nodes=50)
