"""The manual's recipes give one value under any padding, and its mistakes are refused. A tiny model stands in."""

import re
from pathlib import Path
from types import SimpleNamespace

import pytest

import fdiv

torch = pytest.importorskip("torch")

PAD, VOCABULARY, WIDTH = 0, 40, 8
LENGTHS = (12, 11, 7, 3)


class Model(torch.nn.Module):
    """With the interface of Hugging Face's. A position mixes its token with the real ones before it."""

    def __init__(self):
        super().__init__()
        self.tokens = torch.nn.Embedding(VOCABULARY, WIDTH)
        self.places = torch.nn.Embedding(max(LENGTHS), WIDTH)
        self.lm_head = torch.nn.Linear(WIDTH, VOCABULARY, bias=False)

    def base_model(self, input_ids, attention_mask, position_ids):
        own = self.tokens(input_ids) + self.places(position_ids)
        return SimpleNamespace(last_hidden_state=own + (own * attention_mask[..., None]).cumsum(1).tanh())

    def forward(self, **inputs):
        return SimpleNamespace(logits=self.lm_head(self.base_model(**inputs).last_hidden_state))


@pytest.fixture(scope="module")
def manual():
    page = (Path(__file__).parents[2] / "docs" / "language-models.md").read_text(encoding="utf-8")
    names = {}
    exec("\n".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL)), names)
    return SimpleNamespace(**names)


@pytest.fixture(scope="module")
def models():
    with torch.random.fork_rng():
        torch.manual_seed(0)
        model, copy = Model(), Model()
    copy.load_state_dict({name: (4 * weight).round() / 4 for name, weight in model.state_dict().items()})
    return model, copy


def padded(side, lengths=LENGTHS):
    texts = [torch.randint(1, VOCABULARY, (n,), generator=torch.Generator().manual_seed(n)) for n in lengths]
    ids = torch.nn.utils.rnn.pad_sequence(texts, batch_first=True, padding_value=PAD, padding_side=side)
    return {"input_ids": ids, "attention_mask": (ids != PAD).long()}


@pytest.mark.parametrize("side", ["left", "right"])
@pytest.mark.parametrize(
    ("recipe", "unscored"),
    [("distillation_loss", 0), ("loss_from_logits", 0), ("kl_penalty", 1), ("from_drawn_tokens", 1)],
)
def test_a_mean_is_over_the_real_tokens(side, recipe, unscored, manual, models):
    def value(batch):
        with torch.no_grad():
            return float(getattr(manual, recipe)(*models, batch))

    total = sum((length - unscored) * value(padded(side, [length])) for length in LENGTHS)
    assert value(padded(side)) == pytest.approx(total / sum(length - unscored for length in LENGTHS), rel=1e-5)


@pytest.mark.parametrize("side", ["left", "right"])
def test_a_model_against_its_copy(side, manual, models):
    found = manual.against_copy(*models, [padded(side)])
    alone = manual.against_copy(*models, [padded(side, [length]) for length in LENGTHS])
    assert found.estimate.details == {"positions": sum(LENGTHS) - len(LENGTHS), "sequences": len(LENGTHS)}
    assert (found.estimate.value, found.perplexity_q) == pytest.approx((alone.estimate.value, alone.perplexity_q), 1e-5)
    assert not found.warnings


def arguments(manual, models, side):
    batch = padded(side)
    return *(manual.run(each, batch).logits[:, :-1] for each in models), batch["attention_mask"], batch["input_ids"]


def test_a_cut_mask_is_right_only_on_the_right(manual, models):
    p, q, mask, ids = arguments(manual, models, "right")
    assert fdiv.compare_logits([(p, q, mask[:, 1:], ids[:, 1:])]) == fdiv.compare_logits([(p, q, mask, ids)])

    p, q, mask, ids = arguments(manual, models, "left")
    labels = ids.masked_fill(mask == 0, -100)
    # With noise in the logits only the tokens show the padding, and with no ids only the logits do.
    noisy = p + torch.arange(p.shape[1])[:, None] % 2 * torch.linspace(0, 1, VOCABULARY)
    for batch in [(noisy, q, mask[:, 1:], ids[:, 1:]), (p, q, mask[:, 1:]), (p, q, None, labels)]:
        with pytest.raises(fdiv.InputError, match="padded on the left"):
            fdiv.compare_logits([batch])


def test_masks_that_were_right_before_still_are(manual, models):
    p, q, mask, ids = arguments(manual, models, "left")
    by_hand = mask[:, :-1] & mask[:, 1:]
    assert fdiv.compare_logits([(p, q, by_hand, ids[:, 1:])]) == fdiv.compare_logits([(p, q, mask, ids)])
    after_prompt = mask[:, 1:] * (mask.cumsum(1)[:, 1:] > 2)
    assert fdiv.compare_logits([(p, q, after_prompt, ids[:, 1:])]).estimate.details["positions"] == sum(LENGTHS) - 8


@pytest.mark.parametrize("side", ["left", "right"])
def test_padding_with_no_mask(side, manual, models):
    p, q, mask, ids = arguments(manual, models, side)
    with pytest.raises(fdiv.InputError, match="padded with the token 0"):
        fdiv.compare_logits(p, q, tokens=ids)
    assert fdiv.compare_logits(p[::3], q[::3], tokens=ids[::3]).warnings[0].code == "padding"
    assert not fdiv.compare_logits(p, q, mask=torch.ones_like(mask), tokens=ids).warnings
    ids[0, 4:7] = PAD  # as spaces come in code
    assert not fdiv.compare_logits(p, q, tokens=ids).warnings
