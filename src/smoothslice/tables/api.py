"""The public functions on stored tables. The readers are imported on first use."""

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from smoothslice.files import container
from smoothslice.privacy import Ledger, ProjectionRelease, Release
from smoothslice.privacy.ledger import check_ledger
from smoothslice.privacy.noisy_sketch import calibrate
from smoothslice.progress import progress as shown
from smoothslice.sliced.sketch import Sketch

if TYPE_CHECKING:
    from smoothslice.tables.private import TableRelease
    from smoothslice.tables.summary import TableSketch


def load(path: str | os.PathLike[str]) -> Any:
    """Open a saved sketch or release. No code in the file is run.

    Raises:
        ValueError: If the file is truncated, foreign, of a newer format, or over 2 GiB.
    """
    with container.reading(path) as contents:
        kinds: dict[str, Any] = {
            "sketch": Sketch,
            "release": Release,
            "release of projections": ProjectionRelease,
        }
        if contents.kind not in kinds:
            from smoothslice.tables.private import TableRelease
            from smoothslice.tables.summary import TableSketch

            kinds = {"table sketch": TableSketch, "table release": TableRelease}
        if contents.kind not in kinds:
            raise ValueError(f"it holds a {contents.kind!s:.40}, not a sketch or a release")
        return kinds[contents.kind].from_contents(contents)


def _like(like: Any, kind: type, what: str) -> Any:
    found = load(like) if isinstance(like, str | os.PathLike) else like
    if found is not None and not isinstance(found, kind):
        raise ValueError(f"like must be the {what} of a table, not {type(found).__name__}")
    return found


def sketch_table(
    data: Any,
    *,
    sigma: float | None = None,
    directions: int | None = None,
    rng: Any = 0,
    like: Any = None,
    on_dask: bool = False,
    ignore: Sequence[str | int] = (),
    keep: Sequence[str | int] = (),
    categorical: Sequence[str | int] = (),
    progress: bool = True,
    **reading: Any,
) -> "TableSketch":
    """Stream a table of any size into a reference for `compare`. The result is not private.

    Args:
        data: A path, a data frame or an array.
        sigma: The smoothing, 0.5 standard deviations by default.
        directions: How many to draw, 128 by default.
        like: Another table's sketch, or its path, whose encoding and directions to use.
        on_dask: Read the parts on the current Dask client's workers, which must see the same path.

    The other arguments are those of `compare`.
    """
    from smoothslice.tables import sketching
    from smoothslice.tables.selection import Choices
    from smoothslice.tables.sources import open_table
    from smoothslice.tables.summary import TableSketch
    from smoothslice.tables.table import Reading

    like, choices = _like(like, TableSketch, "sketch"), Choices.of(ignore, keep, categorical)
    table = open_table(data, "data", Reading.of(reading))
    with shown(progress) as report:
        if like is None:
            return sketching.sketch_anew(table, choices, sigma, directions, rng, on_dask, report)
        like.sketch.require_settings(sigma, directions)
        choices.require_none()
        return sketching.sketch_like(table, like, on_dask, report)[0]


def release_table(
    data: Any,
    *,
    epsilon: float,
    delta: float,
    public: Any = None,
    schema: Any = None,
    like: Any = None,
    sigma: float | None = None,
    directions: int | None = None,
    rng: Any = 0,
    ledger: Ledger | None = None,
    ignore: Sequence[str | int] = (),
    keep: Sequence[str | int] = (),
    categorical: Sequence[str | int] = (),
    progress: bool = True,
    **reading: Any,
) -> "TableRelease":
    """Publish a table for `compare`, with (epsilon, delta)-differential privacy for adding or removing a row.

    Ranges and categories come from exactly one of `public`, `schema` and `like`, and are published.

    Args:
        data: The private table: a path, a data frame or an array.
        public: A table with the same columns that may be shown to anyone.
        schema: A dictionary, or a JSON file of one, that gives each column {"min", "max"} or its categories.
        like: Another table's release, or its path. The two can then be compared.
        sigma: The smoothing, 0.5 public standard deviations by default.
        directions: How many to draw, from 32 to 64 by default. Each takes a share of the budget.
        rng: Draws the directions only.
        ledger: Is charged before any noise is drawn.

    The other arguments are those of `compare`.
    """
    from smoothslice.tables import releasing
    from smoothslice.tables.private import TableRelease
    from smoothslice.tables.selection import Choices
    from smoothslice.tables.table import Reading

    guarantee, ledger = calibrate(epsilon, delta, "add/remove"), check_ledger(ledger)
    like, how = _like(like, TableRelease, "release"), Reading.of(reading)
    known = releasing.public_settings(data, public, schema, like, Choices.of(ignore, keep, categorical), how)
    grid = releasing.public_grid(known.schema, sigma, directions, rng, like)
    with shown(progress) as report:
        return TableRelease.make(
            known, releasing.private_reader(data, known, how), grid, guarantee, ledger, report
        )
