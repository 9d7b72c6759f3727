"""Benchmarks that others designed: the test's power, large divergences, and mutual information.

python benchmarks/published.py [power] [large] [information]
"""

import sys

import numpy as np
from joblib import Parallel, delayed
from published_tasks import BEST_PEER, POWER
from timing import header, row

import fdiv

POWER_RUNS, NULL_RUNS, RESAMPLES = 200, 150, 199


def rejects(task, seed, null):
    rng = np.random.default_rng(seed)
    x, y = task.draw(rng, task.rows)
    if null:
        x, y = np.split(task.draw(rng, 2 * task.rows)[1], 2)
    return fdiv.two_sample_test(x, y, n_resamples=RESAMPLES, rng=seed, n_jobs=1).pvalue <= 0.05


def power():
    header("Task", "Power", "The best peer's", "Rejects if P = Q")
    found = []
    for name, task in POWER.items():
        runs = ((False, range(POWER_RUNS)), (True, range(1000, 1000 + NULL_RUNS)))
        ours, level = (np.mean(Parallel(-1)(delayed(rejects)(task, s, null) for s in seeds)) for null, seeds in runs)
        found.append((ours, BEST_PEER[name], level))
        row(name, *(f"{rate:.1%}" for rate in found[-1]))
    row("**Mean**", *(f"{rate:.1%}" for rate in np.mean(found, axis=0)))


if __name__ == "__main__":
    for part in (power,):
        if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
            part()
            print()
