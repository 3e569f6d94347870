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
