"""Entropic transport on the CPU, beside its peers. An argument selects rows by regular expression.

Each peer gets its quickest setting that reaches the same accuracy.
"""

import math
import re
import sys
import time
import warnings
from functools import partial
from pathlib import Path

import jax
import numpy as np
import ot
import peers
import torch
from geomloss import SamplesLoss
from harness import Peer, Row, machine, peak_megabytes, report
from ott.geometry.geometry import Geometry
from ott.geometry.pointcloud import PointCloud
from ott.solvers import linear
from ott.solvers.linear.acceleration import Momentum
from peers import with_gradient
from sklearn.datasets import load_sample_images

import smoothslice as ss

sys.path.append(str(Path(__file__).parents[1] / "examples"))
from drawing import shapes

RNG = np.random.default_rng(3)
WINNERS = {}  # the peer that won on a small problem serves for the large one of its kind


def ott_solver(reg, tol):
    options = {
        "threshold": tol,
        "max_iterations": 5000,
        "inner_iterations": 5,
        "momentum": Momentum(start=30),
    }

    def solve(x, y, lse_mode):  # on a stored cost matrix, which is its quickest
        return linear.solve(Geometry(PointCloud(x, y).cost_matrix, epsilon=reg), lse_mode=lse_mode, **options)

    return solve


def to_error(label, x, y, share, target, tol=1e-3):
    """Every setting of OTT and POT is tried, and the quickest that reaches `tol` is kept."""
    reg, n = share * peers.mean_cost(x, y), len(x)

    def ott(log_mode):
        solve = jax.jit(lambda x, y: ott_solver(reg, tol)(x, y, log_mode).potentials).lower(x, y).compile()
        return lambda: [np.array(z) + reg * math.log(n) for z in solve(x, y)]

    def pot(dtype):
        a, s, t = (z.astype(dtype) for z in (np.full(n, 1 / n), x, y))

        def solve():  # it stops on the L2 error
            log = ot.sinkhorn(a, a, ot.dist(s, t), reg, stopThr=tol / n**0.5, numItermax=5000, log=True)[1]
            return [reg * np.log(n * log[name].astype(float)) for name in "uv"]

        return solve

    settings = {
        "OTT, kernel mode": partial(ott, False),
        "OTT, log mode": partial(ott, True),
        "POT, float32": partial(pot, np.float32),
        "POT, float64": partial(pot, np.float64),
    }
    valid = []
    for name in WINNERS.get(label, settings):
        solve = settings[name]()
        start = time.perf_counter()
        potentials, seconds = solve(), time.perf_counter() - start
        if peers.marginal_error(x, y, *potentials, reg) < 2 * tol:
            valid.append((seconds, Peer(name, solve, target, seconds=seconds if seconds > 3 else None)))
    rivals = [min(valid, key=lambda entry: entry[0])[1]] if valid else []
    WINNERS[label] = [rival.name for rival in rivals] or settings
    solved = ss.sinkhorn(x, y, reg=reg, tol=tol)
    return Row(
        f"Sinkhorn, {label}, n = {len(x):,}, reg {share:.1%}, {solved.iterations} passes",
        partial(ss.sinkhorn, x, y, reg=reg, tol=tol),
        rivals,
        error=partial(peers.marginal_error, x, y, solved.f, solved.g, reg),
    )


def divergence(batch):
    x, y = RNG.standard_normal((2, *batch, 256, 10), dtype=np.float32) + np.float32([0, 0.3]).reshape(
        2, *[1] * (len(batch) + 2)
    )
    reg = 1.0
    exact = ss.sinkhorn_divergence(x.astype(float), y.astype(float), reg=reg, tol=1e-8)
    for scaling in (0.5, 0.7, 0.8, 0.9, 0.95, 0.97, 0.99):
        loss = SamplesLoss("sinkhorn", blur=math.sqrt(reg / 2), scaling=scaling, backend="tensorized")
        if np.mean(abs(2 * loss(torch.tensor(x), torch.tensor(y)).numpy() / exact - 1)) < 1e-3:
            break

    def ott(x, y):
        solve = partial(ott_solver(reg, 1e-3), lse_mode=False)
        return solve(x, y).reg_ot_cost - (solve(x, x).reg_ot_cost + solve(y, y).reg_ot_cost) / 2

    step = jax.jit(jax.vmap(jax.grad(ott)) if batch else jax.grad(ott))
    ours = partial(ss.sinkhorn_divergence, reg=reg, tol=1e-3)
    return Row(
        f"Divergence and gradient to 1e-3, n = 256, d = 10{', batch of 64' * len(batch)}",
        with_gradient(lambda x, y: ours(x, y).sum(), x, y),
        [
            Peer(f"GeomLoss (scaling {scaling})", with_gradient(lambda x, y: loss(x, y).sum(), x, y), 2),
            Peer("OTT", lambda: step(x, y).block_until_ready(), 2),
        ],
        error=lambda: np.max(abs(ours(x, y) / exact - 1)),
    )


