"""The monotone matching of two measures on the line, for the cost |s - t|**p.

Each lane owns one cell of one side, and walks over the other side's cells that share its levels.
"""

import torch
import triton
import triton.language as tl

from smoothslice.arrays.namespace import Array, constant
from smoothslice.kernels import portable, types
from smoothslice.kernels.cuda.common import (
    MASS_UNITS,
    Value,
    bits,
    cost_and_slope,
    count_at_most,
    from_bits,
    tile,
    tiles,
)
from smoothslice.kernels.types import Lattice, Matched

_NEGLIGIBLE = tl.constexpr(types.NEGLIGIBLE_MASS)
_FIRST_NODE = tl.constexpr(types.GAUSS_NODES[0])
_NEAR, _MIDDLE, _FAR = map(tl.constexpr, types.EDGE_STENCIL)
_STEEPEST = tl.constexpr(types.STEEPEST)
_ROOT_STEPS = tl.constexpr(types.ROOT_STEPS)
_BLOCK = 32


@triton.jit(do_not_specialize=["p"])
def _match_ranks(
    s: "Value",
    t: "Value",
    sums: "Value",
    s_slope: "Value",
    t_slope: "Value",
    size: "Value",
    p: "Value",
    SQUARE: tl.constexpr,
    BLOCK: tl.constexpr,
) -> None:
    row, start = tile(size, BLOCK)
    column = start + tl.arange(0, BLOCK)
    live, at = column < size, row * size + column
    cost, slope = cost_and_slope(
        tl.load(s + at, live, 0.0) - tl.load(t + at, live, 0.0), from_bits(p), SQUARE
    )
    tl.store(sums + tl.program_id(0), tl.sum(cost) / size)
    if s_slope is not None:
        tl.store(s_slope + at, slope, live)
        tl.store(t_slope + at, -slope, live)


def match_atoms(
    s: Array, t: Array, a: Array | None, b: Array | None, p: float, with_slopes: bool
) -> tuple[Array, Array | None, Array | None]:
    if a is not None:
        return portable.match_atoms(s, t, a, b, p, with_slopes)
    grid = tiles(*s.shape, 1024)
    sums, (s_slope, t_slope) = s.new_empty(grid), s.new_empty(2, *s.shape) if with_slopes else (None, None)
    _match_ranks[grid](
        s.contiguous(), t.contiguous(), sums, s_slope, t_slope, s.shape[1], bits(p), SQUARE=p == 2, BLOCK=1024
    )
    return sums.view(len(s), -1).sum(1), s_slope, t_slope


@triton.jit
def _mass_at(masses: "Value", cell: "Value", size: "Value") -> "Value":
    return tl.load(masses + cell, (cell >= 0) & (cell < size), 0.0)


@triton.jit
def _end_slope(masses: "Value", edge: "Value", size: "Value", mass: "Value") -> "Value":
    density = _NEAR * (_mass_at(masses, edge - 1, size) + _mass_at(masses, edge, size))
    density += _MIDDLE * (_mass_at(masses, edge - 2, size) + _mass_at(masses, edge + 1, size))
    density += _FAR * (_mass_at(masses, edge - 3, size) + _mass_at(masses, edge + 2, size))
    return tl.where(mass > 0, mass / tl.maximum(density, mass / _STEEPEST), 0.0)


@triton.jit
def _quantiles(mass: "Value", table: "Value", size: "Value", BLOCK: tl.constexpr) -> None:
    """Three rows of `size`: the level at which each cell ends, and its quantile function's end slopes."""
    row = tl.program_id(0).to(tl.int64)
    masses, out, lane = mass + row * size, table + 3 * row * size, tl.arange(0, BLOCK)
    total = tl.cast(0, tl.int64)
    for start in range(0, size, BLOCK):
        total += tl.sum((_mass_at(masses, start + lane, size) * MASS_UNITS + 0.5).to(tl.int64))
    below = tl.cast(0, tl.int64)
    for start in range(0, size, BLOCK):
        cell = start + lane
        held = _mass_at(masses, cell, size)
        units = (held * MASS_UNITS + 0.5).to(tl.int64)
        tl.store(out + cell, (below + tl.cumsum(units)).to(tl.float64) / total.to(tl.float64), cell < size)
        below += tl.sum(units)
        tl.store(out + size + cell, _end_slope(masses, cell, size, held), cell < size)
        tl.store(out + 2 * size + cell, _end_slope(masses, cell + 1, size, held), cell < size)


