"""An adapter's parameters, checked, with the defaults that depend on the data filled in."""

import copy
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor, nn

from smoothslice.arrays import options
from smoothslice.learn.accounting import Spent, plan
from smoothslice.learn.inputs import EMBEDDING, Layout
from smoothslice.learn.loss import SLICED, DivergenceLoss
from smoothslice.learn.networks import warp
from smoothslice.sliced.stand_in import StandIn

if TYPE_CHECKING:
    from smoothslice.learn.adapter import DomainAdapter

_MOST_PRIVATE_STEPS = 300


def device(name: Any) -> torch.device:
    try:
        return torch.empty(0, device=name or ("cuda" if torch.cuda.is_available() else "cpu")).device
    except (RuntimeError, AssertionError, ImportError) as error:
        raise ValueError(f"device {name!r} cannot be used: {str(error).splitlines()[0]}") from None


def schedule(adapter: "DomainAdapter", shape: tuple[int, ...]) -> tuple[int, int, float]:
    """The size of a batch, the number of steps, and the learning rate."""
    images = len(shape) > 2
    size = options.count("batch_size", _given(adapter.batch_size, 128 if images else 256))
    steps = _given(adapter.steps, 1000 if images else min(4000, max(300, 10 * shape[0] // size)))
    gentle = adapter.epsilon is not None or (not images and shape[1] >= EMBEDDING)
    rate = _given(adapter.learning_rate, 1e-3 if gentle else 6e-3 if images else 3e-3)
    return size, options.count("steps", steps), rate


def augmentation(augment: Any, layout: Layout) -> Callable[[Tensor], Tensor]:
    if callable(augment):
        return augment
    standard_images = layout.channel_axis is not None
    if not _given(options.choice("augment", augment, (None, False, True)), standard_images):
        return nn.Identity()
    if not standard_images and len(layout.shape) != 3:
        raise ValueError("augment=True needs images of shape (n, channels, height, width)")
    return warp


def divergence(adapter: "DomainAdapter", match: str) -> tuple[nn.Module, float]:
    """The loss between codes, and its weight."""
    name = adapter.divergence
    usual = (2 if match == "labels" else 5) * (4 if name == "mmd" else 1)
    weight = options.number("weight", _given(adapter.weight, usual), low=0)
    if isinstance(name, nn.Module):
        return copy.deepcopy(name).train(), weight
    if callable(name):
        raise TypeError("divergence is a function; wrap it, as in DivergenceLoss(function)")
    options.choice("divergence", name, (*SLICED, None))
    settings: dict[str, Any] = {
        "sigma": options.number("sigma", adapter.sigma, low=0),
        "smoothing": options.choice("smoothing", adapter.smoothing, ("exact", "sampled")),
        "directions": 64,
        "tol": 1e-2,  # far below the noise of a minibatch
    }
    if name == "mmd":
        settings["bandwidth"] = 1.0
    return DivergenceLoss(str(name), synchronise=False, **settings), weight


def budget(adapter: "DomainAdapter", x_target: Any, shape: tuple[int, ...], steps: int) -> Spent | None:
    if adapter.epsilon is None and adapter.delta is None:
        return None
    if adapter.epsilon is None or adapter.delta is None:
        raise ValueError("private training needs both epsilon and delta")
    if adapter.divergence is None or isinstance(x_target, StandIn):
        raise ValueError(
            "epsilon protects target rows, and this run reads none: a release brings its own guarantee, a "
            "sketch cannot be made private, and divergence=None ignores the target"
        )
    rate = _given(adapter.sampling_rate, 0.02 if len(shape) > 2 else 0.15)
    return plan(adapter.epsilon, adapter.delta, min(steps, _MOST_PRIVATE_STEPS), rate)


def _given(value: Any, default: Any) -> Any:
    return default if value is None else value
