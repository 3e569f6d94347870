"""Pieces that several Triton kernels share."""

import struct
from typing import Any, TypeAlias

import triton
import triton.language as tl

from smoothslice.kernels import types

Value: TypeAlias = Any  # a pointer, scalar or block in a kernel; quoted there, or Triton would evaluate it

# Masses are summed as integers of this unit, so the order of atomic additions cannot change a bit.
MASS_UNITS = tl.constexpr(types.MASS_UNITS)


def bits(value: float) -> int:
    """For `from_bits`. Triton would round a float argument to float32."""
    return struct.unpack("q", struct.pack("d", value))[0]


@triton.jit
def from_bits(word: "Value") -> "Value":
    return tl.cast(tl.cast(word, tl.int64), tl.float64, bitcast=True)


def tiles(rows: int, length: int, block: int) -> tuple[int]:
    """A grid for `tile`. It has one axis, as the others hold only 65,535 programs."""
    return (rows * triton.cdiv(length, block),)


@triton.jit
def tile(length: "Value", BLOCK: tl.constexpr) -> "Value":
    """This program's row, and its first column, in 64 bits."""
    program = tl.program_id(0).to(tl.int64)
    count = tl.cdiv(length, BLOCK)
    return program // count, program % count * BLOCK


@triton.jit
def count_at_most(ascending: "Value", size: "Value", query: "Value") -> "Value":
    """How many of the first `size` entries are at most each query."""
    found = tl.zeros(query.shape, tl.int32)
    step = tl.cast(size, tl.int32)
    while step > 0:
        half = (step + 1) // 2
        trial = tl.minimum(found + half, size)
        found = tl.where(tl.load(ascending + trial - 1) <= query, trial, found)
        step -= half
    return found


@triton.jit
def cost_and_slope(gap: "Value", p: "Value", SQUARE: tl.constexpr) -> "Value":
    """|gap|**p and its derivative."""
    if SQUARE:
        return gap * gap, 2 * gap
    else:
        size = tl.abs(gap)
        lower = tl.exp((p - 1) * tl.log(tl.where(size > 0, size, 1.0)))
        return lower * size, p * tl.where(gap > 0, lower, tl.where(gap < 0, -lower, 0.0))
