import gzip
import json
from pathlib import Path

import numpy as np
import pytest

import smoothslice as ss

duckdb = pytest.importorskip("duckdb")

CLEAN = "a,b\n1.5,2\n-3,4\n5,6.25\n7,8\n"


@pytest.fixture
def run(command):
    return lambda *arguments: command("compare", *arguments)


@pytest.fixture
def other(tmp_path):
    (tmp_path / "other.csv").write_text("a,b\n0,1\n2,9\n4,-1\n")
    return tmp_path / "other.csv"


def test_json_holds_the_library_values_and_their_errors(run, tmp_path, rng):
    x, y = rng.normal(size=(2, 50, 3))
    np.save(tmp_path / "x.npy", x)
    np.save(tmp_path / "y.npy", y)
    code, out, _ = run(
        tmp_path / "x.npy", tmp_path / "y.npy", "--json", "--raw", "--sigma", 1, "--directions", 16
    )
    assert code == 0
    directions = ss.random_directions(16, 3, kind="iid", rng=0)
    for name, estimate in json.loads(out)["divergences"].items():
        values = getattr(ss, f"sliced_{name}")(x, y, sigma=1, directions=directions, reduction="none")
        assert estimate == pytest.approx({"value": values.mean(), "error": values.std(ddof=1) / 4})


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("semicolons.csv", CLEAN.replace(",", ";")),
        ("tabs.tsv", CLEAN.replace(",", "\t")),
        ("windows.csv", "\ufeff" + CLEAN.replace("\n", "\r\n")),
        ("reordered.csv", " B ,A\n2,1.5\n4,-3\n6.25,5\n8,7\n"),
        ("blank rows.csv", CLEAN + ",\n\n"),
        ("title.csv", "Readings\n" + CLEAN),
        ("padded title.csv", "Readings,\n,\n" + CLEAN),
        ("comments.csv", "# exported\n# by hand\n" + CLEAN),
        ("trailing.csv", CLEAN.replace("\n", ",\n")),
        ("no header.csv", CLEAN[4:]),
        ("it's [odd]*.csv", CLEAN),
        ("packed.csv.gz", CLEAN),
        ("table.parquet", CLEAN),
    ],
)
def test_files_as_people_save_them(run, tmp_path, other, name, content):
    clean, path = tmp_path / "clean.csv", tmp_path / name
    clean.write_text(CLEAN)
    if path.suffix == ".parquet":
        duckdb.read_csv(str(clean)).write_parquet(str(path))
    else:
        path.write_bytes(gzip.compress(content.encode()) if path.suffix == ".gz" else content.encode())
    assert run(path, other) == run(clean, other)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("word.csv", "a,b\n1,2\n3,oops\n", "column 'b', data row 2, holds 'oops'"),
        ("comma.csv", "a;b\n1,5;2\n3,5;4\n", "column 'a', data row 1, holds '1,5'"),
        ("hole.csv", "a,b\n1,2\n,4\n", "column 'a', data row 2, is missing"),
        ("index.csv", ",a,b\n0,1,2\n", "column 1 has no name"),
        ("long row.csv", CLEAN + "1,2,3\n", "line 6 has more fields"),
        ("short row.csv", "1\n" + CLEAN[4:], "rows differ in length"),
        ("first missing.csv", "NA,1\n2,3\n", "data row 1, holds 'NA'"),
        ("names.csv", "a,c\n1,2\n", "has 'c'"),
        ("wide.csv", "1,2,3\n4,5,6\n", "has 3 columns"),
        ("header.csv", "a,b\n", "no rows"),
        ("empty.csv", "", "no rows"),
        ("broken.parquet", "not parquet", "cannot read"),
        ("broken.npy", "not numpy", "cannot read"),
        ("absent.csv", None, "no such file"),
    ],
)
def test_bad_files_get_one_line(run, tmp_path, other, name, content, message):
    if content is not None:
        (tmp_path / name).write_text(content)
    code, out, err = run(tmp_path / name, other)
    assert (code, out, err.count("\n")) == (2, "", 1)
    assert message in err


def test_the_readme_shows_the_demo(run):
    root = Path(__file__).parents[2]
    code, out, _ = run(root / "examples/benign.csv", root / "examples/malignant.csv")
    assert code == 0
    assert out in (root / "README.md").read_text()


def test_red_wine_differs_from_white(run, data_folder):
    red, white = (data_folder / f"tables/winequality-{colour}.csv" for colour in ("red", "white"))
    summary = json.loads(run(red, white, "--json")[1])
    assert (summary["rows"], summary["dimension"]) == ([1599, 4898], 12)
    assert all(estimate["value"] > 5 * estimate["error"] > 0 for estimate in summary["divergences"].values())
