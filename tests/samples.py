"""Seeded pairs of samples that are hard in different ways."""

import numpy as np


def hard_pair(kind, size=24, dim=1, seed=0):
    """x, y and their weights, which are None where uniform."""
    rng = np.random.default_rng(seed)
    x, y = rng.normal(size=(2, size, dim))
    a = b = None
    if kind == "shifted":
        y = 1.5 * y + 1
    elif kind == "unequal":
        y = y[: size * 2 // 3 + 1]
    elif kind == "weighted":
        a, b = rng.exponential(size=(2, size)) ** 2
        a[:2] = 0
    elif kind == "heavy":
        x, y = rng.standard_cauchy(size=(2, size, dim))
    elif kind == "clusters":
        x[: size // 3] += 40
        y[: size // 2] += 40
    elif kind == "matched clusters":
        x[: size // 3] += 1e4
        y[: size // 3] += 1e4
    elif kind == "ties":
        x, y = np.round(x), np.round(y[1:] + 0.3)
    elif kind == "one row":
        x = x[:1]
    elif kind == "two points":
        x, y = x[:1], y[:1]
    elif kind == "outlier":
        y[0] = 1e6
    elif kind == "shared outlier":
        x[0] = y[0] = 1e6
    elif kind == "offset":
        x, y = x + 1e4, y + 1e4
    elif kind == "near":
        y = x + 1e-3 * y
    elif kind != "gaussian":
        raise ValueError(kind)
    return x, y, a, b


KINDS = (
    *("gaussian", "shifted", "unequal", "weighted", "heavy", "clusters", "matched clusters", "ties"),
    *("one row", "two points", "outlier", "shared outlier", "offset", "near"),
)
