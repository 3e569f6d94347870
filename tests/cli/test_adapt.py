import csv

import numpy as np
import pandas as pd
import pytest

CLASSES = np.array(["=1+1", "-5", "mid, high"])


@pytest.fixture
def files(tmp_path, rng, monkeypatch):
    """Writes a source and a drifted target, whose true labels are returned."""
    monkeypatch.chdir(tmp_path)
    for name, drift in (("source.csv", 0), ("target.csv", 1.8)):
        labels = rng.integers(3, size=600)
        a, b = 2 * labels + 0.4 * rng.normal(size=(2, 600))
        frame = pd.DataFrame(
            {"a": a + drift, "Kind": CLASSES[labels], "b": b, "site": rng.choice(["x", "y"], 600)}
        )
        frame.loc[::50, "b"] = None
        (frame[["site", "b", "a"]] if drift else frame).to_csv(name, index=False, sep=";" if drift else ",")
    return CLASSES[labels]


def adapt(command, *options, target="target.csv"):
    return command("adapt", "source.csv", target, "--label", "kind", "-o", "out.csv", *options)


def predictions():
    with open("out.csv", newline="") as file:
        return list(csv.DictReader(file))


def accuracy(truth):
    return np.mean([row["prediction"].lstrip("'") for row in predictions()] == truth)


def test_it_beats_the_source_alone_and_writes_no_formula(command, files):
    assert adapt(command, "--divergence", "none")[0] == 0
    alone = accuracy(files)
    assert adapt(command)[0] == 0
    assert accuracy(files) > alone + 0.15
    assert {row["prediction"] for row in predictions()} == {"'=1+1", "-5", "mid, high"}
    assert sum(float(predictions()[0][f"probability of {name}"]) for name in CLASSES) == pytest.approx(
        1, abs=1e-5
    )


def test_it_adapts_to_a_release(command, files):
    pd.read_csv("source.csv").drop(columns="Kind").to_csv("public.csv", index=False)
    assert (
        command(
            "release", "target.csv", "--public", "public.csv", "--epsilon", 5, "--delta", 1e-5, "-o", "r"
        )[0]
        == 0
    )
    assert "--predict" in adapt(command, target="r")[2]
    code, output, _ = adapt(command, "--predict", "target.csv", "--steps", 100, target="r")
    assert (code, "epsilon 5" in output) == (0, True)
    assert accuracy(files) > 0.85


def test_private_training_says_nothing_of_the_rows(command, files):
    with open("target.csv", "a") as file:
        file.write("secret;secret;inf\n")
    code, output, errors = adapt(command, "--epsilon", 1, "--delta", 1e-5, "--steps", 30)
    assert (code, len(predictions())) == (0, 601)
    assert "differentially private" in output
    assert "secret" not in output + errors
    assert "601" not in output + errors


def test_files_without_a_header_match_by_position(command, files):
    frame = pd.read_csv("source.csv")
    frame.to_csv("source.csv", index=False, header=False)
    for target in (frame, frame.drop(columns="Kind")):
        target.to_csv("target.csv", index=False, header=False)
        assert (
            command("adapt", "source.csv", "target.csv", "--label", 2, "-o", "out.csv", "--steps", 40)[0] == 0
        )
        assert accuracy(frame.Kind) > 0.9


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda frame: frame.drop(columns="Kind"), "--label names 'kind'"),
        (lambda frame: frame.assign(Kind="one"), "single class"),
        (lambda frame: frame.assign(Kind=frame.Kind.where(frame.index != 4)), "the first in row 5"),
        (lambda frame: frame.rename(columns={"a": "c"}), "target.csv lacks 'c'"),
    ],
)
def test_bad_tables_stop_it_and_leave_the_output_alone(command, files, tmp_path, change, message):
    change(pd.read_csv("source.csv")).to_csv("source.csv", index=False)
    (tmp_path / "out.csv").write_text("earlier")
    code, _, errors = adapt(command)
    assert (code, (tmp_path / "out.csv").read_text()) == (2, "earlier")
    assert message in errors


def test_it_does_not_overwrite_an_input(command, files):
    code, _, errors = command("adapt", "source.csv", "target.csv", "--label", "kind", "-o", "target.csv")
    assert (code, "one of the inputs" in errors) == (2, True)


@pytest.mark.parametrize("budget", [[], ["--epsilon", 2, "--delta", 1e-5]])
def test_predictions_line_up_with_the_targets_rows(command, tmp_path, budget):
    source, target, output = (tmp_path / name for name in ("source.csv", "target.csv", "out.csv"))
    source.write_text("a,b,kind\n" + "1.5,2,x\n7.5,9,y\n" * 20)
    target.write_text("a,b\n1.5,2\n,\n7.5,9\n\n")
    arguments = "--label", "kind", "-o", output, "--steps", 10, *budget
    assert command("adapt", source, target, *arguments)[0] == 0
    assert len(output.read_text().splitlines()) == 4
    assert command("adapt", source, source, *arguments)[0] == (2 if budget else 0)
