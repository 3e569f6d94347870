"""`smoothslice sketch` and `smoothslice release`."""

import contextlib
from collections.abc import Iterator
from concurrent.futures import CancelledError
from pathlib import Path
from typing import Annotated, Any

import typer

import smoothslice
from smoothslice.arrays.errors import require_extra
from smoothslice.cli.options import Sigma, with_table_options
from smoothslice.files import container
from smoothslice.files.atomic import check_destination

_WORKER_SECONDS = 120

Output = Annotated[Path, typer.Option("--output", "-o", help="The file to write.")]
Seed = Annotated[int, typer.Option(min=0, help="Fixes the directions, and nothing else.")]


def _check_output(output: Path, *inputs: Path | None) -> None:
    check_destination(output, filter(None, inputs))
    if output.exists() and output.stat().st_size:
        kind = container.kind_of(output)
        if kind is None:
            raise ValueError(f"cannot write {output}: it exists, and is not a sketch or a release")
        if "sketch" not in kind:
            raise ValueError(f"cannot write {output}: it holds a {kind}, which cannot be made again for free")


def _say(*lines: str) -> None:
    from smoothslice.compare.wording import printable

    print(*map(printable, lines), sep="\n")


@contextlib.contextmanager
def _cluster(address: str | None) -> Iterator[None]:
    if address is None:
        yield
        return
    with require_extra("dask"):
        from distributed import Client, KilledWorker
    try:
        client = Client(address, timeout=10)
    except (OSError, ValueError) as error:
        raise ValueError(f"cannot reach the scheduler {address}: {error}") from None
    with client:
        try:
            client.wait_for_workers(1, timeout=_WORKER_SECONDS)
            yield
        except TimeoutError:
            raise ValueError(f"the scheduler {address} has had no worker for {_WORKER_SECONDS} s") from None
        except (KilledWorker, CancelledError) as error:
            raise ValueError(f"the cluster gave up: {error}") from None


@with_table_options
def sketch(
    data: Annotated[Path, typer.Argument(help="A CSV, Parquet, .xlsx or .npy table, of any size.")],
    output: Output,
    sigma: Sigma = None,
    directions: Annotated[int | None, typer.Option(help="How many; 128 by default.")] = None,
    seed: Seed = 0,
    like: Annotated[Path | None, typer.Option(help="Encode as this sketch did, so the two compare.")] = None,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask cluster.")
    ] = None,
    **tables: Any,
) -> None:
    """Save a small reference for `compare`, in place of a table. It is not private."""
    _check_output(output, data, like)
    with _cluster(scheduler):
        found = smoothslice.sketch_table(
            data,
            sigma=sigma,
            directions=directions,
            rng=seed,
            like=like,
            on_dask=scheduler is not None,
            **tables,
        )
    found.save(output)
    _say(
        f"Wrote {output}: a sketch of {found.sketch.count:,} rows and {len(found.profiles):,} columns.",
        "A sketch is not private: it shows categories and values. To publish, use `smoothslice release`.",
        *(f"Note: {note.text}." for note in (*found.notes, *found.schema.notes)),
    )


@with_table_options
def release(
    data: Annotated[Path, typer.Argument(help="The private table.")],
    output: Output,
    epsilon: Annotated[float, typer.Option(help="The privacy loss allowed, such as 1.")],
    delta: Annotated[float, typer.Option(help="Far below one over the number of rows, such as 1e-6.")],
    public: Annotated[
        Path | None, typer.Option(help="A table that may be shown, for ranges and categories.")
    ] = None,
    schema: Annotated[Path | None, typer.Option(help="A JSON file that declares them instead.")] = None,
    like: Annotated[
        Path | None, typer.Option(help="A release to take them from, so the two compare.")
    ] = None,
    ledger: Annotated[
        Path | None, typer.Option(help="Charge this ledger, and stop if it cannot pay.")
    ] = None,
    budget: Annotated[
        float | None, typer.Option(help="The total epsilon of a new ledger, at --delta.")
    ] = None,
    sigma: Sigma = None,
    directions: Annotated[int | None, typer.Option(help="How many; from 32 to 64 by default.")] = None,
    seed: Seed = 0,
    **tables: Any,
) -> None:
    """Publish a differentially private summary of a table, for `compare`."""
    _check_output(output, data, public, schema, like, ledger)
    if ledger is None and budget is not None:
        raise ValueError("--budget needs --ledger")
    if ledger is not None and ledger.resolve() == output.resolve():
        raise ValueError("--ledger and --output are the same file")
    if ledger is not None and budget is None and not ledger.exists():
        raise ValueError(
            f"there is no ledger at {ledger}; to start one, give its total epsilon with --budget"
        )
    account = ledger and smoothslice.privacy.Ledger(ledger, budget, None if ledger.exists() else delta)
    sources: dict[str, Any] = {"public": public, "schema": schema, "like": like, "ledger": account}
    found = smoothslice.release_table(
        data, epsilon=epsilon, delta=delta, sigma=sigma, directions=directions, rng=seed, **sources, **tables
    )
    found.save(output)
    _say(
        f"Wrote {output}: {found.guarantee}.",
        f"Its noisy counts suggest about {found.release.count:,.0f} rows, in {len(found.places):,} columns.",
        f"The ledger has spent epsilon {account.spent:.4g} of {account.epsilon:g}."
        if account
        else "Each further release of these rows spends more; --ledger keeps the account.",
        *(f"Note: {note.text}." for note in (*found.doubts(), *found.schema.notes)),
    )
