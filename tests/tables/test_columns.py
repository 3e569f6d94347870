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


@pytest.mark.parametrize(
    ("name", "column"),
    [
        ("weight", lambda values: [f"{value:.2f} kg" for value in values]),
        ("opens", lambda values: [f"{int(value) // 4}:{int(value * 97) % 60:02}:07" for value in values]),
        ("date_of_birth", lambda values: np.datetime64("1900-01-01") + (365 * values).astype(int)),
        ("lifetime_value", lambda values: (1e6 * values).astype(int)),
        ("email", lambda values: [f"u{value}@example.org" if value < 50 else None for value in values]),
        ("band", lambda values: pytest.importorskip("pandas").cut(values, [0, 50, 99])),
    ],
)
def test_real_changes_are_not_left_out(rng, name, column):
    a, b = ({name: column(rng.normal(mean, 2, 200)), "x": rng.random(200)} for mean in (30, 70))
    assert [found.name for found in compare(a, b).columns if found.p_value < 0.01] == [name]


@pytest.mark.parametrize(
    ("name", "column"),
    [
        ("timestamp", lambda rng, k: 1.7e9 + 1e6 * (k + rng.random(200))),
        (
            "created",
            lambda rng, k: np.datetime64("2024-01-01") + np.append(rng.integers(30, size=199) + 31 * k, 9),
        ),
        ("invoice", lambda rng, k: 10**7 * k + np.cumsum(rng.integers(1, 999, 200))),
        ("order_id", lambda rng, k: np.repeat(np.arange(50) + 50 * k, 4)),
        ("export_month", lambda rng, k: [f"2024-0{k + 1}"] * 200),
    ],
)
def test_marks_of_a_file_raise_no_alarm(rng, name, column):
    assert kinds(compare(*({name: column(rng, k), "x": rng.random(200)} for k in range(2)))) == {
        "x": "number"
    }


@pytest.mark.parametrize(
    ("a", "b"),
    [
        ([True, False, False], [1, 0, 0]),
        (["Yes", "No", None], ["t", "f", None]),
        (["caf\u00e9", "x"], ["cafe\u0301", "x"]),
        (np.float32([0.1]), [0.1]),
        ([0.1 + 0.2], [0.3]),
        (["24/09/50", "25/09/20"], np.array(["1950-09-24", "2020-09-25"], "datetime64[D]")),
    ],
)
def test_one_thing_written_in_two_ways(a, b):
    result = compare({"x": np.tile(a, 50)}, {"x": np.tile(b, 50)})
    assert (result.p_value, result.distance) == (1, pytest.approx(0, abs=1e-4))


def test_declared_codes_keep_their_spelling():
    a, b = ({"v": ["1.1"] * n + ["1.10"] * (100 - n)} for n in (10, 90))
    assert compare(a, b, categorical="v").different
    assert ss.compare(ss.sketch_table(a, categorical="v"), b).different


def test_numbers_near_the_largest_float(rng, tmp_path):
    values = rng.uniform(1, 2, 50)
    huge = 1e308 + 1e306 * values
    assert not compare(huge, huge).different
    ss.sketch_table(huge).save(tmp_path / "sketch")
    assert ss.load(tmp_path / "sketch").sketch.count == 50


def test_other_units_are_pointed_out(rng):
    a, b = (rng.normal(mean, 2, 2000) for mean in (12, 14))
    kilograms, heavier, pounds = (
        [f"{x:.1f} {unit}" for x in own] for own, unit in ((a, "kg"), (b, "kg"), (b, "lb"))
    )
    expected = ss.compare({"w": a}, {"w": b}).distance
    stray = ss.compare({"w": kilograms}, {"w": ["12500 g", *heavier[1:]]})
    assert stray.columns[0].distance == pytest.approx(expected, rel=0.02)
    assert "12500 g" in str(stray)
    assert ss.compare({"w": kilograms}, {"w": b}).distance == pytest.approx(expected, rel=0.02)
    assert "several units" in str(ss.compare({"w": kilograms}, {"w": pounds}).problems)
    seats = [f"{row}{seat}" for row in range(10) for seat in "ABCDEF"] * 20
    assert ss.compare({"seat": seats}, {"seat": seats}).columns[0].kind == "category"
