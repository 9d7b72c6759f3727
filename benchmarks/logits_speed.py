"""KL between two 1,024 × 50,257 float32 logit arrays: `exact` against SciPy's log_softmax and a sum."""

import tracemalloc

import numpy as np
from scipy.special import log_softmax
from timing import seconds

import fdiv


def with_scipy(p, q):
    log_p = log_softmax(p, axis=-1)
    return (np.exp(log_p) * (log_p - log_softmax(q, axis=-1))).sum(axis=-1)


def with_fdiv(p, q):
    return fdiv.exact(p, q, given="logits")


def main():
    rng = np.random.default_rng(0)
    p, noise = rng.standard_normal((2, 1024, 50_257), dtype=np.float32)
    p *= 3
    print("| Models | Mean KL | SciPy | `exact` | Ratio | Extra memory | Error, SciPy | Error, `exact` |")
    print("|---|---|---|---|---|---|---|---|")
    for name, q in [("unrelated", 3 * noise), ("tuned", p + noise / 5), ("quantised", p + noise / 100)]:
        theirs, ours = seconds(with_scipy, p, q), seconds(with_fdiv, p, q)
        tracemalloc.start()
        values = with_fdiv(p, q)
        extra = tracemalloc.get_traced_memory()[1] / (p.nbytes + q.nbytes)
        tracemalloc.stop()
        truth = with_scipy(p[:64].astype(float), q[:64].astype(float))
        errors = [np.abs(found[:64] / truth - 1).max() for found in (with_scipy(p[:64], q[:64]), values)]
        print(
            f"| {name} | {values.mean():.2g} | {theirs:.2f} s | {ours:.2f} s | {theirs / ours:.1f} | {extra:.1%} "
            f"| {errors[0]:.0e} | {errors[1]:.0e} |"
        )


if __name__ == "__main__":
    main()
