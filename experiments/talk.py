"""The figures of Genevay's talk, "Optimal Transport for Machine Learning" (2018)."""

import sys
from pathlib import Path

import numpy as np
from claims import Claim, panels, slope, span
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

import smoothslice as ss

sys.path.append(str(Path(__file__).parents[1] / "examples"))
from drawing import shapes

LINE = np.linspace(0, 1, 150)
ONE_BUMP = np.exp(-(((LINE - 0.3) / 0.12) ** 2)) + 0.01
TWO_BUMPS = np.exp(-(((LINE - 0.4) / 0.06) ** 2)) + np.exp(-(((LINE - 0.85) / 0.06) ** 2)) + 0.01


def plain(reg, iterations=100_000, tol=1e-9):
    """Sinkhorn's own iteration, stopped early if need be."""
    try:
        return ss.sinkhorn(
            LINE,
            LINE,
            x_weights=ONE_BUMP,
            y_weights=TWO_BUMPS,
            reg=reg,
            method="plain",
            max_iter=iterations,
            tol=tol,
        )
    except ss.ConvergenceError as error:
        return error.partial


def plans(bench):
    """The plan across iterations and across reg"""
    counts, regs = [1, 5, 20, 200], [0.1, 0.01, 1e-3, 1e-4]
    found = [plain(2e-3, count) for count in counts] + [
        ss.grid_sinkhorn(ONE_BUMP, TWO_BUMPS, reg=reg) for reg in regs
    ]
    figure, axes = panels(
        [*(f"iteration {count}" for count in counts), *(f"reg {reg:g}" for reg in regs)], 2.1, 2.2, True, 2
    )
    for axis, transport in zip(axes, found, strict=True):
        axis.imshow(transport.plan() ** 0.5, cmap="Greys")
    exact = ss.sliced_wasserstein(LINE, LINE, x_weights=ONE_BUMP, y_weights=TWO_BUMPS, directions=1)
    excess = [transport.transport_cost / exact - 1 for transport in found[len(counts) :]]
    finding = (
        f"Its cost exceeds the exact one by {excess[0]:.0%} at reg {regs[0]:g}, and {excess[-1]:.2%} at "
        f"{regs[-1]:g}. Held if it falls throughout"
    )
    return figure, [
        Claim("The plan tends to the unregularised one as reg falls", finding, (np.diff(excess) < 0).all())
    ]


def convergence(bench):
    """Convergence of Sinkhorn's iteration"""
    regs = [0.3, 0.03, 0.01, 0.003]
    figure, axes = panels(["Marginal violation", "Hilbert distance between iterates"], 4)
    rates = []
    for reg in regs:
        transport = plain(reg)
        for axis, curve in zip(axes, (transport.errors, transport.hilbert_distances), strict=True):
            axis.semilogy(curve, label=f"reg {reg:g}")
            axis.set_xlabel("iteration")
        steps = transport.hilbert_distances
        rates.append((steps[1:] / steps[:-1]).max())
    axes[0].legend(fontsize=8)
    # Birkhoff's coefficient for this kernel is tanh(1 / (2 reg)), and an iteration applies it twice.
    bounds = np.tanh(0.5 / np.array(regs)) ** 2
    listed = ", ".join(f"{rate:.3f}" for rate in rates)
    return figure, [
        Claim(
            "Each iteration contracts in Hilbert's metric",
            f"The worst ratios are {listed}. Held if within Birkhoff's bound, which is {bounds[0]:.3f} for "
            "the first",
            (rates <= bounds).all(),
        ),
        Claim(
            "A smaller reg converges more slowly",
            f"The worst ratio goes from {rates[0]:.3f} at reg {regs[0]:g} to {rates[-1]:.3f} at {regs[-1]:g}",
            (np.diff(rates) > 0).all(),
        ),
    ]


def losses(bench):
    """From transport to MMD"""
    x, y = np.random.default_rng(0).normal(size=(2, 100, 2)) * np.array([1, 1.5])[:, None, None]
    regs, cost = np.geomspace(1e-3, 1e3, bench.size(19, 3)), cdist(x, y)
    values = [ss.sinkhorn_divergence(x, y, p=1, reg=reg) for reg in regs]
    limits = {
        "exact transport": cost[linear_sum_assignment(cost)].mean(),
        "half the energy MMD": ss.mmd(x, y, kernel="energy") / 2,
    }
    figure, (axis,) = panels(["Sinkhorn divergence, p = 1"], 5)
    axis.semilogx(regs, values, "k")
    for k, (name, limit) in enumerate(limits.items()):
        axis.axhline(limit, color=f"C{k}", linestyle="--", label=name)
    axis.set_xlabel("reg")
    axis.legend()
    gaps = [
        abs(value / limit - 1) for value, limit in zip((values[0], values[-1]), limits.values(), strict=True)
    ]
    finding = (
        f"It is within {gaps[0]:.1%} of transport at reg 0.001, and {gaps[1]:.1%} of the MMD at 1,000. "
        "Held if within 2%"
    )
    return figure, [Claim("The loss runs from transport to MMD", finding, max(gaps) < 0.02)]


def between_cubes(run, size, dim, reg):
    x, y = np.random.default_rng([run, size, dim]).random((2, size, dim))
    return float(ss.sinkhorn_divergence(x, y, reg=reg, tol=1e-3))


