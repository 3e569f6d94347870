"""From noisy cells back to measures on the line. It reads the release alone, so it costs no privacy."""

import numpy as np

from smoothslice.arrays.namespace import Array
from smoothslice.privacy.grid import Grid

ATOMS_PER_STEP = 4
_PADDING = 8  # nodes, over which undoing the weights dies away
_SIGNIFICANT = 4.0
_GAIN_BY_CHANCE = 8.0  # in noise variances


def atom_positions(grid: Grid) -> Array:
    """In steps from the centre."""
    half = (grid.half + _PADDING) * ATOMS_PER_STEP
    return np.arange(-half, half + 1) / ATOMS_PER_STEP


def fit_measures(grid: Grid, shares: Array, noise: float) -> Array:
    """For each row of `shares`, a probability measure on the atoms whose weights come close to it.

    It is the non-negative least-squares fit, drawn towards the best Gaussian as far as the noise explains
    the gap between the two. A free fit turns noise into shape, and a transport cost charges for that.
    """
    positions = atom_positions(grid)
    (inside,) = np.nonzero(np.abs(positions) < grid.radius / grid.step + 1 / ATOMS_PER_STEP)
    weights = grid.weights(positions[inside])
    free = _least_squares(weights, shares, noise)
    bell = _gaussian(weights, shares, positions[inside], free)
    gain = sum(sign * ((fit @ weights.T - shares) ** 2).sum(axis=1) for sign, fit in ((1, bell), (-1, free)))
    trust = 1 - _GAIN_BY_CHANCE / np.maximum(gain / noise**2, _GAIN_BY_CHANCE)
    fitted = np.zeros((len(shares), len(positions)))
    fitted[:, inside] = bell + trust[:, None] * (free - bell)
    return fitted


def _least_squares(weights: Array, shares: Array, noise: float) -> Array:
    """Atoms are allowed only where the cells stand clear of the noise, which would put mass far away."""
    from scipy.optimize import nnls

    signal = shares @ weights / np.linalg.norm(weights, axis=0)
    fitted, total = np.zeros_like(signal), 100.0
    for masses, cells, strength in zip(fitted, shares, signal, strict=True):
        allowed = strength >= min(_SIGNIFICANT * noise, strength.max() / 2, strength.max())
        design = np.vstack([weights[:, allowed], np.full(allowed.sum(), total)])
        masses[allowed] = nnls(design, np.append(cells, total), maxiter=50 * len(masses))[0] + 1e-300
    return fitted / fitted.sum(axis=1, keepdims=True)


def _gaussian(weights: Array, shares: Array, positions: Array, start: Array) -> Array:
    """Gauss-Newton steps in the mean and the variance, from those of `start`."""
    nodes = np.arange(len(weights)) - len(weights) // 2
    mean = start @ positions[:, None]
    variance = (start * (positions - mean) ** 2).sum(axis=1, keepdims=True)
    for _ in range(6):
        width = np.sqrt(1 + variance)
        z = (nodes - mean) / width
        density = np.exp(-(z**2) / 2) / (width * np.sqrt(2 * np.pi))
        slopes = density * z / width, density * (z**2 - 1) / (2 * width**2)  # these are orthogonal
        shift, growth = (np.vecdot(s, shares - density)[:, None] / np.vecdot(s, s)[:, None] for s in slopes)
        mean = np.clip(mean + np.clip(shift, -width, width), positions[0], positions[-1])
        variance = np.clip(variance + growth, variance / 4, 2 * variance + 0.5)
    logs = -((positions - mean) ** 2) / (2 * np.maximum(variance, 0.2 / ATOMS_PER_STEP**2))
    bell = np.exp(logs - logs.max(axis=1, keepdims=True))
    return bell / bell.sum(axis=1, keepdims=True)


def unbiased_measures(grid: Grid, shares: Array, noise: float) -> tuple[Array, Array]:
    """Signed measures that are linear in the cells; and the sums of their noise's covariance, by lag."""
    half, nodes = grid.half + _PADDING, shares.shape[1]
    undo = np.linalg.inv(grid.weights(np.arange(-half, half + 1), half))[:, _PADDING:-_PADDING]
    centred = undo - undo.mean(axis=1, keepdims=True)  # the total is known, so its noise is left out
    covariance = noise**2 * centred @ centred.T
    signed, by_lag = np.zeros((2, len(shares), 2 * half * ATOMS_PER_STEP + 1))
    signed[:, ::ATOMS_PER_STEP] = (shares + (1 - shares.sum(axis=1, keepdims=True)) / nodes) @ undo.T
    by_lag[:, ::ATOMS_PER_STEP] = [np.trace(covariance, lag) * (2 if lag else 1) for lag in range(len(undo))]
    return signed, by_lag
