"""Runs each recipe of docs/language-models.md on real models and their 4-bit copies, under each kind of padding.

python benchmarks/language_models.py [MODEL...]    it needs PyTorch and transformers, and downloads the models
"""

import copy
import re
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import torch
from timing import header, row
from transformers import AutoModelForCausalLM, AutoTokenizer

import fdiv

MODELS = ["HuggingFaceTB/SmolLM2-135M-Instruct", "distilbert/distilgpt2"]
LENGTHS = [4, 9, 14, 19, 24, 29, 31, 32]
TOP = 20
GROUP = 32  # weights that share a scale


def recipes():
    page = (Path(__file__).parent.parent / "docs" / "language-models.md").read_text(encoding="utf-8")
    found = {"print": lambda *_: None}
    exec("\n".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL)), found)
    return SimpleNamespace(**found)


@torch.no_grad()
def rounded(model):
    result = copy.deepcopy(model)
    embeddings = result.get_input_embeddings().weight
    for weight in result.base_model.parameters():
        if weight.ndim == 2 and weight is not embeddings:
            groups = weight.view(-1, GROUP)
            step = groups.abs().amax(dim=1, keepdim=True).clamp(min=1e-12) / 7
            groups.copy_((groups / step).round() * step)
    return result


def drawn(model, tokenizer):
    """Texts from the model itself, with no top-k, as `from_log_probs` needs them."""
    torch.manual_seed(0)
    start = tokenizer(["The"] * len(LENGTHS), return_tensors="pt")
    settings = {"do_sample": True, "top_k": 0, "top_p": 1.0, "temperature": 1.0, "eos_token_id": None}
    ids = model.generate(**start, max_new_tokens=max(LENGTHS), **settings)
    return [each[:length].tolist() for each, length in zip(ids, LENGTHS, strict=True)]


@torch.no_grad()
def top_tokens(manual, model, batch):
    """As a server would return them."""
    logs, ids = manual.run(model, batch).logits.log_softmax(-1).topk(TOP)
    for row_ids, row_logs, real in zip(ids, logs, batch["attention_mask"] == 1, strict=True):
        pairs = zip(row_ids[real][:-1].tolist(), row_logs[real][:-1].tolist(), strict=True)
        yield [dict(zip(*pair, strict=True)) for pair in pairs]


def results(manual, model, small, batches):
    """Each recipe's value over all the batches, and for a loss the norm of its gradient."""
    tokens = np.array([int(batch["attention_mask"].sum()) for batch in batches])
    predictions = tokens - [len(batch["input_ids"]) for batch in batches]
    summary = manual.against_copy(model, small, batches)
    from_draws = [manual.from_drawn_tokens(model, small, batch).value for batch in batches]
    listed = [[text for batch in batches for text in top_tokens(manual, each, batch)] for each in (model, small)]
    found = {
        "`against_copy`: KL": summary.estimate.value,
        "`against_copy`: the copy's perplexity": summary.perplexity_q,
        "`from_drawn_tokens`": np.average(from_draws, weights=predictions),
        f"The top {TOP} tokens": fdiv.from_top_log_probs(*listed).value,
    }
    js = fdiv.divergences.js(0.9)
    losses = {
        "`distillation_loss`, `js(0.9)`": (lambda batch: manual.distillation_loss(model, small, batch, js), tokens),
        "`loss_from_logits`, `js(0.9)`": (lambda batch: manual.loss_from_logits(model, small, batch, js), tokens),
        "`kl_penalty`": (lambda batch: manual.kl_penalty(small, model, batch), predictions),
    }
    for name, (loss_of, sizes) in losses.items():
        small.zero_grad()
        found[name] = 0.0
        for batch, share in zip(batches, sizes / sizes.sum(), strict=True):
            loss = loss_of(batch) * share
            loss.backward()
            found[name] += loss.item()
        found[f"{name}: the gradient's norm"] = sum(each.grad.square().sum() for each in small.parameters()) ** 0.5
    return {name: float(value) for name, value in found.items()}


@torch.no_grad()
def mistakes(manual, model, small, left):
    ids, mask = left["input_ids"], left["attention_mask"]
    blind = [each(ids).logits[:, :-1] for each in (model, small)]
    told = [manual.run(each, left).logits[:, :-1] for each in (model, small)]
    cases = {
        "no mask at all": (*blind, None, ids[:, 1:]),
        "mask[:, 1:], and none for the model": (*blind, mask[:, 1:], ids[:, 1:]),
        "mask[:, 1:]": (*told, mask[:, 1:], ids[:, 1:]),
        "mask[:, 1:], no tokens, and none for the model": (*blind, mask[:, 1:]),
        "mask[:, 1:], and no tokens": (*told, mask[:, 1:]),
    }
    for name, batch in cases.items():
        try:
            outcome = f"gives {fdiv.compare_logits([batch]).estimate.value:.4f}"
        except fdiv.InputError:
            outcome = "is refused"
        print(f"Left padding with {name} {outcome}")


def main(name):
    manual = recipes()
    tokenizer = AutoTokenizer.from_pretrained(name)
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
    model = AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32).eval()
    small = rounded(model)
    model.requires_grad_(False)
    texts = drawn(model, tokenizer)

    def padded(some, side):
        return tokenizer.pad({"input_ids": some}, padding_side=side, return_tensors="pt")

    layouts = [[padded([text], "right") for text in texts], [padded(texts, "right")], [padded(texts, "left")]]
    found = [results(manual, model, small, batches) for batches in layouts]
    print(f"\n{name}\n")
    header("Recipe", "No padding", "Right", "Left", "Largest relative difference")
    for recipe in found[0]:
        values = np.array([each[recipe] for each in found])
        row(recipe, *(f"{value:.5g}" for value in values), f"{np.ptp(values) / values[0]:.0e}")
    print()
    mistakes(manual, model, small, padded(texts, "left"))


if __name__ == "__main__":
    for model_name in sys.argv[1:] or MODELS:
        main(model_name)
