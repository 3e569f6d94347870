"""`smoothslice compare`."""

import json
from pathlib import Path
from typing import Annotated

import typer

_LABELS = {"wasserstein": "Wasserstein^2", "mmd": "MMD^2", "sinkhorn": "Sinkhorn"}


def compare(
    a: Annotated[Path, typer.Argument(help="A numeric CSV, Parquet or .npy file.")],
    b: Annotated[Path, typer.Argument(help="Another, with the same columns.")],
    sigma: Annotated[float, typer.Option(min=0, help="The width of the smoothing.")] = 0.5,
    directions: Annotated[int, typer.Option(min=2, help="More directions give a smaller error.")] = 256,
    seed: Annotated[int, typer.Option(min=0, help="Fixes the directions.")] = 0,
    raw: Annotated[bool, typer.Option("--raw", help="Keep each column's units; do not standardise.")] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
) -> None:
    """Print the sliced Wasserstein, MMD and Sinkhorn divergences between two tables."""
    from smoothslice.compare.summary import summarise  # keeps --help quick

    summary = summarise(a, b, sigma=sigma, directions=directions, seed=seed, standardised=not raw)
    if as_json:
        settings = {"sigma": sigma, "directions": directions, "seed": seed, "standardised": not raw}
        divergences = {name: estimate._asdict() for name, estimate in summary.divergences.items()}
        print(json.dumps({**summary._asdict(), **settings, "divergences": divergences}, indent=2))
        return
    units = "the columns' own units" if raw else "pooled standard deviations"
    print(f"{summary.rows[0]:,} rows against {summary.rows[1]:,}, {summary.dimension:,} columns, in {units}")
    print(f"sigma {sigma:g}, {directions:,} directions\n")
    print(f"{'Sliced divergence':<18}{'Value':>12}{'Monte Carlo error':>20}")
    for name, (value, error) in summary.divergences.items():
        print(f"{_LABELS[name]:<18}{value:>12.4g}{error:>20.2g}")
