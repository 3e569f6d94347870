"""The one driver: project two samples, apply a divergence on the line, and pull its variation back."""

import itertools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from smoothslice.arrays.errors import require_memory
from smoothslice.arrays.namespace import Array, as_float64, namespace, split
from smoothslice.kernels import Kernels
from smoothslice.kernels.types import Projection
from smoothslice.line.measures import Divergence, NeedsSorting, Outcome, Sorted, Streamed, Variation
from smoothslice.sliced.survey import Survey

_FEWEST_DIRECTIONS = 64  # in a block: with fewer, reading the samples again costs more than sorting
_MOST_POINTS = 2**26


class Side(NamedTuple):
    """One sample, and the gradients being gathered for it; None where not wanted."""

    sample: Array
    weights: Array | None
    sample_gradient: Array | None
    weights_gradient: Array | None


class Noise(NamedTuple):
    sigma: float
    seed: Array

    def add_to(self, points: Array, kernels: Kernels, side: int, first_row: int) -> None:
        kernels.add_noise(points, self.seed, 1 + side, first_row, self.sigma)


class Driver:
    """Evaluates `divergence` on every slice, and adds the gradient of a weighted sum of them to the sides.

    The samples may be small stacks (items, n, d) that fit one block, if only their own gradients are wanted.
    """

    def __init__(
        self,
        kernels: Kernels,
        divergence: Divergence,
        sides: tuple[Side, Side],
        survey: Survey,
        directions_gradient: Array | None,
        noise: Noise | None,
    ) -> None:
        self.kernels, self.divergence, self.sides, self.survey = kernels, divergence, sides, survey
        self.directions_gradient, self.noise = directions_gradient, noise
        self.needs = [
            Variation(
                side.sample_gradient is not None or directions_gradient is not None,
                side.weights_gradient is not None,
            )
            for side in sides
        ]
        self.magnitude: Array = 0.0  # of a centred entry, known after a run in float32
        self.size = sides[0].sample.shape[-2] + sides[1].sample.shape[-2]

    def run(self, directions: Array, shares: Callable[[slice, Array], Array], streams: bool) -> Array:
        """The value on each direction. `shares(rows, values)` gives those rows' weights in the sum."""
        kernels = self.kernels
        held = max(kernels.BLOCK_POINTS // self.size, min(_FEWEST_DIRECTIONS, _MOST_POINTS // self.size))
        values = []
        for group in split(directions.shape[0], kernels.MAX_DIRECTIONS):
            if streams and kernels.STREAMS:
                try:
                    values.append(self._block(self._streamed, directions, group, shares))
                    continue
                except NeedsSorting:
                    streams = False
            require_memory(
                100.0 * self.size, f"sorting {self.size:,} rows", "use fewer rows or a larger sigma"
            )
            for rows in split(group, held):
                values.append(self._block(self._sorted, directions, rows, shares))
        return values[0] if len(values) == 1 else namespace(directions).concat(values)

    def _block(self, route: Callable[..., Outcome], directions: Array, rows: slice, shares: Any) -> Array:
        small = self.size * (rows.stop - rows.start) <= self.kernels.BLOCK_POINTS
        projections = [
            Projection(side.sample, side.weights, self.survey.centre, directions[rows], small and any(needs))
            for side, needs in zip(self.sides, self.needs, strict=True)
        ]
        value, *variations = route(projections, rows.start)
        if directions.dtype != value.dtype:
            self.magnitude = np.maximum(*(projection.magnitude() for projection in projections))
        if any(map(any, self.needs)):
            weights = shares(rows, value)
            for side, projection, variation in zip(self.sides, projections, variations, strict=True):
                self._pull_back(side, projection, variation, weights, rows)
        return value

    def _streamed(self, projections: list[Projection], first_row: int) -> Outcome:
        scale = self.survey.scale()
        return self.divergence(
            *(
                Streamed(self.kernels, p, scale, n, first_row)
                for p, n in zip(projections, self.needs, strict=True)
            )
        )

    def _sorted(self, projections: list[Projection], first_row: int) -> Outcome:
        kernels, xp = self.kernels, namespace(projections[0].sample)
        slices = [self._project(projection) for projection in projections]
        noise = self.noise
        if noise is not None and projections[0].sample.ndim > 2:  # the items of a batch share their draws
            for number, (projection, points) in enumerate(zip(projections, slices, strict=True)):
                stacked = projection.by_item(points)
                noise.add_to(draws := xp.zeros_like(stacked[0]), kernels, number, first_row)
                stacked += draws
            noise = None
        # A slope takes the place of the point that it belongs to.
        variations = [
            Variation(
                points if needs.slope else None,
                xp.empty_like(points, dtype=xp.float64) if needs.potential else None,
            )
            for points, needs in zip(slices, self.needs, strict=True)
        ]

        def in_order(number: int, rows: slice) -> tuple[Sorted, Array]:
            side, needs, points = self.sides[number], self.needs[number], slices[number][rows]
            if noise is not None:
                noise.add_to(points, kernels, number, first_row + rows.start)
            points, order = kernels.sort(
                points, any(needs) or side.weights is not None, side.sample.dtype == xp.float32
            )
            weights = None if side.weights is None else kernels.permute(side.weights, order)
            return Sorted(kernels, points, weights, needs, first_row + rows.start), order

        def compare(rows: slice) -> Array:
            # With a single slice, only the two sides can go in parallel.
            each = 2 * self.size if len(slices[0]) == 1 else 0
            sides = kernels.map_groups(
                lambda pair: [in_order(k, rows) for k in range(pair.start, pair.stop)], 2, each
            )
            (x, x_order), (y, y_order) = itertools.chain(*sides)
            value, *found = self.divergence(x, y)
            for parts, order, targets in zip(found, (x_order, y_order), variations, strict=True):
                for part, target in zip(parts, targets, strict=True):
                    if target is not None:
                        kernels.unsort(part, order, target[rows])
            return value

        cost = 12 if any(map(any, self.needs)) else 5
        value = xp.concat(
            kernels.map_rows(compare, slices[0].shape[0], self.size, cost + self.divergence.cost)
        )
        return Outcome(value, *(v.map(lambda whole: lambda block: whole[:, block]) for v in variations))

    def _project(self, projection: Projection) -> Array:
        directions = projection.directions
        xp = namespace(directions)
        slices = xp.empty(
            (projection.rows, projection.size), dtype=directions.dtype, device=directions.device
        )

        def fill(blocks: list[slice]) -> None:
            for block in blocks:
                projection.block(block, out=slices[:, block])

        self.kernels.map_points(fill, projection)
        return slices

    def _pull_back(
        self, side: Side, projection: Projection, variation: Variation, shares: Array, rows: slice
    ) -> None:
        if variation.slope is None and variation.potential is None:
            return
        xp = namespace(shares)
        dtype = projection.directions.dtype
        masses = projection.by_item(shares[:, None]) / (projection.size if side.weights is None else 1)
        scaled = xp.astype(masses * projection.directions, dtype)

        def pull(blocks: list[slice]) -> Array:
            turn: Array = 0.0
            for block in blocks:
                if variation.slope is not None:
                    slope = variation.slope(block)
                    if side.weights is not None:
                        slope = slope * xp.astype(side.weights[block], dtype)
                    if side.sample_gradient is not None:
                        side.sample_gradient[..., block, :] += projection.by_item(slope).mT @ scaled
                    if self.directions_gradient is not None:
                        turn = turn + masses * (slope @ projection.centred(block))
                if side.weights_gradient is not None:
                    side.weights_gradient[block] += shares @ as_float64(variation.potential(block))
            return turn

        turns = self.kernels.map_points(pull, projection)
        if self.directions_gradient is not None:
            self.directions_gradient[rows] += sum(turns)
