"""`from_hidden_states` against autograd through the whole logits."""

import math

import pytest

import fdiv

torch = pytest.importorskip("torch")
from torch.utils.checkpoint import checkpoint  # noqa: E402

from fdiv.densities.tokens import chunked_loss  # noqa: E402
from fdiv.densities.vectors import dispatch  # noqa: E402
from tests.densities.textbook import divergence, textbook  # noqa: E402

MASK = torch.tensor([[0, 0, 1, 1, 1, 1, 1], [1, 1, 1, 1, 0, 0, 0], [1, 1, 1, 1, 1, 1, 1]])


@pytest.fixture(autouse=True)
def small_chunks(monkeypatch):
    monkeypatch.setattr(chunked_loss, "_CPU_POSITIONS", 6)
    monkeypatch.setattr(chunked_loss, "_CPU_GENERAL_CELLS", 200)
    monkeypatch.setattr(dispatch, "_FEW", 0)


@pytest.fixture
def models():
    """The teacher's hidden states and head, then the narrower student's."""
    with torch.random.fork_rng():
        torch.manual_seed(0)
        hidden = [torch.randn(3, 7, width).mul(3).requires_grad_() for width in (12, 8)]
        return hidden[0], torch.nn.Linear(12, 50), hidden[1], torch.nn.Linear(8, 50)


def leaves(models):
    return [models[0], *models[1].parameters(), models[2], *models[3].parameters()]


def plain(p_hidden, p_head, q_hidden, q_head, name="kl", mask=None, temperature=1.0):
    values = textbook(p_head(p_hidden).double() / temperature, q_head(q_hidden).double() / temperature, name)
    return values.mean() if mask is None else values[mask == 1].mean()


def assert_same(loss, truth, inputs, tolerance=1e-5):
    assert loss.item() == pytest.approx(truth.item(), rel=tolerance)
    for found, true in zip(torch.autograd.grad(3 * loss, inputs), torch.autograd.grad(3 * truth, inputs), strict=True):
        assert found.dtype == true.dtype
        assert (found - true).abs().max() < tolerance * true.abs().max()


@pytest.mark.parametrize("name", ["kl", "reverse-kl", "js(0.9)", "tv", "triangular"])
@pytest.mark.parametrize("capped", [False, True])
def test_values_and_gradients(name, capped, models):
    inputs = leaves(models)
    if capped:
        models[3].register_forward_hook(lambda _head, _hidden, logits: 5 * (logits / 5).tanh())
    loss = fdiv.from_hidden_states(*models, divergence(name), mask=MASK, temperature=1.5)
    assert_same(loss, plain(*models, name, MASK, 1.5), inputs)


def test_a_shared_weight_and_a_frozen_teacher(models):
    teacher, student, weight = models[2].detach().flip(0), models[2], models[3].weight

    def head(hidden):
        return hidden @ weight.T

    loss = fdiv.from_hidden_states(teacher, weight, student, weight)
    assert_same(loss, plain(teacher, head, student, head), [student, weight])
    assert_same(fdiv.from_hidden_states(teacher, head, student, head), plain(teacher, head, student, head), [weight])


def test_a_mask_that_is_one_longer_and_one_that_leaves_nothing(models):
    p_hidden, p_head, q_hidden, q_head = models
    used = MASK[:, :-1] & MASK[:, 1:]
    damaged = p_hidden[:, :-1].masked_fill(used[..., None] == 0, math.nan)
    loss = fdiv.from_hidden_states(damaged, p_head, q_hidden[:, :-1], q_head, mask=MASK.numpy())
    assert_same(loss, plain(p_hidden[:, :-1], p_head, q_hidden[:, :-1], q_head, mask=used), leaves(models))
    nothing = fdiv.from_hidden_states(*models, mask=0 * MASK)
    assert nothing == 0
    assert not any(each.any() for each in torch.autograd.grad(nothing, leaves(models)))


@pytest.mark.parametrize("how", ["bfloat16", "autocast"])
def test_half_precision(how, models):
    if how == "bfloat16":
        models = [each.bfloat16() for each in models]
    with torch.autocast("cpu", enabled=how == "autocast"):
        loss, truth = fdiv.from_hidden_states(*models), plain(*models)
    assert loss.dtype == torch.float32
    assert loss.item() == pytest.approx(truth.item(), rel=1e-5)
    assert_same(loss, truth, leaves(models), 2e-2)


def test_modes_of_autograd(models):
    inputs = leaves(models)
    for mode in (torch.no_grad, torch.inference_mode):
        with mode():
            assert fdiv.from_hidden_states(*models).item() == pytest.approx(plain(*models).item())
    assert_same(checkpoint(fdiv.from_hidden_states, *models, use_reentrant=False), plain(*models), inputs)
    twice = fdiv.from_hidden_states(*models)
    torch.autograd.grad(7 * twice, inputs, retain_graph=True)
    assert_same(twice, plain(*models), inputs)
    with pytest.raises(fdiv.InputError, match="second derivative"):
        torch.autograd.grad(fdiv.from_hidden_states(*models), inputs, create_graph=True)
    curvatures = []
    for loss_of in (fdiv.from_hidden_states, plain):
        (gradient,) = torch.autograd.grad(loss_of(*models[:3], lambda h: models[3](h)), models[2], create_graph=True)
        curvatures.append(gradient.square().sum())
    assert_same(*curvatures, inputs, 1e-4)


def test_only_a_chunk_of_logits_is_made_and_none_is_kept(models):
    made, kept = [], []

    def head(hidden):
        made.append(len(hidden))
        return models[3](hidden)

    with torch.autograd.graph.saved_tensors_hooks(lambda each: kept.append(each.shape) or each, lambda each: each):
        losses = fdiv.from_hidden_states(*models), fdiv.from_hidden_states(*models[:3], head)
    sum(losses).backward()
    assert max(made) == 6
    assert not any(len(shape) > 1 and shape[-1] == 50 for shape in kept)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda a, b, c, d: (a, b, c[:, 1:], d), "same positions"),
        (lambda a, b, c, d: (a, b.weight.T, c, d), "vocabulary × width"),
        (lambda a, b, c, d: (a, b.weight[:48], c, d), "same vocabulary"),
        (lambda a, b, c, d: (a.detach().numpy(), b, c, d), "PyTorch tensors"),
        (lambda a, b, c, d: (a, b, c, [[1.0]]), "q_head must be"),
        (lambda a, b, c, d: (a, b, c * math.nan, d), "q holds NaN"),
    ],
)
def test_refusals(change, cause, models):
    with pytest.raises(fdiv.InputError, match=cause):
        fdiv.from_hidden_states(*change(*models))
