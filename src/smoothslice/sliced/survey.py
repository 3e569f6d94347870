"""A quick look at two samples: where they lie, and how wide they are."""

import math

from smoothslice.arrays.namespace import Array, as_float64, namespace
from smoothslice.arrays.samples import sorted_pilot
from smoothslice.arrays.speculation import speculating


class Survey:
    def __init__(self, x: Array, y: Array, *, centred: bool = True) -> None:
        xp = namespace(x)
        self._pilot = pilot = sorted_pilot(x, y)
        count = pilot.shape[0]
        median = pilot[count // 2]
        far = xp.abs(median) > 3 * (pilot[-1 - count // 4] - pilot[count // 4])
        # Subtracting a centre costs a pass, so it is done only where an offset would cost digits.
        subtracts = centred and (speculating() or xp.any(far))
        self.centre: Array | None = xp.where(far, median, 0.0) if subtracts else None

    def scale(self) -> float:
        """Roughly the standard deviation of a slice, not counting outliers and gaps; 0 if unknown."""
        if speculating():
            return 0.0
        xp = namespace(self._pilot)
        count, dim = self._pilot.shape
        gaps = as_float64(xp.sort(self._pilot[1:] - self._pilot[:-1], axis=0)[(count - 1) // 2])
        scale = 0.4 * count * math.sqrt(float(gaps @ gaps) / dim)
        return scale if math.isfinite(scale) else 0.0
