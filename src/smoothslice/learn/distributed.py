"""The loss of a batch that is spread over the ranks of a process group.

Each rank joins its own rows, which keep their gradients, to what the other ranks send, which has none.
"""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor, distributed

from smoothslice.arrays.torch_bridge import dtypes
from smoothslice.learn.slices import ON_THE_LINE, Slices, between_slices
from smoothslice.sliced.sketching import sketch, unit_directions
from smoothslice.sliced.stand_in import StandIn

if TYPE_CHECKING:
    from smoothslice.learn.loss import DivergenceLoss

Pair = tuple[Any, Any]


@torch.compiler.disable
def across_ranks(loss: "DivergenceLoss", samples: Pair, weights: Pair, seed: int, group: Any) -> Tensor:
    """The same value on every rank, with the gradient that DistributedDataParallel needs."""
    seed = _exchange(lambda: seed, group)[0]
    route = _by_sketches if _can_sketch(loss, samples) else _by_rows
    value = route(loss, samples, weights, seed, group)
    # Each rank holds one term of the parameters' gradient, and DDP averages the terms that it should add.
    return value.detach() + distributed.get_world_size(group) * (value - value.detach())


def _exchange(make: Callable[[], Any], group: Any) -> list[Any]:
    """What each rank makes. Bad input on one rank raises on all, or the others would wait for ever."""
    try:
        mine = make()
    except (ValueError, TypeError) as error:
        mine = error
    everyone: list[Any] = [None] * distributed.get_world_size(group)
    distributed.all_gather_object(everyone, mine, group)
    for rank, part in enumerate(everyone):
        if isinstance(part, Exception):
            raise ValueError(f"on rank {rank}: {part}")
    return everyone


def _can_sketch(loss: "DivergenceLoss", samples: Pair) -> bool:
    options = loss.options
    return (
        loss.divergence in ON_THE_LINE
        and options.get("sigma", 0) > 0
        and options.get("smoothing", "exact") == "exact"
        and options.get("reduction", "mean") == "mean"
        and not options.get("unbiased")
        and not any(isinstance(sample, StandIn) for sample in samples)
    )


def _by_sketches(loss: "DivergenceLoss", samples: Pair, weights: Pair, seed: int, group: Any) -> Tensor:
    rows = [sample[:, None] if sample.ndim == 1 else sample for sample in samples]
    settings = {name: loss.options[name] for name in ("sigma", "tol") if name in loss.options}
    directions = unit_directions(loss.options.get("directions", 128), rows[0].shape[1], seed)
    sketches = _exchange(
        lambda: [
            sketch(sample.detach(), directions=directions, weights=_sent(own), **settings)
            for sample, own in zip(rows, weights, strict=True)
        ],
        group,
    )
    del sketches[distributed.get_rank(group)]
    device, sides = rows[0].device, []
    for sample, own, parts in zip(rows, weights, zip(*sketches, strict=True), strict=True):
        others = sum(parts[1:], parts[0])
        pieces = [Slices.of_rows(sample, own, torch.tensor(directions, device=device))]
        pieces += [Slices.of_stand_in(others, others.weight, device)] if others.weight else []
        sides.append(Slices(*(torch.cat(part, dim=1) for part in zip(*pieces, strict=True))))
    return between_slices(loss.divergence, loss.options, *sides).to(dtypes(*rows)[1])


def _by_rows(loss: "DivergenceLoss", samples: Pair, weights: Pair, seed: int, group: Any) -> Tensor:
    own, rank = (*samples, *weights), distributed.get_rank(group)
    everyone = _exchange(lambda: [_sent(part) for part in own], group)
    x, y, x_weights, y_weights = (
        torch.cat([mine if k == rank else part.to(mine.device) for k, part in enumerate(parts)])
        if isinstance(mine, Tensor)
        else mine  # every rank has the whole of a sketch or a release
        for mine, parts in zip(own, zip(*everyone, strict=True), strict=True)
    )
    return loss.evaluate(x, y, x_weights, y_weights, seed)


def _sent(part: Any) -> Tensor | None:
    """A copy, since a view would send all of the storage behind it."""
    return part.detach().to("cpu", copy=True) if isinstance(part, Tensor) else None
