"""Interleaved timing of our calls beside their peers, printed as a Markdown table."""

import ctypes
import platform
import re
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

ROUNDS = 5
BURST_SECONDS = 0.25
REST_SECONDS = 0.15  # for the previous contender's idle threads to stop spinning
ENOUGH_SECONDS = 3.0  # a slow call is timed in fewer rounds
MEASURED = """
import sys
from smoothslice.cli import main
try:
    main()
finally:
    print(open("/proc/self/status").read().split("VmHWM:")[1].split()[0], file=sys.stderr)
"""


@dataclass
class Peer:
    name: str
    call: Callable[[], object]
    target: float | None = None
    share: float = 1.0  # of the job that `call` does; its time is scaled to the whole
    seconds: float | None = None  # if it is too slow to run again


@dataclass
class Row:
    job: str
    ours: Callable[[], object]
    peers: list[Peer]
    floor: Callable[[], object] | None = None
    error: Callable[[], float] | None = None  # of our answer, relative to an independent one


def _once(call: Callable[[], object], wait: Callable[[], object]) -> float:
    start = time.perf_counter()
    call()
    wait()
    return time.perf_counter() - start


def medians(calls: list[Callable[[], object]], wait: Callable[[], object] = lambda: None) -> list[float]:
    """The median seconds of each call, after a warm-up. `wait` blocks until a device has finished."""
    rounds: list[list[float]] = [[] for _ in calls]
    for call in calls:
        _once(call, wait)
    for _ in range(ROUNDS):
        for call, times in zip(calls, rounds, strict=True):
            if sum(times) < ENOUGH_SECONDS:
                time.sleep(REST_SECONDS)
                burst = [_once(call, wait)]
                while sum(burst) < BURST_SECONDS:
                    burst.append(_once(call, wait))
                times.append(statistics.median(burst))
    return [statistics.median(times) for times in rounds]


def peak_megabytes(call: Callable[[], object]) -> float:
    """How far one call raises the resident memory. Linux only."""

    def status(field: str) -> float:
        return int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1]) * 1024 / 1e6

    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")  # restarts the high-water mark
    before = status("VmRSS")
    call()
    return status("VmHWM") - before


def command(*arguments):
    """The seconds and peak megabytes of a whole run, start-up included."""
    start = time.perf_counter()
    done = subprocess.run(
        [sys.executable, "-c", MEASURED, *map(str, arguments)], capture_output=True, check=True
    )
    return time.perf_counter() - start, int(done.stderr.split()[-1]) * 1024 / 1e6


def figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def table(*cells):
    print(f"\n| {' | '.join(cells)} |\n" + "| --- " * len(cells) + "|")


def row(*cells):
    print(f"| {' | '.join(c if isinstance(c, str) else figure(c) for c in cells)} |", flush=True)


def machine() -> str:
    info = Path("/proc/cpuinfo")
    found = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    return found[1] if found else platform.processor()


def report(rows: Iterable[Row], only: str = "", wait: Callable[[], object] = lambda: None) -> None:
    print("| Job | Ours, ms | Floor, ms | Error | Peer: its ms, our lead (target) |\n" + "| --- " * 5 + "|")
    for row in rows:
        if not re.search(only, row.job):
            continue
        quick = [peer.call for peer in row.peers if peer.seconds is None]
        ours, *others = medians([row.ours, *quick, *filter(None, [row.floor])], wait)
        cells = []
        for peer in row.peers:
            seconds = peer.seconds or others.pop(0)
            lead = seconds / peer.share / ours
            target = "" if peer.target is None else f" ({peer.target:g}x{', missed' * (lead < peer.target)})"
            cells.append(f"{peer.name}: {figure(seconds / peer.share * 1e3)}, **{figure(lead)}x**{target}")
        floor = figure(others[-1] * 1e3) if row.floor else ""
        error = f"{row.error():.0e}" if row.error else ""
        print(f"| {row.job} | {figure(ours * 1e3)} | {floor} | {error} | {'; '.join(cells)} |", flush=True)
