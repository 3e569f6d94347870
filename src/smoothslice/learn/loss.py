"""The library's divergences as a PyTorch loss."""

import inspect
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, distributed, nn

from smoothslice.arrays import options as checks
from smoothslice.learn.descent import draw_seed
from smoothslice.learn.distributed import across_ranks
from smoothslice.sliced.divergences import sliced_mmd, sliced_sinkhorn, sliced_wasserstein

SLICED: dict[str, Callable[..., Tensor]] = {
    "wasserstein": sliced_wasserstein,
    "mmd": sliced_mmd,
    "sinkhorn": sliced_sinkhorn,
}

_TOL = 1e-3  # far below the noise of a minibatch, and up to twice as quick as the functions' default


class DivergenceLoss(nn.Module):
    """A divergence between two batches, on fresh directions at each call.

    Args:
        divergence: "wasserstein", "mmd" or "sinkhorn" for the sliced divergence of that name, or a function
            such as `smoothslice.sinkhorn_divergence`.
        rng: A seed or generator for the whole sequence of draws. With None, they follow `torch.manual_seed`.
        synchronise: Once `torch.distributed` is initialised, give the loss of all the ranks' batches joined.
            Every rank must then make the call. In `eval()` mode, each rank's loss is its own.
        group: The process group, if it is not the default one.
        options: Those of the divergence, such as `sigma`. They are kept in the dict `options`. For the
            sliced divergences, `tol` is 1e-3 by default.

    Examples:
        >>> x = torch.linspace(0, 1, 400).reshape(100, 4)
        >>> print(f"{DivergenceLoss(sigma=1.0)(x, x + 3):.3f}")
        9.000
    """

    def __init__(
        self,
        divergence: str | Callable[..., Any] = "wasserstein",
        *,
        rng: Any = None,
        synchronise: bool = True,
        group: Any = None,
        **options: Any,
    ) -> None:
        super().__init__()
        if not callable(divergence):
            divergence = SLICED[checks.choice("divergence", divergence, tuple(SLICED))]
        signature = inspect.signature(divergence)
        signature.bind_partial(None, None, **options)  # a misspelt option fails here, not in the loop
        if divergence in SLICED.values():
            options.setdefault("tol", _TOL)
        self.divergence, self.options = divergence, options
        self.synchronise, self.group = synchronise, group
        self._draws = "rng" in signature.parameters
        self._generator = None if rng is None else torch.Generator().manual_seed(draw_seed(rng))

    def forward(
        self, x: Any, y: Any, x_weights: Tensor | None = None, y_weights: Tensor | None = None
    ) -> Tensor:
        """x is (n, d) and y is (m, d); further axes are flattened. Either may be a sketch or a release."""
        x, y = (z.flatten(1) if isinstance(z, Tensor) and z.ndim > 2 else z for z in (x, y))
        rng = None if self._generator is None else draw_seed(self._generator)
        if self.synchronise and self.training and _ranks(self.group) > 1:
            return across_ranks(self, (x, y), (x_weights, y_weights), draw_seed(rng), self.group)
        return self.evaluate(x, y, x_weights, y_weights, rng)

    def evaluate(self, x: Any, y: Any, x_weights: Any, y_weights: Any, rng: int | None) -> Tensor:
        """The divergence in this process alone."""
        given = {"x_weights": x_weights, "y_weights": y_weights, "rng": rng if self._draws else None}
        found = self.divergence(x, y, **self.options, **{k: v for k, v in given.items() if v is not None})
        return getattr(found, "value", found)

    def get_extra_state(self) -> Tensor:
        """The place in the sequence of draws, which `state_dict` keeps."""
        return torch.empty(0) if self._generator is None else self._generator.get_state()

    def set_extra_state(self, state: Tensor) -> None:
        self._generator = torch.Generator().set_state(state.cpu()) if len(state) else None

    def extra_repr(self) -> str:
        name = getattr(self.divergence, "__name__", repr(self.divergence))
        return ", ".join([name, *(f"{key}={value!r}" for key, value in self.options.items())])


def _ranks(group: Any) -> int:
    ready = distributed.is_available() and distributed.is_initialized()
    return distributed.get_world_size(group) if ready else 1
