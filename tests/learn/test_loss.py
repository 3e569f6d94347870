import copy

import ot
import pytest
import torch
from torch import nn

import smoothslice as ss
from smoothslice.learn import DivergenceLoss
from smoothslice.learn.loss import SLICED
from smoothslice.learn.slices import Slices, between_slices


@pytest.fixture
def batches():
    generator = torch.Generator().manual_seed(0)
    return torch.randn(40, 6, generator=generator), 1 + torch.randn(50, 6, generator=generator)


def test_the_value_is_pots(batches):
    x, y = (batch.double() for batch in batches)
    directions = ss.random_directions(9, 6, rng=0)
    expected = ot.sliced_wasserstein_distance(x.numpy(), y.numpy(), projections=directions.T) ** 2
    assert DivergenceLoss(directions=directions)(x, y).item() == pytest.approx(expected)


@pytest.mark.parametrize("divergence", [*SLICED, ss.sinkhorn_divergence, ss.mmd, ss.max_sliced_wasserstein])
def test_a_step_down_any_divergence_lowers_it(batches, divergence):
    x, y = batches[0].reshape(40, 2, 3).requires_grad_(), batches[1]
    before = DivergenceLoss(divergence, rng=0)(x, y)
    before.backward()
    assert DivergenceLoss(divergence, rng=0)(x - x.grad / x.grad.norm(), y) < before


def test_directions_are_fresh_and_a_seed_repeats_them(batches):
    loss, state = DivergenceLoss(directions=2, rng=1), torch.get_rng_state()
    first = loss(*batches)
    saved, twin = loss.state_dict(), copy.deepcopy(loss)
    second = loss(*batches)
    assert first != second
    assert first == DivergenceLoss(directions=2, rng=1)(*batches)
    loss.load_state_dict(saved)
    assert loss(*batches) == second == twin(*batches)
    assert torch.equal(state, torch.get_rng_state())


def test_mixed_precision_keeps_the_loss_in_float32(batches):
    network, gradients = nn.Linear(6, 6), []
    for mixed in (False, True):
        with torch.autocast("cpu", torch.bfloat16, enabled=mixed):
            value = DivergenceLoss(sigma=0.5, rng=0)(*map(network, batches))
        assert value.dtype == torch.float32
        gradients += torch.autograd.grad(value, network.weight)
    assert (gradients[0] - gradients[1]).norm() < 0.05 * gradients[0].norm()


def test_it_compiles_whole_and_still_draws_afresh(batches):
    x, y = batches[0].requires_grad_(), batches[1]
    eager = DivergenceLoss(sigma=0.5, directions=2)
    compiled = torch.compile(eager, fullgraph=True, backend="aot_eager")
    found = []
    for loss in (eager, compiled):
        with torch.random.fork_rng([]):
            found.append([torch.autograd.grad(loss(x, y), x)[0] for _ in range(2)])
    torch.testing.assert_close(*found)
    assert not torch.equal(*found[1])


def test_a_seeded_loss_compiles_to_the_same_draws(batches):
    eager, compiled = (DivergenceLoss(sigma=0.5, directions=2, rng=0) for _ in range(2))
    compiled = torch.compile(compiled, backend="aot_eager")
    assert [compiled(*batches) for _ in range(3)] == [eager(*batches) for _ in range(3)]


def test_bad_options_fail_at_once():
    with pytest.raises(TypeError, match="bandwidth"):
        DivergenceLoss("wasserstein", bandwidth=1)
    with pytest.raises(ValueError, match="divergence must be one of"):
        DivergenceLoss("kl")


@pytest.mark.parametrize("divergence", SLICED.values())
def test_ready_made_slices_agree_with_the_public_functions(batches, divergence):
    x, y, weights = (z.double().requires_grad_() for z in (*batches, torch.linspace(1, 2, 40)))
    directions = torch.tensor(ss.random_directions(5, 6, rng=0))
    sides = Slices.of_rows(x, weights, directions), Slices.of_rows(y, None, directions)
    values = (
        between_slices(divergence, {"sigma": 0.5}, *sides),
        divergence(x, y, sigma=0.5, directions=directions, x_weights=weights),
    )
    found = [(value, *torch.autograd.grad(value, (x, y, weights))) for value in values]
    torch.testing.assert_close(*found, rtol=1e-3, atol=1e-5)
