"""The primitives for NumPy arrays, in Numba. `portable` documents each one."""

from smoothslice.kernels.cpu.frames import orthonormalise
from smoothslice.kernels.cpu.gibbs import gibbs, lift, sweep
from smoothslice.kernels.cpu.lattice import accumulate, deposit, evaluate, layout, read, runs
from smoothslice.kernels.cpu.matching import levels, match_atoms, match_lattices, neighbour_changes
from smoothslice.kernels.cpu.noise import add_noise
from smoothslice.kernels.cpu.softmin import softmin
from smoothslice.kernels.cpu.sorting import permute, search, sort, unsort
from smoothslice.kernels.cpu.streaming import gather, spread
from smoothslice.kernels.cpu.threads import map_groups, map_points, map_rows, session

BLOCK_POINTS = 2**22
MAX_DIRECTIONS = 256
SINGLE_PRECISION = True
STREAMS = True
BLOCK_ENTRIES = 2**17
FUSES_CLOUDS = False
