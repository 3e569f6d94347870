import contextlib
import json
import os
from pathlib import Path
from unittest import mock

import numpy as np
import pytest

import smoothslice as ss
from smoothslice.files import container

pytest.importorskip("safetensors")
FOLDER = Path(__file__).parent / "version-1"
EXPECTED = json.loads((FOLDER / "expected.json").read_text())
ROWS = np.linspace([0, 1], [2, -1], 30)
TABLE = {"size": ROWS[:, 0], "kind": ["a", "b", "c"] * 10}


def use(path):
    """A number that depends on all of the file."""
    if path.name == "ledger":
        return ss.privacy.Ledger(path).spent
    found = ss.load(path)
    if path.name.startswith("table"):
        result = ss.compare(found, TABLE, permutations=19)
        return result.distance + sum(column.distance for column in result.columns)
    return float(ss.sliced_wasserstein(found, ROWS, rng=0))


@pytest.mark.parametrize("name", EXPECTED)
def test_files_of_version_one_open(name, tmp_path):
    assert use(FOLDER / name) == pytest.approx(EXPECTED[name], rel=0.02)
    if name != "ledger":
        ss.load(FOLDER / name).save(tmp_path / name)
        assert use(tmp_path / name) == use(FOLDER / name)


@pytest.mark.parametrize("name", EXPECTED)
def test_damage_is_refused_or_harmless(name, tmp_path, rng):
    """Cuts, flipped bytes, and settings of the wrong type or size."""
    whole, path = (FOLDER / name).read_bytes(), tmp_path / name
    read = ss.privacy.Ledger if name == "ledger" else ss.load
    for length in (0, 7, 30, len(whole) // 2, len(whole) - 1):
        path.write_bytes(whole[:length])
        with pytest.raises(ValueError, match="cannot read"):
            read(path)

    def flip():
        damaged = bytearray(whole)
        damaged[rng.integers(min(len(whole), rng.choice([2000, 10**6])))] = rng.integers(256)
        path.write_bytes(damaged)

    def mistype():
        with container.reading(FOLDER / name) as contents:
            holder = contents.settings
        while True:
            key = rng.choice(list(holder)) if isinstance(holder, dict) else rng.integers(len(holder))
            if not (isinstance(holder[key], dict | list) and holder[key] and rng.random() < 0.8):
                break
            holder = holder[key]
        holder[key] = [None, "x", -1, 0, 1e300, 10**30, [], {}, True, float("nan")][rng.integers(10)]
        container.write(path, contents)

    refused = used = 0
    for damage in [flip, mistype] * 60:
        damage()
        try:
            read(path)
        except ValueError as error:
            refused += "cannot read" in str(error)
        else:
            used += 1
            with contextlib.suppress(ValueError), np.errstate(all="ignore"):
                assert used > 15 or not np.isnan(use(path))
    assert refused > 30


def test_foreign_newer_and_huge_files(tmp_path):
    sketch, path = ss.load(FOLDER / "sketch"), tmp_path / "file"
    with mock.patch.object(container, "VERSION", 2):
        sketch.save(path)
    with pytest.raises(ValueError, match="format 2, newer"):
        ss.load(path)
    os.truncate(path, 2**31 + 1)
    with pytest.raises(ValueError, match="larger than the limit"):
        ss.load(path)
    path.write_text("a,b\n1,2\n")
    with pytest.raises(ValueError, match="not a file that smoothslice wrote"):
        ss.load(path)
    with pytest.raises(ValueError, match="holds a ledger"):
        ss.load(FOLDER / "ledger")


def test_a_failed_write_leaves_the_old_file(tmp_path):
    (tmp_path / "file").write_text("old")
    with (
        mock.patch("os.fsync", side_effect=OSError(28, "No space")),
        pytest.raises(ValueError, match="No space"),
    ):
        ss.load(FOLDER / "sketch").save(tmp_path / "file")
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("file", "old")]
