"""The paper's theorems as corrected in docs/definitions.md, closed forms, and the conventions."""

import itertools

import numpy as np
import pytest
import reference
from samples import hard_pair
from scipy import stats
from scipy.special import gamma

import smoothslice as ss

DIVERGENCES = [ss.sliced_wasserstein, ss.sliced_mmd, ss.sliced_sinkhorn]
FIXED = [(ss.sliced_wasserstein, {}), (ss.sliced_mmd, {"bandwidth": 1.0}), (ss.sliced_sinkhorn, {"reg": 0.3})]
SEEDS = range(4)


def clouds(seed, count):
    rng = np.random.default_rng(seed)
    return [
        rng.standard_t(4, size=(rng.integers(1, 60), 3)) * rng.uniform(0.3, 2) + rng.normal(size=3)
        for _ in range(count)
    ]


@pytest.mark.parametrize("sigma", [0, 1e-3, 1])
@pytest.mark.parametrize("reduction", ["mean", "root"])
@pytest.mark.parametrize("divergence", DIVERGENCES)
def test_a_sample_against_itself(autodiff, divergence, reduction, sigma, rng):
    x, weights = rng.normal(size=(40, 3)).astype(np.float32), rng.uniform(size=40)

    def loss(x, y, a, b):
        return divergence(x, y, x_weights=a, y_weights=b, sigma=sigma, directions=3, reduction=reduction)

    value, gradients = autodiff.value_and_gradients(loss, x, x, weights, weights)
    assert value == 0
    assert not any(gradient.any() for gradient in gradients)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("sigma", [0, 0.5])
@pytest.mark.parametrize("divergence", DIVERGENCES)
def test_symmetry(divergence, sigma, seed):
    x, y = clouds(seed, 2)
    options = {"sigma": sigma, "directions": 6, "rng": seed}
    assert 0 < divergence(x, y, **options) == pytest.approx(divergence(y, x, **options), rel=1e-4)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize(
    ("divergence", "options"),
    [*FIXED[:2], (ss.sliced_wasserstein, {"p": 1}), (ss.sliced_wasserstein, {"p": 3})],
)
def test_the_root_obeys_the_triangle_inequality(divergence, options, seed):
    def distance(x, y):
        return divergence(x, y, sigma=seed / 2, directions=8, rng=seed, reduction="root", **options)

    for x, y, z in itertools.permutations(clouds(seed, 3)):
        assert distance(x, z) <= (distance(x, y) + distance(y, z)) * (1 + 1e-4)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize(("divergence", "options"), FIXED)
def test_smoothing_lowers_the_value_from_its_limit_at_zero(divergence, options, seed):
    x, y = clouds(seed, 2)
    values = np.array(
        [
            divergence(x, y, sigma=sigma, directions=4, rng=seed, **options)
            for sigma in (0, 1e-5, 0.01, 0.3, 1, 5)
        ]
    )
    assert values[1] == pytest.approx(values[0], rel=2e-4)
    assert (values[1:] <= values[:-1] * (1 + 2e-4)).all()
    assert values[-1] < values[0]


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("p", [1, 2, 3])
def test_smoothing_lowers_the_distance_by_a_bounded_amount(p, seed):
    x, y = clouds(seed, 2)
    less, more = (
        ss.sliced_wasserstein(x, y, p=p, sigma=sigma, rng=seed, directions=8, reduction="root")
        for sigma in (0.1, 0.2)
    )
    moment = 2 ** (p / 2) * gamma((p + 1) / 2) / np.sqrt(np.pi)
    assert more <= less * (1 + 1e-4) <= more + 2 * moment ** (1 / p) * np.sqrt(0.2**2 - 0.1**2)


@pytest.mark.parametrize("sigma", [0, 0.01, 2])
@pytest.mark.parametrize("divergence", [ss.sliced_wasserstein, ss.sliced_sinkhorn])
def test_translation(library, divergence, sigma, rng):
    x, shift = rng.exponential(size=(100, 4)), np.array([1.0, -2.0, 0.5, 0.0])
    directions = ss.random_directions(4, 4, rng=1)
    found = divergence(
        library.array(x), library.array(x + shift), sigma=sigma, directions=4, rng=1, reduction="none"
    )
    np.testing.assert_allclose(library.numpy(found), (directions @ shift) ** 2, rtol=1e-4)


@pytest.mark.parametrize(("smoothing", "error"), [("exact", 2e-4), ("sampled", 0.03)])
def test_two_gaussians(smoothing, error):
    normal = stats.norm.ppf((np.arange(100_000) + 0.5) / 100_000)
    found = ss.sliced_wasserstein(normal, 1 + 3 * normal, sigma=2, directions=2, smoothing=smoothing, rng=0)
    assert found == pytest.approx(1 + (np.hypot(3, 2) - np.hypot(1, 2)) ** 2, rel=error)


