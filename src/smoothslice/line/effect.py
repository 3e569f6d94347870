"""How much a small sigma can change W_p^p and its gradient, judged from the unsmoothed matching.

Smoothing moves each quantile by about sigma, but keeps the mean of every cluster of atoms. So it matters
only where the cost's slope varies: among atoms within a few sigma of each other, or inside a split atom.
"""

import math
from typing import NamedTuple

from smoothslice.arrays.namespace import Array, namespace
from smoothslice.line import monotone
from smoothslice.line.measures import Outcome, Sorted


class Effect(NamedTuple):
    """Relative sizes, for the sum over rows or for the worst of them."""

    shift: float  # of the change in the value, if a whole measure moved by sigma
    value: float  # of the change in the value
    mixing: float  # of the change in the gradient
    roughness: float  # of the gradient's variation from one atom to the next


def smoothing_effect(
    x: Sorted, y: Sorted, plain: Outcome, sigma: float, p: float, *, each: bool
) -> Effect | None:
    """None if sigma is not small beside the distance. With `each`, every row must be right on its own."""
    xp = namespace(plain.value)
    value = xp.where(plain.value > 0, plain.value, math.inf)  # equal measures stay equal
    distance = value ** (1 / p)
    shift = p * sigma / distance
    if float(xp.max(shift)) > 1:
        return None
    sums: Array = sum(
        side.kernels.neighbour_changes(side.points, side.weights, slope, sigma)
        for side, slope in ((x, plain.x.slope), (y, plain.y.slope))
    )
    mixed, size, mixed_squares, step_squares = (sums[:, k] for k in range(4))
    splitting: Array = 0.0
    if not monotone.by_rank(x, y):
        heaviest = max(float(xp.max(side.weights[0] if side.uniform else side.weights)) for side in (x, y))
        extent = sum(side.points[:, -1] / 2 - side.points[:, 0] / 2 for side in (x, y))
        splitting = xp.clip(heaviest * extent / distance, max=2.0)
    change = xp.minimum(2 * shift, 0.6 * sigma * mixed / value + max(1, p - 1) * shift * splitting)

    def overall(relative: Array, shares: Array) -> float:
        return float(xp.max(relative) if each else relative @ shares / (xp.sum(shares) + 1e-300))

    return Effect(
        overall(shift, plain.value),
        overall(change, plain.value),
        math.sqrt(overall(mixed_squares / (size + 1e-300), size)),
        math.sqrt(overall((xp.sqrt(step_squares / (size + 1e-300)) + splitting) ** 2, size)),
    )
