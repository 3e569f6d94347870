"""Fit generators to a ring of eight Gaussians and to MNIST, score them, and draw their samples."""

import re
from itertools import pairwise
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import torch
from datasets import digits
from runs import parse_arguments
from torch import nn

import smoothslice as ss
from smoothslice.learn import DomainAdapter, fit_generator

FIGURES = Path(__file__).parents[1] / "docs/figures"
ANGLES = np.arange(8) * np.pi / 4
MODES, SPREAD = 2 * np.stack([np.cos(ANGLES), np.sin(ANGLES)], axis=1), 0.1


def perceptron(*widths):
    torch.manual_seed(0)
    layers = [layer for pair in pairwise(widths) for layer in (nn.Linear(*pair), nn.ReLU())]
    return nn.Sequential(*layers[:-1])


def sample(generator, count):
    with torch.no_grad():
        return generator(torch.randn(count, generator[0].in_features)).numpy()


def ring():
    rng = np.random.default_rng(0)
    data = MODES[rng.integers(8, size=20_000)] + SPREAD * rng.normal(size=(20_000, 2))
    published = ss.privacy.release(
        data, epsilon=1, delta=1e-6, center=0, radius=3, sigma=0.1, directions=32, rng=0
    )
    fits = {
        "Sliced Wasserstein": (data, {"sigma": 0.1, "directions": 16, "batch_size": 1024}),
        "Sliced MMD": (data, {"divergence": "mmd", "bandwidth": 0.3, "directions": 32}),
        "Truncated Sinkhorn": (data, {"divergence": "truncated_sinkhorn", "reg": 0.1, "batch_size": 128}),
        "From a release, epsilon 1": (published, {"divergence": "mmd", "bandwidth": 0.3}),
    }
    figure, panels = plt.subplots(1, len(fits), figsize=(10, 2.7), layout="constrained")
    for panel, (name, (target, options)) in zip(panels, fits.items(), strict=True):
        generator = perceptron(8, 64, 64, 64, 2)
        fit_generator(
            generator, target, latent=8, steps=1500, learning_rate=0.01, rng=0, progress=False, **options
        )
        drawn = sample(generator, 4000)
        shares = 100 * (np.linalg.norm(drawn[:, None] - MODES, axis=2) < 3 * SPREAD).mean(axis=0)
        print(
            f"{name}: {shares.sum():.0f}% near a mode; each has {shares.min():.1f}% to {shares.max():.1f}%",
            flush=True,
        )
        panel.plot(*drawn.T, ".", markersize=1)
        panel.plot(*MODES.T, "k+")
        panel.set(title=name, xlim=(-2.8, 2.8), ylim=(-2.8, 2.8), xticks=[], yticks=[], aspect=1)
    figure.savefig(FIGURES / "ring.png", dpi=90)


def mnist(folder):
    images, labels = digits(folder, "mnist", "train")
    judge = DomainAdapter(None, steps=400, rng=0, progress=False).fit(images, labels)

    def describe(name, drawn):
        chances = judge.predict_proba(drawn)
        shares = 100 * np.bincount(chances.argmax(axis=1), minlength=10) / len(drawn)
        sure = 100 * (chances.max(axis=1) > 0.7).mean()
        print(
            f"{name}: {sure:.0f}% read surely; each digit has {shares.min():.0f}% to {shares.max():.0f}%",
            flush=True,
        )

    describe("Real test images", digits(folder, "mnist", "test")[0])
    fits = {
        "Sinkhorn divergence": {"divergence": ss.sinkhorn_divergence, "reg": 2.0, "tol": 1e-2},
        "Sliced Wasserstein": {"directions": 128},
    }
    figure, panels = plt.subplots(1, len(fits), figsize=(10, 3.4), layout="constrained")
    for panel, (name, options) in zip(panels, fits.items(), strict=True):
        generator = perceptron(8, 256, 256, 784).append(nn.Sigmoid())
        fit_generator(
            generator, images, latent=8, steps=1500, learning_rate=0.005, rng=0, progress=False, **options
        )
        drawn = sample(generator, 2000).reshape(-1, 28, 28)
        describe(name, drawn)
        panel.imshow(np.block([list(row) for row in drawn[:60].reshape(6, 10, 28, 28)]), cmap="gray_r")
        panel.set(title=name, xticks=[], yticks=[])
    figure.savefig(FIGURES / "digits.png", dpi=80)


if __name__ == "__main__":
    arguments = parse_arguments(__doc__)
    if re.search(arguments.only, "ring"):
        ring()
    if re.search(arguments.only, "mnist"):
        mnist(arguments.data)
