"""The monotone matching of two measures on the line, for the cost |s - t|**p."""

import numpy as np

from smoothslice.arrays.namespace import Array
from smoothslice.kernels.cpu.jit import add_moments, cost_and_slope, exact, fast, inline
from smoothslice.kernels.types import (
    EDGE_STENCIL,
    GAUSS_NODES,
    MASS_UNITS,
    MIXING_REACH,
    NEGLIGIBLE_MASS,
    ROOT_STEPS,
    SPLINE,
    STEEPEST,
    Lattice,
    Matched,
)

_ONE = np.uint64(1)  # unsigned indices spare Numba's test for negative ones


@exact
def _fill_levels(mass: Array, out: Array) -> None:
    units = 0
    out[0] = 0
    for k in range(len(mass)):
        units += np.int64(np.rint(mass[k] * MASS_UNITS))
        out[k + 1] = units
    total = float(units)
    for k in range(len(mass) + 1):
        out[k] /= total


@exact
def levels(mass: Array) -> Array:
    result = np.empty((len(mass), mass.shape[1] + 1))
    for row in range(len(mass)):
        _fill_levels(mass[row], result[row])
    return result


@fast
def _match_ranks(s: Array, t: Array, p: float, s_slope: Array, t_slope: Array) -> Array:
    value = np.empty(len(s))
    for row in range(len(s)):
        left, right, total = s[row], t[row], 0.0
        if p == 2:  # apart, so that the loop vectorises
            for k in range(len(left)):
                gap = np.float64(left[k]) - right[k]
                total += gap * gap
                if s_slope is not None:
                    s_slope[row, k], t_slope[row, k] = 2 * gap, -2 * gap
        else:
            for k in range(len(left)):
                cost, slope = cost_and_slope(np.float64(left[k]) - right[k], p)
                total += cost
                if s_slope is not None:
                    s_slope[row, k], t_slope[row, k] = slope, -slope
        value[row] = total / len(left)
    return value


@exact
def _match_levels(s: Array, t: Array, a: Array, b: Array, p: float, s_slope: Array, t_slope: Array) -> Array:
    n, m = np.uint64(s.shape[1]), np.uint64(t.shape[1])
    value = np.empty(len(s))
    x_levels, y_levels = np.empty(s.shape[1] + 1), np.empty(t.shape[1] + 1)
    for row in range(len(s)):
        if row == 0 or a.strides[0]:
            _fill_levels(a[row], x_levels)
        if row == 0 or b.strides[0]:
            _fill_levels(b[row], y_levels)
        left, right = s[row], t[row]
        i = j = np.uint64(0)
        start = total = 0.0
        while i < n and j < m:
            x_end, y_end = x_levels[i + _ONE], y_levels[j + _ONE]
            end = min(x_end, y_end)
            if end - start > NEGLIGIBLE_MASS:
                cost, slope = cost_and_slope(np.float64(left[i]) - right[j], p)
                total += (end - start) * cost
                if s_slope is not None:
                    s_slope[row, i] += (end - start) * slope
                    t_slope[row, j] -= (end - start) * slope
            start = end
            i += np.uint64(x_end <= y_end)
            j += np.uint64(y_end <= x_end)
        value[row] = total
        if s_slope is not None:
            for k in range(s.shape[1]):
                s_slope[row, k] /= max(a[row, k], NEGLIGIBLE_MASS)
            for k in range(t.shape[1]):
                t_slope[row, k] /= max(b[row, k], NEGLIGIBLE_MASS)
    return value


def match_atoms(
    s: Array, t: Array, a: Array | None, b: Array | None, p: float, with_slopes: bool
) -> tuple[Array, Array | None, Array | None]:
    if a is None:
        slopes = (np.empty_like(s), np.empty_like(t)) if with_slopes else (None, None)
        return _match_ranks(s, t, p, *slopes), *slopes
    slopes = (np.zeros(s.shape), np.zeros(t.shape)) if with_slopes else (None, None)
    return _match_levels(s, t, a, b, p, *slopes), *slopes


