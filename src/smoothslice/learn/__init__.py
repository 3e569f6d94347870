"""Training with the divergences in PyTorch: a loss, domain adaptation and generator fitting."""

from smoothslice.arrays.errors import require_extra

with require_extra("torch"):
    from smoothslice.learn.adapter import DomainAdapter
    from smoothslice.learn.generator import fit_generator
    from smoothslice.learn.loss import DivergenceLoss
    from smoothslice.learn.released import release_settings

__all__ = ["DivergenceLoss", "DomainAdapter", "fit_generator", "release_settings"]
