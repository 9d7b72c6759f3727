"""The timer that the benchmarks share."""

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
