"""`compare`. What it needs is imported on first use."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from smoothslice.arrays import options
from smoothslice.arrays.seeds import seed_words
from smoothslice.compare.result import Comparison
from smoothslice.progress import progress as shown

_MOST_PERMUTATIONS = 99_999


def compare(
    a: Any,
    b: Any,
    *,
    divergence: str = "wasserstein",
    sigma: float | None = None,
    directions: int | None = None,
    permutations: int = 999,
    alpha: float = 0.05,
    rng: Any = 0,
    ignore: Sequence[str | int] = (),
    keep: Sequence[str | int] = (),
    categorical: Sequence[str | int] = (),
    progress: bool = True,
    **reading: Any,
) -> Comparison:
    """Do two tables differ, by how much, and where?

    Args:
        a: A path, a pandas, Polars or Arrow frame, an array, a sketch or a release.
        b: Another.
        divergence: What measures the distances: "wasserstein", "mmd" or "sinkhorn".
        sigma: Its smoothing, 0.5 standard deviations by default.
        directions: How many to draw for the distance, 128 by default.
        permutations: How many relabellings the test draws.
        alpha: The level of the verdict.
        rng: A seed or a NumPy generator. None draws afresh.
        ignore: Columns to leave out.
        keep: Columns to compare although they look like identifiers, free text or timestamps.
        categorical: Columns whose numbers are codes.
        progress: Show how far a long run has come, on standard error.
        **reading: For a file that cannot say so itself: `encoding`, `separator`, `decimal`, `header`,
            `day_first` or `sheet`. A pair of values gives one for each file.

    Examples:
        >>> x, y = np.random.default_rng(0).normal(size=(2, 500, 3))
        >>> result = compare(x, y + [0, 1, 0])
        >>> result.different, result.columns[0].name
        (True, 'column 2')
    """
    from smoothslice.compare import routes
    from smoothslice.compare.assemble import Settings, assemble
    from smoothslice.compare.size import DIVERGENCES
    from smoothslice.kernels.cpu.threads import session
    from smoothslice.tables.selection import Choices
    from smoothslice.tables.table import Reading

    permutations = options.count("permutations", permutations)
    alpha = options.number("alpha", alpha, low=0, high=0.5, above=True)
    if not 1 / alpha - 1e-9 <= permutations + 1 <= _MOST_PERMUTATIONS + 1:
        raise ValueError(
            f"permutations must be from {np.ceil(1 / alpha - 1 - 1e-9):,.0f}, the fewest that can reach "
            f"alpha {alpha:g}, to {_MOST_PERMUTATIONS:,}; got {permutations:,}"
        )
    if sigma is not None and (sigma := options.number("sigma", sigma, low=0, high=100)):
        options.number("sigma, unless 0,", sigma, low=0.01)
    with shown(progress) as report, session():
        settings = Settings(
            options.choice("divergence", divergence, tuple(DIVERGENCES)),
            sigma,
            None if directions is None else options.count("directions", directions),
            permutations,
            alpha,
            np.random.default_rng(seed_words(rng)),
            report,
        )
        first, first_name = routes.open_side(a, "a", Reading.of(_of_side(reading, 0)))
        second, second_name = routes.open_side(b, "b", Reading.of(_of_side(reading, 1)))
        found = routes.find([first, second], Choices.of(ignore, keep, categorical), settings)
        return assemble(found, (first_name, second_name), settings)


def _of_side(reading: dict[str, Any], side: int) -> dict[str, Any]:
    own = dict(reading)
    for name, value in reading.items():
        if isinstance(value, list | tuple):
            if len(value) not in (1, 2):
                raise ValueError(f"{name} takes one value, or one for each of the two tables")
            own[name] = value[side] if len(value) == 2 else value[0]
    return own
