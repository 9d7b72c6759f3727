"""Tensors on a CUDA device give what float64 gives on the CPU."""

import math

import numpy as np
import pytest

import fdiv
from fdiv.densities.vectors import dispatch

torch = pytest.importorskip("torch")
from tests.densities.textbook import NAMES, divergence, logits, ours, with_gradients  # noqa: E402

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


@pytest.fixture
def fused(monkeypatch):
    monkeypatch.setattr(dispatch, "_FEW", 0)


def assert_agrees(p, q, name, view=lambda each: each, **arguments):
    def loss(p, q, name):
        return ours(view(p), view(q), name, **arguments)

    values, *gradients = with_gradients(loss, p.cuda(), q.cuda(), name)
    true_values, *true_gradients = with_gradients(loss, p.double(), q.double(), name)
    tolerance = 1e-11 if q.dtype == torch.float64 else 1e-5
    # Only tv has a corner, through which a softmax's rounding passes unsquared.
    rounding = 2 * torch.finfo(values.dtype).eps if name == "tv" else 0
    assert values.is_cuda
    np.testing.assert_allclose(values.cpu(), true_values, rtol=tolerance, atol=rounding)
    for gradient, true in zip(gradients, true_gradients, strict=True):
        # Half precision rounds the gradient itself.
        allowed = max(tolerance, torch.finfo(gradient.dtype).eps) * true.abs().max() + rounding
        assert (gradient.cpu() - true).abs().max() < allowed


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("dtype", ["float64", "float32", "bfloat16"])
@pytest.mark.parametrize(("apart", "offset"), [(0.01, 0), (0.7, 100), (3, -2.5)])
def test_values_and_gradients(name, dtype, apart, offset, fused):
    p, q = logits((2, 5, 50_257), apart)
    q += offset
    p[0, 0, 3000:] = q[0, 0, 3000:] = p[0, 1, -1] = q[0, 2, 3] = -math.inf
    assert_agrees(p.to(getattr(torch, dtype)), q.to(getattr(torch, dtype)), name, lambda each: each[:, :-1])


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("absent", [-math.inf, torch.finfo().min, -1e9])
def test_masks(name, absent, fused):
    p, q = logits((4, 37))
    p[0, 30:] = q[0, 30:] = p[1, -1] = q[2, 3] = absent
    assert_agrees(p, q, name)


def test_js_of_rows_that_barely_overlap(fused):
    assert_agrees(*(each[:, :-1] for each in logits((2, 4, 1003), 30)), "js")


@pytest.mark.parametrize("name", ["kl", "js"])
def test_layouts(name, fused):
    p, q = logits((3, 4, 5, 300))
    assert_agrees(p, q, name, lambda each: each[:, 1:, ::2])
    assert_agrees(p[0, 0, 0], q[0, 0, 0], name)
    assert_agrees(p[0, 0, 0], q, name)
    assert_agrees(p.reshape(300, 60), q.reshape(300, 60), name, lambda each: each.T)
    assert_agrees(p.bfloat16(), q.half(), name)
    mask = p[..., 0] > 0
    assert_agrees(p.masked_fill(~mask[..., None], math.nan), q, name, mask=mask, temperature=2.5)


@pytest.mark.parametrize("name", ["reverse-kl", "js"])
@pytest.mark.parametrize(("at", "fault"), [(5, math.nan), (36, math.inf), (slice(None), -math.inf)])
def test_faults_are_named(name, at, fault, fused):
    p, q = logits((3, 37))
    q[1, at] = fault
    with pytest.raises(fdiv.InputError, match=r"^q h"):
        fdiv.exact(p.cuda(), q.cuda(), name, given="logits")


def test_autocast_and_compilation(fused):
    p, q = (each.cuda() for each in logits((40, 1000)))

    expected = with_gradients(ours, p.double(), q.double(), "kl")
    for function in (torch.autocast("cuda")(ours), torch.compile(ours, fullgraph=True, backend="aot_eager")):
        for each, true in zip(with_gradients(function, p, q, "kl"), expected, strict=True):
            assert (each - true).abs().max() < 1e-5 * true.abs().max()


