"""One pool of threads for all kernels. Blocks depend on shapes alone, so results do not depend on it."""

import contextlib
import ctypes
import functools
import multiprocessing
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController

from smoothslice.arrays.job import framework_threads
from smoothslice.arrays.namespace import split
from smoothslice.kernels.types import Projection

_TASK_NANOSECONDS = 150_000  # less work than this does not repay waking a thread
_CACHE_NUMBERS = 2**17  # a block of this many stays in the cache
_MOST_GROUPS = 16
_TEAM_TASK = ctypes.CFUNCTYPE(None, ctypes.c_void_p)


def _thread_count() -> int:
    for variable in ("SMOOTHSLICE_NUM_THREADS", "OMP_NUM_THREADS"):
        if os.environ.get(variable, "").isdigit():
            return max(1, int(os.environ[variable]))
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class _Shared:
    """What a forked child must make anew."""

    def __init__(self, forked: bool = False) -> None:
        self.forked = forked
        self.threads = _thread_count()
        self.pool = ThreadPoolExecutor(max(1, self.threads - 1), thread_name_prefix="smoothslice")
        self.lock = threading.Lock()
        self.sessions = 0
        self.blas_threads: list[int] = []
        self.local = threading.local()


_shared = _Shared()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=lambda: _Shared.__init__(_shared, forked=True))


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


@functools.cache
def _openmp_team() -> Any:
    """The function that runs a callback on PyTorch's OpenMP threads, if it has any."""
    libraries = ThreadpoolController().select(user_api="openmp").lib_controllers
    for library in libraries:
        if "torch" in library.filepath and hasattr(library.dynlib, "GOMP_parallel"):
            return ctypes.CFUNCTYPE(None, _TEAM_TASK, *[ctypes.c_size_t] * 3)(
                ("GOMP_parallel", library.dynlib)
            )
    return None


def map_tasks(task: Callable[[Any], Any], items: Sequence[Any]) -> list[Any]:
    """[task(item) for item in items], shared among the caller and other threads."""
    if len(items) == 1:
        return [task(items[0])]
    team = framework_threads.get()
    threads = min(_shared.threads, team or _shared.threads, len(items))
    if threads < 2 or getattr(_shared.local, "busy", False):
        return [task(item) for item in items]
    results: list[Any] = [None] * len(items)
    pending = iter(list(enumerate(items)))
    errors: list[BaseException] = []

    def work(_: Any = None) -> None:
        try:
            _shared.local.busy = True
            with np.errstate(all="ignore"):
                for position, item in pending:
                    results[position] = task(item)
        except BaseException as error:
            errors.append(error)
            list(pending)  # nobody starts another item
        finally:
            _shared.local.busy = False

    # PyTorch's threads spin for milliseconds after each operation, so ours would get half a core each.
    # They do not survive a fork, though.
    if team and not _shared.forked and multiprocessing.parent_process() is None and _openmp_team():
        _openmp_team()(_TEAM_TASK(work), 0, threads, 0)
    else:
        futures = [_shared.pool.submit(work) for _ in range(threads - 1)]
        work()
        wait([future for future in futures if not future.cancel()])
    if errors:
        raise errors[0]
    return results


def _task_count(nanoseconds: float) -> int:
    """A power of two, which suits most core counts. Each task costs some Python, so it grows slowly."""
    if nanoseconds < 2 * _TASK_NANOSECONDS:
        return 1
    return min(_MOST_GROUPS, 2 ** max(1, int(np.log2(nanoseconds / _TASK_NANOSECONDS)) // 2 - 1))


def map_rows(task: Callable[[slice], Any], rows: int, length: int, cost: float) -> list[Any]:
    count = _task_count(rows * length * cost)
    return map_tasks(task, split(rows, min(-(-rows // count), 2 * _CACHE_NUMBERS // length)))


def map_groups(task: Callable[[slice], Any], rows: int, cost: float) -> list[Any]:
    count = _task_count(rows * cost)
    return [task(slice(0, rows))] if count == 1 and rows else map_tasks(task, split(rows, -(-rows // count)))


def map_points(task: Callable[[list[slice]], Any], projection: Projection) -> list[Any]:
    (size, dim), rows = projection.sample.shape[-2:], projection.rows
    most = max(128, _CACHE_NUMBERS // max(rows, dim // 4))
    return map_groups(lambda group: task(split(group, most)), size, (rows + 4) * (1 + dim / 32))
