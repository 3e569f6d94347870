"""An exact permutation test on two tables whose rows are at hand.

Each sample's rows are dealt at random into blocks of one size, and the blocks are relabelled. That is as
exact as relabelling rows. Every statistic is a function of sums over blocks, so the rows are visited once,
and each further labelling costs a row of a matrix product.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from smoothslice.arrays.namespace import Array, split
from smoothslice.compare.calibration import Calibration, Family
from smoothslice.compare.evidence import NO_PAIRS, Evidence, PairScores
from smoothslice.compare.features import Features, extreme_components, watched_pairs
from smoothslice.compare.views import Scores, View
from smoothslice.kernels.cpu.counts import block_products
from smoothslice.kernels.cpu.threads import map_tasks
from smoothslice.progress import Report, silent

WEIGHTS = {"means": 0.54, "columns": 0.27, "components": 0.13, "pairs": 0.03, "slices": 0.03}
_BLOCKS = 1024
_MOST_IMBALANCE = 20  # more rows on one side would lower the standard error by under 3%
_SLICES = 16
_FEWEST_VARYING = 4  # rows, for a feature to have a correlation
_SLICE_BINS, _SLICE_STEP = 32, 0.25
_NUMBERS_AT_ONCE = 2**21


class Blocks(NamedTuple):
    rows: Array  # (blocks, size)
    labels: Array  # (blocks, labellings): 1 for the smaller sample; the observed labelling is first

    @staticmethod
    def deal(sizes: tuple[int, int], permutations: int, rng: np.random.Generator) -> "Blocks":
        """Rows are numbered through the first sample and on into the second."""
        used = [min(size, max(_MOST_IMBALANCE * min(sizes), _BLOCKS)) for size in sizes]
        size = -(-sum(used) // _BLOCKS)
        dealt = [
            start + rng.choice(whole, count - count % size, replace=False).reshape(-1, size)
            for start, whole, count in zip((0, sizes[0]), sizes, used, strict=True)
        ]
        # Shuffled, so that nothing which depends on a block's place can depend on its label.
        rows = rng.permutation(np.concatenate(dealt))
        observed = (rows[:, 0] < sizes[0]) == (sizes[0] <= sizes[1])
        labels = np.tile(observed.astype(np.float32), (permutations + 1, 1))
        rng.permuted(labels[1:], axis=1, out=labels[1:])
        return Blocks(rows, labels.T)

    def score(self, bins: Array, view: View) -> Scores:
        """`bins` are those of the dealt rows, in their order."""
        blocks, count = len(self.rows), len(view.totals)
        places = bins.reshape(blocks, -1) + count * np.arange(blocks)[:, None]
        counts = np.bincount(places.ravel(), minlength=blocks * count).reshape(blocks, count)
        totals = counts.sum(axis=0).astype(float)  # a few rows were not dealt
        view = View(
            totals, view.ordered, None if view.sums is None else view.sums * totals / view.totals.clip(1)
        )
        return view.score(counts.T.astype(np.float32 if bins.size < 2**24 else float) @ self.labels)


def permutation_test(
    views: Sequence[View],
    features: Features,
    bins: Sequence[Array],
    sizes: tuple[int, int],
    permutations: int,
    rng: np.random.Generator,
    report: Report = silent,
) -> Evidence:
    """`bins` holds, for each column's view, the bins of the first sample's rows and then the second's."""
    blocks = Blocks.deal(sizes, permutations, rng)
    dealt = map_tasks(lambda column: column[blocks.rows.ravel()], bins)
    observed, statistics = [], {name: np.zeros(permutations + 1) for name in ("means", "columns")}
    at_once = max(2, _NUMBERS_AT_ONCE // max(permutations, blocks.rows.size // 16) // 8)
    for group in split(len(views), at_once):
        report("Testing the columns", group.start / len(views))
        for scores in map_tasks(lambda k: blocks.score(dealt[k], views[k]), range(len(views))[group]):
            observed.append(scores.strongest[0])
            statistics["means"] += scores.location
            np.maximum(statistics["columns"], scores.strongest, out=statistics["columns"])
    pairs = NO_PAIRS
    if len(set(features.owners.tolist())) > 1:
        pairs = _joint_statistics(features, dealt, blocks, rng, statistics, report)
        if sizes[0] > sizes[1]:
            pairs = pairs._replace(correlations=pairs.correlations[:, ::-1])
    families = {name: Family(values, WEIGHTS[name]) for name, values in statistics.items()}
    return Evidence(Calibration(families), np.array(observed), pairs, math.sqrt(1 / sizes[0] + 1 / sizes[1]))


def _joint_statistics(
    features: Features,
    dealt: Sequence[Array],
    blocks: Blocks,
    rng: np.random.Generator,
    statistics: dict[str, Array],
    report: Report,
) -> PairScores:
    """Adds the families that see several columns at once."""
    count, (block_count, size) = len(features.owners), blocks.rows.shape
    chosen = rng.choice(
        blocks.rows.size, min(blocks.rows.size, 10_000, max(2000, 2**24 // count)), replace=False
    )
    sample = features.evaluate(dealt, np.sort(chosen))
    components = extreme_components(sample, rng)
    directions = np.concatenate([rng.standard_normal((_SLICES, count)), components], dtype=np.float32)
    first, second = watched_pairs(sample[:, rng.permutation(len(chosen))], features.owners)
    # Feature `count` is the constant 1, so that products give each feature's sum too.
    each, one = np.arange(count), np.full(count, count)
    factors = np.concatenate([each, each, first]), np.concatenate([one, each, second])

    def lines(values: Array) -> Array:
        return np.vstack([directions @ values, np.sqrt(np.einsum("ij,ij->j", values, values))])

    centre, step = (moment(lines(sample), axis=1, keepdims=True) for moment in (np.mean, np.std))

    def visit(group: slice) -> tuple[Array, Array]:
        values = features.evaluate(dealt, slice(group.start * size, group.stop * size))
        places = (lines(values) - centre) / (_SLICE_STEP * step + 1e-4) + (_SLICE_BINS - 1) / 2
        padded = np.vstack([values, np.ones_like(values[:1])])
        return places.clip(0, _SLICE_BINS - 1).astype(np.uint8), block_products(padded, *factors, size)

    groups, parts = split(block_count, min(block_count // 2, max(2**17 // count, 4096) // size)), []
    for batch in split(len(groups), 64):
        report("Testing dependence", batch.start / len(groups))
        parts += map_tasks(visit, groups[batch])
    places, products = (np.hstack(part) for part in zip(*parts, strict=True))
    scores = map_tasks(lambda line: blocks.score(line, View(np.zeros(_SLICE_BINS + 1), True)), list(places))
    statistics["slices"] = np.sum([found.overall for found in scores[:_SLICES]], axis=0)
    statistics["components"] = np.max([found.strongest for found in scores[_SLICES:]], axis=0)
    statistics["pairs"], observed, correlations = _correlation_changes(products, first, second, blocks)
    return PairScores(np.stack([first, second], axis=1), correlations, observed, features.owners)


def _correlation_changes(products: Array, first: Array, second: Array, blocks: Blocks) -> tuple[Array, ...]:
    """The largest score under each labelling; and each pair's observed score and two correlations."""
    count = (len(products) - len(first)) // 2
    smaller = float(blocks.labels[:, 0].sum()) * blocks.rows.shape[1]
    sizes = smaller, blocks.rows.size - smaller

    def means(terms: Array) -> tuple[Array, Array]:
        inside = terms @ blocks.labels
        return inside / sizes[0], (terms.sum(axis=1, keepdims=True) - inside) / sizes[1]

    moments = []  # of each side: the features' means, and their inverse deviations or 0
    for side, rows in zip(means(products[: 2 * count]), sizes, strict=True):
        mean, variance = side[:count], side[count:] - side[:count] ** 2
        varies = variance > min(0.1, 1e-4 + _FEWEST_VARYING / rows)
        moments.append((mean, np.where(varies, variance.clip(1e-4) ** -0.5, 0)))

    def score(group: slice) -> tuple[Array, ...]:
        i, j = first[group], second[group]
        ours, theirs = (
            (product - mean[i] * mean[j]) * inverse[i] * inverse[j]
            for product, (mean, inverse) in zip(means(products[2 * count :][group]), moments, strict=True)
        )
        squares = (ours - theirs) ** 2
        squares /= squares.mean(axis=1, keepdims=True) + (1 / smaller**2 + 1e-8)
        return squares.max(axis=0), squares[:, 0].copy(), np.stack([ours[:, 0], theirs[:, 0]], axis=1)

    groups = split(len(first), max(8, 2**17 // blocks.labels.shape[1]))
    largest, observed, correlations = zip(*map_tasks(score, groups), strict=True)
    return np.max(largest, axis=0).astype(float), np.concatenate(observed), np.concatenate(correlations)
