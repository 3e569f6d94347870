import numpy as np
import pytest

import smoothslice as ss

pytest.importorskip("duckdb")


def compare(a, b, **options):
    return ss.compare(a, b, permutations=199, directions=16, **options)


def kinds(result):
    return {column.name: column.kind for column in result.columns}


def export(rng, first_id, day, size=300):
    words = np.array(["the", "parcel", "came", "late", "and", "was", "wet", "again", "thanks"])
    return {
        "": np.arange(size),
        "customer_id": first_id + rng.choice(10**6, size, replace=False),
        "token": [f"{k:x}-k" for k in rng.integers(2**60, size=size)],
        "comment": [" ".join(rng.choice(words, 7)) for _ in range(size)],
        "exported": [f"2024-03-{day} 08:00:00"] * size,
        "created_at": 1_700_000_000 + day * 86400 + rng.integers(80_000, size=size),
        "tags": [[1, 2]] * size,
        "born": np.datetime64("1960-01-01") + rng.integers(15_000, size=size),
        "income": rng.integers(10**4, 10**7, size),
        "body mass index": rng.integers(18, 35, size),
    }


def test_what_marks_rows_and_files_is_left_out_and_named(rng):
    a, b = export(rng, 0, 10), export(rng, 10**7, 20)
    result = compare(a, b)
    assert kinds(result) == {"born": "date", "income": "number", "body mass index": "number"}
    assert not result.different
    for name in ("column 1", "customer_id", "token", "comment", "exported", "created_at", "tags"):
        assert repr(name) in " ".join(result.notes)
    kept = compare(a, b, keep=["Exported"], ignore="born")
    assert kept.columns[0][::3] == ("exported", "date")
    assert "born" not in kinds(kept)


def test_a_stray_word_is_named_and_the_column_stays_numeric(rng):
    a, b = rng.integers(5, size=(2, 200)).tolist()
    result = compare({"x": [*a, "oops"]}, {"x": b})
    assert kinds(result) == {"x": "number"}
    assert "'oops' in 1 cell" in result.notes[0]


def test_codes_with_words_are_categories_and_the_output_says_so(rng):
    result = compare(*({"doors": rng.choice(["2", "3", "5more"], 99)} for _ in "ab"))
    assert kinds(result) == {"doors": "category"}
    assert "'5more'" in result.notes[0]


def test_numbers_can_be_declared_codes(rng):
    assert kinds(compare(*rng.integers(4, size=(2, 50)), categorical=[1])) == {"column 1": "category"}


@pytest.mark.parametrize(
    ("change", "problem"),
    [
        (lambda t: t | {"size": t["size"] * 1000}, "1,000 times as large in b"),
        (lambda t: t | {"kind": np.char.upper(t["kind"])}, "same labels, spelled differently"),
        (lambda t: t | {"size": t["kind"]}, "holds text in b, but numbers in a"),
        (lambda t: t | {"size": t["size"] * np.nan}, "is empty in b"),
        (lambda t: {"size": t["size"]}, "only a has 'kind'"),
    ],
)
def test_schema_problems_come_first(rng, change, problem):
    a, b = ({"size": rng.normal(50, 5, 300), "kind": rng.choice(["cat", "dog"], 300)} for _ in "ab")
    result = compare(a, change(b))
    assert problem in result.problems[0]
    assert str(result).startswith("Check first")


def test_too_many_categories_are_refused():
    table = {"code": np.tile([f"c{k}" for k in range(100_001)], 2)}
    with pytest.raises(ss.TooLargeError, match="100,000 categories"):
        ss.compare(table, table)


def test_options_name_real_columns():
    with pytest.raises(ValueError, match="--ignore names 'z', but the columns are 'x'"):
        compare({"x": [1, 2]}, {"x": [3]}, ignore=["z"])
