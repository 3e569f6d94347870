"""The records of a delimited file, one at a time."""

import collections
import contextlib
import csv
import gzip
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, TextIO

SEPARATORS = "\t;|,"  # where two fit, the comma is likelier to be inside a field


def is_gzipped(path: Path) -> bool:
    return path.suffix.lower() in (".gz", ".gzip")


@contextlib.contextmanager
def decoded(path: Path, encoding: str | None, **how: Any) -> Iterator[TextIO]:
    try:
        opener = gzip.open if is_gzipped(path) else open
        with opener(path, "rt", encoding=encoding or "utf-8-sig", **how) as file:
            yield file
    except (LookupError, zlib.error) as error:
        raise ValueError(error) from None


def records(
    lines: Iterable[str], separator: str, width: int = 0, strict: bool = False
) -> Iterator[list[str]]:
    """A quote that is never properly closed ends with its line, or with `strict` is an error.

    So does one that spans several lines which each look like a row of `width` fields: a stray one closed it.
    """
    source, taken, waiting, number = iter(lines), list[str](), collections.deque[str](), 1

    def feed() -> Iterator[str]:
        while (line := waiting.popleft() if waiting else next(source, None)) is not None:
            taken.append(line)
            yield line

    while True:
        try:
            for record in csv.reader(feed(), delimiter=separator, skipinitialspace=True, strict=True):
                if len(taken) > 2 and 1 < width <= 1 + min(line.count(separator) for line in taken):
                    raise csv.Error
                yield record
                number += len(taken)
                taken.clear()
            return
        except csv.Error:
            if strict and len(taken) > 1:
                raise ValueError(f"line {number:,} opens a quote that is not closed") from None
        waiting.extendleft(reversed(taken[1:]))
        line, number = taken[0].rstrip("\n")[: csv.field_size_limit()], number + 1
        taken.clear()
        yield next(csv.reader([line], delimiter=separator, skipinitialspace=True))