@pytest.mark.parametrize(("divergence", "options"), FIXED)
def test_sampled_smoothing_tends_to_exact(divergence, options, rng):
    x, y = rng.exponential(size=(2, 30_000)) * [[1], [3]]
    exact, sampled = (
        divergence(x, y, sigma=1, smoothing=s, directions=2, rng=0, **options) for s in ("exact", "sampled")
    )
    assert sampled != exact
    assert sampled == pytest.approx(exact, rel=0.03)


@pytest.mark.parametrize("sigma", [0, 0.5])
@pytest.mark.parametrize("divergence", DIVERGENCES)
def test_weights_are_repeated_rows(library, divergence, sigma, rng):
    x, y, counts = rng.normal(size=(20, 2)), rng.normal(size=(15, 2)), rng.integers(0, 4, size=20)
    x[counts == 0] = 1e5
    options = {"sigma": sigma, "directions": 3, "rng": 0}
    weighted = divergence(library.array(x), library.array(y), x_weights=library.array(counts), **options)
    assert float(weighted) == pytest.approx(divergence(np.repeat(x, counts, axis=0), y, **options), rel=2e-4)


@pytest.mark.parametrize("scale", [1e-20, 1e-3, 1e15])
@pytest.mark.parametrize(("divergence", "degree"), list(zip(DIVERGENCES, (2, 0, 2), strict=True)))
def test_defaults_follow_the_scale(divergence, degree, scale):
    x, y = clouds(0, 2)
    unit, scaled = (divergence(c * x, c * y, sigma=c / 2, directions=3, rng=0) for c in (1, scale))
    assert scaled == pytest.approx(unit * scale**degree, rel=2e-4, abs=0)


@pytest.mark.parametrize("size", [30, 20_000])
def test_default_bandwidth_is_the_mean_distance(size, rng):
    x, y = rng.normal(size=size), rng.exponential(size=size)
    pooled = np.sort(np.concatenate([x, y]))
    mean = 2 * pooled @ (2 * np.arange(2 * size) + 1 - 2 * size) / (2 * size) ** 2
    assert ss.sliced_mmd(x, y, sigma=1, directions=1) == pytest.approx(
        ss.sliced_mmd(x, y, sigma=1, directions=1, bandwidth=mean), rel=1e-4
    )


@pytest.mark.parametrize(("divergence", "options"), [*FIXED, (ss.sliced_wasserstein, {"p": 3})])
def test_reductions_and_batches(library, divergence, options, rng):
    x, y, weights = rng.normal(size=(2, 1, 20, 3)), rng.normal(size=(3, 15, 3)), rng.uniform(size=(3, 20))
    options = {"sigma": 0.5, "directions": 2, "rng": 0, **options}
    arrays = library.array(x), library.array(y)
    each, mean, root = (
        library.numpy(divergence(*arrays, x_weights=library.array(weights), reduction=r, **options))
        for r in ("none", "mean", "root")
    )
    assert each.shape == (2, 3, 2)
    np.testing.assert_allclose(mean, each.mean(-1))
    np.testing.assert_allclose(root ** options.get("p", 2), mean)
    assert mean[1, 2] == pytest.approx(divergence(x[1, 0], y[2], x_weights=weights[2], **options), rel=1e-4)


@pytest.mark.parametrize("reduction", ["mean", "root", "none"])
@pytest.mark.parametrize(
    ("divergence", "options"),
    [
        (ss.sliced_wasserstein, {}),
        (ss.sliced_wasserstein, {"sigma": 0.5, "smoothing": "sampled"}),
        (ss.sliced_wasserstein, {"sigma": 0.5}),
        (ss.sliced_wasserstein, {"sigma": 0.5, "p": 1}),
        (ss.sliced_mmd, {"sigma": 0.5, "bandwidth": 1.0}),
        (ss.sliced_mmd, {"unbiased": True}),
        (ss.sliced_sinkhorn, {"reg": 0.5}),
    ],
)
def test_the_items_of_a_batch_do_not_affect_each_other(tensors, divergence, options, reduction, rng):
    x, y, weights = rng.normal(size=(2, 2, 30, 3)), rng.normal(size=(2, 2, 25, 3)), rng.uniform(size=30)
    x[0, 1], y[0, 1] = 1e4 + x[0, 1], 1e4 + y[0, 1]
    x[1, 0] = 0.01 * (x[1, 0] - np.average(x[1, 0], 0, weights))  # narrow, and alike in mean
    y[1, 0] = 0.03 * (y[1, 0] - y[1, 0].mean(0))
    shares = rng.uniform(1, 2, size=(2, 2, 4) if reduction == "none" else (2, 2))

    def call(x, y, **more):
        settings = {"directions": 4, "rng": 0, "reduction": reduction, **options, **more}
        return divergence(x, y, x_weights=tensors.array(weights), **settings)

    values = tensors.numpy(call(tensors.array(x), tensors.array(y)))
    _, gradients = tensors.value_and_gradients(lambda x, y: (call(x, y) * tensors.array(shares)).sum(), x, y)
    for item in np.ndindex(2, 2):
        value, expected = tensors.value_and_gradients(
            lambda x, y, item=item: (call(x, y, tol=1e-6) * tensors.array(shares[item])).sum(),
            x[item],
            y[item],
        )
        assert (values[item] * shares[item]).sum() == pytest.approx(value, rel=2e-4)
        for found, own in zip(gradients, expected, strict=True):
            assert np.linalg.norm(found[item] - own) <= 5e-3 * np.linalg.norm(own)


