"""Spread a sample into cells, and gather from them, without holding or sorting its slices.

Each row keeps a hash table of cells, so the cost follows the occupied cells and not their range.
"""

from collections.abc import Callable

import numpy as np

from smoothslice.arrays.namespace import Array, pick
from smoothslice.kernels.cpu.jit import add_moments, exact, inline
from smoothslice.kernels.cpu.sorting import sort
from smoothslice.kernels.cpu.threads import map_points
from smoothslice.kernels.types import Cells, Projection

_MOST_SLOTS = 2**18  # over all rows of one task
# Adding this to a whole number leaves the number in the low bits, and never gives the empty key, 0.
_SHIFT = 1.5 * 2.0**52
_FARTHEST = 2.0**50


@inline
def _locate(points: Array, scale: float, shifted: Array, place: Array) -> bool:
    """Each point's cell plus _SHIFT, and its place in the cell. False if one is too far out for that."""
    beyond = 0
    for k in range(len(points)):
        position = points[k] * scale
        cell = np.floor(position)
        shifted[k], place[k] = cell + _SHIFT, position - cell
        beyond += abs(position) > _FARTHEST
    return beyond == 0


@inline
def _probe(keys: Array, key: int) -> int:
    """The slot that holds `key`, or the empty one where it belongs."""
    mask = len(keys) - 1
    slot = key & mask
    while keys[slot] != key and keys[slot] != 0:
        slot = (slot + ((key * 0x2545F4914F6CDD1D) >> 40 | 1)) & mask
    return slot


@exact
def _spread_block(
    points: Array, weights: Array, step: Array, keys: Array, moments: Array, used: Array
) -> bool:
    """Add a block of projected points to the tables. False if one fills up."""
    size, mask = points.shape[1], keys.shape[1] - 1
    shifted, place = np.empty(size), np.empty(size)
    cells = shifted.view(np.int64)
    for row in range(len(points)):
        if not _locate(points[row], 1 / step[row], shifted, place):
            return False
        table, sums = keys[row], moments[row]
        for k in range(size):
            key = cells[k]
            slot = key & mask
            if table[np.uint64(slot)] != key:
                slot = _probe(table, key)
                if table[slot] == 0:
                    table[slot] = key
                    used[row] += 1
                    if 4 * used[row] > 3 * mask:
                        return False
            add_moments(sums, slot, place[k], 1.0 if weights is None else weights[k])
    return True


@exact
def _occupied(keys: Array) -> tuple[Array, Array, bool]:
    """The cells of tables that lie side by side, their slots (-1 for padding), and whether they ascend."""
    rows, slots = keys.shape
    count = 0
    for row in range(rows):
        size = 0
        for slot in range(slots):
            size += keys[row, slot] != 0
        count = max(count, size)
    cells, places = np.empty((rows, count)), np.full((rows, count), -1)
    shifted, ascend = keys.view(np.float64), True
    for row in range(rows):
        size, highest = 0, -np.inf
        for k in range(slots):
            slot = k + slots // 2 - slots * (k >= slots // 2)  # in one table, cells near 0 then ascend
            if keys[row, slot] != 0:
                cell = shifted[row, slot] - _SHIFT
                cells[row, size], places[row, size] = cell, slot
                size, ascend, highest = size + 1, ascend and cell > highest, max(highest, cell)
        for padding in range(size, count):
            cells[row, padding] = highest
    return cells, places, ascend


@exact
def _add_up(cells: Array, places: Array, moments: Array, scale: float) -> tuple[Array, Array]:
    """The distinct ones among ascending cells, with the moments in their slots summed."""
    (rows, size), count = cells.shape, 0
    for row in range(rows):
        distinct = 1
        for k in range(1, size):
            distinct += cells[row, k] != cells[row, k - 1]
        count = max(count, distinct)
    index, sums = np.empty((rows, count)), np.zeros((rows, count, 4))
    for row in range(rows):
        cell = -1
        for k in range(size):
            cell += k == 0 or cells[row, k] != cells[row, k - 1]
            index[row, cell] = cells[row, k]
            for power in range(4 if places[row, k] >= 0 else 0):
                sums[row, cell, power] += scale * moments[row, places[row, k], power]
        for padding in range(cell + 1, count):
            index[row, padding] = index[row, cell]
    return index, sums


