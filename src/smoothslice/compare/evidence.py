"""What a test hands back."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from smoothslice.arrays.namespace import Array
from smoothslice.compare.calibration import Calibration


class PairScores(NamedTuple):
    """One entry for each pair of features that was watched."""

    features: Array  # (pairs, 2)
    correlations: Array  # (pairs, 2), in each table
    scores: Array
    owners: Array  # the column of each feature
    names: Sequence[str] = ()  # of each feature


NO_PAIRS = PairScores(np.zeros((0, 2), int), np.zeros((0, 2)), np.zeros(0), np.zeros(0, int))


class Evidence(NamedTuple):
    calibration: Calibration
    columns: Array  # the observed score of each, in the family "columns"
    pairs: PairScores  # in the family "pairs"
    shift_error: float  # the standard error of a column's shift, in standard deviations
