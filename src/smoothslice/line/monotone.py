"""Unregularised transport between atoms on the line."""

from smoothslice.arrays.namespace import Array, namespace, pick, running_sum
from smoothslice.kernels import Kernels
from smoothslice.kernels.types import NEGLIGIBLE_MASS
from smoothslice.line.measures import Atoms, Outcome, Sorted, Variation, joint_needs


def potential(kernels: Kernels, ours: Atoms, theirs: Atoms, p: float) -> Array:
    """The Kantorovich potential at our atoms.

    Where both measures step at the same level it is not unique, and this is the middle choice.
    """
    xp = namespace(ours.points)
    level = xp.clip(kernels.levels(ours.weights)[:, 1:-1], 2 * NEGLIGIBLE_MASS, 1 - 2 * NEGLIGIBLE_MASS)
    their_levels = kernels.levels(theirs.weights)
    rise: Array = 0.0
    for nudge in (-NEGLIGIBLE_MASS, NEGLIGIBLE_MASS):
        partner = pick(theirs.points, kernels.search(their_levels, level + nudge) - 1)
        rise = rise + (xp.abs(ours.points[:, 1:] - partner) ** p - xp.abs(ours.points[:, :-1] - partner) ** p)
    return running_sum(rise / 2)


def by_rank(x: Sorted, y: Sorted) -> bool:
    """Whether each atom goes whole to the atom of the same rank."""
    return x.uniform and y.uniform and x.size == y.size


def match(x: Sorted, y: Sorted, p: float, with_slopes: bool = False) -> Outcome:
    """W_p^p and its first variations."""
    weights = (None, None) if by_rank(x, y) else (x.weights, y.weights)
    with_slopes = with_slopes or joint_needs(x, y).slope
    value, x_slope, y_slope = x.kernels.match_atoms(x.points, y.points, *weights, p, with_slopes)

    def variation(ours: Sorted, theirs: Sorted, slope: Array) -> Variation:
        return Variation(
            slope,
            potential(x.kernels, ours.atoms(), theirs.atoms(), p) if ours.needs.potential else None,
        )

    return Outcome(value, variation(x, y, x_slope), variation(y, x, y_slope))
