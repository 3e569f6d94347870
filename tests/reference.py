"""Slow, direct float64 divergences on the line. They share no code or method with the library."""

import numpy as np
from scipy.special import logsumexp, ndtr

ROUND_OFF = 1e-14  # matched mass below this is an artefact of summing weights


def uniform(points):
    return np.full(len(points), 1 / len(points))


def gaussian(offsets, sigma):
    return np.exp(-0.5 * (offsets / sigma) ** 2) / (sigma * np.sqrt(2 * np.pi))


def cost_slope(gaps, p):
    return p * np.sign(gaps) * np.abs(gaps) ** (p - 1)


def nodes_near(points, step, reach):
    """Multiples of `step` within `reach` steps of any point."""
    return step * np.unique(np.round(points / step)[:, None] + np.arange(-reach, reach + 1))


def binned(points, weights, width):
    """Two atoms for each narrow bin, with its mass, mean and variance."""
    _, label = np.unique(np.floor(points / width), return_inverse=True)
    mass = np.bincount(label, weights)
    mean = np.bincount(label, weights * points) / mass
    deviation = np.sqrt(np.bincount(label, weights * (points - mean[label]) ** 2) / mass)
    return np.concatenate([mean - deviation, mean + deviation]), np.tile(mass / 2, 2)


def wasserstein(s, t, a, b, *, sigma, p=2):
    """W_p^p and its gradients in s and t, by integrating over quantile levels."""
    if sigma == 0:
        return _wasserstein_of_atoms(s, t, a, b, p)
    sides = []
    for points, weights in ((s, a), (t, b)):
        knots = nodes_near(points, sigma / 4, 34)
        sides.append(
            (points, weights, knots, np.maximum.accumulate(ndtr((knots[:, None] - points) / sigma) @ weights))
        )

    def quantiles(levels):
        return [_quantile(levels, sigma, *side) for side in sides]

    edges = np.unique(np.concatenate([side[3] for side in sides]))
    edges = edges[(edges > ROUND_OFF) & (edges < 1 - ROUND_OFF)]
    if p != 2:  # cut where the quantile functions cross
        for _ in range(3):
            gaps = np.subtract(*quantiles(edges))
            k = np.flatnonzero(gaps[:-1] * gaps[1:] < 0)
            edges = np.union1d(edges, edges[k] + np.diff(edges)[k] * gaps[k] / (gaps[k] - gaps[k + 1]))
    places, shares = np.polynomial.legendre.leggauss(6)
    wide = np.diff(edges) > ROUND_OFF
    starts, lengths = edges[:-1][wide, None], np.diff(edges)[wide, None]
    mass = (lengths * shares / 2).ravel()
    left, right = quantiles((starts + lengths * (places + 1) / 2).ravel())
    gradients = []
    for at, (points, weights, *_), sign in ((left, sides[0], 1), (right, sides[1], -1)):
        parts = gaussian(at[:, None] - points, sigma) * weights
        gradients.append(sign * (mass * cost_slope(left - right, p) / parts.sum(1)) @ parts)
    return mass @ np.abs(left - right) ** p, *gradients


def _quantile(levels, sigma, points, weights, knots, knot_levels):
    above = np.searchsorted(knot_levels, levels).clip(1, len(knots) - 1)
    low, high = knots[above - 1], knots[above]
    guess = np.interp(levels, knot_levels, knots)
    for _ in range(5):
        offsets = guess[:, None] - points
        excess = ndtr(offsets / sigma) @ weights - levels
        guess = np.clip(guess - excess / (gaussian(offsets, sigma) @ weights + 1e-300), low, high)
    return guess


def _wasserstein_of_atoms(s, t, a, b, p):
    left, right = np.argsort(s, kind="stable"), np.argsort(t, kind="stable")
    ends = [np.cumsum(weights.astype(np.longdouble)).astype(float) for weights in (a[left], b[right])]
    edges = np.union1d(np.append(ends[0], 0), ends[1])
    middles, mass = (edges[1:] + edges[:-1]) / 2, np.diff(edges) * (np.diff(edges) > ROUND_OFF)
    i = left[np.searchsorted(ends[0], middles).clip(max=len(s) - 1)]
    j = right[np.searchsorted(ends[1], middles).clip(max=len(t) - 1)]
    pull = mass * cost_slope(s[i] - t[j], p)
    return mass @ np.abs(s[i] - t[j]) ** p, np.bincount(i, pull, len(s)), np.bincount(j, -pull, len(t))


