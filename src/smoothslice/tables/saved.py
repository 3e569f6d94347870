"""What a table's sketch and its release have in common."""

import os
from typing import Any, NoReturn

from smoothslice.arrays.namespace import Array
from smoothslice.files import container
from smoothslice.tables.schema import Schema
from smoothslice.tables.sources import open_table
from smoothslice.tables.table import Reading


class SavedTable:
    schema: Schema

    def contents(self) -> container.Contents:
        raise NotImplementedError

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write it, whole or not at all, for `load` and `compare`."""
        container.write(path, self.contents())

    def encode(self, data: Any, **reading: Any) -> Array:
        """A table's rows as the array for which `.sketch` or `.release` stands in."""
        return self.schema.reader(open_table(data, "data", Reading.of(reading)))[0].matrix()

    def __array__(self, *arguments: Any, **settings: Any) -> NoReturn:
        raise TypeError("it is of a table; use `compare`, or its .sketch or .release with its .encode(table)")
