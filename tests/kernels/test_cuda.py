"""Each Triton kernel against the portable primitive: interpreted, or with --device=cuda on a GPU."""

import os
import re
import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import torch
from libraries import Jax, Torch, relative_error
from samples import hard_pair
from torch.utils._python_dispatch import TorchDispatchMode

import smoothslice as ss
from smoothslice.arrays import cuda_launch, torch_bridge
from smoothslice.arrays.speculation import speculate, speculating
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


def test_softmin_on_a_band_narrower_than_its_tiles(rng):
    (s, a), (t, b) = atoms(rng, 130), atoms(rng, 300)
    reg = tensor([1e-4, 1e-2])
    agree(
        "softmin",
        s,
        a,
        t,
        reg[:, None] * b.log() + 0.1 * (5 * t).sin(),
        reg,
        2.0,
        0 * reg,
        reg > 0,
        atol=1e-9,
    )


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


class NoReading(TorchDispatchMode):
    """Fails on what would synchronise with a GPU, or copy to it, while speculating."""

    def __torch_dispatch__(self, operator, types, arguments=(), options=None):
        name = operator.overloadpacket.__name__
        masks = (
            name.startswith("index")
            and isinstance(arguments[1], list)
            and any(i is not None and i.dtype == torch.bool for i in arguments[1])
        )
        assert not (
            speculating() and (masks or name in ("_local_scalar_dense", "nonzero", "lift_fresh", "equal"))
        ), name
        return operator(*arguments, **options or {})


@pytest.fixture
def as_on_a_gpu(monkeypatch):
    """Sends tensors of any device through the launcher and the Triton kernels."""
    monkeypatch.setattr(
        torch_bridge,
        "run_on_tensors",
        lambda job, inputs, cotangent, wanted: cuda_launch.launch(
            job, tuple(t if t is None else t.detach() for t in inputs), cotangent, wanted
        ),
    )
    monkeypatch.setattr("smoothslice.kernels.TRITON_DEVICES", (Torch.device,))
    monkeypatch.setattr(torch.cuda, "is_current_stream_capturing", lambda: False)
    monkeypatch.setattr(torch.cuda, "get_sync_debug_mode", lambda: 0)


@pytest.mark.usefixtures("as_on_a_gpu")
@pytest.mark.parametrize(
    ("divergence", "options"),
    [
        (ss.sliced_wasserstein, {"sigma": 1, "smoothing": "sampled", "reduction": "root"}),
        (ss.sliced_wasserstein, {"x_weights": np.arange(7.0)}),
        (ss.sliced_wasserstein, {"sigma": 2}),
        (ss.sliced_mmd, {"sigma": 1, "bandwidth": 2}),
        (ss.sliced_mmd, {}),
    ],
)
def test_a_whole_loss_reads_nothing_back(divergence, options):
    x, y, _, _ = hard_pair("shifted", 7, 2)

    def loss(library, x, y):
        weights = library.array(options.get("x_weights"))
        return divergence(x, y, directions=1, rng=0, **{**options, "x_weights": weights})

    with Jax() as jax:
        expected = jax.value_and_gradients(partial(loss, jax), x, y)
    loss(Torch(), tensor(x).requires_grad_(), tensor(y))  # puts the filters on the device
    with NoReading():
        found = Torch().value_and_gradients(partial(loss, Torch()), x, y)
    assert found[0] == pytest.approx(expected[0], rel=1e-4)
    assert relative_error(found[1], expected[1]) < 1e-3


@pytest.mark.usefixtures("as_on_a_gpu")
def test_a_wrong_guess_is_redone_or_gives_nan(monkeypatch):
    monkeypatch.setattr(cuda.lattice, "_SPECULATIVE_NODES", 1)
    x, y = tensor([0.0, 1.0]), tensor([2.0, 3.0])
    assert ss.sliced_wasserstein(x, y, sigma=1, directions=1).item() == pytest.approx(4, rel=1e-4)
    assert ss.sliced_wasserstein(x / 0, y, directions=1).isnan()
    monkeypatch.setattr(torch.cuda, "is_current_stream_capturing", lambda: True)
    assert ss.sliced_wasserstein(x, y, sigma=1, directions=1).isnan()


def test_every_kernel_compiles_for_an_h100():
    environment = {name: value for name, value in os.environ.items() if name != "TRITON_INTERPRET"}
    compiled = subprocess.check_output(
        [sys.executable, Path(__file__).with_name("compile_for_sm90.py")], env=environment, text=True
    )
    sources = "".join(path.read_text() for path in Path(cuda.__file__).parent.glob("*.py"))
    assert set(compiled.split()) == set(re.findall(r"^ +(_[a-z_]+)\[.*\]\(", sources, re.MULTILINE))
