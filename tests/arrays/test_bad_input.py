import re

import jax.numpy as jnp
import numpy as np
import pytest
import torch

import smoothslice as ss

X = np.arange(12.0).reshape(4, 3)
FUNCTIONS = [ss.sliced_wasserstein, ss.sliced_mmd, ss.sliced_sinkhorn, ss.max_sliced_wasserstein]


def spoiled(value, shape=(4, 3), dtype=float):
    array = np.ones(shape, dtype)
    array[2] = value
    return array


def raise_on_nan(message, result):
    """On a GPU, bad values give NaN where raising would need a synchronisation."""
    if ("cuda" in str(getattr(result, "device", ""))) and result != result:
        raise ValueError(re.sub(r"\\(.)", r"\1", message))


BAD_ARRAYS = [
    ({"x": spoiled(np.nan)}, r"x contains NaN, first at index \[2, 0\]"),
    ({"y": spoiled(-np.inf)}, "y contains infinity"),
    ({"x": np.ones((0, 3))}, "x is empty"),
    ({"y": np.ones((4, 2))}, "x has 3 columns and y has 2"),
    ({"x": np.float64(1)}, "x must have shape"),
    ({"x": np.ones((2, 4, 3)), "y": np.ones((3, 4, 3))}, "y has batch shape"),
    ({"x": spoiled(1e200)}, "too large"),
    ({"x_weights": spoiled(-1, 4)}, "x_weights must not be negative"),
    ({"y_weights": np.zeros(4)}, "y_weights are all zero"),
    ({"y_weights": spoiled(np.nan, 4)}, "y_weights contains NaN"),
    ({"x_weights": np.ones(3)}, "x_weights must have one entry for each of the 4 rows"),
    ({"directions": np.ones((3, 2))}, r"directions must be a count, or an array of shape \(L, 3\)"),
    ({"directions": spoiled(0)}, "directions has a row of length zero"),
    ({"directions": spoiled(np.nan)}, "directions contains NaN"),
]


@pytest.mark.parametrize(("arrays", "message"), BAD_ARRAYS)
def test_bad_arrays(library, arrays, message):
    arrays = {name: library.array(value) for name, value in {"x": X, "y": X + 1, **arrays}.items()}
    for function in FUNCTIONS:
        for sigma in (0, 1):
            with pytest.raises(ValueError, match=message):
                raise_on_nan(message, function(sigma=sigma, **arrays))


@pytest.mark.parametrize(
    ("function", "option", "values"),
    [
        (ss.sliced_wasserstein, "p", [0.5, np.inf, "2", None]),
        (ss.sliced_wasserstein, "sigma", [-1, np.nan, np.inf, True, torch.tensor(1.0)]),
        (ss.sliced_wasserstein, "directions", [0, -1, 2.5, None, "many"]),
        (ss.sliced_wasserstein, "tol", [0, 1e-20, 1]),
        (ss.sliced_wasserstein, "smoothing", ["noisy"]),
        (ss.sliced_wasserstein, "reduction", ["sum", None]),
        (ss.sliced_wasserstein, "rng", [-1, 0.5, "seed", torch.Generator()]),
        (ss.sliced_mmd, "bandwidth", [0, -1, np.inf]),
        (ss.sliced_mmd, "unbiased", ["yes"]),
        (ss.sliced_sinkhorn, "reg", [0, -1, np.nan]),
        (ss.max_sliced_wasserstein, "reduction", ["none"]),
    ],
)
def test_bad_options(function, option, values):
    for value in values:
        with pytest.raises((ValueError, TypeError), match=f"^{option} must"):
            function(X, X + 1, **{option: value})


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"y": torch.tensor(X)}, "y is a PyTorch array, but x is a NumPy array"),
        ({"x": jnp.array(X), "y": torch.tensor(X)}, "y is a PyTorch array, but x is a JAX array"),
        ({"x_weights": torch.ones(4)}, "x_weights is a PyTorch array"),
        ({"directions": torch.ones(2, 3)}, "directions is a PyTorch array"),
        ({"x": X * 1j}, "x must be a dense array of real numbers"),
        ({"y": [["a", "b", "c"]]}, "y must be a dense array of real numbers"),
        ({"y": [[1, 2, 3], [4]]}, "y is not an array of numbers"),
        ({"x": np.ma.masked_less(X, 1)}, "masked entries"),
    ],
)
def test_bad_types(arguments, message):
    with pytest.raises(TypeError, match=message):
        ss.sliced_wasserstein(**{"x": X, "y": X, **arguments})


def test_mixed_devices():
    with pytest.raises(ValueError, match="y is on device meta"):
        ss.sliced_wasserstein(torch.tensor(X), torch.tensor(X, device="meta"))


def test_sinkhorn_refuses_a_huge_dense_plan():
    with pytest.raises(ss.TooLargeError, match="quadratic"):
        ss.sliced_sinkhorn([0.0, 1], [0.0, 2], sigma=1, p=1, reg=1e-3, directions=1)


def test_unbiased_mmd_needs_two_rows():
    with pytest.raises(ValueError, match="unbiased=True needs at least two rows"):
        ss.sliced_mmd(X, X, y_weights=[0, 0, 1, 0], unbiased=True)


@pytest.mark.parametrize(
    "request_",
    [
        lambda: ss.sliced_wasserstein(X, X, directions=10**12),
        lambda: ss.sliced_mmd(X, X, directions=10**12, reduction="none"),
        lambda: ss.random_directions(10**7, 10**7),
        lambda: ss.sliced_wasserstein(np.broadcast_to(X[:1], (10**12, 3)), X),
        lambda: ss.sliced_wasserstein(np.broadcast_to(X, (10**12, 4, 3)), X),
        lambda: ss.sliced_sinkhorn(X, X**2, sigma=1, reg=1e-20),
    ],
)
def test_what_cannot_fit_is_refused(request_):
    with pytest.raises(ss.TooLargeError, match="GiB"):
        request_()


@pytest.mark.parametrize("options", [{}, {"sigma": 1.0}, {"sigma": 1.0, "smoothing": "sampled"}])
@pytest.mark.parametrize("function", FUNCTIONS[:3])
def test_inputs_may_be_read_only_and_strided(function, options, rng):
    x, y = rng.normal(size=(2, 40, 2))
    views = [x[::-2, :1], np.asfortranarray(y)[:, 1:], rng.uniform(size=40)[::2], np.full((2, 1), 3.0)]

    def call(x, y, weights, directions):
        return function(x, y, x_weights=weights, directions=directions, rng=0, **options)

    expected = call(*(view.copy() for view in views))
    for view in views:
        view.flags.writeable = False
    assert call(*views) == pytest.approx(expected, rel=1e-12)


def test_float32_values_whose_squares_overflow():
    x = np.float32([0, 1e30])
    assert ss.sliced_wasserstein(x, 2 * x, p=1) == pytest.approx(5e29, rel=1e-6)
    assert ss.sliced_wasserstein(x * 1e-30 * 1e-30, x * 1e-30 * 2e-30, reduction="root") == pytest.approx(
        0.5**0.5 * 1e-30, rel=1e-6, abs=0
    )
