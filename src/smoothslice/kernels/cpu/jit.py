"""How kernels are compiled, and the small pieces that several of them inline."""

from collections.abc import Callable
from typing import Any

import numba
from llvmlite import ir
from numba.extending import intrinsic

_FAST = {"contract", "reassoc", "nsz", "arcp"}


def _compiler(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    def compile_lazily(function: Callable[..., Any]) -> Any:
        settings = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True, **options}
        try:
            return numba.njit(cache=True, **settings)(function)
        except RuntimeError:  # nowhere to write a cache
            return numba.njit(**settings)(function)

    return compile_lazily


# Kernels are serial: Numba's own threads would fight BLAS's, and do not survive a fork.
exact = _compiler()
fast = _compiler(fastmath=_FAST)
finite = _compiler(fastmath=_FAST | {"nnan"})  # lets a maximum vectorise; for input known to be finite
inline = _compiler(forceinline=True, fastmath={"contract"})


@inline
def cost_and_slope(gap: float, p: float) -> tuple[float, float]:
    """|gap|**p and its derivative."""
    if p == 2:
        return gap * gap, 2 * gap
    size = abs(gap)
    lower = 1.0 if p == 1 else size * size if p == 3 else size ** (p - 1)
    return lower * size, p * lower * ((gap > 0) - (gap < 0))


@intrinsic
def add_moments(typing_context: Any, moments: Any, cell: Any, place: Any, weight: Any) -> Any:
    """moments[cell] += weight * (1, place, place**2, place**3), as one vector instruction."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        array, index, u, w = arguments
        vector, lanes = ir.VectorType(ir.DoubleType(), 4), ir.VectorType(ir.IntType(32), 4)

        def mixed(value: Any, pattern: list[int]) -> Any:
            single = builder.insert_element(ir.Constant(vector, None), value, ir.IntType(32)(0))
            return builder.shuffle_vector(single, ir.Constant(vector, [1.0] * 4), ir.Constant(lanes, pattern))

        data = context.make_array(signature.args[0])(context, builder, array).data
        address = builder.gep(builder.bitcast(data, vector.as_pointer()), [index])
        upper = mixed(u, [4, 5, 0, 0])
        odd = builder.fmul(mixed(u, [4, 0, 6, 0]), mixed(w, [0, 0, 0, 0]))
        terms = builder.fmul(builder.fmul(upper, upper), odd, flags=["contract"])
        builder.store(
            builder.fadd(builder.load(address, align=8), terms, flags=["contract"]), address, align=8
        )

    return numba.void(moments, numba.int64, numba.float64, numba.float64), generate
