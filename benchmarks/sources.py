"""Reading tables that are too large to hold: `python benchmarks/sources.py [passes|cluster] [ROWS]`.

`passes` opens one table through each door, draws a sample and passes over every row. Each door is a process of its own,
so that its peak is its own. `cluster` makes profiles on a local Dask cluster, and kills a worker midway.
Needs polars, duckdb and the dask extra.
"""

import itertools
import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import csv, parquet
from timing import header, row

import fdiv
from fdiv.io.opening import open_table
from fdiv.report import progress
from fdiv.tables.values.arrow_types import plain

THREADS, SAMPLED = 2, 100_000
DOORS = {
    "Parquet, row groups of 2¹⁹": "groups.parquet",
    "Parquet, one row group": "one.parquet",
    "Parquet, files of 2,000 rows": "many",
    "polars LazyFrame": "polars",
    "DuckDB relation": "duckdb",
    "Arrow stream": "stream",
    "CSV": "table.csv",
}


def mixed(rows):
    rng = np.random.default_rng(0)
    uuids = plain(pa.Array.from_buffers(pa.binary(16), rows, [None, pa.py_buffer(rng.bytes(16 * rows))]))
    columns = {
        "id": uuids,
        "score": rng.normal(size=rows),
        "price": rng.lognormal(size=rows).round(2),
        "gappy": pa.array(rng.normal(size=rows), mask=rng.random(rows) < 0.05),
        "age": rng.integers(100, size=rows),
        "user": rng.integers(10**6, size=rows),
        "paid": rng.random(rows) < 0.3,
        "city": pa.array([f"city {i}" for i in range(40)]).take(rng.integers(40, size=rows)),
        "item": pa.array([f"SKU-{i:05}" for i in range(5000)]).take(rng.integers(5000, size=rows)),
        "time": (17 * 10**14 + rng.integers(10**13, size=rows)).astype("datetime64[us]"),
    }
    return pa.table(columns)


def write(folder, rows):
    table = mixed(rows)
    parquet.write_table(table, folder / "groups.parquet", row_group_size=2**19)
    parquet.write_table(table, folder / "one.parquet", row_group_size=rows)
    csv.write_csv(table, folder / "table.csv")
    (folder / "many").mkdir()
    for start in range(0, rows, 2000):
        parquet.write_table(table.slice(start, 2000), folder / "many" / f"{start:09}.parquet")


def door(name, folder):
    file = folder / "groups.parquet"
    if name == "polars":
        import polars

        return polars.scan_parquet(file)
    if name == "duckdb":
        import duckdb

        return duckdb.read_parquet(str(file))
    if name == "stream":
        return parquet.ParquetFile(file, pre_buffer=False, buffer_size=2**16).iter_batches()
    return folder / name


def sample_of(source):
    return source.take(np.sort(np.random.default_rng(0).choice(len(source), SAMPLED, replace=False)), THREADS)


def measure(name, folder):
    """Processor seconds after each step, and the peak in MB."""
    import fdiv.io.large.files
    import fdiv.io.large.frames  # noqa: F401

    data = door(name, folder)
    times = [time.process_time()]
    if name == "summarize":
        import duckdb

        duckdb.sql(f"summarize from '{folder / 'groups.parquet'}'").fetchall()
        times += [times[0], times[0], time.process_time()]
    else:
        source = open_table(data, "x")
        times.append(time.process_time())
        sample = sample_of(source)
        times.append(time.process_time())
        assert source.add_up(len, sample, THREADS, "") == len(source)
        times.append(time.process_time())
    # The peak that `resource` gives is inherited from the parent.
    peak = next(line for line in Path("/proc/self/status").read_text().splitlines() if "VmHWM" in line)
    print(json.dumps([*np.diff(times), int(peak.split()[1]) / 1024]))


def passes(folder, rows):
    write(folder, rows)
    header("Input", "Open, s", "Sample, s", "Pass, s", "Peak, MB")
    for label, name in (DOORS | {"DuckDB's `SUMMARIZE`": "summarize"}).items():
        found = subprocess.run([sys.executable, __file__, "measure", name, folder], capture_output=True, check=True)
        *seconds, peak = json.loads(found.stdout)
        row(label, *(f"{each:.1f}" for each in seconds), f"{peak:,.0f}")


def cluster(folder, rows):
    import cloudpickle
    import dask.dataframe
    import distributed

    def saved(data):
        fdiv.profile(data).save(folder / "x.fdiv")
        return fdiv.Profile.load(folder / "x.fdiv")._census

    async def gather(*arguments, original=distributed.Client._gather, **keywords):
        found = await original(*arguments, **keywords)
        returned.append(len(cloudpickle.dumps(found)))
        return found

    def kill(stage, done, total):
        if stage.startswith("Counting") and 3 * done > total and not killed_at:
            killed_at.append(done / total)
            os.kill(victim, signal.SIGKILL)

    files = {count: folder / f"{count}.parquet" for count in (rows // 2, rows)}
    for count, file in files.items():
        parquet.write_table(mixed(count), file, row_group_size=2**16)
    local = {count: saved(file) for count, file in files.items()}
    distributed.Client._gather = gather
    settings = {"host": "127.0.0.1", "scheduler_port": 0, "dashboard_address": None, "silence_logs": 50}
    header("Input", "Rows", "A worker killed at", "Equal to the local counts", "Returned to the client")
    with (
        distributed.LocalCluster(n_workers=3, threads_per_worker=1, **settings) as workers,
        workers.get_client() as client,
    ):
        for label, (count, file) in itertools.product(("Files", "Dask frame"), files.items()):
            client.wait_for_workers(3)
            victim = next(iter(client.run(os.getpid).values()))
            killed_at, returned = [], []
            with progress(kill):
                found = saved(file if label == "Files" else dask.dataframe.read_parquet(file, split_row_groups=True))
            names = ("keys", "rows", "by_part", "in_all", "pairs", "missing")
            is_equal = all(np.array_equal(getattr(found, name), getattr(local[count], name)) for name in names)
            row(label, f"{count:,}", f"{killed_at[0]:.0%}", str(is_equal), f"{sum(returned) / 1e6:.1f} MB")


if __name__ == "__main__":
    part = sys.argv[1] if len(sys.argv) > 1 else "passes"
    if part == "measure":
        measure(sys.argv[2], Path(sys.argv[3]))
    else:
        with tempfile.TemporaryDirectory() as scratch:
            {"passes": passes, "cluster": cluster}[part](Path(scratch), int(sys.argv[2]) if sys.argv[2:] else 3_000_000)