def mmd(s, t, a, b, *, sigma, bandwidth, unbiased=False):
    """MMD^2 and its gradients in s and t, by summing over all pairs."""
    variance = bandwidth**2 + 2 * sigma**2
    points = np.concatenate([s, t]).astype(np.longdouble)
    signed = np.concatenate([a, -b]).astype(np.longdouble)
    pairs = np.outer(signed, signed)
    if unbiased:
        for block, weights in ((slice(len(s)), a), (slice(len(s), None), b)):
            pairs[block, block] *= (1 - np.eye(len(weights))) / (1 - weights @ weights)
    gaps = points[:, None] - points
    terms = pairs * bandwidth / np.sqrt(variance) * np.exp(-(gaps**2) / (2 * variance))
    gradient = (-2 * terms * gaps / variance).sum(1).astype(float)
    return float(terms.sum()), gradient[: len(s)], gradient[len(s) :]


def sinkhorn(s, t, a, b, *, sigma, reg, p=2, step=None):
    """The Sinkhorn divergence and its gradients in s and t, by Newton's method on dense plans."""
    if sigma > 0:
        step = step or min(sigma / 2, np.sqrt(reg) / 3)
        nodes = [nodes_near(points, step, int(7 * sigma / step) + 1) for points in (s, t)]
        shares = [
            step * gaussian(n[:, None] - points, sigma) for n, points in zip(nodes, (s, t), strict=True)
        ]
        shares = [share / share.sum(0) for share in shares]
        masses = [shares[0] @ a, shares[1] @ b]
        value, *gradients = sinkhorn(*nodes, *masses, sigma=0, reg=reg, p=p)
        slopes = [(g / (m + 1e-300)) @ share for g, m, share in zip(gradients, masses, shares, strict=True)]
        return value, a * slopes[0], b * slopes[1]
    (across, s_across, t_across), (own_s, s_own, _), (own_t, t_own, _) = (
        entropic(*problem, reg, p) for problem in ((s, t, a, b), (s, s, a, a), (t, t, b, b))
    )
    return across - (own_s + own_t) / 2, s_across - s_own, t_across - t_own


def entropic(s, t, a, b, reg, p):
    gaps = s[:, None] - t
    cost = np.abs(gaps) ** p
    log_a, log_b = np.log(a + 1e-300), np.log(b + 1e-300)

    def dual(g, scale):
        f = -scale * logsumexp((g - cost) / scale + log_b, axis=1)
        rows = np.exp((f[:, None] + g - cost) / scale + log_b)
        return a @ f + b @ g, f, rows / rows.sum(1, keepdims=True)

    g = np.zeros(len(t))
    for scale in reg * 3.0 ** np.arange(max(0, int(np.log(cost.max() / reg + 1) / np.log(3))), -1, -1):
        for _ in range(100):
            g = -scale * logsumexp((dual(g, scale)[1][:, None] - cost) / scale + log_a[:, None], axis=0)
            value, _, rows = dual(g, scale)
            residual = b - a @ rows
            if np.abs(residual).sum() < (1e-12 if scale == reg else 1e-4):
                break
            root = np.sqrt(b + 1e-30)
            hessian = (np.diag(a @ rows) - rows.T @ (a[:, None] * rows)) / np.outer(root, root)
            move = scale * np.linalg.solve(hessian + 1e-10 * np.eye(len(t)), residual / root) / root
            move /= max(1, np.abs(move * (b > 1e-9)).max() / (20 * scale))
            for _ in range(30):
                if dual(g + move, scale)[0] >= value - 1e-14 * abs(value):
                    g = g + move
                    break
                move /= 2
    value, _, rows = dual(g, reg)
    pull = a[:, None] * rows * cost_slope(gaps, p)
    return value, pull.sum(1), -pull.sum(0)


def sliced(line, x, y, a, b, directions, **options):
    """The mean of a divergence on the line over directions, and its gradients in x and y."""
    centre = np.median(np.concatenate([x, y]), axis=0).astype(float)
    a, b = (uniform(z) if w is None else w / w.sum() for z, w in ((x, a), (y, b)))
    values, s_parts, t_parts = zip(
        *(line((x - centre) @ u, (y - centre) @ u, a, b, **options) for u in directions), strict=True
    )
    return np.mean(values), [
        np.transpose(parts) @ directions / len(directions) for parts in (s_parts, t_parts)
    ]
