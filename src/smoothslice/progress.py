"""Progress of long runs, on standard error."""

import contextlib
import sys
import threading
import time
from collections.abc import Callable, Iterator
from typing import Any, TypeAlias

# Takes the stage, and how much of it is done: a share, or None if that is unknown.
Report: TypeAlias = Callable[[str, float | None], None]

_QUIET_SECONDS, _LOG_SECONDS = 1.0, 10.0


def silent(stage: str, share: float | None) -> None:
    pass


@contextlib.contextmanager
def progress(shown: bool = True) -> Iterator[Report]:
    """A bar in a terminal or notebook once the run proves long; in a log, a line now and then."""
    bar: Any = None
    due = time.monotonic() + _QUIET_SECONDS
    logged, lock = time.monotonic(), threading.Lock()

    def report(stage: str, share: float | None) -> None:
        if time.monotonic() >= due:
            with lock:
                show(stage, share)

    def show(stage: str, share: float | None) -> None:
        nonlocal bar, logged
        if bar is None:
            from rich.console import Console
            from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

            console = Console(stderr=True)
            columns = TextColumn("{task.description}", markup=False), BarColumn(), TimeElapsedColumn()
            bar = Progress(*columns, console=console, transient=True, redirect_stdout=False)
            bar.add_task(stage, total=None)
            if console.is_terminal:
                stack.enter_context(bar)
        if bar.live.is_started:
            bar.update(bar.task_ids[0], description=stage, total=1.0, completed=min(share or 0.0, 0.999))
        elif time.monotonic() > logged + _LOG_SECONDS:
            logged = time.monotonic()
            print(stage if share is None else f"{stage}: {share:.0%}", file=sys.stderr)

    with contextlib.ExitStack() as stack:
        yield report if shown else silent
