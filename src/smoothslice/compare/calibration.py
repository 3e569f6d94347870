"""One exact p-value from several statistics that were evaluated on the same labellings."""

from typing import NamedTuple

import numpy as np

from smoothslice.arrays.namespace import Array

_BODY, _TAIL = 0.3, 0.03


class Family(NamedTuple):
    """A statistic under each labelling, the observed one first, and its share of the level."""

    values: Array
    weight: float

    def evidence(self, values: Array) -> Array:
        """Minus the logarithm of a weighted p-value.

        Past the last few labellings it follows an exponential tail, so overwhelming evidence in one
        family outranks the luck of the others. It treats all labellings alike, which keeps the test exact.
        """
        ordered = np.sort(self.values)
        count = len(ordered)
        body, tail = ordered[count - 1 - int(_BODY * count)], ordered[count - 1 - int(_TAIL * count)]
        scale = max((tail - body) / np.log(_BODY / _TAIL), (ordered[-1] - body) / 40, 1e-9)
        as_large = count - np.searchsorted(ordered, np.minimum(values, tail) - 1e-6 * abs(tail))
        return np.log(self.weight * count / as_large) + np.maximum(values - tail, 0) / scale


class Calibration:
    def __init__(self, families: dict[str, Family]) -> None:
        self.families = families
        self.combined = np.max([family.evidence(family.values) for family in families.values()], axis=0)
        self._ordered = np.sort(self.combined)
        self.p_value = float(self._share_reaching(self.combined[0]))

    def _share_reaching(self, evidence: Array) -> Array:
        # Labellings that differ by round-off alone count as ties.
        count = len(self._ordered)
        return np.maximum(1, count - np.searchsorted(self._ordered, evidence - 1e-3)) / count

    def adjusted(self, name: str, values: Array) -> Array:
        """P-values for members of a family, which allow for every other statistic in every family."""
        return self._share_reaching(self.families[name].evidence(values))

    def threshold(self, name: str, level: float) -> float:
        """The least value in a family that would be significant; infinity if none would."""
        values = np.linspace(0, 40, 4000) ** 2
        passes = self.adjusted(name, values) <= level
        return float(values[passes.argmax()]) if passes.any() else np.inf
