"""The options that say how to read tables, which several commands share."""

import functools
import inspect
from collections.abc import Callable
from typing import Annotated, Any

import typer

Sigma = Annotated[float | None, typer.Option(help="The smoothing; 0.5 standard deviations by default.")]


def _option(kind: Any, panel: str, text: str, *names: str, metavar: str | None = None) -> Any:
    return Annotated[
        kind | None,
        typer.Option(*names, help=text, metavar=metavar, rich_help_panel=panel, show_default=False),
    ]


_COLUMNS, _FILES = (
    "Columns (repeat the option, or use commas)",
    "Reading files (compare takes one, or one for each file)",
)
_SHARED = {
    "ignore": _option(list[str], _COLUMNS, "Leave this column out.", metavar="COLUMN"),
    "keep": _option(
        list[str], _COLUMNS, "Use it although it looks like an identifier or a timestamp.", metavar="COLUMN"
    ),
    "categorical": _option(list[str], _COLUMNS, "Its numbers are codes.", metavar="COLUMN"),
    "encoding": _option(list[str], _FILES, "If it is not UTF-8, such as cp1252 or utf-16."),
    "separator": _option(list[str], _FILES, "The character between fields."),
    "decimal": _option(list[str], _FILES, "The decimal mark, '.' or ','."),
    "sheet": _option(list[str], _FILES, "The sheet of a workbook."),
    "header": _option(bool, _FILES, "Whether the first row names the columns.", "--header/--no-header"),
    "day_first": _option(bool, _FILES, "How to read a date like 01/02/2024.", "--day-first/--month-first"),
}


def with_table_options(command: Callable[..., None]) -> Callable[..., None]:
    """Adds the shared options. The command gets those that were given as its `**tables`."""

    @functools.wraps(command)
    def run(**given: Any) -> None:
        for name in _SHARED:
            value = given.pop(name)
            if isinstance(value, list) and len(value) == 1:
                value = value[0]
            if value is not None and value != []:
                given[name] = value
        command(**given)

    own = [p for p in inspect.signature(command).parameters.values() if p.kind is not p.VAR_KEYWORD]
    shared = [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=kind)
        for name, kind in _SHARED.items()
    ]
    run.__signature__ = inspect.Signature([*own, *shared])  # type: ignore[attr-defined]
    run.__annotations__ = {p.name: p.annotation for p in (*own, *shared)}
    return run
