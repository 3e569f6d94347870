"""The three sliced divergences between two files, each with its Monte Carlo error."""

import math
from pathlib import Path
from typing import Any, NamedTuple

from smoothslice.sliced.directions import random_directions
from smoothslice.sliced.divergences import sliced_mmd, sliced_sinkhorn, sliced_wasserstein
from smoothslice.tables.align import match_columns, standardise
from smoothslice.tables.read import read_table

_DIVERGENCES: dict[str, Any] = {
    "wasserstein": sliced_wasserstein,
    "mmd": sliced_mmd,
    "sinkhorn": sliced_sinkhorn,
}


class Estimate(NamedTuple):
    value: float
    error: float  # the standard deviation over directions, divided by the root of their number


class Summary(NamedTuple):
    rows: tuple[int, int]
    dimension: int
    divergences: dict[str, Estimate]


def summarise(a: Path, b: Path, *, sigma: float, directions: int, seed: int, standardised: bool) -> Summary:
    x, y = match_columns(read_table(a), read_table(b))
    if standardised:
        x, y = standardise(x, y)
    # The error formula holds for independent directions.
    drawn = random_directions(directions, x.shape[1], kind="iid", rng=seed)
    estimates = {}
    for name, divergence in _DIVERGENCES.items():
        values = divergence(x, y, sigma=sigma, directions=drawn, reduction="none").astype(float)
        estimates[name] = Estimate(float(values.mean()), float(values.std(ddof=1)) / math.sqrt(directions))
    return Summary((len(x), len(y)), x.shape[1], estimates)
