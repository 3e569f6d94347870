import cloud_reference as reference
import numpy as np
import pytest

import smoothslice as ss


def cells(shape, spacing):
    return spacing * np.indices(shape).reshape(len(shape), -1).T


def blob(shape, centre, width):
    density = np.exp(-((cells(shape, 1) - centre) ** 2).sum(1) / (2 * width**2)).reshape(shape)
    return density / density.sum()


@pytest.mark.parametrize("reg", [1e-4, 0.01, 1])
@pytest.mark.parametrize("shape", [(30,), (5, 8), (1, 6), (3, 4, 2)])
def test_a_grid_is_a_point_cloud(kernels, shape, reg, rng):
    a, b = rng.uniform(size=(2, *shape)) * (rng.uniform(size=(2, *shape)) > 0.3)
    points, (rows, columns) = cells(shape, 1 / (max(shape) - 1)), (np.flatnonzero(z) for z in (a, b))
    cost = reference.cost_matrix(points[rows], points[columns])
    value, plan = reference.entropic(cost, a.ravel()[rows] / a.sum(), b.ravel()[columns] / b.sum(), reg)
    transport = ss.grid_sinkhorn(kernels.array(a), kernels.array(b), reg=reg, tol=1e-7)
    assert transport.f.shape == shape
    assert [float(transport.value), float(transport.transport_cost)] == pytest.approx(
        [value, (plan * cost).sum()], rel=1e-5
    )
    np.testing.assert_allclose(kernels.numpy(transport.plan())[np.ix_(rows, columns)], plan, atol=1e-5)
    np.testing.assert_allclose(
        kernels.numpy(transport.map())[rows], plan @ points[columns] / plan.sum(1)[:, None], atol=1e-3
    )
    assert ss.grid_sinkhorn(kernels.array(a), kernels.array(b), reg=reg, init=transport).iterations <= 61


@pytest.mark.parametrize("rho", [None, 0.03])
def test_weights_over_many_orders_of_magnitude(rho):
    a, b = blob((40, 40), (8, 12), 3), blob((40, 40), (28, 24), 1.5) + blob((40, 40), (8, 32), 2)
    quick, plain = (ss.grid_sinkhorn(a, b, reg=1e-3, rho=rho, method=method) for method in ("lbfgs", "plain"))
    assert quick.value == pytest.approx(plain.value, rel=1e-4)
    assert quick.iterations < 200


@pytest.mark.parametrize("rho", [None, 0.5])
def test_gradients_in_the_pixels(autodiff, rho, rng):
    images, points = rng.uniform(1, 2, size=(2, 3, 4)), cells((3, 4), 0.2)

    def exact(a, b):
        return reference.divergence(points, points, a.ravel(), b.ravel(), 0.05, 2, rho or np.inf)

    value, gradients = autodiff.value_and_gradients(
        lambda a, b: ss.grid_sinkhorn_divergence(a, b, reg=0.05, spacing=0.2, rho=rho), *images
    )
    assert value == pytest.approx(exact(*images))
    np.testing.assert_allclose(*reference.directional_check(exact, images, gradients, rng), rtol=1e-4)


@pytest.mark.parametrize("shape", [(40, 50), (3000,)])
def test_a_batch_of_translations(shape):
    a = np.zeros(shape)
    a[..., 3:12] = 1
    shifts = np.array([0, 5, 30])
    found = ss.grid_sinkhorn_divergence(
        a, [np.roll(a, shift, -1) for shift in shifts], reg=1.0, spacing=1, ndim=len(shape)
    )
    np.testing.assert_allclose(found, shifts**2, rtol=1e-4)


@pytest.mark.parametrize("debias", [True, False])
@pytest.mark.parametrize("shape", [(301,), (49, 60), (25, 25, 28)])
def test_the_barycenter_of_gaussians(shape, debias):
    """Debiased, it is the Gaussian between them; plain, its variance grows by reg / 2."""
    width, reg = shape[0] / 14, (shape[0] / 12) ** 2
    ends = np.array(shape) * 0.35, np.array(shape) * 0.6
    found = ss.grid_barycenter(
        [blob(shape, end, width) for end in ends], weights=[1, 3], reg=reg, spacing=1, debias=debias
    )
    expected = blob(shape, (ends[0] + 3 * ends[1]) / 4, np.sqrt(width**2 + (not debias) * reg / 2))
    assert np.abs(found - expected).sum() < 0.02


@pytest.mark.parametrize("size", [None, 25])
def test_the_barycenter_of_translated_clouds(library, size, rng):
    x = rng.normal(size=(60, 2))
    found = library.numpy(
        ss.barycenter([library.array(x), library.array(x[::-1] + 8)], weights=[1, 3], size=size)
    )
    assert found.shape == (size or 60, 2)
    assert ss.sinkhorn_divergence(found, x + 6, reg=0.2) < (0.03 if size else 1e-4)


def test_the_barycenter_of_clouds_on_the_line_averages_their_quantiles(rng):
    clouds = np.sort([rng.normal(size=80), 3 * rng.exponential(size=80)])
    np.testing.assert_allclose(np.sort(ss.barycenter(clouds, reg=0.01)[:, 0]), clouds.mean(0), atol=0.05)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ss.grid_sinkhorn([1, 2], [1, 2, 3], reg=1), "must be on one grid"),
        (lambda: ss.grid_sinkhorn([1, -2], [1, 2], reg=1), "values of a must not be negative"),
        (lambda: ss.grid_sinkhorn(*np.ones((2, 2, 2, 2, 2)), reg=1), "ndim"),
        (lambda: ss.grid_barycenter([[1, 2], [0, 0]], reg=1), r"images\[1\] are all zero"),
        (lambda: ss.grid_barycenter([[1, 2], [1, 2, 3]], reg=1), "must share one shape"),
        (lambda: ss.grid_barycenter([[1, 2]], weights=[1, 2], reg=1), "weights must have one entry"),
        (lambda: ss.barycenter([]), "at least one array"),
        (lambda: ss.barycenter([[0.0], [np.nan]]), r"clouds\[1\] contains NaN"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(ValueError, match=message):
        call()
