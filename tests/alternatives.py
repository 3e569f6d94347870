"""Pairs of tables for the level and power of `compare`, shared with its benchmark."""

import numpy as np


def _changed(change):
    def draw(rng, size=500):
        x, y = rng.normal(size=(2, size, 50))
        return x, change(y, rng)

    return draw


def _first(y):
    return np.arange(y.shape[1]) == 0


def _twentieth(y):
    return np.arange(len(y))[:, None] < len(y) // 20


ALTERNATIVES = {
    "all +0.045": _changed(lambda y, rng: y + 0.045),
    "one +0.28": _changed(lambda y, rng: y + 0.28 * _first(y)),
    "all SD x1.035": _changed(lambda y, rng: 1.035 * y),
    "one SD x1.35": _changed(lambda y, rng: y * (1 + 0.35 * _first(y))),
    "all corr. 0.04": _changed(lambda y, rng: 0.96**0.5 * y + 0.2 * rng.normal(size=(len(y), 1))),
    "one pair 0.5": _changed(lambda y, rng: np.where(_first(y), 0.5 * y[:, 1:2] + 0.75**0.5 * y, y)),
    "5% of rows +0.7": _changed(lambda y, rng: y + 0.7 * _twentieth(y)),
    "5% of one column +4": _changed(lambda y, rng: y + 4 * _twentieth(y) * _first(y)),
}


def _split(rows, first):
    return rows[:first], rows[first:]


def _ties_and_gaps(rng):
    rows = rng.poisson([0.1, 1, 5], (500, 3)).astype(float)
    return _split(np.where(rng.random(rows.shape) < 0.2, np.nan, rows), 200)


def _categories(rng):
    return tuple(
        {"town": rng.integers(200, size=n).astype(str).astype(object) + "t", "age": rng.normal(size=n)}
        for n in (700, 600)
    )


NULLS = {
    "ties and gaps": _ties_and_gaps,
    "duplicates": lambda rng: _split(rng.normal(size=(12, 3))[rng.integers(12, size=150)], 60),
    "Cauchy tails": lambda rng: _split(rng.standard_cauchy((200, 3)) * rng.lognormal(size=(200, 1)), 100),
    "200 categories": _categories,
    "8 rows against 3,000": lambda rng: _split(rng.lognormal(size=(3008, 3)), 8),
}
