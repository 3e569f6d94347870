"""The `smoothslice` command: argument parsing and printing."""

import sys

import typer

from smoothslice.arrays.errors import ConvergenceError
from smoothslice.cli.compare import compare
from smoothslice.cli.pictures import barycenter, recolor

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
for command in (compare, recolor, barycenter):
    app.command()(command)


@app.callback()
def _smoothslice() -> None:
    """Compare distributions and move between them."""


def main() -> None:
    try:
        app()
    except (ValueError, MemoryError, ConvergenceError) as error:
        printable = "".join(c if c.isprintable() else repr(c)[1:-1] for c in str(error))
        print(f"error: {printable}", file=sys.stderr)
        sys.exit(2)
