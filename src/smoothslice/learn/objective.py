"""What domain adaptation minimises: the classification loss, plus a divergence between the domains' codes."""

from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from smoothslice.learn.descent import minibatch, require_finite
from smoothslice.learn.networks import Model

_LABEL_SMOOTHING = 0.1
# The class weights learn quickly, and decay so that a class's share changes only as far as the evidence goes.
_CLASS_WEIGHTS = {"lr": 0.03, "weight_decay": 2.0}


class Source(NamedTuple):
    rows: Tensor
    labels: Tensor
    batch_size: int
    augment: Callable[[Tensor], Tensor]


class Objective(nn.Module):
    """The loss on a minibatch of the source alone. Its subclasses add the divergence."""

    def __init__(self, model: Model, source: Source) -> None:
        super().__init__()
        self.model, self.source = model, source
        # The domains may hold the classes in different proportions, and forcing them equal would mislabel
        # rows. So the source is reweighted, and the weights descend the divergence too.
        self.class_log_weights = nn.Parameter(torch.zeros(int(source.labels.max()) + 1))

    def groups(self) -> list[dict[str, Any]]:
        others = [p for p in self.parameters() if p.requires_grad and p is not self.class_log_weights]
        return [{"params": others}, {"params": [self.class_log_weights], **_CLASS_WEIGHTS}]

    def source_batch(self) -> tuple[Tensor, Tensor]:
        rows, labels, size, augment = self.source
        chosen, device = minibatch(len(rows), size), self.class_log_weights.device
        return augment(rows[chosen].to(device)), labels[chosen].to(device)

    def source_weights(self, labels: Tensor) -> Tensor:
        return self.class_log_weights[labels].exp()

    @staticmethod
    def classification_loss(scores: Tensor, labels: Tensor) -> Tensor:
        return functional.cross_entropy(scores, labels, label_smoothing=_LABEL_SMOOTHING)

    def forward(self, step: int) -> Tensor:
        rows, labels = self.source_batch()
        return self.classification_loss(self.model(rows)[1], labels)


class TowardsRows(Objective):
    def __init__(
        self, model: Model, source: Source, target: Tensor, divergence: nn.Module, weight: float, steps: int
    ) -> None:
        super().__init__(model, source)
        self.target, self.divergence, self.weight, self.steps = target, divergence, weight, steps

    def forward(self, step: int) -> Tensor:
        # Codes that do not yet tell the classes apart would be matched at random.
        ramp = min(1.0, (step / self.steps - 0.1) / 0.3)
        if ramp <= 0:
            return super().forward(step)
        rows, labels = self.source_batch()
        target = self.target[minibatch(len(self.target), self.source.batch_size)].to(rows.device)
        codes, scores = self.model(torch.cat([rows, target]))  # at once, for any batch normalisation
        ours, theirs = require_finite(codes, f"at step {step + 1}, the network's output").split(
            [len(rows), len(target)]
        )
        distance = self.divergence(self.model.source_codes(ours, labels), theirs, self.source_weights(labels))
        return self.classification_loss(scores[: len(rows)], labels) + ramp * self.weight * distance
