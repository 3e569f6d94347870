import cloud_reference as reference
import jax
import numpy as np
import pytest
import torch
from samples import hard_pair
from scipy.optimize import linear_sum_assignment

import smoothslice as ss
from smoothslice.transport import geometry


def uniform(points):
    return np.full(len(points), 1 / len(points))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("kind", ["gaussian", "clusters", "heavy", "offset"])
def test_every_reg(tensors, kind, dtype):
    x, y = (z.astype(dtype) for z in hard_pair(kind, 135, 3)[:2])
    cost = reference.cost_matrix(x, y)
    for share in (1e-4, 1e-3, 0.03, 1, 1e4):
        value, plan = reference.entropic(cost, uniform(x), uniform(y), share * cost.mean())
        transport = ss.sinkhorn(tensors.array(x), tensors.array(y), reg=share * cost.mean())
        found = tensors.numpy(transport.plan())
        assert float(transport.value) == pytest.approx(value, rel=1e-4)
        assert np.abs(found.sum(0) - uniform(y)).sum() + np.abs(found.sum(1) - uniform(x)).sum() < 1.5e-4
        assert np.abs(found - plan).sum() < 5e-3


@pytest.mark.parametrize("rho", [None, 0.1, 5, 1e6])
@pytest.mark.parametrize("p", [1, 2, 3])
def test_values_and_gradients(autodiff, p, rho, rng):
    arguments = rng.normal(size=(7, 2)), rng.normal(size=(6, 2)), rng.uniform(1, 2, 7), rng.uniform(1, 2, 6)

    def value(x, y, a, b):
        a, b = (a, b) if rho else (a / a.sum(), b / b.sum())
        return reference.entropic(reference.cost_matrix(x, y, p), a, b, 0.2, rho or np.inf)[0]

    for exact, ours in (
        (value, lambda *samples, **options: ss.sinkhorn(*samples, **options).value),
        (lambda *z: reference.divergence(*z, 0.2, p, rho or np.inf), ss.sinkhorn_divergence),
    ):
        found, gradients = autodiff.value_and_gradients(
            lambda x, y, a, b, ours=ours: ours(x, y, x_weights=a, y_weights=b, reg=0.2, p=p, rho=rho),
            *arguments,
        )
        assert found == pytest.approx(exact(*arguments), rel=1e-6)
        np.testing.assert_allclose(*reference.directional_check(exact, arguments, gradients, rng), rtol=1e-3)


def test_the_gradient_in_a_cost_matrix_is_the_plan(autodiff, rng):
    cost, a = rng.normal(size=(40, 50)) - 5, rng.dirichlet(np.ones(40))
    value, plan = reference.entropic(cost, a, uniform(cost.T), 0.05)
    found, gradients = autodiff.value_and_gradients(
        lambda cost, a: 3 * ss.sinkhorn_from_cost(cost, a, reg=0.05, tol=1e-7).value, cost, a
    )
    assert found == pytest.approx(3 * value)
    np.testing.assert_allclose(gradients[0], 3 * plan, atol=1e-6)


@pytest.mark.parametrize("rho", [None, 2])
@pytest.mark.parametrize("stored", [2**30, 0])
def test_products_and_maps_agree_with_the_plan(library, stored, rho, rng, monkeypatch):
    monkeypatch.setattr(geometry, "_STORED_BYTES", stored)
    x, y, values = rng.normal(size=(50, 2)) + 9, rng.normal(size=(40, 2)) + 9, rng.normal(size=(50, 3))
    value, plan = reference.entropic(reference.cost_matrix(x, y), uniform(x), uniform(y), 0.1, rho or np.inf)
    transport = ss.sinkhorn(library.array(x), library.array(y), reg=0.1, rho=rho, tol=1e-9)
    f, g = library.numpy(transport.f), library.numpy(transport.g)
    for found, expected in (
        (transport.value, value),
        (transport.plan(), plan),
        (transport.apply(values[:40, 0]), plan @ values[:40, 0]),
        (transport.apply(values, transpose=True), plan.T @ values),
        (transport.map(), plan @ y / plan.sum(1, keepdims=True)),
        (transport.map(x[:2] + 1e-9), (plan @ y / plan.sum(1, keepdims=True))[:2]),
    ):
        np.testing.assert_allclose(library.numpy(found), expected, atol=1e-6)
    np.testing.assert_allclose(
        np.exp((f[:, None] + g - reference.cost_matrix(x, y)) / 0.1) / 2000, plan, atol=1e-8
    )


