"""Value and gradient on a CUDA GPU, beside the peers. An argument selects rows by regular expression."""

import sys

import harness
import peers
import torch
from harness import Peer, Row, report
from peers import with_gradient

import smoothslice as ss


def gaussians(n, d):
    return torch.randn(2, n, d, device="cuda").unbind()


def error(divergence, x, y, **options):
    """Against the CPU path in float64 at tol 1e-6, on two directions."""
    options = {"directions": 2, "rng": 0, **options}
    return abs(
        divergence(x, y, **options).item()
        / divergence(x.cpu().double(), y.cpu().double(), tol=1e-6, **options).item()
        - 1
    )


def wasserstein(n, d, count, sigma, snippet=None, pot=None):
    x, y = gaussians(n, d)
    rivals = [Peer("PyTorch snippet", with_gradient(peers.torch_snippet, x, y, count, sigma), snippet)]
    if pot:
        rivals.append(Peer("POT", with_gradient(peers.pot, x, y, count, sigma), pot))
    return Row(
        f"Wasserstein, sigma {sigma:g}, ({n:,}, {d}, {count})",
        with_gradient(ss.sliced_wasserstein, x, y, sigma=sigma, directions=count),
        rivals,
        lambda: peers.torch_slices(x, y, count, 0),
        lambda: error(ss.sliced_wasserstein, x, y, sigma=sigma),
    )


def against_geomloss(name, divergence, sigma, target, **options):
    x, y = gaussians(5000, 50)
    return Row(
        f"{name}, sigma {sigma:g}, (5,000, 50, 50)",
        with_gradient(divergence, x, y, sigma=sigma, directions=50, **options),
        [
            Peer(
                "GeomLoss",
                with_gradient(peers.geomloss_sliced, x, y, 50, sigma, backend="tensorized", **options),
                target,
            )
        ],
        lambda: peers.torch_slices(x, y, 50, 0),
        lambda: error(divergence, x, y, sigma=sigma, **options),
    )


def rows():
    for shape, target in (((1_000_000, 50, 256), 6), ((100_000, 128, 512), 4)):
        yield wasserstein(*shape, 3.0, target)
        yield wasserstein(*shape, 0.0, 1.5, 15)
    for sigma in (0.0, 3.0):
        yield from (wasserstein(*shape, sigma, 2) for shape in ((256, 128, 128), (4096, 128, 256)))
        yield wasserstein(30_011, 37, 100, sigma)
        yield against_geomloss("MMD", ss.sliced_mmd, sigma, 100, bandwidth=1.0)
        yield against_geomloss("Sinkhorn", ss.sliced_sinkhorn, sigma, 200, reg=0.1)


def peak_megabytes(call):
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_allocated()
    call()
    return (torch.cuda.max_memory_allocated() - before) / 1e6


if __name__ == "__main__":
    print(f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}\n")
    harness.BURST_SECONDS = 0.05
    report(rows(), *sys.argv[1:2], wait=torch.cuda.synchronize)
    row = wasserstein(1_000_000, 50, 256, 3.0)
    print(
        f"\nPeak MB, {row.job}: ours {peak_megabytes(row.ours):,.0f}, snippet {peak_megabytes(row.peers[0].call):,.0f}"
    )