def cloud_samples(bench):
    """Sample complexity across reg and dimension"""
    dims, regs = [2, 5, 20], [0.01, 0.1, 10]
    sizes, runs = bench.size(([30, 100, 300, 1000], 10), ([30, 60], 1))
    cases = [(run, size, dim, reg) for dim in dims for reg in regs for size in sizes for run in range(runs)]
    values = np.reshape(bench.each(between_cubes, cases), (len(dims), len(regs), len(sizes), runs)).mean(
        axis=3
    )
    figure, axes = panels([f"uniform in {dim} dimensions" for dim in dims])
    for axis, curves in zip(axes, values, strict=True):
        axis.loglog(sizes, curves.T, "o-", markersize=3, label=[f"reg {reg:g}" for reg in regs])
        axis.set_xlabel("rows")
    axes[0].legend(fontsize=8)
    slopes = np.apply_along_axis(lambda curve: slope(sizes, curve), 2, values)
    return figure, [
        Claim(
            "With a large reg, the rate does not depend on the dimension",
            f"Slopes are {span(slopes[:, -1])}. Held if all are within 0.25 of -1",
            abs(slopes[:, -1] + 1).max() < 0.25,
        ),
        Claim(
            "With a small reg, it worsens as transport's does",
            f"Slopes are {', '.join(f'{s:.2f}' for s in slopes[:, 0])}. Held if they flatten",
            (np.diff(slopes[:, 0]) > 0).all(),
        ),
    ]


def colours(bench):
    """Colour transfer"""
    from sklearn.datasets import load_sample_images

    photo, reference = load_sample_images().images
    images = photo, reference, ss.transfer_colors(photo, reference)
    figure, axes = panels(["photograph", "reference", "result"], 2.6, 2, True)
    for axis, image in zip(axes, images, strict=True):
        axis.imshow(image)
    before, after = (
        ss.sliced_wasserstein(
            image.reshape(-1, 3)[::7], reference.reshape(-1, 3)[::7], rng=0, reduction="root"
        )
        for image in images[::2]
    )
    finding = (
        f"The sliced distance between the palettes falls from {before:.0f} to {after:.0f} levels of 255. "
        "Held if under a fifth"
    )
    return figure, [Claim("Transport gives one image the palette of another", finding, after < before / 5)]


def barycenters(bench):
    """Shape barycenters"""
    pair, shares = shapes(bench.size(128, 32))[:2], np.linspace(0, 1, 5)
    figure, axes = panels(
        [f"{kind}, {share:.0%}" for kind in ("plain", "debiased") for share in shares], 1.8, 2, True, 2
    )
    found = [
        ss.grid_barycenter(pair, weights=[1 - s, s], reg=1e-3, debias=debias)
        for debias in (False, True)
        for s in shares
    ]
    for axis, image in zip(axes, found, strict=True):
        axis.imshow(image, cmap="Greys")
    apart = [ss.grid_sinkhorn_divergence(pair[0], image, reg=1e-3) ** 0.5 for image in (*found[6:9], pair[1])]
    along = np.array(apart[:-1]) / apart[-1]
    finding = (
        f"At weights 25, 50 and 75% the debiased ones lie {', '.join(f'{a:.0%}' for a in along)} of the "
        "way. Held if within 5 points"
    )
    return figure, [
        Claim(
            "Barycenters lie along the path between two shapes",
            finding,
            abs(along - shares[1:-1]).max() < 0.05,
        )
    ]


def fitted_mixture(data, steps):
    import torch

    from smoothslice.learn import fit_generator

    class Ellipses(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.centres = torch.nn.Parameter(torch.tensor([[-1.0, 0], [1, 0], [0, 1]]))
            self.axes = torch.nn.Parameter(0.2 * torch.eye(2).repeat(3, 1, 1))

        def forward(self, noise):
            which = torch.arange(len(noise)) % 3
            return self.centres[which] + (self.axes[which] @ noise[:, :, None])[:, :, 0]

    model = Ellipses()
    settings = {"divergence": "truncated_sinkhorn", "reg": 1.0, "learning_rate": 0.05, "progress": False}
    fit_generator(model, data, latent=2, steps=steps, rng=0, **settings)
    return model.centres.detach().numpy(), model.axes.detach().numpy()


def density(bench):
    """Density fitting"""
    rng, centres = np.random.default_rng(0), np.array([[-3, 0], [2, -2], [1.5, 2.5]])
    stretches = np.array([[[0.3, 0], [0, 1]], [[0.8, 0.3], [0.3, 0.4]], [[0.6, -0.4], [0, 0.4]]])
    data = np.vstack(
        [centre + rng.normal(size=(700, 2)) @ own.T for centre, own in zip(centres, stretches, strict=True)]
    )
    ((found, axes),) = bench.each(fitted_mixture, [(data, bench.size(600, 5))])
    figure, (axis,) = panels(["Three Gaussians, fitted by the truncated Sinkhorn loss"], 4.2, 3.6, True)
    axis.plot(*data.T, ".", color="grey", markersize=1)
    angles = np.linspace(0, 2 * np.pi, 80)
    for centre, own in zip(found, axes, strict=True):
        axis.plot(*(centre[:, None] + 2 * own @ [np.cos(angles), np.sin(angles)]))
    miss = cdist(centres, found).min(axis=1).max()
    finding = f"The centres are found to within {miss:.2f}, where they lie over 4 apart. Held if within 0.25"
    return figure, [Claim("A few Sinkhorn iterations on minibatches fit a model", finding, miss < 0.25)]


EXPERIMENTS = [plans, convergence, losses, cloud_samples, colours, barycenters, density]
