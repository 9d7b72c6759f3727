"""Divergences between logits, and as losses in training. It needs a Unix for the memory figures.

python benchmarks/logits_speed.py [arrays] [loss] [hidden] [cuda]    all but the first need PyTorch
"""

import math
import multiprocessing
import resource
import sys
from concurrent.futures import ProcessPoolExecutor

import numpy as np
from scipy.special import log_softmax
from timing import header, row, seconds

import fdiv

SHAPE = (1024, 50_257)
TOKENS, WIDTH, VOCABULARY = 2048, 1024, 50_000
FAMILIES = {"js(0.9)": fdiv.divergences.js(0.9), "alpha(0.3)": fdiv.divergences.alpha(0.3)}
LOSSES = [
    *((name, "float32") for name in ("kl", "reverse-kl", "js", "js(0.9)", "tv", "alpha(0.3)")),
    ("kl", "bfloat16"),
]


def with_scipy(p, q):
    log_p = log_softmax(p, axis=-1)
    return (np.exp(log_p) * (log_p - log_softmax(q, axis=-1))).sum(axis=-1)


def with_fdiv(p, q, name="kl"):
    return fdiv.exact(p, q, FAMILIES.get(name, name), given="logits")


def with_torch(p, q, name="kl"):
    """The sum over rows."""
    from torch.nn.functional import kl_div

    def kl(first, second):
        return kl_div(second, first, log_target=True, reduction="sum")

    if name == "tv":
        return (p.softmax(-1) - q.softmax(-1)).abs().sum() / 2
    log_p, log_q = p.log_softmax(-1), q.log_softmax(-1)
    if name == "alpha(0.3)":
        return (1 - (0.3 * log_p + 0.7 * log_q).exp().sum(-1)).sum() / (0.3 * 0.7)
    if name == "js":
        mean = log_p.logaddexp(log_q) - math.log(2)
        return (kl(log_p, mean) + kl(log_q, mean)) / 2
    if name == "js(0.9)":
        mixture = (log_p + math.log(0.9)).logaddexp(log_q + math.log(0.1))
        return 0.9 * kl(log_p, mixture) + 0.1 * kl(log_q, mixture)
    return kl(log_p, log_q) if name == "kl" else kl(log_q, log_p)


def hidden_with_fdiv(p_hidden, p_head, q_hidden, q_head, name):
    return fdiv.from_hidden_states(p_hidden, p_head, q_hidden, q_head, FAMILIES.get(name, name))


def hidden_with_torch(p_hidden, p_head, q_hidden, q_head, name):
    return with_torch(p_hidden @ p_head.T, q_hidden @ q_head.T, name) / len(q_hidden)


def arrays():
    p, noise = np.random.default_rng(0).standard_normal((2, *SHAPE), dtype=np.float32)
    p *= 3
    header("Models", "Mean KL", "SciPy", "`exact`", "Ratio", "Error, SciPy", "Error, `exact`")
    for name, q in [("Unrelated", 3 * noise), ("Tuned", p + noise / 5), ("Quantised", p + noise / 100)]:
        theirs, ours, values = seconds(with_scipy, p, q), seconds(with_fdiv, p, q), with_fdiv(p, q)
        truth = with_scipy(p[:64].astype(float), q[:64].astype(float))
        errors = (f"{np.abs(found[:64] / truth - 1).max():.0e}" for found in (with_scipy(p[:64], q[:64]), values))
        row(name, f"{values.mean():.2g}", f"{theirs:.2f} s", f"{ours:.3f} s", f"{theirs / ours:.1f}", *errors)


def time_and_memory(loss_of, inputs, learning, name, repeats=5):
    """Of a forward and a backward pass. The extra bytes include the gradients."""
    import torch

    on_cpu = inputs[0].is_cpu

    def step():
        for each in learning:
            each.grad = None
        loss_of(*inputs, name).sum().backward()
        if not on_cpu:
            torch.cuda.synchronize()

    def peak():
        return 1024 * resource.getrusage(0).ru_maxrss if on_cpu else torch.cuda.max_memory_allocated()

    # A small pass loads the code, whose memory is not the loss's.
    small = torch.randn(32, SHAPE[1], device=inputs[0].device, requires_grad=True)
    with_fdiv(small.detach(), small).sum().backward()
    if not on_cpu:
        torch.cuda.reset_peak_memory_stats()
    before = peak()
    took = seconds(step, repeats=repeats if on_cpu else 20)
    return took, peak() - before


def largest_error(found, truths):
    return max(float((each - true).abs().max() / true.abs().max()) for each, true in zip(found, truths, strict=True))


def logit_step(loss_of, name, dtype, device):
    """Seconds, extra bytes, and the gradient's largest error over its largest entry."""
    import torch

    torch.manual_seed(0)
    p, q = (torch.empty(SHAPE, dtype=getattr(torch, dtype), device=device).normal_(0, spread) for spread in (3, 0.2))
    q.add_(p).requires_grad_()
    costs = time_and_memory(loss_of, (p, q), [q], name)
    student = q[:32].detach().double().requires_grad_()
    truths = torch.autograd.grad(with_torch(p[:32].double(), student, name), student)
    return *costs, largest_error([q.grad[:32]], truths)


def hidden_step(loss_of, name, dtype, device):
    """As `logit_step`. The student's hidden states and head both learn."""
    import torch

    torch.manual_seed(0)
    shapes = [((TOKENS, WIDTH), 1), ((VOCABULARY, WIDTH), 3 / WIDTH**0.5)] * 2
    inputs = [torch.empty(shape, dtype=getattr(torch, dtype), device=device).normal_(0, s) for shape, s in shapes]
    learning = [each.requires_grad_() for each in inputs[2:]]
    costs = time_and_memory(loss_of, inputs, learning, name, repeats=3)
    wide = [each.detach().double().requires_grad_(each.requires_grad) for each in inputs]
    truths = torch.autograd.grad(hidden_with_torch(*wide, name), wide[2:])
    return *costs, largest_error([each.grad for each in learning], truths)


def table(step, losses, ours, cases, device):
    header("Loss", "PyTorch", ours, "Ratio", "Extra memory: PyTorch", ours, "Gradient error: PyTorch", ours)
    for case in cases:
        found = []
        for loss_of in losses:
            if device == "cuda":
                found.append(step(loss_of, *case, device))
                continue
            # Only a fresh process has a peak of its own.
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
                found.append(pool.submit(step, loss_of, *case, device).result())
        times, extras, errors = zip(*found, strict=True)
        cells = [*(f"{1e3 * each:.2f} ms" if device == "cuda" else f"{each:.2f} s" for each in times)]
        cells += [f"{times[0] / times[1]:.1f}", *(f"{each / 1e6:,.0f} MB" for each in extras)]
        row(", ".join(case), *cells, *(f"{each:.0e}" for each in errors))


def loss(device="cpu"):
    table(logit_step, (with_torch, with_fdiv), "`exact`", LOSSES, device)


def hidden(device="cpu"):
    cases = [("kl", "float32"), ("js(0.9)", "float32"), *[("kl", "bfloat16")] * (device == "cuda")]
    table(hidden_step, (hidden_with_torch, hidden_with_fdiv), "`from_hidden_states`", cases, device)


def cuda():
    import torch

    print(torch.cuda.get_device_name(), "with PyTorch", torch.__version__)
    for part in (loss, hidden):
        print()
        part("cuda")


if __name__ == "__main__":
    for part in (loss, hidden, cuda, arrays):
        if part.__name__ in (sys.argv[1:] or ["arrays", "loss", "hidden"]):
            part()
            print()
