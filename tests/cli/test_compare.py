import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import smoothslice as ss

pytest.importorskip("duckdb")
ROOT = Path(__file__).parents[2]


@pytest.fixture
def files(tmp_path, rng):
    x, y, z = rng.normal(size=(3, 200, 3))
    for name, rows in (("x", x), ("same", y), ("moved", z + 1)):
        np.save(tmp_path / f"{name}.npy", rows)
    return [tmp_path / f"{name}.npy" for name in ("x", "same", "moved")]


def test_json_is_the_librarys_result(command, files):
    code, out, _ = command(
        "compare", files[0], files[2], "--json", "--divergence", "mmd", "--sigma", 1, "--ignore", "1,3"
    )
    expected = ss.compare(files[0], files[2], divergence="mmd", sigma=1, ignore=[1, 3])
    found = json.loads(out)
    assert (code, found["different"], found["p_value"], found["distance"]) == (
        0,
        True,
        0.001,
        expected.distance,
    )
    assert [(c["name"], c["distance"], c["p_value"]) for c in found["columns"]] == [expected.columns[0][:3]]


def test_exit_codes(command, files):
    x, same, moved = files
    flag = "--fail-if-different"
    runs = [
        (x, moved),
        (x, same, flag),
        (x, moved, flag),
        (flag, x, moved),
        (x, moved, flag, 0.5),
        (x, moved, flag, "5e0"),
    ]
    assert [command("compare", *run)[0] for run in runs] == [0, 0, 1, 1, 1, 0]
    for bad in (
        (x, "absent\x1b.csv"),
        (x, same, flag, -1),
        (x, same, "--report", x),
        (x, same, "--sigma", "nan"),
    ):
        code, out, err = command("compare", *bad)
        assert (code, out, err.count("\n"), "\x1b" in err) == (2, "", 1, False)


def test_the_report_is_written(command, files, tmp_path):
    command("compare", files[0], files[2], "--report", tmp_path / "out.html")
    page = (tmp_path / "out.html").read_text(encoding="utf-8")
    assert all(part in page for part in ("The tables differ", "most telling direction", "permutation null"))


def test_the_readme_shows_the_demo(command, monkeypatch):
    monkeypatch.chdir(ROOT)
    code, out, _ = command("compare", "examples/benign.csv", "examples/malignant.csv")
    assert code == 0
    assert out in (ROOT / "README.md").read_text()


def test_a_process_of_its_own_exits_quietly():
    arguments = ["-m", "smoothslice", "compare", "examples/benign.csv", "examples/malignant.csv", "--json"]
    run = subprocess.run([sys.executable, *arguments], cwd=ROOT, capture_output=True, text=True, check=True)
    assert json.loads(run.stdout)["different"]
    assert "leak" not in run.stderr
