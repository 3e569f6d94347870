"""What one row can change, with the noise taken out; and an audit with the real noise."""

import datetime
from unittest import mock

import numpy as np
import pytest

import smoothslice as ss
from smoothslice import privacy
from smoothslice.privacy import noise

pytest.importorskip("opendp")
BUDGET = {"epsilon": 8, "delta": 1e-5}
GRID = {"center": 1, "radius": 2, "sigma": 1.5, "directions": 2, "rng": 0}
SCHEMA = {"x": {"min": 0, "max": 9}, "kind": ["a", "b"], "day": {"min": "2020-01-01", "max": "2021-01-01"}}
ODD_ROWS = [[1, 1], [1e308, -1e308], [np.inf, np.inf], [np.nan, 3], [-np.inf, np.nan], [1e-320, 0], [40, 1]]


def of_array(rows, **options):
    return privacy.release(np.reshape(rows, (-1, 2)), **BUDGET, **GRID, **options)


def of_projections(rows):
    return privacy.release_projections(
        np.reshape(rows, (-1, 2)), **BUDGET, clip_norm=2, directions=[[1, 0], [1, 1], [1, 0]]
    )


def of_table(data):
    return ss.release_table(data, **BUDGET, schema=SCHEMA, directions=2, sigma=4)


def noised(make, data):
    """All that is given to the sampler, in units of its noise; and the result."""
    seen = []
    with mock.patch.object(noise, "add_noise", lambda sums, scale: seen.append(sums.ravel() / scale) or sums):
        made = make(data)
    return np.concatenate(seen), made.guarantee.mu


def moved(make, first, second):
    (a, mu), (b, _) = noised(make, first), noised(make, second)
    return np.linalg.norm(a - b) / mu


def test_no_added_row_moves_the_sums_past_the_sensitivity(rng):
    base = [*rng.normal(size=(30, 2)).tolist(), *ODD_ROWS]
    rows = [*ODD_ROWS, *rng.normal(1, 2, (50, 2)).tolist()]
    ratios = [moved(of_array, base, [row, *base]) for row in rows] + [moved(of_array, [], [[1, 1]])]
    assert 0.999 < max(ratios) <= 1


def test_no_replaced_row_does():
    pairs = [([a, [0, 0]], [b, [0, 0]]) for a in [*ODD_ROWS, [-40, -11]] for b in [*ODD_ROWS, [40, 11]]]
    assert 0.98 < max(moved(lambda rows: of_array(rows, neighbours="replace"), *pair) for pair in pairs) <= 1
    assert 0.98 < max(moved(of_projections, *pair) for pair in pairs) <= 1


LINES = [
    b"4.5;a;2020-07-01",
    b"7,25;b;25/03/2020",  # would show a decimal comma, and the day first
    b"secret;secret;secret",
    b"1e999;;9999-99-99",
    b"1;a",
    b"1;a;2020-01-01;4;5",
    b"x;kind;day",
    b"1,2,3,4,5,6,7,8",
    b"1;\xff\xfe;2020-01-01",
    b'2;"two\nlines";2020-01-01',
    b'3;a;"2020-01-01',
    b"3;" + b"x" * 200_000 + b";2020-01-01",
    b"1;a\r2;a\r3;a",
    b"1;x,kind,day,;2020-01-01",
    b"1;-nan;2020-01-01",
    b"1;a\0;2020-01-01",
]


@pytest.mark.parametrize("line", LINES, ids=lambda line: repr(line[:20]))
@pytest.mark.parametrize("body", [b"", b"1.234;a;01/02/2020\n1,234;b;03/04/2020\n" * 9 + b'1;a;15"\n'])
def test_no_line_changes_how_the_others_are_read(tmp_path, line, body):
    (tmp_path / "a.csv").write_bytes(b"x;kind;day\n" + body)
    (tmp_path / "b.csv").write_bytes(b"x;kind;day\n" + line + b"\n" + body)
    assert moved(of_table, tmp_path / "a.csv", tmp_path / "b.csv") <= 1


@pytest.mark.parametrize("odd", [b"\xe9", "\udce9", 2.5, "word", datetime.date(2020, 1, 1), [1], None])
@pytest.mark.parametrize(
    "usual",
    [b"a", "a", True, 1.234, datetime.datetime(2020, 5, 1, 23), datetime.timedelta(seconds=4), "-nan"],
)
def test_no_object_changes_how_the_others_are_read(odd, usual):
    assert moved(of_table, *(dict.fromkeys(SCHEMA, extra + [usual] * 20) for extra in ([], [odd]))) <= 1


def test_rows_are_never_taken_for_chunks():
    with pytest.raises(ValueError, match="a row or a column"):
        privacy.release(list(np.eye(2)), **BUDGET, **GRID)


