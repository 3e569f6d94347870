"""What a competent user writes without smoothslice. Each peer draws its own directions, as we do."""

import math

import numpy as np
import torch

RNG = np.random.default_rng(0)


def numpy_slices(x, y, count, sigma=0.0):
    directions = RNG.standard_normal((count, x.shape[1]), dtype=x.dtype)
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    slices = directions @ x.T, directions @ y.T
    for points in slices if sigma else ():
        points += sigma * RNG.standard_normal(points.shape, dtype=x.dtype)
    return slices


def numpy_snippet(x, y, count, sigma):
    s, t = numpy_slices(x, y, count, sigma)
    s.sort()
    t.sort()
    s -= t
    return np.vdot(s, s) / s.size


def pot(x, y, count, sigma, x_weights=None, y_weights=None):
    """POT has no smoothing, so for sigma > 0 its 1-D solver gets noisy slices."""
    import ot

    if not sigma:
        return ot.sliced_wasserstein_distance(x, y, x_weights, y_weights, n_projections=count) ** 2
    s, t = numpy_slices(x, y, count, sigma)
    return ot.wasserstein_1d(s.T, t.T, p=2).mean()


def torch_slices(x, y, count, sigma):
    directions = torch.nn.functional.normalize(torch.randn(count, x.shape[1], device=x.device), dim=1)
    slices = directions @ x.T, directions @ y.T
    return [points + sigma * torch.randn_like(points) for points in slices] if sigma else slices


def torch_snippet(x, y, count, sigma):
    s, t = torch_slices(x, y, count, sigma)
    return (s.sort().values - t.sort().values).square().mean()


def geomloss_sliced(x, y, count, sigma, *, backend, bandwidth=None, reg=None):
    from geomloss import SamplesLoss

    if reg is None:
        loss = SamplesLoss("gaussian", blur=bandwidth, backend=backend)
    else:
        loss = SamplesLoss("sinkhorn", p=2, blur=math.sqrt(reg / 2), backend=backend)
    s, t = torch_slices(x, y, count, sigma)
    return 2 * loss(s[:, :, None], t[:, :, None]).mean()


def with_gradient(loss, x, y, *args, **options):
    """A call that computes the loss and its gradient in x, as a training step does."""
    x, y = torch.as_tensor(x).detach().requires_grad_(), torch.as_tensor(y)
    return lambda: torch.autograd.grad(loss(x, y, *args, **options), x)


def clusters(n, d, seed=0):
    """Two samples of one mixture of ten Gaussians."""
    rng = np.random.default_rng(seed)
    centres = 3 * rng.normal(size=(10, d))
    return [
        (centres[rng.integers(10, size=n)] + rng.normal(size=(n, d))).astype(np.float32) for _ in range(2)
    ]


def mean_cost(x, y):
    return float((x**2).sum(1).mean() + (y**2).sum(1).mean() - 2 * x.mean(0) @ y.mean(0))


def marginal_error(x, y, f, g, reg):
    """The larger L1 error of the plan exp((f + g - cost) / reg) / (n m), in float64."""
    x, y, f, g = (torch.as_tensor(z).double() for z in (x, y, f, g))
    rows, columns = [], 0
    for block, potential in zip(x.split(1024), f.reshape(-1).split(1024), strict=True):
        plan = ((potential[:, None] + g.reshape(-1) - torch.cdist(block, y) ** 2) / reg).exp() / (
            len(x) * len(y)
        )
        rows.append(plan.sum(1))
        columns = columns + plan.sum(0)
    return max((sums - 1 / len(sums)).abs().sum().item() for sums in (torch.cat(rows), columns))
