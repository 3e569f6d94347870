"""`smoothslice adapt`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from smoothslice.cli.options import with_table_options
from smoothslice.files import container
from smoothslice.files.atomic import check_destination
from smoothslice.privacy import Ledger


@with_table_options
def adapt(
    source: Annotated[Path, typer.Argument(help="A table with labels.")],
    target: Annotated[Path, typer.Argument(help="A table without, or its sketch or release.")],
    label: Annotated[str, typer.Option(help="The column to predict.", metavar="COLUMN")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The CSV file of predictions to write.")],
    predict: Annotated[Path | None, typer.Option(help="Label this table's rows, not the target's.")] = None,
    divergence: Annotated[str, typer.Option(help="wasserstein, mmd, sinkhorn or none.")] = "wasserstein",
    sigma: Annotated[float, typer.Option(help="The smoothing.")] = 0.5,
    reweight: Annotated[bool, typer.Option(help="Allow for other class proportions in the target.")] = True,
    steps: Annotated[int | None, typer.Option(help="By default ten epochs, and at least 300.")] = None,
    epsilon: Annotated[float | None, typer.Option(help="Train privately for the target's rows.")] = None,
    delta: Annotated[
        float | None, typer.Option(help="Far below one over their number, such as 1e-6.")
    ] = None,
    ledger: Annotated[Path | None, typer.Option(help="Charge this ledger for private training.")] = None,
    checkpoint: Annotated[
        Path | None, typer.Option(help="Keep the run in this file, and resume from it.")
    ] = None,
    seed: Annotated[int, typer.Option(min=0, help="Fixes everything but the privacy noise.")] = 0,
    **tables: Any,
) -> None:
    """Learn to predict a column of one table, adapt to another, and label its rows."""
    from smoothslice.compare.wording import printable
    from smoothslice.learn import DomainAdapter
    from smoothslice.learn.tabular import read_domains, write_predictions
    from smoothslice.tables.selection import Choices
    from smoothslice.tables.table import Reading

    check_destination(output, filter(None, (source, target, predict)))
    container.require_other(output)
    if checkpoint and checkpoint.resolve() == output.resolve():
        raise ValueError("--checkpoint and --output are the same file")
    if ledger and not ledger.exists():
        raise ValueError(
            f"there is no ledger at {ledger}; `smoothslice release --budget` or Python's Ledger starts one"
        )
    resumed = checkpoint is not None and checkpoint.exists()
    choices = Choices.of(*(tables.pop(name, None) for name in ("ignore", "keep", "categorical")))
    private = epsilon is not None or delta is not None
    domains = read_domains(source, target, predict, label, choices, Reading.of(tables), private=private)
    adapter = DomainAdapter(
        None if divergence.lower() == "none" else divergence,
        sigma=sigma,
        reweight=reweight,
        steps=steps,
        epsilon=epsilon,
        delta=delta,
        rng=seed,
    )
    adapter.fit(*domains[:3], checkpoint=checkpoint, ledger=Ledger(ledger) if ledger else None)
    asked = domains.x_asked
    write_predictions(output, adapter.classes_, adapter.predict_proba(asked) if len(asked) else asked)
    lines = [f"Wrote {output}: the likeliest of {len(adapter.classes_):,} classes for each row."]
    if resumed:
        lines.append(
            f"The run resumed from {checkpoint}"
            + ", which cannot check that the target is the same." * private
        )
    if adapter.privacy_:
        lines += [f"The model is {adapter.privacy_}.", "A row's prediction is as sensitive as that row."]
    print(*map(printable, lines + [f"Note: {note.text}." for note in domains.notes]), sep="\n")
