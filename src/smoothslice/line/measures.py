"""The two forms in which a divergence meets the slices of a sample, and what it hands back."""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol, TypeAlias

from smoothslice.arrays.namespace import Array, as_float64, namespace, pick
from smoothslice.kernels import Kernels
from smoothslice.kernels.types import Cells, Projection


class Variation(NamedTuple):
    """A divergence's first variation phi, smoothed. Used also to say which of the two parts are needed.

    The gradient in a point is its weight times `slope`; that in a weight is `potential`, up to a constant.
    """

    slope: Any
    potential: Any

    def map(self, function: Callable[[Any], Any]) -> "Variation":
        return Variation(*(None if part is None else function(part) for part in self))


class Outcome(NamedTuple):
    value: Array  # (rows,)
    x: Variation
    y: Variation


class Binned(NamedTuple):
    cells: Cells
    evaluate: Callable[[Array], Any]  # takes a cubic for each cell (rows, K, 4) to the measure's points


class Atoms(NamedTuple):
    points: Array  # (rows, n), ascending
    weights: Array  # (rows, n), float64, each row of sum 1

    def of(self, rows: Array) -> "Atoms":
        return Atoms(self.points[rows], self.weights[rows])


class NeedsSorting(Exception):
    """The slices cannot be streamed, and must be held and sorted."""


class Sorted:
    """Slices held in ascending order. Variations are arrays in that order."""

    def __init__(
        self, kernels: Kernels, points: Array, weights: Array | None, needs: Variation, first_row: int = 0
    ) -> None:
        self.kernels, self.points, self.needs, self.first_row = kernels, points, needs, first_row
        self.rows, self.size = points.shape
        self.uniform = weights is None
        self._weights = weights
        self.beside = points

    @property
    def weights(self) -> Array:
        if self._weights is not None:
            return self._weights
        xp = namespace(self.points)
        one_row = xp.full(self.size, 1 / self.size, dtype=xp.float64, device=self.points.device)
        return xp.broadcast_to(one_row, self.points.shape)

    def sorted(self) -> "Sorted":
        return self

    def atoms(self) -> Atoms:
        return Atoms(as_float64(self.points), self.weights)

    def spread(self, step: Array) -> Binned:
        xp = namespace(self.points)
        position = self.points * (1 / step[:, None])
        index = xp.floor(position)
        place = position - index
        label, ends = self.kernels.runs(index)
        moments = self.kernels.accumulate(label, place, self.weights, ends.shape[1])
        return Binned(
            Cells(pick(index, ends - 1), moments), lambda cubics: self.kernels.evaluate(label, place, cubics)
        )


class Streamed:
    """Slices computed block by block and never held. Variations are functions of a block of points."""

    def __init__(
        self, kernels: Kernels, projection: Projection, scale: float, needs: Variation, first_row: int = 0
    ) -> None:
        """`scale` is a rough width of the slices, outliers and gaps aside. It affects only the speed."""
        self.kernels, self.projection, self.scale, self.needs = kernels, projection, scale, needs
        self.rows, self.size = projection.rows, projection.size
        self.beside, self.first_row = projection.directions, first_row

    def sorted(self) -> Sorted:
        raise NeedsSorting

    def spread(self, step: Array) -> Binned:
        expected = self.scale and 7 * self.scale / float(namespace(step).min(step))
        cells = self.kernels.spread(self.projection, step, expected) if expected < self.size + 128 else None
        if cells is None:
            raise NeedsSorting
        return Binned(cells, lambda cubics: self.kernels.gather(self.projection, step, cells, cubics))


Measure: TypeAlias = Sorted | Streamed


class Divergence(Protocol):
    @property
    def cost(self) -> float:
        """Roughly the nanoseconds that a sorted point takes, for sharing out the work."""

    def __call__(self, x: Measure, y: Measure) -> Outcome: ...


def per_row(value: float, measure: Measure) -> Array:
    xp = namespace(measure.beside)
    return xp.full(measure.rows, value, dtype=xp.float64, device=measure.beside.device)


def joint_needs(x: Measure, y: Measure) -> Variation:
    return Variation(x.needs.slope or y.needs.slope, x.needs.potential or y.needs.potential)
