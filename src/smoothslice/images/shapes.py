"""Pictures of shapes as histograms, and their barycenters as pictures."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from smoothslice.arrays.namespace import Array
from smoothslice.images.files import read_image


class Shapes(NamedTuple):
    masses: list[Array]
    on_white: bool  # as the first picture is


def read_shapes(paths: list[Path], size: int) -> Shapes:
    """Mass is opacity where there is transparency, and otherwise the contrast with the picture's border."""
    images = [read_image(path) for path in paths]
    masses, on_white = [], []
    for path, image in zip(paths, images, strict=True):
        if image.size != images[0].size:
            raise ValueError(
                f"the pictures differ in size: {paths[0]} is {images[0].size}, and {path} is {image.size}"
            )
        alpha = image.convert("RGBA").getchannel("A") if image.has_transparency_data else None
        cut_out = alpha is not None and np.asarray(alpha).min() < 255
        layer = (alpha if alpha and cut_out else image).convert("F")
        layer.thumbnail((size, size), Image.Resampling.BOX)
        grey = np.asarray(layer, dtype=np.float64)
        ground = 0.0 if cut_out else np.median(np.concatenate([grey[0], grey[-1], grey[:, 0], grey[:, -1]]))
        dark_ink = grey.max() - ground < ground - grey.min()
        mass = np.maximum(ground - grey if dark_ink else grey - ground, 0)
        mass[mass < 0.03 * mass.max()] = 0  # compression noise, which would outweigh a small shape
        if not mass.any():
            raise ValueError(f"{path} is blank")
        masses.append(mass)
        on_white.append(bool(dark_ink or cut_out))
    return Shapes(masses, on_white[0])


def sheet_weights(count: int, steps: int) -> list[list[list[float]]]:
    """Rows of weights: a line between two shapes, or a square with three or four in its corners."""
    along = np.linspace(0, 1, steps).tolist()
    if count == 2:
        return [[[1 - u, u] for u in along]]
    if count not in (3, 4):
        raise ValueError(f"--steps needs 2, 3 or 4 pictures; got {count}")
    return [
        [[(1 - u) * (1 - v), u * (1 - v), *([v] if count == 3 else [(1 - u) * v, u * v])] for u in along]
        for v in along
    ]


def draw(rows: list[list[Array]], on_white: bool) -> Image.Image:
    """Each histogram is scaled so that the densest fifth of its mass is full ink."""

    def ink(mass: Array) -> Array:
        return np.minimum(mass / np.quantile(mass, 0.8, weights=mass, method="inverted_cdf"), 1)

    sheet = np.block([[ink(mass) for mass in row] for row in rows])
    return Image.fromarray(np.round(255 * (1 - sheet if on_white else sheet)).astype(np.uint8))
