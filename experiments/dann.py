"""DANN (Ganin and Lempitsky, 2015), the paper's baseline, as a divergence that DomainAdapter can take.

It therefore shares the adapter's networks, augmentation, schedule and reweighting of the classes.
"""

import torch
from torch import nn
from torch.nn import functional


def reversed_gradient(values):
    return 2 * values.detach() - values


class DomainDiscriminator(nn.Module):
    """The discriminator descends its loss, while the codes and their weights climb it."""

    def __init__(self, dim, seed):
        super().__init__()
        with torch.random.fork_rng([]):
            torch.default_generator.manual_seed(seed)
            layers = nn.Linear(dim, 128), nn.ReLU(), nn.Linear(128, 128), nn.ReLU(), nn.Linear(128, 1)
        self.network = nn.Sequential(*layers)

    def forward(self, source, target, source_weights):
        on_source, on_target = (self.network(reversed_gradient(codes))[:, 0] for codes in (source, target))
        shares = reversed_gradient(source_weights / source_weights.sum())
        return (shares @ functional.softplus(-on_source) + functional.softplus(on_target).mean()) / 2
