"""One pair of samples under the driver: its directions, precision, reduction and chain rule."""

import math
from collections.abc import Callable
from typing import Any

from smoothslice.arrays.job import Arrays, Wanted, register
from smoothslice.arrays.namespace import Array, as_float64, namespace
from smoothslice.arrays.samples import check_finite, normalise_weights
from smoothslice.arrays.speculation import expect
from smoothslice.kernels import kernels_for
from smoothslice.kernels.types import NotFinite
from smoothslice.line.held import Holding, WithHeld
from smoothslice.line.mmd import Mmd
from smoothslice.line.sinkhorn import Sinkhorn
from smoothslice.line.wasserstein import Wasserstein
from smoothslice.sliced.directions import default_kind, draw, normalise
from smoothslice.sliced.driver import Driver, Noise, Side
from smoothslice.sliced.survey import Survey

_DIVERGENCES: dict[str, Any] = {"wasserstein": Wasserstein, "mmd": Mmd, "sinkhorn": Sinkhorn}
_SINGLE_ROUND_OFF = 1e-7  # of a float32 projection, relative to the size of an entry


def _joined(halves: Array) -> Array:
    width = halves.shape[1] // 2
    return as_float64(halves[:, :width]) + as_float64(halves[:, width:])


class Problem:
    """The inputs x, y, their weights, the directions and the seed, checked and ready.

    Where `held` has the fields of a `Holding` for x or y, that input is the packed slices of a `Held`.
    """

    def __init__(
        self,
        inputs: Any,
        wanted: Wanted,
        count: int,
        sigma: float,
        smoothing: str,
        centred: bool = True,
        held: Any = (None, None),
    ) -> None:
        x, y, x_weights, y_weights, directions, seed = inputs
        if any(h and Holding(*h).halved for h in held):
            x, y, directions = (
                _joined(z) if h else z for z, h in zip((x, y, directions), (*held, True), strict=True)
            )
        self._stored = tuple(h and (z, Holding(*h)) for z, h in zip((x, y), held, strict=True))
        if any(held):  # the driver projects one row in the place of a stored side
            row = directions[:1] if all(held) else (y if held[0] else x)[:1]
            x, y = row if held[0] else x, row if held[1] else y
        self.inputs = (x, y, *inputs[2:])
        self.wanted, self.kernels = wanted, kernels_for(x)
        self.survey = Survey(x, y, centred=centred and not any(held))
        self.weights = [normalise_weights("x_weights", x_weights), normalise_weights("y_weights", y_weights)]
        if directions is None:
            self.directions = draw(count, x.shape[-1], default_kind(x.shape[-1]), seed, x)
        else:
            self.directions, self._lengths = normalise(directions)
        self.noise = Noise(sigma, seed) if smoothing == "sampled" and sigma > 0 else None
        self.sigma = 0.0 if self.noise else sigma  # what is left to convolve by
        self._sums: list[Array] = []
        self.round_off: Array = 0.0  # of a point in the last evaluation's slices, if they were float32

    def evaluate(
        self,
        divergence: Any,
        shares: Callable[[slice, Array], Array],
        *,
        streams: bool = False,
        single: bool = False,
    ) -> Array:
        """The divergence on each direction, projecting in float32 if `single`. See `Driver.run`."""
        x, y = self.inputs[:2]
        xp = namespace(x)
        self._sums.clear()  # before allocating again
        self._sums = sums = [
            xp.zeros(array.shape, dtype=array.dtype if k < 2 else xp.float64, device=x.device)
            if want
            else None
            for k, (array, want) in enumerate(zip(self.inputs, self.wanted, strict=True))
        ]
        sides = Side(x, self.weights[0][0], sums[0], sums[2]), Side(y, self.weights[1][0], sums[1], sums[3])
        if stored := [side for side in self._stored if side]:
            atoms = sum(packed.shape[1] for packed, _ in stored) / (x.shape[0] + y.shape[0])
            divergence = WithHeld(divergence, self._stored, (divergence.cost + 20) * (1 + atoms))
            streams = streams and len(stored) == 1 and not stored[0][1].radius
        driver = Driver(self.kernels, divergence, sides, self.survey, sums[4], self.noise)
        directions = xp.astype(self.directions, xp.float32) if single else self.directions
        try:
            values = driver.run(directions, shares, streams and self.noise is None)
        except NotFinite:
            check_finite("x", x)
            check_finite("y", y)
            if single:
                return self.evaluate(divergence, shares, streams=streams)
            raise ValueError("x or y has values too large to square in float64; rescale them") from None
        # Very small numbers lose more, to underflow.
        self.round_off = _SINGLE_ROUND_OFF * (driver.magnitude + 1e-15) if single else 0.0
        if not expect(xp.isfinite(values)):
            raise ValueError("x and y are too far apart: the divergence overflows float64; rescale them")
        return values

    def gradients(self, factor: Array | None = None) -> Arrays:
        """Those of the last evaluation, times `factor`, through the normalising of weights and directions."""
        xp, sums = namespace(self.directions), self._sums
        for k, (unit, total) in enumerate(self.weights, start=2):
            if self.wanted[k]:
                sums[k] = (sums[k] - sums[k] @ unit) / total
        if self.wanted[4]:
            sums[4] = (
                sums[4] - xp.vecdot(sums[4], self.directions)[:, None] * self.directions
            ) / self._lengths
        for gradient in sums:
            if gradient is not None and factor is not None:
                gradient *= factor[..., None, None] if factor.ndim else factor
        pairs = zip(sums, self.inputs, strict=True)
        return tuple(None if g is None else xp.astype(g, array.dtype, copy=False) for g, array in pairs)


