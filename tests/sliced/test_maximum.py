import numpy as np
import pytest
from samples import hard_pair

import smoothslice as ss


def test_two_points_in_twenty_dimensions(library):
    x, y = library.array(np.zeros((1, 20))), library.array(np.eye(20)[:1])
    value, direction = ss.max_sliced_wasserstein(x, y, rng=0, reduction="root")
    assert float(value) == pytest.approx(1)
    np.testing.assert_allclose(library.numpy(direction), np.eye(20)[0], atol=1e-6)
    assert float(ss.sliced_wasserstein(x, y, directions=20, reduction="root")) == pytest.approx(20**-0.5)


@pytest.mark.parametrize(("sigma", "p"), [(0, 2), (0.5, 2), (0.5, 1)])
@pytest.mark.parametrize("kind", ["gaussian", "weighted", "heavy", "clusters"])
def test_it_matches_a_sweep_of_the_circle(kind, sigma, p):
    x, y, a, b = hard_pair(kind, 60, 2)
    options = {"sigma": sigma, "p": p, "x_weights": a, "y_weights": b}
    angles = np.linspace(0, np.pi, 2000)
    sweep = ss.sliced_wasserstein(
        x, y, directions=np.c_[np.cos(angles), np.sin(angles)], reduction="none", **options
    )
    assert ss.max_sliced_wasserstein(x, y, rng=0, **options).value == pytest.approx(sweep.max(), rel=1e-3)


def test_it_finds_a_change_of_shape_among_many_dimensions(rng):
    x = rng.normal(size=(3000, 12))
    y = x.copy()
    y[:, 5] = np.sign(y[:, 5])  # the same mean and variance
    found = ss.max_sliced_wasserstein(x, y, sigma=0.1, rng=0)
    assert found.direction[5] > 0.99
    assert found.value >= ss.sliced_wasserstein(x[:, 5], y[:, 5], sigma=0.1, directions=1) * (1 - 1e-3)


def test_gradient_and_batches(autodiff, rng):
    x, shift = rng.normal(size=(2, 20, 3)), np.array([[[3.0, 0, 4]], [[0, 1, 0]]])
    value, (gradient, _) = autodiff.value_and_gradients(
        lambda x, y: ss.max_sliced_wasserstein(x, y, rng=0).value.sum(), x, x + shift
    )
    assert value == pytest.approx(26)
    np.testing.assert_allclose(gradient, np.broadcast_to(-shift / 10, x.shape), atol=1e-4)


def test_equal_samples(rng):
    x = rng.normal(size=(10, 3))
    value, direction = ss.max_sliced_wasserstein(x, x)
    assert (value, np.linalg.norm(direction)) == (0, pytest.approx(1))
