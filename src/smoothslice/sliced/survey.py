"""A quick look at two samples: where they lie, how wide they are, and whether they are finite."""

import math

from smoothslice.arrays.namespace import Array, as_float64, namespace
from smoothslice.arrays.samples import check_finite
from smoothslice.kernels import Kernels

_PILOT_ROWS = 12  # from each sample


class Survey:
    def __init__(self, kernels: Kernels, x: Array, y: Array, *, centred: bool = True) -> None:
        xp = namespace(x)
        rows = [sample[:: -(-sample.shape[0] // _PILOT_ROWS)] for sample in (x, y)]
        self._pilot = pilot = xp.sort(xp.concat(rows, axis=0), axis=0)
        count = pilot.shape[0]
        median = pilot[count // 2]
        far = xp.abs(median) > 3 * (pilot[-1 - count // 4] - pilot[count // 4])
        # Subtracting a centre costs a pass, so it is done only where an offset would cost digits.
        self.centre: Array | None = xp.where(far, median, 0.0) if centred and xp.any(far) else None
        squares = [kernels.mean_square(sample, self.centre) for sample in (x, y)]
        if not math.isfinite(sum(squares)):
            check_finite("x", x)
            check_finite("y", y)
        self.magnitude = math.sqrt(max(squares))  # of a centred entry; infinite if squares overflow

    def scale(self) -> float:
        """Roughly the standard deviation of a slice, not counting outliers and gaps."""
        xp = namespace(self._pilot)
        count, dim = self._pilot.shape
        gaps = as_float64(xp.sort(self._pilot[1:] - self._pilot[:-1], axis=0)[(count - 1) // 2])
        return 0.4 * count * math.sqrt(float(gaps @ gaps) / dim)