@pytest.mark.parametrize(
    ("make", "first", "second"),
    [
        (of_array, [[0, 1]] * 9, [[0, 1]] * 9 + [[np.nan, 1e30]]),
        (of_projections, [[0, 1]] * 9, [[0, 1]] * 8 + [[np.nan, 1e30]]),
        (
            of_table,
            {"x": [1], "kind": ["a"], "day": [None]},
            {"x": [1, "?!"], "kind": ["a", "z"], "day": [None, 5]},
        ),
    ],
)
def test_neighbours_files_differ_in_their_noisy_cells_alone(tmp_path, make, first, second):
    with mock.patch.object(noise, "add_noise", lambda sums, scale: np.zeros_like(sums)):
        make(first).save(tmp_path / "first")
        make(second).save(tmp_path / "second")
    assert (tmp_path / "first").read_bytes() == (tmp_path / "second").read_bytes()


def test_the_seed_fixes_the_directions_but_not_the_noise():
    a, b = of_array([[0, 0]]), of_array([[0, 0]])
    assert (a.directions == b.directions).all()
    assert (a.cells != b.cells).mean() > 0.9


def audited_mu(make, first, second, runs=150):
    """How well the best linear test tells the neighbours apart, as a multiple of what was promised."""

    def published(data):
        arrays = make(data).contents().arrays
        return np.concatenate(
            [arrays[name].ravel() for name in ("cells", "bins", "projections") if name in arrays]
        )

    with mock.patch.object(noise, "add_noise", lambda sums, scale: sums):
        contrast = (published(second) - published(first)).astype(float)
    scores = np.array([[published(data) @ contrast for _ in range(runs)] for data in (first, second)])
    return np.diff(scores.mean(axis=1))[0] / np.sqrt(scores.var(axis=1).mean()) / make(first).guarantee.mu


@pytest.mark.parametrize(
    ("make", "first", "second"),
    [
        (of_array, [[0, 0]], [[0, 0], [1, 1]]),
        (of_projections, [[-40, -11]], [[40, 11]]),
        (of_table, *({"x": [4.5] * n, "kind": ["a"] * n, "day": [None] * n} for n in (1, 2))),
    ],
)
def test_an_audit_passes_and_catches_halved_noise(make, first, second):
    # The estimate's standard error is 0.08 at the promise and 0.11 at twice it, so 1.43 is five from both.
    assert 0.55 < audited_mu(make, first, second) < 1.43
    real = noise.add_noise
    with mock.patch.object(noise, "add_noise", lambda sums, scale: real(sums, scale / 2)):
        assert audited_mu(make, first, second) > 1.43


def test_no_row_moves_the_columns_of_a_workbook(tmp_path):
    pd = pytest.importorskip("pandas")
    for name, extra in (("a", []), ("b", [[1, 5]])):
        pd.DataFrame([[None, 5]] * 30 + extra).to_excel(tmp_path / f"{name}.xlsx", header=False, index=False)

    def make(data):
        return ss.release_table(data, **BUDGET, public=np.linspace([0, 0], [9, 9]), directions=2)

    assert moved(make, tmp_path / "a.xlsx", tmp_path / "b.xlsx") <= 1


def test_a_private_workbook_may_have_margins(tmp_path):
    frame = pytest.importorskip("pandas").DataFrame({"x": [1, 5], "kind": ["a", "b"], "day": [None, None]})
    frame.to_excel(tmp_path / "a.xlsx", index=False, startrow=2, startcol=1)
    assert moved(of_table, tmp_path / "a.xlsx", frame) == 0


def test_a_missing_header_shows_no_row_whatever_the_names(tmp_path):
    schema = {"column a": ["F", "M"], "column b": {"min": 0, "max": 9}}
    (tmp_path / "a.csv").write_text("secret,7\n")
    with pytest.raises(ValueError, match=r"no header with all the public columns: 'column a', 'column b'$"):
        ss.release_table(tmp_path / "a.csv", **BUDGET, schema=schema)


def test_quoted_numbers_in_a_schema_are_not_years():
    with pytest.raises(ValueError, match="without quotes"):
        ss.release_table({"x": [1]}, **BUDGET, schema={"x": {"min": "0", "max": "100"}})


def test_a_comparison_with_a_release_says_what_it_skipped(tmp_path):
    (tmp_path / "a.csv").write_text("x,kind,day\n" + "1,a,2020-05-01\n" * 9 + "Total,,\n")
    result = ss.compare(of_table(tmp_path / "a.csv"), tmp_path / "a.csv", permutations=19)
    assert "'Total': skipped" in " ".join(result.notes)
