"""Every primitive on the array API: the definition of each, and the version for any other device."""

from smoothslice.kernels.portable.basics import (
    BLOCK_POINTS,
    MAX_DIRECTIONS,
    SINGLE_PRECISION,
    add_noise,
    map_groups,
    map_points,
    map_rows,
    orthonormalise,
    permute,
    search,
    session,
    sort,
    unsort,
)
from smoothslice.kernels.portable.gibbs import gibbs, lift, sweep
from smoothslice.kernels.portable.lattice import accumulate, deposit, evaluate, layout, read, runs
from smoothslice.kernels.portable.matching import levels, match_atoms, match_lattices, neighbour_changes
from smoothslice.kernels.portable.softmin import softmin

# Tuned back ends can spread a sample without holding its slices; here they are sorted instead.
STREAMS = False
FUSES_CLOUDS = False  # whether there is a `cloud_average`, which never holds a block of costs
BLOCK_ENTRIES = 2**23  # of a cost matrix, computed at once
