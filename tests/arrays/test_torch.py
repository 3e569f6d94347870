import numpy as np
import pytest
import torch

import smoothslice as ss
from smoothslice.arrays import job

DIVERGENCES = [ss.sliced_wasserstein, ss.sliced_mmd, ss.sliced_sinkhorn]


@pytest.fixture
def pair(tensors, rng):
    x, y = tensors.array(rng.normal(size=(2, 30, 4)).astype(np.float32))
    return x.requires_grad_(), y


def loss(x, y, sigma=0.5, **options):
    return ss.sliced_wasserstein(x, y, sigma=sigma, directions=5, rng=0, **options)


def gradient(function, x, *arguments):
    return torch.autograd.grad(function(x, *arguments).square().sum(), x)[0]


@pytest.mark.parametrize("reduction", ["root", "none"])
@pytest.mark.parametrize("divergence", DIVERGENCES)
def test_compile(pair, divergence, reduction):
    def step(x, y, sigma):
        return 2 * divergence(x.tanh(), y, sigma=sigma, directions=5, rng=0, reduction=reduction)

    torch.compiler.reset()
    compiled = torch.compile(step, fullgraph=True, backend="aot_eager")
    x, y = pair
    for arguments in (
        (y, 0.5),
        (y[:20], 0.0),
        (y[:17], 0.7),
    ):  # the later calls make sizes and sigma symbolic
        torch.testing.assert_close(gradient(compiled, x, *arguments), gradient(step, x, *arguments))


def test_the_default_compiler_draws_fresh_directions(pair):
    compiled = torch.compile(
        lambda x, y: ss.sliced_wasserstein(x, y, sigma=1.0, directions=3), fullgraph=True
    )
    first, second = compiled(*pair), compiled(*pair)
    assert first != second
    assert torch.autograd.grad(first, pair[0])[0].abs().sum() > 0


def test_compile_the_other_functions(pair):
    def step(x, y):
        custom = ss.sliced_divergence(
            x, y, lambda s, t, a, b: (a * (s - t) ** 2).sum(1), sigma=1.0, directions=3, rng=0
        )
        return custom + ss.max_sliced_wasserstein(x, y, rng=0).value

    compiled = torch.compile(step, fullgraph=True, backend="aot_eager")
    torch.testing.assert_close(gradient(compiled, *pair), gradient(step, *pair))


def test_compile_composes_with_func(pair):
    x, y = (tensor.detach() for tensor in pair)
    weights = torch.ones_like(x[:, 0])

    def shared_weights(x):
        return loss(x, y, x_weights=weights, y_weights=weights)

    def compiled(function):
        torch.compiler.reset()
        return torch.compile(function, fullgraph=True, backend="aot_eager")

    mapped, batch = torch.vmap(torch.func.grad(shared_weights)), torch.stack([x, 2 * x])
    torch.testing.assert_close(compiled(mapped)(batch), mapped(batch))
    with pytest.raises(Exception, match="jvp"):
        compiled(lambda x: torch.func.jvp(shared_weights, (x,), (x,)))(x)
    with pytest.raises(Exception, match="no second derivatives"):
        compiled(torch.func.grad(lambda x: torch.func.grad(shared_weights)(x).square().sum()))(x)
    annealed = compiled(loss)
    for sigma in np.linspace(1, 0.1, 12).tolist():
        torch.testing.assert_close(annealed(x, y, sigma), loss(x, y, sigma))


def test_func_transformations(pair):
    x, y = pair
    batch = torch.stack([x, 2 * x]).detach()
    expected = torch.stack(
        [torch.autograd.grad(loss(item.requires_grad_(), y), item)[0] for item in batch.clone()]
    )
    torch.testing.assert_close(torch.func.grad(loss)(batch[0], y), expected[0])
    torch.testing.assert_close(torch.vmap(torch.func.grad(loss), (0, None))(batch, y), expected)
    torch.testing.assert_close(
        torch.func.grad(lambda b: torch.vmap(loss, (1, None))(b.transpose(0, 1), y).sum())(batch), expected
    )
    torch.testing.assert_close(
        torch.func.jacrev(lambda x: loss(x, y, reduction="none"))(batch[0]).mean(0), expected[0]
    )