@pytest.mark.parametrize("dtype", ["float32", "float16", "bfloat16"])
@pytest.mark.parametrize("masks_on", ["cpu", "cuda"])
def test_compare_logits(dtype, masks_on):
    p, q = (each.to(getattr(torch, dtype)) for each in logits((3, 41, 5003)))
    tokens = p.argmax(-1)
    tokens[0, 5] = -100
    mask = torch.arange(41) < torch.tensor([41, 0, 17])[:, None]
    p[~mask] = math.nan
    found = fdiv.compare_logits(p.cuda(), q.cuda(), mask=mask.to(masks_on), tokens=tokens.to(masks_on))
    expected = fdiv.compare_logits(p.double(), q.double(), mask=mask, tokens=tokens)
    assert str(found) == str(expected)
    assert found.quantiles == pytest.approx(expected.quantiles, rel=1e-5)


@pytest.mark.parametrize("name", ["kl", "js", "squared-hellinger", "tv"])
@pytest.mark.parametrize("dtype", ["float32", "float16", "bfloat16"])
def test_the_general_path_and_pointwise(name, dtype):
    p, q = (each.to(getattr(torch, dtype)) for each in logits((4, 300)))

    def of_draws(p, q, name):
        return fdiv.pointwise(-p.abs(), -q.abs(), name, mask=torch.arange(1200).reshape(4, 300) % 3 > 0)

    tolerance = max(1e-5, torch.finfo(p.dtype).eps)
    for function in (ours, of_draws):
        found = with_gradients(function, p.cuda(), q.cuda(), name)
        for each, true in zip(found, with_gradients(function, p.double(), q.double(), name), strict=True):
            assert each.is_cuda
            assert (each.cpu() - true).abs().max() < tolerance * true.abs().max()


@pytest.mark.parametrize("name", ["kl", "js(0.9)", "triangular"])
@pytest.mark.parametrize("autocast", [False, True])
@pytest.mark.parametrize("called", [False, True])
def test_hidden_states(name, autocast, called):
    p, q = (each / 3 for each in logits((3, 400, 32), apart=2))
    weight, _ = logits((1000, 32))
    mask = p[..., 0] > -1

    def loss(hidden, weight, name):
        head = (lambda each: each @ weight.T) if called else weight
        with torch.autocast("cuda", torch.bfloat16, enabled=autocast and hidden.dtype == torch.float32):
            return fdiv.from_hidden_states(p.to(hidden), weight.detach(), hidden, head, divergence(name), mask=mask)

    found = with_gradients(loss, q.cuda(), weight.cuda() / 9, name)
    for each, true in zip(found, with_gradients(loss, q.double(), weight.double() / 9, name), strict=True):
        assert each.is_cuda
        assert (each.cpu() - true).abs().max() < (5e-2 if autocast else 1e-5) * true.abs().max()


def test_log_probabilities():
    log_p, log_q = (-each.abs() for each in logits((50, 20), 0.01))
    mask = log_p > -5
    found = fdiv.from_log_probs(log_p.cuda(), log_q.cuda(), mask=mask.cuda())
    assert found.value == pytest.approx(fdiv.from_log_probs(log_p, log_q, mask=mask).value)


def test_distributions():
    p, q = (torch.distributions.Normal(torch.tensor(mean, device="cuda"), 1.0) for mean in (0.0, 1.0))
    np.testing.assert_allclose(fdiv.exact(p, q).cpu(), 0.5, rtol=1e-6)
    state = torch.cuda.get_rng_state()
    first, second = (fdiv.monte_carlo(p, q, rng=0) for _ in range(2))
    assert first.value == second.value == pytest.approx(0.5, abs=4 * first.standard_error)
    assert torch.equal(state, torch.cuda.get_rng_state())
