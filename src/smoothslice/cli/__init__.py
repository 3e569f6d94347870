"""The `smoothslice` command: argument parsing and printing."""

import atexit
import gc
import io
import sys

import typer

from smoothslice.arrays.errors import ConvergenceError
from smoothslice.cli.adapt import adapt
from smoothslice.cli.compare import compare, with_default_size
from smoothslice.cli.pictures import barycenter, recolor
from smoothslice.cli.saving import release, sketch

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
for command in (compare, sketch, release, adapt, recolor, barycenter):
    app.command()(command)


@app.callback()
def _smoothslice() -> None:
    """Compare distributions and move between them."""


def _skip_last_collection() -> None:
    if sys.modules.keys().isdisjoint(("torch", "triton", "jax")):  # whose bindings would report leaks
        gc.freeze()


def main() -> None:
    # The imports make many lasting objects. Searching them for cycles, again and again and once more at
    # exit, would take a third of a short run.
    gc.set_threshold(100_000)
    atexit.register(_skip_last_collection)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a console may lack the letters of a name
    try:
        app(with_default_size(sys.argv[1:]), prog_name="smoothslice")
    except (
        ValueError,
        ArithmeticError,
        MemoryError,
        OSError,
        ModuleNotFoundError,
        ConvergenceError,
    ) as error:
        from smoothslice.compare.wording import printable

        print(f"error: {printable(str(error))}", file=sys.stderr)
        sys.exit(2)
