"""How long small jobs take, each beside a yardstick that is timed in the same run.

pip install pandas
python benchmarks/first_answer.py [command] [shapes] [stopping]

`command` times a warm `fdiv compare` from the start of its process to the end, beside the import of scikit-learn's
ensembles and pyarrow's CSV reader. `shapes` times `fdiv.estimate` beside the first release, which it takes from git.
`stopping` shows how far a value moves because learners that add nothing are stopped early.
"""

import io
import os
import statistics
import subprocess
import sys
import tarfile
import tempfile
import time
import warnings
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
from timing import header, row

import fdiv

ROUNDS, ROWS = 5, 4000
IMPORTS = ("-c", "import sklearn.ensemble, pyarrow.csv")
FIRST_RELEASE = "5252445"
# Rows a side, columns, and the true KL.
SHAPES = [(1000, 1000, 1), (1000, 1000, 0), (300, 1000, 1), (1000, 100, 1), (1000, 10, 1), (4000, 10, 1)]
# Times one estimate for each line of its input, so that two versions can take turns.
TIMER = """
import sys, time, warnings, numpy as np, fdiv
warnings.simplefilter("ignore")
for line in sys.stdin:
    rows, width, kl = map(int, line.split())
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(rows, width)), rng.normal((2 * kl / width) ** 0.5, size=(rows, width))
    start = time.perf_counter()
    fdiv.estimate(x, y)
    print(time.perf_counter() - start, flush=True)
"""
STOPPING_SEEDS, STOPPING_SHAPE = range(100, 110), (1000, 100)


def orders(rng):
    age = rng.integers(18, 80, ROWS)
    quantity = 1 + rng.poisson(2, ROWS)
    columns = {
        "age": age,
        "income": np.where(rng.random(ROWS) < 0.05, np.nan, rng.lognormal(10 + age / 100, 0.5).round()),
        "price": rng.lognormal(3, 0.6, ROWS).round(2),
        "quantity": quantity,
        "score": rng.normal(size=ROWS).round(4),
        "weight": (quantity * rng.gamma(4, 0.3, ROWS)).round(3),
        "region": rng.choice(["north", "south", "east", "west"], ROWS, p=[0.4, 0.3, 0.2, 0.1]),
        "product": rng.choice([f"item {number}" for number in range(30)], ROWS),
        "member": rng.choice(["yes", "no"], ROWS),
        "joined": np.datetime64("2020-01-01") + rng.integers(1500, size=ROWS),
    }
    return pd.DataFrame(columns)


def median_times(*timers):
    """They take turns, so that a slow spell of the machine falls on all. The first round warms up."""
    rounds = [[timer() for timer in timers] for _ in range(ROUNDS + 1)]
    return [statistics.median(each) for each in zip(*rounds[1:], strict=True)]


def process_timer(*arguments):
    def timer():
        start = time.perf_counter()
        subprocess.run([sys.executable, *arguments], check=True, capture_output=True)
        return time.perf_counter() - start

    return timer


def command():
    rng = np.random.default_rng(0)
    before, after = orders(rng), orders(rng)
    changes = {
        "Nothing": after,
        "Prices rose by 20%": after.assign(price=(1.2 * after.price).round(2)),
        # The slowest kind: too faint for the counts to settle, and too clear for the permutations to stop.
        "Prices rose by 9%": after.assign(price=(1.09 * after.price).round(2)),
    }
    with tempfile.TemporaryDirectory() as folder:
        first, *seconds = paths = [Path(folder, f"{number}.csv") for number in range(1 + len(changes))]
        for path, table in zip(paths, [before, *changes.values()], strict=True):
            table.to_csv(path, index=False)
        timers = [process_timer("-m", "fdiv", "compare", first, second) for second in seconds]
        imports, *ours = median_times(process_timer(*IMPORTS), *timers)
    header("What changed", "p", "`fdiv compare`, s", "The imports, s", "Ratio")
    for (name, table), seconds in zip(changes.items(), ours, strict=True):
        row(name, f"{fdiv.compare(before, table).test().pvalue:.3f}", seconds, imports, seconds / imports)


def shapes():
    def start(**environment):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        return subprocess.Popen([sys.executable, "-c", TIMER], env=os.environ | environment, text=True, **pipes)

    def estimate_timer(process, shape):
        def timer():
            print(*shape, file=process.stdin, flush=True)
            return float(process.stdout.readline())

        return timer

    header("Rows a side × columns", "KL", "`estimate`, s", "The first release, s", "Ratio")
    archive = subprocess.check_output(["git", "archive", FIRST_RELEASE, "src"], cwd=Path(__file__).parent.parent)
    with tempfile.TemporaryDirectory() as folder, tarfile.open(fileobj=io.BytesIO(archive)) as files:
        files.extractall(folder, filter="data")
        with start() as today, start(PYTHONPATH=str(Path(folder, "src"))) as then:
            for shape in SHAPES:
                ours, theirs = median_times(estimate_timer(today, shape), estimate_timer(then, shape))
                row(f"{shape[0]:,} × {shape[1]:,}", str(shape[2]), ours, theirs, ours / theirs)


def correlated(y, correlation):
    return np.column_stack([correlation * y[:, 1] + (1 - correlation**2) ** 0.5 * y[:, 0], y[:, 1:]])


def stopping():
    changes = {
        "Nothing": lambda y: y,
        "A faint shift": lambda y: y + 0.035,
        "A faint change of scale": lambda y: 1.025 * y,
        "A faint correlation": lambda y: correlated(y, 0.25),
        "A shift": lambda y: y + 0.14,
        "A shift and a faint change of scale": lambda y: 1.025 * y + 0.14,
        "A shift and a faint correlation": lambda y: correlated(y, 0.25) + 0.14,
    }
    header("What changed", "js, with every learner", "Its standard deviation", "Mean change", "RMS change")
    for name, change in changes.items():
        values = []
        for seed in STOPPING_SEEDS:
            x, y = np.random.default_rng(seed).normal(size=(2, *STOPPING_SHAPE))
            with patch("fdiv.ratio.fitting._SLOW_CELLS", np.inf):
                in_full = fdiv.estimate(x, change(y), "js", n_jobs=1).value
            values.append((in_full, fdiv.estimate(x, change(y), "js", n_jobs=1).value - in_full))
        in_full, moves = np.transpose(values)
        figures = (in_full.mean(), in_full.std(ddof=1), moves.mean(), np.sqrt(np.mean(moves**2)))
        row(name, *(f"{each:.4f}" for each in figures))


if __name__ == "__main__":
    warnings.simplefilter("ignore", fdiv.FdivWarning)
    parts = (command, shapes, stopping)
    for part in [each for each in parts if each.__name__ in sys.argv] or parts:
        part()
        print()
