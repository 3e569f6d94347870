import itertools

import numpy as np
import pytest

import smoothslice as ss


@pytest.fixture
def tables(data_folder):
    return data_folder / "tables"


def test_red_wine_against_white(tables):
    red, white = tables / "winequality-red.csv", tables / "winequality-white.csv"
    result = ss.compare(red, white)
    assert (result.different, result.rows) == (True, (1599, 4898))
    assert [column.name for column in result.columns[:3]] == [
        "total sulfur dioxide",
        "volatile acidity",
        "chlorides",
    ]
    assert result.columns[0].change.startswith("median 38 -> 134")


def test_random_halves_do_not_differ(tables, rng):
    rows = np.loadtxt(tables / "winequality-white.csv", delimiter=";", skiprows=1)
    assert sum(ss.compare(*np.split(rng.permutation(rows), 2)).different for _ in range(10)) <= 2


@pytest.mark.parametrize("prepare", [str, ss.sketch_table])
def test_the_adult_files_differ_by_a_full_stop(tables, prepare):
    result = ss.compare(prepare(tables / "adult.data.gz"), tables / "adult.test.gz")
    assert (result.rows, len(result.columns), result.pairs) == ((32561, 16281), 15, [])
    assert [column.name for column in result.columns if column.p_value <= 0.05] == ["column 15"]
    assert "full stop" in result.problems[0]


def test_the_hospitals_compare_with_their_gaps(tables):
    sizes = {"cleveland": 303, "hungarian": 294, "switzerland": 123, "va": 200}
    for a, b in itertools.combinations(sizes, 2):
        result = ss.compare(tables / f"processed.{a}.data", tables / f"processed.{b}.data")
        assert (result.different, result.rows, len(result.columns)) == (True, (sizes[a], sizes[b]), 14)
        assert any("missing" in column.change for column in result.columns)
