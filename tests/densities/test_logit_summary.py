"""`compare_logits` against a plain twin."""

import json
import math
import weakref

import numpy as np
import pytest
from scipy.special import log_softmax, softmax

import fdiv
from fdiv.densities.tokens import logit_summary


@pytest.fixture
def batch():
    rng = np.random.default_rng(0)
    p = 3 * rng.normal(size=(6, 20, 50))
    tokens = (p + rng.gumbel(size=p.shape)).argmax(axis=-1)
    return p, p + rng.normal(size=p.shape) * rng.random((6, 1, 1)), np.arange(20) < rng.integers(5, 21, (6, 1)), tokens


def test_equals_the_plain_sums(batch, monkeypatch):
    monkeypatch.setattr(logit_summary, "_BLOCK", 400)
    p, q, mask, tokens = batch
    log_p, log_q = log_softmax(p, axis=-1), log_softmax(q, axis=-1)
    kl = (np.exp(log_p) * (log_p - log_q)).sum(axis=-1)
    result = fdiv.compare_logits(np.where(mask[..., None], p, np.nan), q, mask=mask, tokens=tokens)
    residuals = ((kl - kl[mask].mean()) * mask).sum(axis=1)
    assert result.estimate.value == pytest.approx(kl[mask].mean())
    assert result.estimate.standard_error == pytest.approx(math.sqrt(6 / 5 * residuals @ residuals) / mask.sum())
    assert result.quantiles == pytest.approx({level: np.quantile(kl[mask], level) for level in result.quantiles})
    assert result.top_agreement == (p.argmax(-1) == q.argmax(-1))[mask].mean()
    assert [kl[each.sequence, each.position] for each in result.worst] == sorted(kl[mask])[::-1][:10]
    of_p, of_q = (np.exp(-np.take_along_axis(each, tokens[..., None], -1)[mask].mean()) for each in (log_p, log_q))
    assert (result.perplexity_p, result.perplexity_q, result.perplexity_ratio) == pytest.approx(
        (of_p, of_q, of_q / of_p)
    )
    assert not result.warnings
    assert "Perplexity" in repr(result)
    assert json.dumps(result.to_dict())


def test_batches_give_the_same_and_are_let_go(batch):
    alive = []

    def made(top):
        assert all(each() is None for each in alive)
        parts = [each[top : top + 2].copy() for each in batch]
        alive.append(weakref.ref(parts[0]))
        return dict(zip(("p", "q", "mask", "tokens"), parts, strict=True)) if top else parts

    whole = fdiv.compare_logits(*batch[:2], tokens=np.where(batch[2], batch[3], -100))
    assert fdiv.compare_logits(map(made, (0, 2, 4))) == whole
    p, q, tokens = ([row[used] for row, used in zip(each, batch[2], strict=True)] for each in (*batch[:2], batch[3]))
    assert fdiv.compare_logits(p, iter(q), tokens=tokens) == whole


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_tensors(batch, dtype):
    torch = pytest.importorskip("torch")
    p, q = (torch.tensor(each, dtype=getattr(torch, dtype), requires_grad=True) for each in batch[:2])
    result = fdiv.compare_logits(p, q, mask=torch.tensor(batch[2]), tokens=torch.tensor(batch[3]))
    twin = fdiv.compare_logits(*(each.detach().double().numpy() for each in (p, q)), mask=batch[2], tokens=batch[3])
    assert (result.estimate.value, result.perplexity_q) == pytest.approx(
        (twin.estimate.value, twin.perplexity_q), rel=1e-5
    )


def test_a_dtensor_is_gathered(batch):
    torch = pytest.importorskip("torch")
    from torch.distributed import tensor
    from torch.testing._internal.distributed.fake_pg import FakeStore

    torch.distributed.init_process_group("fake", store=FakeStore(), rank=0, world_size=1)
    try:
        mesh = tensor.init_device_mesh("cpu", (1,))
        p, q, mask, tokens = (
            tensor.distribute_tensor(torch.tensor(each), mesh, [tensor.Shard(each.ndim - 1)]) for each in batch
        )
        result = fdiv.compare_logits(p, q, mask=mask, tokens=tokens)
        values = fdiv.exact(p, q, given="logits", mask=mask)
        with pytest.raises(fdiv.InputError, match="no DTensor"):
            fdiv.from_hidden_states(p, torch.eye(50), q, torch.eye(50))
    finally:
        torch.distributed.destroy_process_group()
    assert str(result) == str(fdiv.compare_logits(*batch[:2], mask=batch[2], tokens=batch[3]))
    assert float(values.sum()) / batch[2].sum() == pytest.approx(result.estimate.value)


def test_notices(batch):
    p, q, _, tokens = batch
    ids = np.roll(tokens, 1, axis=1)
    unshifted = fdiv.compare_logits(p, q, tokens=ids)
    assert [each.code for each in unshifted.warnings] == ["unshifted"]
    assert unshifted.perplexity_q == fdiv.compare_logits(p[:, :-1], q[:, :-1], tokens=ids[:, 1:]).perplexity_q
    q[0, 0, 0] = -np.inf
    result = fdiv.compare_logits(p, q)
    assert (result.estimate.value, result.quantiles[1.0], result.warnings[0].code) == (math.inf, math.inf, "infinite")
    assert math.isfinite(result.quantiles[0.5])


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda p, q, m, t: fdiv.compare_logits(p), "both p and q"),
        (lambda p, q, m, t: fdiv.compare_logits([]), "no positions"),
        (lambda p, q, m, t: fdiv.compare_logits([p, q]), "Each batch"),
        (lambda p, q, m, t: fdiv.compare_logits(p, q[..., 1:]), "vocabulary"),
        (lambda p, q, m, t: fdiv.compare_logits(p, q, mask=m[:, 1:]), "mask has shape"),
        (lambda p, q, m, t: fdiv.compare_logits([(p, q, t)]), "mask must hold"),
        (lambda p, q, m, t: fdiv.compare_logits(p, q, tokens=t + 50), "0 to 49"),
        (lambda p, q, m, t: fdiv.compare_logits([(p, q, m, t), (p, q)]), "Only some"),
        (lambda p, q, m, t: fdiv.compare_logits(softmax(p, axis=-1), q), "probabilities"),
        (lambda p, q, m, t: fdiv.compare_logits(np.sort(p)[..., :-6:-1], np.sort(q)[..., :-6:-1]), "own top 5"),
        (lambda p, q, m, t: fdiv.compare_logits(p * np.nan, q), "NaN"),
    ],
)
def test_refusals(batch, call, cause):
    with pytest.raises(fdiv.InputError, match=cause):
        call(*batch)
