"""A privacy budget that outlives the process."""

import datetime
import math
import os
from pathlib import Path
from typing import Any, NamedTuple

from smoothslice.arrays import options
from smoothslice.files import container
from smoothslice.files.atomic import check_destination
from smoothslice.privacy.calibration import check_delta, check_epsilon, epsilon_at
from smoothslice.privacy.guarantee import Guarantee, Neighbours, check_neighbours


class BudgetExceededError(ValueError):
    """A release would take a ledger past its budget. Nothing was released, and nothing was spent."""


class Entry(NamedTuple):
    """A Gaussian mechanism has a `mu`. Any other has an `epsilon` and a `delta` instead."""

    what: str
    time: str
    mu: float = 0.0
    epsilon: float = 0.0
    delta: float = 0.0


def _now() -> str:
    return datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds")


class Ledger:
    """The record, in a file, of all that was published about one data set. Processes may share it.

    Args:
        path: The file, which is created if `epsilon` and `delta` are given.
        epsilon: The budget. For an existing file it may be left out, and cannot be changed.
        delta: The delta at which the budget holds.
        neighbours: "add/remove", the default, or "replace", under which the number of rows is public.
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        epsilon: float | None = None,
        delta: float | None = None,
        *,
        neighbours: Neighbours | None = None,
    ) -> None:
        self.path = Path(path).resolve()
        if not self.path.exists():
            if epsilon is None or delta is None:
                raise ValueError(
                    f"there is no ledger at {path}; to start one, give its budget: epsilon and delta"
                )
            self.epsilon, self.delta = check_epsilon(epsilon), check_delta(delta)
            self.neighbours = check_neighbours(neighbours or "add/remove")
            with self._lock():
                if not self.path.exists():
                    self._write([])
        self._read()
        for name, given in (("epsilon", epsilon), ("delta", delta), ("neighbours", neighbours)):
            if given is not None and given != getattr(self, name):
                raise ValueError(
                    f"the ledger {path} has {name} {getattr(self, name)}, which cannot become {given}"
                )

    @property
    def entries(self) -> list[Entry]:
        return self._read()

    @property
    def spent(self) -> float:
        """An upper bound on the epsilon of all entries together, at the ledger's delta."""
        return self._total(self._read())

    def __repr__(self) -> str:
        return f"<Ledger: epsilon {self.spent:.4g} of {self.epsilon:g} spent, at delta {self.delta:g}>"

    def spend(self, guarantee: Guarantee, what: str) -> None:
        """Record a Gaussian release before it is made, or raise BudgetExceededError."""
        if (guarantee.neighbours, self.neighbours) == ("replace", "add/remove"):
            raise ValueError(
                'this release shows the number of rows, so its ledger needs neighbours="replace"'
            )
        # Replacing a row is removing one and adding one.
        self._append(
            Entry(str(what), _now(), guarantee.mu * (1 if guarantee.neighbours == self.neighbours else 2))
        )

    def spend_approximate(self, epsilon: float, delta: float, what: str, *, once: bool = False) -> bool:
        """The same for any other mechanism that is private for adding or removing a row, such as training.

        With `once`, an entry of the same `what` is not made again, and False says that there was one.
        """
        return self._append(self._approximate(epsilon, delta, what), once)

    def require_room(self, epsilon: float, delta: float, what: str) -> None:
        """Raise now if `spend_approximate(..., once=True)` would, and spend nothing."""
        self._extended(self._approximate(epsilon, delta, what), once=True)

    def _approximate(self, epsilon: float, delta: float, what: str) -> Entry:
        epsilon, delta = options.number("epsilon", epsilon, low=0), options.number("delta", delta, low=0)
        if self.neighbours == "replace":
            epsilon, delta = 2 * epsilon, (1 + math.exp(min(epsilon, 700))) * delta
        return Entry(str(what), _now(), epsilon=epsilon, delta=delta)

    def _total(self, entries: list[Entry]) -> float:
        """Gaussian entries compose exactly. The others add their epsilons, and use up their deltas."""
        delta_left = self.delta - math.fsum(entry.delta for entry in entries)
        if delta_left < 0:
            return math.inf
        mu = math.hypot(*(entry.mu for entry in entries))
        return math.fsum(entry.epsilon for entry in entries) + epsilon_at(mu, delta_left)

    def _extended(self, entry: Entry, once: bool) -> list[Entry] | None:
        entries = self._read()
        if once and any(other.what == entry.what for other in entries):
            return None
        total = self._total([*entries, entry])
        if total == math.inf and entry.delta:
            raise BudgetExceededError(
                f"the ledger {self.path} has too little of its delta, {self.delta:g}, left for "
                f"{entry.delta:g}; training uses up its delta, and releases need some to remain"
            )
        if not total <= self.epsilon:
            raise BudgetExceededError(
                f"this would take the ledger {self.path} from epsilon {self._total(entries):.4g} to "
                f"{total:.4g}, at delta {self.delta:g}, past its budget of {self.epsilon:g}"
            )
        return [*entries, entry]

    def _append(self, entry: Entry, once: bool = False) -> bool:
        with self._lock():
            if entries := self._extended(entry, once):
                self._write(entries)
        return entries is not None

    def _lock(self) -> Any:
        from filelock import FileLock

        check_destination(self.path)
        return FileLock(self.path.with_name(f"{self.path.name}.lock"))

    def _read(self) -> list[Entry]:
        with container.reading(self.path) as (kind, settings, _):
            if kind != "ledger":
                raise ValueError(f"it holds a {kind}, not a ledger")
            self.epsilon, self.delta = check_epsilon(settings["epsilon"]), check_delta(settings["delta"])
            self.neighbours = check_neighbours(settings["neighbours"])
            if not isinstance(settings["entries"], list):
                raise ValueError("its entries are damaged")
            return [
                Entry(
                    entry["what"],
                    entry["time"],
                    *(options.number(k, entry[k], low=0) for k in Entry._fields[2:]),
                )
                for entry in settings["entries"]
            ]

    def _write(self, entries: list[Entry]) -> None:
        budget = {"epsilon": self.epsilon, "delta": self.delta, "neighbours": self.neighbours}
        container.write(
            self.path, container.Contents("ledger", budget | {"entries": [e._asdict() for e in entries]}, {})
        )


def check_ledger(ledger: Any) -> Ledger | None:
    if ledger is not None and not isinstance(ledger, Ledger):
        raise TypeError(f"ledger must be a Ledger, not {type(ledger).__name__}")
    return ledger
