"""`two_sample_test` at level 0.05: false rejections, and power beside an MMD permutation test.

Also how often the default's interval holds 0 when P = Q.
"""

import numpy as np
from accuracy_tasks import further_tasks, tasks
from joblib import Parallel, delayed
from scipy.spatial.distance import pdist, squareform

import fdiv

NULL_RUNS, POWER_RUNS, INTERVAL_RUNS, RESAMPLES = 5000, 30, 40, 199
NULLS = {
    "Normal, 50 × 3 a side": lambda rng: rng.normal(size=(2, 50, 3)),
    "Three values, 60 × 2 against 25 × 2": lambda rng: np.split(rng.integers(0, 3, (85, 2)), [60]),
    "Normal, 20 × 100 a side": lambda rng: rng.normal(size=(2, 20, 100)),
}


def mmd_pvalue(x, y, rng):
    distances = pdist(np.vstack([x, y]))
    kernel = np.exp(-(squareform(distances) ** 2) / (2 * np.median(distances) ** 2))
    signs = np.r_[np.full(len(x), 1 / len(x)), np.full(len(y), -1 / len(y))]
    labels = np.vstack([signs, rng.permuted(np.tile(signs, (RESAMPLES, 1)), axis=1)])
    statistics = ((labels @ kernel) * labels).sum(axis=1)
    return np.mean(statistics >= statistics[0])


def pvalue(x, y, seed):
    return fdiv.two_sample_test(x, y, n_resamples=RESAMPLES, rng=seed, n_jobs=1).pvalue


def under_the_null(draw):
    samples = [draw(np.random.default_rng(10_000 + seed)) for seed in range(NULL_RUNS)]
    rejected = np.mean([pvalue(x, y, seed) <= 0.05 for seed, (x, y) in enumerate(samples)])
    lows = [fdiv.estimate(x, y, n_jobs=1).confidence_interval()[0] for x, y in samples[:INTERVAL_RUNS]]
    return rejected, np.mean(np.equal(lows, 0))


def power(task):
    samples = [task.samples(100, 100, seed) for seed in range(POWER_RUNS)]
    pvalues = [(pvalue(x, y, i), mmd_pvalue(x, y, np.random.default_rng(i))) for i, (x, y) in enumerate(samples)]
    return np.mean(np.less_equal(pvalues, 0.05), axis=0)


def main():
    print("| P = Q | Rejected | The KL interval holds 0 |\n|---|---|---|")
    for name, result in zip(NULLS, Parallel(-1)(map(delayed(under_the_null), NULLS.values())), strict=True):
        print(f"| {name} | {result[0]:.1%} | {result[1]:.0%} |")
    print("\n| 100 rows a side | Power | MMD's power |\n|---|---|---|")
    for name, suite in (("The suite", tasks()), ("Further tasks", further_tasks())):
        ours, theirs = np.mean(Parallel(-1)(map(delayed(power), suite)), axis=0)
        print(f"| {name} | {ours:.0%} | {theirs:.0%} |")


if __name__ == "__main__":
    main()
