"""Error and interval coverage of the two-sample methods on pairs of distributions with known divergences.

    python benchmarks/accuracy.py ROWS SEEDS [--further]

A KL score is the RMSE over that of an oracle that knows both densities; see accuracy_tasks.py.
"""

import sys
import warnings

import numpy as np
from accuracy_tasks import further_tasks, tasks
from joblib import Parallel, delayed

import fdiv


def measure(task, rows, seeds):
    warnings.simplefilter("ignore", fdiv.FdivWarning)
    runs = []
    for seed in range(seeds):
        x, y = task.samples(rows, rows, seed)
        fit = fdiv.compare(x, y, rng=seed, n_jobs=1)
        curve = fdiv.risk_curve(x, y, n_jobs=1)
        wang = fdiv.pairwise([x, y], divergence="kl", method="knn", n_jobs=1)[0, 1]
        runs.append((fit.estimate("kl"), wang, curve.divergence("kl"), fit.estimate("js"), curve.divergence("js")))
    kl, wang, nn_kl, js, nn_js = zip(*runs, strict=True)
    scores = [task.score(map(float, each), rows) for each in (kl, wang, nn_kl)]
    errors = [np.sqrt(np.mean((np.array([*map(float, each)]) - task.js) ** 2)) for each in (js, nn_js)]
    intervals = [np.array([result.confidence_interval() for result in each]) for each in (kl, js)]
    covered = [np.mean((i[:, 0] <= t) & (t <= i[:, 1])) for i, t in zip(intervals, (task.kl, task.js), strict=True)]
    covered.append(np.mean([any("too low" in notice for notice in result.warnings) for result in kl]))
    return [*scores, *errors], covered, np.diff(intervals[0])[:, 0] / 2 / np.maximum([*map(float, kl)], 1e-12)


def row(name, figures, covered):
    cells = [f"{v:.2f}" for v in figures[:3]] + [f"{v:.4f}" for v in figures[3:]] + [f"{v:.0%}" for v in covered]
    return f"| {name} | {' | '.join(cells)} |"


def report(suite, rows, seeds):
    figures, covered, widths = zip(*Parallel(-1)(delayed(measure)(task, rows, seeds) for task in suite), strict=True)
    print(
        "| Task | KL: default | Wang | nn-risk | JS RMSE: default | nn-risk | Covers: KL | JS | Warns |\n"
        + "|---" * 9
        + "|"
    )
    for task, *results in zip(suite, figures, covered, strict=True):
        print(row(task.name, *results))
    print(row("**All**", np.exp(np.log(figures).mean(axis=0)), np.mean(covered, axis=0)))
    print(f"\nMedian half-width of the KL interval: {np.median(widths):.0%} of the value")


if __name__ == "__main__":
    report(further_tasks() if "--further" in sys.argv else tasks(), *map(int, sys.argv[1:3]))
