import numpy as np
import pytest
import torch
from torch import nn

import smoothslice as ss
from smoothslice.learn import fit_generator


def perceptron(outputs=2):
    with torch.random.fork_rng([]):
        torch.manual_seed(0)
        return nn.Sequential(
            nn.Linear(4, 64), nn.ReLU(), nn.Linear(64, 64), nn.ReLU(), nn.Linear(64, outputs)
        )


def sample(generator):
    return generator(torch.randn(2000, 4, generator=torch.Generator().manual_seed(1))).detach().numpy()


def test_it_recovers_every_mode_of_a_ring(rng):
    angles = np.arange(8) * np.pi / 4
    modes, generator = 2 * np.stack([np.cos(angles), np.sin(angles)], axis=1), perceptron()
    data = modes[rng.integers(8, size=4000)] + 0.1 * rng.normal(size=(4000, 2))
    options = {"divergence": "mmd", "bandwidth": 0.3, "directions": 16}
    fit_generator(generator, data, latent=4, steps=800, learning_rate=0.02, rng=0, **options)
    # Points spread evenly round the ring would give each mode 4.8%.
    assert (np.linalg.norm(sample(generator)[:, None] - modes, axis=2) < 0.3).mean(axis=0).min() > 0.065


@pytest.mark.parametrize("divergence", ["truncated_sinkhorn", "mmd", "sinkhorn", "release"])
def test_it_learns_a_gaussian(rng, divergence):
    data, generator = rng.normal([1, -2], [1, 0.5], size=(20_000, 2)), perceptron()
    options = {"divergence": divergence} | ({} if "_" in divergence else {"directions": 4})
    if divergence == "release":
        data, options = (
            ss.privacy.release(data, epsilon=1, delta=1e-6, center=0, radius=6, sigma=0.5, directions=8),
            {},
        )
    fit_generator(generator, data, latent=4, steps=100, batch_size=96, learning_rate=0.01, rng=0, **options)
    drawn = sample(generator)
    np.testing.assert_allclose([drawn.mean(axis=0), drawn.std(axis=0)], [[1, -2], [1, 0.5]], atol=0.2)


def test_a_seed_repeats_and_the_mode_is_kept():
    generators, data = [perceptron().eval() for _ in range(2)], torch.eye(2)
    first, again = (
        fit_generator(g, data, latent=lambda n: torch.rand(n, 4), steps=3, rng=0) for g in generators
    )
    assert first == again
    assert not generators[0].training


def test_a_nan_stops_it_with_the_weights_still_finite():
    generator = perceptron()
    with pytest.raises(ss.ConvergenceError, match="became NaN"):
        fit_generator(generator, np.eye(2), latent=4, steps=9, learning_rate=1e20)
    assert all(parameter.isfinite().all() for parameter in generator.parameters())


def test_rows_of_another_size_are_refused():
    with pytest.raises(ValueError, match="rows of 3 numbers, and data has 2"):
        fit_generator(perceptron(3), np.eye(2), latent=4)