def _slots_for(cells: float) -> int:
    return 2 ** int(2 * cells + 2).bit_length()


def spread(projection: Projection, step: Array, expected: float) -> Cells | None:
    """The cells of each slice, of which there may be about `expected`. None if there are too many."""
    rows, weights = len(step), projection.weights
    limit = min(_slots_for(projection.size), 2 ** (_MOST_SLOTS // rows - 1).bit_length())
    slots = min(_slots_for(expected), limit)

    def fill(blocks: list[slice]) -> tuple[Array, Array] | None:
        size, longest = slots, max(block.stop - block.start for block in blocks)
        # One buffer serves all blocks: some allocators would map and unmap each.
        buffer = np.empty(0 if projection.keeps else rows * longest, projection.directions.dtype)

        def project(block: slice) -> Array:
            out = None if projection.keeps else buffer[: rows * (block.stop - block.start)].reshape(rows, -1)
            return projection.block(block, out)

        while size <= limit:
            keys, moments = np.zeros((rows, size), np.int64), np.zeros((rows, size, 4))
            used = np.zeros(rows, np.int64)
            if all(
                _spread_block(
                    project(block),
                    None if weights is None else weights[block],
                    step,
                    keys,
                    moments,
                    used,
                )
                for block in blocks
            ):
                return keys, moments
            size *= 4 if 4 * size <= limit else 2
        return None

    tables = map_points(fill, projection)
    if None in tables:
        return None
    keys, moments = (
        tables[0] if len(tables) == 1 else (np.hstack(parts) for parts in zip(*tables, strict=True))
    )
    cells, places, ascend = _occupied(keys)
    if not ascend:
        cells, order = sort(cells, True)
        places = pick(places, order)
    return Cells(*_add_up(cells, places, moments, 1 / projection.size if weights is None else 1.0))


@exact
def _tabulate(index: Array, cubics: Array, slots: int) -> tuple[Array, Array]:
    keys, tables = np.zeros((len(index), slots), np.int64), np.full((len(index), slots, 4), np.nan)
    shifted = np.empty(index.shape[1])
    cells = shifted.view(np.int64)
    for row in range(len(index)):
        for k in range(len(shifted)):
            shifted[k] = index[row, k] + _SHIFT
            slot = _probe(keys[row], cells[k])
            keys[row, slot] = cells[k]
            for power in range(4):
                tables[row, slot, power] = cubics[row, k, power]
    return keys, tables


@exact
def _gather_block(points: Array, step: Array, keys: Array, tables: Array) -> Array:
    size, mask = points.shape[1], keys.shape[1] - 1
    shifted, place = np.empty(size), np.empty(size)
    cells = shifted.view(np.int64)
    values = np.empty_like(points)
    for row in range(len(points)):
        out, table, cubics = values[row], keys[row], tables[row]
        _locate(points[row], 1 / step[row], shifted, place)
        for k in range(size):
            slot = np.uint64(cells[k] & mask)
            if table[slot] != cells[k]:
                slot = np.uint64(_probe(table, cells[k]))
            u = place[k]
            out[k] = cubics[slot, 0] + u * (cubics[slot, 1] + u * (cubics[slot, 2] + u * cubics[slot, 3]))
    return values


def gather(projection: Projection, step: Array, cells: Cells, cubics: Array) -> Callable[[slice], Array]:
    """A function that evaluates the cells' cubics at a block of the sample's projected points."""
    keys, tables = _tabulate(cells.index, cubics, _slots_for(cells.index.shape[1]))
    return lambda block: _gather_block(projection.block(block), step, keys, tables)
