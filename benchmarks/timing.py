"""The timer and the table printer that the benchmarks share."""

import statistics
import time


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
