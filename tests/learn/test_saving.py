from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from torch import nn

import smoothslice as ss
from smoothslice.learn import DomainAdapter

X = np.array([[-2.0], [-1.0], [1.0], [2.0]])


@pytest.mark.parametrize(
    "classes",
    [
        np.array(["=no", "sí"]),
        np.array([False, True]),
        np.array([-7, 2**60]),
        np.array([0.5, 1.5], np.float32),
        np.array([b"a", b"\xff"]),
        np.array(["2020-01-01", "2021-01-01"], "datetime64[ns]"),
        pd.Categorical(["low", "top"]),
    ],
    ids=lambda classes: str(classes.dtype),
)
def test_any_labels_come_back_as_they_went_in(classes, tmp_path):
    labels = classes[[0, 0, 1, 1]]
    adapter = DomainAdapter(None, steps=20, rng=0).fit(X, labels)
    adapter.save(tmp_path / "model")
    loaded = DomainAdapter.load(tmp_path / "model")
    np.testing.assert_array_equal(loaded.predict(X), np.asarray(labels), strict=True)
    np.testing.assert_array_equal(loaded.predict_proba(X), adapter.predict_proba(X))
    assert loaded.get_params() == adapter.get_params()


def test_the_users_encoder_must_be_given_again(tmp_path):
    def encoder(width):
        return nn.Sequential(nn.Linear(1, width), nn.BatchNorm1d(width))

    adapter = DomainAdapter(encoder=encoder(3), steps=3).fit(X, [0, 0, 1, 1], X)
    adapter.save(path := tmp_path / "model")
    np.testing.assert_array_equal(
        DomainAdapter.load(path, encoder=encoder(3)).transform(X), adapter.transform(X)
    )
    with pytest.raises(ValueError, match="your own encoder"):
        DomainAdapter.load(path)
    with pytest.raises(ValueError, match="do not fit the networks"):
        DomainAdapter.load(path, encoder=encoder(4))


def test_a_model_of_format_1_still_opens():
    adapter = DomainAdapter.load(Path(__file__).with_name("format-1.model"))
    assert adapter.predict(pd.DataFrame({"height": [-2.0, 2.0]})).tolist() == ["low", "high"]
    assert 0.9 < adapter.privacy_.epsilon <= 1


def test_other_files_are_refused(tmp_path):
    ss.sketch(X, sigma=1.0).save(tmp_path / "sketch")
    (tmp_path / "cut").write_bytes(Path(__file__).with_name("format-1.model").read_bytes()[:-9])
    (tmp_path / "notes").write_text("my notes")
    for name, message in (("sketch", "holds a sketch"), ("cut", "truncated"), ("notes", "not a file that")):
        before = (tmp_path / name).read_bytes()
        with pytest.raises(ValueError, match=message):
            DomainAdapter.load(tmp_path / name)
        with pytest.raises(ValueError, match=message):
            DomainAdapter(steps=1).fit(X, [0, 0, 1, 1], X, checkpoint=tmp_path / name)
        assert (tmp_path / name).read_bytes() == before


def test_a_resumed_run_ends_where_an_unbroken_one_does(domains, interrupting, tmp_path):
    def fit(augment, data=domains[:3], **keywords):
        return DomainAdapter(steps=110, batch_size=16, augment=augment, rng=0).fit(*data, **keywords)

    with pytest.raises(KeyboardInterrupt):
        fit(interrupting(after=104), checkpoint=tmp_path / "run")
    resumed, unbroken = fit(counter := interrupting(), checkpoint=tmp_path / "run"), fit(interrupting())
    assert counter.steps == 10
    assert resumed.losses_ == unbroken.losses_
    np.testing.assert_array_equal(*(model.predict_proba(domains.x_target) for model in (resumed, unbroken)))
    with pytest.raises(ValueError, match="a run with another data"):
        fit(interrupting(), (*domains[:2], domains.x_target + 1), checkpoint=tmp_path / "run")
