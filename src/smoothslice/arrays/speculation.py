"""Run without reading anything back from the device.

Code that would branch on data calls `expect`. While speculating, that takes the usual branch and notes on the
device whether it was right. Whoever speculates then repeats the work with care, or turns it into NaN.
"""

import contextlib
from collections.abc import Iterator
from contextvars import ContextVar

from smoothslice.arrays.namespace import Array, namespace


class Speculation:
    def __init__(self) -> None:
        self.checks: list[Array] = []
        self.recoverable = False  # whether valid input could have failed a check

    def held(self) -> Array:
        xp = namespace(self.checks[0])
        return xp.all(xp.concat([xp.reshape(check, (-1,)) for check in self.checks]))


_current: ContextVar[Speculation | None] = ContextVar("speculation", default=None)


def speculating() -> bool:
    return _current.get() is not None


def expect(condition: Array, *, recoverable: bool = False) -> bool:
    """Whether `condition` holds everywhere; always true while speculating."""
    speculation = _current.get()
    if speculation is None:
        return bool(condition.all())
    speculation.checks.append(condition)
    speculation.recoverable |= recoverable
    return True


@contextlib.contextmanager
def speculate() -> Iterator[Speculation]:
    token = _current.set(speculation := Speculation())
    try:
        yield speculation
    finally:
        _current.reset(token)
