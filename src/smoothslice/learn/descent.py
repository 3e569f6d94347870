"""Gradient descent whose every step is fixed by a seed and the step's number, so that it can resume."""

import contextlib
import math
from collections.abc import Callable, Generator, Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor

from smoothslice.arrays import options
from smoothslice.arrays.errors import ConvergenceError
from smoothslice.arrays.torch_bridge import seed as seed_tensor
from smoothslice.progress import progress

_WARM_UP_STEPS = 20


def draw_seed(rng: Any) -> int:
    """An integer seed is itself; a generator, or PyTorch's own for None, gives its next draw."""
    low, high = seed_tensor(rng).tolist()
    return low + (high << 32)


@contextlib.contextmanager
def seeded(device: torch.device, *key: int) -> Iterator[None]:
    """Dropout and initialisers can only use PyTorch's global generators, so borrow them and put them back."""
    seed = int(np.random.SeedSequence(key).generate_state(1, np.uint64)[0])
    others = [] if device.type == "cpu" else [device]
    with torch.random.fork_rng(others, device_type=device.type if others else "cuda"):
        torch.default_generator.manual_seed(seed)
        for other in others:
            state = torch.Generator(other).manual_seed(seed).get_state()
            torch.get_device_module(other).set_rng_state(state, other)
        yield


def minibatch(count: int, size: int) -> Tensor:
    """The indices of `size` distinct rows, or of all. A huge sample is not shuffled: repeats are rare."""
    return torch.randperm(count)[:size] if count < size * size else torch.randint(count, (size,))


def require_finite(values: Tensor, what: str) -> Tensor:
    if not torch.isfinite(values).all():
        raise ConvergenceError(
            f"training diverged: {what} became NaN or infinite. Lower learning_rate, rescale the data, "
            "or look for a division by zero in the network"
        )
    return values


class Descent:
    """AdamW, with a short warm-up and then a cosine decay to zero, in each phase of so many steps."""

    def __init__(
        self,
        groups: list[dict[str, Any]],
        phases: list[int],
        learning_rate: float,
        seed: int,
        device: torch.device,
    ) -> None:
        self.steps, self.seed, self.device = sum(phases), seed, device
        self._paces = [
            min(1, (k + 1) / _WARM_UP_STEPS) * (1 + math.cos(math.pi * k / n)) / 2
            for n in phases
            for k in range(n)
        ]
        rate = options.number("learning_rate", learning_rate, low=0, above=True)
        self.optimiser = torch.optim.AdamW(groups, rate, fused=True)
        self._rates = [group["lr"] for group in self.optimiser.param_groups]
        self.losses: list[float] = []

    def step(self, number: int, objective: Callable[[int], Tensor]) -> None:
        for group, rate in zip(self.optimiser.param_groups, self._rates, strict=True):
            group["lr"] = self._paces[number] * rate
        self.optimiser.zero_grad()
        with seeded(self.device, self.seed, 1 + number), torch.enable_grad():
            loss = require_finite(objective(number), f"at step {number + 1}, the loss")
            loss.backward()
        # Checked before the update, so that the weights, and any checkpoint of them, stay finite.
        sums = [p.grad.sum().float() for p in self.parameters() if p.grad is not None]
        require_finite(torch.stack(sums), f"at step {number + 1}, the gradient")
        self.optimiser.step()
        self.losses.append(loss.item())

    def parameters(self) -> list[Tensor]:
        return [parameter for group in self.optimiser.param_groups for parameter in group["params"]]

    def numbers(self, first: int, shown: bool) -> Generator[int, None, None]:
        """The steps from `first` on. Close it, so that an error takes the progress bar down."""
        with progress(shown) as report:
            for number in range(first, self.steps):
                yield number
                report(f"Training, loss {self.losses[-1]:.3g}", (number + 1) / self.steps)
