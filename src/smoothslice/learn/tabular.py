"""Domain adaptation from one table file to another. Columns are encoded by what the source holds alone."""

import csv
import dataclasses
import re
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from smoothslice.arrays.namespace import Array
from smoothslice.files import container
from smoothslice.files.atomic import replacing
from smoothslice.tables.align import Header, Note, key, select
from smoothslice.tables.api import load
from smoothslice.tables.private import TableRelease
from smoothslice.tables.public import from_sample
from smoothslice.tables.releasing import private_reader
from smoothslice.tables.saved import SavedTable
from smoothslice.tables.schema import Schema
from smoothslice.tables.selection import Choices
from smoothslice.tables.sources import open_table
from smoothslice.tables.table import Reading, Table
from smoothslice.tables.variables import as_labels, stray_note

_FORMULA = re.compile(r"\s*([=@]|[-+](?![\d.]+\Z))")  # what a spreadsheet would run


def read_labels(table: Table, label: str) -> tuple[int, Array]:
    """The label's column, and its cells as they are written."""
    names = [table.label(k) for k in range(table.width)]
    chosen = select(names, [label], "--label")
    places = [k for k, name in enumerate(names) if key(name) in chosen]
    if len(places) != 1:
        raise ValueError(f"--label must name one column, and {label!r} names {len(places)}")
    table.verbatim = {places[0]}
    levels, codes = as_labels(next(table.read(places)))
    labels = np.array(levels)[codes]
    if missing := np.flatnonzero(labels == "").tolist():
        raise ValueError(
            f"{names[places[0]]!r} has {len(missing):,} missing labels in {table.name}, the first in row "
            f"{missing[0] + 1:,} of the data; drop those rows, or rename a class that is called NA or ?"
        )
    if (labels == labels[0]).all():
        raise ValueError(
            f"{names[places[0]]!r} has a single class, {str(labels[0])!r}; a classifier needs two"
        )
    return places[0], labels


class Domains(NamedTuple):
    x_source: Array
    y_source: Array
    x_target: Any  # rows, a sketch or a release
    x_asked: Array  # the rows to label
    notes: list[Note]


def read_domains(
    source: Path,
    target: Path,
    asked: Path | None,
    label: str,
    choices: Choices,
    reading: Reading,
    *,
    private: bool,
) -> Domains:
    table = open_table(source, "source", reading)
    if private and target.exists() and source.samefile(target):
        raise ValueError("the target is the source, whose rows private training does not protect")
    place, labels = read_labels(table, label)
    table.verbatim = set()
    # Opening a table guesses its layout from its rows, which private rows must have no say in.
    saved = load(target) if container.is_ours(target) else None
    if saved is None:
        public = from_sample(
            table, dataclasses.replace(choices, ignore=(*choices.ignore, table.label(place)))
        )
        schema, notes = public.schema, list(public.schema.notes)
    elif isinstance(saved, SavedTable):
        choices.require_none()
        schema, notes = saved.schema, []
        if any(key(column.name) == key(table.label(place)) for column in schema.encoding.columns):
            raise ValueError(f"{target} includes the label {label!r}; make it with --ignore for that column")
        if asked is None:
            raise ValueError(f"{target} has no rows to label; name a table of them with --predict")
    else:
        raise ValueError(
            f"{target} is of a plain array; make it with `smoothslice release`, or use DomainAdapter"
        )

    schema.header.name = str(source if saved is None else target)

    def rows(table: Table, labelled: bool = False) -> Array:
        header, table.keeps_empty_rows = schema.header, not labelled
        said = notes if labelled or not private else []  # the table to label may be the private one
        if table.width == header.width - 1 and None in (table.names, header.names):  # it lacks the label
            kept = [header.label(k) for k in range(header.width) if k != place]
            header, table.names = Header(header.name, kept, len(kept)), None
        reader = Schema(header, schema.encoding).reader(table)[0]
        cells = reader.typed(list(table.read(reader.positions)))
        for column, own in zip(schema.encoding.columns, cells, strict=True):
            if column.kind != "category" and own.codes is not None:
                count, words = int(own.word_counts().sum()), own.words[:9].to_pylist()
                said.append(stray_note(column.name, f"{column.kind}s", table.name, count, words))
        said.extend(remark for remark in table.remarks if remark not in said)
        return schema.encoding.dense(reader.codes(cells))

    if saved is not None:
        x_target = saved.release if isinstance(saved, TableRelease) else vars(saved)["sketch"]
    elif private:
        if table.names is None and place != table.width - 1:
            raise ValueError("without a header, private training needs the label to be the last column")
        reader = private_reader(target, public, reading)
        reader.table.keeps_empty_rows = True
        blocks = [schema.encoding.dense(reader.codes(batch)) for batch in reader.batches()]
        x_target = np.concatenate([np.zeros((0, schema.encoding.width)), *blocks])
    else:
        x_target = rows(open_table(target, "target", reading))
    x_asked = x_target if asked is None else rows(open_table(asked, "predict", reading))
    return Domains(rows(table, labelled=True), labels, x_target, x_asked, notes)


def write_predictions(path: Path, classes: Array, probabilities: Array) -> None:
    """A line for each row: its number from 1, its likeliest class, and the probability of each class."""
    texts = [f"'{name}" if _FORMULA.match(name) else name for name in classes.tolist()]
    with replacing(path) as draft, draft.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC)
        writer.writerow(["row", "prediction", *(f"probability of {name}" for name in classes)])
        for number, row in enumerate(probabilities, start=1):
            writer.writerow([number, texts[row.argmax()], *row.round(6).tolist()])
