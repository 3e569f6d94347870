"""One half-step of Sinkhorn's algorithm between atoms on the line."""

from smoothslice.arrays.namespace import Array, namespace, split
from smoothslice.kernels.types import SoftMin

_BLOCK_ENTRIES = 2**24


def softmin(
    s: Array, a: Array, t: Array, h: Array, reg: Array, p: float, self_cost: Array, active: Array
) -> SoftMin:
    """See `SoftMin`. Rows of `s` and `t` ascend; `reg`, `self_cost` and `active` have one entry a row.

    Coincident atoms cost `self_cost`. Rows that are not `active` may be left at zero.
    """
    xp = namespace(s)
    result = SoftMin(xp.zeros_like(s), xp.zeros_like(s), xp.zeros_like(t), xp.zeros_like(t))
    reg = reg[:, None, None]
    for block in split(s.shape[1], _BLOCK_ENTRIES // (t.shape[0] * t.shape[1])):
        gap = s[:, block, None] - t[:, None, :]
        score = h[:, None, :] - xp.where(gap == 0, self_cost[:, None, None], xp.abs(gap) ** p)
        best = xp.max(score, axis=2, keepdims=True)
        plan = xp.exp((score - best) / reg)
        total = xp.sum(plan, axis=2, keepdims=True)
        plan = plan / total
        result.potential[:, block] = -(best + reg * xp.log(total))[:, :, 0]
        result.slope[:, block] = p * xp.sum(plan * xp.sign(gap) * xp.abs(gap) ** (p - 1), axis=2)
        mean_gap = xp.sum(plan * gap, axis=2, keepdims=True)
        plan = plan * a[:, block, None]
        result.marginal[...] += xp.sum(plan, axis=1)
        result.drift[...] += xp.sum(plan * (mean_gap - gap), axis=1)
    return result
