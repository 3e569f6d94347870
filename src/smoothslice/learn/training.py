"""One run of domain adaptation: from an adapter's parameters and the data to a fitted model."""

from collections.abc import Callable
from contextlib import closing, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any

import torch

from smoothslice.arrays.namespace import Array
from smoothslice.learn import choices
from smoothslice.learn.accounting import STEPS_PER_SKETCH, Spent
from smoothslice.learn.descent import Descent, draw_seed, seeded
from smoothslice.learn.inputs import Layout, as_classes, as_rows
from smoothslice.learn.networks import Model, build_model
from smoothslice.learn.objective import Objective, Source, TowardsRows
from smoothslice.learn.private import Privately
from smoothslice.learn.released import moved_to
from smoothslice.learn.saving import Fitted, as_json
from smoothslice.learn.storage import Checkpoint, fingerprint, new_run_name
from smoothslice.privacy.ledger import Ledger
from smoothslice.sliced.stand_in import StandIn

if TYPE_CHECKING:
    from smoothslice.learn.adapter import DomainAdapter

_CHECKPOINT_EVERY = 100


def train(
    adapter: "DomainAdapter",
    x_source: Any,
    y_source: Any,
    x_target: Any,
    path: Path | None,
    ledger: Ledger | None,
) -> Fitted:
    parameters, device = adapter.get_params(deep=False), choices.device(adapter.device)
    rows = as_rows("x_source", x_source)
    classes, labels = as_classes(y_source, len(rows))
    layout = Layout.of(x_source, rows, default_encoder=adapter.encoder is None)
    batch_size, steps, learning_rate = choices.schedule(adapter, rows.shape)
    privacy = spent = choices.budget(adapter, x_target, rows.shape, steps)
    if ledger is not None and spent is None:
        raise ValueError("a ledger records private training, which needs epsilon and delta")

    if spent and x_target is x_source:
        raise ValueError("x_target is x_source, whose rows private training does not protect")

    target = None
    if adapter.divergence is not None and isinstance(x_target, StandIn):
        rows, privacy = moved_to(x_target, rows, adapter.divergence), getattr(x_target, "guarantee", None)
    elif adapter.divergence is not None:
        if x_target is None:
            raise ValueError("x_target is missing; to train on the source alone, set divergence=None")
        target = layout.rows("x_target", x_target, private=spent is not None)

    seed = draw_seed(adapter.rng)
    with seeded(device, seed, 0):
        model, features = build_model(parameters, layout, len(classes))
        scaled = layout.tensor(rows, next(model.parameters()).dtype)
        source = Source(
            scaled, torch.from_numpy(labels), batch_size, choices.augmentation(adapter.augment, layout)
        )
        objective = _objective(adapter, model, source, layout, target, steps, spent).to(device)
    objective.class_log_weights.requires_grad_(bool(adapter.reweight))
    descent = Descent(objective.groups(), [steps, spent.steps if spent else 0], learning_rate, seed, device)
    checkpoint = None
    if path is not None:
        # Not even a hash of private rows may be kept.
        data = fingerprint(rows, labels) if target is None or spent else fingerprint(rows, labels, target)
        account = {"budget": spent and list(spent), "ledger": ledger and str(ledger.path)}
        checkpoint = Checkpoint(path, as_json(parameters) | {"data": data} | account, objective, descent)
    with checkpoint.held() if checkpoint else nullcontext():
        first = checkpoint.resume() if checkpoint and checkpoint.path.exists() else 0
        pay = _payer(ledger, spent, checkpoint)
        _descend(objective, descent, range(first, steps), checkpoint, pay, adapter.progress)
    model.zero_grad()
    return Fitted(model.eval(), layout, classes, features, descent.losses, privacy)


def _objective(
    adapter: "DomainAdapter",
    model: Model,
    source: Source,
    layout: Layout,
    target: Array,
    steps: int,
    spent: Spent | None,
) -> Objective:
    if target is None:
        return Objective(model, source)
    towards = layout.tensor(target, source.rows.dtype), *choices.divergence(adapter, model.match), steps
    return (
        TowardsRows(model, source, *towards) if spent is None else Privately(model, source, *towards, spent)
    )


def _payer(
    ledger: Ledger | None, spent: Spent | None, checkpoint: Checkpoint | None
) -> Callable[[int], None]:
    """What to call before each stretch of private steps. It refuses now a run that the ledger cannot pay."""
    if ledger is None or spent is None:
        return lambda step: None
    cost = spent.epsilon, spent.delta, checkpoint.run if checkpoint else new_run_name()
    ledger.require_room(*cost)

    def pay(step: int) -> None:
        ledger.spend_approximate(*cost, once=True)
        if checkpoint and not ledger.spend_approximate(0, 0, f"{checkpoint.run}, step {step}", once=True):
            raise ValueError(
                f"a copy of {checkpoint.path} has taken these steps; resume that one, or start anew"
            )

    return pay


def _descend(
    objective: Objective,
    descent: Descent,
    public: range,
    checkpoint: Checkpoint | None,
    pay: Callable[[int], None],
    progress: bool,
) -> None:
    """Takes the `public` steps that remain, and then any private ones."""
    first, private_from = public.start, public.stop
    with closing(descent.numbers(first, progress)) as numbers:
        for step in numbers:
            if step >= private_from and (step - private_from) % STEPS_PER_SKETCH == 0:
                # Private steps are written off before they are taken: a crash can lose some, but repeat none.
                if checkpoint:
                    checkpoint.write(min(step + STEPS_PER_SKETCH, descent.steps))
                pay(step)
            elif checkpoint and step < private_from and step % _CHECKPOINT_EVERY == 0:
                checkpoint.write(step)
            descent.step(step, objective)
    if checkpoint:
        checkpoint.write(descent.steps)
