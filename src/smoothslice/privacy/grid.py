"""The public grid on which rows are counted before the noise."""

import dataclasses
import math
from typing import Any

import numpy as np

from smoothslice.arrays import options
from smoothslice.arrays.errors import TooLargeError
from smoothslice.arrays.namespace import Array
from smoothslice.arrays.samples import check_finite
from smoothslice.kernels import kernels_for
from smoothslice.privacy.calibration import ROUND_UP
from smoothslice.privacy.guarantee import Neighbours
from smoothslice.sliced.chunks import blocks, on_host

UNIT = 2**16  # what a weight of 1 counts as
# The most that one point's squared weights can sum to, which they do on a node.
KAPPA = math.fsum(math.exp(-j * j) for j in range(-9, 10)) / (2 * math.pi)
_MARGIN_NODES = 4
_MOST_RADIUS = 200  # in sigmas


def check_center(center: Any, dim: int) -> Array:
    center = on_host("center", center).astype(float)
    if center.shape not in ((), (dim,)):
        raise ValueError(
            f"center must be a number, or one for each of the {dim} columns; its shape is {center.shape}"
        )
    check_finite("center", center := np.broadcast_to(center, dim).copy())
    return center


@dataclasses.dataclass(frozen=True, eq=False)
class Grid:
    """Half of the smoothing's variance is applied here, by Gaussian weights one step wide."""

    center: Array
    radius: float
    sigma: float
    directions: Array

    def __post_init__(self) -> None:
        options.number("sigma", self.sigma, low=1e-100, high=1e100)
        if np.abs(self.center).max() > 1e12 * self.sigma:
            raise ValueError("center is too large beside sigma for float64; subtract it from the rows first")
        if options.number("radius", self.radius, low=0, above=True) > _MOST_RADIUS * self.sigma:
            raise TooLargeError(
                f"radius may be at most {_MOST_RADIUS} times sigma; raise sigma, or lower radius"
            )

    @property
    def step(self) -> float:
        return self.sigma / math.sqrt(2)

    @property
    def half(self) -> int:
        """The nodes on either side of the centre."""
        return math.ceil(self.radius / self.step) + _MARGIN_NODES

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.directions), 2 * self.half + 1

    def sensitivity(self, neighbours: Neighbours) -> float:
        """In rows. Weights are not negative, so a replaced row moves the sums at most root 2 times as far."""
        return math.sqrt(len(self.directions) * KAPPA * (2 if neighbours == "replace" else 1)) * ROUND_UP

    def weights(self, positions: Array, half: int | None = None) -> Array:
        """(nodes, points), for points at these positions in steps from the centre."""
        nodes = np.arange(-(half or self.half), (half or self.half) + 1)
        return np.exp(-((nodes[:, None] - positions) ** 2) / 2) / math.sqrt(2 * math.pi)

    def count(self, data: Any) -> tuple[Array, int]:
        """The exact sums in UNITs, and the number of rows. Neither may be published."""
        from smoothslice.kernels.cpu.private import gaussian_counts

        sums, rows, axes = np.zeros(self.shape, np.int64), 0, np.ascontiguousarray(self.directions.T)
        for block in blocks(data):
            if block.shape[1] != len(axes):
                raise ValueError(f"x has {block.shape[1]} columns, but the directions have {len(axes)}")

            def task(part: slice, block: Array = block) -> Array:
                own = np.array(block[part], float, order="C")
                return gaussian_counts(
                    own, self.center, axes, float(self.radius), self.step, self.half, float(UNIT)
                )

            sums += sum(kernels_for(sums).map_groups(task, len(block), (30 + len(axes) / 4) * len(sums)))
            rows += len(block)
        return sums, rows
