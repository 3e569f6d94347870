"""Fit a generator network to data, a sketch or a private release."""

from collections.abc import Callable
from contextlib import closing
from typing import Any

import torch
from torch import Tensor, nn

from smoothslice.arrays import options as checks
from smoothslice.arrays.errors import ConvergenceError
from smoothslice.learn.descent import Descent, draw_seed, minibatch, require_finite
from smoothslice.learn.inputs import as_rows
from smoothslice.learn.loss import SLICED, DivergenceLoss
from smoothslice.sliced.stand_in import StandIn
from smoothslice.transport.divergence import sinkhorn_divergence

_ITERATIONS = 10


def fit_generator(
    generator: nn.Module,
    data: Any,
    *,
    latent: int | Callable[[int], Tensor],
    divergence: str | Callable[..., Any] = "wasserstein",
    steps: int = 2000,
    batch_size: int = 256,
    learning_rate: float = 2e-3,
    progress: bool = True,
    rng: Any = None,
    **options: Any,
) -> list[float]:
    """Train `generator` in place, on its own device, so that its outputs are distributed like `data`.

    Args:
        generator: Maps a batch of latent vectors to a batch of rows.
        data: Rows (n, ...), a sketch or a release. Only a release makes the generator private.
        latent: The length of a standard normal latent vector, or a function that draws so many of them.
        divergence: "truncated_sinkhorn" for the loss of Genevay's talk, which is `sinkhorn_divergence` with
            10 `iterations` by default, or anything that `DivergenceLoss` takes.
        progress: Whether a long run shows how far it has come.
        rng: A seed or generator for the latent vectors, the minibatches and the directions.
        options: Those of the divergence, such as `sigma` or `reg`.

    Returns:
        The loss at each step.

    Raises:
        ConvergenceError: If the loss turns NaN. The generator keeps its last finite weights.

    Examples:
        >>> shift = nn.Linear(1, 1)
        >>> data = 3 + torch.linspace(-1, 1, 100)
        >>> losses = fit_generator(shift, data, latent=1, steps=200, learning_rate=0.1, directions=1)
        >>> print(f"{shift.bias.item():.0f}")
        3
    """
    if not isinstance(generator, nn.Module):
        raise TypeError(f"generator must be a torch.nn.Module, not {type(generator).__name__}")
    parameters = [p for p in generator.parameters() if p.requires_grad]
    if not parameters:
        raise ValueError("generator has no parameters to train")
    first, size = parameters[0], checks.count("batch_size", batch_size)
    if not callable(latent):
        checks.count("latent", latent)
    if not callable(divergence):
        checks.choice("divergence", divergence, (*SLICED, "truncated_sinkhorn"))
    if divergence == "truncated_sinkhorn":
        if isinstance(data, StandIn):
            raise ValueError("a sketch or a release needs a sliced divergence, as it has no rows")
        divergence, options = sinkhorn_divergence, {"iterations": _ITERATIONS, **options}
    loss = DivergenceLoss(divergence, synchronise=False, **options)
    rows = None if isinstance(data, StandIn) else as_rows("data", data)

    def objective(step: int) -> Tensor:
        noise = latent(size) if callable(latent) else torch.randn(size, latent, dtype=first.dtype)
        drawn = require_finite(
            generator(noise.to(first.device)), f"at step {step + 1}, the generator's output"
        )
        if rows is None:
            return loss(drawn, data)
        if _squeezed(drawn) != _squeezed(rows) and 2 not in (drawn.ndim, rows.ndim):
            raise ValueError(
                f"generator draws rows of shape {_squeezed(drawn)}, and data has {_squeezed(rows)}"
            )
        if drawn[0].numel() != rows[0].size:
            raise ValueError(
                f"generator draws rows of {drawn[0].numel()} numbers, and data has {rows[0].size}"
            )
        return loss(drawn, torch.from_numpy(rows[minibatch(len(rows), size).numpy()]).to(drawn))

    descent = Descent(
        [{"params": parameters, "weight_decay": 0}],
        [checks.count("steps", steps)],
        learning_rate,
        draw_seed(rng),
        first.device,
    )
    modes = {layer: layer.training for layer in generator.modules()}
    try:
        generator.train()
        with closing(descent.numbers(0, progress)) as numbers:
            for step in numbers:
                kept = [buffer.clone() for buffer in generator.buffers()]
                descent.step(step, objective)
    except ConvergenceError:  # running statistics took in the bad batch
        for buffer, before in zip(generator.buffers(), kept, strict=True):
            buffer.copy_(before)
        raise
    finally:
        generator.zero_grad()
        for layer, mode in modes.items():
            layer.training = mode
    return descent.losses


def _squeezed(rows: Any) -> tuple[int, ...]:
    return tuple(length for length in rows.shape[1:] if length != 1)
