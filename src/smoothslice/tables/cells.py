"""A column's cells: each is a number, a word, or missing."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from smoothslice.arrays.namespace import Array

MISSING = ("", "?", "-", "--", ".", "na", "n/a", "#n/a", "<na>", "nan", "-nan", "nat", "null", "\\n")
EITHER_MARK = ".,"  # a lone point or comma is the decimal mark
_TOKENS = pa.array(sorted({form for word in MISSING for form in (word, word.upper())} | {"NaN"}))
_PLAIN = r"(?i)^[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|inf|infinity)$"
_POINT = r"^[+-]?([1-9]\d{0,2}(,\d{3})+(\.\d+)?|\d*\.\d+([eE][+-]?\d+)?)$"
_COMMA = r"^[+-]?([1-9]\d{0,2}(\.\d{3})+(,\d+)?|\d*,\d+([eE][+-]?\d+)?)$"
_CLOCK = r"^(?P<hours>\d\d?):(?P<minutes>[0-5]\d)(?::(?P<seconds>[0-5]\d(?:\.\d+)?))?$"
_SPACES = "[ '\u2019\u00a0\u202f]"
_SPACED = rf"^[+-]?\d{{1,3}}({_SPACES}\d{{3}})+([.,]\d+)?$"
_SECONDS = {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}


class Cells(NamedTuple):
    numbers: Array  # NaN where there is none
    codes: Array | None = None  # into `words`, and -1 where there is none
    words: Any = None  # an Arrow array of distinct strings
    native: str = ""  # "date" if the numbers are days since 1970, or the name of a type that cannot be read

    def take(self, rows: Array) -> "Cells":
        if self.codes is None:
            return self._replace(numbers=self.numbers[rows])
        used, codes = np.unique(np.append(self.codes[rows], -1), return_inverse=True)
        if len(used) == 1:
            return Cells(self.numbers[rows])
        return Cells(self.numbers[rows], codes[:-1].astype(np.int32) - 1, self.words.take(used[1:]))

    def compacted(self) -> "Cells":
        """Without the words that no row has."""
        return self.take(np.arange(len(self.numbers)))

    def known_numbers(self) -> Array:
        return self.numbers[~np.isnan(self.numbers)]

    def worded_rows(self) -> int:
        return int(self.word_counts().sum())

    def filled_rows(self) -> int:
        return int((~np.isnan(self.numbers)).sum()) + self.worded_rows()

    def word_counts(self) -> Array:
        return np.zeros(0, int) if self.codes is None else np.bincount(self.codes + 1)[1:]


def join(parts: Sequence[Cells]) -> Cells:
    if len(parts) == 1:
        return parts[0]
    numbers = np.concatenate([part.numbers for part in parts])
    worded = [part.words for part in parts if part.codes is not None]
    if not worded:
        return Cells(numbers, native=max(part.native for part in parts))
    merged = pa.concat_arrays(worded).dictionary_encode()
    renumbered = iter(np.split(merged.indices.to_numpy(), np.cumsum([len(words) for words in worded])))
    codes = [
        np.full(len(part.numbers), -1) if part.codes is None else np.append(next(renumbered), -1)[part.codes]
        for part in parts
    ]
    return Cells(numbers, np.concatenate(codes, dtype=np.int32), merged.dictionary)


def from_arrow(column: Any, decimal: str | None, verbatim: bool = False) -> Cells:
    """`decimal` is the mark that settles a number like 1,234. With None, the column must show it."""
    if pa.types.is_dictionary(column.type):
        values = column.dictionary
        if pa.types.is_string_view(values.type):
            values = values.cast(pa.large_string())
        column = values.take(column.indices)
    kind, types = column.type, pa.types
    if verbatim and types.is_integer(kind):
        column = column.cast(kind := pa.large_string())
    if types.is_floating(kind):
        return Cells(to_numpy(column))
    if types.is_integer(kind) or types.is_decimal(kind) or types.is_null(kind):
        return Cells(to_numpy(column.cast(pa.float64(), safe=False)))
    if types.is_date(kind):
        column = column.cast(kind := pa.timestamp("s"), safe=False)
    if types.is_temporal(kind) and hasattr(kind, "unit"):
        ticks = column.view(pa.int32() if types.is_time32(kind) else pa.int64())
        seconds = to_numpy(ticks.cast(pa.float64(), safe=False)) / _SECONDS[kind.unit]
        if types.is_timestamp(kind):
            return Cells(seconds / 86400, native="date")
        return Cells(seconds / 3600 if types.is_time(kind) else seconds)
    if "binary" in str(kind) and not types.is_nested(kind):
        column = pa.array(
            [(cell and cell.decode(errors="replace")) or None for cell in column.to_pylist()], pa.string()
        )
    try:
        text = column.cast(pa.large_string())
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        return Cells(np.full(len(column), np.nan), native=re.split(r"\W", str(kind))[0])
    return _from_text(text, decimal, verbatim)


def to_numpy(column: Any) -> Array:
    return column.to_numpy(zero_copy_only=False)


def _from_text(text: Any, decimal: str | None, verbatim: bool) -> Cells:
    if decimal != "," and not verbatim:
        if pc.min(pc.binary_length(text)).as_py() == 0:
            text = pc.if_else(pc.equal(text, ""), None, text)
        for tidy in (False, True):
            try:
                if tidy:
                    text = pc.utf8_trim_whitespace(text)
                    text = pc.if_else(pc.is_in(text, _TOKENS), None, text)
                text[:64].cast(pa.float64())  # a cast that fails is slow
                return Cells(to_numpy(text.cast(pa.float64())))
            except pa.ArrowInvalid:
                pass
    encoded = pc.utf8_trim_whitespace(text.fill_null("")).dictionary_encode()
    distinct, rows = encoded.dictionary, to_numpy(encoded.indices)
    if (wide := matches(distinct, r"[\x{ff01}-\x{ff5e}]")).any():
        distinct = pc.if_else(wide, pc.utf8_normalize(distinct, "NFKC"), distinct)
    if verbatim:
        distinct = pc.replace_substring_regex(distinct, r"^(\d+)\.0$", r"\1")
        numbers = np.full(len(distinct), np.nan)
    else:
        numbers = parse_numbers(distinct, decimal)
    lower = pc.utf8_lower(distinct)
    is_word = np.isnan(numbers) & ~to_numpy(pc.is_in(lower, pa.array(MISSING)))
    is_word &= ~matches(lower, r"^[+-]?nan(\(.*\))?$")  # as the cast above has it
    if not is_word.any():
        return Cells(numbers[rows])
    spelled = pc.if_else(pc.is_in(lower, pa.array(["true", "false"])), lower, distinct)
    words = pc.replace_substring_regex(spelled.filter(is_word), r"[\s\pZ]+", " ")
    words = pc.utf8_normalize(words, "NFC").dictionary_encode()
    codes = np.full(len(distinct), -1, np.int32)
    codes[is_word] = to_numpy(words.indices)
    return Cells(numbers[rows], codes[rows], words.dictionary)


def matches(text: Any, pattern: str) -> Array:
    return to_numpy(pc.match_substring_regex(text, pattern))


def _bare(text: Any) -> Any:
    """Numbers without their currency and per cent signs, and with their minus as Python writes it."""
    if not matches(text, r"[^\d.,eE+-]").any():
        return text
    text = pc.replace_substring_regex(
        text, r"[\s\x{a0}]*(R\$|[$€£¥₹]|zł|%$|\b(USD|EUR|GBP|CHF|JPY)\b)[\s\x{a0}]*", ""
    )
    text = pc.replace_substring_regex(pc.replace_substring(text, "\u2212", "-"), r"^\((.+)\)$", r"-\1")
    return pc.if_else(matches(text, _SPACED), pc.replace_substring_regex(text, _SPACES, ""), text)


def decimal_mark(text: Any) -> str | None:
    """The mark that most of these cells show, if any does."""
    text = _bare(text)
    point, comma = matches(text, _POINT), matches(text, _COMMA)
    points, commas = (point & ~comma).sum(), (comma & ~point).sum()
    return "," if commas > points else "." if points else None


def parse_numbers(text: Any, decimal: str | None) -> Array:
    """NaN where a string is no number."""
    scale = np.where(to_numpy(pc.ends_with(text, "%")), 100.0, 1.0)
    decimal, text = decimal or decimal_mark(text), _bare(text)
    point, comma = matches(text, _POINT), matches(text, _COMMA)
    if decimal is None and (unsure := point & comma & matches(text, ",")).any():
        raise ValueError(
            f"{text[int(unsure.argmax())].as_py()!r} has either a decimal comma or a thousands separator; "
            "say which mark is the decimal one with --decimal"
        )
    comma = comma & (~point | (matches(text, ",") if decimal == EITHER_MARK else decimal == ","))
    swapped = pc.replace_substring(pc.replace_substring(text, ".", ""), ",", ".")
    text = pc.if_else(comma, swapped, pc.if_else(point, pc.replace_substring(text, ",", ""), text))
    numbers = to_numpy(pc.if_else(matches(text, _PLAIN), text, None).cast(pa.float64())) / scale
    if (clock := matches(text, _CLOCK)).any():  # in hours
        parts = pc.extract_regex(text.filter(clock), _CLOCK).flatten()
        hours, minutes, seconds = (to_numpy(pc.utf8_lpad(part, 1, "0").cast(pa.float64())) for part in parts)
        numbers[clock] = (3600 * hours + 60 * minutes + seconds) / 3600
    return numbers
