"""One pool of threads for all kernels. Blocks depend on shapes alone, so results do not depend on it."""

import contextlib
import functools
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController

from smoothslice.arrays.namespace import split
from smoothslice.kernels.types import Projection

_TASK_NANOSECONDS = 150_000  # less work than this does not repay waking a thread
_CACHE_NUMBERS = 2**16  # a block of this many stays in the second-level cache
_MOST_GROUPS = 16


def _thread_count() -> int:
    for variable in ("SMOOTHSLICE_NUM_THREADS", "OMP_NUM_THREADS"):
        if os.environ.get(variable, "").isdigit():
            return max(1, int(os.environ[variable]))
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class _Shared:
    """What a forked child must make anew."""

    def __init__(self) -> None:
        self.helpers = _thread_count() - 1
        self.pool = ThreadPoolExecutor(max(1, self.helpers), thread_name_prefix="smoothslice")
        self.lock = threading.Lock()
        self.sessions = 0
        self.blas_threads: list[int] = []
        self.local = threading.local()


_shared = _Shared()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_shared.__init__)  # type: ignore[misc]


@functools.cache
def _blas_libraries() -> list[Any]:
    return ThreadpoolController().select(user_api="blas").lib_controllers


@contextlib.contextmanager
def session() -> Iterator[None]:
    """Hold BLAS to one thread until the last concurrent call ends: its idle threads spin on our cores."""
    with _shared.lock:
        if not _shared.sessions:
            _shared.blas_threads = [library.get_num_threads() for library in _blas_libraries()]
            for library in _blas_libraries():
                library.set_num_threads(1)
        _shared.sessions += 1
    try:
        with np.errstate(all="ignore"):  # the driver checks the result
            yield
    finally:
        with _shared.lock:
            _shared.sessions -= 1
            if not _shared.sessions:
                for library, count in zip(_blas_libraries(), _shared.blas_threads, strict=True):
                    library.set_num_threads(count)


def map_tasks(task: Callable[[Any], Any], items: Sequence[Any]) -> list[Any]:
    """[task(item) for item in items], shared between the caller and the pool."""
    helpers = min(_shared.helpers, len(items) - 1)
    if helpers < 1 or getattr(_shared.local, "busy", False):
        return [task(item) for item in items]
    results: list[Any] = [None] * len(items)
    pending = iter(list(enumerate(items)))

    def work() -> None:
        _shared.local.busy = True
        try:
            with np.errstate(all="ignore"):
                for position, item in pending:
                    results[position] = task(item)
        finally:
            _shared.local.busy = False
            list(pending)  # after an error or an interrupt, nobody starts another item

    futures = [_shared.pool.submit(work) for _ in range(helpers)]
    try:
        work()
    finally:
        errors = [future.exception() for future in futures if not future.cancel()]
    for error in filter(None, errors):
        raise error
    return results


def _task_count(nanoseconds: float) -> int:
    """A power of two, which suits most core counts. Each task costs some Python, so it grows slowly."""
    if nanoseconds < 2 * _TASK_NANOSECONDS:
        return 1
    return min(_MOST_GROUPS, 2 ** max(1, int(np.log2(nanoseconds / _TASK_NANOSECONDS)) // 2 - 1))


def map_rows(task: Callable[[slice], Any], rows: int, length: int, cost: float) -> list[Any]:
    count = _task_count(rows * length * cost)
    return map_tasks(task, split(rows, min(-(-rows // count), 4 * _CACHE_NUMBERS // length)))


def map_points(task: Callable[[list[slice]], Any], projection: Projection) -> list[Any]:
    (size, dim), rows = projection.sample.shape, projection.directions.shape[0]
    count = _task_count(size * (rows + 4) * (1 + dim / 32))
    most = max(128, _CACHE_NUMBERS // max(rows, dim // 4))
    groups = [
        [slice(group.start + block.start, group.start + block.stop) for block in split(group.stop - group.start, most)]
        for group in split(size, -(-size // count))
    ]
    return map_tasks(task, groups)
