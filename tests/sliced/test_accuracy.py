"""Values within tol, and gradients within 1e-3 in norm, of the direct references."""

import numpy as np
import pytest
import reference
from libraries import relative_error
from samples import KINDS, hard_pair

import smoothslice as ss

PAIRS = {
    "wasserstein": (ss.sliced_wasserstein, reference.wasserstein),
    "mmd": (ss.sliced_mmd, reference.mmd),
    "sinkhorn": (ss.sliced_sinkhorn, reference.sinkhorn),
}
DIRECTIONS = np.array([[0.6, 0.0, 0.8], [2 / 7, 3 / 7, -6 / 7]])


def check(library, name, pair, *, tol=1e-4, count=1, exact=None, extra=None, **options):
    divergence, line = PAIRS[name]
    x, y, a, b = pair
    directions = DIRECTIONS[:count] if x.shape[1] == 3 else np.ones((1, 1))
    expected, gradients = reference.sliced(exact or line, x, y, a, b, directions, **options, **(extra or {}))

    def loss(x, y):
        weights = {"x_weights": library.array(a), "y_weights": library.array(b)}
        return divergence(x, y, directions=directions, tol=tol, **weights, **options)

    value, found = library.value_and_gradients(loss, x, y)
    assert value == pytest.approx(expected, rel=tol)
    assert float(loss(library.array(x), library.array(y))) == pytest.approx(expected, rel=tol)
    assert relative_error(found, gradients) < 1e-3


@pytest.mark.parametrize("sigma", [0, 1e-6, 1e-3, 0.03, 0.3, 3, 100])
@pytest.mark.parametrize("kind", KINDS)
def test_wasserstein(tensors, kind, sigma):
    check(tensors, "wasserstein", hard_pair(kind, 14, 3), sigma=sigma)


@pytest.mark.parametrize("sigma", [0, 0.01, 1])
@pytest.mark.parametrize("p", [1, 1.5, 3])
@pytest.mark.parametrize("kind", ["unequal", "weighted", "heavy", "clusters", "outlier"])
def test_wasserstein_exponents(kernels, kind, p, sigma):
    check(kernels, "wasserstein", hard_pair(kind, 10, seed=1), sigma=sigma, p=p)


@pytest.mark.parametrize("sigma", [0, 1e-4, 3])
@pytest.mark.parametrize("kind", ["offset", "matched clusters", "shared outlier", "near", "heavy", "outlier"])
def test_float32(tensors, kind, sigma):
    x, y, a, b = hard_pair(kind, 14, 3, seed=2)
    pair = x.astype(np.float32), y.astype(np.float32), a, b
    check(tensors, "wasserstein", pair, sigma=sigma, count=2)
    check(tensors, "mmd", pair, sigma=sigma, bandwidth=1.0, count=2)


@pytest.mark.parametrize("sigma", [0, 0.02, 3])
@pytest.mark.parametrize("kind", ["gaussian", "weighted", "heavy", "ties"])
def test_tight_tolerance(tensors, kind, sigma):
    pair = hard_pair(kind, 12, 3, seed=3)
    check(tensors, "wasserstein", pair, tol=1e-6, sigma=sigma)
    check(tensors, "mmd", pair, tol=1e-6, sigma=sigma, bandwidth=0.5)
    check(tensors, "sinkhorn", hard_pair(kind, 6, seed=3), tol=1e-6, sigma=sigma, reg=2.0)


@pytest.mark.parametrize("sigma", [0, 3])
@pytest.mark.parametrize("kind", ["gaussian", "unequal", "weighted", "outlier", "clusters"])
def test_large_float32_samples(tensors, kind, sigma):
    x, y, a, b = hard_pair(kind, 70_000, 3)
    x, y = x.astype(np.float32), y.astype(np.float32)

    def binned(s, t, a, b, sigma):
        if sigma:
            (s, a), (t, b) = (reference.binned(z[w > 0], w[w > 0], sigma / 20) for z, w in ((s, a), (t, b)))
        return reference.wasserstein(s, t, a, b, sigma=sigma)[0], np.zeros(1), np.zeros(1)

    expected = reference.sliced(binned, x, y, a, b, DIRECTIONS, sigma=sigma)[0]
    x, y, a, b = map(tensors.array, (x, y, a, b))
    found = ss.sliced_wasserstein(x, y, x_weights=a, y_weights=b, sigma=sigma, directions=DIRECTIONS)
    assert float(found) == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize("sigma", [0, 1e-6, 0.3, 100])
@pytest.mark.parametrize("kind", KINDS)
def test_mmd(kernels, kind, sigma):
    check(kernels, "mmd", hard_pair(kind, 40, 3), sigma=sigma, bandwidth=0.7, count=2)


@pytest.mark.parametrize("bandwidth", [0.05, 1, 300])
@pytest.mark.parametrize("kind", ["shifted", "weighted", "ties", "clusters"])
def test_unbiased_mmd(kernels, kind, bandwidth):
    x, y, a, b = hard_pair(kind, 40, 3)
    check(kernels, "mmd", (x, y + 1, a, b), sigma=0.5, bandwidth=bandwidth, unbiased=True)


@pytest.mark.parametrize("sigma", [0, 1e-6, 0.2])
@pytest.mark.parametrize("kind", sorted(set(KINDS) - {"outlier", "shared outlier", "matched clusters"}))
def test_sinkhorn(tensors, kind, sigma):
    fine = {"step": sigma / 12} if (kind, sigma) == ("clusters", 0.2) else {}  # the potentials have a kink
    check(tensors, "sinkhorn", hard_pair(kind, 8), sigma=sigma, reg=0.3, extra=fine)


