"""The default networks, the augmentation of images, and the model that joins an encoder to a classifier."""

import copy
import math
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from smoothslice.arrays import options
from smoothslice.learn.inputs import EMBEDDING, Layout

FEATURES = 64


def default_encoder(shape: tuple[int, ...]) -> nn.Module:
    """For rows of shape (d,) or (channels, height, width). No layer mixes rows, as privacy requires."""
    layers = _for_vectors(*shape) if len(shape) == 1 else _for_images(*shape)
    # With a fixed length, features cannot lower the divergence by shrinking, and sigma has a unit.
    return nn.Sequential(*layers, nn.LayerNorm(FEATURES, elementwise_affine=False))


def _for_vectors(dim: int) -> list[nn.Module]:
    dropout = nn.Dropout(min(0.5, dim / 128))  # a narrow table has no columns to spare
    if dim >= EMBEDDING:  # a network has already done the non-linear work
        return [dropout, nn.Linear(dim, FEATURES)]
    return [dropout, nn.Linear(dim, 128), nn.ReLU(), nn.Linear(128, FEATURES)]


def _for_images(channels: int, height: int, width: int) -> list[nn.Module]:
    layers: list[nn.Module] = []
    while not layers or max(height, width) > 4:
        kernel, wider = (3, min(64, 2 * channels)) if layers else (5, 16)
        layers += [nn.Conv2d(channels, wider, kernel, 2, kernel // 2), nn.GroupNorm(4, wider), nn.ReLU()]
        channels, height, width = wider, (height + 1) // 2, (width + 1) // 2
    return [*layers, nn.Flatten(), nn.Linear(channels * height * width, FEATURES)]


def warp(images: Tensor) -> Tensor:
    """Each image (channels, height, width) zoomed, sheared and shifted at random, on a ground of zeros."""

    def uniform(*shape: int) -> Tensor:
        return 2 * torch.rand(len(images), *shape) - 1

    linear = (torch.eye(2) + 0.15 * uniform(2, 2)) * torch.exp(0.35 * uniform(1, 1))
    affine = torch.cat([linear, 0.12 * uniform(2, 1)], dim=2).to(images)
    grid = functional.affine_grid(affine, list(images.shape), align_corners=False)
    return functional.grid_sample(images, grid, align_corners=False)


class Model(nn.Module):
    """Maps rows to their codes, which the divergence compares, and to their class scores."""

    def __init__(self, encoder: nn.Module, classifier: nn.Module, match: str) -> None:
        super().__init__()
        self.encoder, self.classifier, self.match = encoder, classifier, match

    def forward(self, rows: Tensor) -> tuple[Tensor, Tensor]:
        features = self.encoder(rows)
        scores = self.classifier(features)
        if self.match == "features":
            return features.flatten(1), scores
        # Slices of confident predictions then have a spread of about 1, as those of the default features do.
        return math.sqrt(scores.shape[1]) * scores.softmax(dim=1), scores

    def source_codes(self, codes: Tensor, labels: Tensor) -> Tensor:
        """What the target's codes are compared with: the source's own, or those of perfect predictions."""
        if self.match != "labels":
            return codes
        return math.sqrt(codes.shape[1]) * functional.one_hot(labels, codes.shape[1]).to(codes)


def build_model(parameters: dict[str, Any], layout: Layout, classes: int) -> tuple[Model, int]:
    """A model on the CPU, from copies of the user's networks or from defaults, and its number of features."""
    encoder, classifier = (copy.deepcopy(parameters[name]) for name in ("encoder", "classifier"))
    for name, network in (("encoder", encoder), ("classifier", classifier)):
        if not isinstance(network, nn.Module | None):
            raise TypeError(f"{name} must be a torch.nn.Module, not {type(network).__name__}")
    own = [p for network in (encoder, classifier) if network is not None for p in network.parameters()]
    dtype = own[0].dtype if own else torch.float32
    probe = layout.tensor(np.zeros((2, *layout.shape)), dtype)
    encoder = default_encoder(probe.shape[1:]).to(dtype) if encoder is None else encoder.cpu()
    try:
        with torch.no_grad():
            features = encoder.eval()(probe)
            if classifier is None:
                classifier = nn.Sequential(nn.Flatten(), nn.Linear(features[0].numel(), classes, dtype=dtype))
            scores = classifier.cpu().eval()(features)
    except (RuntimeError, AttributeError, TypeError) as error:
        raise ValueError(
            f"the networks cannot map rows of shape {layout.shape} to a tensor: {error}"
        ) from None
    if scores.shape != (2, classes):
        raise ValueError(f"classifier must give {classes} scores a row, not {tuple(scores.shape[1:])}")
    if not any(p.requires_grad for network in (encoder, classifier) for p in network.parameters()):
        raise ValueError("the encoder and the classifier have no parameters to train")
    usual = "labels" if len(layout.shape) > 1 and parameters["epsilon"] is None else "predictions"
    match = options.choice("match", parameters["match"], (None, "predictions", "labels", "features")) or usual
    return Model(encoder, classifier, match).train(), features[0].numel()
