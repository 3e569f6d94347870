"""Which columns of two tables belong together."""

import dataclasses
import unicodedata
from collections.abc import Container, Sequence
from typing import NamedTuple

_LISTED = 8


class Note(NamedTuple):
    """A remark on the tables themselves. It `warns` of a likely mistake, which may explain a difference."""

    text: str
    column: str | None = None
    warns: bool = False


@dataclasses.dataclass(eq=False)
class Header:
    name: str
    names: list[str] | None  # None if the columns have none
    width: int

    def label(self, position: int) -> str:
        return (self.names and " ".join(self.names[position].split())) or f"column {position + 1}"


def key(name: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", name).split()).casefold()


def listed(names: Sequence[str]) -> str:
    more = f" and {len(names) - _LISTED:,} more" if len(names) > _LISTED else ""
    return ", ".join(repr(name[:60]) for name in names[:_LISTED]) + more


def positions_by_key(table: Header, ignored: Container[str] = ()) -> dict[str, int]:
    found: dict[str, int] = {}
    for position in range(table.width):
        name = key(table.label(position))
        if found.setdefault(name, position) != position and name not in ignored:
            raise ValueError(
                f"{table.name} has two columns named {table.label(position)!r}; rename one, or --ignore both"
            )
    return found


def match_columns(
    a: Header, b: Header, ignored: Container[str] = ()
) -> tuple[dict[str, tuple[int, int]], list[Note]]:
    """Each shared column's positions, in an order that depends on neither table's."""
    if a.names is None or b.names is None:
        if a.width != b.width:
            raise ValueError(
                f"{a.name} has {a.width:,} columns and {b.name} has {b.width:,}; without a header in "
                "both, columns match by position"
            )
        named, bare = (b, a) if a.names is None else (a, b)
        if not named.names:
            return {named.label(k): (k, k) for k in range(a.width)}, []
        order = [k for _, k in sorted(positions_by_key(named, ignored).items())]
        note = Note(f"{bare.name} has no header, so columns match by position")
        return {named.label(k): (k, k) for k in order}, [note]
    ours, theirs = positions_by_key(a, ignored), positions_by_key(b, ignored)
    only = [
        [table.label(k) for name, k in own.items() if name not in other and name not in ignored]
        for table, own, other in ((a, ours, theirs), (b, theirs, ours))
    ]
    if not ours.keys() & theirs.keys():
        raise ValueError(
            f"the tables share no column: {a.name} has {listed(only[0])}, and {b.name} has "
            f"{listed(only[1])}; if those are data, give --no-header"
        )
    notes = [
        Note(f"only {table.name} has {listed(names)}: not compared", warns=True)
        for table, names in zip((a, b), only, strict=True)
        if names
    ]
    return {a.label(ours[name]): (ours[name], theirs[name]) for name in sorted(ours) if name in theirs}, notes


def select(labels: Sequence[str], chosen: Sequence[str | int], option: str) -> set[str]:
    """The keys of the labels that the user named. Without a header, a column goes by its number, from 1."""
    by_key, found = {key(label): label for label in labels}, set()
    for name in chosen:
        for part in [str(name)] if key(str(name)) in by_key else str(name).split(","):
            label = by_key.get(key(part)) or by_key.get(key(f"column {part}"))
            if label is None:
                raise ValueError(
                    f"{option} names {part!r}, but the columns are {listed(list(by_key.values()))}"
                )
            found.add(key(label))
    return found
