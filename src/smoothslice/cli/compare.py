"""`smoothslice compare`."""

import itertools
import json
from pathlib import Path
from typing import Annotated, Any

import typer

import smoothslice
from smoothslice.arrays import options
from smoothslice.cli.options import Sigma, with_table_options
from smoothslice.files.atomic import check_destination

_FAIL = "--fail-if-different"


def _is_number(text: str) -> bool:
    try:
        float(text)
    except ValueError:
        return False
    return True


def with_default_size(arguments: list[str]) -> list[str]:
    """Typer has no option whose value may be left out, so a bare --fail-if-different is given one."""
    return [
        f"{word}=0" if word == _FAIL and not _is_number(following) else word
        for word, following in itertools.pairwise([*arguments, ""])
    ]


@with_table_options
def compare(
    a: Annotated[Path, typer.Argument(help="A CSV, Parquet, .xlsx or .npy table, a sketch, or a release.")],
    b: Annotated[Path, typer.Argument(help="Another.")],
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
    report: Annotated[Path | None, typer.Option(help="Also write an HTML page here.")] = None,
    least: Annotated[
        float | None,
        typer.Option(
            _FAIL, metavar="[SIZE]", help="Exit with 1 if they differ, by a distance of SIZE or more."
        ),
    ] = None,
    divergence: Annotated[str, typer.Option(help="wasserstein, mmd or sinkhorn.")] = "wasserstein",
    sigma: Sigma = None,
    directions: Annotated[
        int | None, typer.Option(help="More than the default 128 give a smaller error.")
    ] = None,
    permutations: Annotated[int, typer.Option(help="More can show a smaller p-value.")] = 999,
    alpha: Annotated[float, typer.Option(help="The level of the verdict.")] = 0.05,
    seed: Annotated[int, typer.Option(min=0, help="Fixes the permutations and directions.")] = 0,
    **tables: Any,
) -> None:
    """Say whether two tables differ, by how much, and where."""
    if least is not None:
        options.number(_FAIL, least, low=0)
    if report is not None:
        check_destination(report, [a, b])
    result = smoothslice.compare(
        a,
        b,
        divergence=divergence,
        sigma=sigma,
        directions=directions,
        permutations=permutations,
        alpha=alpha,
        rng=seed,
        **tables,
    )
    print(json.dumps(result.to_dict(), indent=2, allow_nan=False) if as_json else result)
    if report is not None:
        result.save_report(report)
    if least is not None and result.different and result.distance >= least:
        raise typer.Exit(1)
