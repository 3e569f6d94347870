import numpy as np
import pandas as pd
import pytest
import sklearn
import torch
from sklearn.datasets import load_digits
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from torch import nn

import smoothslice as ss
from smoothslice.learn import DivergenceLoss, DomainAdapter, release_settings

QUICK = {"steps": 120, "batch_size": 64, "learning_rate": 3e-3, "rng": 0}


@pytest.fixture(scope="module")
def source_only(domains):
    return DomainAdapter(None, **QUICK).fit(*domains[:2]).score(*domains[2:])


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"divergence": "mmd"},
        {"divergence": "sinkhorn", "steps": 70},
        {"sigma": 0},
        {"smoothing": "sampled"},
        {"match": "features"},
        {"match": "labels"},
        {"divergence": DivergenceLoss(ss.mmd, kernel="energy")},
    ],
    ids=str,
)
def test_adapting_beats_the_source_alone(domains, source_only, settings):
    assert DomainAdapter(**QUICK | settings).fit(*domains[:3]).score(*domains[2:]) > source_only + 0.15


def test_it_adapts_to_a_release_at_no_further_cost(domains, source_only):
    published = ss.privacy.release(domains.x_target, epsilon=3, delta=1e-5, **release_settings(*domains[:2]))
    adapter = DomainAdapter(**QUICK).fit(*domains[:2], published)
    assert adapter.score(*domains[2:]) > source_only + 0.15
    assert adapter.privacy_ == published.guarantee


def test_a_sketch_serves_too_but_is_not_private(domains, source_only):
    adapter = DomainAdapter(**QUICK).fit(
        *domains[:2], ss.sketch(domains.x_target, sigma=0.5, directions=8, rng=0)
    )
    assert adapter.score(*domains[2:]) > source_only + 0.15
    assert adapter.privacy_ is None


def test_other_class_proportions_do_little_harm(domains):
    x, y = domains[:2]
    kept = (y == 0) | (np.arange(len(y)) % 8 == 0)
    adapters = (DomainAdapter(reweight=reweight, batch_size=64, rng=0) for reweight in (True, False))
    reweighted, forced = (adapter.fit(x, y, x[kept]).score(x[kept], y[kept]) for adapter in adapters)
    assert reweighted > max(0.99, forced)


def test_images_adapt():
    images, labels = (part[load_digits().target < 4] for part in (load_digits().images, load_digits().target))
    fogged = 0.5 * images[1::2] + np.linspace(0, 16, 8)
    scores = [
        DomainAdapter(name, **QUICK).fit(images[::2], labels[::2], fogged).score(fogged, labels[1::2])
        for name in (None, "wasserstein")
    ]
    assert scores[1] > scores[0] + 0.1


def test_office_amazon_to_webcam_gains(data_folder):
    with np.load(data_folder / "office31.npz") as file:
        x, y, target, truth = (file[name] for name in ("x_amazon", "y_amazon", "x_webcam", "y_webcam"))
    scores = [
        DomainAdapter(name, **QUICK).fit(x, y, target).score(target, truth) for name in (None, "wasserstein")
    ]
    assert scores[1] > scores[0] + 0.04


def test_channels_may_come_first_or_last(rng):
    images, labels = rng.integers(256, size=(20, 3, 9, 7), dtype=np.uint8), np.arange(20) % 2
    found = [
        DomainAdapter(steps=3, rng=0).fit(x, labels, x).predict_proba(x)
        for x in (images, np.moveaxis(images, 1, 3))
    ]
    np.testing.assert_allclose(*found, atol=1e-5)


def test_a_seed_repeats_and_no_global_state_changes(domains):
    state, threads = torch.get_rng_state(), torch.get_num_threads()
    first, again, other = (DomainAdapter(steps=8, rng=seed).fit(*domains[:3]).losses_ for seed in (1, 1, 2))
    assert first == again != other
    assert torch.equal(state, torch.get_rng_state())
    assert threads == torch.get_num_threads()