@pytest.mark.parametrize("kind", ["gaussian", "weighted", "near", "outlier", "matched clusters", "ties"])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_the_divergence_survives_cancellation(tensors, kind, dtype):
    x, y, a, b = hard_pair(kind, 135, 2)
    x, y = x.astype(dtype), y.astype(dtype)
    kept = slice(None) if a is None else a > 0
    expected = reference.divergence(
        x[kept], y, uniform(x) if a is None else a[kept], uniform(y) if b is None else b, 0.5
    )
    x, y, a, b = map(tensors.array, (x, y, a, b))
    assert float(ss.sinkhorn_divergence(x, y, x_weights=a, y_weights=b, reg=0.5)) == pytest.approx(
        expected, rel=2e-4
    )
    assert ss.sinkhorn_divergence(x, x.clone()) == 0


@pytest.mark.parametrize("p", [1, 1.5, 2])
def test_the_divergence_runs_from_transport_to_mmd(p):
    x, y, _, _ = hard_pair("shifted", 20, 3)
    cost = reference.cost_matrix(x, y, p)
    assert ss.sinkhorn_divergence(x, y, p=p, reg=1e-4) == pytest.approx(
        cost[linear_sum_assignment(cost)].mean(), rel=1e-3
    )
    limit = reference.mmd(x, y, uniform(x), uniform(y), lambda distance: -(distance**p))
    for reg in (1e6, 1e20):
        assert ss.sinkhorn_divergence(x, y, p=p, reg=reg) == pytest.approx(limit / 2, rel=1e-4)
    assert ss.sinkhorn_divergence(x, y, p=p, reg=1e6, iterations=3) == pytest.approx(limit, rel=1e-4)


def test_the_truncated_loss_is_differentiated_through_its_steps(autodiff, rng):
    def truncated(x, y, a, b):
        def transport_cost(x, y, a, b):
            cost, v = reference.cost_matrix(x, y, 1), b / b.sum()
            kernel = np.exp(-cost / 0.2)
            for _ in range(3):
                u = a / a.sum() / (kernel @ v)
                v = b / b.sum() / (u @ kernel)
            return u @ (kernel * cost) @ v

        return 2 * transport_cost(x, y, a, b) - transport_cost(x, x, a, a) - transport_cost(y, y, b, b)

    arguments = rng.normal(size=(7, 2)), rng.normal(size=(6, 2)), rng.uniform(1, 2, 7), rng.uniform(1, 2, 6)
    value, gradients = autodiff.value_and_gradients(
        lambda x, y, a, b: ss.sinkhorn_divergence(x, y, x_weights=a, y_weights=b, p=1, reg=0.2, iterations=3),
        *arguments,
    )
    assert value == pytest.approx(truncated(*arguments))
    np.testing.assert_allclose(*reference.directional_check(truncated, arguments, gradients, rng), rtol=1e-5)


def test_the_plain_iteration_contracts_and_warm_starts_save_passes():
    x, y, _, _ = hard_pair("shifted", 60, 2)
    plain, quick = (ss.sinkhorn(x, y, reg=0.1, method=method) for method in ("plain", "lbfgs"))
    assert plain.value == pytest.approx(quick.value, rel=1e-5)
    assert (np.diff(plain.hilbert_distances) < 0).all()
    assert len(quick.errors) == quick.iterations < plain.iterations / 2
    assert ss.sinkhorn(x, y, reg=0.1, init=quick).iterations == 1


@pytest.mark.parametrize("rho", [None, 0.01])
def test_a_bad_warm_start_does_no_harm(rho):
    x, y, _, _ = hard_pair("gaussian", 50, 2)
    cold = ss.sinkhorn(x, y, reg=0.01, rho=rho)
    for init in (ss.sinkhorn(x, y + 9), np.full(50, 10.0), np.full(50, 1e20), 1e20 * y[:, 0]):
        assert ss.sinkhorn(x, y, reg=0.01, rho=rho, init=init).value == pytest.approx(cold.value, rel=1e-4)


def test_unbalanced_transport_with_heavy_tails():
    x, y = np.exp(2 * np.random.default_rng(1).normal(size=(2, 200, 1)))
    mean = reference.cost_matrix(x, y).mean()
    values = [ss.sinkhorn(*pair, reg=1e-3 * mean, rho=mean, max_iter=1000).value for pair in ((x, y), (y, x))]
    assert values[0] == pytest.approx(values[1], rel=1e-4)


