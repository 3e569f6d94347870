import math
import subprocess
import sys

import numpy as np
import pytest
import torch
from filelock import FileLock
from scipy import stats
from torch import nn

import smoothslice as ss
from smoothslice.files import container
from smoothslice.learn import DomainAdapter, accounting, mechanism, private
from smoothslice.learn.inputs import Layout
from smoothslice.learn.networks import Model
from smoothslice.privacy.grid import KAPPA, UNIT

BUDGET = {"epsilon": 1.0, "delta": 1e-5, "steps": 30, "batch_size": 32, "rng": 0}


class Centring(nn.Module):
    """Mixes rows, in a way that no list of layer types could catch."""

    def forward(self, rows):
        return rows - 0.9 * rows.mean(dim=0)


@pytest.fixture
def calls(monkeypatch):
    """The arguments and result of each release and each noisy sum."""
    found = {"release": [], "noisy_sum": []}
    for module, name in ((private, "release"), (mechanism, "noisy_sum")):

        def watched(*arguments, name=name, real=getattr(module, name), **keywords):  # noqa: B008
            found[name].append((arguments, real(*arguments, **keywords)))
            return found[name][-1][1]

        monkeypatch.setattr(module, name, watched)
    return found


@pytest.mark.parametrize("mixes", [False, True])
def test_one_more_row_moves_each_noised_sum_within_its_bound(domains, calls, mixes):
    encoder = nn.Sequential(nn.Linear(4, 8), Centring(), nn.Dropout(0.5)) if mixes else None
    DomainAdapter(encoder=encoder, **BUDGET).fit(*domains[:3])
    (model, potential, rows, clip, _, _), _ = calls["noisy_sum"][-1]
    published, rows, clip = calls["release"][-1][1], rows[:70], clip / 10  # so that many rows pass it

    def sums(rows):
        cells = published.grid.count(mechanism.codes(model, rows))[0] / UNIT
        return mechanism.clipped_sum(model, potential, rows, clip).numpy(), cells

    bounds = np.array([clip, math.sqrt(len(published.directions) * KAPPA)])
    base = sums(rows)
    extras = [
        *rows[:8],
        *(5 * rows[:8]),
        *(torch.full((4,), v) for v in (0, 1e19, -3e38, math.inf, math.nan)),
    ]
    moves = [
        [np.linalg.norm(a - b) for a, b in zip(sums(torch.cat([extra[None], rows])), base, strict=True)]
        for extra in extras
    ]
    assert (moves <= bounds).all()
    assert (np.max(moves, axis=0) > 0.95 * bounds).all()  # and neither bound is slack


def test_the_clipped_sum_is_that_of_a_plain_loop():
    model, rows = (
        Model(nn.Linear(3, 4), nn.Linear(4, 2), "predictions"),
        torch.linspace(-2, 2, 30).reshape(10, 3),
    )
    each = [torch.autograd.grad(model(row[None])[0][0, 0], list(model.parameters())) for row in rows]
    each = torch.stack([torch.cat([part.flatten() for part in parts]) for parts in each])
    clip = each.norm(dim=1).median().item()
    expected = (each * (clip / each.norm(dim=1, keepdim=True)).clamp(max=1)).sum(dim=0)
    found = mechanism.clipped_sum(model, lambda code: code[0], rows, clip)
    assert (found - expected).norm() < 0.02 * clip


def test_an_empty_batch_gets_unseeded_noise_of_the_stated_scale():
    model, draws = Model(nn.Linear(200, 100), nn.Linear(100, 2), "features"), []
    for _ in range(2):
        with torch.random.fork_rng([]):
            draws.append(mechanism.noisy_sum(model, torch.sum, torch.empty(0, 200), 0.5, 0.1, 3.0))
    assert stats.kstest(draws[0], stats.norm(scale=1.5).cdf).pvalue > 1e-7
    assert abs(np.corrcoef(*draws)[0, 1]) < 0.05


def test_rows_are_sampled_independently_at_the_stated_rate():
    model = Model(nn.Linear(1, 1), nn.Linear(1, 2), "features")
    counts = [mechanism.noisy_sum(model, torch.sum, torch.zeros(200, 1), 9, 0.2, 0)[1] for _ in range(200)]
    assert np.mean(counts) == pytest.approx(40, abs=2.5)
    assert np.var(counts) == pytest.approx(32, rel=0.65)


