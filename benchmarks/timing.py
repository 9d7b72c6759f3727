"""The timer and the table printer that the benchmarks share."""

import statistics
import time
import warnings

import numpy as np
from joblib import Parallel, delayed


def seconds(function, *arguments, repeats=5):
    """The median time of a call, after one that warms up."""
    times = []
    for _ in range(repeats + 1):
        start = time.perf_counter()
        function(*arguments)
        times.append(time.perf_counter() - start)
    return statistics.median(times[1:])


def row(*cells):
    print("|", " | ".join(cell if isinstance(cell, str) else f"{cell:.2f}" for cell in cells), "|", flush=True)


def header(*cells):
    row(*cells)
    print("|" + "---|" * len(cells))


def spread(work, *lists):
    """Runs by results, over every core. Warnings are left out."""

    def quietly(*arguments):
        warnings.simplefilter("ignore", UserWarning)
        return work(*arguments)

    return np.array(Parallel(-1)(delayed(quietly)(*each) for each in zip(*lists, strict=True)), float)
