"""From points to cells to lattice nodes, and back."""

from smoothslice.arrays.namespace import Array, namespace, pick, running_sum
from smoothslice.kernels.portable.basics import scatter_add, search
from smoothslice.kernels.types import Lattice


def _columns(count: int, beside: Array) -> Array:
    xp = namespace(beside)
    return xp.broadcast_to(xp.arange(count, device=beside.device), (beside.shape[0], count))


def runs(keys: Array) -> tuple[Array, Array]:
    """Number the runs of equal keys. Returns each key's run, and where each run ends (exclusive)."""
    xp = namespace(keys)
    label = running_sum(xp.astype(keys[:, 1:] != keys[:, :-1], xp.int64))
    return label, search(label, _columns(int(xp.max(label[:, -1])) + 1, label))


def accumulate(label: Array, place: Array, weights: Array, count: int) -> Array:
    """Sums of weights * place**k for k = 0..3, in each of `count` cells."""
    xp = namespace(place)
    return scatter_add(xp.stack([weights * place**k for k in range(4)], axis=2), label, count)


def evaluate(label: Array, place: Array, cubics: Array) -> Array:
    """Each point's cell's cubic at its place: the adjoint of `accumulate`."""
    total = pick(cubics[:, :, 3], label)
    for k in (2, 1, 0):
        total = total * place + pick(cubics[:, :, k], label)
    return total


def deposit(slot: Array, first: Array, splines: Array, taps: Array, stride: int, size: int) -> Lattice:
    """mass[slot[c] + q * stride + k] += splines[c, q] * taps[k]; the node at slot[c] lies at first[c]."""
    xp = namespace(splines)
    used = size - taps.shape[0] + 1
    knots = sum(scatter_add(splines[:, :, q], slot + q * stride, used) for q in range(4))
    mass = xp.zeros((slot.shape[0], size), dtype=xp.float64, device=slot.device)
    for k in range(taps.shape[0]):
        mass[:, k : k + used] += float(taps[k]) * knots
    nodes = _columns(size, slot)
    owner = search(slot, nodes) - 1
    return Lattice(pick(first - slot, owner) + nodes, mass)


def read(slot: Array, values: Array, taps: Array, stride: int) -> Array:
    """The adjoint of `deposit`: sum_k values[slot[c] + q * stride + k] * taps[k], as (rows, K, 4)."""
    used = values.shape[1] - taps.shape[0] + 1
    smooth = sum(float(taps[k]) * values[:, k : k + used] for k in range(taps.shape[0]))
    return namespace(values).stack([pick(smooth, slot + q * stride) for q in range(4)], axis=2)
