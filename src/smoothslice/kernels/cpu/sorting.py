"""Sorting with NumPy's vectorised sort, which is far faster on values than on indices."""

import numpy as np

from smoothslice.arrays.namespace import Array
from smoothslice.kernels.cpu.jit import exact, inline

_SHORT_ROW = 2**15  # up to here, 32 bits hold an index and a useful share of the key
_LONG_RUN = 24


def sort(points: Array, with_order: bool, from_single: bool = False) -> tuple[Array, Array | None]:
    """With the order wanted, sort words that hold a rounded key above the index, then mend the near-ties."""
    if not with_order:
        points.sort(axis=1)
        return points, None
    size = points.shape[1]
    index_bits = (size - 1).bit_length()
    if size <= _SHORT_ROW:
        words = np.empty(points.shape, np.int32)
        if _pack_linear(points, index_bits, words):
            words.sort(axis=1)
            return _unpack(points, words, index_bits), words
    words = points.astype(np.float64).view(np.int64)
    _pack_bits(words, index_bits)
    words.sort(axis=1)
    return _unpack(points, words, index_bits), words


@exact
def _pack_linear(points: Array, index_bits: int, words: Array) -> bool:
    """Keys proportional to the value. False if an outlier would crowd the rest into a few of them."""
    size = points.shape[1]
    top = np.float32(2.0 ** min(22, 31 - index_bits) - 1)
    for row in range(len(points)):
        values, out = points[row], words[row]
        low = high = values[0]
        for k in range(size * 3 // 128, size, max(1, size // 64)):
            low, high = min(low, values[k]), max(high, values[k])
        middle = (low + high) / values.dtype.type(2)
        scale = top / values.dtype.type(1.4 * (high - low) + 1e-30)
        clipped = 0
        for k in range(size):
            key = np.float32((values[k] - middle) * scale)
            clipped += abs(key) > top
            key = key if key < top else top
            key = key if key > -top else -top
            out[k] = np.int32(np.int32(key) << index_bits) | k
        if clipped > 8 + size // 32:
            return False
    return True


@exact
def _pack_bits(words: Array, index_bits: int) -> None:
    """Keys from the leading bits of each float64, turned so that they order as integers."""
    for row in words:
        for k in range(len(row)):
            size = (row[k] & 0x7FFFFFFFFFFFFFFF) >> index_bits
            row[k] = ((-size if row[k] < 0 else size) << index_bits) | k


@inline
def _sink(values: Array, order: Array, k: int, gap: int) -> int:
    """Move entry k down, in strides of `gap`, to its place. Returns how far it went."""
    value, index, place = values[k], order[k], k
    while place >= gap and (values[place - gap], order[place - gap]) > (value, index):
        values[place], order[place] = values[place - gap], order[place - gap]
        place -= gap
    values[place], order[place] = value, index
    return k - place


@exact
def _shell_sort(values: Array, order: Array) -> None:
    """Sort both in place, by value and then by order."""
    gap = len(values)
    while gap > 1:
        gap = max(1, gap * 4 // 11) | 1
        for k in range(gap, len(values)):
            _sink(values, order, k, gap)


@exact
def _unpack(points: Array, words: Array, index_bits: int) -> Array:
    """The sorted points. `words` becomes their order."""
    result = np.empty_like(points)
    size = points.shape[1]
    mask = (1 << index_bits) - 1
    keys = np.empty(size, words.dtype)
    descents = np.empty(size, np.int64)
    for row in range(len(points)):
        source, values, order = points[row], result[row], words[row]
        for k in range(size):
            keys[k] = order[k] >> index_bits
            order[k] &= mask
        count, highest = 0, -np.inf
        for k in range(size):
            value = source[np.uint64(order[k])]
            values[k] = value
            descents[np.uint64(count)] = k
            count += value < highest
            highest = value if value > highest else highest
        mended = 0
        for k in descents[:count]:
            if k >= mended and _sink(values, order, k, 1) > _LONG_RUN:
                start, mended = k, k
                while start > 0 and keys[start - 1] == keys[k]:
                    start -= 1
                while mended < size and keys[mended] == keys[k]:
                    mended += 1
                _shell_sort(values[start:mended], order[start:mended])
    return result


@exact
def permute(values: Array, order: Array) -> Array:
    result = np.empty(order.shape)
    for row in range(len(order)):
        for k in range(order.shape[1]):
            result[row, k] = values[np.uint64(order[row, k])]
    return result


@exact
def unsort(values: Array, order: Array, out: Array) -> None:
    for row in range(len(values)):
        source, places, target = values[row], order[row], out[row]
        for k in range(len(source)):
            target[np.uint64(places[k])] = source[k]


@exact
def search(ascending: Array, queries: Array) -> Array:
    found = np.empty(queries.shape, np.int64)
    for row in range(len(queries)):
        count = 0
        for k in range(queries.shape[1]):
            while count < ascending.shape[1] and ascending[row, count] <= queries[row, k]:
                count += 1
            found[row, k] = count
    return found
