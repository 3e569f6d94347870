"""Entropic transport between point clouds or on a cost matrix, and its result."""

from typing import Any, Literal

from smoothslice.arrays import options
from smoothslice.arrays.job import Job
from smoothslice.arrays.namespace import Array
from smoothslice.arrays.samples import Samples, check_cost, check_samples, real_array
from smoothslice.transport.jobs import from_solution, packing, transport_solution
from smoothslice.transport.problem import failure

MAX_ITER = 5000


def cost_options(p: Any, reg: Any, rho: Any, tol: Any) -> tuple[tuple[str, Any], ...]:
    return (
        ("p", options.number("p", p, low=1)),
        ("reg", options.positive_or_none("reg", reg)),
        ("rho", options.positive_or_none("rho", rho)),
        ("tol", options.number("tol", tol, low=1e-13, high=1)),
    )


class Transport:
    """A solved transport problem. Its arrays are in the library of the inputs, with their batch axes first.

    Only `value` is differentiable; differentiating anything else raises. Under `jit`, `compile` or `vmap`,
    a solver that missed `tol` makes everything but the error history NaN.
    """

    def __init__(
        self, samples: Samples, settings: tuple[tuple[str, Any], ...], max_iter: Any, method: Any, init: Any
    ) -> None:
        bridge, x, y = samples.bridge, samples.x, samples.y
        self._samples, self._settings, self._grid = samples, settings, dict(settings).get("grid")
        n, m = self._shape = (x.shape[-2], x.shape[-1] if y is None else y.shape[-2])
        max_iter = options.count("max_iter", max_iter)
        self._parts = packing(n, m, max_iter)
        if init is not None:
            init = real_array("init", init.g if isinstance(init, Transport) else init, bridge, x)
            if self._grid and tuple(init.shape[-len(self._grid) :]) == self._grid:
                init = init.reshape(*init.shape[: -len(self._grid)], m)
            init = bridge.constant(self._operand("init", init, 1))
            if init.shape[-1] != m:
                raise ValueError(f"init must be a Transport, or a potential on the {m} targets")
        self._inputs = (x, y, samples.x_weights, samples.y_weights)
        chosen = (
            *settings,
            ("max_iter", max_iter),
            ("method", options.choice("method", method, ("lbfgs", "plain"))),
        )
        job = Job(transport_solution.__name__, chosen, (self._parts.hilbert.stop,), differentiable=False)
        self._solution = self._history = bridge.call(job, (*self._inputs, init))
        self._traced = bridge.is_traced(self._solution)
        converged = self._solution[..., self._parts.converged] > 0
        if self._traced:
            self._solution = bridge.xp.where(converged, self._solution, float("nan"))
        elif not converged.all():
            errors = bridge.constant(self.errors).reshape(-1, self.errors.shape[-1])[~converged.reshape(-1)][
                0
            ]
            raise failure(errors[: max(1, int((errors == errors).sum()))], dict(settings)["tol"], self)

    @property
    def value(self) -> Array:
        """sum(P C) + reg KL(P | a x b), plus rho KL on each marginal if there is a `rho`."""
        return self._derive("value", ())

    @property
    def transport_cost(self) -> Array:
        """sum(P C), the cost of the plan without its entropy."""
        return self._derive("cost", ())

    @property
    def f(self) -> Array:
        """The potential on x. The plan is a_i b_j exp((f_i + g_j - C_ij) / reg)."""
        return self._potential(self._parts.f)

    @property
    def g(self) -> Array:
        """The potential on y."""
        return self._potential(self._parts.g)

    @property
    def reg(self) -> Array:
        return self._history[..., self._parts.reg][..., 0]

    @property
    def iterations(self) -> Any:
        """The passes over the kernel: an int, or an array for a batch or under a compiler."""
        counts = self._samples.bridge.constant(self._history[..., self._parts.iterations][..., 0])
        return counts if self._traced or counts.ndim else int(counts)

    @property
    def errors(self) -> Array:
        """The L1 error of the marginal on y after each pass, padded with NaN. That on x is always met."""
        return self._trace(self._parts.errors)

    @property
    def hilbert_distances(self) -> Array:
        """For method="plain", Hilbert's projective distance between successive scalings; otherwise NaN."""
        return self._trace(self._parts.hilbert)

    def plan(self) -> Array:
        """The (n, m) matrix P."""
        return self._derive("plan", self._shape)

    def apply(self, values: Array, *, transpose: bool = False) -> Array:
        """P @ values, for values of shape (..., m) or (..., m, k), without forming P; or P.T @ values."""
        rows, length = self._shape[::-1] if transpose else self._shape
        values = real_array("values", values, self._samples.bridge, self._samples.x)
        vector = values.ndim in (1, self._samples.x.ndim - 1) and values.shape[-1] == length
        values = self._operand("values", values[..., None] if vector else values, 2)
        if values.shape[-2] != length:
            raise ValueError(f"values must have {length} rows, not {values.shape[-2]}")
        product = self._derive("apply_transposed" if transpose else "apply", (rows, values.shape[-1]), values)
        return product[..., 0] if vector else product

    def map(self, points: Array | None = None) -> Array:
        """Where the plan sends each of `points` on average: those of x, or new ones (..., k, d)."""
        x = self._samples.x
        if self._samples.y is None:
            raise ValueError("map needs point clouds; with a cost matrix, use apply")
        points = x if points is None else real_array("points", points, self._samples.bridge, x)
        on_line = points.ndim == 1 and x.shape[-1] == 1
        points = self._operand("points", points[:, None] if on_line else points, 2)
        if points.shape[-1] != x.shape[-1]:
            raise ValueError(f"points must have {x.shape[-1]} columns, not {points.shape[-1]}")
        images = self._derive("map", tuple(points.shape[-2:]), points)
        return images[..., 0] if on_line else images

    def _operand(self, name: str, value: Any, rank: int) -> Array:
        samples = self._samples
        array = samples.bridge.cast(real_array(name, value, samples.bridge, samples.x), samples.x.dtype)
        if (
            array.ndim < rank
            or 0 in array.shape
            or tuple(array.shape[:-rank]) not in ((), tuple(samples.x.shape[:-2]))
        ):
            raise ValueError(f"{name} has shape {tuple(array.shape)}, which does not fit this problem")
        return samples.across_batch(array, rank)

    def _potential(self, part: slice) -> Array:
        potential = self._samples.result(self._solution[..., part])
        return potential.reshape(*potential.shape[:-1], *self._grid) if self._grid else potential

    def _trace(self, part: slice) -> Array:
        trace = self._history[..., part]
        return trace if self._traced else trace[..., : int(self._history[..., self._parts.iterations].max())]

    def _derive(self, what: str, shape: tuple[int, ...], operand: Array | None = None) -> Array:
        bridge = self._samples.bridge
        job = Job(
            from_solution.__name__, (*self._settings, ("what", what)), shape, differentiable=what == "value"
        )
        solution = bridge.constant(self._solution[..., : self._parts.g_rest.stop])
        return self._samples.result(bridge.call(job, (*self._inputs, solution, operand)))


