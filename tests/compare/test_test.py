"""Level and power. `benchmarks/power.py` measures both closely."""

import itertools

import numpy as np
import pytest
from alternatives import ALTERNATIVES, NULLS
from scipy import stats

import smoothslice as ss
from smoothslice.compare.calibration import Calibration, Family
from smoothslice.kernels.cpu.counts import count_statistics

pytest.importorskip("duckdb")
RUNS = 60


def assert_level(p_values):
    for level in (0.1, 0.5):
        assert (np.array(p_values) <= level).sum() <= stats.binom.ppf(0.999, len(p_values), level)


@pytest.mark.parametrize("null", NULLS)
def test_the_level_holds(null, rng):
    assert_level(
        [ss.compare(*NULLS[null](rng), permutations=39, directions=2, rng=k).p_value for k in range(RUNS)]
    )


@pytest.mark.parametrize("null", ["ties and gaps", "200 categories", "8 rows against 3,000"])
def test_the_level_holds_against_a_sketch(null, rng):
    pairs = (NULLS[null](rng) for _ in range(RUNS // 2))
    assert_level(
        [ss.compare(ss.sketch_table(b, directions=8), a, permutations=39, rng=rng).p_value for a, b in pairs]
    )


def test_the_level_holds_against_a_release(rng):
    pytest.importorskip("opendp")
    like = ss.release_table(
        NULLS["ties and gaps"](rng)[0],
        public=NULLS["ties and gaps"](rng)[0],
        epsilon=1,
        delta=1e-6,
        directions=4,
    )
    pairs = (NULLS["ties and gaps"](rng) for _ in range(RUNS // 2))
    releases = ((ss.release_table(a, like=like, epsilon=1, delta=1e-6), b) for a, b in pairs)
    found = np.array([ss.compare(a, b, permutations=39, rng=rng).p_value for a, b in releases])
    assert (found <= 0.1).sum() <= 14  # the noise takes no seed, so chance must stay below one in a million


@pytest.mark.parametrize(
    ("alternative", "family"),
    list(
        zip(
            ALTERNATIVES,
            ["means", "columns", "components", "columns", "components", "pairs", "components", "columns"],
            strict=True,
        )
    ),
)
def test_each_kind_of_change_is_found_by_its_family(alternative, family, rng):
    result = ss.compare(*ALTERNATIVES[alternative](rng, 1500), permutations=199, directions=2)
    assert result.evidence[family] <= 0.01
    changed = [column.name for column in result.columns if column.p_value <= 0.01]
    if family == "columns":
        assert changed == ["column 1"]
    if family == "pairs":
        assert (changed, [pair.names for pair in result.pairs]) == ([], [("column 1", "column 2")])
        assert result.pairs[0].correlations == pytest.approx((0, 0.5), abs=0.08)


def test_a_pattern_that_no_column_or_correlation_shows(rng):
    x, y = rng.uniform(0, 4, (2, 4000, 2))
    result = ss.compare(x[:2000], y[np.floor(y).sum(axis=1) % 2 == 0])
    assert result.evidence["slices"] == 0.001


def test_a_stray_value_hides_nothing(rng):
    x, y = rng.normal(size=(2, 500, 3))
    y[:, 0] += 0.5
    clean = ss.compare(x, y)
    x[0, 0], y[0, 1] = 9999, np.inf
    result = ss.compare(x, y)
    assert [column.p_value <= 0.05 for column in result.columns] == [True, False, False]
    assert result.columns[0].distance == pytest.approx(clean.columns[0].distance, rel=0.25)
    assert "reaches 9999" in " ".join(result.notes)


def test_one_pair_among_many_columns(rng):
    x, y = rng.normal(size=(2, 700, 420))
    for rows, sign in ((x, 1), (y, -1)):
        rows[:, 7] = sign * 0.8 * rows[:, 300] + 0.6 * rows[:, 7]
    assert ss.compare(x, y, permutations=99).pairs[0].names == ("column 8", "column 301")


def test_calibration_is_exact_over_every_relabelling(rng):
    values = rng.exponential(size=(3, 40)).round(1)  # with ties

    def p_value(k):
        families = {str(j): Family(np.roll(row, -k), 0.1 + j) for j, row in enumerate(values)}
        return Calibration(families).p_value

    assert (np.sort([p_value(k) for k in range(40)]) >= np.arange(1, 41) / 40).all()


def test_deviances_are_those_of_scipy():
    totals, inside = np.array([30.0, 70.0]), [8, 20, 13]
    counts = np.array([[k, 40 - k] for k in inside] + [[12, 28]] * 50, float).T.copy()
    found = count_statistics(counts, totals, 40.0, np.array([[0, np.inf], [np.inf, np.inf]]))[0]
    for k, own in zip(inside, found, strict=False):
        table = [[k, 40 - k], [30 - k, 30 + k]]
        assert own == pytest.approx(stats.chi2_contingency(table, False, "log-likelihood").statistic)


@pytest.mark.parametrize(
    ("a", "b"), list(itertools.combinations_with_replacement([[1.0], [2.0, 2.0], [np.nan], ["u", "v"]], 2))
)
def test_tiny_tables_show_nothing(a, b):
    result = ss.compare({"x": a, "y": a}, {"x": b, "y": b})
    assert not result.different
    assert result.detectable_shift is None
    assert np.isfinite(result.distance)
    assert "nan" not in result.to_html()
