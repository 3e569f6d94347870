"""The sliced divergences on the CPU, beside their peers. An argument selects rows by regular expression."""

import sys
from functools import partial
from pathlib import Path

import numpy as np
import peers
from harness import Peer, Row, machine, report
from peers import with_gradient

import smoothslice as ss

sys.path.append(str(Path(__file__).parents[1] / "tests"))
import reference

RNG = np.random.default_rng(1)


def gaussians(n, d, m=None, dtype=np.float32):
    return RNG.standard_normal((n, d), dtype=dtype), RNG.standard_normal((m or n, d), dtype=dtype)


def error(divergence, exact, x, y, **options):
    """Ours against the tests' reference, on one direction."""
    direction = ss.random_directions(1, x.shape[1], rng=0)
    found = float(divergence(x, y, directions=direction, **options))
    weights = [options.pop(name, np.ones(len(z))) for name, z in (("x_weights", x), ("y_weights", y))]
    expected = exact(x @ direction[0], y @ direction[0], *(w / w.sum() for w in weights), **options)[0]
    return abs(found / expected - 1)


def binned_wasserstein(s, t, a, b, *, sigma):
    """The direct reference is too slow on large samples, so it gets bins far narrower than sigma."""
    if sigma:
        (s, a), (t, b) = (
            reference.binned(points, weights, sigma / 100) for points, weights in ((s, a), (t, b))
        )
    return reference.wasserstein(s, t, a, b, sigma=sigma)


def wasserstein(n, d, count, sigma, pot=None, snippet=None, label="", data=None):
    x, y = data or gaussians(n, d)
    rivals = [Peer("NumPy snippet", partial(peers.numpy_snippet, x, y, count, sigma), snippet)]
    return Row(
        f"Wasserstein, sigma {sigma:g}, ({n:,}, {d}, {count}){label}",
        partial(ss.sliced_wasserstein, x, y, sigma=sigma, directions=count),
        [Peer("POT", partial(peers.pot, x, y, count, sigma), pot), *rivals],
        partial(peers.numpy_slices, x, y, count),
        partial(error, ss.sliced_wasserstein, binned_wasserstein, x, y, sigma=sigma) if not label else None,
    )


def wasserstein_gradient(n, d, count, sigma, target):
    x, y = gaussians(n, d)
    return Row(
        f"Wasserstein and gradient, sigma {sigma:g}, ({n:,}, {d}, {count})",
        with_gradient(ss.sliced_wasserstein, x, y, sigma=sigma, directions=count),
        [Peer("PyTorch snippet", with_gradient(peers.torch_snippet, x, y, count, sigma), target)],
        partial(peers.numpy_slices, x, y, count),
    )


def against_geomloss(name, n, sigma, target, **options):
    x, y = gaussians(n, 50)
    divergence, exact = {
        "MMD": (ss.sliced_mmd, reference.mmd),
        "Sinkhorn": (ss.sliced_sinkhorn, reference.sinkhorn),
    }[name]
    count = 50 if n <= 500 else 5  # its cost is the same for each direction
    rivals = [
        Peer(
            f"GeomLoss {backend}",
            with_gradient(peers.geomloss_sliced, x, y, count, sigma, backend=backend, **options),
            target,
            count / 50,
        )
        for backend in ("tensorized", "online")
    ]
    return Row(
        f"{name} and gradient, sigma {sigma:g}, ({n:,}, 50, 50)",
        with_gradient(divergence, x, y, sigma=sigma, directions=50, **options),
        rivals,
        partial(peers.numpy_slices, x, y, 50),
        partial(error, divergence, exact, x, y, sigma=sigma, **options)
        if sigma or n <= 500 or name == "MMD"
        else None,
    )


def rows():
    for shape in ((25_000, 50, 50), (200_000, 50, 128), (61_003, 37, 75)):
        yield wasserstein(*shape, 3.0, pot=40, snippet=6)
        yield wasserstein_gradient(*shape, 3.0, 8)
        yield wasserstein(*shape, 0.0, pot=30, snippet=1.5)
        yield wasserstein_gradient(*shape, 0.0, 3)
    yield wasserstein_gradient(4096, 128, 256, 0.0, 3)
    for shape in ((256, 128, 128), (300, 100, 100)):
        yield from (wasserstein_gradient(*shape, sigma, 2) for sigma in (0.0, 3.0))

    x, y = gaussians(25_000, 50)
    weights = RNG.dirichlet(np.ones(len(x)), 2)
    for label, other, options in (
        ("weighted", y, {"x_weights": weights[0], "y_weights": weights[1]}),
        ("against 20,000", y[:20_000], {}),
    ):
        yield Row(
            f"Wasserstein, sigma 0, (25,000, 50, 50), {label}",
            partial(ss.sliced_wasserstein, x, other, directions=50, **options),
            [
                Peer(
                    "POT",
                    partial(
                        peers.pot, x, other, 50, 0.0, **{k: w.astype(x.dtype) for k, w in options.items()}
                    ),
                    10,
                )
            ],
            partial(peers.numpy_slices, x, other, 50),
            partial(error, ss.sliced_wasserstein, reference.wasserstein, x, other, sigma=0.0, **options),
        )
    yield Row(
        "Wasserstein, sampled sigma 3, (25,000, 50, 50)",
        partial(ss.sliced_wasserstein, x, y, sigma=3.0, directions=50, smoothing="sampled"),
        [Peer("NumPy snippet", partial(peers.numpy_snippet, x, y, 50, 3.0), 2)],
        partial(peers.numpy_slices, x, y, 50),
    )
    yield wasserstein(25_000, 50, 50, 3.0, label=", float64", data=gaussians(25_000, 50, dtype=np.float64))
    heavy = [RNG.standard_t(2, size=x.shape).astype(x.dtype) for _ in range(2)]
    yield wasserstein(25_000, 50, 50, 3.0, label=", Student t(2)", data=heavy)
    for sigma in (0.0, 3.0):
        yield from (
            against_geomloss("MMD", n, sigma, target, bandwidth=1.0) for n, target in ((256, 20), (2000, 400))
        )
        yield from (
            against_geomloss("Sinkhorn", n, sigma, target, reg=0.1) for n, target in ((256, 10), (2000, 500))
        )


if __name__ == "__main__":
    print(f"{machine()}\n")
    report(rows(), *sys.argv[1:])
