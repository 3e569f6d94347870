"""Adapting to a site that has sent a release, or a sketch, in place of its rows."""

from typing import Any

import numpy as np

from smoothslice.arrays.namespace import Array
from smoothslice.learn.inputs import as_classes, as_rows
from smoothslice.sliced.flow import flow
from smoothslice.sliced.sketching import unit_directions
from smoothslice.sliced.stand_in import StandIn

_FLOW_STEPS = 30


def release_settings(
    x_source: Any, y_source: Any, *, directions: Any = None, rng: Any = None
) -> dict[str, Any]:
    """The `center`, `radius`, `sigma` and `directions` that a target site should give `privacy.release`.

    They come from the source alone, and show its mean and the directions of its class means.

    Args:
        directions: A count or an array. By default they point from the source's mean to each class's, as a
            few random directions in many dimensions tell a classifier little.
        rng: Draws a count of directions.

    Examples:
        >>> print(release_settings([[0, 0], [2, 0]], ["a", "b"])["directions"][1])
        [1. 0.]
    """
    rows = as_rows("x_source", x_source)
    rows, labels = rows.reshape(len(rows), -1), as_classes(y_source, len(rows))[1]
    center = rows.mean(axis=0, dtype=float)
    if directions is None:
        offsets = np.array(
            [rows[labels == k].mean(axis=0, dtype=float) - center for k in range(labels.max() + 1)]
        )
        if not offsets.any():
            raise ValueError("all the classes have the same mean; give a count of directions")
        directions = offsets[offsets.any(axis=1)]
    directions = unit_directions(directions, len(center), rng)
    spread = float(((rows - center) @ directions.T).std()) or 1.0
    return {"center": center, "radius": 5 * spread, "sigma": spread / 2, "directions": directions}


def moved_to(target: StandIn, source: Array, divergence: Any) -> Array:
    """The source's rows, carried down the divergence to the target. Each keeps its label."""
    if not isinstance(divergence, str):
        raise ValueError('a release or a sketch needs divergence="wasserstein", "mmd" or "sinkhorn"')
    flat = source.reshape(len(source), -1)
    if flat.shape[1] != target.directions.shape[1]:
        raise ValueError(
            f"x_target and x_source differ in features: {target.directions.shape[1]} and {flat.shape[1]}"
        )
    return flow(flat, target, divergence=divergence, steps=_FLOW_STEPS).reshape(source.shape)
