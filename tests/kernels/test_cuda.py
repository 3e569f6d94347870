"""Each Triton kernel against the portable primitive: interpreted, or with --device=cuda on a GPU."""

import numpy as np
import pytest
import torch
from libraries import Torch, relative_error
from samples import hard_pair

import smoothslice as ss
from smoothslice.arrays.speculation import speculate
from smoothslice.kernels import portable
from smoothslice.kernels.types import Projection
from smoothslice.line.measures import Sorted, Variation
from smoothslice.line.smoothing import Gaussian, Smoothed
from smoothslice.transport.cloud import point_cloud

cuda = pytest.importorskip("smoothslice.kernels.cuda")
pytestmark = pytest.mark.filterwarnings(
    "ignore::RuntimeWarning"
)  # the interpreter computes in masked lanes too
tensor = Torch().array


def assert_same(found, expected, atol=1e-10):
    if isinstance(expected, tuple):
        for parts in zip(found, expected, strict=True):
            assert_same(*parts, atol)
    elif expected is not None:
        torch.testing.assert_close(found, expected, rtol=1e-9, atol=atol, check_dtype=False)


def agree(name, *arguments, atol=1e-10):
    assert_same(getattr(cuda, name)(*arguments), getattr(portable, name)(*arguments), atol)


def atoms(rng, size):
    weights = rng.uniform(size=(2, size)) * (rng.uniform(size=(2, size)) > 0.1)
    return tensor(np.sort(rng.standard_t(2, size=(2, size)).round(2))), tensor(
        weights / weights.sum(1, keepdims=True)
    )


def cells(rng, size, step):
    return Sorted(portable, *atoms(rng, size), Variation(False, False)).spread(tensor([step, step])).cells


@pytest.mark.parametrize("size", [1, 13, 16, 75])
def test_sort_and_unsort(size, rng, monkeypatch):
    monkeypatch.setattr(cuda.sorting, "TILE", 16)
    points = tensor(rng.normal(size=(2, size)).round(1))
    agree("sort", points, True)
    ascending, order = cuda.sort(points, True)
    restored = torch.empty_like(points)
    cuda.unsort(ascending, order, restored)
    assert_same(restored, points)


def test_random_draws(rng):
    found, expected = tensor(np.ones((2, 3, 37)))
    for kernels, points in ((cuda, found), (portable, expected)):
        kernels.add_noise(points, tensor([2**32 - 5, 2**31 + 7]), 2, 11, 3.0)
    assert_same(found, expected, atol=1e-4)
    agree("orthonormalise", tensor(rng.normal(size=(2, 4, 5))))


@pytest.mark.parametrize(("stride", "width", "signed"), [(1, 9, False), (3, 141, True)])
def test_lattices(stride, width, signed, rng):
    points, weights = atoms(rng, 20)
    agree("runs", points.floor())
    label, ends = portable.runs(points.floor())
    agree("accumulate", label, points % 1, weights, ends.shape[1])
    spread, taps, span = cells(rng, 12, 0.1), rng.uniform(size=width), width + 3 * stride + 3
    agree("layout", spread.index, stride, span)
    slot, size = portable.layout(spread.index, stride, span)
    agree("deposit", spread, slot, size, taps, stride, signed)
    padded = torch.cat([slot, slot[:, -1:].expand(-1, 70)], 1)
    agree("read", tensor(rng.normal(size=(2, size))), padded, taps, stride)


@pytest.mark.parametrize("p", [1.0, 2.0, 2.5])
def test_matching_and_softmin(p, rng):
    (s, a), (t, b) = atoms(rng, 40), atoms(rng, 35)
    agree("match_atoms", s[:, :35], t, None, None, p, True)
    reg = tensor([1e-3, 5])
    agree("softmin", s, a, t, reg[:, None] * b.log(), reg, p, reg * 0.1, reg > 0, atol=1e-9)
    x, y = (
        Smoothed(portable, Gaussian(2, 4), cells(rng, size, 0.3), cell_masses=True).lattice for size in (6, 4)
    )
    agree("match_lattices", x, y, 0.3, p, (True, True), False, atol=1e-4)


@pytest.mark.parametrize("weighted", [False, True])
def test_streaming_equals_sorting(weighted, rng):
    sample, step = tensor(rng.standard_cauchy(size=(30, 3))), tensor([0.05, 2.0])
    weights = tensor(rng.dirichlet(np.ones(30))) if weighted else None
    projection = Projection(sample, weights, None, tensor(rng.normal(size=(2, 3))))
    points, order = portable.sort(projection.directions @ sample.T, True)
    binned = Sorted(portable, points, weights[order] if weighted else None, Variation(False, False)).spread(
        step
    )
    streamed, count = cuda.spread(projection, step, 0), binned.cells.index.shape[1]
    assert_same(tuple(part[:, :count] for part in streamed), binned.cells)
    cubics = (streamed.index[:, :, None] + tensor(np.arange(4))).sin()
    assert_same(
        cuda.gather(projection, step, streamed, cubics)(slice(0, 30)).gather(1, order),
        binned.evaluate(cubics),
    )


@pytest.mark.parametrize(("dim", "p"), [(3, 1.0), (3, 2.0), (70, 2.0)])
def test_cloud_average(dim, p, rng):
    x, y, bias, values = map(
        tensor,
        (
            rng.normal(size=(70, dim)),
            rng.normal(size=(150, dim)),
            rng.normal(size=150),
            rng.normal(size=(150, 2)),
        ),
    )
    x[0], bias[:70] = y[80], -torch.inf
    dense = point_cloud(x, y, p, 1.0, False)
    for asked in (
        {"values": values, "cost": False, "slope": False},
        {"values": None, "cost": True, "slope": True},
    ):
        found = cuda.cloud_average(x.float(), y.float(), p, bias, 0.3, *asked.values())
        assert_same(found, dense.average(bias, 0.3, **asked), atol=1e-3 if dim > 3 else 2e-5)


def test_a_table_that_overflows_is_noticed(rng, monkeypatch):
    monkeypatch.setitem(cuda.streaming._SLOTS, True, 16)
    projection = Projection(tensor(rng.normal(size=(40, 1))), None, None, tensor([[1.0]]))
    with speculate() as speculation:
        cuda.spread(projection, tensor([1e-3]), 0)
    assert speculation.recoverable
    assert not speculation.held()


@pytest.mark.parametrize(
    ("divergence", "options"),
    [
        (ss.sliced_wasserstein, {}),
        (ss.sliced_wasserstein, {"sigma": 2}),
        (ss.sliced_mmd, {"sigma": 1, "bandwidth": 2}),
        (ss.sliced_mmd, {}),
    ],
)
def test_a_whole_loss_while_speculating(divergence, options, monkeypatch):
    x, y, _, _ = hard_pair("shifted", 7, 2)

    def loss(x, y):
        return divergence(x, y, directions=1, rng=0, **options)

    expected = Torch().value_and_gradients(loss, x, y)
    monkeypatch.setattr("smoothslice.arrays.torch_bridge.HOST_DEVICES", ())
    monkeypatch.setattr("smoothslice.kernels.TRITON_DEVICES", (Torch.device,))
    monkeypatch.setattr("smoothslice.arrays.cuda_launch.has_triton", lambda: False)
    with speculate() as speculation:
        found = Torch().value_and_gradients(loss, x, y)
    assert speculation.held()
    assert found[0] == pytest.approx(expected[0], rel=1e-4)
    assert relative_error(found[1], expected[1]) < 1e-3
