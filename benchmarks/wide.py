"""Calls on shapes that nothing was tuned to, beside the quickest peer. An argument picks rows."""

import sys
from functools import partial

import numpy as np
import ot
import torch
from harness import Peer, Row, report

import smoothslice as ss

RNG = np.random.default_rng(5)


def normal(rows, dim, dtype=np.float32):
    return RNG.standard_normal((rows, dim), dtype)


def snippet(x, y, count, sigma=0, p=2):
    """The few lines that a user would write, in NumPy."""
    directions = RNG.standard_normal((count, x.shape[-1]), x.dtype)
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    slices = [directions @ np.swapaxes(z, -1, -2) for z in (x, y)]
    s, t = (np.sort(z + sigma * RNG.standard_normal(z.shape, z.dtype) if sigma else z) for z in slices)
    return (abs(s - t) ** p).mean(axis=(-1, -2))


def torch_snippet(x, y, count, sigma):
    directions = torch.nn.functional.normalize(torch.randn(count, x.shape[-1]), dim=1)
    s, t = (
        (directions @ z.mT + (sigma * torch.randn(count, z.shape[-2]) if sigma else 0)).sort()[0]
        for z in (x, y)
    )
    return ((s - t) ** 2).mean()


def backward(loss, x, *others):
    loss(x.detach().requires_grad_(), *others).sum().backward()


def sliced():
    cases = {
        "10 rows": (normal(10, 5), normal(10, 5), 50, 2),
        "L = 1": (normal(100_000, 7), normal(100_000, 7), 1, 2),
        "d = 3,072": (normal(2000, 3072), normal(2000, 3072), 50, 2),
        "L = 10,000": (normal(500, 20), normal(500, 20), 10_000, 2),
        "float64, p = 1": (normal(9000, 13, float), normal(9000, 13, float), 70, 1),
        "p = 3": (normal(9000, 13), normal(9000, 13), 70, 3),
        "Cauchy tails": (*RNG.standard_cauchy((2, 9000, 13)), 70, 2),
        "not contiguous": (normal(60, 40_000).T[::2, ::2], normal(60, 40_000).T[::2, ::2], 70, 2),
        "a batch of 64": (*normal(2 * 64 * 200, 8).reshape(2, 64, 200, 8), 32, 2),
    }
    for name, (x, y, count, p) in cases.items():
        for sigma in (0, 1):
            ours = partial(ss.sliced_wasserstein, directions=count, sigma=sigma, p=p)
            peers = [Peer("snippet", partial(snippet, x, y, count, sigma, p))]
            if name == "10 rows":
                peers.append(Peer("POT", partial(ot.sliced_wasserstein_distance, x, y, n_projections=count)))
            yield Row(f"NumPy, {name}, sigma {sigma}", partial(ours, x, y), peers)
            if name in ("10 rows", "d = 3,072", "L = 10,000", "a batch of 64"):
                tensors = torch.from_numpy(x), torch.from_numpy(y)
                peer = Peer("snippet", partial(backward, torch_snippet, *tensors, count, sigma))
                yield Row(
                    f"PyTorch with gradient, {name}, sigma {sigma}", partial(backward, ours, *tensors), [peer]
                )
    x, y = normal(2, 100_000)
    peer = Peer("snippet", lambda: ((np.sort(x) - np.sort(y)) ** 2).mean())
    yield Row("NumPy, 100,000 numbers, default options", partial(ss.sliced_wasserstein, x, y), [peer])
    few, many, weights = normal(10, 8), normal(1_000_000, 8), RNG.random(10).astype(np.float32)
    peer = Peer(
        "POT", partial(ot.sliced_wasserstein_distance, few, many, weights / weights.sum(), n_projections=8)
    )
    for sigma in (0, 1):
        ours = partial(ss.sliced_wasserstein, few, many, x_weights=weights, directions=8, sigma=sigma)
        yield Row(f"NumPy, 10 weighted rows against 1,000,000, sigma {sigma}", ours, [peer])


def with_jax():
    import jax
    import jax.numpy as jnp

    def jax_snippet(x, y, key):
        directions = jax.random.normal(key, (64, x.shape[1]))
        directions /= jnp.linalg.norm(directions, axis=1, keepdims=True)
        return ((jnp.sort(directions @ x.T) - jnp.sort(directions @ y.T)) ** 2).mean()

    def timed(loss, *arguments):
        compiled = jax.jit(jax.grad(loss))
        return lambda: compiled(*arguments).block_until_ready()

    for rows in (10, 5000):
        arguments = jnp.asarray(normal(rows, 20)), jnp.asarray(normal(rows, 20)), jax.random.key(0)
        ours = timed(lambda x, y, key: ss.sliced_wasserstein(x, y, directions=64, rng=key), *arguments)
        yield Row(
            f"JAX with gradient, {rows:,} rows", ours, [Peer("snippet", timed(jax_snippet, *arguments))]
        )


