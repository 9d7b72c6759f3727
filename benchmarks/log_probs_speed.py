"""`from_log_probs` on 50 million float32 values, checks included, against the bare NumPy line for k3."""

import tracemalloc
from functools import partial

import numpy as np
from timing import seconds

import fdiv


def bare(log_p, log_q):
    d = log_q - log_p
    return (np.expm1(d) - d).mean()


def main():
    rng = np.random.default_rng(0)
    log_p, noise = -rng.standard_exponential(50_000_000, np.float32), rng.standard_normal(50_000_000, np.float32)
    mask = np.arange(500) < rng.integers(100, 500, (100_000, 1))
    print("| Input | Spread of d | NumPy | `from_log_probs` | Ratio | Extra memory |\n|---|---|---|---|---|---|")
    for name, shape, options in [("flat", -1, {}), ("100,000 × 500, masked", mask.shape, {"mask": mask})]:
        for spread in (0.01, 0.09, 1.0):
            pair = log_p.reshape(shape), (log_p + spread * noise - spread**2 / 2).reshape(shape)
            call = partial(fdiv.from_log_probs, *pair, **options)
            theirs, ours = seconds(bare, *pair), seconds(call)
            tracemalloc.start()
            call()
            extra = tracemalloc.get_traced_memory()[1] / 1e6
            tracemalloc.stop()
            print(f"| {name} | {spread} | {theirs:.2f} s | {ours:.2f} s | {ours / theirs:.2f} | {extra:.0f} MB |")


if __name__ == "__main__":
    main()
