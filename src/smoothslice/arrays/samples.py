"""Two weighted samples, checked and brought to one library, dtype and batch shape.

Shapes are checked on entry. Values are checked inside the job, where a compiler cannot hide them.
"""

from typing import Any, NamedTuple

from smoothslice.arrays.libraries import bridge_for, library_of
from smoothslice.arrays.namespace import Array, as_float64, namespace
from smoothslice.arrays.speculation import expect

_PILOT_ROWS = 12  # from each sample


class Samples(NamedTuple):
    bridge: Any
    x: Array  # (..., n, d)
    y: Array  # (..., m, d)
    x_weights: Array | None  # (..., n)
    y_weights: Array | None  # (..., m)
    result_dtype: Any

    def across_batch(self, array: Array | None, rank: int) -> Array | None:
        return _across(self.bridge, array, tuple(self.x.shape[:-2]), rank)

    def result(self, array: Array) -> Array:
        return self.bridge.cast(array, self.result_dtype)


def _across(bridge: Any, array: Array | None, batch: tuple[int, ...], rank: int) -> Array | None:
    if array is None or tuple(array.shape[:-rank]) == batch:
        return array
    return bridge.xp.broadcast_to(array, (*batch, *array.shape[-rank:]))


def real_array(name: str, value: Any, bridge: Any, beside: Array | None) -> Array:
    """`value` as an array of real numbers, which must be on the device of `beside`."""
    owner = library_of(value)
    if owner not in (None, "NumPy") and bridge_for(owner) is not bridge:
        raise TypeError(f"{name} is a {owner} array, but the samples are not; use one library")
    try:
        array = bridge.convert(value, beside)
    except (TypeError, ValueError) as error:
        raise TypeError(f"{name} is not an array of numbers: {error}") from None
    if not bridge.is_real(array):
        raise TypeError(f"{name} must be a dense array of real numbers; its dtype is {array.dtype}")
    if beside is not None:
        here, there = bridge.device(array), bridge.device(beside)
        if here is not None and there is not None and here != there:
            raise ValueError(f"{name} is on device {here}, but the samples are on {there}; use one device")
    return array


def as_points(name: str, sample: Array) -> Array:
    if sample.ndim == 0:
        raise ValueError(f"{name} must have shape (n,), (n, d) or (..., n, d), but is a scalar")
    if 0 in sample.shape:
        raise ValueError(f"{name} is empty: its shape is {tuple(sample.shape)}")
    return sample[:, None] if sample.ndim == 1 else sample


def _common_batch(batches: dict[str, tuple[int, ...]]) -> tuple[int, ...]:
    common: tuple[int, ...] = ()
    for name, batch in batches.items():
        if not batch:
            continue
        rank = max(len(common), len(batch))
        pairs = list(
            zip((1,) * (rank - len(common)) + common, (1,) * (rank - len(batch)) + batch, strict=True)
        )
        if any(ours != theirs and ours != 1 and theirs != 1 for ours, theirs in pairs):
            raise ValueError(f"{name} has batch shape {batch}, which does not broadcast with {common}")
        common = tuple([theirs if ours == 1 else ours for ours, theirs in pairs])
    return common


def one_library(given: dict[str, Any]) -> tuple[Any, Array | None]:
    """The bridge for all the arguments, and one of them that has a device."""
    owners = [pair for pair in [(name, library_of(value)) for name, value in given.items()] if pair[1]]
    lead, library = owners[0] if owners else ("x", None)
    for name, owner in owners:
        if owner != library:
            raise TypeError(f"{name} is a {owner} array, but {lead} is a {library} array; use one library")
    return bridge_for(library), given[lead] if owners else None


def check_samples(x: Any, y: Any, x_weights: Any, y_weights: Any) -> Samples:
    bridge, beside = one_library({"x": x, "y": y, "x_weights": x_weights, "y_weights": y_weights})
    x = as_points("x", real_array("x", x, bridge, beside))
    y = as_points("y", real_array("y", y, bridge, beside))
    if x.shape[-1] != y.shape[-1]:
        raise ValueError(f"x and y differ in dimension: x has {x.shape[-1]} columns and y has {y.shape[-1]}")
    sides = (x_weights, x.shape[-2], "rows of x"), (y_weights, y.shape[-2], "rows of y")
    return _with_weights(bridge, x, y, sides)


