"""Adaptation that is differentially private for the target rows.

The rows reach the model in two ways, both accounted in `accounting.plan`: a release of their codes every
few steps, and at each step a noisy sum of gradients. Everything else follows from those and the source.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from smoothslice.learn import mechanism
from smoothslice.learn.accounting import STEPS_PER_SKETCH, Spent
from smoothslice.learn.descent import draw_seed, require_finite
from smoothslice.learn.loss import DivergenceLoss
from smoothslice.learn.networks import Model
from smoothslice.learn.objective import Objective, Source
from smoothslice.learn.slices import ON_THE_LINE, Slices, between_slices
from smoothslice.privacy.noisy_sketch import Release, release

_DIRECTIONS = 32
_RADIUS = 2.5  # in standard deviations of the source's slices
_CLIP = 1.5  # times the mean norm of the source rows' gradients
_RAMP_STEPS = 100


class Privately(Objective):
    """Learns the source alone until step `start`, and then takes the steps that `spent` pays for."""

    def __init__(
        self,
        model: Model,
        source: Source,
        target: Tensor,
        divergence: Any,
        weight: float,
        start: int,
        spent: Spent,
    ) -> None:
        super().__init__(model, source)
        if not isinstance(divergence, DivergenceLoss) or divergence.divergence not in ON_THE_LINE:
            raise ValueError("private training needs a sliced divergence: wasserstein, mmd or sinkhorn")
        self.divergence, self.options = divergence.divergence, divergence.options
        if self.options.get("smoothing") == "sampled" or not self.options.get("sigma"):
            raise ValueError('private training needs smoothing="exact" and a sigma above 0')
        self.target, self.weight, self.start, self.spent = target, weight, start, spent
        mechanism.require_separate_rows(self.model)
        try:  # on public rows, before anything is spent
            list(mechanism.row_gradients(self.model.eval(), torch.sum, source.rows[:2]))
        except RuntimeError as error:
            raise ValueError(f"private training needs networks that work under torch.vmap: {error}") from None
        self.model.train()
        divergence.evaluate(torch.eye(2), torch.ones(2, 2), None, None, 0)  # checks its options

    def forward(self, step: int) -> Tensor:
        if step < self.start:
            return super().forward(step)
        rows, labels = self.source_batch()
        loss = self.classification_loss(self.model(rows)[1], labels)
        self.model.eval()  # seeded dropout would make a row's gradient depend on its place in the batch
        codes = require_finite(self.model(rows)[0], f"at step {step + 1}, the network's output")
        codes = self.model.source_codes(codes, labels)
        renews = (step - self.start) % STEPS_PER_SKETCH == 0
        if renews:
            self.published = self._release(codes.detach())
        distance, potential = first_variation(
            self.divergence, self.options, codes, self.source_weights(labels), self.published
        )
        if renews:  # the clipping norm comes from source rows, which are public
            blocks = mechanism.row_gradients(self.model, potential, rows[:32])
            self.clip = max(_CLIP * torch.cat([norms for _, norms in blocks]).mean().item(), 1e-12)
        rate = self.spent.sampling_rate
        total = mechanism.noisy_sum(
            self.model, potential, self.target, self.clip, rate, self.spent.gradient_noise
        )
        self.model.train()
        parameters = torch.cat(
            [parameter.flatten() for parameter in mechanism.trainable(self.model).values()]
        )
        # This term is zero, and its gradient is the target side's. The count is the release's noisy one.
        pull = (parameters - parameters.detach()) @ (total / (rate * self.published.count)).to(parameters)
        return loss + min(1, (step - self.start + 1) / _RAMP_STEPS) * self.weight * (distance + pull)

    def _release(self, source_codes: Tensor) -> Release:
        center, sigma = source_codes.mean(dim=0), self.options["sigma"]
        spread = (source_codes - center).square().mean().sqrt().item()
        return release(
            mechanism.codes(self.model, self.target),
            epsilon=self.spent.sketch_epsilon,
            delta=self.spent.delta,
            center=center.cpu().double().numpy(),
            radius=min(max(_RADIUS * spread, sigma), 100 * sigma),
            sigma=sigma,
            directions=_DIRECTIONS,
            rng=draw_seed(None),
        )


def first_variation(
    divergence: Callable[..., Any],
    options: dict[str, Any],
    codes: Tensor,
    weights: Tensor,
    published: Release,
) -> tuple[Tensor, Callable[[Tensor], Tensor]]:
    """The divergence from the source's codes to a release, and phi, its first variation in the release.

    phi is a function of one code, correct in its gradient only. It is the derivative in the masses of the
    release's evenly spaced atoms, joined by straight lines.
    """
    directions = torch.tensor(published.directions, device=codes.device)
    middle = directions @ torch.tensor(published.center, device=codes.device)[:, None]
    points, weights = Slices.of_rows(codes, weights, directions)
    ours = Slices(points.clamp(middle - published.radius, middle + published.radius), weights)
    atoms, masses = Slices.of_stand_in(published, 1.0, codes.device)
    masses = (masses + 1e-9).requires_grad_()  # phi is defined only near mass
    distance = between_slices(divergence, options, ours, Slices(atoms, masses))
    (values,) = torch.autograd.grad(distance, masses, retain_graph=True)
    spacing = (atoms[0, 1] - atoms[0, 0]).item()
    slopes = values.diff(dim=1) / spacing

    def potential(code: Tensor) -> Tensor:
        points = (directions @ code.double())[:, None]
        cells = ((points.detach() - atoms[:, :1]) / spacing).nan_to_num().clamp(0, slopes.shape[1] - 1).long()
        return (slopes.gather(1, cells) * points).sum()

    return distance.to(codes.dtype), potential
