"""The public ranges and categories on which a table is released."""

import dataclasses
import json
import math
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from smoothslice.arrays import options
from smoothslice.arrays.namespace import Array
from smoothslice.tables.align import Header, positions_by_key
from smoothslice.tables.cells import from_arrow
from smoothslice.tables.columns import Categories, Column, Numbers
from smoothslice.tables.encoding import Encoding
from smoothslice.tables.profile import Histogram
from smoothslice.tables.schema import Schema
from smoothslice.tables.selection import Choices
from smoothslice.tables.table import MOST_COLUMNS, Reading, Table, explained
from smoothslice.tables.variables import as_labels

_BINS = 20
_SHARES = np.array([0.01, 0.04, *np.linspace(0.1, 0.9, 11), 0.96, 0.99])
_MOST_LEVELS = 1000


class Public(NamedTuple):
    """`places` has, for each numeric column, the score that stands for each of its bins."""

    schema: Schema
    places: list[Array | None]
    reading: Reading = Reading()


def from_sample(table: Table, choices: Choices) -> Public:
    schema, coded, reader = Schema.fit(table, choices)
    columns, places = list(schema.encoding.columns), list[Array | None]()
    for k, (column, (_, _, profile)) in enumerate(zip(columns, coded, strict=True)):
        if not (isinstance(column, Numbers) and isinstance(profile, Histogram)):
            places.append(None)
            continue
        counts, sums = profile.counts[:-1], profile.sums[:-1]
        if not counts.any():
            raise ValueError(f"{column.name!r} has no values in {table.name}; leave it out with --ignore")
        # Few bins, as each gets noise. A common value keeps its own, and so do those beyond all the sample.
        cuts = np.searchsorted(np.cumsum(counts), _SHARES * counts.sum())
        used, (heavy,) = np.flatnonzero(counts), np.nonzero(counts > 0.1 * counts.sum())
        cuts = np.unique(
            np.concatenate([cuts, heavy, heavy - 1, [used[0] - 1, used[-1]]]).clip(0, len(counts) - 2)
        )
        columns[k] = column = dataclasses.replace(column, edges=column.edges[cuts])
        joined, total = (np.add.reduceat(part, [0, *cuts + 1]) for part in (counts, sums))
        places.append(np.where(joined > 0, total / joined.clip(1), _middles(column)))
    orders = {order for order in reader.day_first if order is not None}
    reading = dataclasses.replace(table.reading, day_first=orders.pop() if len(orders) == 1 else None)
    return Public(dataclasses.replace(schema, encoding=Encoding(columns)), places, reading)


def _middles(column: Numbers) -> Array:
    bounds = np.clip([column.low, *column.edges, column.high], column.low, column.high)
    return (bounds[1:] / 2 + bounds[:-1] / 2 - column.centre) / column.scale


def from_declaration(declared: Any) -> Public:
    """From a dictionary, or a JSON file of one: for each column, {"min", "max"} or a list of categories."""
    with explained("the schema" if isinstance(declared, dict) else str(declared)):
        if not isinstance(declared, dict):
            declared = json.loads(Path(declared).read_bytes())
        if not isinstance(declared, dict) or not 0 < len(declared) <= MOST_COLUMNS:
            raise ValueError(
                'it must name each column, as in {"age": {"min": 0, "max": 110}, "sex": ["F", "M"]}'
            )
        columns = [_declared_column(" ".join(str(name).split()), fields) for name, fields in declared.items()]
    header = Header("the schema", [column.name for column in columns], len(columns))
    positions_by_key(header)
    places = [_middles(column) if isinstance(column, Numbers) else None for column in columns]
    return Public(Schema(header, Encoding(columns)), places)


def _declared_column(name: str, fields: Any) -> Column:
    if isinstance(fields, list) and 0 < len(fields) <= _MOST_LEVELS:
        # Spelled as a cell that holds them would be read.
        labels = as_labels(
            from_arrow(pa.array(["" if level is None else str(level) for level in fields]), ".")
        )
        return Categories(name, tuple(sorted({*labels.counts(), ""})), 1)
    if not isinstance(fields, dict) or set(fields) - {"unit"} != {"min", "max"}:
        raise ValueError(
            f'{name!r} must be {{"min": ..., "max": ...}}, or a list of up to {_MOST_LEVELS:,} categories'
        )
    kind = "date" if isinstance(fields["min"], str) else "number"
    try:
        ends = [fields["min"], fields["max"]]
        if kind == "date" and not all("-" in str(end)[4:] for end in ends):  # NumPy takes "100" for a year
            raise ValueError('write numbers without quotes, and dates like "2020-01-31"')
        low, high = np.array(ends, "datetime64[s]").astype(float) / 86400 if kind == "date" else ends
        low = options.number("min", low, low=-1e300)
        high = options.number("max", high, low=low, high=1e300, above=True)
    except (TypeError, ValueError) as error:
        raise ValueError(f"in {name!r}, {error}") from None
    # The scale is that of values spread evenly over the range.
    edges, unit = np.unique(np.linspace(low, high, _BINS + 1)[1:-1]), str(fields.get("unit", "")).strip()
    return Numbers(name, kind, (low + high) / 2, (high - low) / math.sqrt(12), low, high, True, edges, unit)
