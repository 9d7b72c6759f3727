"""Time and peak memory of the default two-sample estimate. The peak is the process's so far, with the data."""

import resource

import numpy as np
from timing import seconds

import fdiv


def main():
    rng = np.random.default_rng(0)
    print("| Rows a side × columns | Time | Peak memory | KL | True KL |\n|---|---|---|---|---|")
    for rows, width in [(1000, 10), (1000, 1000), (10_000, 10), (1_000_000, 20)]:
        x, y = rng.normal(size=(rows, width)), rng.normal((2 / width) ** 0.5, size=(rows, width))
        results = []
        elapsed = seconds(lambda *pair, into=results: into.append(fdiv.estimate(*pair)), x, y, repeats=1)
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
        low, high = results[0].confidence_interval()
        print(f"| {rows:,} × {width:,} | {elapsed:.1f} s | {peak:.1f} GB | {low:.2f} to {high:.2f} | 1 |")


if __name__ == "__main__":
    main()
