import functools

import numpy as np
import pytest
from libraries import relative_error

import smoothslice as ss

DIVERGENCES = [ss.sliced_wasserstein, ss.sliced_mmd, ss.sliced_sinkhorn]
SHAPES = {
    "normal": lambda rng, n: rng.normal(size=(n, 3)),
    "heavy": lambda rng, n: rng.standard_t(2, (n, 3)),
    "narrow": lambda rng, n: 0.01 * rng.normal(size=(n, 3)),
    "wide": lambda rng, n: 30 * rng.normal(size=(n, 3)),
    "offset": lambda rng, n: 1e7 + rng.normal(size=(n, 3)),
    "tied": lambda rng, n: rng.integers(3, size=(n, 3)),
}
SETTINGS = {"sigma": 0.7, "directions": 4, "rng": 0}


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("divergence", DIVERGENCES)
def test_a_sketch_stands_in_for_either_sample(divergence, shape, rng):
    x, y = SHAPES[shape](rng, 6000), SHAPES[shape](rng, 500)
    first = ss.sketch(x, **SETTINGS)
    found = [divergence(first, y), divergence(y, first), divergence(first, ss.sketch(y, like=first))]
    assert found == pytest.approx([divergence(x, y, tol=1e-5, **SETTINGS)] * 3, rel=1e-4)


@pytest.mark.parametrize(
    "divergence",
    [
        *DIVERGENCES,
        functools.partial(ss.sliced_wasserstein, p=1),
        functools.partial(ss.sliced_mmd, unbiased=True, bandwidth=1.0),
        functools.partial(
            ss.sliced_divergence, base=lambda s, t, a, b: (s * a).sum(1) - 2 * (t * t * b).sum(1)
        ),
    ],
)
def test_gradients_reach_the_other_sample(divergence, autodiff, rng):
    x, y, weights = rng.normal(size=(300, 3)), 1 + rng.normal(size=(40, 3)), rng.random(300)
    stored = ss.sketch(x, weights=weights, **SETTINGS)
    found = autodiff.value_and_gradients(lambda y: divergence(stored, y), y)
    x, weights = autodiff.array(x), autodiff.array(weights)
    expected = autodiff.value_and_gradients(lambda y: divergence(x, y, x_weights=weights, **SETTINGS), y)
    assert found[0] == pytest.approx(expected[0], rel=2e-4)
    assert relative_error(found[1], expected[1]) < 2e-3


def test_under_jit_and_in_a_batch(rng):
    import jax

    stored, y = (
        ss.sketch(1e5 + rng.normal(size=(99, 3)), **SETTINGS),
        np.float32(1e5 + rng.normal(size=(2, 30, 3))),
    )
    expected = [ss.sliced_wasserstein(stored, item) for item in y]
    found = jax.jit(lambda y: ss.sliced_wasserstein(stored, y))(y.astype(np.float32))
    assert found.dtype == np.float32
    assert np.asarray(found) == pytest.approx(expected, rel=1e-4)


def test_sketches_add_in_any_order_to_that_of_the_whole(rng, tmp_path):
    import torch

    pieces = [
        np.zeros((2500, 3)),
        rng.normal(size=(1, 3)),
        1e9 + rng.normal(size=(7, 3)),
        rng.normal(size=(5000, 3)),
    ]
    np.save(tmp_path / "x.npy", np.vstack(pieces))
    whole = ss.sketch(np.load(tmp_path / "x.npy", mmap_mode="r"), **SETTINGS)
    parts = [ss.sketch(piece, like=whole) for piece in [*pieces, np.zeros((0, 3))]]
    tensors = (torch.tensor(piece, requires_grad=True) for piece in pieces)
    for total in (
        sum(parts),
        sum(parts[::-1]),
        ss.sketch(pieces, **SETTINGS),
        ss.sketch(tensors, like=whole),
    ):
        assert (total.count, total.step) == (7508, whole.step)
        np.testing.assert_array_equal(total.cells.index, whole.cells.index)
        np.testing.assert_allclose(total.cells.moments, whole.cells.moments, atol=1e-3)


def test_a_reader_may_reuse_its_buffer(rng):
    x, buffer = rng.normal(size=(40, 3)), np.empty((10, 3))
    chunks = (np.add(x[k : k + 10], 0, out=buffer) for k in range(0, 40, 10))
    assert ss.sliced_wasserstein(ss.sketch(chunks, **SETTINGS), x) < 1e-12


