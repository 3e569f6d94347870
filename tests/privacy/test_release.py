from unittest import mock

import numpy as np
import pytest
from libraries import relative_error

import smoothslice as ss
from smoothslice import privacy
from smoothslice.privacy import noise

pytest.importorskip("opendp")
DIVERGENCES = [ss.sliced_wasserstein, ss.sliced_mmd, ss.sliced_sinkhorn]


@pytest.fixture(autouse=True)
def seeded_noise(rng):
    """The audit tests the real sampler. These tests must repeat."""
    with mock.patch.object(
        noise, "add_noise", lambda sums, scale: sums + rng.normal(0, scale, sums.shape).astype(int)
    ):
        yield


def nearly_exact(x, **settings):
    return privacy.release(
        x,
        **{"epsilon": 1e6, "delta": 1e-6, "center": 0, "radius": 12, "sigma": 1, "directions": 4, "rng": 0}
        | settings,
    )


@pytest.mark.parametrize(
    ("size", "mmd_error", "wasserstein_error"), [(10_000, 0.02, 0.05), (100_000, 0.002, 0.003)]
)
def test_accuracy_at_epsilon_one(size, mmd_error, wasserstein_error, rng):
    x, y = rng.normal(size=(2, size, 50))
    y += 2 / np.sqrt(50)
    settings = {"sigma": 3, "directions": ss.random_directions(50, 50, rng=0)}
    own, other = ss.sketch(x, **settings), ss.sketch(y, **settings)
    releases = [
        privacy.release(x, epsilon=1, delta=1e-5, center=0, radius=10, neighbours="replace", **settings)
        for _ in range(6)
    ]
    for call, error in (
        (lambda a: ss.sliced_mmd(a, other, bandwidth=1), mmd_error),
        (lambda a: ss.sliced_wasserstein(a, other), wasserstein_error),
    ):
        assert np.mean([abs(call(release) / call(own) - 1) for release in releases]) < error


def test_the_mmd_is_unbiased_under_heavy_noise(rng):
    x, y = rng.normal(size=(2, 300, 2))
    found = [
        ss.sliced_mmd(nearly_exact(x, epsilon=0.5, neighbours="replace"), y, bandwidth=1) for _ in range(150)
    ]
    true = ss.sliced_mmd(x, y, bandwidth=1, sigma=1, directions=4, rng=0)
    assert np.std(found) > 3 * true
    assert abs(np.mean(found) - true) < 3.5 * np.std(found) / np.sqrt(150)


@pytest.mark.parametrize("divergence", DIVERGENCES)
def test_with_little_noise_it_is_the_sample(divergence, tensors, rng):
    x = rng.normal(size=(3000, 2)) + 4 * rng.integers(2, size=(3000, 1))
    y, release = rng.normal(size=(50, 2)), nearly_exact(x)
    found = tensors.value_and_gradients(lambda y: divergence(release, y), y)
    x = tensors.array(x)
    expected = tensors.value_and_gradients(lambda y: divergence(x, y, sigma=1, directions=4, rng=0), y)
    assert found[0] == pytest.approx(expected[0], rel=3e-3)
    assert relative_error(found[1], expected[1]) < 1e-2
    assert divergence(release, nearly_exact(y)) == pytest.approx(expected[0], rel=1e-2)


def test_the_other_sample_is_clamped_alike(tensors, rng):
    x = 50 + rng.standard_cauchy((4000, 1))
    release = nearly_exact(x, center=50, radius=3)
    assert ss.sliced_wasserstein(x, release) < 1e-3
    _, (gradient,) = tensors.value_and_gradients(
        lambda y: ss.sliced_wasserstein(y, release), [[51.0], [99.0]]
    )
    assert gradient[0] != 0 == gradient[1]


def test_a_flow_towards_a_release(rng):
    release = nearly_exact(3 + rng.normal(size=(20_000, 2)), epsilon=1)
    assert ss.flow(40 + rng.normal(size=(80, 2)), release, steps=30).mean(axis=0) == pytest.approx(
        [3, 3], abs=0.1
    )


def test_releases_must_share_their_settings():
    first = nearly_exact(np.eye(2))
    assert (
        ss.sliced_wasserstein(first, privacy.release(np.eye(2), epsilon=1e6, delta=1e-6, like=first)) < 1e-2
    )
    with pytest.raises(ValueError, match="center or radius"):
        ss.sliced_wasserstein(first, nearly_exact(np.eye(2), center=1))
    with pytest.raises(TypeError, match="public center"):
        privacy.release(np.eye(2), epsilon=1, delta=1e-6, sigma=1)


@pytest.mark.parametrize("divergence", DIVERGENCES)
def test_projections_are_the_papers_estimator(divergence, rng):
    x, y = rng.normal(size=(2, 5000, 3))
    settings = {"sigma": 1, "directions": np.eye(3)}
    release = privacy.release_projections(x, clip_norm=9, delta=1e-5, **settings)
    assert release.epsilon == privacy.projection_epsilon(1, np.eye(3), 9, 1e-5)
    assert np.std(release.projections - x) == pytest.approx(1, abs=0.03)
    assert divergence(release, y + 1, rng=0) == pytest.approx(divergence(x, y + 1, **settings), rel=0.1)


def test_a_table_release_finds_the_column(rng):
    def table(size, share):
        return {
            "age": rng.normal(50, 9, size),
            "smokes": rng.random(size) < share,
            "town": rng.choice(list("abc"), size),
        }

    release = ss.release_table(table(5000, 0.2), public=table(100, 0.3), epsilon=1, delta=1e-6)
    result = ss.compare(table(2000, 0.3), release)
    assert [column.name for column in result.columns if column.p_value <= 0.05] == ["smokes"]
    assert result.privacy == (None, str(release.guarantee))
    assert result.rows == pytest.approx((2000, 5000), rel=0.03)
