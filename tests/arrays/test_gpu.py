"""What only a real GPU can show. Run with --device=cuda."""

import contextlib

import jax
import numpy as np
import pytest
import torch
from libraries import Torch

import smoothslice as ss

pytestmark = pytest.mark.skipif(Torch.device != "cuda", reason="needs --device=cuda")
LOSSES = [
    (ss.sliced_wasserstein, {}),
    (ss.sliced_wasserstein, {"sigma": 3.0, "reduction": "root"}),
    (ss.sliced_wasserstein, {"sigma": 1.0, "smoothing": "sampled"}),
    (ss.sliced_mmd, {"sigma": 1.0, "bandwidth": 1.0}),
    (ss.sliced_mmd, {}),
]


def pair(size, other=None, dim=16):
    generator = torch.Generator().manual_seed(size)
    return [torch.randn(n, dim, generator=generator).cuda() for n in (size, other or size)]


def step(divergence, x, y, **options):
    x = x.detach().requires_grad_()
    value = divergence(x, y, **{"directions": 32, "rng": 0, **options})
    return value.detach(), torch.autograd.grad(value, x)[0]


def assert_as_on_cpu(found, divergence, x, y, **options):
    value, gradient = step(divergence, x.cpu().double(), y.cpu().double(), **options)
    assert found[0].item() == pytest.approx(value.item(), rel=1e-4)
    assert (found[1].cpu() - gradient).norm() < 1e-3 * gradient.norm()


@contextlib.contextmanager
def setting(change, value, restore):
    change(value)
    try:
        yield
    finally:
        change(restore)


@pytest.mark.parametrize("sizes", [(256, 256), (3000, 2000), (150_000, 150_000)])
@pytest.mark.parametrize(("divergence", "options"), LOSSES)
def test_no_synchronisation_is_needed(divergence, options, sizes):
    x, y = pair(*sizes)
    options = {**options, "directions": 8} if options.get("smoothing") else options
    step(divergence, x, y, **options)
    with setting(torch.cuda.set_sync_debug_mode, "error", "default"):
        found = step(divergence, 2 * x, y, **options)
    assert_as_on_cpu(found, divergence, 2 * x, y, **options)


@pytest.mark.parametrize(("divergence", "options"), LOSSES)
def test_a_step_in_a_cuda_graph(divergence, options):
    x, y = pair(500)
    stream, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        step(divergence, x, y, **options)
    with torch.cuda.graph(graph):
        seeded, unseeded = step(divergence, x, y, **options), step(divergence, x, y, **options, rng=None)
    x[0] = 1e6
    graph.replay()
    first = unseeded[0].item()
    assert_as_on_cpu(seeded, divergence, x, y, **options)
    graph.replay()
    assert unseeded[0].item() != first


def test_what_outgrows_the_fixed_sizes_is_redone_or_nan():
    x, y = pair(5000)
    found = step(ss.sliced_wasserstein, x, y, sigma=1e-3)
    assert_as_on_cpu(found, ss.sliced_wasserstein, x, y, sigma=1e-3)
    with setting(torch.cuda.set_sync_debug_mode, "error", "default"):
        found = step(ss.sliced_wasserstein, x, y, sigma=1e-3)
    assert all(part.isnan().all() for part in found)


@pytest.mark.parametrize(
    ("divergence", "options"), [*LOSSES, (ss.sliced_sinkhorn, {"sigma": 0.5}), (ss.sliced_sinkhorn, {})]
)
def test_tf32_streams_strides_and_repeatable_bits(divergence, options, monkeypatch):
    monkeypatch.setenv("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
    x, y = pair(6000, 2500, 32)
    x, y, stream = x[::2, ::2], y.T.contiguous().T[:, :16], torch.cuda.Stream()
    stream.wait_stream(torch.cuda.current_stream())
    with (
        setting(torch.set_float32_matmul_precision, "medium", "highest"),
        setting(torch.use_deterministic_algorithms, True, False),
        torch.cuda.stream(stream),
        torch.autocast("cuda"),
    ):
        first, second = (step(divergence, x, y, **options) for _ in range(2))
    stream.synchronize()
    assert all(map(torch.equal, first, second))
    assert_as_on_cpu(first, divergence, x, y, **options)


@pytest.mark.parametrize("sigma", [0, 1])
def test_more_than_two_to_the_31_elements(sigma):
    if torch.cuda.mem_get_info()[0] < 20 * 2**30:
        pytest.skip("needs 20 GiB")
    x = torch.zeros(2**21 + 4096, 1024, device="cuda")
    x[-4096:, 0] = 1e3
    found = ss.sliced_wasserstein(x, x[:1], sigma=sigma, directions=torch.eye(2, 1024, device="cuda"))
    assert found.item() == pytest.approx(4096 / len(x) * 1e6 / 2, rel=1e-2 if sigma else 1e-6)


@pytest.mark.parametrize("dim", [3, 64])
@pytest.mark.parametrize(
    "loss",
    [
        lambda x, y: ss.sinkhorn(x, y).value,
        ss.sinkhorn_divergence,
        ss.mmd,
        lambda x, y: ss.mmd(x, y, kernel="energy"),
    ],
)
def test_point_clouds(loss, dim):
    def unsliced(x, y, **_):
        return loss(x, 1.2 * y + 0.1)

    x, y = pair(2500, 2100, dim)
    with setting(torch.set_float32_matmul_precision, "medium", "highest"):
        assert_as_on_cpu(step(unsliced, x, y), unsliced, x, y)


def test_jax_arrays_stay_on_the_gpu():
    if jax.default_backend() != "gpu":
        pytest.skip("needs JAX for CUDA")
    x, y = pair(2000)
    arrays = [jax.numpy.array(tensor.cpu().numpy()) for tensor in (x, y)]
    loss = jax.value_and_grad(lambda x, y: ss.sliced_wasserstein(x, y, sigma=1.0, directions=32, rng=0))
    assert "python_gpu_callback" not in jax.jit(loss).lower(*arrays).as_text()
    for function in (loss, jax.jit(loss)):
        with jax.transfer_guard_device_to_host("disallow"):
            found = function(*arrays)
        assert found[1].devices() == arrays[0].devices()
        assert_as_on_cpu(
            [torch.tensor(np.asarray(part)) for part in found], ss.sliced_wasserstein, x, y, sigma=1.0
        )
