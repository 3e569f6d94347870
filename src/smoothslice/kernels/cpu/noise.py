"""Normal draws from the counter-based generator Philox 4x32-10, by Box and Muller's method.

A draw depends on the seed, the stream and its place alone, so blocks and threads cannot change it.
"""

import numpy as np

from smoothslice.arrays.namespace import Array
from smoothslice.kernels.cpu.jit import exact, fast, inline

_U32, _U64, _F32 = np.uint32, np.uint64, np.float32


@inline
def philox(a: int, b: int, c: int, d: int, low: int, high: int) -> tuple[int, int, int, int]:
    """Four random words for the counter (a, b, c, d) and the key (low, high)."""
    for _ in range(10):
        left, right = _U64(_U32(a)) * _U64(0xD2511F53), _U64(_U32(c)) * _U64(0xCD9E8D57)
        a, b, c, d = (
            _U32((right >> _U64(32)) ^ b ^ low),
            _U32(right),
            _U32((left >> _U64(32)) ^ d ^ high),
            _U32(left),
        )
        low, high = _U32(low + _U32(0x9E3779B9)), _U32(high + _U32(0xBB67AE85))
    return a, b, c, d


@inline
def _open_unit(word: int) -> float:
    return _F32(np.int32((word >> _U32(8)) | _U32(1))) * _F32(2.0**-24)


@exact
def _uniforms(low: int, high: int, stream: int, first_row: int, radial: Array, angular: Array) -> None:
    quarter = radial.shape[1] // 2
    for row in range(len(radial)):
        first, second, third, fourth = (
            radial[row, :quarter],
            angular[row, :quarter],
            radial[row, quarter:],
            angular[row, quarter:],
        )
        for k in range(quarter):
            a, b, c, d = philox(_U32(k), _U32(first_row + row), _U32(stream), _U32(0), _U32(low), _U32(high))
            first[k], second[k], third[k], fourth[k] = (
                _open_unit(a),
                _open_unit(b),
                _open_unit(c),
                _open_unit(d),
            )


@inline
def _circle(share: float) -> tuple[float, float]:
    """The cosine and sine of 2 pi (share - 1/2), from Taylor series for a quarter of that angle."""
    angle = (share - _F32(0.5)) * _F32(np.pi / 2)
    square = angle * angle
    sine = angle * (_F32(1) - square * (_F32(1 / 6) - square * (_F32(1 / 120) - square * _F32(1 / 5040))))
    cosine = _F32(1) - square * (
        _F32(1 / 2) - square * (_F32(1 / 24) - square * (_F32(1 / 720) - square * _F32(1 / 40320)))
    )
    for _ in range(2):
        cosine, sine = cosine * cosine - sine * sine, _F32(2) * cosine * sine
    return cosine, sine


@fast
def _add_normals(points: Array, logarithm: Array, angular: Array, deviation: float) -> None:
    size, half = points.shape[1], logarithm.shape[1]
    scale = points.dtype.type(deviation)
    for row in range(len(points)):
        cosines, sines, out = logarithm[row], angular[row], points[row]
        for k in range(half):
            radius = np.sqrt(_F32(-2) * cosines[k])
            cosine, sine = _circle(sines[k])
            cosines[k], sines[k] = radius * cosine, radius * sine
        for k in range(min(half, size)):
            out[k] += scale * cosines[k]
        for k in range(size - half):
            out[_U64(half + k)] += scale * sines[k]


def add_noise(points: Array, seed: Array, stream: int, first_row: int, deviation: float) -> None:
    radial, angular = np.empty((2, len(points), -(-points.shape[1] // 4) * 2), np.float32)
    _uniforms(int(seed[0]), int(seed[1]), stream, first_row, radial, angular)
    _add_normals(points, np.log(radial, out=radial), angular, deviation)
