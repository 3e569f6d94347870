import cloud_reference as reference
import numpy as np
import pytest
from samples import hard_pair

import smoothslice as ss

KERNELS = [
    ({"bandwidth": 1.5}, lambda distance: np.exp(-(distance**2) / 4.5)),
    ({"kernel": "energy"}, lambda distance: -distance),
]


@pytest.mark.parametrize("unbiased", [False, True])
@pytest.mark.parametrize(("options", "kernel"), KERNELS)
def test_values_and_gradients(autodiff, options, kernel, unbiased, rng):
    arguments = rng.normal(size=(9, 3)), rng.normal(size=(8, 3)), rng.uniform(1, 2, 9), rng.uniform(1, 2, 8)

    def exact(*arguments):
        return reference.mmd(*arguments, kernel, unbiased)

    value, gradients = autodiff.value_and_gradients(
        lambda x, y, a, b: ss.mmd(x, y, x_weights=a, y_weights=b, unbiased=unbiased, **options), *arguments
    )
    assert value == pytest.approx(exact(*arguments))
    np.testing.assert_allclose(*reference.directional_check(exact, arguments, gradients, rng), rtol=1e-5)


@pytest.mark.parametrize("kind", ["gaussian", "near", "offset", "outlier", "matched clusters", "ties"])
@pytest.mark.parametrize(("options", "kernel"), KERNELS)
def test_float32(tensors, options, kernel, kind):
    x, y = (z.astype(np.float32) for z in hard_pair(kind, 400, 3)[:2])
    expected = reference.mmd(x, y, np.ones(len(x)), np.ones(len(y)), kernel)
    assert float(ss.mmd(tensors.array(x), tensors.array(y), **options)) == pytest.approx(expected, rel=1e-4)


def test_the_default_bandwidth_is_the_mean_distance(rng):
    x, y = rng.normal(size=(2, 30, 3))
    pooled = np.concatenate([x, y])
    assert ss.mmd(x, y) == pytest.approx(
        ss.mmd(x, y, bandwidth=reference.cost_matrix(pooled, pooled, 1).mean())
    )


@pytest.mark.parametrize(("options", "kernel"), KERNELS)
def test_many_dimensions(kernels, options, kernel, rng):
    x, y = 0.1 * rng.normal(size=(200, 260)), 0.12 * rng.normal(size=(30, 260))
    y[0] = x[0]

    def exact(x, y):
        return reference.mmd(x, y, np.ones(200), np.ones(30), kernel)

    value, gradients = kernels.value_and_gradients(lambda x, y: ss.mmd(x, y, **options), x, y)
    assert value == pytest.approx(exact(x, y))
    np.testing.assert_allclose(*reference.directional_check(exact, (x, y), gradients, rng), rtol=1e-4)
