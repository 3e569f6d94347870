"""`smoothslice recolor` and `smoothslice barycenter`."""

from pathlib import Path
from typing import Annotated, Any

import typer

Output = Annotated[Path, typer.Option("--output", "-o", help="The picture to write.")]


def _progress() -> Any:
    from rich.console import Console
    from rich.progress import Progress

    console = Console(stderr=True)
    return Progress(console=console, transient=True, disable=not console.is_terminal)


def recolor(
    photo: Annotated[Path, typer.Argument(help="The picture to recolour.")],
    reference: Annotated[Path, typer.Argument(help="The picture whose colours it takes.")],
    output: Output,
    strength: Annotated[float, typer.Option(min=0, max=1, help="How far the colours move.")] = 1.0,
    reg: Annotated[float, typer.Option(help="Larger is smoother, and matches less closely.")] = 0.004,
) -> None:
    """Give a photograph the colours of another."""
    from smoothslice.images.files import check_output, read_image, write_image
    from smoothslice.transport.colors import transfer_colors

    check_output(output, [photo, reference])
    with _progress() as progress:
        task = progress.add_task("Reading", total=3)
        images = read_image(photo), read_image(reference)
        progress.update(task, advance=1, description="Matching colours")
        result = transfer_colors(*images, reg=reg, strength=strength)
        progress.update(task, advance=1, description="Writing")
        write_image(result, output)


def barycenter(
    pictures: Annotated[
        list[Path], typer.Argument(help="Shapes on a plain or transparent ground, of one size.")
    ],
    output: Output,
    weights: Annotated[str | None, typer.Option(help="One for each picture, such as 1,3.")] = None,
    steps: Annotated[
        int | None, typer.Option(min=2, max=32, help="Draw a sheet of this many steps a side.")
    ] = None,
    reg: Annotated[float, typer.Option(help="Smaller keeps finer detail, and takes longer.")] = 0.001,
    plain: Annotated[
        bool, typer.Option("--plain", help="The blurred barycenter, not the debiased one.")
    ] = False,
    size: Annotated[int, typer.Option(min=2, help="Larger pictures are reduced to this side.")] = 512,
) -> None:
    """Blend shapes by moving their mass."""
    from smoothslice.images.files import check_output, write_image
    from smoothslice.images.shapes import draw, read_shapes, sheet_weights
    from smoothslice.transport.grid_barycenter import grid_barycenter

    check_output(output, pictures)
    if weights is not None and steps:
        raise ValueError("give --weights or --steps, not both")
    try:
        chosen = (
            [1.0] * len(pictures) if weights is None else [float(weight) for weight in weights.split(",")]
        )
    except ValueError:
        raise ValueError(f"--weights must be numbers with commas between them; got {weights!r}") from None
    rows = sheet_weights(len(pictures), steps) if steps else [[chosen]]
    shapes = read_shapes(pictures, size)
    with _progress() as progress:
        cells = progress.track([cell for row in rows for cell in row], description="Barycenters")
        blends = iter(
            [grid_barycenter(shapes.masses, weights=cell, reg=reg, debias=not plain) for cell in cells]
        )
    write_image(draw([[next(blends) for _ in row] for row in rows], shapes.on_white), output)
