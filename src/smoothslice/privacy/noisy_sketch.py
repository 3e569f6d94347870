"""The default private release: a smoothed grid of each slice, plus noise."""

import dataclasses
import functools
from typing import Any

import numpy as np

from smoothslice.arrays import options
from smoothslice.arrays.namespace import Array
from smoothslice.files.container import Contents
from smoothslice.line.held import Holding
from smoothslice.privacy import noise
from smoothslice.privacy.calibration import ROUND_UP, noise_multiplier
from smoothslice.privacy.grid import UNIT, Grid, check_center
from smoothslice.privacy.guarantee import Guarantee, Neighbours, check_neighbours
from smoothslice.privacy.ledger import Ledger, check_ledger
from smoothslice.privacy.recovery import atom_positions, fit_measures, unbiased_measures
from smoothslice.sliced.chunks import dask_blocks, is_dask, peek
from smoothslice.sliced.sketch import stored_directions
from smoothslice.sliced.sketching import sum_on_dask, unit_directions
from smoothslice.sliced.stand_in import StandIn

_KEPT = UNIT - 4.9  # of a row's weight on average, once each part is rounded down


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Release(StandIn):
    """A differentially private sketch. It stands in for a sample, and using it costs no further privacy.

    Attributes:
        guarantee: What was promised; `epsilon` and `delta` repeat its figures.
        tau: The standard deviation of the noise in each cell, in rows.
    """

    grid: Grid
    cells: Array  # int64, in UNITs
    tau: float
    guarantee: Guarantee
    public_count: int | None = None
    tol = 0.0

    sigma = property(lambda self: self.grid.sigma)
    directions = property(lambda self: self.grid.directions)
    center = property(lambda self: self.grid.center)
    radius = property(lambda self: self.grid.radius)
    epsilon = property(lambda self: self.guarantee.epsilon)
    delta = property(lambda self: self.guarantee.delta)

    @functools.cached_property
    def count(self) -> float:
        """The number of rows: estimated from the noisy cells, unless it is public."""
        return self.public_count or max(1.0, float(self.cells.sum(axis=1, dtype=float).mean()) / _KEPT)

    @property
    def shares(self) -> Array:
        return self.cells / (_KEPT * self.count)

    @functools.cached_property
    def packed(self) -> Array:
        grid, level = self.grid, self.tau / self.count
        points = (grid.directions @ grid.center)[:, None] + grid.step * atom_positions(grid)
        return np.hstack(
            [points, fit_measures(grid, self.shares, level), *unbiased_measures(grid, self.shares, level)]
        )

    @property
    def holding(self) -> Holding:
        return Holding(1 / self.count, float(self.grid.radius))

    def require_like(self, other: StandIn) -> None:
        super().require_like(other)
        if isinstance(other, Release) and (
            self.radius != other.radius or (self.center != other.center).any()
        ):
            raise ValueError("the releases differ in center or radius; make the second with like= the first")

    def __repr__(self) -> str:
        return f"<Release of about {self.count:,.0f} rows: {self.guarantee}>"

    def contents(self) -> Contents:
        settings = {"sigma": self.sigma, "radius": self.radius, "tau": self.tau, "count": self.public_count}
        arrays = {"directions": self.directions, "center": self.center, "cells": self.cells}
        return Contents("release", settings | self.guarantee._asdict(), arrays)

    @staticmethod
    def from_contents(contents: Contents) -> "Release":
        settings, directions = contents.settings, stored_directions(contents)
        center = contents.array("center", directions.shape[1]).astype(float)
        grid = Grid(center, settings["radius"], settings["sigma"], directions)
        return Release(
            grid,
            contents.array("cells", *grid.shape).astype(np.int64),
            options.number("tau", settings["tau"], low=0, high=noise.MOST_SCALE, above=True),
            Guarantee.from_settings(settings),
            None
            if settings["count"] is None
            else int(options.number("count", settings["count"], low=1, high=1e14)),
        )


def calibrate(epsilon: float, delta: float, neighbours: Neighbours) -> Guarantee:
    noise.sampler()
    mu = 1 / (noise_multiplier(epsilon, delta) * ROUND_UP**2)  # so that it fits a budget of this epsilon
    return Guarantee(float(epsilon), float(delta), mu, check_neighbours(neighbours))


def release(
    x: Any,
    *,
    epsilon: float,
    delta: float,
    center: Any = None,
    radius: float | None = None,
    sigma: float | None = None,
    directions: int | Array | None = None,
    rng: Any = None,
    ledger: Ledger | None = None,
    neighbours: Neighbours = "add/remove",
    like: Release | None = None,
) -> Release:
    """Publish a sample's smoothed slices with (epsilon, delta)-differential privacy.

    Every argument but `x` is published too, so none may be computed from `x`.

    Args:
        x: The private rows, in any form that `sketch` takes. NaN counts as the centre.
        epsilon: The privacy loss allowed.
        delta: The chance of a greater loss, which should be far below one over the number of rows.
        center: A public point near the rows: a number, or one for each column.
        radius: Projections are clamped to this distance from the centre.
        sigma: The smoothing. It sets the grid's step, and gives no privacy.
        directions: A count, 64 by default, or an (L, d) array.
        rng: Draws the directions only. The noise takes no seed.
        ledger: Is charged before any noise is drawn.
        neighbours: With "replace" the number of rows is public, and the noise is root 2 times as large.
        like: Another release, whose center, radius, sigma and directions to use.

    Raises:
        BudgetExceededError: If the ledger cannot pay.

    Examples:
        >>> from smoothslice import sliced_wasserstein
        >>> x = np.random.default_rng(0).normal(size=(50_000, 4))
        >>> published = release(x, epsilon=1, delta=1e-6, center=0, radius=10, sigma=1)
        >>> print(f"{sliced_wasserstein(published, x + 1):.1f}")
        1.0
    """
    guarantee, ledger = calibrate(epsilon, delta, neighbours), check_ledger(ledger)
    if like is not None:
        if not isinstance(like, Release):
            raise TypeError(f"like must be a release, not {type(like).__name__}")
        if any(given is not None for given in (center, radius, sigma, directions)):
            raise ValueError("like brings center, radius, sigma and directions; leave those out")
        grid = like.grid
    elif center is None or radius is None or sigma is None:
        raise TypeError("release needs a public center, radius and sigma, or like= another release")
    else:
        x, dim = peek(x)
        dim = dim or (getattr(directions, "shape", ()) or np.shape(center) or (1,))[-1]  # no rows is no error
        chosen = unit_directions(64 if directions is None else directions, dim, rng)
        radius = options.number("radius", radius, low=0, above=True)
        sigma = options.number("sigma", sigma, low=0, above=True)
        grid = Grid(check_center(center, dim), radius, sigma, chosen)
    if is_dask(x):
        totals = sum_on_dask(_count_flat, grid, [(part,) for part in dask_blocks(x).to_delayed()[:, 0]])
    else:
        totals = _count_flat(grid, x)
    tau = grid.sensitivity(neighbours) / guarantee.mu
    if ledger is not None:
        ledger.spend(guarantee, "release")
    cells = noise.add_noise(totals[:-1].reshape(grid.shape), UNIT * tau)
    public_count = int(totals[-1]) if neighbours == "replace" else 0
    return Release(grid, cells, tau, guarantee, public_count or None)


def _count_flat(grid: Grid, chunk: Any) -> Array:
    """The sums and then the number of rows, in one array so that chunks add up."""
    return np.append(*grid.count(chunk))