def clouds():
    def gaussian_mmd(x, y):
        pairs = (x, x, 1), (y, y, 1), (x, y, -2)
        return sum(sign * np.exp(-ot.dist(a, b) / (2 * x.shape[1])).mean() for a, b, sign in pairs)

    def with_pot(x, y, reg):
        return ot.sinkhorn(ot.unif(len(x)), ot.unif(len(y)), ot.dist(x, y), reg, stopThr=1e-4 / len(y) ** 0.5)

    for rows, others, dim in ((10, 10, 3), (1500, 1500, 1), (700, 700, 3072), (10, 200_000, 3)):
        x, y, reg = normal(rows, dim, float), normal(others, dim, float), 0.1 * dim
        shape = f"{rows:,} x {others:,}, d = {dim:,}"
        yield Row(
            f"sinkhorn, {shape}",
            partial(ss.sinkhorn, x, y, reg=reg),
            [Peer("POT", partial(with_pot, x, y, reg))],
        )
        if others < 10_000:
            yield Row(
                f"mmd, {shape}",
                partial(ss.mmd, x, y, bandwidth=dim**0.5),
                [Peer("snippet", partial(gaussian_mmd, x, y))],
            )


def other_functions():
    x, y = normal(3000, 20), 1.2 * normal(3000, 20)

    def squared_gap(s, t, s_weights, t_weights):
        return (s_weights * (s - t) ** 2).sum(1)

    def descent(steps=20):
        points, target = torch.tensor(x, requires_grad=True), torch.from_numpy(y)
        for _ in range(steps):
            points.data -= 3e4 * torch.autograd.grad(torch_snippet(points, target, 128, 0), points)[0]

    def ascent(steps=100):
        direction, (s, t) = torch.randn(20, requires_grad=True), map(torch.from_numpy, (x, y))
        optimiser = torch.optim.Adam([direction], 0.1, maximize=True)
        for _ in range(steps):
            optimiser.zero_grad()
            unit = direction / direction.norm()
            (((s @ unit).sort()[0] - (t @ unit).sort()[0]) ** 2).mean().backward()
            optimiser.step()

    cost, uniform = ot.dist(x[:1500], y[:1500]), np.full(1500, 1 / 1500, np.float32)
    images = RNG.random((2, 48, 48)) * [np.hanning(48)[:, None], np.hanning(48)[:, None] ** 4] + 1e-3
    cells = np.indices((48, 48)).reshape(2, -1).T / 47
    grid_cost, masses = ot.dist(cells), [image.ravel() / image.sum() for image in images]
    clouds = [normal(300, 2, float) * stretch for stretch in ([1, 0.3], [0.3, 1], [1, 1])]
    jobs = {
        "sliced_divergence, 3,000 rows": (
            partial(ss.sliced_divergence, x, y, squared_gap),
            Peer("snippet", partial(snippet, x, y, 128)),
        ),
        "max_sliced_wasserstein, 3,000 rows": (
            partial(ss.max_sliced_wasserstein, x, y),
            Peer("100 steps of Adam from one start", ascent),
        ),
        "flow, 3,000 rows, 20 steps": (partial(ss.flow, x, y, steps=20), Peer("snippet", descent)),
        "random_directions, 10,000 x 300": (
            partial(ss.random_directions, 10_000, 300, kind="iid"),
            Peer("POT", partial(ot.sliced.get_random_projections, 300, 10_000)),
        ),
        "sinkhorn_from_cost, 1,500 x 1,500": (
            partial(ss.sinkhorn_from_cost, cost, reg=1.0),
            Peer("POT", partial(ot.sinkhorn, uniform, uniform, cost, 1.0, stopThr=1e-4 / 1500**0.5)),
        ),
        "grid_sinkhorn, 48 x 48": (
            partial(ss.grid_sinkhorn, *images, reg=0.005),
            Peer("POT", partial(ot.sinkhorn, *masses, grid_cost, 0.005, stopThr=1e-4 / 48)),
        ),
        "barycenter of three clouds of 300": (
            partial(ss.barycenter, clouds, reg=0.2, debias=False),
            Peer(
                "POT",
                partial(
                    ot.bregman.free_support_sinkhorn_barycenter,
                    *(clouds, [ot.unif(300)] * 3, clouds[2], 0.2),
                    stopThr=1e-6 * 300 * 1.4,  # our own rule: a step of a thousandth of the spread
                ),
            ),
        ),
    }
    return (Row(name, ours, [peer]) for name, (ours, peer) in jobs.items())


if __name__ == "__main__":
    normal(8000, 1000)  # once glibc has freed so large a block, no contender pays for fresh pages
    parts = sliced, with_jax, clouds, other_functions
    report((row for rows in parts for row in rows()), "".join(sys.argv[1:]))
