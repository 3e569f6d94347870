"""What every experiment is given, and what it hands back."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import matplotlib.pyplot as plt
import numpy as np


class Bench(NamedTuple):
    data: Path | None
    cache: Path
    quick: bool
    each: Callable  # each(function, list of argument tuples) gives the results, remembered on disk

    def size(self, full, quick):
        return quick if self.quick else full


class Claim(NamedTuple):
    """`held` is worked out from the measurements, by the rule that `finding` states."""

    text: str
    finding: str
    held: bool


def panels(titles, width=3.2, height=2.7, pictures=False, rows=1, **shared):
    columns = -(-len(titles) // rows)
    figure, axes = plt.subplots(
        rows, columns, figsize=(width * columns, height * rows), layout="constrained", **shared
    )
    axes = np.ravel(axes)
    for axis, title in zip(axes, titles, strict=False):
        axis.set_title(title, fontsize=10)
        if pictures:
            axis.set(xticks=[], yticks=[])
    return figure, axes


def slope(xs, ys):
    """Of the best line on logarithmic axes."""
    return np.polyfit(np.log(xs), np.log(ys), 1)[0]


def span(values, digits=2):
    low, high = (f"{value:.{digits}f}" for value in (np.min(values), np.max(values)))
    return low if low == high else f"{low} to {high}"
