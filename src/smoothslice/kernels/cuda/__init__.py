"""The primitives for CUDA tensors, in Triton where that pays. `portable` documents each one."""

from smoothslice.kernels.cuda.cloud import cloud_average
from smoothslice.kernels.cuda.lattice import accumulate, deposit, layout, read, runs
from smoothslice.kernels.cuda.matching import match_atoms, match_lattices
from smoothslice.kernels.cuda.random import add_noise, orthonormalise
from smoothslice.kernels.cuda.softmin import softmin
from smoothslice.kernels.cuda.sorting import search, sort, unsort
from smoothslice.kernels.cuda.streaming import gather, spread
from smoothslice.kernels.portable import (
    BLOCK_ENTRIES,
    BLOCK_POINTS,
    SINGLE_PRECISION,
    evaluate,
    gibbs,
    levels,
    lift,
    map_groups,
    map_points,
    map_rows,
    neighbour_changes,
    permute,
    session,
    sweep,
)

MAX_DIRECTIONS = 1024
STREAMS = True
FUSES_CLOUDS = True
