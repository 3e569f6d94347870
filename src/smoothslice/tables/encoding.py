"""All the columns' features, side by side."""

import dataclasses
import functools
import math
from collections.abc import Sequence

import numpy as np

from smoothslice.arrays.namespace import Array, split
from smoothslice.progress import Report, silent
from smoothslice.sliced.chunks import block_rows
from smoothslice.sliced.sketch import Sketch
from smoothslice.sliced.sketching import add_rows
from smoothslice.tables.columns import Column


@dataclasses.dataclass(frozen=True, eq=False)
class Encoding:
    """Its methods take what each column's `code` gave: scores, or slots."""

    columns: Sequence[Column]

    @functools.cached_property
    def starts(self) -> list[int]:
        return np.cumsum([0, *(column.width for column in self.columns)]).tolist()

    @property
    def width(self) -> int:
        return self.starts[-1]

    @property
    def gain(self) -> float:
        """Slices are stretched by this, so that a distance is per column however many features there are."""
        return math.sqrt(self.width / len(self.columns))

    def feature_names(self) -> list[str]:
        return [name for column in self.columns for name in column.feature_names()]

    def sparse(self, coded: Sequence[Array], rows: slice | Array = slice(None)) -> tuple[list[int], Array]:
        """The features that are not zero in all these rows, and their values times the gain."""
        features = {
            start + offset: values
            for column, start, codes in zip(self.columns, self.starts, coded, strict=False)
            for offset, values in column.expand(codes[rows]).items()
        }
        matrix = np.array(list(features.values()), float)
        if self.gain != 1:
            matrix *= self.gain
        return list(features), matrix.T

    def dense(self, coded: Sequence[Array], rows: slice | Array = slice(None)) -> Array:
        features, values = self.sparse(coded, rows)
        matrix = np.zeros((len(values), self.width))
        matrix[:, features] = values
        return matrix

    def add(self, total: Sketch, coded: Sequence[Array], report: Report = silent) -> Sketch:
        for rows in split(len(coded[0]), block_rows(self.width)):
            report("Measuring the distance", rows.start / len(coded[0]))
            features, values = self.sparse(coded, rows)
            total = add_rows(total, values, columns=features)
        return total