def matrix_free():
    x, y = RNG.random((2, 50_000, 3), dtype=np.float32)
    y, reg = y**1.5, 0.05
    ours = with_gradient(lambda x, y: ss.sinkhorn(x, y, reg=reg, tol=1e-3).value, x, y)
    count = ss.sinkhorn(x[:2000], y[:2000], reg=reg, tol=1e-3, method="plain").iterations

    def keops_iteration():
        from pykeops.numpy import LazyTensor

        kernel = (-((LazyTensor(x[:, None]) - LazyTensor(y[None])) ** 2).sum(2) / reg).exp()
        return kernel.T @ (1 / (kernel @ np.ones_like(y[:, :1])))

    return Row(
        f"Matrix-free with gradient, n = 50,000, d = 3, {peak_megabytes(ours):.0f} MB",
        ours,
        [Peer(f"KeOps (one iteration, times the {count} needed)", keops_iteration, 3, 1 / count)],
    )


def barycenter(reg, debias):
    """POT stops by its own default rule. The debiased iteration has no exact answer in reach to match."""
    images = np.array([shape / shape.sum() for shape in shapes(256)[:3]])
    theirs = (
        ot.bregman.convolutional_barycenter2d_debiased if debias else ot.bregman.convolutional_barycenter2d
    )
    ours = partial(ss.grid_barycenter, images, reg=reg, debias=debias)
    start = time.perf_counter()
    result, seconds = theirs(images, reg), time.perf_counter() - start
    return Row(
        f"{'Debiased' if debias else 'Plain'} barycenter of three 256 x 256 shapes, reg {reg:g}",
        ours,
        [Peer(f"POT ({np.abs(result - ours()).sum():.0e} from ours in L1)", theirs, 10, seconds=seconds)],
        error=None if debias else lambda: np.abs(ours() - ours(tol=3e-5)).sum(),
    )


def mmd():
    x, y = RNG.standard_normal((2, 10_000, 50), dtype=np.float32)
    rivals = [
        Peer(f"GeomLoss {b}", with_gradient(SamplesLoss("gaussian", blur=10.0, backend=b), x, y), 2)
        for b in ("tensorized", "online")
    ]
    return Row("MMD and gradient, n = 10,000, d = 50", with_gradient(ss.mmd, x, y, bandwidth=10.0), rivals)


def colours():
    photo, reference = load_sample_images().images
    photo = np.tile(photo, (7, 7, 1))[:3000, :4000]
    palettes = [
        image.reshape(-1, 3)[RNG.integers(image.size // 3, size=1000)] / 255 for image in (photo, reference)
    ]
    ours = partial(ss.transfer_colors, photo, reference)

    rivals = []
    for kind in ("continuous", "ferradans"):  # the fit is not timed, so it need not converge
        mapping = ot.da.SinkhornTransport(reg_e=0.004, max_iter=10, out_of_sample_map=kind).fit(
            Xs=palettes[0], Xt=palettes[1]
        )
        pot = partial(mapping.transform, Xs=photo[:30].reshape(-1, 3) / 255, batch_size=512)
        rivals.append(Peer(f"POT, {kind} map", pot, 5, 0.01))
    return Row(f"Colour transfer, 12 megapixels, {peak_megabytes(ours):.0f} MB", ours, rivals)


def builders():
    for n in (2000, 10_000):
        yield f"clusters {n}", partial(to_error, "ten clusters, d = 64", *peers.clusters(n, 64), 0.01, 4)
        yield f"clusters {n}", partial(to_error, "ten clusters, d = 3", *peers.clusters(n, 3), 0.005, 4)
        yield (
            f"square {n}",
            partial(to_error, "square to disc", RNG.random((n, 2), np.float32), disc(n), 0.005, 4),
        )
    yield (
        "easy",
        partial(to_error, "Gaussian, d = 50", *RNG.standard_normal((2, 2000, 50), np.float32), 0.05, 2),
    )
    yield from (("divergence", partial(divergence, batch)) for batch in ((), (64,)))
    yield "matrix-free", matrix_free
    yield from (
        ("barycenter", partial(barycenter, reg, debias)) for reg in (4e-3, 1e-3) for debias in (False, True)
    )
    yield "mmd", mmd
    yield "colours", colours


def disc(n):
    points = np.sqrt(RNG.random(n)) * np.exp(2j * np.pi * RNG.random(n))
    return (0.5 + 0.5 * np.c_[points.real, points.imag]).astype(np.float32)


if __name__ == "__main__":
    warnings.simplefilter("ignore")  # the peers' own, about settings that the search rejects
    print(f"{machine()}\n")
    report(build() for name, build in builders() if re.search("".join(sys.argv[1:]), name))
