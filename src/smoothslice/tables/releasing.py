"""Everything about a table's release that is settled before a private row is read."""

import dataclasses
import math
import os
from typing import Any

import numpy as np

from smoothslice.arrays import options
from smoothslice.privacy.grid import Grid
from smoothslice.tables.align import Header, key
from smoothslice.tables.private import RADIUS, TableRelease
from smoothslice.tables.public import Public, from_declaration, from_sample
from smoothslice.tables.schema import Reader, Schema
from smoothslice.tables.selection import Choices
from smoothslice.tables.sketching import SIGMA, draw_directions
from smoothslice.tables.sources import is_path, open_table
from smoothslice.tables.table import Reading


def public_settings(
    data: Any, sample: Any, declared: Any, like: Any, choices: Choices, reading: Reading
) -> Public:
    if sum(source is not None for source in (sample, declared, like)) != 1:
        raise ValueError(
            "a release needs ranges and categories that are already public, since taking them from the "
            "private rows would leak those rows. Give exactly one of --public SAMPLE (a table that may be "
            "shown), --schema FILE, or --like RELEASE"
        )
    if sample is None:
        choices.require_none()
        return from_declaration(declared) if like is None else Public(like.schema, list(like.places))
    paths = is_path(data) and is_path(sample) and os.path.exists(data) and os.path.exists(sample)
    if sample is data or (paths and os.path.samefile(data, sample)):
        raise ValueError(
            "--public is the private table itself, whose ranges and categories would be published"
        )
    return from_sample(open_table(sample, "public", reading), choices)


def public_grid(schema: Schema, sigma: Any, directions: Any, rng: Any, like: TableRelease | None) -> Grid:
    if like is not None:
        like.release.require_settings(sigma, directions)
        return like.release.grid
    sigma = options.number("sigma", SIGMA if sigma is None else sigma, low=0.05, high=100)
    dim = schema.encoding.width
    if directions is None:
        directions = min(64, math.ceil(32 / dim) * dim)  # whole frames where they fit
    chosen = draw_directions(directions, dim, rng, orthogonal=True)
    return Grid(np.zeros(dim), RADIUS, sigma, chosen)


def private_reader(data: Any, public: Public, reading: Reading) -> Reader:
    schema = public.schema
    named = schema.header.names is not None and reading.header is not False
    headings = set(map(key, schema.header.names or ()))  # a column without one goes by its position
    names = [column.name for column in schema.encoding.columns if key(column.name) in headings]
    # What the rows would usually show is taken from the options, then the public sample, then a fixed rule.
    fixed = dataclasses.replace(
        reading,
        decimal=reading.decimal or public.reading.decimal,
        day_first=bool(public.reading.day_first if reading.day_first is None else reading.day_first),
        separator=reading.separator or public.reading.separator,
        expected=Header("", names if named else None, schema.header.width),
    )
    return schema.reader(open_table(data, "data", fixed))[0]
