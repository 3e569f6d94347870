"""A training step with the smoothed loss, beside the same step with the unsmoothed PyTorch snippet."""

import sys

import torch
from harness import Peer, Row, machine, report
from peers import torch_snippet
from torch import nn

from smoothslice.learn import DivergenceLoss

INPUTS, CLASSES = 256, 10


def training_step(rows, features, distance):
    """One step of domain adaptation, on a network that is small enough for the loss to matter."""
    torch.manual_seed(0)
    encoder = nn.Sequential(
        nn.Linear(INPUTS, 256),
        nn.ReLU(),
        nn.Linear(256, features),
        nn.LayerNorm(features, elementwise_affine=False),
    )
    classifier = nn.Linear(features, CLASSES)
    # A rate of 0 does all the work and changes nothing, so every contender meets the same codes.
    optimiser = torch.optim.AdamW([*encoder.parameters(), *classifier.parameters()], lr=0, fused=True)
    source, target, labels = (
        torch.randn(rows, INPUTS),
        0.3 + torch.randn(rows, INPUTS),
        torch.randint(CLASSES, (rows,)),
    )

    def step():
        optimiser.zero_grad()
        codes = encoder(source)
        (nn.functional.cross_entropy(classifier(codes), labels) + distance(codes, encoder(target))).backward()
        optimiser.step()

    return step


def row(rows, features, directions, sigma, smoothing):
    def snippet(x, y):
        return torch_snippet(x, y, directions, 0)

    return Row(
        f"Training step, {smoothing}, sigma {sigma:g} ({rows:,}, {features}, {directions})",
        training_step(
            rows, features, DivergenceLoss(sigma=sigma, smoothing=smoothing, directions=directions)
        ),
        [Peer("unsmoothed PyTorch snippet", training_step(rows, features, snippet), target=1)],
        floor=training_step(rows, features, lambda x, y: y.mean()),
    )


if __name__ == "__main__":
    print(f"{machine()}, {torch.get_num_threads()} threads. The floor is the step with no divergence.\n")
    shapes, smoothings = (
        ((128, 64, 64), (256, 128, 128), (4096, 128, 256)),
        ((0.5, "exact"), (3, "exact"), (3, "sampled")),
    )
    report((row(*shape, *smoothing) for shape in shapes for smoothing in smoothings), *sys.argv[1:2])