@fast
def neighbour_changes(points: Array, weights: Array, slope: Array, sigma: float) -> Array:
    rows, size = points.shape
    sums = np.empty((rows, 4))
    farthest = np.empty(size, np.uint64)
    last = np.uint64(size - 1)
    for row in range(rows):
        at, w, slopes = points[row], weights[row], slope[row]
        i = j = np.uint64(0)
        while i < last:  # without branches, which would be mispredicted
            farthest[i] = max(j, i + _ONE)
            within = (j < last) & (at[min(j + _ONE, last)] <= at[i] + MIXING_REACH * sigma)
            i, j = i + np.uint64(not within), j + np.uint64(within)
        total = mixed_squares = step_squares = 0.0
        squares = (w[last] * slopes[last]) ** 2
        for k in range(size - 1):
            overlap = (8 * sigma / (8 * sigma + (np.float64(at[k + 1]) - at[k]))) ** 8
            mixed = max(w[k], w[farthest[k]]) * overlap * (slopes[farthest[k]] - slopes[k])
            total, mixed_squares = total + abs(mixed), mixed_squares + mixed**2
            squares += (w[k] * slopes[k]) ** 2
            step_squares += (w[k + 1] * (slopes[k + 1] - slopes[k])) ** 2
        sums[row, 0], sums[row, 1], sums[row, 2], sums[row, 3] = total, squares, mixed_squares, step_squares
    return sums


# The rows of a quantile table, each with one entry for each cell.
_LEVEL, _PER_MASS, _LINEAR, _SQUARE, _CUBE, _DENSITY, _PADDED = range(7)


@fast
def _fill_quantiles(mass: Array, table: Array) -> None:
    size = len(mass)
    _fill_levels(mass, table[_LEVEL])
    level, density, padded = table[_LEVEL], table[_DENSITY], table[_PADDED]
    for k in range(size):
        padded[k + 3] = mass[k]
    for k in range(size + 1):
        density[k] = (
            EDGE_STENCIL[0] * (padded[k + 2] + padded[k + 3])
            + EDGE_STENCIL[1] * (padded[k + 1] + padded[k + 4])
            + EDGE_STENCIL[2] * (padded[k] + padded[k + 5])
        )
    per_mass, linear, square, cube = table[_PER_MASS], table[_LINEAR], table[_SQUARE], table[_CUBE]
    for k in range(size):
        held = level[k + 1] - level[k]
        per_mass[k] = 1 / (held if held > 0 else 1.0)
    for k in range(size):
        floor = mass[k] / STEEPEST + 1e-300
        left = mass[k] / (density[k] if density[k] > floor else floor)
        right = mass[k] / (density[k + 1] if density[k + 1] > floor else floor)
        linear[k], square[k], cube[k] = left, 3 - 2 * left - right, left + right - 2


@inline
def _place(table: Array, cell: int, share: float) -> float:
    return share * (table[_LINEAR, cell] + share * (table[_SQUARE, cell] + share * table[_CUBE, cell]))


@inline
def _rate(table: Array, cell: int, share: float) -> float:
    return table[_LINEAR, cell] + share * (2 * table[_SQUARE, cell] + 3 * share * table[_CUBE, cell])


@exact
def _ends(table: Array, position: Array, cell: int, first: float, last: float) -> tuple[float, float, float]:
    """Where a segment starts, is half done and ends. An empty cell stretches across any gap."""
    if cell == len(position):
        return position[-1] + 1, position[-1] + 1, position[-1] + 1
    origin = position[cell]
    width = max(1.0, position[min(np.int64(cell) + 1, len(position) - 1)] - origin)
    return (
        origin + width * _place(table, cell, first),
        origin + width * _place(table, cell, (first + last) / 2),
        origin + width * _place(table, cell, last),
    )


@exact
def _rise(ends: tuple[float, float, float], partner: float, step: float, p: float) -> float:
    return cost_and_slope(step * (ends[2] - partner), p)[0] - cost_and_slope(step * (ends[0] - partner), p)[0]


@fast
def _to_edges(sums: Array, edges: Array) -> None:
    """From the moments of the slope (even entries of `sums`) and of 1 (odd entries), which are cleared."""
    size = len(edges)
    first = second = third = 0.0
    for cell in range(size):
        covered = sums[2 * cell + 1, 0]
        mean = sums[2 * cell, 0] / (covered + 1e-300)
        fourth = 0.0
        for k in range(4):
            moment = sums[2 * cell, k] - mean * (sums[2 * cell + 1, k] - covered / (k + 1))
            sums[2 * cell, k] = sums[2 * cell + 1, k] = 0
            first, second = first + moment * SPLINE[k, 0], second + moment * SPLINE[k, 1]
            third, fourth = third + moment * SPLINE[k, 2], fourth + moment * SPLINE[k, 3]
        edges[max(cell - 1, 0)] = first
        first, second, third = second, third, fourth
    edges[size - 1] = first


@inline
def _root(
    s: Array, i: int, x: tuple[float, float], t: Array, j: int, y: tuple[float, float], offset: float
) -> float:
    """Where on a segment the quantiles cross, or 1. x and y are each (first share, span)."""
    low, high, root = 0.0, 1.0, 1.0
    first = offset + (_place(s, i, x[0]) - _place(t, j, y[0]))
    last = offset + (_place(s, i, x[0] + x[1]) - _place(t, j, y[0] + y[1]))
    if first * last < 0:
        for _ in range(ROOT_STEPS):
            root = low + (high - low) * first / (first - last)
            gap = offset + (_place(s, i, x[0] + x[1] * root) - _place(t, j, y[0] + y[1] * root))
            if gap * first > 0:
                low, first = root, gap
            else:
                high, last = root, gap
    return root


