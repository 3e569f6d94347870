"""All that private training computes from the target rows: their codes, and a noisy sum of gradients.

Each row passes through the model alone, under `vmap`, so that no layer can mix it with another.
"""

import os
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor, func, nn

from smoothslice.learn.networks import Model

_NUMBERS_AT_ONCE = 2**22
_ROUND_OFF = 1.001  # a float32 norm may be this much too short


def require_separate_rows(model: Model) -> None:
    for name, layer in model.named_modules():
        if isinstance(layer, nn.modules.batchnorm._BatchNorm):
            raise ValueError(
                f"{name} is a {type(layer).__name__}, which mixes rows and so cannot train privately; "
                "use GroupNorm or LayerNorm"
            )


def trainable(model: Model) -> dict[str, Tensor]:
    return {name: parameter for name, parameter in model.named_parameters() if parameter.requires_grad}


def _code(model: Model, parameters: dict[str, Tensor], row: Tensor) -> Tensor:
    buffers = {name: buffer.clone() for name, buffer in model.named_buffers()}  # they must not remember a row
    return func.functional_call(model, (parameters, buffers), row[None])[0][0]


def _blocks(model: Model, rows: Tensor, size: int) -> Iterator[Tensor]:
    device = next(model.parameters()).device
    return (rows[start : start + size].to(device) for start in range(0, len(rows), size))


def _sparing(function: Callable[[Tensor], list[Any]], rows: Tensor) -> list[Any]:
    """The results without the rows at which a network raises, since an error would tell of them."""
    try:
        return function(rows)
    except (LookupError, RuntimeError, ValueError):
        halves = rows.tensor_split(2) if len(rows) > 1 else ()
        return [result for half in halves for result in _sparing(function, half)]


def codes(model: Model, rows: Tensor) -> Iterator[np.ndarray]:
    """Blocks of the rows' codes. They are private, and go straight to `privacy.release`."""
    encode = torch.no_grad()(torch.vmap(lambda row: _code(model, {}, row)))
    for block in _blocks(model, rows, 256):
        yield from _sparing(lambda own: [encode(own).cpu().double().numpy()], block)


def row_gradients(
    model: Model, potential: Callable[[Tensor], Tensor], rows: Tensor
) -> Iterator[tuple[list[Tensor], Tensor]]:
    """For blocks of rows, each row's gradient of potential(code), in flattened parts; and its norm."""
    parameters = {name: parameter.detach() for name, parameter in trainable(model).items()}
    gradient = torch.vmap(func.grad(lambda given, row: potential(_code(model, given, row))), (None, 0))
    for block in _blocks(model, rows, max(8, _NUMBERS_AT_ONCE // sum(map(torch.numel, parameters.values())))):
        parts = [part.reshape(len(block), -1).float() for part in gradient(parameters, block).values()]
        yield parts, torch.stack([part.norm(dim=1) for part in parts]).norm(dim=0)


def clipped_sum(model: Model, potential: Callable[[Tensor], Tensor], rows: Tensor, clip: float) -> Tensor:
    """The sum of the rows' gradients, each cut to norm `clip`. One more row moves it by at most `clip`."""
    size = sum(map(torch.numel, trainable(model).values()))

    def summed(own: Tensor) -> list[Tensor]:
        total = torch.zeros(size, dtype=torch.float64)
        for parts, norms in row_gradients(model, potential, own):
            finite = norms.isfinite()  # any other row counts as zero
            factors = (clip / (_ROUND_OFF * norms[finite])).clamp(max=1)
            total += torch.cat([factors @ (part if finite.all() else part[finite]) for part in parts]).cpu()
        return [total]

    return sum(_sparing(summed, rows), torch.zeros(size, dtype=torch.float64))


def noisy_sum(
    model: Model, potential: Callable[[Tensor], Tensor], rows: Tensor, clip: float, rate: float, noise: float
) -> Tensor:
    """The Poisson-subsampled Gaussian mechanism on `clipped_sum`. An empty batch gets its noise too."""
    total = clipped_sum(model, potential, rows[_secret_uniform(len(rows)) < rate], clip)
    return total + noise * clip * torch.special.ndtri(_secret_uniform(len(total)))


def _secret_uniform(count: int) -> Tensor:
    """Strictly between 0 and 1, from the operating system: no seed can repeat or reveal them."""
    bits = np.frombuffer(os.urandom(8 * count), np.uint64) >> 12
    return torch.from_numpy((bits + 0.5) / 2**52)
