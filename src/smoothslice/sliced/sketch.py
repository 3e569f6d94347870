"""A sample's slices, kept as moments in cells that can be added up."""

import dataclasses
import functools
import math
from typing import Any, Self

import numpy as np

from smoothslice.arrays import options
from smoothslice.arrays.namespace import Array, interleave
from smoothslice.files.container import Contents
from smoothslice.kernels.types import Cells
from smoothslice.line.condense import gauss_rule
from smoothslice.line.held import Holding
from smoothslice.line.wasserstein import fine_gaussian
from smoothslice.sliced.request import LEAST_TOL
from smoothslice.sliced.stand_in import StandIn

MOST_HALVINGS = 40
_FARTHEST_CELL = 2.0**44  # leaves digits for the place in a cell


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Sketch(StandIn):
    """A summary of a sample that stands in for it in the sliced divergences. It is not private.

    Sketches with the same directions and sigma add up to the sketch of all their rows.

    Attributes:
        count: The number of rows.
        weight: The sum of their weights.
    """

    sigma: float
    directions: Array
    tol: float
    width: float  # of the widest cells that serve `tol`
    halvings: int  # of that width, which a narrow sample needs for its default bandwidth
    cells: Cells
    count: int
    weight: float
    squared_weight: float

    @staticmethod
    def empty(sigma: float, directions: Array, tol: float) -> "Sketch":
        width = sigma / (2 * fine_gaussian(tol, 2).resolution) or 1.0
        cells = Cells(np.zeros((len(directions), 0)), np.zeros((len(directions), 0, 4)))
        return Sketch(sigma, directions, tol, width, MOST_HALVINGS, cells, 0, 0.0, 0.0)

    def emptied(self) -> "Sketch":
        return dataclasses.replace(Sketch.empty(self.sigma, self.directions, self.tol), width=self.width)

    @property
    def step(self) -> float:
        return math.ldexp(self.width, -self.halvings)

    def doublings_for(self, index: Array) -> int:
        """How often cells of our step must widen, for few enough to hold the ascending `index`.

        More rows can only need more, so the order in which rows are added does not matter.
        """
        from smoothslice.kernels.cpu.cells import distinct_cells

        farthest = max(1.0, -index[:, 0].min(), index[:, -1].max())
        low = min(self.halvings, max(0, math.ceil(math.log2(farthest / _FARTHEST_CELL))))
        high, most = self.halvings, 10 / math.sqrt(self.tol)
        while low < high and distinct_cells(index, 0.5**low) > most:
            middle = (low + high) // 2
            low, high = (middle + 1, high) if distinct_cells(index, 0.5**middle) > most else (low + 1, middle)
        return low

    def __add__(self, other: Any) -> "Sketch":
        from smoothslice.kernels.cpu.cells import merge_cells

        if not isinstance(other, Sketch):
            return NotImplemented
        self.require_like(other)
        if (self.width, self.tol) != (other.width, other.tol):
            raise ValueError(f"the sketches differ in tol, {self.tol:g} and {other.tol:g}; use like=")
        parts = [part for part in (self, other) if part.weight] or [self]
        halvings = min(part.halvings for part in parts)
        total = Sketch(
            self.sigma,
            self.directions,
            self.tol,
            self.width,
            halvings,
            merge_cells(*((part.cells, part.halvings - halvings) for part in parts)),
            self.count + other.count,
            self.weight + other.weight,
            self.squared_weight + other.squared_weight,
        )
        doublings = total.doublings_for(total.cells.index) if total.weight else 0
        return total.widened(doublings)

    def __radd__(self, other: Any) -> Self:
        return self if isinstance(other, int) and other == 0 else NotImplemented  # lets sum() start

    def widened(self, doublings: int) -> Self:
        from smoothslice.kernels.cpu.cells import merge_cells

        if not doublings:
            return self
        cells = merge_cells((self.cells, doublings))
        return dataclasses.replace(self, cells=cells, halvings=self.halvings - doublings)

    def __repr__(self) -> str:
        count, dim = self.directions.shape
        return f"<Sketch of {self.count:,} rows by {dim:,}: sigma {self.sigma:g}, {count:,} directions>"

    @functools.cached_property
    def packed(self) -> Array:
        """Two atoms for each cell, which have its four moments."""
        if not self.weight:
            raise ValueError("the sketch is empty: it has no rows of positive weight")
        places, masses = gauss_rule(self.cells.moments / self.weight)
        points = np.maximum.accumulate(interleave([self.cells.index + place for place in places]), axis=1)
        return np.hstack([self.step * points, np.maximum(interleave(masses), 0)])

    @property
    def holding(self) -> Holding:
        return Holding(self.squared_weight / self.weight / self.weight if self.weight else 1.0)

    def contents(self) -> Contents:
        names = ("sigma", "tol", "width", "halvings", "count", "weight", "squared_weight")
        arrays = {"directions": self.directions, **self.cells._asdict()}
        return Contents("sketch", {name: getattr(self, name) for name in names}, arrays)

    @staticmethod
    def from_contents(contents: Contents) -> "Sketch":
        settings, directions = contents.settings, stored_directions(contents)
        index = contents.array("index", len(directions), None).astype(float)
        moments = contents.array("moments", *index.shape, 4).astype(float)
        sigma, weight = (
            options.number(name, settings[name], low=0, above=True) for name in ("sigma", "weight")
        )
        if (
            settings["halvings"] not in range(MOST_HALVINGS + 1)
            or (np.diff(index) < 0).any()
            or (index != np.floor(index)).any()
            or (np.diff(moments, append=0) > 1e-9 * weight).any()
            or np.abs(moments[:, :, 0].sum(axis=1) - weight).max() > 1e-6 * weight
        ):
            raise ValueError("its cells are damaged")
        return Sketch(
            sigma,
            directions,
            options.number("tol", settings["tol"], low=LEAST_TOL, high=0.1),
            options.number("width", settings["width"], low=sigma / 1e4, high=sigma, above=True),
            int(settings["halvings"]),
            Cells(index, moments),
            options.count("count", settings["count"]),
            weight,
            options.number("squared_weight", settings["squared_weight"], low=0),
        )


def stored_directions(contents: Contents) -> Array:
    directions = contents.array("directions", None, None).astype(float)
    if np.abs(directions).max() > 1.1 or np.abs(np.linalg.norm(directions, axis=1) - 1).max() > 1e-9:
        raise ValueError("its directions are damaged")
    return directions
