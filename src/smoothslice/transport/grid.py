"""The squared distance between the cells of a regular grid, whose kernel is a convolution along each axis."""

import math

from smoothslice.arrays.namespace import Array, as_float64, namespace
from smoothslice.kernels import kernels_for
from smoothslice.kernels.types import Averages
from smoothslice.transport.cloud import Cloud

# Both factors of a convolution are lifted by exp(_LIFT), to use float64's exponents at both ends.
_LIFT, _DEPTH = 340.0, 1030.0
_TRUSTED = 990.0  # a sum this far below its line's top may have lost terms


def coordinates(shape: tuple[int, ...], spacing: float, beside: Array) -> Array:
    """The cells' places, (cells, len(shape)), in the order of the flattened grid."""
    xp = namespace(beside)
    axes = [spacing * xp.arange(size, dtype=xp.float64, device=beside.device) for size in shape]
    return xp.stack([xp.reshape(axis, (-1,)) for axis in xp.meshgrid(*axes, indexing="ij")], axis=1)


class LogConvolution:
    """h -> log sum_j exp(h_j - sharpness |z_i - z_j|^2), right at any range of h."""

    def __init__(self, shape: tuple[int, ...], spacing: float, sharpness: float, beside: Array) -> None:
        xp = self._xp = namespace(beside)
        self.sharpness, self._kernels = sharpness, kernels_for(beside)
        self._places = {
            size: spacing * xp.arange(size, dtype=xp.float64, device=beside.device) for size in shape
        }
        self._matrices = {
            size: self._lifted(-sharpness * (z[:, None] - z) ** 2)
            for size, z in self._places.items()
            if size <= 2048
        }

    def _lifted(self, exponents: Array) -> Array:
        xp = self._xp
        return xp.where(exponents > -_DEPTH, xp.exp(xp.clip(exponents, min=-_DEPTH) + _LIFT), 0.0)

    def __call__(self, h: Array) -> Array:
        xp = self._xp
        for _ in range(h.ndim):  # each turn convolves the last axis, and brings it to the front
            lines = self._along_rows(xp.reshape(h, (-1, h.shape[-1])))
            h = xp.reshape(lines.T, (h.shape[-1], *h.shape[:-1]))
        return h

    def _along_rows(self, lines: Array) -> Array:
        xp, size = self._xp, lines.shape[1]
        if size in self._matrices:
            scaled, top = self._kernels.lift(lines, _LIFT, _DEPTH)
            result = xp.log(scaled @ self._matrices[size])
            doubtful = (xp.min(result, axis=1) < 2 * _LIFT - _TRUSTED) & (top > -math.inf)
            result += top[:, None] - 2 * _LIFT
        else:
            result, doubtful = xp.full_like(lines, -math.inf), xp.max(lines, axis=1) > -math.inf
        if doubtful.any():
            bias = lines[doubtful]
            places, reg = (
                xp.zeros_like(bias) + self._places[size],
                xp.full_like(bias[:, 0], 1 / self.sharpness),
            )
            soft = self._kernels.softmin(
                places, 0 * places, places, bias / self.sharpness, reg, 2.0, 0 * reg, reg > 0
            )
            result[doubtful] = -self.sharpness * soft.potential
        return result


class Grid(Cloud):
    """`points` are the grid's coordinates, about any origin."""

    def __init__(self, points: Array, shape: tuple[int, ...], spacing: float) -> None:
        super().__init__(points, points, 2.0, points.dtype, by_differences=False)
        self._points, self._grid, self._spacing = points, shape, spacing
        self._convolution: LogConvolution | None = None

    def transposed(self) -> "Grid":
        return self

    def _convolve(self, bias: Array, sharpness: float) -> Array:
        if self._convolution is None or self._convolution.sharpness != sharpness:
            self._convolution = LogConvolution(self._grid, self._spacing, sharpness, bias)
        return self._xp.reshape(self._convolution(self._xp.reshape(bias, self._grid)), (-1,))

    def sweep(self, bias: Array, sharpness: float, log_mass: Array, exponent: float) -> tuple[Array, Array]:
        log_sums = self._convolve(bias, sharpness)
        return log_sums, self._xp.exp(bias + self._convolve(log_mass + (exponent - 1) * log_sums, sharpness))

    def average(
        self,
        bias: Array,
        sharpness: float,
        *,
        values: Array | None = None,
        cost: bool = False,
        slope: bool = False,
    ) -> Averages:
        xp, z, log_sum = self._xp, self._points, self._convolve(bias, sharpness)

        def mean(column: Array) -> Array:
            least = xp.min(column)
            return least + xp.exp(self._convolve(bias + xp.log(column - least), sharpness) - log_sum)

        def means(columns: Array) -> Array:
            return xp.stack([mean(as_float64(columns[:, k])) for k in range(columns.shape[1])], axis=1)

        centres = means(z) if cost or slope else z
        return Averages(
            log_sum,
            None if values is None else means(values),
            mean(xp.vecdot(z, z)) + xp.vecdot(z, z - 2 * centres) if cost else None,
            2 * (z - centres) if slope else None,
        )
