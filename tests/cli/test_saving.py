import json
import re
import shlex
import shutil
from pathlib import Path

import pytest

import smoothslice as ss

pytest.importorskip("opendp")
ROOT = Path(__file__).parents[2]
RELEASE = ["release", "examples/benign.csv", "--epsilon", 1, "--delta", 1e-6]
SCHEMA = ["--schema", "examples/schema.json"]


@pytest.fixture(autouse=True)
def clone(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)


def follow(page, command):
    text = "".join(re.findall(r"```sh\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL))
    runs = [command(*shlex.split(line)[1:]) for line in text.replace("\\\n", "").splitlines()]
    assert [code for code, _, _ in runs] == [0] * len(runs)
    return [out for _, out, _ in runs]


def test_the_sharing_guide(command):
    outputs = follow("sharing.md", command)
    assert "epsilon 3 and delta 1e-05" in outputs[0]
    assert [out.count("The tables differ") for out in outputs] == [0, 1, 0, 1]
    assert Path("benign.release").stat().st_size < 10**6
    found = json.loads(command("compare", "benign.release", "examples/malignant.csv", "--json")[1])
    release = ss.load("benign.release")
    rows = [release.encode(f"examples/{name}.csv") for name in ("benign", "malignant")]
    true = ss.sliced_wasserstein(*rows, sigma=0.5, directions=release.release.directions, reduction="root")
    assert found["distance"] == pytest.approx(true, abs=0.1)
    code, _, err = command(*RELEASE, *SCHEMA, "--ledger", "benign.ledger", "-o", "again")
    assert (code, "past its budget" in err, Path("again").exists()) == (2, True, False)


def test_the_sketch_guide(command):
    made, compared = follow("sketches.md", command)
    assert "not private" in made
    assert "The tables differ" in compared
    command("sketch", "examples/malignant.csv", "--like", "benign.sketch", "-o", "other")
    both, one = (
        json.loads(command("compare", "benign.sketch", b, "--json")[1])
        for b in ("other", "examples/malignant.csv")
    )
    assert both["distance"] == pytest.approx(one["distance"])
    command("sketch", "examples/malignant.csv", "-o", "other")
    assert "--like" in command("compare", "benign.sketch", "other")[2]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "would leak those rows"),
        (["--public", "./examples/benign.csv"], "the private table itself"),
        ([*SCHEMA, "--public", "examples/malignant.csv"], "exactly one"),
        (["--schema", "examples/benign.csv"], "cannot read"),
        ([*SCHEMA, "--ledger", "absent"], "--budget"),
        ([*SCHEMA, "--ledger", "out", "--budget", 1], "same file"),
    ],
)
def test_a_release_needs_public_settings(command, arguments, message):
    code, _, err = command(*RELEASE, *arguments, "-o", "out")
    assert (code, message in err, Path("out").exists()) == (2, True, False)


def test_nothing_is_overwritten_or_spent_for_an_output_that_cannot_be(command):
    paid = [*RELEASE, *SCHEMA, "--ledger", "ledger", "--budget", 9]
    assert command(*paid, "-o", "first")[0] == 0
    for output in ("first", "ledger", "examples/malignant.csv", "no/such/folder", "examples"):
        assert (
            command(*paid, "-o", output)[0] == command("sketch", "examples/benign.csv", "-o", output)[0] == 2
        )
    assert len(ss.privacy.Ledger("ledger").entries) == 1


@pytest.mark.parametrize("private", [False, True])
def test_a_saved_table_reads_units_as_its_rows_do(private, rng):
    a, b, public = ({"mass": [f"{x:.1f} kg" for x in rng.normal(mean, 9, 3000)]} for mean in (60, 69, 60))
    saved = ss.release_table(a, public=public, epsilon=5, delta=1e-6) if private else ss.sketch_table(a)
    b["mass"][0] = "70 lb"
    result = ss.compare(saved, b)
    assert result.columns[0].distance == pytest.approx(1, abs=0.15)
    assert "counted as missing" in str(result)


def test_a_schema_can_declare_a_unit(rng):
    a, b = ({"mass": [f"{x:.1f} kg" for x in rng.normal(mean, 9, 3000)]} for mean in (60, 69))
    schema = {"mass": {"min": 0, "max": 120, "unit": "kg"}}
    result = ss.compare(ss.release_table(a, schema=schema, epsilon=5, delta=1e-6), b)
    assert result.columns[0].distance == pytest.approx(9 / (120 / 12**0.5), rel=0.15)


def test_table_sketches_can_be_summed(rng):
    first = ss.sketch_table(rng.normal(size=(300, 2)))
    assert sum([first, ss.sketch_table(rng.normal(size=(200, 2)), like=first)]).sketch.count == 500


def test_a_report_does_not_overwrite_a_ledger(tmp_path, rng):
    ss.privacy.Ledger(path := tmp_path / "ledger", 1, 1e-6)
    with pytest.raises(ValueError, match="holds a ledger"):
        ss.compare(*rng.normal(size=(2, 30, 2))).save_report(path)
    assert ss.privacy.Ledger(path).epsilon == 1
