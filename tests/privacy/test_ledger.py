import subprocess
import sys
from unittest import mock

import numpy as np
import pytest

from smoothslice import privacy
from smoothslice.privacy import noise
from smoothslice.privacy.calibration import epsilon_at

pytest.importorskip("opendp")
SPENDER = """
import sys
from smoothslice import privacy
ledger, paid = privacy.Ledger(sys.argv[1], 4.3772, 1e-5), 0
sys.stdin.read()
try:
    while True:
        ledger.spend(privacy.Guarantee(0, 1e-5, 0.1, "add/remove"), "a test")
        paid += 1
except privacy.BudgetExceededError:
    print(paid)
"""


def release(ledger, epsilon=1, **options):
    return privacy.release(
        np.eye(2),
        epsilon=epsilon,
        delta=1e-5,
        center=0,
        radius=1,
        sigma=1,
        directions=1,
        ledger=ledger,
        **options,
    )


def test_releases_compose_and_persist(tmp_path):
    ledger = privacy.Ledger(tmp_path / "ledger", 2, 1e-5)
    for _ in range(3):
        release(ledger)
    with pytest.raises(privacy.BudgetExceededError, match="past its budget of 2"):
        release(ledger)
    again = privacy.Ledger(tmp_path / "ledger")
    assert (len(again.entries), again.spent) == (3, pytest.approx(epsilon_at(3**0.5 / 3.7306316348, 1e-5)))
    with pytest.raises(ValueError, match="cannot become 5"):
        privacy.Ledger(tmp_path / "ledger", 5, 1e-5)


@pytest.mark.parametrize("epsilon", [0.01, 1, 3, 50])
def test_a_budget_pays_for_one_release_of_its_size(tmp_path, epsilon):
    ledger = privacy.Ledger(tmp_path / "ledger", epsilon, 1e-5)
    release(ledger, epsilon)
    assert epsilon * (1 - 1e-8) < ledger.spent <= epsilon


def test_the_charge_comes_before_the_noise(tmp_path):
    ledger = privacy.Ledger(tmp_path / "ledger", 2, 1e-5)
    with (
        mock.patch.object(noise, "add_noise", side_effect=KeyboardInterrupt),
        pytest.raises(KeyboardInterrupt),
    ):
        release(ledger)
    assert len(ledger.entries) == 1


def test_processes_share_one_budget(tmp_path):
    run = [sys.executable, "-c", SPENDER, tmp_path / "ledger"]
    with (
        subprocess.Popen(run, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as first,
        subprocess.Popen(run, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as second,
    ):
        for process in (first, second):
            process.stdin.close()
        paid = int(first.stdout.read()) + int(second.stdout.read())
    assert paid == len(privacy.Ledger(tmp_path / "ledger").entries) == 100  # which makes mu 1


def test_the_two_kinds_of_neighbour(tmp_path):
    with pytest.raises(ValueError, match="shows the number of rows"):
        release(privacy.Ledger(tmp_path / "one", 9, 1e-5), neighbours="replace")
    ledger = privacy.Ledger(tmp_path / "other", 9, 1e-5, neighbours="replace")
    mu = release(ledger).guarantee.mu
    assert ledger.spent == pytest.approx(epsilon_at(2 * mu, 1e-5))


def test_other_mechanisms_add_their_epsilon_and_delta(tmp_path):
    ledger = privacy.Ledger(tmp_path / "ledger", 9, 2e-5)
    release(ledger)
    ledger.spend_approximate(3, 1e-5, "training")
    assert ledger.spent == pytest.approx(4)
    with pytest.raises(privacy.BudgetExceededError):
        ledger.spend_approximate(0.1, 1e-5, "training")


def test_a_release_is_not_saved_over_a_ledger(tmp_path):
    ledger = privacy.Ledger(tmp_path / "ledger", 2, 1e-5)
    with pytest.raises(ValueError, match="it is a ledger"):
        release(ledger).save(ledger.path)
    assert len(ledger.entries) == 1


def test_a_lost_ledger_does_not_start_again(tmp_path):
    ledger = privacy.Ledger(tmp_path / "ledger", 2, 1e-5)
    for damage in (lambda path: path.write_bytes(b""), lambda path: path.unlink()):
        damage(ledger.path)
        with pytest.raises(ValueError, match="cannot read"):
            release(ledger)
