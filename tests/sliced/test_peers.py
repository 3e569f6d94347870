"""Agreement with other libraries at sigma = 0."""

import numpy as np
import pytest
from samples import hard_pair
from scipy import stats

import smoothslice as ss

DIRECTIONS = ss.random_directions(5, 3, rng=0)


@pytest.mark.parametrize("p", [1, 2, 3.5])
@pytest.mark.parametrize("kind", ["gaussian", "unequal", "weighted", "ties", "heavy"])
def test_pot(kind, p):
    ot = pytest.importorskip("ot")
    x, y, a, b = hard_pair(kind, 300, 3)
    unit = [None if w is None else w / w.sum() for w in (a, b)]
    expected = ot.sliced_wasserstein_distance(x, y, *unit, p=p, projections=DIRECTIONS.T)
    found = ss.sliced_wasserstein(
        x, y, x_weights=a, y_weights=b, p=p, directions=DIRECTIONS, reduction="root"
    )
    assert found == pytest.approx(expected, rel=1e-9)


def test_scipy():
    x, y, a, b = hard_pair("weighted", 300)
    expected = stats.wasserstein_distance(x[:, 0], y[:, 0], a, b)
    assert ss.sliced_wasserstein(x[:, 0], y[:, 0], x_weights=a, y_weights=b, p=1) == pytest.approx(
        expected, rel=1e-9
    )


@pytest.mark.parametrize(
    ("divergence", "options", "theirs"),
    [
        (ss.sliced_mmd, {"bandwidth": 0.8}, {"loss": "gaussian", "blur": 0.8}),
        (ss.sliced_sinkhorn, {"reg": 2.0}, {"loss": "sinkhorn", "blur": 1.0, "scaling": 0.999}),
    ],
)
def test_geomloss(divergence, options, theirs):
    geomloss, torch = pytest.importorskip("geomloss"), pytest.importorskip("torch")
    x, y, _, _ = hard_pair("shifted", 30, 3)
    slices = [torch.tensor(DIRECTIONS @ z.T)[:, :, None] for z in (x, y)]
    expected = 2 * geomloss.SamplesLoss(backend="tensorized", **theirs)(*slices).numpy()
    np.testing.assert_allclose(
        divergence(x, y, directions=DIRECTIONS, reduction="none", **options), expected, rtol=1e-4
    )