def test_huge_costs_forbid_pairs_or_fail_loudly():
    cost = reference.cost_matrix(*hard_pair("gaussian", 50, 2)[:2])
    forbidden = np.outer(np.arange(50) < 10, np.arange(50) < 10)
    values = [ss.sinkhorn_from_cost(np.where(forbidden, big, cost), reg=0.1).value for big in (1e3, 1e30)]
    assert values[0] == pytest.approx(values[1], rel=1e-5)
    cost[0] += 1e18
    with pytest.raises(ss.ConvergenceError):
        ss.sinkhorn_from_cost(cost, reg=0.1, max_iter=200)


def test_failure_carries_the_partial_result():
    x, y, _, _ = hard_pair("shifted", 60, 2)
    with pytest.raises(ss.ConvergenceError, match="raise reg, max_iter or tol") as failure:
        ss.sinkhorn(x, y, reg=1e-3, max_iter=10)
    assert failure.value.partial.errors[-1] > 1e-4
    assert np.isnan(jax.jit(lambda x, y: ss.sinkhorn(x, y, reg=1e-3, max_iter=10).value)(x, y))


def test_batches_and_compilers(rng):
    x, y = rng.normal(size=(2, 3, 20, 2)).astype(np.float32)

    def loss(x, y):
        return ss.sinkhorn(x, y).value + ss.sinkhorn_divergence(x, y) + ss.mmd(x, y)

    expected = [loss(*item) for item in zip(x, y, strict=True)]
    compiled = torch.compile(loss, fullgraph=True, backend="aot_eager")
    for found in (
        loss(x, y),
        jax.jit(jax.vmap(loss))(x, y),
        compiled(torch.tensor(x).requires_grad_(), torch.tensor(y)).detach(),
    ):
        np.testing.assert_allclose(found, expected, rtol=1e-5)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ss.sinkhorn([np.nan], [0.0]), "x contains NaN"),
        (lambda: ss.sinkhorn([0.0], [0.0], rho=0), "rho must be"),
        (lambda: ss.sinkhorn([0.0], [0.0], init=[1.0, 2.0]), "init must be"),
        (lambda: ss.sinkhorn([0.0], [0.0]).apply([1.0, 2.0]), "values has shape"),
        (lambda: ss.sinkhorn_from_cost([[0, np.inf]], reg=1), "cost contains infinity"),
        (lambda: ss.sinkhorn_from_cost([[0, 1]], [1, 1], reg=1), "x_weights must have one entry"),
        (lambda: ss.sinkhorn_from_cost([[0]], reg=1).map(), "map needs point clouds"),
        (
            lambda: ss.sinkhorn_divergence([0.0], [1.0], y_weights=[-1], iterations=2),
            "y_weights must not be negative",
        ),
        (lambda: ss.mmd([0.0], [1.0], kernel="energy", bandwidth=1), "bandwidth must be None"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(ValueError, match=message):
        call()


@pytest.mark.parametrize("rho", [None, 1.0])
def test_few_sources_against_many_targets(rho, rng):
    x, y = rng.normal(size=(6, 2)), rng.normal(size=(5000, 2))
    found, turned = ss.sinkhorn(x, y, reg=0.05, rho=rho), ss.sinkhorn(y, x, reg=0.05, rho=rho, tol=1e-7)
    assert found.value == pytest.approx(turned.value, rel=1e-5)
    assert abs(found.plan() - turned.plan().T).sum() < 1e-3
    with pytest.raises(ss.ConvergenceError):
        ss.sinkhorn(x, y, reg=0.05, rho=rho, max_iter=2)


def test_padding_with_empty_columns_changes_nothing(kernels, rng):
    x, y = rng.normal(size=(40, 3)), rng.normal(size=(50, 3))
    padded = (np.pad(z, [(0, 0), (0, 300)]) for z in (x, y))
    narrow, wide = (
        kernels.value_and_gradients(lambda x, y: ss.sinkhorn_divergence(x, y, reg=0.5, tol=1e-7), *pair)
        for pair in ((x, y), padded)
    )
    assert wide[0] == pytest.approx(narrow[0])
    np.testing.assert_allclose(np.vstack(wide[1])[:, :3], np.vstack(narrow[1]), atol=1e-6)
