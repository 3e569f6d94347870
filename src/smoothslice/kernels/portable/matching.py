"""The monotone matching of two measures on the line, for the cost |s - t|**p."""

from collections.abc import Callable
from typing import NamedTuple

from smoothslice.arrays.namespace import Array, as_float64, constant, namespace, pad_rows, pick, running_sum
from smoothslice.kernels.portable.basics import scatter_add, search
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


def _sign(values: Array) -> Array:
    return as_float64(values > 0) - as_float64(values < 0)  # the library's `sign` copies a NaN to the device


def _cost_slope(gap: Array, p: float) -> Array:
    return p * _sign(gap) * abs(gap) ** (p - 1)


def levels(mass: Array) -> Array:
    """The distribution function at the edges of the masses, from exactly 0 to exactly 1."""
    xp = namespace(mass)
    total = as_float64(running_sum(xp.astype(xp.round(mass * MASS_UNITS), xp.int64)))
    return total / total[:, -1:]


class _Segments(NamedTuple):
    """The stretches of [0, 1] on which neither quantile function changes cell."""

    start: Array
    end: Array
    x_cell: Array  # one past the last cell once x is used up
    y_cell: Array
    ends_x: Array  # whether x is the one to change cell at `end`


def _merge(x_levels: Array, y_levels: Array) -> _Segments:
    xp = namespace(x_levels)
    edges = xp.concat([x_levels[:, 1:], y_levels[:, 1:]], axis=1)
    order = xp.argsort(edges, axis=1, stable=True)
    end = pick(edges, order)
    ends_x = order < x_levels.shape[1] - 1
    x_cell, y_cell = (running_sum(xp.astype(ends, xp.int64))[:, :-1] for ends in (ends_x, ~ends_x))
    return _Segments(xp.concat([x_levels[:, :1], end[:, :-1]], axis=1), end, x_cell, y_cell, ends_x)


def match_atoms(
    s: Array, t: Array, a: Array | None, b: Array | None, p: float, with_slopes: bool
) -> tuple[Array, Array | None, Array | None]:
    """W_p^p between sorted atoms, and the mean of d cost / d atom over each atom's mass.

    The weights `a` and `b` are both None when they are uniform and the sizes agree.
    """
    xp = namespace(s)
    if a is None or b is None:
        gap = as_float64(s) - t
        slope = _cost_slope(gap, p) if with_slopes else None
        return xp.mean(xp.abs(gap) ** p, axis=1), slope, None if slope is None else -slope
    segments = _merge(levels(a), levels(b))
    i, j = xp.clip(segments.x_cell, max=s.shape[1] - 1), xp.clip(segments.y_cell, max=t.shape[1] - 1)
    mass = segments.end - segments.start
    gap = xp.where(mass > NEGLIGIBLE_MASS, as_float64(pick(s, i)) - pick(t, j), 0.0)
    value = xp.sum(mass * xp.abs(gap) ** p, axis=1)
    if not with_slopes:
        return value, None, None
    pull = mass * _cost_slope(gap, p)
    return (
        value,
        scatter_add(pull, i, s.shape[1]) / xp.clip(a, min=NEGLIGIBLE_MASS),
        scatter_add(-pull, j, t.shape[1]) / xp.clip(b, min=NEGLIGIBLE_MASS),
    )


def neighbour_changes(points: Array, weights: Array, slope: Array, sigma: float) -> Array:
    """Four sums over the sorted atoms, (rows, 4): of |mixed|, (weight * slope)**2, mixed**2 and step**2.

    `step` is the weighted change in slope to the next atom. `mixed` is that to the last atom within reach,
    times a bound on the chance that noise swaps an atom with the next.
    """
    xp = namespace(points)
    points = as_float64(points)
    following = xp.arange(1, points.shape[1], device=points.device)
    farthest = xp.maximum(search(points, points[:, :-1] + MIXING_REACH * sigma) - 1, following)
    heavier = xp.maximum(weights[:, :-1], pick(weights, farthest))
    overlap = (1 + (points[:, 1:] - points[:, :-1]) / (8 * sigma)) ** -8
    mixed = heavier * overlap * (pick(slope, farthest) - slope[:, :-1])
    step = weights[:, 1:] * (slope[:, 1:] - slope[:, :-1])
    return xp.stack(
        [xp.sum(term, axis=1) for term in (xp.abs(mixed), (weights * slope) ** 2, mixed**2, step**2)], axis=1
    )