@pytest.mark.parametrize(
    ("kind", "size", "reg"),
    [("gaussian", 250, 0.5), ("near", 250, 2), ("clusters", 200, 3), ("weighted", 30, 1e-4)],
)
def test_sinkhorn_on_condensed_atoms(kernels, kind, size, reg):
    check(kernels, "sinkhorn", hard_pair(kind, size), sigma=0, reg=reg)


@pytest.mark.parametrize("p", [1, 1.5, 3])
def test_sinkhorn_exponents(kernels, p):
    check(kernels, "sinkhorn", hard_pair("weighted", 60), sigma=0, reg=0.3, p=p)

    def extrapolated(*atoms, **options):  # the cost's kink leaves an error of order p + 1 in the step
        coarse, fine = (reference.sinkhorn(*atoms, step=step, **options) for step in (0.12, 0.06))
        return [f + (f - c) / (2 ** (p + 1) - 1) for c, f in zip(coarse, fine, strict=True)]

    check(kernels, "sinkhorn", hard_pair("shifted", 6), exact=extrapolated, sigma=0.3, reg=0.6, p=p)


def test_sinkhorn_can_be_negative_above_p_2(tensors):
    check(
        tensors, "sinkhorn", (np.array([[-1.0], [1.0]]), np.zeros((1, 1)), None, None), sigma=0, reg=10.0, p=3
    )


@pytest.mark.parametrize("sigma", [3, 100])
def test_narrow_samples_with_equal_means(tensors, sigma):
    pair = np.array([[-0.6], [1.4]]), np.array([[0.4]]), None, None
    check(tensors, "mmd", pair, sigma=sigma, bandwidth=1.0)
    for p in (1, 2, 3, 4):
        check(tensors, "wasserstein", pair, sigma=sigma, p=p)


def test_sinkhorn_under_wide_smoothing(tensors):
    check(tensors, "sinkhorn", hard_pair("shifted", 8), sigma=100, reg=2000.0)
    x = hard_pair("heavy", 8)[0]
    assert ss.sliced_sinkhorn(x, x + 0.5, sigma=100, reg=0.1, directions=1) == pytest.approx(0.25, rel=1e-4)


@pytest.mark.parametrize("sigma", [0, 0.1, 3])
@pytest.mark.parametrize("p", [2, 3])
def test_sinkhorn_beside_an_outlier_is_wasserstein(tensors, sigma, p):
    def unregularised(*atoms, reg, **options):
        return reference.wasserstein(*atoms, **options)

    check(tensors, "sinkhorn", hard_pair("outlier", 12), exact=unregularised, sigma=sigma, reg=0.1, p=p)


@pytest.mark.parametrize("sigma", [0, 0.5])
def test_sinkhorn_of_far_clusters_adds_up(sigma):
    x, y, _, _ = hard_pair("gaussian", 12)
    whole = [np.concatenate([z[:4] + 1e6, z[4:]]) for z in (x, y)]
    parts = [
        reference.sinkhorn(x[k, 0], y[k, 0], *[reference.uniform(x[k])] * 2, sigma=sigma, reg=0.2)[0]
        for k in (slice(4), slice(4, None))
    ]
    assert ss.sliced_sinkhorn(*whole, sigma=sigma, reg=0.2, directions=1) == pytest.approx(
        parts[0] / 3 + parts[1] * 2 / 3, rel=1e-4
    )


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("wasserstein", {"sigma": 0}),
        ("wasserstein", {"sigma": 0.01}),
        ("wasserstein", {"sigma": 0.7}),
        ("wasserstein", {"sigma": 0.3, "p": 1}),
        ("mmd", {"sigma": 0.3, "bandwidth": 1.0}),
        ("mmd", {"sigma": 0, "bandwidth": 1.0, "unbiased": True}),
        ("sinkhorn", {"sigma": 0, "reg": 0.3}),
        ("sinkhorn", {"sigma": 0.5, "reg": 1.0}),
    ],
)
@pytest.mark.parametrize("gap", [0, 12])
def test_gradients_in_weights(kernels, name, options, gap, rng):
    divergence, line = PAIRS[name]
    x, y = rng.normal(size=(2, 4, 1)) + gap * np.array([0, 0, 1, 1])[:, None]
    weights = rng.uniform(1, 3, size=8)
    fine = {"step": 0.1} if name == "sinkhorn" else {}

    def exact(weights):
        return reference.sliced(line, x, y, weights[:4], weights[4:], np.ones((1, 1)), **options, **fine)[0]

    def loss(a, b):
        return divergence(
            kernels.array(x), kernels.array(y), x_weights=a, y_weights=b, directions=1, **options
        )

    expected = [(exact(weights + nudge) - exact(weights - nudge)) / 2e-4 for nudge in 1e-4 * np.eye(8)]
    assert relative_error(kernels.value_and_gradients(loss, weights[:4], weights[4:])[1], expected) < 1e-3


@pytest.mark.parametrize("sigma", [0, 1])
def test_gradient_in_directions(autodiff, sigma):
    x, y, a, b = hard_pair("shifted", 10, 3)
    start = np.array([[1.0, 2.0, -0.5]])

    def exact(u):
        return reference.sliced(reference.wasserstein, x, y, a, b, u / np.linalg.norm(u), sigma=sigma)[0]

    def loss(u):
        return ss.sliced_wasserstein(autodiff.array(x), autodiff.array(y), sigma=sigma, directions=u)

    expected = [(exact(start + nudge) - exact(start - nudge)) / 2e-5 for nudge in 1e-5 * np.eye(3)]
    assert relative_error(autodiff.value_and_gradients(loss, start)[1], expected) < 1e-3
