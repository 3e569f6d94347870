"""Differentially private releases, their calibration, and the ledger of what they spend."""

from smoothslice.privacy.calibration import noise_multiplier, projection_epsilon
from smoothslice.privacy.guarantee import Guarantee
from smoothslice.privacy.ledger import BudgetExceededError, Ledger
from smoothslice.privacy.noisy_sketch import Release, release
from smoothslice.privacy.projections import ProjectionRelease, release_projections

__all__ = [
    "BudgetExceededError",
    "Guarantee",
    "Ledger",
    "ProjectionRelease",
    "Release",
    "noise_multiplier",
    "projection_epsilon",
    "release",
    "release_projections",
]