def test_phi_has_the_gradient_of_the_divergence_in_the_target_rows(rng):
    target, source = (
        torch.tensor(rng.normal(m, s, size=(n, 2))) for m, s, n in ((0.5, 1.3, 20_000), (0, 1, 500))
    )
    published = ss.privacy.release(
        target, epsilon=100, delta=1e-5, center=0, radius=7, sigma=0.5, directions=4
    )
    for divergence, options in ((ss.sliced_wasserstein, {}), (ss.sliced_mmd, {"bandwidth": 1.0})):
        options = {"sigma": 0.5, **options}
        value = divergence(source, target.requires_grad_(), directions=published.directions, **options)
        expected = len(target) * torch.autograd.grad(value, target)[0][:200]
        distance, phi = private.first_variation(divergence, options, source, torch.ones(500), published)
        assert distance.item() == pytest.approx(value.item(), rel=0.05)
        assert (torch.vmap(torch.func.grad(phi))(target[:200]) - expected).norm() < 0.1 * expected.norm()


@pytest.mark.parametrize(
    ("history", "exact"), [([(1, 0.01, 1000)], 1.82824), ([(2, 0.025, 300), (40, 1.0, 30)], 1.04105)]
)
def test_the_accountant_bounds_the_reference_values(history, exact):
    assert exact <= accounting.epsilon_of(history, 1e-5) <= exact + 0.011


def test_without_sampling_the_plan_fits_the_closed_form():
    spent = accounting.plan(2, 1e-5, 20, 1)
    mu = math.hypot(
        20**0.5 / spent.gradient_noise, 2**0.5 / ss.privacy.noise_multiplier(spent.sketch_epsilon, 1e-5)
    )
    delta = stats.norm.cdf(mu / 2 - spent.epsilon / mu) - math.exp(spent.epsilon) * stats.norm.cdf(
        -mu / 2 - spent.epsilon / mu
    )
    assert 0.7e-5 < delta <= 1e-5
    assert spent.epsilon <= 2


def test_an_interrupted_run_is_accounted_in_full(domains, calls, interrupting, tmp_path):
    ledger = ss.privacy.Ledger(tmp_path / "ledger", 1.5, 1e-4)

    def fit(after, checkpoint="run"):
        adapter = DomainAdapter(augment=interrupting(after), **BUDGET)
        return adapter.fit(*domains[:3], checkpoint=tmp_path / checkpoint, ledger=ledger)

    for after in (2, 33, 4):
        with pytest.raises(KeyboardInterrupt):
            fit(after)
    spent = fit(None).privacy_
    assert fit(None).privacy_ == spent  # a finished run reads no row again
    assert (len(calls["release"]), len(calls["noisy_sum"])) == (3, 3 + 4 + 10)
    used = [(noise, rate, 1) for (*_, rate, noise), _ in calls["noisy_sum"]]
    assert set(used) == {(spent.gradient_noise, 0.15, 1)}
    sketches = [(1 / published.guarantee.mu, 1.0, 1) for _, published in calls["release"]]
    in_full = accounting.epsilon_of([(spent.gradient_noise, 0.15, 30), *sketches], 1e-5)
    assert in_full == pytest.approx(spent.epsilon, rel=1e-3)
    assert 0.97 < spent.epsilon == ledger.spent <= 1
    with pytest.raises(ss.privacy.BudgetExceededError):
        fit(None, "another")
    assert len(calls["release"]) == 3


def test_nothing_but_the_noised_sums_depends_on_the_target(domains, calls, monkeypatch, tmp_path, capsys):
    """With those replayed, any target gives the same files and output, even an empty or a broken one."""

    def run(target, name):
        DomainAdapter(**BUDGET).fit(*domains[:2], target, checkpoint=tmp_path / name).save(tmp_path / "model")
        with container.reading(tmp_path / name) as (_, settings, arrays):
            kept = settings, {key: array.tobytes() for key, array in arrays.items()}
        del settings["run"]  # a random name
        return kept, (tmp_path / "model").read_bytes(), capsys.readouterr().out

    expected = run(domains.x_target, "first")
    recorded = {name: [result for _, result in made] for name, made in calls.items()}
    for number, target in enumerate(
        [domains.x_target[:0], np.array([["secret", None, math.inf, 1e300]] * 9)]
    ):
        for module, name in ((private, "release"), (mechanism, "noisy_sum")):

            def replayed(*arguments, real=getattr(module, name), tape=list(recorded[name]), **keywords):  # noqa: B006, B008
                real(*arguments, **keywords)
                return tape.pop(0)

            monkeypatch.setattr(module, name, replayed)
        assert run(target, str(number)) == expected
        monkeypatch.undo()


