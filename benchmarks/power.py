"""The level and power of `compare`, by simulation. An argument names the parts to run."""

import sys
from pathlib import Path

import numpy as np
from harness import row, table

import smoothslice as ss

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from alternatives import ALTERNATIVES, NULLS

QUIET = {"progress": False}
BUDGET = {"epsilon": 1, "delta": 1e-6, **QUIET}


def on_rows(a, b, draw, rng, **options):
    return ss.compare(a, b, directions=2, rng=rng, **QUIET, **options)  # the test does not use the directions


def on_sketch(a, b, draw, rng, **options):
    return ss.compare(ss.sketch_table(b, directions=32, **QUIET), a, rng=rng, **QUIET, **options)


def on_release(a, b, draw, rng, **options):
    release = ss.release_table(b, public=draw(rng)[1], directions=8, **BUDGET)
    return ss.compare(release, a, rng=rng, **QUIET, **options)


def on_releases(a, b, draw, rng, **options):
    release = ss.release_table(b, public=draw(rng)[1], directions=8, **BUDGET)
    return ss.compare(release, ss.release_table(a, like=release, **BUDGET), rng=rng, **QUIET, **options)


def rates(title, cases, ways, **options):
    table(title, *cases)
    for name, way, runs in ways:
        rng = np.random.default_rng(7)
        found = [
            sum(way(*draw(rng), draw, rng, **options).different for _ in range(runs))
            for draw in cases.values()
        ]
        row(f"{name}, {runs:,} runs", *(f"{100 * count / runs:.1f}" for count in found))


def level():
    ways = [
        ("Rows", on_rows, 1000),
        ("A sketch", on_sketch, 400),
        ("A release", on_release, 200),
        ("Two releases", on_releases, 200),
    ]
    rates("False alarms, %", NULLS, ways, permutations=199)


def power():
    cases = {"no change": lambda rng: rng.normal(size=(2, 500, 50)), **ALTERNATIVES}
    rates("Power, %", cases, [("Rows", on_rows, 400), ("A sketch", on_sketch, 50)])


if __name__ == "__main__":
    for part in (level, power):
        if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
            part()