def test_it_is_a_scikit_learn_estimator(domains):
    adapter = sklearn.clone(DomainAdapter(steps=8, sigma=1.0, rng=0))
    with pytest.raises(NotFittedError):
        adapter.predict(domains.x_target)
    scaler = StandardScaler().fit(domains.x_source)
    x, target = scaler.transform(domains.x_source), scaler.transform(domains.x_target)
    chances = sklearn.clone(adapter).fit(x, domains.y_source, target).predict_proba(target)
    with sklearn.config_context(enable_metadata_routing=True):
        pipeline = Pipeline([("scale", StandardScaler()), ("adapt", adapter)], transform_input=["x_target"])
        pipeline.fit(*domains[:2], x_target=domains.x_target)
        np.testing.assert_array_equal(pipeline.predict_proba(domains.x_target), chances)
    np.testing.assert_allclose(chances.sum(axis=1), 1)
    assert adapter.transform(target).shape == (600, len(adapter.get_feature_names_out()))


def test_columns_match_by_name_and_their_units_do_not_matter(domains):
    source, target = (pd.DataFrame(x, columns=list("abcd")) for x in (domains.x_source, domains.x_target))
    plain = DomainAdapter(steps=8, rng=0).fit(*domains[:3]).predict_proba(domains.x_target)
    source, target = (frame.assign(a=1e9 + frame.a, b=1e-9 * frame.b) for frame in (source, target))
    adapter = DomainAdapter(steps=8, rng=0).fit(source, domains.y_source, target[list("dcba")])
    np.testing.assert_allclose(adapter.predict_proba(target[list("badc")]), plain, atol=1e-4)


def test_the_users_networks_are_copied(domains):
    encoder, classifier = nn.Sequential(nn.Linear(4, 8), nn.BatchNorm1d(8)).double(), nn.Linear(8, 3).double()
    before = encoder[0].weight.clone()
    adapter = DomainAdapter(encoder=encoder, classifier=classifier, steps=8).fit(*domains[:3])
    assert torch.equal(encoder[0].weight, before)
    assert not torch.equal(adapter.model_.encoder[0].weight, before)
    assert adapter.transform(torch.tensor(domains.x_target)).shape == (600, 8)


def test_a_long_run_shows_progress(domains, capsys, monkeypatch):
    monkeypatch.setattr("smoothslice.progress._QUIET_SECONDS", 0)
    monkeypatch.setattr("smoothslice.progress._LOG_SECONDS", 0)
    for shown in (True, False):
        DomainAdapter(steps=4, progress=shown).fit(*domains[:3])
        assert ("Training, loss" in capsys.readouterr().err) == shown


X, Y = np.arange(12.0).reshape(6, 2), list("ababab")


@pytest.mark.parametrize(
    ("settings", "data", "message"),
    [
        ({}, (X, None, X), "y_source is missing"),
        ({}, (X, [*"abab", float("nan"), None], X), "2 missing labels, the first in row 4"),
        ({}, (X, pd.array([1, 2, 1, 2, 1, None]), X), "1 missing labels"),
        ({}, (X, list("aaaaaa"), X), "single class, 'a'"),
        ({}, (X, Y[:5], X), "one label for each of 6 rows"),
        ({}, (X, Y), "x_target is missing"),
        ({}, (X, Y, X[:0]), "x_target is empty"),
        ({}, (X, Y, X[:, :1]), r"differ in features: rows are \(1,\) and \(2,\)"),
        ({}, (pd.DataFrame(X, columns=["p", "q"]), Y, pd.DataFrame(X, columns=["p", "r"])), r"lacks \['q'\]"),
        ({}, (X, Y, np.where(X == 7, np.nan, X)), "x_target has NaN.* row 3, column 1"),
        ({}, (np.zeros((6, 200, 200)), Y, X), "your own encoder"),
        ({"encoder": nn.Linear(3, 3)}, (X, Y, X), "cannot map rows of shape"),
        ({"classifier": nn.Linear(64, 3)}, (X, Y, X), "must give 2 scores"),
        ({"divergence": "kl"}, (X, Y, X), "divergence must be one of"),
        ({"device": "abacus"}, (X, Y, X), "device 'abacus' cannot be used"),
    ],
)
def test_bad_input_names_its_cause(settings, data, message):
    with pytest.raises(ValueError, match=message):
        DomainAdapter(steps=2, **settings).fit(*data)


def test_a_nan_loss_stops_and_keeps_the_earlier_model():
    adapter = DomainAdapter(steps=5, rng=0).fit(X, Y, X)
    before = adapter.predict_proba(X)
    with pytest.raises(ss.ConvergenceError, match=r"at step \d, .* became NaN.* Lower learning_rate"):
        adapter.set_params(learning_rate=1e30).fit(X, Y, X)
    np.testing.assert_array_equal(adapter.predict_proba(X), before)
