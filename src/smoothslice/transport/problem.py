"""Two weighted measures and their cost, checked and ready for the solver."""

import math
from typing import Any

from smoothslice.arrays.errors import ConvergenceError, require_memory
from smoothslice.arrays.job import Arrays, Wanted
from smoothslice.arrays.namespace import Array, namespace
from smoothslice.arrays.samples import check_finite, normalise_weights
from smoothslice.kernels import kernels_for
from smoothslice.transport import cloud
from smoothslice.transport.geometry import CostMatrix, Geometry
from smoothslice.transport.grid import Grid, coordinates
from smoothslice.transport.solver import Entropy, Solution

DEFAULT_REG = 0.05  # times the mean cost


class Problem:
    """The inputs are x, y and their weights. With no y, x is the cost matrix.

    With `rho` the weights are masses; otherwise they are normalised. With a `grid`, x and y are its cells.
    """

    def __init__(
        self,
        inputs: Arrays,
        p: float,
        reg: float | None = None,
        rho: float | None = None,
        grid: tuple[int, ...] | None = None,
        spacing: float = 1.0,
    ) -> None:
        x, y, x_weights, y_weights = self._inputs = inputs[:4]
        xp = self.xp = namespace(x)
        self.p, self.rho, self._reg, self._scale = p, rho, reg, math.nan
        shape = x.shape if y is None else (x.shape[0], y.shape[0])
        require_memory(
            400.0 * sum(shape), f"transport between {shape[0]:,} and {shape[1]:,} points", "use fewer"
        )
        # Small problems are as quick in float64.
        self._grid, self._spacing = grid, spacing
        self.single = not grid and x.dtype == xp.float32 and math.prod(shape) > 2**14
        for name, array in {"cost": x}.items() if y is None else {"x": x, "y": y}.items():
            low, high = float(array.min()), float(array.max())
            if not max(-low, high) < 1e300 ** (1 if y is None else 1 / max(p, 2)):
                check_finite(name, array)
                raise ValueError(
                    f"{name} has values too large for their costs to fit in float64; rescale them"
                )
        self._range = (low, high)
        self.shares, self._totals = [], []
        for name, weights, size in zip(
            ("the values of a", "the values of b") if grid else ("x_weights", "y_weights"),
            (x_weights, y_weights),
            shape,
            strict=True,
        ):
            share, total = normalise_weights(name, weights)
            self.shares.append(
                xp.full(size, 1 / size, dtype=xp.float64, device=x.device) if share is None else share
            )
            self._totals.append(total)
        self.a, self.b = (
            w if rho is None else w * total for w, total in zip(self.shares, self._totals, strict=True)
        )
        if grid:
            x = y = coordinates(grid, spacing, x)
        points: Arrays = (x, None, None) if y is None else cloud.centre(x, y)
        self.x, self.y, self.centre = points

    @property
    def scale(self) -> float:
        """The mean cost; for a matrix, above its least entry."""
        if math.isnan(self._scale):
            a, b = self.shares
            if self.y is None:
                self._scale = max(
                    0.0, float(a @ self.xp.vecdot(self.x, self.xp.astype(b, self.x.dtype))) - self._range[0]
                )
                # Huge entries usually forbid pairs, and say nothing of how hard the rest is.
                self._scale = min(self._scale, 1e6 * (self._reg or math.inf))
            else:
                self._scale = cloud.mean_cost(self.x, self.y, a, b, self.p, self.single)
        return self._scale

    @property
    def entropy(self) -> Entropy:
        return Entropy(self._reg or DEFAULT_REG * self.scale or 1.0, self.rho)

    def geometry(self, tol: float, pair: tuple[Array, Array] | None = None) -> Geometry:
        """One in which round-off stays below `tol`, between x and y or between another centred `pair`."""
        xp, reg = self.xp, self.entropy.reg
        # Far above the costs, reg multiplies the round-off of the kernel.
        single = self.single and tol >= 1e-5 and reg <= 10 * self.scale
        if self.y is None:
            return CostMatrix(
                self.x, xp.float32 if single and kernels_for(self.x).SINGLE_PRECISION else xp.float64
            )
        x, y = pair or (self.x, self.y)
        if self._grid and x.shape == y.shape and xp.max(xp.abs(x - y)) <= 1e-3 * self._spacing:
            return Grid(y, self._grid, self._spacing)
        return cloud.point_cloud(x, y, self.p, tol * reg, single)

    def gradients(self, wanted: Wanted, parts: list[Array], cotangent: Array | None) -> Arrays:
        """From `parts`, those in x, y and the weights that the solver saw."""
        xp, results = self.xp, []
        for k, (part, array) in enumerate(zip(parts, self._inputs, strict=True)):
            if wanted[k] and k >= 2 and self.rho is None:
                part = (part - part @ self.shares[k - 2]) / self._totals[k - 2]
            if wanted[k] and cotangent is not None:
                part = part * cotangent
            results.append(xp.astype(part, array.dtype, copy=False) if wanted[k] else None)
        return (*results, *[None] * (len(wanted) - len(results)))


def first_variation(
    geometry: Geometry, entropy: Entropy, weights: Array, other: tuple[Array, Array], with_slope: bool
) -> tuple[Array | None, Array]:
    """The entropic value's gradients in the sources and their weights, given the other (potential, weights).

    With `rho`, the second leaves out reg * (the other's mass - 1).
    """
    averages = geometry.average(entropy.bias(*other), 1 / entropy.reg, slope=with_slope)
    potential = entropy.potential(averages.log_sum)
    return entropy.marginal(potential, weights)[
        :, None
    ] * averages.slope if with_slope else None, entropy.gain(potential)


def failure(errors: Any, tol: float, partial: Any) -> ConvergenceError:
    return ConvergenceError(
        f"Sinkhorn stopped at a marginal error of {float(errors[-1]):.1e} after {len(errors):,} passes, "
        f"short of tol={tol:g}; raise reg, max_iter or tol",
        partial,
    )


def require_convergence(solution: Solution, tol: float) -> Solution:
    if not solution.converged:
        raise failure(solution.errors, tol, solution)
    return solution
