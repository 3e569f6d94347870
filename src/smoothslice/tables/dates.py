"""Dates written as text."""

from typing import Any

import numpy as np
import pyarrow as pa

from smoothslice.arrays.namespace import Array
from smoothslice.tables.cells import matches
from smoothslice.tables.offline import connect

_LOOKS = r"^(\d{1,4}[-/. ]\w{1,9}[-/. ]\d{2}|\d{4}[-/]\d\d?[-/]\d|\pL{3,9} \d\d?,? \d{4})"
_TIMES = ("", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p")
_NAMED = ("%d %b %Y", "%d-%b-%y", "%d-%b-%Y", "%b %d, %Y", "%b %d %Y", "%d %B %Y", "%B %d, %Y", "%B %d %Y")
_CENTURY, _YEAR_2040 = 36525, 25567
_QUERY = """
    SELECT coalesce(sure, day_first) AS day_first, coalesce(sure, month_first) AS month_first
    FROM (
        SELECT CASE WHEN regexp_matches(word, '^\\d{4}') THEN epoch(TRY_CAST(word AS TIMESTAMPTZ))
                WHEN regexp_matches(word, '[A-Za-z]{3}') THEN epoch(try_strptime(word, $named)) END AS sure,
            CASE WHEN sure IS NULL THEN epoch(try_strptime(word, $days)) END AS day_first,
            CASE WHEN sure IS NULL THEN epoch(try_strptime(word, $months)) END AS month_first
        FROM words
    )
"""


def look_like_dates(words: Any) -> Array:
    return matches(words, _LOOKS)


def _formats(first: str, second: str, marks: str) -> list[str]:
    return [
        f"{first}{mark}{second}{mark}{year}{t}" for mark in marks for year in ("%y", "%Y") for t in _TIMES
    ]


def parse_dates(words: Any, day_first: bool | None) -> tuple[Array, bool | None]:
    """Days since 1970, or NaN; and whether the day comes first, if the words or the caller have said."""
    settings = {
        "named": [day + time for day in _NAMED for time in _TIMES],
        "days": _formats("%d", "%m", "/-."),
        "months": _formats("%m", "%d", "/-"),
    }
    with connect() as connection:
        connection.execute("SET TimeZone = 'UTC'")
        connection.register("words", pa.table({"word": words}))
        found = connection.execute(_QUERY, settings).fetchnumpy()
    days, months = (np.ma.filled(seconds, np.nan) / 86400 for seconds in found.values())
    # A year of two digits is taken to lie from 1940 to 2039.
    short = ~matches(words, r"\d{4}")
    days, months = (own - _CENTURY * (short & (own >= _YEAR_2040)) for own in (days, months))
    if day_first is None:
        only_days = (np.isnan(months) & ~np.isnan(days)).any()
        only_months = (np.isnan(days) & ~np.isnan(months)).any()
        day_first = bool(only_days) if only_days != only_months else None
    if day_first is None and (unsure := np.abs(days - months) > 0).any():
        raise ValueError(
            f"the date {words[int(unsure.argmax())].as_py()!r} can be read in two ways; "
            "give --day-first or --month-first"
        )
    preferred, other = (days, months) if day_first else (months, days)
    return np.where(np.isnan(preferred), other, preferred), day_first