def test_its_size_does_not_grow_with_the_rows(rng):
    assert ss.sketch(rng.normal(size=(300_000, 3)), **SETTINGS).cells.index.shape[1] <= 1000


X = np.eye(3)
SKETCH = ss.sketch(X, **SETTINGS)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: SKETCH + ss.sketch(X, sigma=1, directions=4, rng=0), "differ in sigma"),
        (lambda: SKETCH + ss.sketch(X, sigma=0.7, directions=4, rng=1), "different directions"),
        (lambda: ss.sliced_mmd(SKETCH, ss.sketch(X, sigma=0.7, directions=5)), "different directions"),
        (lambda: ss.sliced_mmd(SKETCH, X, sigma=2), "made with 0.7"),
        (lambda: ss.sliced_mmd(SKETCH, X, directions=np.eye(4, 3) + 1), "directions differ"),
        (lambda: ss.sliced_mmd(SKETCH, X, tol=1e-6), "made for 0.0001"),
        (lambda: ss.sliced_mmd(SKETCH, X, smoothing="sampled"), "smoothed exactly"),
        (lambda: ss.sliced_mmd(SKETCH, X, x_weights=[1, 1, 1]), "cannot apply to a sketch"),
        (lambda: ss.sliced_mmd(SKETCH, X[:, :2]), "differ in dimension"),
        (lambda: ss.sliced_mmd(ss.sketch(X[:0], like=SKETCH), X), "is empty"),
        (lambda: ss.max_sliced_wasserstein(SKETCH, X), "needs rows"),
        (lambda: ss.sketch(X), "needs sigma"),
        (lambda: ss.sketch(X, sigma=0), "sigma"),
        (lambda: ss.sketch(iter([]), sigma=1), "is empty"),
        (lambda: ss.sketch([X, X[:, :2]], sigma=1), "differ in columns"),
        (lambda: ss.sketch(X * np.nan, sigma=1), "contains NaN"),
        (lambda: ss.sketch(X, sigma=1, weights=[1, 2]), "one entry for each row"),
        (lambda: ss.sketch(X, sigma=1, weights=[1, 2, 3, 4]), "one entry for each row"),
        (lambda: ss.sketch(X, sigma=1, weights=[1, -2, 3]), "negative"),
    ],
)
def test_misuse_names_the_cause(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call()


@pytest.mark.parametrize("divergence", ["wasserstein", "mmd", "sinkhorn"])
@pytest.mark.parametrize("stored", [False, True])
def test_a_flow_reaches_its_target(divergence, stored, rng):
    target = rng.normal(size=(400, 2)) * [3, 0.5] + [4, -2]
    settings = {"sigma": 0.3, "directions": 8, "rng": 0}
    aim = ss.sketch(target, **settings) if stored else target
    moved = ss.flow(
        rng.normal(size=(100, 2)),
        aim,
        divergence=divergence,
        steps=30,
        **settings,
    )
    assert moved.mean(axis=0) == pytest.approx(target.mean(axis=0), abs=0.15)
    blur = 1 if divergence == "mmd" else 0.25  # its wide kernel hardly sees the narrow axis
    assert moved.std(axis=0) == pytest.approx(target.std(axis=0), abs=blur)


def test_a_flow_keeps_the_library_and_dtype(library):
    moved = ss.flow(library.array(np.float32([0, 1])), library.array(np.float32([7, 5])), steps=20)
    assert library.numpy(moved).dtype == np.float32
    assert library.numpy(moved) == pytest.approx([5, 7], abs=1e-3)


def test_sketches_of_tables_add(rng):
    import dask.dataframe
    import pandas as pd

    frame = pd.DataFrame({"x": rng.normal(size=900), "kind": rng.choice(["a", "b"], 900)})
    whole = ss.sketch_table(frame)
    parts = ss.sketch_table(frame[:200], like=whole) + ss.sketch_table(
        dask.dataframe.from_pandas(frame[200:][["kind", "x"]], npartitions=2), like=whole
    )
    result = ss.compare(whole, parts, permutations=19)
    assert (result.rows, result.p_value) == ((900, 900), 1)
    assert result.distance < 1e-6
    assert parts.profiles[1].shape.median == pytest.approx(frame["x"].median(), abs=0.03)