@register
def sliced(
    inputs: Any,
    cotangent: Array,
    wanted: Wanted,
    *,
    base: str,
    count: int,
    sigma: float,
    smoothing: str,
    reduction: str,
    held: Any,
    **settings: Any,
) -> tuple[Array, Arrays]:
    x, y = inputs[:2]
    xp, power = namespace(x), settings.get("p", 2.0)

    def shares(rows: slice, values: Array) -> Array:
        share = (
            as_float64(cotangent[..., rows].reshape(-1))
            if reduction == "none"
            else xp.full_like(values, 1 / count)
        )
        return xp.where(values != 0, share, 0.0)  # equal measures have no gradient, whatever round-off says

    with kernels_for(x).session():
        problem = Problem(inputs, wanted, count, sigma, smoothing, held=held)
        if base != "sinkhorn":  # which always meets tol on each row
            settings["each"] = reduction == "none" or x.ndim > 2
        divergence = _DIVERGENCES[base](sigma=problem.sigma, **settings)
        streams = sigma > 0 or base == "mmd"
        # Near p = 1 the gradient is a sign, which round-off can flip.
        single = base == "wasserstein" and (power == 2 or not any(wanted))
        single = single and problem.kernels.SINGLE_PRECISION and x.dtype == xp.float32 and not any(held)
        shape = (*x.shape[:-2], count)
        values = problem.evaluate(divergence, shares, streams=streams, single=single).reshape(shape)
        if single:  # is the distance long enough to have outweighed the round-off?
            distance = (values.min(-1) if reduction == "none" else values.sum(-1) / count) ** (1 / power)
            averaging = min(3, math.sqrt(min(x.shape[-2], y.shape[-2])) / (4 * power))
            if (problem.round_off > settings["tol"] * averaging * distance).any():
                values = problem.evaluate(divergence, shares, streams=streams).reshape(shape)
        if reduction == "none":
            return values, problem.gradients()
        value, factor = values.sum(-1) / count, cotangent
        if reduction == "root":
            mean, value = value, xp.where(value > 0, value, 0.0) ** (1 / power)
            factor = value / xp.where(mean > 0, mean, 1.0) / power * (1.0 if cotangent is None else cotangent)
        return value, problem.gradients(factor)