@inline
def _add_node(
    sums: Array, table: Array, cell: int, share: float, place: float, span: float, slope: float
) -> None:
    weight = span * _rate(table, cell, share)
    add_moments(sums, cell + cell, place, weight * slope)
    add_moments(sums, cell + cell + _ONE, place, weight)


@exact
def _match_lattices(
    x_position: Array,
    x_mass: Array,
    y_position: Array,
    y_mass: Array,
    step: float,
    p: float,
    x_slope: Array,
    y_slope: Array,
    x_rise: Array,
    y_rise: Array,
) -> Array:
    """A p of None stands for 2, and compiles a shorter loop. Outputs with no rows are not wanted."""
    (rows, n), m = x_mass.shape, y_mass.shape[1]
    value = np.empty(rows)
    s, t = np.zeros((7, n + 6)), np.zeros((7, m + 6))
    with_x, with_y = len(x_slope) > 0, len(y_slope) > 0
    x_sums, y_sums = np.zeros((2 * n * with_x, 4)), np.zeros((2 * m * with_y, 4))
    power = 2.0 if p is None else p
    for row in range(rows):
        _fill_quantiles(x_mass[row], s)
        _fill_quantiles(y_mass[row], t)
        s[_LEVEL, n + 1] = t[_LEVEL, m + 1] = 2.0  # a side that is used up never ends a segment
        i = j = np.uint64(0)
        start = total = 0.0
        for _ in range(n + m):
            x_end, y_end = s[_LEVEL, i + _ONE], t[_LEVEL, j + _ONE]
            ends_x = x_end <= y_end
            end = x_end if ends_x else y_end
            mass = end - start
            x_first, x_span = (start - s[_LEVEL, i]) * s[_PER_MASS, i], mass * s[_PER_MASS, i]
            y_first, y_span = (start - t[_LEVEL, j]) * t[_PER_MASS, j], mass * t[_PER_MASS, j]
            if mass > NEGLIGIBLE_MASS:
                offset = x_position[row, i] - y_position[row, j]
                root = 1.0 if p is None else _root(s, i, (x_first, x_span), t, j, (y_first, y_span), offset)
                for node in range(4 if root < 1 else 2):
                    half = (root if node < 2 else 1 - root) / 2
                    along = (0.0 if node < 2 else root) + 2 * half * (
                        GAUSS_NODES[1] if node & 1 else GAUSS_NODES[0]
                    )
                    x_share, y_share = x_first + x_span * along, y_first + y_span * along
                    x_place, y_place = _place(s, i, x_share), _place(t, j, y_share)
                    cost, slope = cost_and_slope(step * (offset + (x_place - y_place)), power)
                    total += mass * half * cost
                    if with_x:
                        _add_node(x_sums, s, i, x_share, x_place, half * x_span, slope)
                    if with_y:
                        _add_node(y_sums, t, j, y_share, y_place, half * y_span, -slope)
            elif len(x_rise):
                x_ends = _ends(s, x_position[row], i, x_first, 1.0 if ends_x else x_first + x_span)
                y_ends = _ends(t, y_position[row], j, y_first, y_first + y_span if ends_x else 1.0)
                x_rise[row, min(np.int64(i), n - 1)] += _rise(x_ends, y_ends[1], step, power)
                y_rise[row, min(np.int64(j), m - 1)] += _rise(y_ends, x_ends[1], step, power)
            start = end
            i += np.uint64(ends_x)
            j += np.uint64(not ends_x)
        value[row] = total
        if with_x:
            _to_edges(x_sums, x_slope[row])
        if with_y:
            _to_edges(y_sums, y_slope[row])
    return value


def match_lattices(
    x: Lattice, y: Lattice, step: float, p: float, sides: tuple[bool, bool], with_rises: bool
) -> tuple[Array, Matched | None, Matched | None]:
    slopes = [
        np.empty(side.mass.shape if wanted else (0, 0)) for side, wanted in zip((x, y), sides, strict=True)
    ]
    rises = [np.zeros(side.mass.shape if with_rises else (0, 0)) for side in (x, y)]
    value = _match_lattices(*x, *y, step, None if p == 2 else p, *slopes, *rises)
    x_matched, y_matched = (
        Matched(slopes[k], rises[k] if with_rises else None) if sides[k] else None for k in (0, 1)
    )
    return value, x_matched, y_matched
