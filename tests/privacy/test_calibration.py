import math

import numpy as np
import pytest
from scipy import integrate, stats

import smoothslice as ss
from smoothslice import privacy
from smoothslice.privacy.calibration import delta_at, epsilon_at
from smoothslice.privacy.grid import KAPPA


@pytest.mark.parametrize(
    ("epsilon", "delta", "expected"),
    [(1, 1e-5, 3.7306316348), (0.1, 1e-6, 36.3046904262), (10, 1e-5, 0.4998886197)],
)
def test_noise_multipliers(epsilon, delta, expected):
    found = privacy.noise_multiplier(epsilon, delta)
    assert found == pytest.approx(expected, rel=2e-10)
    assert delta_at(epsilon, 1 / found) <= delta


def test_epsilons():
    assert epsilon_at(1, 1e-5) == pytest.approx(4.3771780957, rel=2e-10)
    assert privacy.projection_epsilon(3, ss.random_directions(50, 50, rng=0), 10, 1e-5) == pytest.approx(
        49.8837124112, rel=2e-10
    )
    assert privacy.projection_epsilon(3, np.eye(2), math.inf, 1e-5) == math.inf


def test_the_papers_setting_is_far_from_private():
    drawn = [ss.random_directions(50, 50, kind="iid", rng=seed) for seed in range(40)]
    assert np.mean([privacy.projection_epsilon(3, u, 10, 1e-5) for u in drawn]) == pytest.approx(134, abs=4)


@pytest.mark.parametrize(("neighbours", "tau"), [("add/remove", 14.01158826), ("replace", 19.81537814)])
def test_the_noise_of_a_sketch(neighbours, tau):
    pytest.importorskip("opendp")
    settings = {"center": 0, "radius": 10, "sigma": 3, "directions": 50, "neighbours": neighbours}
    assert privacy.release(np.zeros((1, 50)), epsilon=1, delta=1e-5, **settings).tau == pytest.approx(
        tau, rel=1e-9
    )


def test_kappa():
    sums = (stats.norm.pdf(np.linspace(0, 1, 1001)[:, None] - np.arange(-12, 13)) ** 2).sum(axis=1)
    assert (sums.max(), 0.2821240) == pytest.approx((KAPPA, KAPPA), rel=2e-7)


@pytest.mark.parametrize(("epsilon", "mu"), [(0.3, 0.2), (2, 1), (9, 2)])
def test_delta_is_the_hockey_stick_divergence(epsilon, mu):
    def excess(t):
        return stats.norm.pdf(t, mu) - math.exp(epsilon) * stats.norm.pdf(t)

    assert delta_at(epsilon, mu) == pytest.approx(
        integrate.quad(excess, epsilon / mu + mu / 2, 30)[0], rel=1e-6
    )


@pytest.mark.parametrize(
    ("epsilon", "delta"), [(0, 1e-5), (math.inf, 1e-5), (math.nan, 1e-5), (1, 0), (1, 1)]
)
def test_meaningless_budgets_are_refused(epsilon, delta):
    with pytest.raises(ValueError, match="must be finite"):
        privacy.noise_multiplier(epsilon, delta)
