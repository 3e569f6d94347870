"""The `smoothslice` command: argument parsing and printing."""

import sys

import typer

from smoothslice.arrays.errors import ConvergenceError
from smoothslice.cli.compare import compare

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
app.command()(compare)


@app.callback()
def _smoothslice() -> None:
    """Compare distributions with Gaussian-smoothed sliced divergences."""


def main() -> None:
    try:
        app()
    except (ValueError, MemoryError, ConvergenceError) as error:
        printable = "".join(c if c.isprintable() else repr(c)[1:-1] for c in str(error))
        print(f"error: {printable}", file=sys.stderr)
        sys.exit(2)
