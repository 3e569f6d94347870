"""Checks on scalar arguments."""

import math
import numbers
from typing import Any


def number(name: str, value: Any, *, low: float, high: float = math.inf, above: bool = False) -> float:
    """A finite real number from `low` (exclusive with `above`) to `high`."""
    if isinstance(value, bool) or not isinstance(value, (int, float, numbers.Real)):
        raise TypeError(f"{name} must be a plain number, not {type(value).__name__}")
    value = value if type(value) is float else float(value)  # float() would fix a symbolic number
    if not ((value > low if above else value >= low) and value <= high and value < math.inf):
        limit = "" if high == math.inf else f" and at most {high:g}"
        raise ValueError(
            f"{name} must be finite, {'above' if above else 'at least'} {low:g}{limit}; got {value}"
        )
    return value


def positive_or_none(name: str, value: Any) -> float | None:
    return None if value is None else number(name, value, low=0, above=True)


def count(name: str, value: Any) -> int:
    if isinstance(value, bool) or not isinstance(value, (int, numbers.Integral)):
        raise TypeError(f"{name} must be a whole number, not {type(value).__name__}")
    if int(value) < 1:
        raise ValueError(f"{name} must be at least 1; got {value}")
    return int(value)


def choice(name: str, value: Any, choices: tuple[Any, ...]) -> Any:
    if value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}; got {value!r}")
    return value
