"""Colour transfer: transport between two colour histograms, applied as a smooth look-up table."""

import os
from typing import Any

import numpy as np

from smoothslice.arrays import options
from smoothslice.arrays.libraries import bridge_for, library_of
from smoothslice.arrays.namespace import Array, split, to_host
from smoothslice.arrays.samples import check_finite
from smoothslice.transport.on_grids import grid_sinkhorn

_SAMPLED_PIXELS = 2**19
_BLOCK_PIXELS = 2**20


def transfer_colors(
    image: Any, reference: Any, *, reg: float = 0.004, levels: int = 25, strength: float = 1.0
) -> Any:
    """`image`, with its colours moved to the distribution of those in `reference`.

    Args:
        image: A Pillow image, or an array (height, width, 3 or 4) of uint8, uint16, or floats from 0 to 1.
            A fourth channel is alpha: it is kept, and transparent pixels do not count.
        reference: The same, of any size.
        reg: In units of the squared RGB distance. A larger one gives a smoother and looser match.
        levels: The histogram has this many levels of each channel, from 2 to 65.
        strength: How far the colours move, from 0 to 1.

    Returns:
        An image of the same kind, size and dtype. A Pillow image is first turned as its EXIF data say.

    Examples:
        >>> red, blue = np.uint8([[[255, 0, 0]]]), np.uint8([[[0, 0, 255]]])
        >>> print(transfer_colors(red, blue).ravel())
        [  0   0 255]
    """
    from PIL import Image

    options.number("levels", options.count("levels", levels), low=2, high=65)
    strength = options.number("strength", strength, low=0, high=1)
    pixels = _pixels("image", image)
    source, target = (
        _histogram("image", pixels, levels),
        _histogram("reference", _pixels("reference", reference), levels),
    )
    # Entropy draws colours together. Taking away the image's map to itself undoes that.
    moved, blurred = (grid_sinkhorn(source, other, reg=reg, tol=3e-3).map() for other in (target, source))
    table = np.indices(source.shape).reshape(3, -1).T / (levels - 1) + strength * (moved - blurred)
    result = _looked_up(pixels, table.reshape(*source.shape, 3))
    if isinstance(image, Image.Image):
        picture = Image.fromarray(result)
        picture.info = {key: value for key, value in image.info.items() if key in ("icc_profile", "dpi")}
        return picture
    return bridge_for(library_of(image)).convert(result, image) if library_of(image) else result


def _pixels(name: str, image: Any) -> Array:
    from PIL import Image, ImageOps

    if isinstance(image, Image.Image):
        image = ImageOps.exif_transpose(image)
        if image.mode in ("F", "I"):
            raise ValueError(f"{name} has 32-bit pixels, whose white is unknown; save it with 8 or 16 bits")
        if image.mode.startswith("I;16"):  # Pillow would clip it
            image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
        return np.asarray(image.convert("RGBA" if image.has_transparency_data else "RGB"))
    if isinstance(image, str | os.PathLike):
        raise TypeError(f"{name} must be an image or an array, not a path; open it with PIL.Image.open")
    pixels = to_host(image.detach() if hasattr(image, "detach") else image)
    if pixels.ndim != 3 or pixels.shape[2] not in (3, 4) or pixels.size == 0:
        raise ValueError(f"{name} must have shape (height, width, 3 or 4); got {pixels.shape}")
    if pixels.dtype.kind == "f":
        check_finite(name, pixels)
        if not 0 <= pixels.min() <= pixels.max() <= 1:
            raise ValueError(
                f"{name} holds floats, so must lie between 0 and 1, not {pixels.min():g} to {pixels.max():g}"
            )
    elif pixels.dtype not in (np.uint8, np.uint16):
        raise TypeError(f"{name} must hold uint8, uint16 or floats, not {pixels.dtype}")
    return pixels


def _white(pixels: Array) -> float:
    return 1.0 if pixels.dtype.kind == "f" else float(np.iinfo(pixels.dtype).max)


def _histogram(name: str, pixels: Array, levels: int) -> Array:
    """Each sampled pixel is shared among the eight levels around it, which keeps its mean."""
    rows = pixels.reshape(-1, pixels.shape[2])
    rows = rows[rows[:, 3] > 0] if pixels.shape[2] == 4 else rows
    if not len(rows):
        raise ValueError(f"{name} is wholly transparent")
    if len(rows) > _SAMPLED_PIXELS:
        rows = rows[np.random.default_rng(0).integers(len(rows), size=_SAMPLED_PIXELS)]
    place = rows[:, :3].T.astype(np.float32, order="C") * np.float32((levels - 1) / _white(pixels))
    below = np.minimum(place.astype(np.int32), levels - 2)
    above = np.clip(place - below, 0, 1)
    first, opacity = (
        np.ravel_multi_index(tuple(below), (levels,) * 3),
        rows[:, 3] if rows.shape[1] == 4 else 1,
    )
    histogram = np.zeros(levels**3)
    for corner in np.ndindex(2, 2, 2):
        red, green, blue = (share if up else 1 - share for share, up in zip(above, corner, strict=True))
        histogram += np.bincount(
            first + np.ravel_multi_index(corner, (levels,) * 3), red * green * blue * opacity, levels**3
        )
    return histogram.reshape((levels,) * 3)


def _looked_up(pixels: Array, table: Array) -> Array:
    """Trilinear interpolation, so that close colours stay close and gradients show no bands."""
    from PIL import Image, ImageFilter

    if pixels.dtype == np.uint8:  # Pillow's compiled look-up takes this dtype only
        lookup = ImageFilter.Color3DLUT(
            len(table), np.clip(table, -1, 2).transpose(2, 1, 0, 3).astype(np.float32).ravel()
        )
        return np.array(Image.fromarray(pixels).filter(lookup))
    from scipy.ndimage import map_coordinates

    result, white = pixels.copy(), _white(pixels)
    for rows in split(len(pixels), _BLOCK_PIXELS // pixels.shape[1]):
        place = np.moveaxis(pixels[rows, :, :3], 2, 0).astype(np.float64) * ((len(table) - 1) / white)
        for channel in range(3):
            found = map_coordinates(table[..., channel], place, order=1, mode="nearest").clip(0, 1) * white
            result[rows, :, channel] = found if white == 1 else found.round()
    return result
