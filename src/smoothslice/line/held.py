"""Slices that are stored as weighted atoms, with no sample behind them."""

from typing import NamedTuple

from smoothslice.arrays.namespace import Array, as_float64, namespace
from smoothslice.kernels import Kernels
from smoothslice.line.measures import Divergence, Measure, Outcome, Sorted, Streamed, Variation


class Holding(NamedTuple):
    """What the atoms do not say about the sample that they stand for."""

    coincidence: float  # the chance that two draws are the same row
    radius: float = 0.0  # a release's slices were clamped this far from the middle of its atoms
    halved: bool = False  # whether its arrays come as two float32 terms side by side, for want of float64

    @property
    def parts(self) -> int:
        return 4 if self.radius else 2


class Held(Sorted):
    """`packed` has in each row the atoms and then their weights.

    A release adds two more parts: weights that may be negative but are unbiased, and the sums along
    each diagonal of their noise's covariance.
    """

    def __init__(self, kernels: Kernels, packed: Array, holding: Holding, first_row: int) -> None:
        xp = namespace(packed)
        parts = xp.reshape(as_float64(packed), (packed.shape[0], holding.parts, -1))
        points, weights, *self._noisy = (xp.asarray(parts[:, k], copy=True) for k in range(parts.shape[1]))
        weights = weights / xp.sum(weights, axis=1, keepdims=True)  # they may have come through float32
        super().__init__(kernels, points, weights, Variation(False, False), first_row)
        self.holding = holding

    def unbiased(self) -> Sorted:
        if not self._noisy:
            return self
        return Sorted(self.kernels, self.points, self._noisy[0], self.needs, self.first_row)

    def noise_energy(self, deviation: Array) -> Array:
        """What the noise adds on average to a quadratic form with the kernel exp(-r^2 / (4 deviation^2))."""
        if not self._noisy:
            return 0.0
        xp = namespace(self.points)
        lags = (self.points - self.points[:, :1]) / (2 * deviation[:, None])
        return xp.vecdot(self._noisy[1], xp.exp(-(lags**2)))

    def clamp(self, other: Sorted) -> Array:
        """Treat `other` as this one's sample was treated, and return which of its points did not move."""
        xp = namespace(self.points)
        middle, free = (self.points[:, :1] + self.points[:, -1:]) / 2, other.points
        other.points = xp.clip(free, middle - self.holding.radius, middle + self.holding.radius)
        return other.points == free


class WithHeld(NamedTuple):
    """A divergence that takes stored slices in place of either measure that it is called with."""

    divergence: Divergence
    stored: tuple[tuple[Array, Holding] | None, ...]
    cost: float

    def __call__(self, *given: Measure) -> Outcome:
        rows = slice(given[0].first_row, given[0].first_row + given[0].rows)
        sides = [
            side if stored is None else Held(side.kernels, stored[0][rows], stored[1], rows.start)
            for side, stored in zip(given, self.stored, strict=True)
        ]
        radii = [side.holding.radius if isinstance(side, Held) else 0.0 for side in sides]
        free: list[Array] = [None, None]
        for k, other in enumerate(reversed(sides)):
            if isinstance(other, Held) and radii[1 - k] and not radii[k]:
                free[k] = other.clamp(sides[k].sorted())
        # The first measure decides whether a divergence streams, and those that can are symmetric.
        turn = -1 if isinstance(sides[1], Streamed) else 1
        value, *variations = self.divergence(*sides[::turn])
        masked = (
            variation
            if mask is None or variation.slope is None
            else variation._replace(slope=variation.slope * mask)
            for variation, mask in zip(variations[::turn], free, strict=True)
        )
        return Outcome(value, *masked)
