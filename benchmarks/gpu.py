"""Value and gradient on a CUDA GPU, beside the peers. An argument selects rows by regular expression."""

import sys
from functools import partial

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


def flash_peers(x, y, reg, tol):
    """flash-sinkhorn at each setting, with the fewest iterations (to 25%) that reach `tol`."""
    from flash_sinkhorn import SamplesLoss

    def solver(**options):
        return partial(
            SamplesLoss("sinkhorn", potentials=True, debias=False, normalize=False, **options), x, y
        )

    for tf32 in (True, False):
        count = 25
        while count < 8000:
            call = solver(
                backend="alternating",
                eps=reg,
                n_iters=count,
                use_epsilon_scaling=False,
                allow_tf32=tf32,
                autotune=False,
            )
            error = peers.marginal_error(x, y, *call(), reg)
            if error <= tol:
                break
            count = int(count * (2 if error > 5 * tol else 1.25))
        yield Peer(f"flash-sinkhorn, {count:,} iterations, error {error:.0e}{', TF32' * tf32}", call, 4)
        if error <= tol:
            return


def transport(n, d):
    x, y = (torch.tensor(z, device="cuda") for z in peers.clusters(n, d))
    reg = 0.01 * peers.mean_cost(x, y)
    ours = partial(ss.sinkhorn, x, y, reg=reg, tol=1e-3)
    solved = ours()
    return Row(
        f"Sinkhorn to 1e-3, ten clusters, ({n:,}, {d}), {solved.iterations} passes",
        ours,
        list(flash_peers(x, y, reg, 1e-3)),
        error=lambda: peers.marginal_error(x, y, solved.f, solved.g, reg),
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
    harness.BURST_SECONDS, harness.REST_SECONDS = 0.05, 0
    report(rows(), *sys.argv[1:2], wait=torch.cuda.synchronize)
    if not sys.argv[1:] or sys.argv[1] == "clusters":
        report((transport(n, d) for n in (10_000, 50_000) for d in (3, 64)), wait=torch.cuda.synchronize)
    row = wasserstein(1_000_000, 50, 256, 3.0)
    print(
        f"\nPeak MB, {row.job}: ours {peak_megabytes(row.ours):,.0f}, "
        f"snippet {peak_megabytes(row.peers[0].call):,.0f}"
    )
