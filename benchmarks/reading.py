"""Time and memory to read a file, against pandas. Each reading is a process of its own, so that its peak is its own."""

import gc
import json
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from timing import header, row

MILLION = 10**6
WORDS = np.array(["north", "south", "east", "west, far", "centre"])


def tables(rng):
    """Names, frames, and how to save them."""
    import polars as pl

    def mixed(rows):
        days = np.datetime64("2020-01-01") + rng.integers(1000, size=rows)
        columns = [rng.normal(size=rows).round(4) for _ in range(10)]
        columns += [rng.integers(top, size=rows) for top in (2, 100, 10**4, 10**6)]
        columns += [pl.Series(WORDS).gather(rng.integers(5, size=rows)) for _ in range(4)]
        columns += [days, pl.Series(np.where(rng.random(rows) < 0.1, np.nan, rng.random(rows))).fill_nan(None)]
        return pl.DataFrame({f"c{i}": column for i, column in enumerate(columns)})

    yield "1,000,000 × 20, 17 digits", "csv", pl.DataFrame(rng.normal(size=(MILLION, 20)))
    yield "1,000,000 × 20, 3 decimals", "csv", pl.DataFrame(rng.normal(size=(MILLION, 20)).round(3))
    yield "1,000,000 × 20, whole numbers", "csv", pl.DataFrame(rng.integers(1000, size=(MILLION, 20)))
    yield "1,000,000 × 20, mixed, with quotes", "csv", mixed(MILLION)
    for form in ("csv", "ndjson", "parquet"):
        yield "10 × 20,000, numbers", form, pl.DataFrame(rng.normal(size=(10, 20_000)), orient="row")
        yield "10 × 20,000, text", form, pl.DataFrame(rng.choice(WORDS, (10, 20_000)), orient="row")
    yield "5,000,000 × 20, mixed", "parquet", mixed(5 * MILLION)
    yield "5,000,000 × 20, float64, two files", "parquet", pl.DataFrame(rng.normal(size=(5 * MILLION, 20)))


def measure(reader, *paths):
    path = paths[0]
    if reader == "fdiv":
        from fdiv.io.files import read_table
        from fdiv.io.options import ReadOptions

        def read(path):
            return read_table(path, ReadOptions())
    else:
        import pandas as pd

        read = {".csv": pd.read_csv, ".parquet": pd.read_parquet}.get(
            path.suffix, lambda p: pd.read_json(p, lines=True)
        )
    # As the fdiv program does.
    gc.set_threshold(MILLION)
    # A few rows first, so that neither side's imports are timed.
    read(path.with_stem("warm"))
    start = time.perf_counter()
    held = list(map(read, paths))
    took, status = time.perf_counter() - start, Path("/proc/self/status")
    # On Linux, getrusage also counts the parent's peak.
    if status.exists():
        peak = 1024 * int(status.read_text().split("VmHWM:")[1].split()[0])
    else:
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    print(json.dumps([took, peak / 1e6, held[0].shape]))


def main():
    header("Table", "Format", "fdiv, s", "pandas, s", "Ratio", "fdiv, MB", "pandas, MB")
    with tempfile.TemporaryDirectory() as folder:
        for name, form, frame in tables(np.random.default_rng(0)):
            getattr(frame, f"write_{form}")(path := Path(folder, f"table.{form}"))
            getattr(frame[:100, :20], f"write_{form}")(path.with_stem("warm"))
            paths = [path] * (2 if name.endswith("two files") else 1)
            runs = {"fdiv": [], "pandas": []}
            for reader in list(runs) * (5 if len(frame) == MILLION else 1):
                took, peak, shape = json.loads(subprocess.check_output([sys.executable, __file__, reader, *paths]))
                assert tuple(shape) == frame.shape
                runs[reader].append((took, peak))
            (ours, our_peak), (theirs, their_peak) = (map(statistics.median, zip(*runs[r], strict=True)) for r in runs)
            row(name, form, ours, theirs, ours / theirs, f"{our_peak:,.0f}", f"{their_peak:,.0f}")


if __name__ == "__main__":
    measure(sys.argv[1], *map(Path, sys.argv[2:])) if sys.argv[1:] else main()
