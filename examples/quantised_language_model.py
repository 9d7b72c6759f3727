"""How far is distilgpt2 from a copy with rounded weights? Exact KL from logits, beside estimates from tokens.

    pip install torch transformers
    python examples/quantised_language_model.py

It downloads distilbert/distilgpt2 (350 MB) from huggingface.co, and takes a few minutes on two cores.
"""

import copy

import torch
from transformers import AutoModelForCausalLM

import fdiv

SEQUENCES, TOKENS, BATCH = 96, 32, 16


def quantised(model, bits):
    """A copy whose layers' weights are rounded to `bits`, with one scale for each output channel."""
    result = copy.deepcopy(model)
    for weight in result.transformer.h.parameters():
        if weight.ndim == 2:
            step = weight.abs().amax(dim=0) / (2 ** (bits - 1) - 1)
            weight.copy_((weight / step).round() * step)
    return result


def generate(model):
    """Draws from the model itself. Top-k or a temperature would make them draws from something else."""
    start = torch.full((SEQUENCES, 1), model.config.bos_token_id)
    settings = {"do_sample": True, "top_k": 0, "max_new_tokens": TOKENS, "eos_token_id": None}
    return model.generate(start, attention_mask=torch.ones_like(start), **settings)


def compare(p, q, tokens):
    log_p, log_q = [], []

    def batches():
        for batch in tokens.split(BATCH):
            logits = [model(batch[:, :-1]).logits for model in (p, q)]
            for logs, each in zip((log_p, log_q), logits, strict=True):
                logs.append(each.log_softmax(-1).gather(-1, batch[:, 1:, None])[..., 0])
            yield {"p": logits[0], "q": logits[1], "tokens": batch[:, 1:]}

    print(fdiv.compare_logits(batches()))
    print("From the drawn tokens alone:")
    for estimator in ("k1", "k2", "k3"):
        result = fdiv.from_log_probs(torch.cat(log_p), torch.cat(log_q), estimator=estimator)
        print(f"  {estimator}  {result.raw: .5f} ± {result.standard_error:.5f}", *result.warnings, sep="\n       ")


def compare_top(p, q, tokens, k=20):
    """As if each model were behind a server that returns only its top k."""

    def listed(model):
        for batch in tokens.split(BATCH):
            logs, ids = model(batch[:, :-1]).logits.log_softmax(-1).topk(k)
            for sequence in zip(ids.tolist(), logs.tolist(), strict=True):
                yield [dict(zip(*position, strict=True)) for position in zip(*sequence, strict=True)]

    result = fdiv.from_top_log_probs(listed(p), listed(q))
    print(f"From the top {k}: at least {result:.3g}, with {result.details['unseen_mass']:.0%} of the mass unseen")


@torch.no_grad()
def main():
    torch.manual_seed(0)
    model = AutoModelForCausalLM.from_pretrained("distilbert/distilgpt2").eval()
    tokens = generate(model)
    for bits in (8, 6, 4):
        print(f"\nThe original against its {bits}-bit copy")
        rounded = quantised(model, bits)
        compare(model, rounded, tokens)
        compare_top(model, rounded, tokens)


if __name__ == "__main__":
    main()