@triton.jit
def _cell(table: "Value", cell: "Value", size: "Value") -> "Value":
    """The levels at which a cell starts and ends, and its end slopes."""
    live = cell < size
    return (
        tl.load(table + cell - 1, live & (cell > 0), 0.0),
        tl.load(table + cell, live, 0.0),
        tl.load(table + size + cell, live, 0.0),
        tl.load(table + 2 * size + cell, live, 0.0),
    )


@triton.jit
def _place(segment: "Value", along: "Value") -> "Value":
    """The place in the cell at a fraction `along` a segment, and its derivative in that fraction."""
    first, span, left, right = segment
    share, square, cube = first + span * along, 3 - 2 * left - right, left + right - 2
    return share * (left + share * (square + share * cube)), span * (
        left + share * (2 * square + 3 * share * cube)
    )


@triton.jit
def _gap(offset: "Value", ours: "Value", theirs: "Value", along: "Value") -> "Value":
    return offset + (_place(ours, along)[0] - _place(theirs, along)[0])


@triton.jit
def _root(offset: "Value", ours: "Value", theirs: "Value") -> "Value":
    low = tl.zeros_like(offset)
    high, root = low + 1, low + 1
    first, last = _gap(offset, ours, theirs, low), _gap(offset, ours, theirs, high)
    crosses = first * last < 0
    for _ in tl.static_range(_ROOT_STEPS):
        root = tl.where(crosses, low + (high - low) * first / tl.where(crosses, first - last, 1.0), 1.0)
        found = _gap(offset, ours, theirs, root)
        above = found * first > 0
        low, first = tl.where(above, root, low), tl.where(above, found, first)
        high, last = tl.where(above, high, root), tl.where(above, last, found)
    return root


