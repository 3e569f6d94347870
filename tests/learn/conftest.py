from typing import NamedTuple

import numpy as np
import pytest


class Domains(NamedTuple):
    x_source: np.ndarray
    y_source: np.ndarray
    x_target: np.ndarray
    y_target: np.ndarray


@pytest.fixture(scope="session")
def domains():
    """Three classes. In the target, one of the two sensors that tell them apart has drifted."""
    rng = np.random.default_rng(0)
    y_source, y_target = rng.integers(3, size=(2, 600))
    centres = np.array([[-2.0, -2.0, 0, 0], [0, 0, 0, 0], [2, 2, 0, 0]])
    x_source, x_target = (centres[y] + 0.4 * rng.normal(size=(600, 4)) for y in (y_source, y_target))
    return Domains(x_source, y_source, x_target + np.array([2.2, 0, 0, 0]), y_target)


@pytest.fixture
def interrupting():
    """Makes an augmentation that changes nothing, and counts steps until it presses Ctrl-C."""

    class Interrupting:
        def __init__(self, after=None):
            self.after, self.steps = after, 0

        def __call__(self, rows):
            if self.steps == self.after:
                raise KeyboardInterrupt
            self.steps += 1
            return rows

    return Interrupting
