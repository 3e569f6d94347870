"""The library's own exceptions."""

import os
from typing import Any


class ConvergenceError(RuntimeError):
    """A solver missed its tolerance. `partial` holds what it had reached."""

    def __init__(self, message: str, partial: Any = None) -> None:
        super().__init__(message)
        self.partial = partial


class TooLargeError(MemoryError, ValueError):
    """The request needs more memory or work than can be had."""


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
