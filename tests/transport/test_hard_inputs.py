"""Tiny inputs that break other libraries. The answers come from closed forms or 60-digit Newton solves."""

import numpy as np
import pytest
import torch

import smoothslice as ss

X, Y = np.array([[0.0, 0], [1, 0], [0, 2]]), np.array([[1.0, 1], [2, 0]])
A, B = np.array([0.5, 0.25, 0.25]), np.array([0.375, 0.625])
UNEVEN = {"x_weights": [0.5, 0.5], "y_weights": [0.4375, 0.5625]}


def close(expected):
    return pytest.approx(np.array(expected), rel=1e-6, abs=1e-7)


@pytest.mark.parametrize(
    ("x", "y", "options", "value", "cost", "divergence"),
    [
        (
            X,
            Y,
            {"reg": 1, "x_weights": A, "y_weights": B},
            2.856013403798925,
            2.5731305858556035,
            2.1833881443269583,
        ),
        (
            X,
            Y,
            {"reg": 1, "x_weights": [0.5, 0, 0.5], "y_weights": B},
            4.106470972834211,
            3.834870488325782,
            3.499506218638875,
        ),
        ([0.0, 1], [3.0, 5], {"reg": 0.01}, 12.5 + 0.01 * np.log(2), 12.5, 12.5),
        ([0.0, 1], [0.0, 1], {"reg": 0.005, **UNEVEN}, 0.0649846456332412, 0.0625, 0.06153849216365019),
        ([0.0, 10], [0.0, 10], {"reg": 0.001, **UNEVEN}, 6.250496929126649, 6.25, None),
        ([[2.0, -1]] * 2, [[2.0, -1]] * 2, {"reg": 0.005}, 0, 0, 0),
        ([[2.0, -1]] * 2, [[2.0, -1]] * 3, {}, 0, 0, 0),
        (
            [0.0, 1],
            [2.0, 4],
            {"reg": 1, "x_weights": [1, 1], "y_weights": [2, 2]},
            7.066219169516973,
            None,
            None,
        ),
        ([0, 1], [0.5, 2], {"reg": 1}, 1.116733902577193, None, None),
        (np.float32(X), np.float32(Y), {"reg": 1}, None, 2.0934391859275303, None),
        (np.float32([10000, 10001]), np.float32([10000.5, 10001.5]), {"reg": 0.5}, None, None, 0.25),
        (np.float16([0, 300]), np.float16([1, 301]), {"reg": 1}, None, None, 1),
        (
            [0.0, 1],
            [0.5, 2],
            {"reg": 1, "rho": 1, "x_weights": [0.25, 0.75], "y_weights": [0.625, 0.375]},
            0.5279131434295543,
            None,
            0.13733905240792912,
        ),
    ],
)
def test_values(library, x, y, options, value, cost, divergence):
    x, y = library.array(x), library.array(y)
    options = {name: library.array(given) if "weights" in name else given for name, given in options.items()}
    transport = ss.sinkhorn(x, y, **options)
    found = transport.value, transport.transport_cost, ss.sinkhorn_divergence(x, y, **options)
    for ours, expected in zip(found, (value, cost, divergence), strict=True):
        assert ours.dtype == y.dtype
        assert expected is None or float(ours) == close(expected)


def test_plans():
    assert ss.sinkhorn([0.0, 1], [0.0, 1], reg=0.005, **UNEVEN).plan() == close([[0.4375, 0.0625], [0, 0.5]])
    first_column = [0.12679776361102346, 0.01098992190191828, 0.23721231448705826]
    assert ss.sinkhorn(X, Y, reg=1, x_weights=A, y_weights=B).plan()[:, 0] == close(first_column)


def test_gradients(autodiff):
    y, a, b = map(autodiff.array, (Y, A, B))

    def gradient(function, argument):
        return autodiff.value_and_gradients(function, argument)[1][0]

    found = gradient(lambda x: ss.sinkhorn(x, y, reg=1, x_weights=a, y_weights=b).value, X)
    assert found == close(
        [
            [-1.746404472778, -0.253595527222],
            [-0.4780201561962, -0.0219798438038],
            [-0.5255753710259, 0.5255753710259],
        ]
    )
    found = gradient(lambda x: ss.sinkhorn_divergence(x, y, reg=1, p=1, x_weights=a, y_weights=b), X)
    assert found == close(
        [
            [-0.3618556026654, -0.0885995294867],
            [-0.2857724097684, -0.0424001456126],
            [-0.1687139508184, 0.1239310886913],
        ]
    )
    found = gradient(
        lambda a: ss.sinkhorn(autodiff.array(X), y, reg=1, x_weights=a, y_weights=b).value, [0.5, 0, 0.5]
    )
    assert found - found.mean() == close([0.04958924717218394, -2.9130284001440856, 2.863439152971902])
    found = gradient(
        lambda x: ss.sinkhorn_divergence(
            x, [0.5, 2], reg=1, rho=1, x_weights=[0.25, 0.75], y_weights=[0.625, 0.375]
        ),
        [0.0, 1],
    )
    assert found == close([-0.0057331326454, -0.1710865775257])


def pixel(shape, place):
    image = np.zeros(shape)
    image[place] = 1
    return image


def test_grids(library):
    a, b = (library.array(pixel((6, 10), place)) for place in ((1, 2), (4, 6)))
    assert float(ss.grid_sinkhorn_divergence(a, b, reg=0.02, spacing=0.1)) == close(0.25)

    def middle(places, **options):
        found = library.numpy(
            ss.grid_barycenter([library.array(pixel((9, 9), place)) for place in places], **options)
        )
        assert found.sum() == close(1)
        return found[4, 4]

    assert middle([(2, 2), (6, 6)], reg=0.05) == pytest.approx(1, abs=1e-3)
    assert middle([(0, 0), (8, 8)], reg=0.002, debias=False) == close(0.9983833820571058)
    ramp = np.array([0.5, 0.25, 0.125, 0.0625, 0.0625])
    found = ss.grid_barycenter(
        library.array([ramp, ramp[::-1]]), weights=[0.25, 0.75], reg=0.05, debias=False
    )
    assert library.numpy(found) == close(
        [
            0.07682405033564253,
            0.12730781199237692,
            0.2403014451786128,
            0.3341218882155548,
            0.22144480427781296,
        ]
    )


def test_unsupported_derivatives_raise(autodiff):
    y = autodiff.array(Y)
    for part in (
        lambda t: t.transport_cost,
        lambda t: t.plan()[0, 0],
        lambda t: t.f[0],
        lambda t: t.map()[0, 0],
    ):
        with pytest.raises(NotImplementedError, match="only `value` is differentiable"):
            autodiff.value_and_gradients(lambda x, part=part: part(ss.sinkhorn(x, y)), X)
    with pytest.raises(NotImplementedError, match="no second derivatives"):
        torch.autograd.functional.hessian(
            lambda x: ss.sinkhorn(x, [0.25, 1.5], reg=1).value, torch.tensor([0.0, 1])
        )
