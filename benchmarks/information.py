"""Mutual information with something given, of codes, in groups and in time; its test; and single columns.

pip install pandas
python benchmarks/information.py [values] [level] [power] [one_column] [speed] [--further]
"""

import sys
from functools import partial

import numpy as np
from information_tasks import FURTHER_NULLS, FURTHER_VALUES, NULLS, VALUES, WEAK, Task, of_wave, wave
from joblib import Parallel, delayed
from published_tasks import MI, additive, split_normal, split_student
from sklearn.feature_selection import mutual_info_classif, mutual_info_regression
from timing import header, row, seconds

import fdiv

IS_FURTHER = "--further" in sys.argv
VALUE_ROWS, TEST_ROWS = 4000, 1000
VALUE_RUNS, NULL_RUNS, POWER_RUNS = (3, 30, 30) if IS_FURTHER else (5, 150, 30)
ONE_COLUMN_RUNS = 50
ONE_COLUMN = {name: MI[name] for name in ("normal 1x1", "additive 0.1", "wiggly 1x1")} | {
    "additive 0.75": additive(0.75),
    "Student 1x1, df 1": split_student(1, 1),
    "independent": split_normal(np.eye(2)),
    "correlation 0.99": split_normal(np.array([[1, 0.99], [0.99, 1]])),
    "four waves": Task(lambda rng, n: [each[:, None] for each in wave(rng, n, 4, 0.3).values()], of_wave(0.3)),
}


def measured(task, rows, seed):
    return fdiv.mutual_information(**task.draw(np.random.default_rng(seed), rows), rng=seed, n_jobs=1)


def runs_of(task, rows, runs):
    return Parallel(-1)(delayed(measured)(task, rows, seed) for seed in range(1000, 1000 + runs))


def values():
    header("Task", "Truth", "Mean", "Within 15% or 0.02", "Covers or warns")
    for name, task in (FURTHER_VALUES if IS_FURTHER else VALUES).items():
        found = runs_of(task, VALUE_ROWS, VALUE_RUNS)
        estimates = np.array([each.value for each in found])
        close = np.count_nonzero(np.abs(estimates - task.truth) <= max(0.02, 0.15 * task.truth))
        ends = [(*each.confidence_interval(), each.warnings) for each in found]
        honest = sum(low <= task.truth <= high or "too low" in " ".join(notices) for low, high, notices in ends)
        row(name, f"{task.truth:.3f}", f"{estimates.mean():.3f}", *(f"{n} of {len(found)}" for n in (close, honest)))


def rejections(tasks, runs):
    header("Task", "Rejects")
    for name, task in tasks.items():
        found = runs_of(task, TEST_ROWS, runs)
        rejects = np.mean([each.details["pvalue"] <= 0.05 for each in found])
        row(name, f"{rejects:.1%}")


def level():
    rejections(FURTHER_NULLS if IS_FURTHER else NULLS, NULL_RUNS)


def power():
    rejections(WEAK, POWER_RUNS)


def one_column():
    header("Task", "Truth", "Error", "scikit-learn's", "Covers or warns")
    for name, task in ONE_COLUMN.items():
        found = []
        for seed in range(ONE_COLUMN_RUNS):
            a, b = task.draw(np.random.default_rng(seed), TEST_ROWS)
            ours = fdiv.mutual_information(a, b, rng=seed, n_jobs=1)
            (theirs,) = mutual_info_regression(a, b[:, 0], random_state=seed)
            low, high = ours.confidence_interval()
            honest = low <= task.truth <= high or "too low" in " ".join(ours.warnings)
            found.append((abs(ours.value - task.truth), abs(theirs - task.truth), honest))
        *errors, honest = np.mean(found, axis=0)
        row(name, f"{task.truth:.3f}", *(f"{each:.3f}" for each in errors), f"{honest:.0%}")


def speed():
    header("30 columns of 2,000 rows, and", "Seconds", "scikit-learn's", "Ratio")
    rng = np.random.default_rng(0)
    table = rng.normal(size=(2000, 30))
    target = table[:, 0] + table[:, 1] ** 2 + rng.normal(size=2000)
    for name, b, peer in (("a number", target, mutual_info_regression), ("a class", target > 1, mutual_info_classif)):
        ours = seconds(partial(fdiv.mutual_information, columnwise=True, n_jobs=1), table, b)
        theirs = seconds(peer, table, b)
        row(name, ours, theirs, ours / theirs)


if __name__ == "__main__":
    parts = (values, level, power, one_column, speed)
    for part in [each for each in parts if each.__name__ in sys.argv] or parts:
        part()
        print()
