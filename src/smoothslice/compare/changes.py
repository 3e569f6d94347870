"""What changed in a column, and whether that looks like a mistake in the tables."""

import math
import re
from collections import Counter

import numpy as np

from smoothslice.arrays.namespace import Array
from smoothslice.tables.align import Note, listed
from smoothslice.tables.columns import Column, Numbers
from smoothslice.tables.profile import Histogram, Profile, Shape
from smoothslice.tables.variables import show_date

_CLEAR = 3.0  # standard errors
_POWERS_OF_TEN = tuple(10.0**k for k in range(1, 10))
_IMPERIAL = (2.2046, 2.54, 3.281, 1.609)  # pounds, inches, feet and miles
_TIMES = (7, 12, 24, 60, 365, 3600, 86400)
_UNITS = (*_POWERS_OF_TEN, *_IMPERIAL, *_TIMES, 2**20)


def show_number(value: float) -> str:
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e12 else f"{value:.3g}"


def show_value(column: Numbers, value: float) -> str:
    if not math.isfinite(value):
        return str(value)
    if column.kind == "date":
        return show_date(round(value) if column.scale > 3 else value)
    if abs(value) < 1e-6 * column.scale:  # what is left of 0 after standardising
        return "0"
    digits = 3 + max(0, round(math.log10(abs(value) / column.scale) - 0.5))
    if 1000 <= abs(value) < 1e15 and column.scale > 2:
        return f"{value:.0f}"
    return f"{value:.{max(digits, 4) if abs(value) >= 999 else digits}g}"


def show_level(level: str) -> str:
    return repr(level if len(level) <= 24 else level[:21] + "...") if level else "missing"


def _shares(first: float, second: float) -> str:
    digits = 0 if abs(first - second) >= 0.05 else 1 if abs(first - second) >= 0.003 else 3
    return f"{first:.{digits}%} -> {second:.{digits}%}"


def _strength(first: Array, second: Array, error: float) -> Array:
    """The difference of two shares, in standard errors."""
    pooled = (first + second) / 2
    return np.abs(first - second) / (error * np.sqrt((pooled * (1 - pooled)).clip(0) + error**2))


def describe(column: Column, a: Profile, b: Profile, error: float) -> str:
    """`error` is the standard error of a difference in means, in standard deviations."""
    if isinstance(a, Counter) and isinstance(b, Counter):
        return _describe_levels(a, b)
    assert isinstance(column, Numbers)
    assert isinstance(a, Histogram)
    assert isinstance(b, Histogram)
    missing = [side.counts[-1] / side.counts.sum() for side in (a, b)]
    found = [(float(_strength(missing[0], missing[1], error)), f"missing {_shares(*missing)}")]
    if max(missing) < 1:
        error /= math.sqrt(1 - max(missing))
        found += _describe_values(column, a, b, error)
    strongest = max(strength for strength, _ in found)
    return "; ".join(
        [text for strength, text in found if strength >= min(strongest, max(_CLEAR, strongest / 5))][:3]
    )


def _describe_values(column: Numbers, a: Histogram, b: Histogram, error: float) -> list[tuple[float, str]]:
    first, second = (side.counts[:-1] / side.counts[:-1].sum() for side in (a, b))
    pooled = (a.counts + b.counts)[:-1]
    values = column.centre + column.scale * (a.sums + b.sums)[:-1] / pooled.clip(1e-9)

    def share_of(k: int) -> str:
        return f"exactly {show_value(column, values[k])} in {_shares(first[k], second[k])}"

    narrow = np.diff(column.edges, prepend=-np.inf, append=np.inf) < 3e-3 * column.scale
    piles = _strength(first, second, error) * (narrow & (np.maximum(first, second) > 0.03))
    if np.count_nonzero(pooled) <= 2 and narrow[pooled > 0].all():
        return [(piles.max(), share_of(np.flatnonzero(pooled)[-1]))]
    means = [side.sums[:-1].sum() / side.counts[:-1].sum() for side in (a, b)]
    tails = _strength(np.cumsum(first), np.cumsum(second), error)[:-1]
    below = np.cumsum((first + second) / 2) - (first + second) / 4
    shift = max(abs(means[0] - means[1]), abs((first - second) @ below) * math.sqrt(12)) / error
    word, middles = "median", [show_value(column, side.shape.median) for side in (a, b)]
    if middles[0] == middles[1]:
        word, middles = "mean", [show_value(column, column.centre + column.scale * mean) for mean in means]
    found = [(shift, f"{word} {middles[0]} -> {middles[1]}")]
    low, high = sorted(side.shape.deviation for side in (a, b))
    if high > 1.05 * low:
        spreads = " -> ".join(show_number(side.shape.deviation) for side in (a, b))
        unit = " days" if column.kind == "date" else ""
        found.append((min(1.2 * math.log(high / max(low, 1e-300)), 1.2) / error, f"spread {spreads}{unit}"))
    pile = int(piles.argmax())
    moments = max(strength for strength, _ in found)
    if piles[pile] >= 0.85 * tails.max() and piles[pile] > 0.7 * moments:
        found.insert(0, (piles[pile], share_of(pile)))
    elif tails.max() > 1.15 * moments:
        cut = int(tails.argmax())
        edge = show_value(column, column.edges[cut])
        shares = [side[: cut + 1].sum() for side in (first, second)]
        text = (
            f"up to {edge} in {_shares(*shares)}"
            if sum(shares) < 1
            else f"over {edge} in {_shares(*(max(0, 1 - s) for s in shares))}"
        )
        found.append((tails[cut], text))
    return found


