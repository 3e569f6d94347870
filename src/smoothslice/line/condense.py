"""Many atoms replaced by few, so that Sinkhorn's cost does not grow with the sample."""

from typing import NamedTuple

from smoothslice.arrays.namespace import Array, namespace, pick
from smoothslice.kernels import Kernels
from smoothslice.line.measures import Atoms, Variation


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

    def __init__(self, kernels: Kernels, atoms: Atoms, width: Array, fineness: Array = 1.0) -> None:
        xp = namespace(atoms.points)
        self._kernels, self._atoms, self._width, self._fineness = kernels, atoms, width, fineness
        self._label, ends = kernels.runs(xp.floor(atoms.points / width[:, None] * fineness) / fineness)
        self.exact = 3 * ends.shape[1] >= atoms.points.shape[1]
        self.nodes = self.probes = atoms
        if self.exact:
            return
        starts = xp.concat([xp.zeros_like(ends[:, :1]), ends[:, :-1]], axis=1)
        high = pick(atoms.points, ends - 1)
        low = xp.where(starts < ends, pick(atoms.points, xp.minimum(starts, ends - 1)), high)
        self._span = high - low
        self._place = (atoms.points - pick(low, self._label)) * pick(1 / (self._span + 1e-300), self._label)
        moments = kernels.accumulate(self._label, self._place, atoms.weights, ends.shape[1])
        self._inner, self._masses = _gauss_rule(moments)
        inner = [low + place * self._span for place in self._inner]
        self.nodes = Atoms(_interleave(inner), _interleave(self._masses))
        # The potential is wanted at each cell's ends to interpolate it, and at its nodes to check that.
        probes = _interleave([low, *inner, high])
        self.probes = Atoms(probes, xp.zeros_like(probes))

    def interpolate(self, at_probes: Variation) -> Fit:
        xp = namespace(at_probes.slope)
        if self.exact:
            size = xp.vecdot(self.nodes.weights, at_probes.slope**2)
            return Fit(at_probes, size, xp.zeros_like(at_probes.slope[:, :1]))
        slopes = [at_probes.slope[:, k::4] for k in range(4)]
        low, high = at_probes.potential[:, 0::4], at_probes.potential[:, 3::4]
        # The slope is the quadratic through both ends that fits the nodes best.
        bumps = [place * (1 - place) for place in self._inner]
        offsets = [slopes[1 + k] - slopes[0] - place * (slopes[3] - slopes[0]) for k, place in enumerate(self._inner)]
        bend = (bumps[0] * offsets[0] + bumps[1] * offsets[1]) / (bumps[0] ** 2 + bumps[1] ** 2 + 1e-6)
        misfit = sum(m * (o - bend * b) ** 2 for m, o, b in zip(self._masses, offsets, bumps, strict=True))
        zeros = xp.zeros_like(bend)
        slope = xp.stack([slopes[0], slopes[3] - slopes[0] + bend, -bend, zeros], axis=2)
        first, last = slopes[0] * self._span, slopes[3] * self._span
        rise = high - low
        potential = xp.stack([low, first, 3 * rise - 2 * first - last, first + last - 2 * rise], axis=2)
        # A slope that misses the potential's rise has a step that the nodes did not see.
        missed = (rise - (first + last) / 2 - bend * self._span / 6) / (self._span + 1e-300)
        missed = xp.where(xp.abs(missed) * self._span > 1e-13 * (xp.abs(low) + xp.abs(high)), missed, 0.0)
        size = xp.vecdot(self._masses[0], slopes[1] ** 2) + xp.vecdot(self._masses[1], slopes[2] ** 2)
        return Fit(Variation(slope, potential), size, misfit + (self._masses[0] + self._masses[1]) * missed**2)

    def at_atoms(self, cubics: Array) -> Array:
        return cubics if self.exact else self._kernels.evaluate(self._label, self._place, cubics)

    def refined(self, cells: Array) -> "Condensed":
        """With the marked cells cut in four."""
        if self.exact:
            return self
        factor = namespace(cells).where(cells, 4 * namespace(cells).ones_like(self._span), 1.0)
        return Condensed(self._kernels, self._atoms, self._width, self._fineness * pick(factor, self._label))


def _gauss_rule(moments: Array) -> tuple[list[Array], list[Array]]:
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


def _interleave(parts: list[Array]) -> Array:
    xp = namespace(parts[0])
    return xp.reshape(xp.stack(parts, axis=2), (parts[0].shape[0], -1))
