"""A whole `fdiv compare` of two Parquet files, with one column multiplied by 60 in 500 rows of the second.

python benchmarks/large_tables.py ROWS...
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

WIDTH, FAULTS, DAMAGED, BATCH = 20, 500, "c3", 250_000


def batch(rows, rng):
    """Correlated columns: positive ones, counts, a category and plain numbers."""
    shared = rng.normal(size=rows)
    columns = {f"c{i}": 0.6 * shared + 0.8 * rng.normal(size=rows) for i in range(WIDTH)}
    columns |= {name: np.exp(columns[name] / 4) for name in ("c1", "c2", DAMAGED)}
    columns["c4"] = rng.poisson(np.exp(columns["c4"] / 2))
    columns["c5"] = pa.array([f"shop {i}" for i in range(1000)]).take(rng.zipf(1.3, rows) % 1000)
    return columns


def write(path, rows, faulty, rng):
    with parquet.ParquetWriter(path, pa.table(batch(1, rng)).schema) as writer:
        for top in range(0, rows, BATCH):
            columns = batch(size := min(BATCH, rows - top), rng)
            columns[DAMAGED] *= np.where(np.isin(top + np.arange(size), faulty), 60, 1)
            writer.write_table(pa.table(columns))


def measure(rows, folder):
    rng = np.random.default_rng(0)
    faulty, (x, y, scores) = rng.choice(rows, FAULTS, replace=False), (folder / f"{n}.parquet" for n in "xys")
    write(x, rows, [], rng)
    write(y, rows, faulty, rng)
    start = time.perf_counter()
    command = [sys.executable, "-m", "fdiv", "compare", x, y, "--json", "--scores", scores]
    process = subprocess.Popen(command, stdout=subprocess.PIPE)
    found, usage = json.load(process.stdout), os.wait4(process.pid, 0)[2]
    elapsed = time.perf_counter() - start
    lowest = np.argsort(parquet.read_table(scores, columns=["log_ratio"])[0].to_numpy())[:FAULTS] - rows
    column, change = next(iter(found["changes"].items()))
    return (
        f"{found['details']['rows'][0]:,}",
        f"{elapsed:.0f} s",
        f"{usage.ru_maxrss * 1024 / 1e9:.1f} GB",
        f"{found['pvalue']:g}",
        f"{np.isin(lowest, faulty).mean():.0%}",
        f"{column}: {change['summary']}",
    )


if __name__ == "__main__":
    header("Rows a side used", "Time", "Peak memory", "p", "Faults among the top 500", "First change")
    for rows in map(int, sys.argv[1:]):
        with tempfile.TemporaryDirectory() as folder:
            row(*measure(rows, Path(folder)))
