"""A divergence between slices that are already made, each with atoms and weights of its own.

The public functions slice rows. Here a slice may also hold the atoms of a sketch or a release.
"""

import inspect
from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor

from smoothslice.arrays import torch_bridge
from smoothslice.arrays.job import Arrays, Job, Wanted, register
from smoothslice.arrays.namespace import Array, namespace, pick
from smoothslice.kernels import kernels_for
from smoothslice.line.measures import Sorted, Variation
from smoothslice.line.mmd import Mmd
from smoothslice.line.sinkhorn import Sinkhorn
from smoothslice.line.wasserstein import Wasserstein
from smoothslice.sliced.divergences import sliced_mmd, sliced_sinkhorn, sliced_wasserstein
from smoothslice.sliced.stand_in import StandIn

ON_THE_LINE: dict[Callable[..., Any], Any] = {
    sliced_wasserstein: Wasserstein,
    sliced_mmd: Mmd,
    sliced_sinkhorn: Sinkhorn,
}


class Slices(NamedTuple):
    points: Tensor  # (L, n), float64
    weights: Tensor  # (L, n), of any positive sum

    @staticmethod
    def of_rows(rows: Tensor, weights: Tensor | None, directions: Tensor) -> "Slices":
        points = directions @ rows.double().T
        return Slices(
            points, torch.ones_like(points) if weights is None else weights.double().expand_as(points)
        )

    @staticmethod
    def of_stand_in(stand_in: StandIn, total: float, device: torch.device) -> "Slices":
        points, weights, *_ = torch.tensor(stand_in.packed, device=device).chunk(
            stand_in.holding.parts, dim=1
        )
        return Slices(points, total * weights)


def between_slices(divergence: Callable[..., Any], options: dict[str, Any], x: Slices, y: Slices) -> Tensor:
    """What the sliced `divergence` gives with these options and exact smoothing, differentiably."""
    line = ON_THE_LINE[divergence]
    defaults = {name: entry.default for name, entry in inspect.signature(divergence).parameters.items()}
    chosen = {"each": False, **defaults, **options}
    settings = line(**{name: chosen[name] for name in line._fields if name in chosen})
    unit = [side.weights / side.weights.sum(dim=1, keepdim=True) for side in (x, y)]
    job = Job(mean_over_slices.__name__, (("divergence", settings),), ())
    return torch_bridge.call(job, (x.points, y.points, *unit))


@register
def mean_over_slices(
    inputs: Arrays, cotangent: Array | None, wanted: Wanted, *, divergence: Any
) -> tuple[Array, Arrays]:
    kernels, xp = kernels_for(inputs[0]), namespace(inputs[0])
    share = (1.0 if cotangent is None else cotangent) / inputs[0].shape[0]
    with kernels.session():
        measures, orders = [], []
        for k in range(2):
            points, order = kernels.sort(xp.asarray(inputs[k], copy=True), True)
            needs = Variation(wanted[k], wanted[2 + k])
            measures.append(Sorted(kernels, points, pick(inputs[2 + k], order), needs))
            orders.append(order)
        values, *variations = divergence(*measures)

        def unsorted(part: Array, k: int) -> Array:
            kernels.unsort(part, orders[k], found := xp.empty_like(inputs[k]))
            return share * found

        slopes = [inputs[2 + k] * unsorted(variations[k].slope, k) if wanted[k] else None for k in range(2)]
        potentials = [unsorted(variations[k].potential, k) if wanted[2 + k] else None for k in range(2)]
    return xp.mean(values), (*slopes, *potentials)
