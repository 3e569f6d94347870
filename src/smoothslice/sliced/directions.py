"""Directions on the unit sphere."""

from typing import Any

import numpy as np

from smoothslice.arrays import options
from smoothslice.arrays.errors import require_memory
from smoothslice.arrays.job import Arrays, Job, Wanted, register
from smoothslice.arrays.libraries import bridge_for, library_of
from smoothslice.arrays.namespace import Array, as_float64, like, namespace, to_host
from smoothslice.arrays.samples import check_finite
from smoothslice.arrays.speculation import expect
from smoothslice.kernels import kernels_for

# In more dimensions, independent directions are nearly orthogonal already, and frames cost more than
# a small batch does. The choice ignores the samples' sizes, so that one seed gives one set of directions.
_MOST_ORTHOGONAL_DIMENSIONS = 128


def default_kind(dim: int) -> str:
    return "orthogonal" if dim <= _MOST_ORTHOGONAL_DIMENSIONS else "iid"


def draw(count: int, dim: int, kind: str, seed: Array, beside: Array) -> Array:
    """A (count, dim) array of unit rows in float64, in the library and on the device of `beside`."""
    require_memory(
        32.0 * count * dim, f"{count:,} directions in {dim:,} dimensions", "ask for fewer directions"
    )
    if kind == "qmc":
        return normalise(like(_sobol_normals(count, dim, seed), beside))[0]
    xp, kernels = namespace(beside), kernels_for(beside)
    size = min(count, dim) if kind == "orthogonal" else 1
    normals = xp.zeros((-(-count // size) * size, dim), dtype=xp.float64, device=beside.device)
    kernels.add_noise(normals, seed, 0, 0, 1.0)
    return xp.reshape(kernels.orthonormalise(xp.reshape(normals, (-1, size, dim))), (-1, dim))[:count]


def _sobol_normals(count: int, dim: int, seed: Array) -> Array:
    from scipy.special import ndtri
    from scipy.stats import qmc

    if dim > qmc.Sobol.MAXDIM:
        raise ValueError(f"dim must be at most {qmc.Sobol.MAXDIM} for kind='qmc'; got {dim}")
    sequence = qmc.Sobol(dim, bits=30, rng=np.random.default_rng(to_host(seed).tolist()))
    return ndtri(sequence.random_base2((count - 1).bit_length())[:count] + 2.0**-31)


def normalise(directions: Array) -> tuple[Array, Array]:
    """Unit rows in float64, and the lengths that they had."""
    xp = namespace(directions)
    directions = as_float64(directions)
    lengths = xp.sqrt(xp.vecdot(directions, directions))[:, None]
    if not expect((lengths > 0) & (lengths < np.inf)):
        check_finite("directions", directions)
        raise ValueError("directions has a row of length zero, or one too long to normalise")
    return directions / lengths, lengths


@register
def drawn_directions(
    inputs: Arrays, cotangent: None, wanted: Wanted, *, count: int, dim: int, kind: str
) -> Any:
    template, seed = inputs
    return draw(count, dim, kind, seed, template), (None, None)


def random_directions(count: int, dim: int, *, kind: str = "orthogonal", rng: Any = None) -> Array:
    """Draw `count` unit vectors in `dim` dimensions, each uniform on the sphere.

    Args:
        count: The number of directions.
        dim: Their dimension.
        kind: "orthogonal" for independent orthonormal blocks of up to `dim` rows, "iid" for independent
            rows, or "qmc" for a scrambled Sobol sequence.
        rng: A seed, a NumPy or PyTorch generator, or a JAX key.

    Returns:
        An array of shape (count, dim). It is a tensor for a PyTorch generator, a JAX array for a JAX key,
        and otherwise a NumPy array.

    Examples:
        >>> directions = random_directions(3, 5, rng=0)
        >>> np.allclose(directions @ directions.T, np.eye(3))
        True
    """
    shape = options.count("count", count), options.count("dim", dim)
    options.choice("kind", kind, ("orthogonal", "iid", "qmc"))
    bridge = bridge_for(library_of(rng))
    seed = bridge.seed(rng)
    template = bridge.xp.zeros((1, 1), device=getattr(rng, "device", None))
    job = Job("drawn_directions", (("count", shape[0]), ("dim", shape[1]), ("kind", kind)), shape)
    return bridge.call(job, (template, seed))
