"""A sliced divergence of one pair of samples: precision, reduction and the chain rule around the driver."""

import math
from typing import Any

from smoothslice.arrays.job import Arrays, Wanted, register
from smoothslice.arrays.namespace import Array, as_float64, namespace
from smoothslice.arrays.samples import normalise_weights
from smoothslice.kernels import kernels_for
from smoothslice.line.mmd import Mmd
from smoothslice.line.sinkhorn import Sinkhorn
from smoothslice.line.wasserstein import Wasserstein
from smoothslice.sliced.directions import default_kind, draw, normalise
from smoothslice.sliced.driver import Driver, Noise, Side
from smoothslice.sliced.survey import Survey

_DIVERGENCES: dict[str, Any] = {"wasserstein": Wasserstein, "mmd": Mmd, "sinkhorn": Sinkhorn}
_SINGLE_ROUND_OFF = 1e-7  # of a float32 projection, relative to the size of an entry


@register
def sliced(
    inputs: Any,
    cotangent: Array | None,
    wanted: Wanted,
    *,
    base: str,
    count: int,
    sigma: float,
    smoothing: str,
    reduction: str,
    **settings: Any,
) -> tuple[Array, Arrays]:
    """The inputs are x, y, their weights, the directions and the seed."""
    x, y, x_weights, y_weights, given_directions, seed = inputs
    xp, kernels = namespace(x), kernels_for(x)
    with kernels.session():
        survey = Survey(kernels, x, y)
        weights = [normalise_weights("x_weights", x_weights), normalise_weights("y_weights", y_weights)]
        if given_directions is None:
            directions, lengths = draw(count, x.shape[1], default_kind(x.shape[1]), seed, x), None
        else:
            directions, lengths = normalise(given_directions)
        noise = Noise(sigma, seed) if smoothing == "sampled" and sigma > 0 else None
        divergence = _DIVERGENCES[base](sigma=0.0 if noise else sigma, **settings)
        streams = noise is None and (sigma > 0 or base == "mmd")
        power = settings.get("p", 2.0)

        def shares(rows: slice, values: Array) -> Array:
            share = as_float64(cotangent[rows]) if reduction == "none" else xp.full_like(values, 1 / count)
            # Zero is a divergence's least value, so the gradient there is zero too.
            return share if settings.get("unbiased") else xp.where(values > 0, share, 0.0)

        def evaluate(dtype: Any) -> tuple[Array, list[Array]]:
            gradients = [
                xp.zeros(array.shape, dtype=array.dtype if k < 2 else xp.float64, device=x.device) if want else None
                for k, (array, want) in enumerate(zip(inputs, wanted, strict=True))
            ]
            sides = Side(x, weights[0][0], gradients[0], gradients[2]), Side(y, weights[1][0], gradients[1], gradients[3])
            driver = Driver(kernels, divergence, sides, survey, gradients[4], noise)
            return driver.run(xp.astype(directions, dtype), shares, streams), gradients

        single = kernels.SINGLE_PRECISION and x.dtype == xp.float32 and base == "wasserstein"
        # Near p = 1 the gradient is a sign, which round-off can flip.
        single = single and 1e-10 < survey.magnitude < 1e10 and (power == 2 or not any(wanted))
        if single:
            values, gradients = evaluate(xp.float32)
            distance = float(xp.min(values) if reduction == "none" else xp.mean(values)) ** (1 / power)
            averaging = min(3, math.sqrt(min(x.shape[0], y.shape[0])) / (4 * power))
            single = _SINGLE_ROUND_OFF * survey.magnitude <= settings["tol"] * averaging * distance
        if not single:
            gradients = []  # free them first
            values, gradients = evaluate(xp.float64)
        if not xp.all(xp.isfinite(values)):
            raise ValueError("x and y are too far apart: the divergence overflows float64; rescale them")

        for k, (unit, total) in enumerate(weights, start=2):
            if wanted[k]:
                gradients[k] = (gradients[k] - gradients[k] @ unit) / total
        if wanted[4]:
            gradients[4] = (gradients[4] - xp.vecdot(gradients[4], directions)[:, None] * directions) / lengths
        output = values
        if reduction != "none":
            output, factor = _reduce(values, reduction, power)
            factor *= 1.0 if cotangent is None else float(cotangent)
            for gradient in gradients:
                if gradient is not None and factor != 1:
                    gradient *= factor
        return output, tuple(
            None if gradient is None else xp.astype(gradient, array.dtype, copy=False)
            for gradient, array in zip(gradients, inputs, strict=True)
        )


def _reduce(values: Array, reduction: str, power: float) -> tuple[float, float]:
    """The reduced value, and its derivative in the mean."""
    mean = float(namespace(values).mean(values))
    if reduction == "mean":
        return mean, 1.0
    if mean <= 0:
        return 0.0, 0.0
    return mean ** (1 / power), mean ** (1 / power) / mean / power
