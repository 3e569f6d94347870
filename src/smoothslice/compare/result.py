"""What a comparison found."""

import dataclasses
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from smoothslice.arrays.namespace import Array
from smoothslice.files.atomic import replacing
from smoothslice.files.container import require_other


class ColumnResult(NamedTuple):
    """One column. Its `p_value` allows for all that was tested, and `change` says in words what moved."""

    name: str
    distance: float
    p_value: float
    kind: str
    change: str


class PairResult(NamedTuple):
    """Two columns whose dependence changed, with the correlation of two of their `features` in each table."""

    names: tuple[str, str]
    features: tuple[str, str]  # the columns themselves, or indicators such as "age is missing"
    correlations: tuple[float, float]
    p_value: float


class Bars(NamedTuple):
    """Two distributions on the same bins."""

    title: str
    labels: list[str]
    shares: Array  # (2, bins)
    ordered: bool
    caption: str = ""


class Figures(NamedTuple):
    columns: list[Bars]
    direction: Callable[[], Bars]  # the search is run only for a report
    null: Array  # the combined evidence under each labelling, the observed one first


@dataclasses.dataclass(frozen=True, repr=False)
class Comparison:
    """The result of `compare`. It prints as one screen, and displays as a page in a notebook.

    Attributes:
        different: Whether `p_value` is at most `alpha`.
        p_value: From the permutation test. It cannot be below 1 / (permutations + 1).
        distance: The root of the smoothed sliced divergence, between standardised rows.
        error: The Monte Carlo error of `distance`, from the choice of directions.
        noise_floor: The distance that two samples of these sizes from one distribution would show.
        detectable_shift: The shift of one column, in standard deviations, that would be found four times in
            five. None if the test could find none.
        columns: Every column compared, with the largest `distance` first.
        pairs: The pairs of columns whose dependence changed.
        problems: Likely mistakes in the tables that may explain the result.
        notes: Other remarks, such as the columns that were left out.
        evidence: Each family of statistics, with its adjusted p-value.
        privacy: The guarantee of each private release that took part.
    """

    different: bool
    p_value: float
    distance: float
    error: float
    noise_floor: float
    detectable_shift: float | None
    columns: list[ColumnResult]
    pairs: list[PairResult]
    problems: list[str]
    notes: list[str]
    evidence: dict[str, float]
    tables: tuple[str, str]
    rows: tuple[int, int]
    privacy: tuple[str | None, str | None]
    divergence: str
    sigma: float
    directions: int
    permutations: int
    alpha: float
    figures: Figures = dataclasses.field(compare=False)

    def to_dict(self) -> dict[str, Any]:
        """Plain values, as `--json` prints them."""
        found = {name: value for name, value in vars(self).items() if name != "figures"}
        return found | {name: [row._asdict() for row in found[name]] for name in ("columns", "pairs")}

    def to_html(self) -> str:
        """One page that needs no other file."""
        from smoothslice.compare.page import render

        return render(self, whole=True)

    def save_report(self, path: str | os.PathLike[str]) -> None:
        """Write that page, whole or not at all."""
        require_other(Path(path))
        page = self.to_html()
        with replacing(Path(path)) as draft:
            draft.write_text(page, encoding="utf-8", errors="replace")

    def _repr_html_(self) -> str:
        from smoothslice.compare.page import render

        return render(self, whole=False)

    def __repr__(self) -> str:
        from smoothslice.compare.wording import screen

        return screen(self)
