import os
import pickle
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

SCRIPT = Path(__file__).with_name("ranks.py")


def test_two_processes_give_the_loss_and_gradient_of_one(tmp_path):
    environment = os.environ | {"GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo"}
    ranks = [
        subprocess.Popen([sys.executable, SCRIPT, str(rank), tmp_path], env=environment) for rank in (0, 1)
    ]
    assert [rank.wait() for rank in ranks] == [0, 0]
    script = runpy.run_path(str(SCRIPT))
    for rank in "01":
        found = pickle.loads((tmp_path / rank).read_bytes())
        assert "on rank 1" in found.pop("error")
        assert found.keys() == script["CASES"].keys()
        for case, (loss, gradient, sent) in found.items():
            expected_loss, expected = script["step"](-1, case)
            assert loss.item() == pytest.approx(expected_loss.item(), rel=2e-4), case
            assert (gradient - expected).norm() < 1e-3 * expected.norm(), case
            if case not in ("unsmoothed", "sampled", "clouds"):
                assert sent == {"int", "Sketch"}, case
