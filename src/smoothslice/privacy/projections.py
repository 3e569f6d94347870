"""The paper's mechanism: each row's projections, plus noise."""

import dataclasses
import functools
from typing import Any

import numpy as np

from smoothslice.arrays import options
from smoothslice.arrays.errors import require_memory
from smoothslice.arrays.namespace import Array
from smoothslice.files.container import Contents
from smoothslice.line.held import Holding
from smoothslice.privacy import noise
from smoothslice.privacy.calibration import check_delta, epsilon_at, projection_sensitivity
from smoothslice.privacy.grid import check_center
from smoothslice.privacy.guarantee import Guarantee
from smoothslice.privacy.ledger import Ledger, check_ledger
from smoothslice.privacy.noisy_sketch import calibrate
from smoothslice.sliced.chunks import blocks, peek
from smoothslice.sliced.sketch import stored_directions
from smoothslice.sliced.sketching import unit_directions
from smoothslice.sliced.stand_in import StandIn

_STEPS = 2.0**30  # to the larger of the clipping norm and sigma


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class ProjectionRelease(StandIn):
    """Noisy projections (n, L). A sample that is compared with them is clipped and noised alike."""

    projections: Array
    sigma: float
    directions: Array
    center: Array
    clip_norm: float
    guarantee: Guarantee
    tol = 0.0
    smoothing = "sampled"

    epsilon = property(lambda self: self.guarantee.epsilon)
    delta = property(lambda self: self.guarantee.delta)

    @functools.cached_property
    def packed(self) -> Array:
        points = np.sort(self.projections.T, axis=1)
        return np.hstack([points, np.ones_like(points)])

    @property
    def holding(self) -> Holding:
        return Holding(1 / len(self.projections))

    def prepare(self, sample: Array, bridge: Any) -> Array:
        center = bridge.cast(bridge.convert(self.center, sample), sample.dtype)
        excess = (((sample - center) / self.clip_norm) ** 2).sum(-1)[..., None]
        return center + (sample - center) / bridge.xp.where(excess > 1, excess, 1.0) ** 0.5

    def __repr__(self) -> str:
        return f"<ProjectionRelease of {len(self.projections):,} rows: {self.guarantee}>"

    def contents(self) -> Contents:
        settings = {"sigma": self.sigma, "clip_norm": self.clip_norm, **self.guarantee._asdict()}
        arrays = {name: getattr(self, name) for name in ("projections", "directions", "center")}
        return Contents("release of projections", settings, arrays)

    @staticmethod
    def from_contents(contents: Contents) -> "ProjectionRelease":
        settings, directions = contents.settings, stored_directions(contents)
        return ProjectionRelease(
            contents.array("projections", None, len(directions)).astype(float),
            options.number("sigma", settings["sigma"], low=0, above=True),
            directions,
            contents.array("center", directions.shape[1]).astype(float),
            options.number("clip_norm", settings["clip_norm"], low=0, above=True),
            Guarantee.from_settings(settings),
        )


def release_projections(
    x: Any,
    *,
    clip_norm: float,
    delta: float,
    sigma: float | None = None,
    epsilon: float | None = None,
    center: Any = 0.0,
    directions: int | Array = 64,
    rng: Any = None,
    ledger: Ledger | None = None,
) -> ProjectionRelease:
    """Publish noisy projections of clipped rows, with the epsilon that this really has.

    Neighbours differ by replacing a row, so the number of rows is public. `release` is far more accurate.

    Args:
        clip_norm: Rows are scaled down to this distance from `center`.
        sigma: The noise, from which epsilon follows.
        epsilon: Instead of sigma, which then follows.

    The other arguments are those of `release`.

    Examples:
        >>> found = release_projections(np.zeros((5, 50)), sigma=3, clip_norm=10, delta=1e-5, directions=50)
        >>> print(f"{found.epsilon:.1f}")
        49.9
    """
    from smoothslice.kernels.cpu.private import clipped_projections

    noise.sampler()
    clip_norm = options.number("clip_norm", clip_norm, low=1e-100, high=1e100)
    delta, ledger = check_delta(delta), check_ledger(ledger)
    x, dim = peek(x)
    chosen, center = unit_directions(directions, dim, rng), check_center(center, dim)
    sensitivity = projection_sensitivity(chosen, clip_norm)
    if sigma is None and epsilon is not None:
        guarantee = calibrate(epsilon, delta, "replace")
        sigma = sensitivity / guarantee.mu
    elif sigma is not None and epsilon is None:
        sigma = options.number("sigma", sigma, low=1e-9 * clip_norm, high=1e100)
        guarantee = Guarantee(epsilon_at(sensitivity / sigma, delta), delta, sensitivity / sigma, "replace")
    else:
        raise TypeError("give either sigma or epsilon")
    axes, unit = np.ascontiguousarray(chosen.T), max(clip_norm, sigma) / _STEPS
    parts = [
        clipped_projections(np.array(block, float, order="C"), center, axes, clip_norm) for block in blocks(x)
    ]
    if not parts:
        raise ValueError("x is empty: it has no rows")
    require_memory(32.0 * sum(part.size for part in parts), "these projections", "use release")
    if ledger is not None:
        ledger.spend(guarantee, "release of projections")
    # Rounding towards zero cannot lengthen a row.
    noisy = noise.add_noise(np.trunc(np.concatenate(parts) / unit).astype(np.int64), sigma / unit)
    return ProjectionRelease(noisy * unit + chosen @ center, sigma, chosen, center, clip_norm, guarantee)
