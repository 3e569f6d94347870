"""The library's own exceptions."""

import contextlib
import os
from collections.abc import Iterator
from typing import Any


class ConvergenceError(RuntimeError):
    """A solver missed its tolerance. `partial` holds what it had reached."""

    def __init__(self, message: str, partial: Any = None) -> None:
        super().__init__(message)
        self.partial = partial


class TooLargeError(MemoryError, ValueError):
    """The request needs more memory or work than can be had."""


@contextlib.contextmanager
def require_extra(extra: str) -> Iterator[None]:
    """Around the imports of an optional dependency."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            f'this needs {error.name}; in the clone of smoothslice, run: pip install ".[{extra}]"',
            name=error.name,
        ) from None


def require_memory(size: float, what: str, remedy: str) -> None:
    """Refuse `size` bytes before allocating them, since the kernel would kill the process later."""
    if size < 2**28 or not hasattr(os, "sysconf"):  # Windows refuses the allocation itself
        return
    total = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    if size > total:
        raise TooLargeError(
            f"{what} would need {size / 2**30:,.0f} GiB of memory, and this machine has "
            f"{total / 2**30:,.0f} GiB; {remedy}"
        )
