import jax
import numpy as np
import pytest
import torch
from scipy import stats

import smoothslice as ss


@pytest.mark.parametrize("kind", ["orthogonal", "iid", "qmc"])
def test_every_row_is_uniform_on_the_sphere(kind):
    draws = np.array([ss.random_directions(4, 3, kind=kind, rng=seed) for seed in range(400)])
    np.testing.assert_allclose(np.linalg.norm(draws, axis=2), 1)
    for coordinate in draws.reshape(400, -1).T:  # in three dimensions, each is uniform on [-1, 1]
        assert stats.kstest(coordinate, stats.uniform(-1, 2).cdf).pvalue > 1e-4


@pytest.mark.parametrize(("count", "dim"), [(1, 1), (3, 1), (5, 9), (20, 7), (130, 130)])
def test_blocks_are_orthonormal(count, dim):
    directions = ss.random_directions(count, dim, rng=0)
    assert directions.shape == (count, dim)
    for start in range(0, count, dim):
        block = directions[start : start + dim]
        np.testing.assert_allclose(block @ block.T, np.eye(len(block)), atol=1e-12)


def test_directions_come_in_the_library_of_the_generator():
    assert isinstance(ss.random_directions(2, 3, rng=np.random.default_rng(0)), np.ndarray)
    assert isinstance(ss.random_directions(2, 3, rng=torch.Generator()), torch.Tensor)
    assert isinstance(ss.random_directions(2, 3, rng=jax.random.key(0)), jax.Array)


def test_a_seed_means_the_same_in_every_library(library, rng):
    x, y = rng.normal(size=(2, 30, 4))
    options = {"rng": 2**40 + 7, "directions": 5, "sigma": 1, "smoothing": "sampled"}
    found = ss.sliced_wasserstein(library.array(x), library.array(y), **options)
    assert float(found) == pytest.approx(ss.sliced_wasserstein(x, y, **options), rel=1e-5)


def test_a_seeded_call_leaves_global_state_alone(library, rng):
    x, y = map(library.array, rng.normal(size=(2, 10, 2)))

    def states():
        return np.random.get_state()[1].tolist(), torch.get_rng_state().tolist()  # noqa: NPY002

    unseeded = []
    for _ in range(2):
        before = states()
        ss.sliced_wasserstein(x, y, directions=3, rng=5)
        assert states() == before
        unseeded.append(float(ss.sliced_wasserstein(x, y, directions=3)))
    assert unseeded[0] != unseeded[1]


def test_tensors_follow_the_global_seed_or_their_generator(tensors, rng):
    x, y = map(tensors.array, rng.normal(size=(2, 10, 2)))
    values = []
    for seed in (0, 0, 1):
        torch.manual_seed(seed)
        values.append(
            [
                ss.sliced_wasserstein(x, y, directions=3, rng=r).item()
                for r in (None, torch.Generator().manual_seed(seed))
            ]
        )
    assert values[0] == values[1]
    assert all(first != other for first, other in zip(values[0], values[2], strict=True))
