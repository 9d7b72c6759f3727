"""Two folders of Parquet with ten mixed columns, in which one column of the second is multiplied by 60 in 500 rows.

pip install duckdb
python benchmarks/large_tables.py ROWS... [--folder=PATH] [--whylogs=PYTHON] [--scores]

Each job is a process of its own. The tables are kept in PATH, if it is given. whylogs needs an older NumPy, so it is
run by another PYTHON, on one file at a time.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import parquet
from timing import header, row

FAULTS, DAMAGED, FILE_ROWS = 500, "amount", 1_000_000
SUMMARIZE = """import duckdb, sys
duckdb.sql("set enable_progress_bar = false")
duckdb.sql(f"summarize select * from '{sys.argv[1]}/*.parquet'").fetchall()"""
WHYLOGS = """import functools, pathlib, sys, pandas, whylogs
views = (whylogs.log(pandas.read_parquet(each)).view() for each in sorted(pathlib.Path(sys.argv[1]).iterdir()))
functools.reduce(lambda first, second: first.merge(second), views)"""


def batch(rows, first, rng):
    """An id, a time, correlated numbers, a count, gaps, a thousand shops, four regions and a flag."""
    shared = rng.normal(size=rows)
    return {
        "id": first + np.arange(rows),
        "created_at": (1_700_000_000_000 + 100 * (first + np.arange(rows))).astype("datetime64[ms]"),
        DAMAGED: np.exp(3 + 0.3 * shared + 0.4 * rng.normal(size=rows)).round(2),
        "score": 0.6 * shared + 0.8 * rng.normal(size=rows),
        "weight": rng.gamma(3, size=rows).astype(np.float32),
        "items": rng.poisson(np.exp(shared / 2)),
        "rate": pa.array(rng.random(rows), mask=rng.random(rows) < 0.05),
        "shop": pa.array([f"shop {i}" for i in range(1000)]).take(rng.zipf(1.3, rows) % 1000),
        "region": pa.array(list("NSEW")).take(rng.integers(0, 4, rows)),
        "paid": rng.random(rows) < 0.8,
    }


def write(folder, rows, first, faulty, rng):
    folder.mkdir()
    for top in range(0, rows, FILE_ROWS):
        columns = batch(size := min(FILE_ROWS, rows - top), first + top, rng)
        columns[DAMAGED][faulty[(top <= faulty) & (faulty < top + size)] - top] *= 60
        parquet.write_table(pa.table(columns), folder / f"part-{top // FILE_ROWS:04}.parquet")


def timed(rows, job, *command, found=lambda _: ""):
    start = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.PIPE)
    output, (_, status, usage) = process.stdout.read(), os.wait4(process.pid, 0)
    elapsed, busy = time.perf_counter() - start, usage.ru_utime + usage.ru_stime
    result = "failed" if status else found(output)
    row(f"{rows:,}", job, f"{elapsed:.0f} s", f"{busy:.0f} s", f"{usage.ru_maxrss * 1024 / 1e9:.2f} GB", result)


def first_change(output):
    fields = json.loads(output)
    column, change = next(iter(fields["changes"].items()))
    return f"p = {fields['pvalue']:g}; {column}: {change['summary']}"


def faults_on_top(scores, rows, faulty):
    lowest = np.argpartition(parquet.read_table(scores, columns=["log_ratio"])[0].to_numpy(), FAULTS)[:FAULTS] - rows
    return f"{np.isin(lowest, faulty).mean():.0%} of the {FAULTS} lowest scores are the damaged rows"


def measure(rows, folder, options):
    rng = np.random.default_rng(0)
    faulty = rng.choice(rows, FAULTS, replace=False)
    x, y, profile, scores = (folder / f"{rows}-{name}" for name in ("x", "y", "x.fdiv", "scores.parquet"))
    if not y.exists():
        write(x, rows, 0, faulty[:0], rng)
        write(y, rows, rows, faulty, rng)
    fdiv = (sys.executable, "-m", "fdiv")

    def size(_):
        return f"{profile.stat().st_size / 10 / 1000:.1f} kB a column"

    for name, table in (("x", x), ("y", y)):
        timed(rows, f"DuckDB `SUMMARIZE` {name}", sys.executable, "-c", SUMMARIZE, table)
    if "--whylogs" in options:
        timed(rows, "whylogs x", options["--whylogs"], "-c", WHYLOGS, x)
    timed(rows, "`fdiv profile` x", *fdiv, "profile", x, "-o", profile, found=size)
    timed(rows, "`fdiv compare` x y", *fdiv, "compare", x, y, "--json", found=first_change)
    timed(rows, "`fdiv compare` x.fdiv y", *fdiv, "compare", profile, y, "--json", found=first_change)
    if "--scores" in options:
        job = (*fdiv, "compare", x, y, "--scores", scores)
        timed(rows, "With `--scores`", *job, found=lambda _: faults_on_top(scores, rows, faulty))


if __name__ == "__main__":
    options = dict(word.partition("=")[::2] for word in sys.argv[1:] if word.startswith("--"))
    header("Rows a side", "Job", "Time", "CPU time", "Peak memory", "Result")
    for rows in (int(word) for word in sys.argv[1:] if not word.startswith("--")):
        with tempfile.TemporaryDirectory() as temporary:
            measure(rows, Path(options.get("--folder", temporary)), options)