@pytest.mark.parametrize("divergence", ["wasserstein", "mmd"])
def test_private_training_beats_the_source_alone(domains, divergence):
    settings = {"steps": 160, "batch_size": 64, "learning_rate": 3e-3, "rng": 0}
    alone = DomainAdapter(None, **settings).fit(*domains[:2]).score(*domains[2:])
    # The noise takes no seed, so many rows and three runs keep chance out of the verdict.
    adapter = DomainAdapter(divergence, epsilon=4, delta=1e-5, **settings)
    target = np.tile(domains.x_target, (8, 1))
    assert np.mean([adapter.fit(*domains[:2], target).score(*domains[2:]) for _ in range(3)]) > alone + 0.1
    assert "floating-point" in str(adapter.privacy_)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"encoder": nn.BatchNorm1d(4)}, "encoder is a BatchNorm1d, which mixes rows"),
        ({"smoothing": "sampled"}, 'needs smoothing="exact"'),
        ({"sigma": 0}, "sigma above 0"),
        ({"delta": None}, "both epsilon and delta"),
        ({"epsilon": None}, "both epsilon and delta"),
        ({"divergence": None}, "this run reads none"),
    ],
)
def test_what_cannot_be_private_is_refused_before_it_spends(domains, settings, message, tmp_path):
    ledger = ss.privacy.Ledger(tmp_path / "ledger", 5, 1e-4)
    with pytest.raises(ValueError, match=message):
        DomainAdapter(**BUDGET | settings).fit(*domains[:3], ledger=ledger)
    assert ledger.spent == 0


def test_a_missing_extra_names_its_install_command():
    code = "import sys; sys.modules['sklearn'] = None; import smoothslice.learn"
    assert (
        'pip install ".[torch]"'
        in subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stderr
    )


def test_a_checkpoint_is_not_paid_for_once_and_used_twice(domains, interrupting, tmp_path):
    ledger = ss.privacy.Ledger(tmp_path / "ledger", 1.5, 1e-4)

    def fit(after, checkpoint):
        adapter = DomainAdapter(augment=interrupting(after), **BUDGET)
        return adapter.fit(*domains[:3], checkpoint=tmp_path / checkpoint, ledger=ledger)

    with pytest.raises(KeyboardInterrupt):
        fit(2, "run")
    assert ledger.spent == 0
    (tmp_path / "copy").write_bytes((tmp_path / "run").read_bytes())
    with FileLock(tmp_path / "run.lock"), pytest.raises(ValueError, match="another run"):
        fit(None, "run")
    assert fit(None, "run").privacy_.epsilon == ledger.spent
    for _ in range(2):
        with pytest.raises(ValueError, match="has taken these steps"):
            fit(None, "copy")


def test_one_odd_row_neither_raises_nor_changes_the_others():
    class Lookup(torch.nn.Embedding):
        def forward(self, rows):
            return super().forward(rows.long()).flatten(1)

    rows = [[True, 1.5], [False, 2.5]] * 5
    layout = Layout((2,), None, np.zeros(1), np.ones(1), None)
    np.testing.assert_array_equal(layout.rows("x", [*rows, [True, "n/a"]], private=True)[:-1], rows)
    model, good = Model(Lookup(6, 2), torch.nn.Linear(4, 2), "features"), torch.tensor(rows)
    more = torch.cat([good[:3], torch.tensor([[0.0, 4242]]), good[3:]])
    sums = [mechanism.clipped_sum(model, torch.sum, own, 1.0) for own in (good, more)]
    assert sums[0].norm() > 1
    torch.testing.assert_close(*sums, atol=1e-5, rtol=0)
    assert sum(map(len, mechanism.codes(model, more))) == 10