@pytest.mark.parametrize("randomness", ["same", "different"])
def test_vmap_randomness(pair, randomness):
    x, y = pair
    values = torch.vmap(lambda x: ss.sliced_wasserstein(x, y, directions=2), randomness=randomness)(
        x.expand(2, -1, -1)
    )
    assert (values[0] == values[1]) == (randomness == "same")


@pytest.mark.parametrize("divergence", [loss, ss.mmd])
@pytest.mark.parametrize("how", ["backward", "func", "compiled"])
def test_vmap_keeps_the_gradients_of_mapped_and_shared_inputs(pair, divergence, how):
    x, y = (z.detach().requires_grad_() for z in (torch.stack([pair[0], 2 * pair[0]]), pair[1]))
    expected = torch.autograd.grad(sum(divergence(item, y) for item in x), (x, y))

    def total(x, y):
        return torch.vmap(divergence, (0, None))(x, y).sum()

    if how == "func":
        found = torch.func.grad(total, (0, 1))(x, y)
    else:
        call = torch.compile(total, backend="aot_eager") if how == "compiled" else total
        found = torch.autograd.grad(call(x, y), (x, y))
    torch.testing.assert_close(found, expected, rtol=1e-3, atol=1e-5)


def test_large_gradients_are_computed_in_the_backward_pass(pair, monkeypatch):
    def root(x, y):
        return 3 * loss(x, y, reduction="root", smoothing="sampled")

    expected = gradient(root, *pair)
    monkeypatch.setattr(job, "_KEPT_GRADIENT_BYTES", 0)
    torch.testing.assert_close(gradient(root, *pair), expected)


def test_autocast_changes_nothing(pair):
    x, y = pair
    with torch.autocast(x.device.type, torch.bfloat16):
        inside, from_half = loss(x, y), loss(x.bfloat16(), y)
    torch.testing.assert_close(inside, loss(x, y))
    torch.testing.assert_close(from_half, loss(x.bfloat16().float(), y))


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32, torch.float64])
def test_dtype_and_device_are_kept(pair, dtype):
    x, y = (tensor.detach().to(dtype) for tensor in pair)
    value = loss(x.requires_grad_(), y)
    assert (value.dtype, value.device, value.shape) == (dtype, x.device, ())
    assert torch.autograd.grad(value, x)[0].dtype == dtype


@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
def test_gradient_mode_is_left_alone(pair, mode):
    with mode():
        assert not loss(*pair).requires_grad
        assert not torch.is_grad_enabled()


@pytest.mark.parametrize("reduction", ["mean", "none"])
def test_unsupported_derivatives_raise(pair, reduction):
    x, y = pair
    (first,) = torch.autograd.grad(
        loss(x, y, reduction=reduction).sum() + x.pow(3).sum(), x, create_graph=True
    )
    with pytest.raises(NotImplementedError, match="no second derivatives"):
        first.square().sum().backward()
    with pytest.raises(NotImplementedError, match="jvp"):
        torch.func.jvp(lambda x: loss(x, y, reduction=reduction), (x,), (x,))


def test_meta_tensors_give_shapes():
    x = torch.empty(2, 10, 3, device="meta")
    assert loss(x, x, reduction="none").shape == (2, 5)


class Losses(torch.utils.data.Dataset):
    def __len__(self):
        return 2

    def __getitem__(self, _):
        x = np.random.default_rng(0).normal(size=(2, 20_000, 8))
        return loss(*torch.tensor(x)).item(), loss(*x)


def test_forked_workers():
    expected = Losses()[0]  # starts the threads, which a fork leaves behind
    loader = torch.utils.data.DataLoader(
        Losses(), batch_size=None, num_workers=1, multiprocessing_context="fork", timeout=60
    )
    assert [tuple(map(float, found)) for found in loader] == [expected] * 2
