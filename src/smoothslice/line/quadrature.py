"""Two smoothed measures as weighted nodes, for a divergence that the user supplies."""

import functools
from typing import NamedTuple

from smoothslice.arrays.namespace import Array, as_float64, interleave, namespace, pad_rows
from smoothslice.kernels.portable.matching import Quantiles, align
from smoothslice.kernels.types import GAUSS_NODES, Cells
from smoothslice.line import monotone
from smoothslice.line.effect import smoothing_effect
from smoothslice.line.measures import Measure, Outcome, Sorted, Variation, per_row
from smoothslice.line.smoothing import SPLINE_ORDER, Smoothed, Spread
from smoothslice.line.wasserstein import fine_gaussian


def _spread(x: Sorted, y: Sorted, sigma: float, tol: float) -> tuple[Spread, int]:
    """The cells, and how many nodes each measure needs."""
    gaussian = fine_gaussian(tol, 2)
    spread = Spread(x, y, per_row(sigma / gaussian.resolution, x))
    return spread, len(GAUSS_NODES) * spread.length(gaussian)


class NodeCount(NamedTuple):
    """How many nodes `Nodes` needs, negated if smoothing moves the measures by next to nothing."""

    sigma: float
    tol: float
    cost: float = 20

    def __call__(self, x: Measure, y: Measure) -> Outcome:
        x, y = x.sorted(), y.sorted()
        count = per_row(_spread(x, y, self.sigma, self.tol)[1], x)
        effect = smoothing_effect(
            x, y, monotone.match(x, y, 2.0, with_slopes=True), self.sigma, 2.0, each=True
        )
        negligible = effect is not None and 0 < 2 * effect.shift <= self.tol and effect.mixing <= 5 * self.tol
        return Outcome(-count if negligible else count, Variation(None, None), Variation(None, None))


class Nodes(NamedTuple):
    """The "value" is (rows, 4, size): the nodes of x, those of y, and their weights, padded with no weight.

    Without smoothing the nodes are the sorted points. With it, both measures share a Gauss rule in the
    quantile level, so that matching by rank is as accurate as the built-in Wasserstein distance.
    The variations are those of sum(cotangent * value).
    """

    sigma: float
    tol: float
    size: int
    cotangent: Array | None
    cost: float = 50

    def __call__(self, x: Measure, y: Measure) -> Outcome:
        x, y = x.sorted(), y.sorted()
        cotangent = None if self.cotangent is None else as_float64(self.cotangent[x.first_row :][: x.rows])
        if self.sigma == 0:
            sides = [x, y]
            variations = (self._variation(cotangent, k, side.weights) for k, side in enumerate(sides))
            return Outcome(
                self._pack([side.points for side in sides], [side.weights for side in sides]), *variations
            )

        xp = namespace(x.points)
        gaussian = fine_gaussian(self.tol, 2)
        spread, count = _spread(x, y, self.sigma, self.tol)
        if count > self.size:
            raise ValueError(
                f"nodes={self.size} is too few for this sigma and these samples, which need {count}"
            )

        def stage(rows: slice, *cells: Cells) -> Outcome:
            sides = [Smoothed(x.kernels, gaussian, side, cell_masses=True) for side in cells]
            mass, *quantiles = align(sides[0].lattice, sides[1].lattice)
            weights = interleave([mass] * 2) / (2 * xp.sum(mass, axis=1, keepdims=True))
            places = [interleave([q.origin - 0.5 + q.at(node)[0] for node in GAUSS_NODES]) for q in quantiles]
            variations = (
                self._variation(None if cotangent is None else cotangent[rows], k, weights).map(
                    functools.partial(_smoothed, sides[k], quantiles[k], mass)
                )
                for k in range(2)
            )
            step = self.sigma / gaussian.resolution
            return Outcome(self._pack([step * place for place in places], [weights] * 2), *variations)

        return spread.compare(stage, count, cost=300)

    def _pack(self, points: list[Array], weights: list[Array]) -> Array:
        xp, first = namespace(points[0]), points[0]
        packed = xp.empty((first.shape[0], 4, self.size), dtype=first.dtype, device=first.device)
        for k, part in enumerate([*points, *weights]):
            packed[:, k] = pad_rows(part, self.size, repeat=k < 2)
        return packed

    @staticmethod
    def _variation(cotangent: Array | None, side: int, weights: Array) -> Variation:
        if cotangent is None:
            return Variation(None, None)
        xp = namespace(weights)
        used = cotangent[:, :, : weights.shape[1]]
        return Variation(
            xp.where(weights > 0, used[:, side] / weights, 0.0), xp.asarray(used[:, 2 + side], copy=True)
        )


def _smoothed(side: Smoothed, quantiles: Quantiles, mass: Array, values: Array) -> Array:
    """A function on the nodes, convolved with the Gaussian."""
    share = as_float64(mass > 0) / 2
    nodes = [(node, share, values[:, k::2]) for k, node in enumerate(GAUSS_NODES)]
    return side.cubics(quantiles.at_edges(nodes, side.lattice.mass.shape[1]), SPLINE_ORDER, staggered=True)
