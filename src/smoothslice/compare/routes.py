"""Choose how to compare, by what the two arguments are."""

import dataclasses
import os
from pathlib import Path
from typing import Any

import numpy as np

from smoothslice.compare.assemble import Findings, Settings
from smoothslice.compare.releases import EXACT, compare_releases
from smoothslice.compare.rows import compare_rows
from smoothslice.compare.sketches import compare_sketches
from smoothslice.files import container
from smoothslice.privacy.noisy_sketch import Release
from smoothslice.sliced.sketch import Sketch
from smoothslice.sliced.sketching import sketch
from smoothslice.sliced.stand_in import StandIn
from smoothslice.tables.align import Note
from smoothslice.tables.api import load
from smoothslice.tables.private import TableRelease, exact_sums
from smoothslice.tables.saved import SavedTable
from smoothslice.tables.selection import Choices
from smoothslice.tables.sketching import sketch_like
from smoothslice.tables.sources import is_path, open_table
from smoothslice.tables.summary import TableSketch
from smoothslice.tables.table import Reading, Table, explained


def open_side(data: Any, name: str, reading: Reading) -> tuple[Any, str]:
    """A table, a sketch or a release; and its name."""
    if is_path(data):
        name = os.fspath(data)
        with explained(name):
            saved = container.is_ours(Path(data))
        data = load(data) if saved else data
    return data if isinstance(data, StandIn | SavedTable) else open_table(data, name, reading), name


def find(sides: list[Any], choices: Choices, settings: Settings) -> Findings:
    saved = [side for side in sides if not isinstance(side, Table)]
    if not saved:
        return compare_rows(sides[0], sides[1], choices, settings)
    choices.require_none()
    lead, sample, notes = saved[0], None, list[Note]()
    if type(lead) is not type(saved[-1]) or not isinstance(lead, Sketch | Release | SavedTable):
        raise ValueError(
            "a sketch or a release can be tested against a table, or against another of its kind that was "
            f"made like it; these are a {' and a '.join(type(side).__name__ for side in sides)}"
        )
    inner: Any = getattr(lead, "sketch", getattr(lead, "release", lead))
    inner.require_settings(settings.sigma, settings.directions)
    for k, table in enumerate(sides):
        if not isinstance(table, Table):
            continue
        if isinstance(lead, TableSketch):
            sides[k], sample = sketch_like(table, lead, False, settings.report)
        elif isinstance(lead, TableRelease):
            sides[k], notes = _like_table_release(table, lead, settings)
        else:
            sides[k] = _like_plain(table, lead)
    if isinstance(lead, Sketch | TableSketch):
        return compare_sketches(sides[0], sides[1], sample, settings)
    return compare_releases(sides[0], sides[1], notes, settings)


def _without_noise(like: Release, cells: Any, rows: int) -> Release:
    """The user's own rows on a release's grid. It never leaves the comparison."""
    return dataclasses.replace(like, cells=cells, tau=EXACT, public_count=rows)


def _like_table_release(
    table: Table, like: TableRelease, settings: Settings
) -> tuple[TableRelease, list[Note]]:
    reader, notes = like.schema.reader(table)
    sample = reader.typed(table.sample(reader.positions, settings.report))  # which settles the order of dates
    notes += [
        Note(
            f"{column.name!r} holds {column.kind}s, but {table.name} has words too: counted as missing",
            column.name,
            True,
        )
        for column, cells in zip(reader.encoding.columns, sample, strict=True)
        if column.kind != "category" and cells.codes is not None
    ]
    cells, bins, rows = exact_sums(reader, like.release.grid, settings.report)
    release = _without_noise(like.release, cells, rows)
    return dataclasses.replace(like, release=release, bins=bins), [*notes, *table.remarks]


def _like_plain(table: Table, like: Any) -> Any:
    """A sketch or release of an array knows no names or categories."""
    if table.width != like.directions.shape[1]:
        raise ValueError(
            f"{table.name} has {table.width} columns, and the other has {like.directions.shape[1]}"
        )

    def chunks() -> Any:
        for batch in table.batches(range(table.width)):
            rows = np.array([cells.numbers for cells in batch]).T
            if not np.isfinite(rows).all():
                raise ValueError(
                    f"{table.name} must hold finite numbers only, as the other is of a plain array"
                )
            yield rows

    found = (
        sketch(chunks(), like=like)
        if isinstance(like, Sketch)
        else _without_noise(like, *like.grid.count(chunks()))
    )
    if not (found.count if isinstance(found, Sketch) else found.public_count):
        raise ValueError(f"cannot read {table.name}: it has no rows of data")
    return found
