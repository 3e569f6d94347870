"""Every primitive on the array API: the definition of each, and the version for any other device."""

from smoothslice.kernels.portable.basics import (
    BLOCK_POINTS,
    MAX_DIRECTIONS,
    SINGLE_PRECISION,
    add_noise,
    map_points,
    map_rows,
    orthonormalise,
    permute,
    search,
    session,
    sort,
    unsort,
)
from smoothslice.kernels.portable.lattice import accumulate, deposit, evaluate, layout, read, runs
from smoothslice.kernels.portable.matching import levels, match_atoms, match_lattices, neighbour_changes
from smoothslice.kernels.portable.softmin import softmin

# Tuned back ends can spread a sample without holding its slices; here they are sorted instead.
STREAMS = False

__all__ = [
    "BLOCK_POINTS",
    "MAX_DIRECTIONS",
    "SINGLE_PRECISION",
    "STREAMS",
    "accumulate",
    "add_noise",
    "deposit",
    "evaluate",
    "layout",
    "levels",
    "map_points",
    "map_rows",
    "match_atoms",
    "match_lattices",
    "neighbour_changes",
    "orthonormalise",
    "permute",
    "read",
    "runs",
    "search",
    "session",
    "softmin",
    "sort",
    "unsort",
]