class Quantiles:
    """One lattice's quantile function on each segment: a monotone cubic in the share of its cell's mass."""

    def __init__(self, lattice: Lattice, edges: Array, segments: _Segments, cell: Array, ends: Array) -> None:
        xp = namespace(edges)
        size = lattice.mass.shape[1]
        used_up = cell == size
        self.cell = cell = xp.clip(cell, max=size - 1)
        below = pick(edges, cell)
        held = pick(edges, cell + 1) - below
        held = xp.where(held > 0, held, 1.0)
        self.first = xp.where(used_up, 1.0, (segments.start - below) / held)
        self.last = xp.where(used_up | ends, 1.0, (segments.end - below) / held)

        zeros = xp.zeros((cell.shape[0], 3), dtype=xp.float64, device=cell.device)
        padded = xp.concat([zeros, lattice.mass, zeros], axis=1)
        density = sum(
            weight * (padded[:, 2 - k : size + 3 - k] + padded[:, 3 + k : size + 4 + k])
            for k, weight in enumerate(EDGE_STENCIL)
        )
        mass = pick(lattice.mass, cell)
        floor = mass / STEEPEST + 1e-300
        left, right = (mass / xp.maximum(pick(density, cell + side), floor) for side in (0, 1))
        self.cubic = (left, 3 - 2 * left - right, left + right - 2)
        self.origin = pick(lattice.position, cell)
        # An empty cell stretches to the next one, across any gap.
        following = pad_rows(lattice.position[:, 1:], size, repeat=True)
        self.width = xp.clip(pick(following, cell) - self.origin, min=1.0)

    def at(self, along: Array) -> tuple[Array, Array]:
        """The place in the cell at a fraction `along` each segment, and its derivative in that fraction."""
        linear, square, cube = self.cubic
        share = self.first + (self.last - self.first) * along
        rate = (linear + share * (2 * square + 3 * share * cube)) * (self.last - self.first)
        return share * (linear + share * (square + share * cube)), rate

    def at_edges(self, nodes: list[tuple[Array, Array, Array]], size: int) -> Array:
        """A function averaged under a B-spline at each cell's left edge.

        It is given at quadrature nodes, each as (fraction along the segment, weight, value).
        """
        xp = namespace(self.origin)
        plain: Array = 0.0
        weighted: Array = 0.0
        for along, weight, function in nodes:
            place, rate = self.at(along)
            powers = xp.stack([weight * rate * place**k for k in range(4)], axis=2)
            plain, weighted = plain + powers, weighted + function[:, :, None] * powers
        plain, weighted = scatter_add(plain, self.cell, size), scatter_add(weighted, self.cell, size)
        # Take out the rule's error on constants, which a long displacement would magnify.
        mean = weighted[:, :, :1] / xp.clip(plain[:, :, :1], min=1e-300)
        powers = xp.arange(1, 5, dtype=xp.float64, device=plain.device)
        shares = (weighted - mean * (plain - plain[:, :, :1] / powers)) @ constant(SPLINE, plain)
        edges = xp.zeros((plain.shape[0], size + 3), dtype=xp.float64, device=plain.device)
        for q in range(4):
            edges[:, q : q + size] += shares[:, :, q]
        return edges[:, 1:-2]


def align(x: Lattice, y: Lattice) -> tuple[Array, Quantiles, Quantiles]:
    """The mass of each segment (zero where negligible), and both quantile functions on it."""
    x_levels, y_levels = levels(x.mass), levels(y.mass)
    segments = _merge(x_levels, y_levels)
    mass = segments.end - segments.start
    return (
        namespace(mass).where(mass > NEGLIGIBLE_MASS, mass, 0.0),
        Quantiles(x, x_levels, segments, segments.x_cell, segments.ends_x),
        Quantiles(y, y_levels, segments, segments.y_cell, ~segments.ends_x),
    )


def _root(function: Callable[[Array], Array]) -> Array:
    """Where `function` changes sign on [0, 1]; 1 where it does not."""
    first, last = function(0.0), function(1.0)
    xp = namespace(first)
    crosses = _sign(first) * _sign(last) < 0
    low, high = xp.zeros_like(first), xp.ones_like(first)
    for _ in range(ROOT_STEPS):
        root = xp.where(crosses, low + (high - low) * first / xp.where(crosses, first - last, 1.0), 1.0)
        found = function(root)
        above = _sign(found) == _sign(first)
        low, first = xp.where(above, root, low), xp.where(above, found, first)
        high, last = xp.where(above, high, root), xp.where(above, last, found)
    return root


def match_lattices(
    x: Lattice, y: Lattice, step: float, p: float, sides: tuple[bool, bool], with_rises: bool
) -> tuple[Array, Matched | None, Matched | None]:
    """W_p^p between two smooth densities given by their cell masses, to fourth order in `step`."""
    xp = namespace(x.mass)
    mass, s, t = align(x, y)
    real = as_float64(mass > 0)

    def gap(along: Array) -> Array:
        return real * step * (s.origin - t.origin + (s.at(along)[0] - t.at(along)[0]))

    pieces: list[tuple[Array, Array]] = [(0.0, 1.0)]
    if p != 2:  # the cost has a kink where the quantile functions cross
        root = _root(gap)
        pieces = [(0.0, root), (root, 1.0 - root)]
    rule = [(start + length * node, real * length / 2) for start, length in pieces for node in GAUSS_NODES]
    gaps = [gap(along) for along, _ in rule]
    value = sum(xp.sum(mass * w * xp.abs(g) ** p, axis=1) for (_, w), g in zip(rule, gaps, strict=True))

    def side(ours: Quantiles, theirs: Quantiles, sign: float, size: int) -> Matched | None:
        if not sides[sign < 0]:
            return None
        nodes = [(along, w, sign * _cost_slope(g, p)) for (along, w), g in zip(rule, gaps, strict=True)]
        slope = ours.at_edges(nodes, size)
        if not with_rises:
            return Matched(slope, None)
        offset = ours.origin - theirs.origin - theirs.at(0.5)[0] * theirs.width
        first, last = (xp.abs(step * (offset + ours.at(end)[0] * ours.width)) ** p for end in (0.0, 1.0))
        return Matched(slope, scatter_add((1 - real) * (last - first), ours.cell, size))

    return value, side(s, t, 1.0, x.mass.shape[1]), side(t, s, -1.0, y.mass.shape[1])
