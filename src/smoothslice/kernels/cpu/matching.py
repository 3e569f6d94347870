"""The monotone matching of two measures on the line, for the cost |s - t|**p."""

import numpy as np

from smoothslice.arrays.namespace import Array
from smoothslice.kernels.cpu.jit import add_moments, cost_and_slope, exact, fast, inline
from smoothslice.kernels.types import (
    EDGE_STENCIL,
    GAUSS_NODES,
    MASS_UNITS,
    NEGLIGIBLE_MASS,
    ROOT_STEPS,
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
def _correct_constants(weighted: Array, plain: Array) -> None:
    for cell in range(len(plain)):
        covered = plain[cell, 0]
        mean = weighted[cell, 0] / max(covered, 1e-300)
        for k in range(4):
            weighted[cell, k] -= mean * (plain[cell, k] - covered / (k + 1))
            plain[cell, k] = 0


@exact
def _match_lattices(
    x: Lattice, y: Lattice, step: float, p: float, x_moments: Array, y_moments: Array, x_rise: Array, y_rise: Array
) -> Array:
    (rows, n), m = x.mass.shape, y.mass.shape[1]
    value = np.empty(rows)
    s, t = np.zeros((7, n + 6)), np.zeros((7, m + 6))
    x_plain, y_plain = np.zeros((0 if x_moments is None else n, 4)), np.zeros((0 if x_moments is None else m, 4))
    for row in range(rows):
        _fill_quantiles(x.mass[row], s)
        _fill_quantiles(y.mass[row], t)
        s[_LEVEL, n + 1] = t[_LEVEL, m + 1] = 2.0  # a side that is used up never ends a segment
        x_position, y_position = x.position[row], y.position[row]
        if x_moments is not None:
            x_weighted, y_weighted = x_moments[row], y_moments[row]
        i = j = np.uint64(0)
        start = total = 0.0
        for _ in range(n + m):
            x_end, y_end = s[_LEVEL, i + _ONE], t[_LEVEL, j + _ONE]
            ends_x = x_end <= y_end
            end = x_end if ends_x else y_end
            x_last, y_last = (end - s[_LEVEL, i]) * s[_PER_MASS, i], (end - t[_LEVEL, j]) * t[_PER_MASS, j]
            x_first, y_first = (start - s[_LEVEL, i]) * s[_PER_MASS, i], (start - t[_LEVEL, j]) * t[_PER_MASS, j]
            if end - start > NEGLIGIBLE_MASS:
                offset = x_position[i] - y_position[j]
                x_span, y_span = x_last - x_first, y_last - y_first
                begin, length = 0.0, 1.0
                if p != 2:
                    first = offset + (_place(s, i, x_first) - _place(t, j, y_first))
                    last = offset + (_place(s, i, x_last) - _place(t, j, y_last))
                    if first * last < 0:
                        low, high = 0.0, 1.0
                        for _ in range(ROOT_STEPS):
                            length = low + (high - low) * first / (first - last)
                            gap = offset + (
                                _place(s, i, x_first + x_span * length) - _place(t, j, y_first + y_span * length)
                            )
                            if gap * first > 0:
                                low, first = length, gap
                            else:
                                high, last = length, gap
                for _ in range(1 + (length < 1)):
                    for node in range(2):
                        along = begin + length * (GAUSS_NODES[1] if node else GAUSS_NODES[0])
                        x_share, y_share = x_first + x_span * along, y_first + y_span * along
                        x_place, y_place = _place(s, i, x_share), _place(t, j, y_share)
                        cost, slope = cost_and_slope(step * (offset + (x_place - y_place)), p)
                        total += (end - start) * length * cost
                        if x_moments is not None:
                            x_weight = length / 2 * x_span * _rate(s, i, x_share)
                            y_weight = length / 2 * y_span * _rate(t, j, y_share)
                            add_moments(x_plain, i, x_place, x_weight)
                            add_moments(x_weighted, i, x_place, x_weight * slope)
                            add_moments(y_plain, j, y_place, y_weight)
                            add_moments(y_weighted, j, y_place, -y_weight * slope)
                    begin, length = length, 1 - length
            elif x_rise is not None:
                x_ends = _ends(s, x_position, i, x_first, 1.0 if ends_x else x_last)
                y_ends = _ends(t, y_position, j, y_first, y_last if ends_x else 1.0)
                x_rise[row, min(np.int64(i), n - 1)] += _rise(x_ends, y_ends[1], step, p)
                y_rise[row, min(np.int64(j), m - 1)] += _rise(y_ends, x_ends[1], step, p)
            start = end
            i += np.uint64(ends_x)
            j += np.uint64(not ends_x)
        value[row] = total / 2
        if x_moments is not None:
            _correct_constants(x_weighted, x_plain)
            _correct_constants(y_weighted, y_plain)
    return value


def match_lattices(
    x: Lattice, y: Lattice, step: float, p: float, with_slopes: bool, with_rises: bool
) -> tuple[Array, Matched | None, Matched | None]:
    moments = [np.zeros((*side.mass.shape, 4)) if with_slopes else None for side in (x, y)]
    rises = [np.zeros(side.mass.shape) if with_rises else None for side in (x, y)]
    value = _match_lattices(x, y, step, p, *moments, *rises)
    if not with_slopes:
        return value, None, None
    return value, Matched(moments[0], rises[0]), Matched(moments[1], rises[1])
