"""Divergences between two 1,024 × 50,257 arrays of logits. It needs a Unix for the memory figures.

python benchmarks/logits_speed.py [arrays] [loss] [cuda]    the last two need PyTorch
"""

import multiprocessing
import resource
import sys
from concurrent.futures import ProcessPoolExecutor

import numpy as np
from scipy.special import log_softmax
from timing import header, row, seconds

import fdiv

SHAPE = (1024, 50_257)


def with_scipy(p, q):
    log_p = log_softmax(p, axis=-1)
    return (np.exp(log_p) * (log_p - log_softmax(q, axis=-1))).sum(axis=-1)


def with_fdiv(p, q, divergence="kl"):
    return fdiv.exact(p, q, divergence, given="logits")


def with_torch(p, q, divergence="kl"):
    from torch.nn.functional import kl_div

    log_p, log_q = p.log_softmax(-1), q.log_softmax(-1)
    mean = log_p.logaddexp(log_q) - np.log(2) if divergence == "js" else None
    pairs = {"kl": [(log_q, log_p)], "reverse-kl": [(log_p, log_q)], "js": [(mean, log_p), (mean, log_q)]}[divergence]
    return sum(kl_div(*pair, log_target=True, reduction="sum") for pair in pairs) / len(pairs)


def arrays():
    p, noise = np.random.default_rng(0).standard_normal((2, *SHAPE), dtype=np.float32)
    p *= 3
    header("Models", "Mean KL", "SciPy", "`exact`", "Ratio", "Error, SciPy", "Error, `exact`")
    for name, q in [("Unrelated", 3 * noise), ("Tuned", p + noise / 5), ("Quantised", p + noise / 100)]:
        theirs, ours, values = seconds(with_scipy, p, q), seconds(with_fdiv, p, q), with_fdiv(p, q)
        truth = with_scipy(p[:64].astype(float), q[:64].astype(float))
        errors = (f"{np.abs(found[:64] / truth - 1).max():.0e}" for found in (with_scipy(p[:64], q[:64]), values))
        row(name, f"{values.mean():.2g}", f"{theirs:.2f} s", f"{ours:.3f} s", f"{theirs / ours:.1f}", *errors)


def training_step(loss_of, divergence, dtype, device):
    """Seconds, extra bytes with the gradient included, and its largest error over its largest entry."""
    import torch

    def step(p, q):
        q.grad = None
        loss_of(p, q.requires_grad_(), divergence).sum().backward()
        return q.grad[:32].cpu()

    def peak():
        return torch.cuda.max_memory_allocated() if device == "cuda" else 1024 * resource.getrusage(0).ru_maxrss

    torch.manual_seed(0)
    p, q = (torch.empty(SHAPE, dtype=getattr(torch, dtype), device=device).normal_(0, spread) for spread in (3, 0.2))
    q += p
    step(p[:32], q[:32].detach())
    before, took = peak(), seconds(step, p, q)
    extra, truth = peak() - before, p[:32].double()
    student = q[:32].detach().double().requires_grad_()
    with_torch(truth, student, divergence).backward()
    return took, extra, float((q.grad[:32] - student.grad).abs().max() / student.grad.abs().max())


def loss(device="cpu"):
    header(
        "Loss", "PyTorch", "`exact`", "Ratio", "Extra memory: PyTorch", "`exact`", "Gradient error: PyTorch", "`exact`"
    )
    for case in [("kl", "float32"), ("reverse-kl", "float32"), ("js", "float32"), ("kl", "bfloat16")]:
        found = []
        for loss_of in (with_torch, with_fdiv):
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
                found.append(pool.submit(training_step, loss_of, *case, device).result())
        times, extras, errors = zip(*found, strict=True)
        cells = [*(f"{each:.3f} s" for each in times), f"{times[0] / times[1]:.1f}"]
        row(", ".join(case), *cells, *(f"{each / 1e6:,.0f} MB" for each in extras), *(f"{each:.0e}" for each in errors))


def cuda():
    loss("cuda")


if __name__ == "__main__":
    for part in (loss, cuda, arrays):
        if part.__name__ in (sys.argv[1:] or ["arrays", "loss"]):
            part()
            print()
