"""The mean distance between pooled points, from which the default bandwidth and reg follow."""

import math

from smoothslice.arrays.namespace import Array, namespace, pick
from smoothslice.kernels import Kernels
from smoothslice.line.measures import Atoms, Measure, NeedsSorting, Streamed, per_row

_FEWEST_TO_STREAM = 2**14  # below this, sorting is faster than the fine cells


def mean_distance(x: Measure, y: Measure, tol: float) -> Array:
    """E|S - T| for independent S and T from the even mixture of x and y, for each row."""
    xp = namespace(x.beside)
    if not isinstance(x, Streamed):
        return _between_atoms(x.kernels, x.atoms(), y.sorted().atoms())
    if x.size + y.size < _FEWEST_TO_STREAM or x.scale == 0:
        raise NeedsSorting
    step = 1.5 * math.sqrt(tol) * x.scale
    sides, blur, heaviest = [], 0.0, 0.0
    for measure in (x, y):
        # Two atoms stand in for each cell. That is exact for pairs of points in different cells.
        index, moments = measure.spread(per_row(step, x)).cells
        mass = moments[:, :, 0]
        mean, square = (moments[:, :, k] / xp.clip(mass, min=1e-300) for k in (1, 2))
        deviation = xp.sqrt(xp.clip(square - mean**2, min=0.0))
        points = xp.concat([index + mean - deviation, index + mean + deviation], axis=1)
        sides.append(Atoms(step * points, xp.concat([mass, mass], axis=1) / 2))
        blur, heaviest = blur + step * xp.sum(mass * deviation, axis=1), heaviest + xp.max(mass, axis=1)
    distance = _between_atoms(x.kernels, *sides)
    if xp.any(blur * heaviest > 4 * tol * distance):
        raise NeedsSorting
    return distance


def _between_atoms(kernels: Kernels, x: Atoms, y: Atoms) -> Array:
    xp = namespace(x.points)
    points, order = kernels.sort(xp.concat([x.points, y.points], axis=1), True)
    level = kernels.levels(pick(xp.concat([x.weights, y.weights], axis=1), order) / 2)[:, 1:-1]
    return 2 * xp.vecdot(level * (1 - level), points[:, 1:] - points[:, :-1])
