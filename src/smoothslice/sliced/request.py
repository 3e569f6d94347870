"""The arguments that all sliced divergences share, checked once."""

from typing import Any, Literal, NamedTuple, TypeAlias

from smoothslice.arrays import options
from smoothslice.arrays.job import BATCHED, Arrays, Job
from smoothslice.arrays.namespace import Array
from smoothslice.arrays.samples import Samples, check_samples, real_array
from smoothslice.line.held import Holding
from smoothslice.sliced.batches import sliced_batch
from smoothslice.sliced.job import sliced
from smoothslice.sliced.stand_in import StandIn, check_stand_ins, pack_samples

Smoothing: TypeAlias = Literal["exact", "sampled"]
Reduction: TypeAlias = Literal["mean", "root", "none"]

LEAST_TOL = 1e-8
BATCHED[sliced.__name__] = sliced_batch


class Request(NamedTuple):
    samples: Samples
    directions: Array | None
    direction_count: int
    rng: Any
    sigma: float
    smoothing: str
    tol: float
    reduction: str
    held: tuple[Any, ...] = (None, None)  # for a sketch or a release, the fields of its `Holding`

    def inputs(self) -> Arrays:
        """Those of the `sliced` job. A generator advances only if something is drawn from it."""
        samples = self.samples
        draws = self.directions is None or self._adds_noise()
        seed = samples.bridge.seed(self.rng, samples.x, samples.y) if draws else None
        return (
            samples.x,
            samples.y,
            samples.x_weights,
            samples.y_weights,
            samples.across_batch(self.directions, 2),
            samples.across_batch(seed, 1),
        )

    def settings(self) -> tuple[tuple[str, Any], ...]:
        return (
            ("count", self.direction_count),
            ("sigma", self.sigma),
            ("smoothing", self.smoothing),
            ("tol", self.tol),
            ("held", self.held),
        )

    def sizes(self) -> list[int]:
        """The atoms in a slice of x, and of y."""
        return [
            z.shape[-1] // (Holding(*held).parts * (1 + Holding(*held).halved)) if held else z.shape[-2]
            for z, held in zip((self.samples.x, self.samples.y), self.held, strict=True)
        ]

    def without_repeats(self) -> "Request":
        """On the line there are only two directions, and the built-in divergences agree on them."""
        alike = self.directions is None and self.samples.x.shape[-1] == 1 and not self._adds_noise()
        return self._replace(direction_count=1) if alike and self.reduction != "none" else self

    def _adds_noise(self) -> bool:
        return self.smoothing == "sampled" and self.sigma > 0

    def evaluate(self, base: str, **settings: Any) -> Array:
        chosen = (
            *self.without_repeats().settings(),
            ("base", base),
            ("reduction", self.reduction),
            *settings.items(),
        )
        # Sinkhorn's solver and the unbiased MMD must look at their data before they go on.
        speculates = base != "sinkhorn" and not settings.get("unbiased") and not any(self.held)
        job = Job(
            sliced.__name__, chosen, (self.direction_count,) if self.reduction == "none" else (), speculates
        )
        return self.samples.result(self.samples.bridge.call(job, self.inputs()))


def check_request(
    x: Any,
    y: Any,
    sigma: Any,
    directions: Any,
    rng: Any,
    x_weights: Any,
    y_weights: Any,
    smoothing: Any,
    tol: Any,
    reduction: Any,
) -> Request:
    held: tuple[Any, ...] = (None, None)
    if isinstance(x, StandIn) or isinstance(y, StandIn):
        lead = check_stand_ins(x, y, sigma, directions, smoothing, tol)
        samples, directions, held = pack_samples(x, y, x_weights, y_weights)
        sigma, smoothing, count = lead.sigma, lead.smoothing, directions.shape[0]
    else:
        samples = check_samples(x, y, x_weights, y_weights)
        directions, count = check_directions(directions, samples)
    return Request(
        samples,
        directions,
        count,
        rng,
        options.number("sigma", sigma, low=0),
        options.choice("smoothing", smoothing, ("exact", "sampled")),
        options.number("tol", tol, low=LEAST_TOL, high=0.1),
        options.choice("reduction", reduction, ("mean", "root", "none")),
        held,
    )


def check_directions(directions: Any, samples: Samples) -> tuple[Array | None, int]:
    """The array, unless they are still to be drawn, and their number."""
    if not isinstance(directions, list | tuple) and getattr(directions, "ndim", 0) == 0:
        return None, options.count("directions", directions)
    directions = real_array("directions", directions, samples.bridge, samples.x)
    dim = samples.x.shape[-1]
    if directions.ndim != 2 or directions.shape[1] != dim or directions.shape[0] == 0:
        raise ValueError(
            f"directions must be a count, or an array of shape (L, {dim}) with one in each row; "
            f"its shape is {tuple(directions.shape)}"
        )
    return samples.bridge.cast(
        directions, samples.bridge.dtypes(directions, directions)[0]
    ), directions.shape[0]
