"""Every `rng` becomes a seed of two 32-bit words, so that one integer means the same in each library."""

import numbers
import secrets
from typing import Any

import numpy as np


def seed_words(rng: Any) -> list[int]:
    """The seed for an integer, a NumPy generator or None."""
    if isinstance(rng, numbers.Integral) and not isinstance(rng, bool):
        seed = int(rng)
        if not 0 <= seed < 2**64:
            raise ValueError(f"rng must be a seed from 0 to 2**64 - 1, not {seed}")
        return [seed % 2**32, seed // 2**32]
    if rng is None:
        return seed_words(secrets.randbits(64))
    if isinstance(
        rng, np.random.Generator | np.random.SeedSequence | np.random.BitGenerator | np.random.RandomState
    ):
        draw = rng.randint if isinstance(rng, np.random.RandomState) else np.random.default_rng(rng).integers
        return draw(2**32, size=2, dtype=np.int64).tolist()
    raise TypeError(
        f"rng must be a seed, or a generator or key of the samples' library, not {type(rng).__name__}"
    )
