"""A comparison as HTML, with its pictures drawn in place."""

import functools
from typing import Any

import jinja2
import numpy as np

from smoothslice.compare import wording
from smoothslice.compare.result import Comparison

_NULL_BARS, _LISTED_COLUMNS, _LISTED_PAIRS = 30, 200, 20


@functools.cache
def _template() -> jinja2.Template:
    loader = jinja2.PackageLoader("smoothslice.compare", ".")
    environment = jinja2.Environment(
        loader=loader,
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
        finalize=lambda value: wording.printable(value) if type(value) is str else value,
    )
    environment.filters["p"] = wording.show_p
    return environment.get_template("page.html")


def _null(combined: Any) -> dict[str, Any]:
    """The bars of the permuted evidence, and the observed one's place among them, from 0 to 1."""
    low, high = combined.min(), max(combined[1:].max(), combined.min() + 1e-6)
    end = high + (high - low) / 5
    counts = np.histogram(combined[1:], _NULL_BARS, (low, end))[0]
    place = (combined[0] - low) / (end - low)
    return {"heights": (counts / counts.max()).tolist(), "place": min(place, 1.0), "beyond": place > 1}


def render(result: Comparison, whole: bool) -> str:
    """With `whole` a page, and otherwise the part that a notebook shows."""
    return _template().render(
        whole=whole,
        result=result,
        verdict=wording.verdict(result),
        statements=wording.statements(result),
        columns=wording.leading(result, _LISTED_COLUMNS),
        pairs=result.pairs[:_LISTED_PAIRS],
        direction=result.figures.direction(),
        null=_null(result.figures.null),
    )
