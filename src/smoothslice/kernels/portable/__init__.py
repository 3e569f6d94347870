"""Every primitive on the array API: the definition of each, and the version for any other device."""

from smoothslice.kernels.portable.basics import (
    BLOCK_POINTS,
    MAX_DIRECTIONS,
    SINGLE_PRECISION,
    map_points,
    map_rows,
    mean_square,
    orthonormalise,
    search,
    session,
    sort,
    unsort,
)
from smoothslice.kernels.portable.lattice import accumulate, deposit, evaluate, read, runs
from smoothslice.kernels.portable.matching import levels, match_atoms, match_lattices
from smoothslice.kernels.portable.softmin import softmin

# Tuned back ends can spread a sample without holding its slices; here they are sorted instead.
STREAMS = False

__all__ = [
    "BLOCK_POINTS",
    "MAX_DIRECTIONS",
    "SINGLE_PRECISION",
    "STREAMS",
    "accumulate",
    "deposit",
    "evaluate",
    "levels",
    "map_points",
    "map_rows",
    "match_atoms",
    "match_lattices",
    "mean_square",
    "orthonormalise",
    "read",
    "runs",
    "search",
    "session",
    "softmin",
    "sort",
    "unsort",
]
