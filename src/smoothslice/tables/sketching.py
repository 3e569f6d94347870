"""Make a table's sketch."""

import dataclasses
from typing import Any

import numpy as np

from smoothslice.arrays import numpy_bridge, options
from smoothslice.arrays.namespace import Array
from smoothslice.progress import Report
from smoothslice.sliced.directions import draw
from smoothslice.sliced.sketch import Sketch
from smoothslice.tables.cells import Cells
from smoothslice.tables.profile import Histogram
from smoothslice.tables.schema import Schema
from smoothslice.tables.selection import Choices
from smoothslice.tables.summary import TableSketch, shapes_of
from smoothslice.tables.table import Table

SIGMA, TOL = 0.5, 1e-3
FEWEST_FRAMES = 4


def draw_directions(count: Any, dim: int, rng: Any, orthogonal: bool = False) -> Array:
    """Whole orthogonal frames if there are enough to show their error; otherwise independent directions."""
    count = int(options.number("directions", options.count("directions", count), low=2, high=4096))
    frames = count >= FEWEST_FRAMES * dim
    count = -(-count // dim) * dim if frames else count
    return draw(
        count, dim, "orthogonal" if frames or orthogonal else "iid", numpy_bridge.seed(rng), np.zeros(1)
    )


def sketch_anew(
    table: Table, choices: Choices, sigma: Any, directions: Any, rng: Any, on_dask: bool, report: Report
) -> TableSketch:
    sigma = options.number("sigma", SIGMA if sigma is None else sigma, low=0.01, high=100)
    schema, coded, reader = Schema.fit(table, choices, report)
    shapes = [profile.shape if isinstance(profile, Histogram) else None for _, _, profile in coded]
    del coded
    chosen = draw_directions(128 if directions is None else directions, schema.encoding.width, rng)
    return TableSketch.scan(schema, reader, shapes, Sketch.empty(sigma, chosen, TOL), on_dask, report)


def sketch_like(
    table: Table, like: TableSketch, on_dask: bool, report: Report
) -> tuple[TableSketch, list[Cells]]:
    """With a sample of the table's rows."""
    reader, notes = like.schema.reader(table)
    sample = reader.typed(table.sample(reader.positions, report))
    found = TableSketch.scan(
        like.schema, reader, shapes_of(reader, sample), like.sketch.emptied(), on_dask, report
    )
    return dataclasses.replace(found, notes=[*notes, *found.notes, *table.remarks]), sample
