"""A source of rows, whatever holds them."""

import contextlib
import dataclasses
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from smoothslice.arrays import options
from smoothslice.arrays.errors import TooLargeError
from smoothslice.arrays.namespace import Array
from smoothslice.progress import Report, silent
from smoothslice.tables.align import Header, Note
from smoothslice.tables.cells import EITHER_MARK, Cells, from_arrow, join

MOST_COLUMNS = 20_000
_BATCH_CELLS, _SAMPLE_CELLS = 2**22, 2**23
_SAMPLED_PARTS = 16
_OPTION_TYPES = {
    "encoding": str,
    "decimal": str,
    "header": bool,
    "day_first": bool,
    "sheet": str,
    "separator": str,
}


@dataclasses.dataclass(frozen=True)
class Reading:
    """What a file cannot always say for itself. None leaves it to the file."""

    encoding: str | None = None
    decimal: str | None = None
    header: bool | None = None
    day_first: bool | None = None
    sheet: str | None = None
    separator: str | None = None
    # For private rows: the public columns. No row then has a say in how the others are read.
    expected: Header | None = None

    @staticmethod
    def of(given: dict[str, Any]) -> "Reading":
        for name, value in given.items():
            if name not in _OPTION_TYPES:
                raise TypeError(f"there is no option {name!r}")
            if isinstance(value, list | tuple):
                raise ValueError(f"{name} takes one value here")
        if given.get("separator") == "\\t":
            given = {**given, "separator": "\t"}
        return Reading(**given)

    def __post_init__(self) -> None:
        options.choice("decimal", self.decimal, (None, ".", ",", EITHER_MARK))
        for name, kind in _OPTION_TYPES.items():
            if not isinstance(getattr(self, name), kind | None):
                raise TypeError(f"{name} must be a {kind.__name__}; got {getattr(self, name)!r}")
        if self.separator is not None and (len(self.separator) != 1 or self.separator in '"\r\n'):
            raise ValueError(f"separator must be one character; got {self.separator!r}")


class Table(Header):
    """The `parts` can be read apart, on other machines too."""

    def __init__(self, name: str, names: list[str] | None, width: int, reading: Reading) -> None:
        if width > MOST_COLUMNS:
            raise TooLargeError(f"it has {width:,} columns, and the limit is {MOST_COLUMNS:,}")
        if not width:
            raise ValueError("it has no columns")
        super().__init__(name, names, width)
        self.reading = reading
        self.parts: list[Any] = [None]
        self.remarks: list[Note] = []  # made while reading
        self.keeps_empty_rows = False  # so that results line up with the file's rows
        self.verbatim: set[int] = set()  # the columns whose text is never taken as a number
        self.rows: int | None = None  # if known without reading
        self.batch_rows = min(2**17, max(2048, _BATCH_CELLS // width))

    def _batches(self, part: Any, positions: Sequence[int]) -> Iterator[list[Any]]:
        """Each column as a NumPy array of floats, or an Arrow array."""
        raise NotImplementedError

    def remark(self, text: str) -> None:
        if Note(text) not in self.remarks:
            self.remarks.append(Note(text))

    def batches(self, positions: Sequence[int], parts: Sequence[Any] | None = None) -> Iterator[list[Cells]]:
        with explained(self.name):
            for part in self.parts if parts is None else parts:
                for batch in self._batches(part, positions):
                    if len(batch[0]):
                        yield [self._cells(*pair) for pair in zip(batch, positions, strict=True)]

    def _cells(self, column: Any, position: int) -> Cells:
        try:
            return (
                Cells(column)
                if isinstance(column, np.ndarray)
                else from_arrow(column, self.reading.decimal, position in self.verbatim)
            )
        except ValueError as error:
            raise ValueError(f"in {self.label(position)!r}, {error}") from None

    def read(self, positions: Sequence[int], report: Report = silent) -> Iterator[Cells]:
        """Every row. Each column is joined when it is asked for, and its pieces are then freed."""
        columns: list[list[Cells]] = [[] for _ in positions]
        rows = 0
        for batch in self.batches(positions):
            rows += len(batch[0].numbers)
            report(f"Reading, {rows:,} rows", self.rows and rows / self.rows)
            for column, cells in zip(columns, batch, strict=True):
                column.append(cells)
        self._require_rows(rows)
        self.rows = rows

        def joined() -> Iterator[Cells]:
            while columns:
                yield join(columns.pop(0))
                if rows > 2**17:
                    pa.default_memory_pool().release_unused()

        return joined()

    def sample(self, positions: Sequence[int], report: Report = silent) -> list[Cells]:
        """Rows drawn evenly from a few parts that span the table, in order. It also estimates `rows`."""
        size, rng = min(100_000, max(2000, _SAMPLE_CELLS // len(positions))), np.random.default_rng(0)
        chosen = np.unique(np.linspace(0, len(self.parts) - 1, _SAMPLED_PARTS).round().astype(int))
        kept: list[tuple[Array, list[Cells]]] = []
        rows, bar = 0, 1.0

        def thinned(keys: Array, batch: list[Cells]) -> tuple[Array, list[Cells]]:
            (lucky,) = np.nonzero(keys <= bar)
            return keys[lucky], [cells.take(lucky) for cells in batch]

        def settle() -> None:
            nonlocal bar
            keys = np.concatenate([keys for keys, _ in kept])
            bar = np.partition(keys, size - 1)[size - 1] if len(keys) > size else bar
            kept[:] = [thinned(keys, [join(parts) for parts in zip(*(b for _, b in kept), strict=True)])]

        for batch in self.batches(positions, [self.parts[k] for k in chosen] if self.parts else []):
            rows += len(batch[0].numbers)
            report(f"Sampling, {rows:,} rows", None)
            kept.append(thinned(rng.random(len(batch[0].numbers)), batch))
            if sum(len(keys) for keys, _ in kept) > 1.5 * size:
                settle()
        self._require_rows(rows)
        settle()
        self.rows = self.rows or rows * len(self.parts) // len(chosen)
        return kept[0][1]

    def _require_rows(self, rows: int) -> None:
        if not rows:
            raise ValueError(f"cannot read {self.name}: it has no rows of data")


@contextlib.contextmanager
def explained(name: str) -> Iterator[None]:
    """Turns a reader's errors into one that names the table."""
    try:
        yield
    except UnicodeError:
        raise ValueError(
            f"cannot read {name}: it is not text in the expected encoding, UTF-8 by default; "
            "name its encoding with --encoding, such as cp1252 or utf-16"
        ) from None
    except (ValueError, OSError, EOFError, pa.ArrowException) as error:
        cause = " ".join(str(getattr(error, "strerror", None) or error).split())[:400]
        raise (TooLargeError if isinstance(error, TooLargeError) else ValueError)(
            f"cannot read {name}: {cause}"
        ) from None