def _describe_levels(a: Counter[str], b: Counter[str]) -> str:
    rows = a.total(), b.total()
    shares = {level: (a[level] / rows[0], b[level] / rows[1]) for level in sorted(a.keys() | b.keys())}
    ranked = sorted(shares, key=lambda level: -abs(math.sqrt(shares[level][0]) - math.sqrt(shares[level][1])))
    # One that rose and one that fell say the most.
    rose = [shares[level][1] > shares[level][0] for level in ranked]
    opposite = [level for level, up in zip(ranked, rose, strict=True) if up != rose[0]]
    chosen = ranked[:1] + (opposite[:1] if len(ranked) > 2 else [])
    return "; ".join(f"{show_level(level)} {_shares(*shares[level])}" for level in chosen)


def _plain(level: str) -> str:
    """Without what typing, exporting and encodings change."""
    mostly_ascii = 2 * len(re.findall("[A-Za-z]", level)) > max(3, len(level))
    level = re.sub(r"[\x80-\U0010ffff]", "", level) if mostly_ascii else level
    return re.sub(r"[\s_'\"]|(?<=[a-z])[-.]|[.,;:!]+$", "", level.casefold())


def diagnose(column: Column, a: Profile, b: Profile, tables: tuple[str, str]) -> list[Note]:
    if isinstance(a, Counter) and isinstance(b, Counter):
        mistake, remarks = _label_mistake(a, b, tables), []
    else:
        assert isinstance(column, Numbers)
        assert isinstance(a, Histogram)
        assert isinstance(b, Histogram)
        mistake = _number_mistake(column, a.shape, b.shape, tables)
        remarks = _far_values(column, a.shape, b.shape, tables)
    if mistake:
        return [Note(f"{column.name!r} {mistake}", column.name, warns=True)]
    return [Note(f"{column.name!r} {remark}", column.name) for remark in remarks]


def _label_mistake(a: Counter[str], b: Counter[str], tables: tuple[str, str]) -> str | None:
    theirs = {_plain(level): level for level, _ in b.most_common()[::-1] if level not in a}
    twins = [
        (level, theirs[_plain(level)])
        for level, _ in a.most_common()
        if level not in b and _plain(level) in theirs and _plain(level)
    ]
    if not twins:
        first, second = (set(side) - {""} for side in (a, b))
        disjoint = first and second and first.isdisjoint(second)
        return "has no label in common between the tables" if disjoint else None
    ours, other = ([pair[k] for pair in twins[:3]] for k in range(2))
    how = "differently"
    for table, long, short in ((tables[1], other, ours), (tables[0], ours, other)):
        if long == [level + "." for level in short]:
            how = f"with a full stop at the end in {table}"
    return f"has the same labels, spelled {how}: {listed(ours)} against {listed(other)}"


def _number_mistake(column: Numbers, a: Shape, b: Shape, tables: tuple[str, str]) -> str | None:
    if math.isnan(a.median) != math.isnan(b.median):
        return f"is empty in {tables[0] if math.isnan(a.median) else tables[1]}"
    if column.kind == "number" and a.median and a.deviation:
        ratios = np.array([b.median / a.median, b.deviation / a.deviation])
        for unit in _UNITS:
            for table, (middle, spread) in ((tables[1], ratios / unit), (tables[0], ratios * unit)):
                if abs(middle - 1) < (0.2 if unit >= 100 else 0.04) and abs(spread - 1) < 0.2:
                    return f"is about {unit:,.7g} times as large in {table}: other units?"
    return None


def _far_values(column: Numbers, a: Shape, b: Shape, tables: tuple[str, str]) -> list[str]:
    span = column.high - column.low
    return [
        f"reaches {show_value(column, value)} in {table}, far from the other values"
        for table, own, other in ((tables[0], a, b), (tables[1], b, a))
        for value, rival in ((own.least, other.least), (own.most, other.most))
        if abs(value - column.centre) > 10 * span > abs(rival - column.centre)
        and abs(own.median - column.centre) < span
    ]