def check_cost(cost: Any, x_weights: Any, y_weights: Any) -> Samples:
    """The matrix takes the place of x, and y is None."""
    bridge, beside = one_library({"cost": cost, "x_weights": x_weights, "y_weights": y_weights})
    cost = real_array("cost", cost, bridge, beside)
    if cost.ndim < 2 or 0 in cost.shape:
        raise ValueError(
            f"cost must be a matrix (..., n, m) that is not empty; its shape is {tuple(cost.shape)}"
        )
    sides = (x_weights, cost.shape[-2], "rows of cost"), (y_weights, cost.shape[-1], "columns of cost")
    return _with_weights(bridge, cost, None, sides)


def _with_weights(bridge: Any, x: Array, y: Array | None, sides: tuple[tuple[Any, int, str], ...]) -> Samples:
    """Each side is its weights, how many there must be, and what they belong to."""
    working, result = bridge.dtypes(x, x if y is None else y)
    batches = {"x": tuple(x.shape[:-2]), "y": () if y is None else tuple(y.shape[:-2])}
    weights = []
    for name, (array, size, owner) in zip(("x_weights", "y_weights"), sides, strict=True):
        if array is not None:
            array = real_array(name, array, bridge, x)
            if array.ndim == 0 or array.shape[-1] != size:
                raise ValueError(
                    f"{name} must have one entry for each of the {size} {owner}; "
                    f"its shape is {tuple(array.shape)}"
                )
            batches[name] = tuple(array.shape[:-1])
            array = bridge.cast(array, bridge.dtypes(array, array)[0])
        weights.append(array)
    batch = _common_batch(batches)
    x, y = (None if z is None else _across(bridge, bridge.cast(z, working), batch, 2) for z in (x, y))
    return Samples(
        bridge, x, y, _across(bridge, weights[0], batch, 1), _across(bridge, weights[1], batch, 1), result
    )


def check_collection(name: str, arrays: Any, weights: Any) -> tuple[Any, list[Array], Array | None, Any]:
    """Several arrays and a weight for each: their bridge, both in working dtypes, and the result's dtype."""
    if not hasattr(arrays, "__len__") or getattr(arrays, "ndim", 1) == 0 or not len(arrays):
        raise ValueError(f"{name} must be a list of at least one array")
    given = {f"{name}[{k}]": array for k, array in enumerate(arrays)}
    bridge, beside = one_library(given)
    found = [real_array(label, array, bridge, beside) for label, array in given.items()]
    if any(0 in array.shape for array in found):
        raise ValueError(f"{name} has an empty array")
    working, result = bridge.dtypes(found[0], max(found, key=lambda array: array.itemsize))
    if weights is not None:
        weights = bridge.cast(real_array("weights", weights, bridge, found[0]), working)
        if tuple(weights.shape) != (len(found),):
            raise ValueError(f"weights must have one entry for each of the {len(found)} {name}")
    return bridge, [bridge.cast(array, working) for array in found], weights, result


def sorted_pilot(x: Array, y: Array) -> Array:
    """A few evenly spaced rows of both samples, with each column sorted."""
    xp = namespace(x)
    rows = [z[..., :: -(-z.shape[-2] // _PILOT_ROWS), :] for z in (x, y)]
    return xp.sort(xp.concat(rows, axis=-2), axis=-2)


def check_finite(name: str, array: Array) -> None:
    xp = namespace(array)
    bad = xp.nonzero(~xp.isfinite(array))
    if bad[0].shape[0]:
        where = tuple(int(axis[0]) for axis in bad)
        kind = "NaN" if xp.isnan(array[where]) else "infinity"
        raise ValueError(f"{name} contains {kind}, first at index {list(where)}; all values must be finite")


def normalise_weights(name: str, weights: Array | None) -> tuple[Array, Array]:
    """Float64 weights of sum 1, and what they were divided by."""
    if weights is None:
        return None, 1.0
    xp = namespace(weights)
    weights = as_float64(weights)
    least, most = xp.min(weights), xp.max(weights)
    if not expect((least >= 0) & xp.isfinite(most)):
        check_finite(name, weights)
        raise ValueError(f"{name} must not be negative; its smallest entry is {float(least):g}")
    if not expect(most > 0):
        raise ValueError(f"{name} are all zero; at least one must be positive")
    scaled = weights / most
    total = xp.sum(scaled)
    return scaled / total, total * most
