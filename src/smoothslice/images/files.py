"""Read and write picture files."""

import warnings
from pathlib import Path

from PIL import Image, ImageOps

from smoothslice.files.atomic import check_destination, replacing


def read_image(path: Path) -> Image.Image:
    """The picture the right way up. Raises ValueError if it cannot be read whole."""
    try:
        with (
            warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning),
            Image.open(path) as image,
        ):
            return ImageOps.exif_transpose(image)
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise ValueError(f"cannot read {path}: {getattr(error, 'strerror', None) or error}") from None


def check_output(path: Path, inputs: list[Path]) -> None:
    """Refuse before the work what `write_image` could not do, or should not."""
    if Image.registered_extensions().get(path.suffix.lower()) not in Image.SAVE:
        raise ValueError(f"cannot write {path}: its name must end in a picture format, such as .png or .jpg")
    check_destination(path, inputs)


def write_image(image: Image.Image, path: Path) -> None:
    with replacing(path) as draft:
        try:
            image.save(draft, quality=95, **{str(key): value for key, value in image.info.items()})
        except (OSError, ValueError) as error:
            hint = "; use .png to keep the transparency" if "RGBA" in str(error) else ""
            raise ValueError(f"cannot write {path}: {error}{hint}") from None
