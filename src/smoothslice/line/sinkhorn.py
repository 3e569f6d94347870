"""The Sinkhorn divergence OT(x, y) - OT(x, x) / 2 - OT(y, y) / 2 between two Gaussian-smoothed measures."""

import math
from typing import NamedTuple

from smoothslice.arrays.errors import ConvergenceError, TooLargeError, require_memory
from smoothslice.arrays.namespace import Array, join_rows, namespace, pad_rows
from smoothslice.kernels import Kernels
from smoothslice.kernels.types import Cells
from smoothslice.line import monotone
from smoothslice.line.condense import Condensed
from smoothslice.line.entropic import Cost, Errors, solve
from smoothslice.line.measures import Atoms, Measure, Outcome, Sorted, Variation, joint_needs, per_row
from smoothslice.line.scale import mean_distance
from smoothslice.line.smoothing import Gaussian, Smoothed, Spread, reach_for

_DEFAULT_REG = 0.1  # times the cost of the mean distance
_MAX_REFINEMENTS = 30
_BANDED_FROM, _MOST_DENSE_NODES = 1.5, 12_000
_CELL_WIDTH = 0.45  # in blurs, at the default tol
_CROSSING_ERROR = 5e-3  # measured, for cells one blur wide


class Sinkhorn(NamedTuple):
    sigma: float
    tol: float
    reg: float | None
    p: float
    cost: float = 50

    def __call__(self, x: Measure, y: Measure) -> Outcome:
        xp = namespace(x.beside)
        if self.reg is None:
            distance = xp.hypot(
                mean_distance(x, y, self.tol / 4), per_row(2 * self.sigma / math.sqrt(math.pi), x)
            )
            reg = _DEFAULT_REG * xp.where(distance > 0, distance, 1.0) ** self.p
        else:
            reg = per_row(self.reg, x)
        blur = float(xp.min(self._blur(reg)))
        detail, size = self._detail(x, y, blur), min(x.size, y.size)
        if self.sigma <= max(0.1 * math.sqrt(self.tol) * detail, 0.01 * self.tol * blur):  # no difference
            return self._between_atoms(x.sorted(), y.sorted(), Cost(self.p, reg, xp.zeros_like(reg)), size)
        resolution = math.ceil(min(self._nodes_per_sigma(blur, detail, 14), 7 / self._fineness))
        step = self.sigma / resolution
        spread = Spread(x, y, per_row(step, x))
        # Opposite a gap, the potentials have a kink.
        nodes = self._nodes_per_sigma(blur, detail, 32 if spread.widest_gap() > 5 * resolution else 14)
        require_memory(1e4 * nodes, "so small a reg beside this sigma", "raise reg")
        gaussian = Gaussian(resolution, reach_for(self.tol), math.ceil(nodes / resolution - 1e-9))
        spacing = step / gaussian.stride
        cost = Cost(self.p, reg, per_row(_kink_correction(self.p) * spacing**self.p, x))
        needs = joint_needs(x, y)

        def stage(rows: slice, *cells: Cells) -> Outcome:
            sides = [Smoothed(x.kernels, gaussian, side) for side in cells]
            nodes = [
                Sorted(x.kernels, spacing * side.lattice.position, side.lattice.mass, needs) for side in sides
            ]
            value, *variations = self._between_atoms(nodes[0], nodes[1], cost.of(rows), size)
            return Outcome(value, *(v.map(side.cubics) for v, side in zip(variations, sides, strict=True)))

        return spread.compare(stage, spread.length(gaussian), cost=500)

    def _blur(self, reg: Array) -> Array:
        """How far the plan spreads an atom's mass."""
        return (reg / 2) ** (1 / self.p)

    @property
    def _fineness(self) -> float:
        """Node spacings, relative to those for the default tol."""
        return (min(self.tol, 1e-4) / 1e-4) ** (1 / 3)

    def _detail(self, x: Measure, y: Measure, blur: float) -> float:
        """The narrowest feature that the potentials can have. Unless p = 2, the cost has a kink."""
        if self.p != 2 or not isinstance(x, Sorted):
            return 0.0
        xp = namespace(x.points)
        extent = max(float(xp.max(side.points[:, -1] - side.points[:, 0])) for side in (x, y.sorted()))
        return blur**2 / max(extent, blur)

    def _nodes_per_sigma(self, blur: float, detail: float, at_kinks: float) -> float:
        """Enough to resolve the plan, and either the potentials' detail or their kinks."""
        fine = self._fineness
        spacing = max(self.sigma * fine / at_kinks, min(self.sigma, detail * fine))
        return self.sigma / min(spacing, blur * (fine**0.15 if self.p == 2 else 0.2 * fine**0.75))

    def _between_atoms(self, x: Sorted, y: Sorted, cost: Cost, size: int) -> Outcome:
        """`size` is that of the smaller sample, of which the atoms may be a smoothed image."""
        xp = namespace(x.points)
        kernels, needs = x.kernels, joint_needs(x, y)
        outcome = monotone.match(x, y, self.p)
        # Beside a far outlier reg changes nothing, and would be lost in the round-off of the costs.
        (rows,) = xp.nonzero((cost.reg > 1e-3 * self.tol * outcome.value) & (outcome.value > 0))
        if not rows.shape[0]:
            return outcome
        # Far above the costs, more reg changes less than its round-off does.
        extent = xp.maximum(x.points[:, -1], y.points[:, -1]) - xp.minimum(x.points[:, 0], y.points[:, 0])
        cost = cost._replace(reg=xp.minimum(cost.reg, extent**self.p / self.tol)).of(rows)
        width = _CELL_WIDTH * self._fineness**0.75 * self._blur(cost.reg)
        sides = [Condensed(kernels, side.atoms().of(rows), width) for side in (x, y)]
        for _ in range(_MAX_REFINEMENTS):
            value, at_probes = self._between_nodes(kernels, sides[0], sides[1], cost, size, any(needs))
            outcome.value[rows] = value
            if at_probes is None:
                return outcome
            fits = [side.interpolate(variation) for side, variation in zip(sides, at_probes, strict=True)]
            for side, fit, variation in zip(sides, fits, outcome[1:], strict=True):
                for cubics, target in zip(fit.cubics, variation, strict=True):
                    if target is not None:
                        target[rows] = side.at_atoms(cubics)

            # Cut the cells on which the potentials are not yet smooth, and solve those rows again.
            blur = self._blur(cost.reg)
            allowed = (4 * self.tol) ** 2 * (fits[0].size + fits[1].size) + 1e-24 * (cost.reg / blur) ** 2
            rough = xp.sum(fits[0].errors, axis=1) + xp.sum(fits[1].errors, axis=1) > allowed
            # Close samples differ by the few atoms that cross a cell's edge, so they need narrow cells.
            noise = xp.sqrt(cost.reg / (2 * size * xp.maximum(xp.abs(value), 1e-16 * cost.reg)))
            widest = blur * (self.tol / (_CROSSING_ERROR * noise)) ** 0.25
            (again,) = xp.nonzero(rough | (width > widest))
            if not again.shape[0] or all(side.exact for side in sides):
                return outcome
            rows, cost, width = (
                rows[again],
                cost.of(again),
                xp.where(width > widest, 0.85 * widest, width)[again],
            )
            marks = [fit.errors > allowed[:, None] / (4 * fit.errors.shape[1]) for fit in fits]
            sides = [side.refined(again, cells, width) for side, cells in zip(sides, marks, strict=True)]
        raise ConvergenceError(
            "the Sinkhorn potentials could not be resolved; raise reg or tol", outcome.value
        )

    def _between_nodes(
        self, kernels: Kernels, x: Condensed, y: Condensed, cost: Cost, size: int, with_variations: bool
    ) -> tuple[Array, tuple[Variation, Variation] | None]:
        """The divergence, and its variations at the probes. The three problems are solved as one batch."""
        xp = namespace(cost.reg)
        rows = cost.reg.shape[0]
        a, b = _same_length(x.nodes, y.nodes)
        if self.p < _BANDED_FROM and a.points.shape[1] > _MOST_DENSE_NODES:
            raise TooLargeError(
                f"for p below {_BANDED_FROM} the cost is quadratic, and these slices need "
                f"{a.points.shape[1]:,} nodes, past the limit of {_MOST_DENSE_NODES:,}; raise reg, tol or p"
            )
        sources, targets = join_rows([a, a, b]), join_rows([b, a, b])
        costs = Cost(self.p, *(xp.tile(part, (3,)) for part in cost[1:]))
        start = monotone.potential(kernels, b, a, self.p)
        start = xp.concat([start, xp.zeros_like(start), xp.zeros_like(start)])
        travel = kernels.match_atoms(a.points, b.points, a.weights, b.weights, 1.0, False)[0] + self._blur(
            cost.reg
        )

        def divergence(values: Array) -> Array:
            return values[:rows] - (values[rows : 2 * rows] + values[2 * rows :]) / 2

        def settled(errors: Errors) -> Array:
            # The gradient's relative error is about the square root of the value's.
            share = min(0.05 * self.tol, 9 * self.tol**2) if with_variations else 0.05 * self.tol
            gap = xp.tile(share * xp.abs(divergence(errors.value)), (3,))
            return (errors.gap <= gap) & (
                errors.displacement
                <= xp.tile(3 * self.tol * travel / (math.sqrt(size) if with_variations else 0.1), (3,))
            )

        g, f, values = solve(kernels, sources, targets, costs, start, settled)
        value = xp.clip(divergence(values), min=0.0 if self.p <= 2 else -math.inf)
        if not with_variations and x.exact and y.exact:
            return value, None

        def extend(probes: Atoms, nodes: Atoms, potential: Array) -> Variation:
            soft = cost.transform(kernels, probes, nodes, potential)
            return Variation(soft.slope, soft.potential)

        def variation(
            probes: Atoms, own: Atoms, own_potential: Array, other: Atoms, potential: Array
        ) -> Variation:
            across, within = extend(probes, other, potential), extend(probes, own, own_potential)
            return Variation(across.slope - within.slope, across.potential - within.potential)

        own = (g + f)[rows:] / 2  # each alone has a free constant on every isolated cluster
        return value, (
            variation(x.probes, a, own[:rows], b, g[:rows]),
            variation(y.probes, b, own[rows:], a, f[:rows]),
        )


def _same_length(*sides: Atoms) -> list[Atoms]:
    length = max(side.points.shape[1] for side in sides)
    return [
        Atoms(pad_rows(s.points, length, repeat=True), pad_rows(s.weights, length, repeat=False))
        for s in sides
    ]


def _kink_correction(p: float) -> float:
    """A cost for coincident nodes, in spacings**p, that cancels the lattice's error at the cost's kink."""
    if p % 2 == 0:
        return 0.0
    from scipy.special import zeta

    return -2 * float(zeta(-p))
