"""Draw the manual's pictures: `python examples/pictures.py [FOLDER]`. Needs matplotlib and scikit-learn."""

import sys
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from drawing import shapes
from sklearn.datasets import load_sample_images

import smoothslice as ss

RNG = np.random.default_rng(0)


def panels(count):
    figure, axes = plt.subplots(1, count, figsize=(2.2 * count, 2.3), layout="constrained")
    for axis in axes:
        axis.set(xticks=[], yticks=[])
    return figure, axes


def plans():
    """The plan between two histograms sharpens as reg falls; with rho it drops what is far."""
    z = np.linspace(0, 1, 200)
    a, b = (
        np.exp(-(((z - 0.3) / 0.12) ** 2)),
        np.exp(-(((z - 0.4) / 0.06) ** 2)) + np.exp(-(((z - 0.85) / 0.06) ** 2)),
    )
    figure, axes = panels(4)
    for axis, options in zip(
        axes, ({"reg": 0.1}, {"reg": 0.01}, {"reg": 1e-4}, {"reg": 0.01, "rho": 0.03}), strict=True
    ):
        axis.imshow(ss.grid_sinkhorn(a, b, **options).plan() ** 0.5, cmap="Greys")
        axis.set_title(", ".join(f"{name} {value:g}" for name, value in options.items()), fontsize=10)
    return figure


def losses():
    """As reg grows, the divergence at p = 1 falls from exact transport to half the energy MMD."""
    x, y = RNG.normal(size=(2, 100, 2)) * np.array([1, 1.5])[:, None, None]
    regs = np.geomspace(1e-2, 1e2, 13)
    figure, axis = plt.subplots(figsize=(5, 2.4), layout="constrained")
    axis.semilogx(regs, [ss.sinkhorn_divergence(x, y, p=1, reg=reg) for reg in regs], "k", label="divergence")
    axis.axhline(ss.mmd(x, y, kernel="energy") / 2, color="grey", linestyle="--", label="half the MMD")
    axis.set_xlabel("reg")
    axis.legend()
    return figure


def clouds():
    """A ring mapped onto a cross, and the barycenter of the two."""
    ring, cross = (
        np.argwhere(shape)[RNG.integers(int(shape.sum()), size=600)] / 256 for shape in shapes(256)[:2]
    )
    results = ring, ss.barycenter([ring, cross], reg=1e-3), ss.sinkhorn(ring, cross, reg=1e-3).map()
    figure, axes = panels(3)
    for axis, points, title in zip(axes, results, ("x", "barycenter", "x mapped to y"), strict=True):
        axis.scatter(*points.T, s=4, c="black")
        axis.set(title=title, xlim=(0, 1), ylim=(0, 1))
    return figure


def barycenters():
    """From a ring to a cross, debiased."""
    figure, axes = panels(5)
    for axis, share in zip(axes, np.linspace(0, 1, 5), strict=True):
        axis.imshow(ss.grid_barycenter(shapes(128)[:2], weights=[1 - share, share], reg=1e-3), cmap="Greys")
    return figure


def colours():
    """One photograph in the colours of another."""
    photo, reference = load_sample_images().images
    figure, axes = panels(3)
    figure.set_size_inches(7.5, 1.75)
    for axis, image in zip(axes, (photo, reference, ss.transfer_colors(photo, reference)), strict=True):
        axis.imshow(image)
    return figure


if __name__ == "__main__":
    folder = Path(sys.argv[1] if sys.argv[1:] else Path(__file__).parents[1] / "docs/pictures")
    folder.mkdir(exist_ok=True)
    for example in (plans, losses, clouds, barycenters, colours):
        example().savefig(folder / f"{example.__name__}.{'jpg' if example is colours else 'png'}", dpi=100)
