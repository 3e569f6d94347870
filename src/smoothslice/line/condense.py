"""Many atoms replaced by few, so that Sinkhorn's cost does not grow with the sample."""

from typing import NamedTuple

from smoothslice.arrays.namespace import Array, interleave, namespace, pick
from smoothslice.kernels import Kernels
from smoothslice.line.measures import Atoms, Variation

# The cubic term peaks at a twentieth of its coefficient, and what it leaves out is a fraction of that.
_TWIST_ERROR = 0.005
_NEIGHBOURS = 3
_SPARSE = 1.6


class Fit(NamedTuple):
    """A variation as a cubic on each cell, with mass-weighted sums of squares of its slope."""

    cubics: Variation
    size: Array  # (rows,): of the slope itself
    errors: Array  # (rows, cells): of its error


class Condensed:
    """The atoms of each cell as two nodes with the same first four moments.

    Cells have the given `width` (rows,), divided by each atom's `fineness`, a power of two. If that would
    save little, the nodes are the atoms themselves.
    """

    def __init__(self, kernels: Kernels, atoms: Atoms, width: Array, fineness: Array | None = None) -> None:
        xp = namespace(atoms.points)
        fineness = _first_fineness(atoms.points, width) if fineness is None else fineness
        self._kernels, self._atoms, self._fineness = kernels, atoms, fineness
        self._label, ends = kernels.runs(xp.floor(atoms.points / width[:, None] * fineness) / fineness)
        self.exact = 2.5 * ends.shape[1] >= atoms.points.shape[1]
        self.nodes = self.probes = atoms
        if self.exact:
            return
        starts = xp.concat([xp.zeros_like(ends[:, :1]), ends[:, :-1]], axis=1)
        high = pick(atoms.points, ends - 1)
        low = xp.where(starts < ends, pick(atoms.points, xp.minimum(starts, ends - 1)), high)
        self._span = high - low
        self._place = (atoms.points - pick(low, self._label)) * pick(1 / (self._span + 1e-300), self._label)
        moments = kernels.accumulate(self._label, self._place, atoms.weights, ends.shape[1])
        self._inner, self._masses = gauss_rule(moments)
        inner = [low + place * self._span for place in self._inner]
        self.nodes = Atoms(interleave(inner), interleave(self._masses))
        # The potential is wanted at each cell's ends to interpolate it, and at its nodes to check that.
        probes = interleave([low, *inner, high])
        self.probes = Atoms(probes, xp.zeros_like(probes))

    def interpolate(self, at_probes: Variation) -> Fit:
        xp = namespace(at_probes.slope)
        if self.exact:
            size = xp.vecdot(self.nodes.weights, at_probes.slope**2)
            return Fit(at_probes, size, xp.zeros_like(at_probes.slope[:, :1]))
        slopes = [at_probes.slope[:, k::4] for k in range(4)]
        low, high = at_probes.potential[:, 0::4], at_probes.potential[:, 3::4]
        # The slope is the line through both ends, plus u (1 - u) (bend + twist (u - 1/2)) to fit the nodes.
        bumps = [place * (1 - place) for place in self._inner]
        leans = [bump * (place - 0.5) for bump, place in zip(bumps, self._inner, strict=True)]
        offsets = [
            slopes[1 + k] - slopes[0] - place * (slopes[3] - slopes[0]) for k, place in enumerate(self._inner)
        ]
        bend, twist = _least_squares(bumps, leans, offsets)
        slope = xp.stack(
            [slopes[0], slopes[3] - slopes[0] + bend - twist / 2, 1.5 * twist - bend, -twist], axis=2
        )
        first, last = slopes[0] * self._span, slopes[3] * self._span
        rise = high - low
        potential = xp.stack([low, first, 3 * rise - 2 * first - last, first + last - 2 * rise], axis=2)
        # A slope that misses the potential's rise has a step that the nodes did not see.
        missed = (rise - (first + last) / 2 - bend * self._span / 6) / (self._span + 1e-300)
        missed = xp.where(xp.abs(missed) * self._span > 1e-13 * (xp.abs(low) + xp.abs(high)), missed, 0.0)
        size = xp.vecdot(self._masses[0], slopes[1] ** 2) + xp.vecdot(self._masses[1], slopes[2] ** 2)
        errors = (self._masses[0] + self._masses[1]) * ((_TWIST_ERROR * twist) ** 2 + missed**2)
        return Fit(Variation(slope, potential), size, errors)

    def at_atoms(self, cubics: Array) -> Array:
        return cubics if self.exact else self._kernels.evaluate(self._label, self._place, cubics)

    def refined(self, rows: Array, cells: Array, width: Array) -> "Condensed":
        """Those `rows` alone, with a new width, and with the marked cells cut in four."""
        fineness = self._fineness[rows]
        if not self.exact:
            fineness = namespace(cells).where(pick(cells[rows], self._label[rows]), 4 * fineness, fineness)
        return Condensed(self._kernels, self._atoms.of(rows), width, fineness)


def _first_fineness(points: Array, width: Array) -> Array:
    """Where atoms are sparse the potentials have kinks, and narrow cells cost little."""
    xp = namespace(points)
    fineness = xp.ones_like(points)
    if points.shape[1] > 2 * _NEIGHBOURS:
        sparse = points[:, 2 * _NEIGHBOURS :] - points[:, : -2 * _NEIGHBOURS] > width[:, None] * _SPARSE
        fineness = xp.full_like(points, 4.0)
        fineness[:, _NEIGHBOURS:-_NEIGHBOURS] -= 3.0 * ~sparse
    return fineness


def gauss_rule(moments: Array) -> tuple[list[Array], list[Array]]:
    """The places and masses of two nodes that have the given moments."""
    xp = namespace(moments)
    mass = moments[:, :, 0]
    mean, square, cube = (moments[:, :, k] / (mass + 1e-300) for k in (1, 2, 3))
    variance = square - mean**2
    lone = variance < 1e-10
    variance = xp.where(lone, 0.0, variance)
    lean = xp.where(lone, 0.0, (cube - 3 * mean * square + 2 * mean**3) / (2 * variance + 1e-300))
    half = xp.sqrt(lean**2 + variance)
    upper = mass * xp.where(lone, 0.0, (half - lean) / (2 * half + 1e-300))
    return [xp.clip(mean + lean + sign * half, 0.0, 1.0) for sign in (-1, 1)], [mass - upper, upper]


def _least_squares(first: list[Array], second: list[Array], targets: list[Array]) -> tuple[Array, Array]:
    """The coefficients of two columns that fit two targets, damped where the columns vanish or align."""

    def dot(left: list[Array], right: list[Array]) -> Array:
        return left[0] * right[0] + left[1] * right[1]

    a, b, c = dot(first, first) + 1e-9, dot(first, second), dot(second, second) + 1e-7
    u, v = dot(first, targets), dot(second, targets)
    return (c * u - b * v) / (a * c - b * b), (a * v - b * u) / (a * c - b * b)
