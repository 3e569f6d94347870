import html.parser
import pickle

import numpy as np
import pytest

import smoothslice as ss

pytest.importorskip("duckdb")


def standardised(x, y):
    pooled = np.vstack([x, y])
    return ((z - pooled.mean(axis=0)) / pooled.std(axis=0) for z in (x, y))


@pytest.mark.parametrize("sigma", [0, 0.5, 2])
@pytest.mark.parametrize("divergence", ["wasserstein", "mmd", "sinkhorn"])
def test_distances_are_the_librarys(divergence, sigma, rng):
    x, y = rng.normal(size=(2, 400, 3))
    y = y * [1, 2, 1] + [1, 0, 0]
    result = ss.compare(x, y, divergence=divergence, sigma=sigma, permutations=19)
    x, y = standardised(x, y)
    direct = getattr(ss, f"sliced_{divergence}")
    expected = direct(x, y, sigma=sigma, directions=300, rng=1, reduction="root")
    assert result.distance == pytest.approx(expected, abs=4 * result.error + 0.01 * expected)
    for column in result.columns[:2]:
        k = int(column.name[-1]) - 1
        assert column.distance == pytest.approx(
            direct(x[:, k], y[:, k], sigma=sigma, reduction="root"), rel=0.02
        )


@pytest.mark.parametrize("dim", [3, 40])
def test_the_error_and_floor_are_those_seen_on_repeating(dim, rng):
    x, y = rng.normal(size=(2, 300, dim))
    y[:, 0] *= 3
    results = [ss.compare(x, y, permutations=19, rng=seed) for seed in range(12)]
    assert np.std([r.distance for r in results]) == pytest.approx(
        np.mean([r.error for r in results]), rel=0.6
    )
    pooled = np.vstack(list(standardised(x, y)))
    splits = [
        ss.sliced_wasserstein(*np.split(rng.permutation(pooled), 2), sigma=0.5, rng=k) for k in range(40)
    ]
    assert np.mean([r.noise_floor for r in results]) == pytest.approx(np.sqrt(np.mean(splits)), rel=0.12)


def test_the_detectable_shift_is_mostly_detected(rng):
    shift = ss.compare(*rng.normal(size=(2, 200, 5))).detectable_shift

    def found(size):
        samples = rng.normal(size=(20, 2, 200, 5))
        return sum(
            ss.compare(x, y + size * np.eye(5)[0], permutations=99, directions=2).different
            for x, y in samples
        )

    assert found(shift) >= 13 > found(shift / 2)


def test_changes_are_described(rng):
    def table(shift):
        return {
            "moved": np.arange(1001) % 101 + 20.0 * shift,
            "wider": np.tile([-1.5, -0.5, 0, 0.5, 1.5], 201)[:1001] * (1 + shift),
            "gaps": np.where(np.arange(1001) < 100 + 300 * shift, np.nan, rng.normal(size=1001)),
            "kind": np.where(np.arange(1001) < 200 + 300 * shift, "new", "old"),
        }

    changes = {column.name: column.change for column in ss.compare(table(0), table(1)).columns}
    assert "median 50 -> 70" in changes["moved"]
    assert "spread 1 -> 2" in changes["wider"]
    assert changes["gaps"] == "missing 10% -> 40%"
    assert changes["kind"] == "'new' 20% -> 50%"


def test_runs_repeat_and_survive_pickling(rng):
    x, y = rng.normal(size=(2, 100, 3))
    result = ss.compare(x, y)
    assert result == ss.compare(x, y) != ss.compare(x, y, rng=1)
    assert pickle.loads(pickle.dumps(result)).to_html() == result.to_html()
    assert "No difference detected" in str(result)
    assert "would probably have been seen" in str(result)


def test_names_stay_text(rng):
    name = "<script>alert(1)</script>\x1b[2J{{ 7 * 7 }}"
    result = ss.compare(
        *({name: rng.choice([f'"><img src={k}>', "b"], 99), "x": rng.random(99)} for k in "ab")
    )
    tags = []
    parser = html.parser.HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.extend([tag, *dict(attributes)])
    parser.feed(result.to_html() + result._repr_html_())
    assert not {"script", "img", "link", "src", "href"} & set(tags)
    assert tags.count("svg") == 8
    assert "{{ 7 * 7 }}" in result.to_html()
    assert "\x1b" not in str(result)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"permutations": 10}, "permutations must be from 19"),
        ({"sigma": -1}, "sigma"),
        ({"divergence": "kl"}, "divergence must be one of"),
        ({"alpha": 0}, "alpha"),
        ({"directions": 10**6}, "directions"),
        ({"colour": 1}, "no option 'colour'"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        ss.compare([1, 2], [3, 4], **options)
