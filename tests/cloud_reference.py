"""Dense float64 entropic transport by damped Newton steps on the full dual, and MMD by direct sums."""

import numpy as np
from scipy.special import logsumexp


def cost_matrix(x, y, p=2):
    return (((x[:, None].astype(float) - y) ** 2).sum(2)) ** (p / 2)


def entropic(cost, a, b, reg, rho=np.inf):
    """The value and the plan, for positive weights."""
    n, log_a, log_b = len(a), np.log(a), np.log(b)
    weights, potentials = np.concatenate([a, b]), np.zeros(len(a) + len(b))
    if rho < np.inf:
        potentials += rho / 2 * np.log(a.sum() / b.sum()) * np.where(np.arange(len(weights)) < n, 1, -1)

    def dual(z, scale):
        plan = np.exp(np.minimum((z[:n, None] + z[n:] - cost) / scale, 300) + log_a[:, None] + log_b)
        gains = z if rho == np.inf else -rho * np.expm1(-z / rho)
        return weights @ gains - scale * (plan.sum() - a.sum() * b.sum()), plan

    for scale in reg * 2.0 ** np.arange(int(np.log2(np.ptp(cost) / reg + 1)), -1, -1):
        shrink = 1 / (1 + scale / rho)
        for _ in range(200):
            potentials[:n] = -shrink * scale * logsumexp((potentials[n:] - cost) / scale + log_b, axis=1)
            potentials[n:] = -shrink * scale * logsumexp((potentials[:n] - cost.T) / scale + log_a, axis=1)
            value, plan = dual(potentials, scale)
            wanted, found = weights * np.exp(-potentials / rho), np.concatenate([plan.sum(1), plan.sum(0)])
            if np.abs(wanted - found).sum() < (1e-11 if scale == reg else 1e-4):
                break
            hessian = np.diag(found + scale / rho * wanted + 1e-11 * weights)
            hessian[:n, n:], hessian[n:, :n] = plan, plan.T
            move = scale * np.linalg.solve(hessian, wanted - found)
            move /= max(1, np.abs(move).max() / (20 * scale))
            potentials += next(
                (
                    s * move
                    for s in 0.5 ** np.arange(20)
                    if dual(potentials + s * move, scale)[0] >= value - 1e-15
                ),
                0,
            )
    return dual(potentials, reg)


def divergence(x, y, a, b, reg, p=2, rho=np.inf):
    if rho == np.inf:
        a, b = a / a.sum(), b / b.sum()
    across, own_x, own_y = (
        entropic(cost_matrix(s, t, p), u, v, reg, rho)[0]
        for s, t, u, v in ((x, y, a, b), (x, x, a, a), (y, y, b, b))
    )
    return across - (own_x + own_y) / 2 + reg * (a.sum() - b.sum()) ** 2 / 2


def mmd(x, y, a, b, kernel, unbiased=False):
    """`kernel` is a function of the distance."""
    a, b = a / a.sum(), b / b.sum()

    def own(points, weights):
        pairs = np.outer(weights, weights) * (1 - unbiased * np.eye(len(weights)))
        return (pairs * kernel(cost_matrix(points, points, 1))).sum() / pairs.sum()

    return own(x, a) + own(y, b) - 2 * a @ kernel(cost_matrix(x, y, 1)) @ b


def directional_check(function, arguments, gradients, rng):
    """For each argument, the gradient along a random direction and the central difference along it."""
    pairs = []
    for k, gradient in enumerate(gradients):
        nudge = rng.normal(size=gradient.shape) + gradient / np.abs(gradient).mean()
        ahead, behind = (
            function(*(z + s * 1e-5 * nudge if j == k else z for j, z in enumerate(arguments)))
            for s in (1, -1)
        )
        pairs.append(((gradient * nudge).sum(), (ahead - behind) / 2e-5))
    return np.transpose(pairs)
