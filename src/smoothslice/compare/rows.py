"""Compare two tables whose rows are at hand."""

import functools
import math

import numpy as np

from smoothslice.compare import size
from smoothslice.compare.assemble import Findings, Settings
from smoothslice.compare.features import Features
from smoothslice.compare.figures import searched_direction
from smoothslice.compare.permutation import permutation_test
from smoothslice.compare.tabulate import tabulate
from smoothslice.sliced.sketch import Sketch
from smoothslice.tables.pair import read_pair
from smoothslice.tables.selection import Choices
from smoothslice.tables.sketching import SIGMA, TOL, draw_directions
from smoothslice.tables.table import Table

_SEARCHED_ROWS, _SEARCHED_NUMBERS = 4000, 2**21


def compare_rows(a: Table, b: Table, choices: Choices, settings: Settings) -> Findings:
    rng, report = settings.rng, settings.report
    pair = read_pair(a, b, choices, report)
    encoding, rows = pair.encoding, (len(pair.codes(0)[0]), len(pair.codes(1)[0]))
    profiles = [(first.profile, second.profile) for first, second in zip(*pair.sides, strict=True)]
    tabulated = [tabulate(*both) for both in profiles]
    bins = [
        np.concatenate([table.bins_of(first.bins), table.bins_of(second.bins)])
        for table, first, second in zip(tabulated, *pair.sides, strict=True)
    ]
    codes, notes = [pair.codes(side) for side in range(2)], pair.notes
    del pair  # and with it the fine bins
    views = [table.view for table in tabulated]
    features = Features.of(views)
    evidence = permutation_test(views, features, bins, rows, settings.permutations, rng, report)
    names = [
        tabulated[k].name_of(encoding.columns[k].name, own)
        for k, own in zip(features.owners, features.bins, strict=True)
    ]
    evidence = evidence._replace(pairs=evidence.pairs._replace(names=names))
    del bins

    sigma = SIGMA if settings.sigma is None else settings.sigma
    empty = Sketch.empty(sigma, draw_directions(settings.directions or 128, encoding.width, rng), TOL)
    x, y = (encoding.add(empty, codes[side], report) for side in range(2))
    most = min(_SEARCHED_ROWS, math.ceil(_SEARCHED_NUMBERS / encoding.width))
    samples = [
        encoding.dense(codes[side], rng.choice(count, min(count, most), replace=False)) / encoding.gain
        for side, count in enumerate(rows)
    ]
    return Findings(
        encoding.columns,
        profiles,
        [table.counts for table in tabulated],
        evidence,
        size.measure(x, y, settings.divergence),
        size.noise_floor(x, y, settings.divergence, rng),
        sigma,
        functools.partial(searched_direction, samples[0], samples[1], encoding.feature_names(), sigma),
        notes,
        rows,
    )
