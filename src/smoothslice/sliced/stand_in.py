"""Stored slices in the place of a sample."""

import numbers
import os
from typing import Any

import numpy as np

from smoothslice.arrays.namespace import Array, to_host
from smoothslice.arrays.samples import Samples, check_samples
from smoothslice.files import container
from smoothslice.line.held import Holding


class StandIn:
    """What the sliced divergences need of a sketch or a release.

    Attributes:
        sigma: The smoothing.
        directions: Unit rows, (L, d).
        tol: The least tolerance that it can serve.
    """

    sigma: float
    directions: Array
    tol: float
    smoothing = "exact"
    __array_ufunc__ = None  # an array on the left of + must not take it for an element

    @property
    def packed(self) -> Array:
        """As `Held` takes them."""
        raise NotImplementedError

    @property
    def holding(self) -> Holding:
        raise NotImplementedError

    def prepare(self, sample: Array, bridge: Any) -> Array:
        """A sample, treated before slicing as the one behind this was."""
        return sample

    def contents(self) -> container.Contents:
        raise NotImplementedError

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write it, whole or not at all, for `load`."""
        container.write(path, self.contents())

    def require_like(self, other: "StandIn") -> None:
        """Raises ValueError unless both slice and smooth alike."""
        remedy = "make the second with like= the first"
        if self.smoothing != other.smoothing:
            raise ValueError("a release of projections can be compared only with rows, or with another such")
        if self.sigma != other.sigma:
            raise ValueError(f"the sketches differ in sigma, {self.sigma:g} and {other.sigma:g}; {remedy}")
        if not same_directions(self.directions, other.directions):
            raise ValueError(
                f"the sketches have different directions, of shapes {self.directions.shape} and "
                f"{other.directions.shape}; {remedy}"
            )

    def require_settings(self, sigma: Any, directions: Any) -> None:
        """Raises ValueError unless each is None or its own."""
        if sigma is not None and sigma != self.sigma:
            raise ValueError(
                f"sigma is {sigma}, but the sketch was made with {self.sigma:g}; leave sigma out"
            )
        if isinstance(directions, numbers.Integral):
            agree = directions == len(self.directions)
        else:
            agree = directions is None or same_directions(self.directions, to_host(directions), 1e-6)
        if not agree:
            raise ValueError("directions differ from those that the sketch was made with; leave them out")


def same_directions(unit: Array, other: Array, within: float = 1e-12) -> bool:
    if unit is other or unit.shape != other.shape:
        return unit is other
    lengths = np.linalg.norm(other, axis=1, keepdims=True)
    return bool((np.abs(unit * lengths - other) < within * lengths).all())


def check_stand_ins(x: Any, y: Any, sigma: Any, directions: Any, smoothing: Any, tol: Any) -> StandIn:
    """One of x and y that is a stand-in, once the other and the options prove to suit it."""
    stand_ins = [z for z in (x, y) if isinstance(z, StandIn)]
    lead = stand_ins[0]
    if len(stand_ins) == 2:
        x.require_like(y)
    # The functions' own defaults give way.
    lead.require_settings(
        sigma or None, None if type(directions) is int and directions == 128 else directions
    )
    if smoothing not in ("exact", lead.smoothing):
        raise ValueError(f"smoothing={smoothing!r} is not possible: a sketch is smoothed exactly")
    least = max([z.tol for z in stand_ins])
    if isinstance(tol, numbers.Real) and float(tol) < least:
        raise ValueError(f"tol is {tol}, but the sketch was made for {least:g}; sketch with the smaller tol")
    return lead


def pack_samples(x: Any, y: Any, x_weights: Any, y_weights: Any) -> tuple[Samples, Array, tuple[Any, ...]]:
    """As `check_samples`, with a stand-in's slices packed; its directions; and each side's `Holding`."""
    lead, other = (x, y) if isinstance(x, StandIn) else (y, x)
    for name, z, weights in (("x", x, x_weights), ("y", y, y_weights)):
        if isinstance(z, StandIn) and weights is not None:
            raise ValueError(f"{name}_weights cannot apply to a sketch; give weights when making it")
    if isinstance(other, StandIn):
        samples = check_samples([0.0], [0.0], None, None)._replace(x=x.packed, y=y.packed)
        return samples, x.directions, (tuple(x.holding), tuple(y.holding))
    samples = check_samples(other, other, x_weights, y_weights)
    if samples.x.shape[-1] != lead.directions.shape[1]:
        raise ValueError(
            f"x and y differ in dimension: the sketch is of {lead.directions.shape[1]} columns, "
            f"and the sample has {samples.x.shape[-1]}"
        )
    bridge, directions, packed = samples.bridge, lead.directions, lead.packed
    if halved := bridge.convert(directions, samples.x).itemsize < 8:
        directions, packed = (np.hstack([own, own - own.astype(np.float32)]) for own in (directions, packed))
    directions, packed = (bridge.convert(own, samples.x) for own in (directions, packed))
    sides = [
        (samples.across_batch(packed, 2), (*lead.holding[:2], halved)),
        (lead.prepare(samples.x, bridge), None),
    ]
    (x, x_held), (y, y_held) = sides if lead is x else sides[::-1]
    return samples._replace(x=x, y=y), directions, (x_held, y_held)
