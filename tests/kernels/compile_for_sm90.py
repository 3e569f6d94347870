"""Compile every Triton kernel for an H100, which needs no GPU, and print their names."""

import numpy as np
import torch
import triton
from triton.backends.compiler import GPUTarget
from triton.runtime.jit import JITFunction

from smoothslice.arrays.speculation import speculate
from smoothslice.kernels import cuda
from smoothslice.kernels.types import Projection


class NoDevice:
    def get_current_target(self):
        return GPUTarget("cuda", 90, 32)

    def get_current_device(self):
        return 0

    def get_current_stream(self, device):
        return 0


def compile_only(kernel, *arguments, warmup, run=JITFunction.run, **options):
    assert run(kernel, *arguments, warmup=True, **options).asm["cubin"]
    print(kernel.__name__)


def ones(*shape):
    return torch.ones(shape, dtype=torch.float64)


def main():
    triton.runtime.driver.set_active(NoDevice())
    JITFunction.run = compile_only
    line, step, taps = ones(2, 50), ones(2), np.ones(91)
    cuda.add_noise(line, torch.tensor([1, 2]), 0, 0, 1.0)
    cuda.orthonormalise(ones(1, 128, 128))
    cuda.unsort(*cuda.sort(ones(2, 9000), True, True), ones(2, 9000))
    projection = Projection(ones(1000, 3), None, None, ones(2, 3))
    with speculate():
        cells = cuda.spread(projection, step, 0)
        cuda.gather(projection, step, cells, cells.moments)(slice(0, 1000))
        slot, size = cuda.layout(cells.index, 1, 97)
    lattice = cuda.deposit(cells, slot, size, taps, 1, False)
    cuda.read(lattice.mass, slot, taps, 1)
    for p, dim in ((1.0, 3), (2.0, 64)):
        cuda.match_lattices(lattice, lattice, 0.1, p, (True, False), False)
        cuda.match_atoms(line, line, None, None, p, True)
        cuda.softmin(line, line, line, line, step, p, step, None)
        cloud = ones(100, dim).float()
        cuda.cloud_average(cloud, cloud, p, ones(100), 1.0, None, True, True)


if __name__ == "__main__":
    main()