@triton.jit(do_not_specialize=["step", "p"])
def _match_cells(
    our_table: "Value",
    our_position: "Value",
    their_table: "Value",
    their_position: "Value",
    spline: "Value",
    sums: "Value",
    shares: "Value",
    n: "Value",
    m: "Value",
    step: "Value",
    p: "Value",
    SQUARE: tl.constexpr,
    BLOCK: tl.constexpr,
) -> None:
    row, first_cell = tile(n, BLOCK)
    i, power = first_cell + tl.arange(0, BLOCK), tl.arange(0, 4)[None, :]
    others = their_table + 3 * row * m
    low, high, left, right = _cell(our_table + 3 * row * n, i, n)
    live = high - low > _NEGLIGIBLE
    total = tl.zeros((BLOCK,), tl.float64)
    plain, weighted = tl.zeros((BLOCK, 4), tl.float64), tl.zeros((BLOCK, 4), tl.float64)
    if tl.max(live.to(tl.int32)) > 0:
        origin = tl.load(our_position + row * n + i, live, 0.0)
        j = count_at_most(others, m, low)
        while tl.max(live.to(tl.int32)) > 0:
            their_low, their_high, their_left, their_right = _cell(others, j, m)
            start = tl.maximum(low, their_low)
            mass = tl.minimum(high, their_high) - start
            real = live & (mass > _NEGLIGIBLE)
            mass = tl.where(real, mass, 0.0)
            per_mass = tl.where(real, 1 / tl.where(real, high - low, 1.0), 0.0)
            their_per_mass = tl.where(real, 1 / tl.where(real, their_high - their_low, 1.0), 0.0)
            ours = ((start - low) * per_mass, mass * per_mass, left, right)
            theirs = ((start - their_low) * their_per_mass, mass * their_per_mass, their_left, their_right)
            offset = tl.where(real, origin - tl.load(their_position + row * m + j, real, 0.0), 0.0)
            root = tl.zeros_like(offset) + 1 if SQUARE else _root(offset, ours, theirs)
            for node in tl.static_range(2 if SQUARE else 4):
                length = root if node < 2 else 1 - root
                along = length - length * _FIRST_NODE if node % 2 else length * _FIRST_NODE
                along = along if node < 2 else root + along
                cost, slope = cost_and_slope(
                    from_bits(step) * _gap(offset, ours, theirs, along), from_bits(p), SQUARE
                )
                total += mass * length / 2 * cost
                place, rate = _place(ours, along)
                u = place[:, None]
                terms = (
                    (length / 2 * rate)[:, None]
                    * tl.where(power & 1 > 0, u, 1.0)
                    * tl.where(power & 2 > 0, u * u, 1.0)
                )
                plain, weighted = plain + terms, weighted + slope[:, None] * terms
            j += 1
            live &= (their_high < high) & (j < m)
    tl.store(sums + tl.program_id(0), tl.sum(total))
    if shares is not None:
        covered = tl.sum(tl.where(power == 0, plain, 0.0), 1)[:, None]
        mean = tl.sum(tl.where(power == 0, weighted, 0.0), 1)[:, None] / tl.where(covered > 0, covered, 1.0)
        moments = weighted - mean * (plain - covered / (power + 1))
        for q in tl.static_range(4):
            tl.store(
                shares + (4 * row + q) * n + i, tl.sum(moments * tl.load(spline + 4 * power + q), 1), i < n
            )


@triton.jit
def _to_edges(shares: "Value", edges: "Value", size: "Value", BLOCK: tl.constexpr) -> None:
    row, start = tile(size, BLOCK)
    edge = start + tl.arange(0, BLOCK)
    total = tl.zeros((BLOCK,), tl.float64)
    for q in tl.static_range(4):
        total += _mass_at(shares + (4 * row + q) * size, edge + 1 - q, size)
    tl.store(edges + row * size + edge, total, edge < size)


def match_lattices(
    x: Lattice, y: Lattice, step: float, p: float, sides: tuple[bool, bool], with_rises: bool
) -> tuple[Array, Matched | None, Matched | None]:
    if with_rises:
        return portable.match_lattices(x, y, step, p, sides, with_rises)
    rows, spline = len(x.mass), constant(types.SPLINE, x.mass)
    tabled = []
    for position, mass in (x, y):
        tabled.append((mass.new_empty(rows, 3, mass.shape[1]), position))
        _quantiles[(rows,)](mass, tabled[-1][0], mass.shape[1], BLOCK=1024, num_warps=8)

    def walk(
        ours: tuple[Array, Array], theirs: tuple[Array, Array], with_slope: bool
    ) -> tuple[Array, Matched | None]:
        n, m = ours[1].shape[1], theirs[1].shape[1]
        grid = tiles(rows, n, _BLOCK)
        sums, shares = spline.new_empty(grid), spline.new_empty(rows, 4, n) if with_slope else None
        _match_cells[grid](
            *ours,
            *theirs,
            spline,
            sums,
            shares,
            n,
            m,
            bits(step),
            bits(p),
            SQUARE=p == 2,
            BLOCK=_BLOCK,
            num_warps=1,
        )
        if not with_slope:
            return sums, None
        edges = torch.empty_like(ours[1])
        _to_edges[tiles(rows, n, 512)](shares, edges, n, BLOCK=512)
        return sums, Matched(edges, None)

    sums, x_matched = walk(tabled[0], tabled[1], sides[0])
    return sums.view(rows, -1).sum(1), x_matched, walk(tabled[1], tabled[0], True)[1] if sides[1] else None
