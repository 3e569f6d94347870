"""The same draws as on the CPU, made on the device."""

import torch
import triton
import triton.language as tl

from smoothslice.arrays.namespace import Array
from smoothslice.kernels import portable
from smoothslice.kernels.cuda.common import Value, bits, from_bits, tile, tiles

_MOST_COLUMNS = 2**14


@triton.jit
def _add_pair(
    out: "Value",
    column: "Value",
    half: "Value",
    size: "Value",
    live: "Value",
    radial: "Value",
    angular: "Value",
    deviation: "Value",
) -> None:
    radius = tl.sqrt(-2 * tl.log(((radial >> 8) | 1).to(tl.float32) * 2.0**-24))
    angle = (((angular >> 8) | 1).to(tl.float32) * 2.0**-24 - 0.5) * 6.283185307179586
    for part in tl.static_range(2):
        normal = radius * (tl.sin(angle) if part else tl.cos(angle))
        place = column + part * half
        inside = live & (place < size)
        tl.store(out + place, tl.load(out + place, inside) + deviation * normal.to(tl.float64), inside)


@triton.jit(do_not_specialize=["size", "stream", "first_row", "deviation"])
def _add_noise(
    points: "Value",
    seed: "Value",
    size: "Value",
    stream: "Value",
    first_row: "Value",
    deviation: "Value",
    BLOCK: tl.constexpr,
) -> None:
    quarter = tl.cdiv(size, 4)
    row, start = tile(quarter, BLOCK)
    column = start + tl.arange(0, BLOCK)
    key = tl.load(seed).to(tl.uint64) | (tl.load(seed + 1).to(tl.uint64) << 32)
    zero = tl.zeros((BLOCK,), tl.uint32)
    a, b, c, d = tl.philox(
        key, column.to(tl.uint32), zero + (first_row + row).to(tl.uint32), zero + stream.to(tl.uint32), zero
    )
    out, live = points + row * size, column < quarter
    _add_pair(out, column, 2 * quarter, size, live, a, b, from_bits(deviation))
    _add_pair(out, column + quarter, 2 * quarter, size, live, c, d, from_bits(deviation))


def add_noise(points: Array, seed: Array, stream: int, first_row: int, deviation: float) -> None:
    rows, size = points.shape
    seed = seed.to(points.device).contiguous()
    _add_noise[tiles(rows, triton.cdiv(size, 4), 128)](
        points, seed, size, stream, first_row, bits(deviation), BLOCK=128
    )


@triton.jit(do_not_specialize=["size"])
def _orthonormalise(
    normals: "Value", frames: "Value", size: "Value", dim: "Value", BLOCK: tl.constexpr
) -> None:
    row = tl.program_id(0).to(tl.int64)
    own, column = row % size, tl.arange(0, BLOCK)
    vector = tl.load(normals + row * dim + column, (column >= own) & (column < dim), 0.0)
    vector /= tl.sqrt(tl.sum(vector * vector))
    for back in range(1, own + 1):
        k, drawn = own - back, normals + (row - back) * dim
        mirror = tl.load(drawn + column, (column >= k) & (column < dim), 0.0)
        lead, length = tl.load(drawn + k), tl.sqrt(tl.sum(mirror * mirror))
        along = tl.sum(vector * mirror)  # the vector is still zero at k
        mirror += tl.where(column == k, tl.where(lead < 0, -length, length), 0.0)
        vector -= mirror * (along / (length * (length + tl.abs(lead))))
    tl.store(frames + row * dim + column, vector, column < dim)


def orthonormalise(normals: Array) -> Array:
    blocks, size, dim = normals.shape
    if dim > _MOST_COLUMNS:
        return portable.orthonormalise(normals)
    frames, block = torch.empty_like(normals), triton.next_power_of_2(dim)
    _orthonormalise[(blocks * size,)](
        normals, frames, size, dim, BLOCK=block, num_warps=max(1, block // 1024)
    )
    return frames
