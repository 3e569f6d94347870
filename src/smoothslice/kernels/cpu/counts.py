"""Statistics of counts, for many labellings of the same rows at once."""

import numpy as np

from smoothslice.arrays.namespace import Array
from smoothslice.kernels.cpu.jit import exact, fast, inline


@inline
def _term(observed: float, expected: float) -> float:
    return observed * np.log(observed / expected) if observed > 0 and expected > 0 else 0.0


@inline
def _deviance(inside: float, total: float, size: float, rows: float) -> float:
    """Twice the log-likelihood ratio, when a sample of `size` has `inside` of a set of `total` rows."""
    share = size / rows
    return 2 * (
        _term(inside, total * share)
        + _term(total - inside, total * (1 - share))
        + _term(size - inside, (rows - total) * share)
        + _term(rows - total - size + inside, (rows - total) * (1 - share))
    )


@exact
def _deviances(inside: Array, total: float, size: float, rows: float, out: Array, known: Array) -> None:
    least, most = inside[0], inside[0]
    for count in inside:
        least, most = min(least, count), max(most, count)
    if most - least < len(known):  # few counts occur, and logarithms are slow
        for k in range(int(most - least) + 1):
            known[k] = _deviance(least + k, total, size, rows)
        for k in range(len(inside)):
            out[k] = known[np.uint32(inside[k] - least)]
    else:
        for k in range(len(inside)):
            out[k] = _deviance(inside[k], total, size, rows)


@fast
def _keep_largest(best: Array, deviances: Array, penalty: float) -> None:
    # Blocks of rows from unlike samples vary more than single rows would.
    scale = 1 / max(1.0, deviances.sum() / (1.2 * len(deviances)))
    for k in range(len(best)):
        best[k] = max(best[k], deviances[k] * scale - penalty)


@fast
def count_statistics(counts: Array, totals: Array, size: float, penalties: Array) -> tuple[Array, Array]:
    """For `counts` (bins, labellings) of one sample: the largest penalised deviance, and Pearson's sum.

    `penalties` (2, bins) are for each bin alone, and for it with all the bins before it.
    """
    bins, labellings = counts.shape
    rows = totals.sum()
    best, pearson = np.zeros(labellings), np.zeros(labellings)
    alone, below = np.empty(labellings), np.zeros(labellings)
    found, known, passed = np.empty(labellings), np.empty(labellings), 0.0
    for k in range(bins):
        total, expected = totals[k], totals[k] * size / rows
        if total == 0:
            continue
        passed += total
        weight = 1 / (expected * (1 - size / rows) + 0.5)
        for j in range(labellings):
            alone[j] = counts[k, j]
            below[j] += alone[j]
            pearson[j] += (alone[j] - expected) ** 2 * weight
        if penalties[0, k] < np.inf:
            _deviances(alone, total, size, rows, found, known)
            _keep_largest(best, found, penalties[0, k])
        if penalties[1, k] < np.inf:
            _deviances(below, passed, size, rows, found, known)
            _keep_largest(best, found, penalties[1, k])
    return best, pearson


@fast
def block_products(features: Array, first: Array, second: Array, block: int) -> Array:
    """The sum over each `block` of rows, of the product of each pair of `features` (features, rows)."""
    out = np.empty((len(first), features.shape[1] // block), np.float32)
    for pair in range(len(first)):
        left, right = features[first[pair]], features[second[pair]]
        for k in range(out.shape[1]):
            total, start = np.float32(0), np.uint64(k * block)
            for row in range(start, start + np.uint64(block)):
                total += left[row] * right[row]
            out[pair, k] = total
    return out
