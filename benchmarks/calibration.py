"""Rates that take too many runs for the tests, each against its limits. It exits with 1 if any is outside them.

pip install pandas
python benchmarks/calibration.py
"""

import sys

import numpy as np
from calibration_tasks import DESIGNS, JS_OF_SHIFT, ROWS, shifted, week
from timing import header, row

import fdiv


def null_pvalues():
    for kind, draw in ROWS.items():
        r = np.random.default_rng(0)
        tests = [fdiv.two_sample_test(*np.split(draw(r, 30), [19]), n_resamples=39, rng=r) for _ in range(300)]
        yield f"Equal laws, {kind} rows: the test rejects at 0.05", [each.pvalue <= 0.05 for each in tests], 0, 0.085
        yield f"Equal laws, {kind} rows: the p-value", [each.pvalue for each in tests], 0.45, 0.62


def null_estimates():
    r = np.random.default_rng(0)
    results = [fdiv.estimate(*r.normal(size=(2, 200, 3))) for _ in range(20)]
    intervals = [each.confidence_interval() for each in results]
    yield "Equal laws: kl", [each.value for each in results], 0, 0.02
    yield "Equal laws: the interval runs up from 0", [low == 0 < high for low, high in intervals], 0.95, 1


def coverage_under_designs():
    for kind in DESIGNS:
        r = np.random.default_rng(0)
        draws = [shifted(kind, r) for _ in range(10)]
        intervals = [fdiv.estimate(x, y, "js", **declared).confidence_interval() for x, y, declared in draws]
        # Three misses in ten would come 12 times in 1,000.
        yield (
            f"A shift, with {kind}: the interval covers",
            [low < JS_OF_SHIFT < high for low, high in intervals],
            0.8,
            1,
        )


def monitors_false_alarms():
    r = np.random.default_rng(0)
    monitors = (fdiv.Monitor([week(r, 100) for _ in range(9)], false_alarm_rate=0.2) for _ in range(60))
    alarms = [each.check(week(r, 100)).alarm for each in monitors for _ in range(5)]
    yield "Ordinary weeks: a monitor set to 0.2 alarms", alarms, 0.051, 0.269


def main():
    header("Check", "Runs", "Mean", "Limits", "Holds")
    verdicts = []
    for checks in (null_pvalues, null_estimates, coverage_under_designs, monitors_false_alarms):
        for name, values, low, high in checks():
            verdicts.append(low <= np.mean(values) <= high)
            row(name, str(len(values)), f"{np.mean(values):.3f}", f"{low} to {high}", "yes" if verdicts[-1] else "NO")
    sys.exit(not all(verdicts))


if __name__ == "__main__":
    main()
