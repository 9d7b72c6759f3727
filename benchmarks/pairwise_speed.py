"""`pairwise` against a Python loop over pairs of Wang's estimator on SciPy's cKDTree.

python benchmarks/pairwise_speed.py           the loop runs over up to 1,500 random pairs and is scaled up
python benchmarks/pairwise_speed.py --full    the loop runs over every pair, which takes minutes
"""

import sys
import time
from itertools import combinations

import numpy as np
from scipy.spatial import cKDTree
from timing import seconds

import fdiv

SHAPES = [(640, 16, 12), (400, 60, 135), (100, 1000, 20)]
# How far apart the sets' means lie, in standard deviations per column.
SPREADS = [0.0, 0.5]


def wang(x, y):
    rho = cKDTree(x).query(x, k=2)[0][:, 1]
    nu = cKDTree(y).query(x)[0]
    return x.shape[1] * np.mean(np.log(nu / rho)) + np.log(len(y) / (len(x) - 1))


def loop_seconds(sets, rng, full):
    pairs = list(combinations(range(len(sets)), 2))
    timed = pairs if full else rng.permutation(pairs)[: min(1500, len(pairs) // 50)]
    start = time.perf_counter()
    for i, j in timed:
        wang(sets[i], sets[j]) + wang(sets[j], sets[i])
    return (time.perf_counter() - start) * len(pairs) / len(timed)


def main():
    rng = np.random.default_rng(0)
    print("| Sets × points × columns | Spread | Loop | `pairwise` | Ratio |\n|---|---|---|---|---|")
    for count, size, width in SHAPES:
        for spread in SPREADS:
            sets = list(rng.normal(size=(count, size, width)) + spread * rng.normal(size=(count, 1, width)))
            ours, loop = seconds(fdiv.pairwise, sets, repeats=3), loop_seconds(sets, rng, "--full" in sys.argv)
            print(f"| {count} × {size:,} × {width} | {spread} | {loop:.0f} s | {ours:.2f} s | {loop / ours:.0f} |")


if __name__ == "__main__":
    main()