@pytest.mark.parametrize("divergence", [ss.sliced_wasserstein, ss.sliced_mmd, ss.sliced_sinkhorn])
def test_on_the_line_one_direction_stands_for_all(tensors, divergence, rng):
    x, y = rng.exponential(size=40), rng.normal(size=30)
    found, expected = (
        tensors.value_and_gradients(lambda x, y, own=own: divergence(x, y, sigma=0.3, directions=own), x, y)
        for own in (128, [[1.0], [-1.0]])
    )
    assert found[0] == pytest.approx(expected[0], rel=1e-4)
    np.testing.assert_allclose(np.hstack(found[1]), np.hstack(expected[1]), atol=1e-4)
    assert divergence(x, y, directions=5, reduction="none").shape == (5,)


def test_a_long_batch_keeps_the_digits_of_each_item(rng):
    x = rng.normal(size=(300, 50, 4)).astype(np.float32)
    y = x + np.geomspace(1e-6, 1, 300, dtype=np.float32)[:, None, None]
    expected = [
        ss.sliced_wasserstein(*pair, directions=32, rng=0) for pair in np.float64([x, y]).swapaxes(0, 1)
    ]
    np.testing.assert_allclose(ss.sliced_wasserstein(x, y, directions=32, rng=0), expected, rtol=1e-4)
    x[217, 3, 1] = np.nan
    with pytest.raises(ValueError, match=r"x contains NaN, first at index \[217, 3, 1\]"):
        ss.sliced_wasserstein(x, y, directions=32)


@pytest.mark.parametrize("sigma", [0, 1])
def test_many_directions_go_in_blocks(tensors, sigma):
    x, y, a, b = hard_pair("shifted", 6, 3)
    directions = ss.random_directions(3, 3, rng=0)
    many = np.repeat(directions, 250, axis=0)
    expected, gradients = reference.sliced(reference.wasserstein, x, y, a, b, directions, sigma=sigma)
    value, found = tensors.value_and_gradients(
        lambda x, y: ss.sliced_wasserstein(x, y, sigma=sigma, directions=many), x, y
    )
    assert value == pytest.approx(expected, rel=1e-4)
    np.testing.assert_allclose(found, gradients, atol=1e-4)


def test_worked_examples(library):
    def distance(x, y, **options):
        weights = {name: library.array(w) for name, w in options.items()}
        return float(ss.sliced_wasserstein(library.array(x), library.array(y), reduction="root", **weights))

    assert distance([[0], [2], [4]], [[1], [5], [6]]) == pytest.approx(np.sqrt(14 / 3), rel=1e-12)
    assert distance([0.0, 1.0], [2.0, 4.0], x_weights=[1.0, 1.0], y_weights=[2.0, 2.0]) == pytest.approx(
        np.sqrt(6.5), rel=1e-12
    )
    assert distance(np.uint8([0, 200]), np.uint8([255, 1])) == pytest.approx(np.sqrt((1 + 55**2) / 2))
    assert distance(np.float16([0, 300]), np.float16([1, 301])) == 1
    offset = library.array(np.float32([10000, 10001]))
    assert float(ss.sliced_sinkhorn(offset, offset + 0.5, reg=0.5, directions=2)) == pytest.approx(
        0.25, rel=1e-4
    )


@pytest.mark.parametrize("sigma", [0, 1])
@pytest.mark.parametrize("divergence", DIVERGENCES)
def test_equal_points(divergence, sigma):
    assert divergence([[2.0, -1.0]] * 2, [[2.0, -1.0]] * 3, sigma=sigma) == pytest.approx(0, abs=1e-25)
