"""From points to cells to lattice nodes, and back."""

from smoothslice.arrays.namespace import Array, like, namespace, pick, running_sum
from smoothslice.kernels.portable.basics import scatter_add, search
from smoothslice.kernels.types import SPLINE, Cells, Lattice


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


def layout(index: Array, stride: int, span: int) -> tuple[Array, int]:
    """Each cell's first node, at `stride` nodes a cell but at most `span` to the next; and the length."""
    xp = namespace(index)
    gaps = (index[:, 1:] - index[:, :-1]) * stride
    slot = running_sum(xp.astype(xp.where(gaps < span, gaps, span), xp.int64))
    return slot, int(xp.max(slot[:, -1])) + span


def deposit(cells: Cells, slot: Array, size: int, taps: Array, stride: int, signed: bool) -> Lattice:
    """Share each cell among four knots, and lay the centred `taps` around each knot."""
    xp = namespace(slot)
    shares = cells.moments @ like(SPLINE, slot)
    shares = shares if signed else xp.clip(shares, min=0.0)
    used = size - len(taps) + 1
    knots = sum(scatter_add(shares[:, :, q], slot + q * stride, used) for q in range(4))
    mass = xp.zeros((slot.shape[0], size), dtype=xp.float64, device=slot.device)
    for k, tap in enumerate(taps.tolist()):
        mass[:, k : k + used] += tap * knots
    nodes = _columns(size, slot)
    owner = search(slot, nodes) - 1
    first = (cells.index - 1) * stride - len(taps) // 2
    return Lattice(pick(first, owner) + (nodes - pick(slot, owner)), mass)


def read(values: Array, slot: Array, taps: Array, stride: int) -> Array:
    """The adjoint of `deposit`: a cubic for each cell, (rows, K, 4)."""
    used = values.shape[1] - len(taps) + 1
    knots = sum(tap * values[:, k : k + used] for k, tap in enumerate(taps.tolist()))
    shares = namespace(values).stack([pick(knots, slot + q * stride) for q in range(4)], axis=2)
    return shares @ like(SPLINE.T, values)
