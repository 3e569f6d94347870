"""A quick look at two samples: where they lie, and how wide they are."""

import math

from smoothslice.arrays.namespace import Array, as_float64, namespace
from smoothslice.arrays.samples import sorted_pilot
from smoothslice.arrays.speculation import speculating


class Survey:
    def __init__(self, x: Array, y: Array, *, centred: bool = True) -> None:
        xp = namespace(x)
        self._pilot = pilot = sorted_pilot(x, y)
        count = pilot.shape[-2]
        low, median, high = (
            pilot[..., k : k + 1, :] for k in (count // 4, count // 2, count - 1 - count // 4)
        )
        far = abs(median) > 3 * (high - low)
        # Subtracting a centre costs a pass, so it is done only where an offset would cost digits.
        subtracts = centred and (speculating() or far.any())
        self.centre: Array | None = xp.where(far, median, 0.0) if subtracts else None

    def scale(self) -> float:
        """Roughly the standard deviation of a slice, not counting outliers and gaps; 0 if unknown."""
        if speculating():
            return 0.0
        pilot, count = self._pilot, self._pilot.shape[-2]
        gaps = namespace(pilot).sort(pilot[..., 1:, :] - pilot[..., :-1, :], axis=-2)
        usual = as_float64(gaps[..., (count - 1) // 2, :]).reshape(-1)
        scale = 0.4 * count * math.sqrt(float(usual @ usual) / len(usual))
        return scale if math.isfinite(scale) else 0.0