def sinkhorn(
    x: Array,
    y: Array,
    *,
    reg: float | None = None,
    p: float = 2,
    x_weights: Array | None = None,
    y_weights: Array | None = None,
    rho: float | None = None,
    tol: float = 1e-4,
    max_iter: int = MAX_ITER,
    init: Transport | Array | None = None,
    method: Literal["lbfgs", "plain"] = "lbfgs",
) -> Transport:
    """Find the plan P that minimises sum(P C) + reg KL(P | a x b), for the cost C = |x - y|^p.

    Args:
        x: A sample of shape (n, d), (n,) on the line, or a batch (..., n, d).
        y: The other sample, (..., m, d).
        reg: The weight of the entropy, in units of the cost. By default a twentieth of the mean cost.
        p: The exponent of the cost, at least 1.
        x_weights: Non-negative weights a, of shape (..., n). They are normalised, unless there is a `rho`.
        y_weights: The weights b.
        rho: Replaces each marginal's constraint by rho times a generalised KL divergence.
        tol: The L1 error allowed in the plan's marginals, relative to their mass.
        max_iter: The most passes over the kernel.
        init: An earlier result, or a potential on y, to start from.
        method: "plain" is Sinkhorn's alternating iteration, which needs many more passes at a small `reg`.

    Raises:
        ConvergenceError: If the solver misses `tol`. Its `partial` is the `Transport` reached.

    Examples:
        >>> transport = sinkhorn([0.0, 1.0], [3.0, 5.0], reg=0.01)
        >>> print(f"{transport.transport_cost:.2f}", transport.map([0.0, 1.0]).round(2))
        12.50 [3. 5.]
    """
    return Transport(
        check_samples(x, y, x_weights, y_weights), cost_options(p, reg, rho, tol), max_iter, method, init
    )


def sinkhorn_from_cost(
    cost: Array,
    x_weights: Array | None = None,
    y_weights: Array | None = None,
    *,
    reg: float,
    rho: float | None = None,
    tol: float = 1e-4,
    max_iter: int = MAX_ITER,
    init: Transport | Array | None = None,
    method: Literal["lbfgs", "plain"] = "lbfgs",
) -> Transport:
    """As `sinkhorn`, for a finite `cost` of shape (..., n, m). The gradient of `value` in it is the plan.

    Examples:
        >>> print(sinkhorn_from_cost([[0, 1], [1, 0]], reg=0.01).plan().round(2).tolist())
        [[0.5, 0.0], [0.0, 0.5]]
    """
    return Transport(
        check_cost(cost, x_weights, y_weights),
        cost_options(1, options.number("reg", reg, low=0, above=True), rho, tol),
        max_iter,
        method,
        init,
    )
