"""The numbers behind the report's pictures."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from smoothslice.arrays.namespace import Array
from smoothslice.compare.changes import show_level, show_number, show_value
from smoothslice.compare.result import Bars
from smoothslice.sliced.maximum import max_sliced_wasserstein
from smoothslice.sliced.stand_in import StandIn
from smoothslice.tables.columns import Column, Numbers
from smoothslice.tables.encoding import Encoding
from smoothslice.tables.profile import Histogram, Profile

_BARS, _LEVELS = 28, 8


def _binned(sides: list[tuple[Array, Array]]) -> tuple[Array, Array]:
    """The middles of even bins over nearly all the mass, and each side's shares in them."""
    ends = [
        np.quantile(points, [0.005, 0.995], weights=weights, method="inverted_cdf")
        for points, weights in sides
        if weights.any()
    ]
    low, high = (np.min(ends), np.max(ends)) if ends else (0.0, 0.0)
    distinct = np.unique(
        np.concatenate([points[weights > 0] for points, weights in sides]).clip(low, high).round(4)
    )
    if 1 < len(distinct) <= 4 * _BARS:  # whole numbers must not fall unevenly into the bins
        gap = np.diff(distinct).min()
        step = gap * np.ceil((high - low) / gap / _BARS - 1e-3)
        low, high = low - gap / 2, low - gap / 2 + step * (np.floor((high - low + gap / 2) / step) + 1)
        edges = np.linspace(low, high, round((high - low) / step) + 1)
    else:
        edges = np.linspace(low, high, _BARS + 1) if len(distinct) > 1 else np.array([low - 0.5, low + 0.5])
    shares = [
        np.histogram(points.clip(edges[0], edges[-1]), edges, weights=w)[0] / (w.sum() or 1)
        for points, w in sides
    ]
    return (edges[1:] + edges[:-1]) / 2, np.array(shares)


def column_bars(column: Column, profiles: tuple[Profile, Profile], caption: str) -> Bars:
    a, b = profiles
    if isinstance(column, Numbers) and isinstance(a, Histogram) and isinstance(b, Histogram):
        middles, shares = _binned([(s.sums[:-1] / s.counts[:-1].clip(1e-9), s.counts[:-1]) for s in (a, b)])
        scores = np.where(
            abs(middles + column.centre / column.scale) < 1e-3, -column.centre / column.scale, middles
        )
        labels = [show_value(column, column.centre + column.scale * score) for score in scores]
        return Bars(column.name, labels, shares, True, caption)
    assert isinstance(a, Counter)
    assert isinstance(b, Counter)
    rows = a.total(), b.total()
    shares = {level: np.array([a[level], b[level]]) / rows for level in sorted(a.keys() | b.keys())}
    chosen = sorted(shares, key=lambda level: -(np.ptp(shares[level]) + shares[level].sum() / 20))[:_LEVELS]
    return Bars(
        column.name, list(map(show_level, chosen)), np.array([shares[k] for k in chosen]).T, False, caption
    )


def _direction_bars(direction: Array, names: list[str], sides: list[tuple[Array, Array]], how: str) -> Bars:
    middles, shares = _binned(sides)
    largest = np.argsort(-abs(direction))[:5]
    terms = [
        f"{direction[k]:+.2f} {names[k]}" for k in largest if abs(direction[k]) > 0.2 * abs(direction).max()
    ]
    caption = f"{', '.join(terms)}{', and smaller terms' * (len(terms) < len(names))}. {how}"
    return Bars("The most telling direction", list(map(show_number, middles.round(6))), shares, True, caption)


def stored_direction(sides: Sequence[StandIn], values: Array, encoding: Encoding) -> Bars:
    """The one with the largest of `values`. The `encoding` of a plain array has no columns."""
    row = int(values.argmax())
    direction, gain = sides[0].directions[row], encoding.gain if encoding.columns else 1.0
    names = encoding.feature_names() or [f"column {k + 1}" for k in range(len(direction))]
    atoms = [side.packed[row].reshape(side.holding.parts, -1) for side in sides]
    how = f"It is the best of the {len(values):,} stored directions."
    return _direction_bars(direction, names, [(own[0] / gain, own[1]) for own in atoms], how)


def searched_direction(x: Array, y: Array, names: list[str], sigma: float) -> Bars:
    """Some direction tells any two samples apart, so it is shown on rows that did not choose it."""
    if min(len(x), len(y)) < 2:
        x, y = np.vstack([x, x]), np.vstack([y, y])
    direction = max_sliced_wasserstein(x[::2], y[::2], sigma=sigma, directions=16, rng=0, tol=1e-2).direction
    sides = [(rows[1::2] @ direction, np.ones(len(rows) // 2)) for rows in (x, y)]
    return _direction_bars(direction, names, sides, "It was found on some rows, and is shown on others.")
