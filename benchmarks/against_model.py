"""A sample against a model: the error of KL beside that from two samples, and the test's level and power.

python benchmarks/against_model.py accuracy SEEDS | far SEEDS | level RUNS | power RUNS   [--only=TEXT]
"""

import sys
import warnings
from dataclasses import dataclass

import accuracy_tasks
import numpy as np
from joblib import Parallel, delayed
from scipy import signal, stats
from timing import header, row

import fdiv

ROWS, TESTED_ROWS, RESAMPLES, LEVEL = 1000, 500, 199, 0.05
ONLY = [word.removeprefix("--only=") for word in sys.argv if word.startswith("--only=")] or [""]


@dataclass
class Warped:
    """A task's Q through its warp, whose density is not at hand. Its own is then only a statistic of no use."""

    task: accuracy_tasks.Task

    def sample(self, n, rng):
        return self.task.warp(self.task.q.sample(n, rng))

    def log_density(self, x):
        return np.zeros(len(x))


def over_seeds(work, count):
    return np.array(Parallel(-1)(delayed(work)(seed) for seed in range(count)), dtype=float)


def chosen(cases):
    return {name: case for name, case in cases.items() if any(word in name for word in ONLY)}.items()


def covers(estimate, truth):
    low, high = estimate.confidence_interval()
    return low <= truth <= high


def accuracy(seeds):
    header("Task", "KL", "RMSE: model", "Two samples", "Ratio", "Covers")
    found = []
    for name, task in chosen({each.name: each for each in accuracy_tasks.tasks()}):
        model, truth = task.q if task.warp is np.asarray else Warped(task), task.kl

        def run(seed, task=task, model=model, truth=truth):
            x, y = task.samples(ROWS, ROWS, seed)
            against_model, against_sample = (fdiv.estimate(x, each, rng=seed, n_jobs=1) for each in (model, y))
            return against_model.value - truth, against_sample.value - truth, covers(against_model, truth)

        runs = over_seeds(run, seeds)
        ours, plain = np.sqrt((runs[:, :2] ** 2).mean(axis=0))
        found.append((ours / plain, runs[:, 2].mean()))
        row(name, f"{truth:.3g}", f"{ours:.3f}", f"{plain:.3f}", f"{ours / plain:.2f}", f"{found[-1][1]:.0%}")
    ratio, covered = np.mean(found, axis=0)
    row("**Mean**", "", "", "", f"{ratio:.2f}", f"{covered:.0%}")


def far(seeds):
    """Laws that the model's draws reach only in part."""
    normal = stats.multivariate_normal
    cases = {
        "N(6, 1) against N(0, 1)": (stats.norm(6), stats.norm()),
        "Student's t₅ × 2 against N(0, 1)": (stats.t(5, scale=2), stats.norm()),
        "Gamma(2) + 4 against N(0, 1)": (stats.gamma(2, 4), stats.norm()),
        "Poisson(30) against Poisson(5)": (stats.poisson(30), stats.poisson(5)),
        "Ten columns, each moved by 2": (normal(np.full(10, 2)), normal(np.zeros(10))),
    }
    header("Sample and model", "KL", "Estimate", "Covers", "From two samples")
    for name, (p, q) in chosen(cases):
        truth = float(fdiv.exact(p, q))

        def run(seed, p=p, q=q, truth=truth):
            rng = np.random.default_rng(seed)
            x, y = (each.rvs(ROWS, random_state=rng) for each in (p, q))
            against_model, against_sample = (fdiv.estimate(x, each, rng=seed, n_jobs=1) for each in (q, y))
            return against_model.value, covers(against_model, truth), against_sample.value

        value, covered, plain = over_seeds(run, seeds).mean(axis=0)
        row(name, f"{truth:.3g}", f"{value:.3g}", f"{covered:.0%}", f"{plain:.3g}")


def rejects(x, model, seed):
    warnings.simplefilter("ignore")
    return fdiv.two_sample_test(x, model, n_resamples=RESAMPLES, rng=seed, n_jobs=1).pvalue <= LEVEL


def chain(rng, correlation):
    steps = rng.normal(0, np.sqrt(1 - correlation**2), TESTED_ROWS)
    return signal.lfilter([1], [1, -correlation], steps, zi=[correlation * rng.normal()])[0]


def level(runs):
    def joint(columns):
        model = stats.multivariate_normal(cov=accuracy_tasks.banded(columns, 0.5))
        return lambda rng: model.rvs(TESTED_ROWS, random_state=rng), model

    cases = {
        "Gamma(5)": (lambda rng: rng.gamma(5, size=TESTED_ROWS), stats.gamma(5)),
        "5 columns": joint(5),
        "20 columns": joint(20),
        "An AR(0.9) chain": (lambda rng: chain(rng, 0.9), stats.norm()),
        "An AR(0.3) chain": (lambda rng: chain(rng, 0.3), stats.norm()),
        "Rounded to 0.1": (lambda rng: rng.normal(size=TESTED_ROWS).round(1), stats.norm()),
    }
    header("A true model", "Rejected")
    for name, (draw, model) in chosen(cases):
        found = over_seeds(lambda seed, d=draw, m=model: rejects(d(np.random.default_rng(seed)), m, seed), runs)
        row(name, f"{found.mean():.1%}")


def power(runs):
    """Kolmogorov-Smirnov is given its best column for free, with no adjustment."""
    spread, shape = np.sqrt(8 / 6), (TESTED_ROWS, 5)
    normal = stats.multivariate_normal(np.zeros(5), spread**2), stats.norm(0, spread)
    cases = {
        "Gamma(5.3) against Gamma(5)": (lambda rng: rng.gamma(5.3, size=TESTED_ROWS), *[stats.gamma(5)] * 2),
        "Five independent t₈": (lambda rng: rng.standard_t(8, shape), *normal),
        "A joint t₈": (lambda rng: stats.multivariate_t(np.zeros(5), df=8).rvs(shape[0], random_state=rng), *normal),
    }
    header("Sample", "Power", "Kolmogorov-Smirnov, in any column")
    for name, (draw, model, marginal) in chosen(cases):

        def run(seed, draw=draw, model=model, marginal=marginal):
            x = draw(np.random.default_rng(seed))
            return rejects(x, model, seed), np.min(stats.ks_1samp(x, marginal.cdf).pvalue) <= LEVEL

        row(name, *(f"{each:.0%}" for each in over_seeds(run, runs).mean(axis=0)))


if __name__ == "__main__":
    {each.__name__: each for each in (accuracy, far, level, power)}[sys.argv[1]](int(sys.argv[2]))
