"""How one column becomes features for slicing, and bins for testing."""

import dataclasses
import functools
import math
import zlib
from collections.abc import Mapping
from typing import TypeAlias

import numpy as np
from scipy.special import ndtr

from smoothslice.arrays.namespace import Array
from smoothslice.kernels.cpu.binning import bin_values
from smoothslice.tables.variables import Labels

_TAIL = 0.005
_QUANTILES = ndtr(np.linspace(-4.5, 4.5, 433))
_EVEN_EDGES = 65
_LARGEST, _NARROWEST = 1e307, 1e-304  # so that a fence's width, and bins per unit of it, stay finite
_MOST_LEVELS, _COMMON_SHARE, _BUCKETS = 32, 0.02, 8


def fence(ordered: Array) -> tuple[float, float]:
    """Values beyond it are strays, such as 9999, and are moved onto it so that they do not set the scale."""
    finite = ordered[np.searchsorted(ordered, -np.inf, "right") : np.searchsorted(ordered, np.inf)]
    if not len(finite):
        return -1.0, 1.0
    inward = int(np.ceil(_TAIL * len(finite))) if len(finite) > 20 else 0
    low, high = float(finite[inward]), float(finite[-1 - inward])
    if low == high:
        low, high = float(finite[0]), float(finite[-1])
    if low % 1 and (
        math.isclose(low, high, rel_tol=1e-14) or np.float32(low) == high or np.float32(high) == low
    ):
        high = low  # one number, stored in two ways
    low, high = (min(max(end, -_LARGEST), _LARGEST) for end in (low, high))
    span = max(high - low or max(1.0, abs(low)), _NARROWEST)
    return max(low - span, -_LARGEST), min(high + span, _LARGEST)


def mean_and_deviation(values: Array, low: float, high: float) -> tuple[float, float]:
    """Of the values moved inside the fence, with no overflow."""
    if not len(values):
        return 0.0, 0.0
    middle, unit = float(np.clip(values[len(values) // 2], low, high)), high - low
    scaled = np.clip(values, low, high, dtype=float)
    scaled -= middle
    scaled /= unit
    mean = scaled.mean()
    deviation = np.sqrt(max(0.0, scaled @ scaled / len(scaled) - mean**2))
    return float(middle + unit * mean), float(unit * deviation)


@dataclasses.dataclass(frozen=True, eq=False)
class Numbers:
    """A score in standard deviations, 0 where missing, and with `gaps` an indicator of that.

    Bin k holds the values above k of the `edges`, and one more bin holds the missing.
    """

    name: str
    kind: str
    centre: float
    scale: float
    low: float
    high: float
    gaps: bool
    edges: Array
    unit: str = ""

    @staticmethod
    def fit(name: str, kind: str, ordered: Array, gaps: bool) -> "Numbers":
        """To the values that are present, ascending."""
        low, high = fence(ordered)
        centre, deviation = mean_and_deviation(ordered, low, high)
        scale = deviation if deviation > 1e-6 * (high - low) else (high - low) / 2
        edges = np.linspace(low, high, _EVEN_EDGES)
        if len(ordered):
            quantiles = ordered[(_QUANTILES * (len(ordered) - 1)).round().astype(int)]
            marks = np.unique(np.clip(quantiles, low, high, dtype=float))
            # A repeated value gets a bin of its own, wide enough to hold its float32 or 15-digit copy.
            margin = np.minimum(2e-7 * np.abs(marks), 1e-3 * scale) + 1e-12 * scale
            repeated = np.searchsorted(ordered, marks + margin) - np.searchsorted(ordered, marks - margin) > 1
            near = scale / 32  # an even edge this close to a mark gives way to it
            next_mark = marks[np.searchsorted(marks, edges - near).clip(max=len(marks) - 1)]
            apart = np.abs(edges - next_mark) > near
            edges = np.concatenate([edges[apart], marks + margin, (marks - margin)[repeated]])
        return Numbers(name, kind, centre, scale, low, high, gaps, np.unique(edges))

    @property
    def width(self) -> int:
        return 1 + self.gaps

    def code(self, values: Array) -> tuple[Array, Array, Array]:
        """Each value's score, NaN if missing; its bin; and each bin's count and sum of scores."""
        return bin_values(values, self.edges, self.low, self.high, self.centre, self.scale)

    def expand(self, scores: Array) -> dict[int, Array]:
        """The features that are not all zero."""
        missing = np.isnan(scores)
        if not missing.any():
            return {0: scores}
        return {0: np.where(missing, 0, scores)} | ({1: missing} if self.gaps else {})

    def feature_names(self) -> list[str]:
        return [self.name, f"{self.name} is missing"][: self.width]


@dataclasses.dataclass(frozen=True, eq=False)
class Categories:
    """An unscaled indicator for each of the `levels`. Other levels share the `buckets`, by a hash."""

    name: str
    levels: tuple[str, ...]
    buckets: int
    verbatim: bool = False  # whether 01 and 1 are different levels
    kind: str = "category"

    @staticmethod
    def fit(name: str, counts: Mapping[str, int], open_ended: bool) -> "Categories":
        if len(counts) <= _MOST_LEVELS:
            return Categories(name, tuple(sorted({*counts, *[""] * open_ended})), int(open_ended))
        # One pool of the rare would hide a change among them, and would be biased by their choice.
        least = _COMMON_SHARE * sum(counts.values())
        return Categories(name, tuple(sorted(level for level, n in counts.items() if n >= least)), _BUCKETS)

    @property
    def width(self) -> int:
        return len(self.levels) + self.buckets

    @functools.cached_property
    def _slots(self) -> dict[str, int]:
        return {level: slot for slot, level in enumerate(self.levels)}

    def slots(self, levels: list[str]) -> Array:
        own, first, buckets = self._slots, len(self.levels), max(1, self.buckets)
        return np.array(
            [
                own[level] if level in own else first + zlib.crc32(level.encode()) % buckets
                for level in levels
            ],
            np.uint16,
        )

    def code(self, labels: Labels) -> Array:
        return self.slots(labels.levels)[labels.codes]

    def expand(self, slots: Array) -> dict[int, Array]:
        return {slot: slots == slot for slot in np.flatnonzero(np.bincount(slots)).tolist()}

    def feature_names(self) -> list[str]:
        named = [f"{self.name} is {level or 'missing'}" for level in self.levels]
        return named + [f"{self.name} is rare"] * self.buckets


Column: TypeAlias = Numbers | Categories
