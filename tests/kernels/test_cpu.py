"""Each tuned primitive against the portable one that defines it."""

import numpy as np
import pytest
from scipy import stats

from smoothslice.kernels import cpu, portable
from smoothslice.kernels.cpu.noise import philox
from smoothslice.kernels.types import Projection
from smoothslice.line.measures import Sorted, Variation
from smoothslice.line.smoothing import Gaussian, Smoothed


def assert_same(found, expected, atol=1e-10):
    if isinstance(expected, tuple):
        for parts in zip(found, expected, strict=True):
            assert_same(*parts, atol)
    elif expected is not None:
        np.testing.assert_allclose(found, expected, rtol=1e-9, atol=atol)


def agree(name, *arguments, atol=1e-10):
    with np.errstate(all="ignore"):
        assert_same(getattr(cpu, name)(*arguments), getattr(portable, name)(*arguments), atol)


def atoms(rng, size):
    points = np.sort(rng.standard_t(2, size=(3, size)).round(2), axis=1)
    weights = rng.uniform(size=points.shape) * (rng.uniform(size=points.shape) > 0.1)
    return points, weights / weights.sum(1, keepdims=True)


def cells(rng, size, step):
    return Sorted(cpu, *atoms(rng, size), Variation(False, False)).spread(np.full(3, step)).cells


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("size", [1, 2, 300, 40_000])
@pytest.mark.parametrize("kind", ["normal", "ties", "heavy", "near ties", "far"])
def test_sort_is_stable(kind, size, dtype, rng):
    normal = rng.normal(size=(2, size))
    points = {
        "normal": normal,
        "ties": normal.round(),
        "heavy": 1 / normal**3,
        "near ties": normal.round() + 1e-13 * normal[::-1],
        "far": normal + 1e9 * (normal > 0),
    }[kind].astype(dtype)
    for found, expected in zip(cpu.sort(points, True), portable.sort(points, True), strict=True):
        np.testing.assert_array_equal(found, expected)


def test_basics(rng):
    (s, a), (t, _) = atoms(rng, 50), atoms(rng, 30)
    agree("orthonormalise", rng.normal(size=(2, 7, 9)))
    agree("search", s, t)
    agree("lift", np.where(a > 0, 100 * s, -np.inf), 2.0, 500.0)
    agree("levels", a)
    agree("runs", np.floor(s))
    label, ends = cpu.runs(np.floor(s))
    agree("accumulate", label, s % 1, a, ends.shape[1])
    agree("evaluate", label, s % 1, rng.normal(size=(*ends.shape, 4)))
    agree("neighbour_changes", s, a, rng.normal(size=s.shape), 0.03)


@pytest.mark.parametrize(("stride", "width"), [(1, 9), (3, 41)])
def test_lattices(stride, width, rng):
    spread, taps = cells(rng, 40, 0.1), rng.uniform(size=width)
    agree("layout", spread.index, stride, width + 3 * stride + 3)
    slot, size = cpu.layout(spread.index, stride, width + 3 * stride + 3)
    agree("deposit", spread, slot, size, taps, stride, False)
    agree("read", rng.normal(size=(3, size)), slot, taps, stride)


@pytest.mark.parametrize("p", [1.0, 1.5, 2.0, 3.0])
def test_matching(p, rng):
    (s, a), (t, b) = atoms(rng, 50), atoms(rng, 30)
    agree("match_atoms", s, t, a, b, p, True)
    agree("match_atoms", s[:, :30], t, None, None, p, True)
    x, y = (
        Smoothed(cpu, Gaussian(4, 4), cells(rng, size, 0.05), cell_masses=True).lattice for size in (20, 9)
    )
    agree("match_lattices", x, y, 0.05, p, (True, True), True, atol=1e-4)


@pytest.mark.parametrize("p", [1.0, 2.0, 2.5])
def test_softmin(p, rng):
    (s, a), (t, b), reg = atoms(rng, 70), atoms(rng, 45), np.array([1e-3, 0.1, 50])
    bias = np.where(b > 0, rng.normal(size=t.shape), -np.inf)
    agree("softmin", s, a, t, bias, reg, p, np.full(3, 0.01 * (p != 2)), reg > 0, atol=1e-9)


def test_streaming_equals_sorting(rng):
    sample, weights, step = (
        rng.standard_cauchy(size=(30_000, 3)),
        rng.dirichlet(np.ones(30_000)),
        np.array([0.5, 2.0]),
    )
    projection = Projection(sample, weights, None, rng.normal(size=(2, 3)))
    points, order = cpu.sort(projection.directions @ sample.T, True)
    binned = Sorted(cpu, points, weights[order], Variation(False, False)).spread(step)
    streamed = cpu.spread(projection, step, 10)
    assert_same(streamed, binned.cells)
    cubics = np.sin(streamed.index[:, :, None] + np.arange(4))
    gathered = cpu.gather(projection, step, streamed, cubics)(slice(0, 30_000))
    assert_same(np.take_along_axis(gathered, order, 1), binned.evaluate(cubics))


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float32, 1e-5), (np.float64, 1e-12)])
def test_gibbs_kernels(dtype, tolerance, rng):
    costs, bias = rng.exponential(size=(131, 37)).astype(dtype), rng.normal(size=37)
    scaling, log_mass = rng.uniform(size=37).astype(dtype), rng.normal(size=131)
    results = []
    for kernels in (cpu, portable):
        (kernel, top), columns = kernels.gibbs(costs, bias, 9.0, dtype, None), np.zeros(37)
        results.append((kernel, top, kernels.sweep(kernel, scaling, top, log_mass, 0.3, columns), columns))
    assert_same(*results, atol=20 * tolerance)


def test_philox_gives_its_published_answer():
    assert philox(*[np.uint32(0)] * 6) == (0x6627E8D5, 0xE169C58D, 0xBC57AC4C, 0x9B00DBD8)


def test_noise_is_normal_and_independent_of_blocks():
    whole, part = np.zeros((4, 25_001)), np.zeros((1, 25_001))
    cpu.add_noise(whole, np.array([1, 2]), 1, 0, 3.0)
    cpu.add_noise(part, np.array([1, 2]), 1, 2, 3.0)
    np.testing.assert_array_equal(part[0], whole[2])
    assert stats.kstest(whole.ravel(), stats.norm(0, 3).cdf).pvalue > 1e-3
    assert abs(np.corrcoef(whole[:, :25_000].reshape(16, -1)) - np.eye(16)).max() < 0.05
