"""An encoding that is fixed before the rows are read, with the columns of the table that it is for."""

import dataclasses
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from smoothslice.arrays import options
from smoothslice.arrays.namespace import Array
from smoothslice.files.container import Contents
from smoothslice.progress import Report, silent
from smoothslice.tables.align import Header, Note, key, listed, match_columns
from smoothslice.tables.cells import EITHER_MARK, Cells
from smoothslice.tables.columns import Categories, Column, Numbers
from smoothslice.tables.encoding import Encoding
from smoothslice.tables.pair import Coded, encode
from smoothslice.tables.selection import Choices, Selection
from smoothslice.tables.table import MOST_COLUMNS, Table, explained
from smoothslice.tables.variables import as_days, as_labels, in_unit


@dataclasses.dataclass(frozen=True, eq=False)
class Schema:
    header: Header
    encoding: Encoding
    notes: Sequence[Note] = ()  # on what was left out

    @staticmethod
    def fit(
        table: Table, choices: Choices, report: Report = silent
    ) -> tuple["Schema", list[Coded], "Reader"]:
        """To a sample of the table's rows, which is returned too, with a reader for all of them."""
        selection = Selection([table], choices)
        columns, coded, orders = [], [], []
        for variable in selection.variables([table.sample(selection.places(0), report)]):
            column, (own,) = encode(variable, open_ended=True)
            columns.append(column)
            coded.append(own)
            orders.append(variable.day_first[0])
        notes = [note for note in selection.notes() if not note.warns]
        schema = Schema(Header("the saved table", table.names, table.width), Encoding(columns), notes)
        return schema, coded, schema.reader(table)[0]._replace(day_first=orders)

    def reader(self, table: Table) -> tuple["Reader", list[Note]]:
        """Raises ValueError if the table lacks a column."""
        # Names that repeat were settled when the schema was made.
        known = {key(self.header.label(k)) for k in range(self.header.width)}
        positions, notes = match_columns(self.header, table, known)
        places = {key(self.header.label(ours)): theirs for ours, theirs in positions.values()}
        if absent := [column.name for column in self.encoding.columns if key(column.name) not in places]:
            raise ValueError(f"{table.name} lacks {listed(absent)}, which {self.header.name} has")
        found = [places[key(column.name)] for column in self.encoding.columns]
        columns = zip(found, self.encoding.columns, strict=True)
        table.verbatim = {k for k, column in columns if isinstance(column, Categories) and column.verbatim}
        return Reader(table, found, self.encoding, [table.reading.day_first] * len(found)), notes

    def require_like(self, other: "Schema") -> None:
        (ours, our_arrays), (theirs, their_arrays) = self.stored(), other.stored()
        if ours["columns"] != theirs["columns"] or not np.array_equal(
            our_arrays["edges"], their_arrays["edges"]
        ):
            raise ValueError(
                "the two files encode their tables differently; make the second with --like the first"
            )

    def stored(self) -> tuple[dict[str, Any], dict[str, Array]]:
        columns = self.encoding.columns
        settings = {
            "names": self.header.names,
            "width": self.header.width,
            "columns": list(map(_stored_column, columns)),
            "notes": [note.text for note in self.notes],
        }
        # The leading 0 keeps the array from being empty.
        edges = [np.zeros(1), *(column.edges for column in columns if isinstance(column, Numbers))]
        return settings, {"edges": np.concatenate(edges)}

    @staticmethod
    def from_contents(contents: Contents) -> "Schema":
        settings, edges = contents.settings["schema"], contents.array("edges", None)[1:].astype(float)
        columns: list[Column] = []
        for fields in settings["columns"]:
            if fields["kind"] == "category":
                columns.append(_read_categories(fields))
            else:
                own, edges = np.split(edges, [options.count("edges", fields["edges"])])
                columns.append(_read_numbers(fields, own))
        names, width = settings["names"], options.count("width", settings["width"])
        names = None if names is None else list(map(_text, names))
        if not columns or width > MOST_COLUMNS or (names is not None and len(names) != width):
            raise ValueError("its columns are damaged")
        notes = [Note(_text(text)) for text in settings["notes"]]
        return Schema(Header("the saved table", names, width), Encoding(columns), notes)


def _stored_column(column: Column) -> dict[str, Any]:
    fields = {field.name: getattr(column, field.name) for field in dataclasses.fields(column)}
    return fields | {"edges": len(column.edges)} if isinstance(column, Numbers) else fields


def _text(value: Any) -> str:
    if not isinstance(value, str):
        raise TypeError(f"{type(value).__name__} in the place of text")
    return value


def _read_categories(fields: dict[str, Any]) -> Categories:
    buckets = int(options.number("buckets", fields["buckets"], low=1, high=256))
    levels = tuple(map(_text, fields["levels"]))
    return Categories(_text(fields["name"]), levels, buckets, fields["verbatim"] is True)


def _read_numbers(fields: dict[str, Any], edges: Array) -> Numbers:
    centre, low = (options.number(name, fields[name], low=-1e307, high=1e307) for name in ("centre", "low"))
    high = options.number("high", fields["high"], low=low, high=1e307, above=True)
    scale = options.number("scale", fields["scale"], low=(high - low) * 1e-12, above=True)
    whole = len(edges) == fields["edges"] <= 60_000 and (np.diff(edges) > 0).all()
    if not whole or not low <= centre <= high:
        raise ValueError("its columns are damaged")
    kind = options.choice("kind", fields["kind"], ("number", "date"))
    unit = _text(fields.get("unit", ""))
    return Numbers(_text(fields["name"]), kind, centre, scale, low, high, True, edges, unit)


class Reader(NamedTuple):
    """A table's rows under a schema. It can be sent to another machine."""

    table: Table
    positions: list[int]
    encoding: Encoding
    day_first: list[bool | None]

    def typed(self, batch: list[Cells]) -> list[Cells]:
        """Dates and measures become numbers. Words that remain in such a column are strays."""
        reading = self.table.reading
        decimal = reading.decimal or (EITHER_MARK if reading.expected else None)  # private cells have no say
        with explained(self.table.name):
            for k, column in enumerate(self.encoding.columns):
                if column.kind == "date":
                    batch[k], self.day_first[k] = as_days(batch[k], self.day_first[k])
                elif isinstance(column, Numbers) and column.unit:
                    batch[k] = in_unit(batch[k], column.unit, decimal)
        return batch

    def batches(self, parts: Sequence[Any] | None = None) -> Iterator[list[Cells]]:
        return map(self.typed, self.table.batches(self.positions, parts))

    def codes(self, batch: list[Cells]) -> list[Array]:
        return [
            column.code(cells.numbers)[0] if isinstance(column, Numbers) else column.code(as_labels(cells))
            for column, cells in zip(self.encoding.columns, batch, strict=True)
        ]

    def matrix(self) -> Array:
        """All the rows, encoded."""
        return self.encoding.dense(self.codes(self.typed(list(self.table.read(self.positions)))))
