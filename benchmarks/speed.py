"""The neighbour path against its peers and the machine's floor. It needs faiss-cpu, and a Unix for the memory figures.

python benchmarks/speed.py                  every table; or name some of: sets samples hard landmarks demo
python benchmarks/speed.py device           a CUDA device against all this machine's cores; it needs PyTorch instead

Each row's peak memory is that of a process of its own, the data included.
"""

import multiprocessing
import os
import resource
import subprocess
import sys
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from tempfile import TemporaryDirectory

import numpy as np
import peers
from timing import header, row, seconds

import fdiv

SET_SHAPES = [(640, 16, 12), (400, 60, 135), (100, 1000, 20)]
SAMPLE_SHAPES = [(1_000_000, 3), (100_000, 8), (30_000, 128)]


def gaussian_sets(count, size, width):
    rng = np.random.default_rng(0)
    return list(rng.normal(size=(count, size, width)) + 0.5 * rng.normal(size=(count, 1, width)))


def gaussian_samples(rows, width, apart=0.5, distinct=None):
    """`apart` is the distance between the means, in standard deviations."""
    rng = np.random.default_rng(0)
    if distinct:
        return rng.normal(size=(distinct, width))[rng.integers(distinct, size=(2, rows))]
    return rng.normal(size=(rows, width)), rng.normal(apart / width**0.5, size=(rows, width))


def clustered_sets(count, spread):
    rng = np.random.default_rng(0)
    truth = rng.integers(8, size=count)
    return rng.normal(size=(count, 30, 12)) + spread * rng.normal(size=(8, 1, 12))[truth], truth


def time_pairwise(shape):
    return once(fdiv.pairwise, gaussian_sets(*shape))


def once(function, *arguments, **options):
    start = time.perf_counter()
    function(*arguments, **options)
    return time.perf_counter() - start


def in_turn(*timers):
    """Each one's median over five rounds. A shared machine's speed drifts, and so it does for all alike."""
    return np.median([[timer() for timer in timers] for _ in range(5)], axis=0)


def time_estimate(shape, **options):
    return seconds(
        partial(fdiv.estimate, *gaussian_samples(*shape), "jeffreys", method="nn-risk", **options),
        repeats=3 if len(shape) == 2 else 1,
    )


def time_clustering(count, spread, n_landmarks, method="nn-risk"):
    from fdiv.sets.scoring import clustering_error

    sets, truth = clustered_sets(count, spread)
    fdiv.pairwise(sets[:9])
    start = time.perf_counter()
    labels = fdiv.SetClustering(8, method=method, n_landmarks=n_landmarks).fit_predict(sets)
    return time.perf_counter() - start, clustering_error(truth, labels)


def with_peak(function, arguments, options):
    warnings.simplefilter("ignore", fdiv.FdivWarning)
    result = function(*arguments, **options)
    return (
        result,
        f"{resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e6 if sys.platform == 'darwin' else 1e3):,.0f} MB",
    )


def alone(function, *arguments, **options):
    """The result and the peak memory. The server is forked while this process is still small."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("forkserver")) as pool:
        return pool.submit(with_peak, function, arguments, options).result()


def size(shape):
    return " × ".join(f"{each:,}" for each in shape)


def against(theirs, ours):
    return f"{theirs:,.{1 if theirs < 100 else 0}f} s ({theirs / ours:,.{1 if theirs < 20 * ours else 0}f}×)"


def sets():
    header(
        "Sets × points × columns",
        "fdiv",
        "Peak",
        "One thread",
        "Floor",
        *(f"{name} loop" for name in peers.INDEXES),
        "FAISS, all points",
    )
    for shape in SET_SHAPES:
        data, rng = gaussian_sets(*shape), np.random.default_rng(0)
        _, peak = alone(time_pairwise, shape)
        floor, batched, single, ours = in_turn(
            partial(peers.product_floor, shape[0] * shape[1], shape[2]),
            partial(peers.all_points_against_each_set, data),
            partial(once, fdiv.pairwise, data, n_jobs=1),
            partial(once, fdiv.pairwise, data),
        )
        builders = (peers.INDEXES | {"cKDTree": partial(peers.kd_tree, workers=1)}).values()
        theirs = [*(peers.loop_over_pairs(build, data, rng) for build in builders), batched]
        row(
            size(shape),
            f"{ours:.2f} s",
            peak,
            f"{single / ours:.2f}×",
            f"{floor:.3f} s (1/{ours / floor:.2f})",
            *(against(each, ours) for each in theirs),
        )


def samples():
    header("Rows a side × columns", "fdiv", "Peak", "One thread", "Floor for tiles", *peers.INDEXES)
    for shape in SAMPLE_SHAPES:
        (ours, peak), (single, _) = alone(time_estimate, shape), alone(time_estimate, shape, n_jobs=1)
        theirs = [peers.four_searches(build, *gaussian_samples(*shape)) for build in peers.INDEXES.values()]
        floor = peers.product_floor(2 * shape[0], shape[1])
        row(
            size(shape),
            f"{ours:.2f} s",
            peak,
            f"{single / ours:.2f}×",
            f"{floor:.1f} s",
            *(against(each, ours) for each in theirs),
        )


def hard():
    distances = (3, 4, 5, 7, 10, 100)
    header("Rows a side × columns", "Overlapping", *(f"{each} apart" for each in distances), "20 distinct rows")
    for shape in SAMPLE_SHAPES[::2]:
        usual = alone(time_estimate, shape)[0]
        others = [alone(time_estimate, (*shape, *kind))[0] for kind in [*((each,) for each in distances), (0, 20)]]
        row(size(shape), f"{usual:.2f} s", *(f"{each / usual:.2f}×" for each in others))


def landmarks():
    header("Sets", "Landmarks", "Time", "Peak", "Error, clear clusters", "Error, faint clusters")
    for count, wanted in [(2000, None), (2000, 1000), (2000, 500), (2000, 200), (50_000, "auto")]:
        ((elapsed, clear), peak), ((_, faint), _) = (
            alone(time_clustering, count, spread, wanted) for spread in (0.4, 0.27)
        )
        row(f"{count:,}", str(wanted), f"{elapsed:.1f} s", peak, f"{clear:.1%}", f"{faint:.1%}")


def demo():
    header("`fdiv demo`, first run", "Later runs")
    with TemporaryDirectory() as cache:
        command = [sys.executable, "-m", "fdiv", "demo"]
        call = partial(
            subprocess.run, command, env=os.environ | {"NUMBA_CACHE_DIR": cache}, capture_output=True, check=True
        )
        start = time.perf_counter()
        call()
        row(f"{time.perf_counter() - start:.1f} s", f"{seconds(call):.1f} s")


def device():
    import torch

    def compare(name, work, peer):
        found = {}

        def keep(device):
            found[device] = work(device=device)

        torch.cuda.reset_peak_memory_stats()
        times = [seconds(keep, each, repeats=3) for each in (None, "cuda")]
        peak = f"{torch.cuda.max_memory_allocated() / 1e6:,.0f} MB"
        difference = f"{np.abs(found[None] - found['cuda']).max():.0e}"
        row(name, *(f"{each:.2f} s" for each in times), peak, difference, f"{seconds(peer, repeats=3):.2f} s")

    def against_each_set(data):
        everything = torch.as_tensor(np.concatenate(data), device="cuda").float()
        for points in data:
            peers.cuda_index(points)(everything, 2)

    def four_searches(x, y):
        for index in map(peers.cuda_index, (x, y)):
            for queries in (x, y):
                index(queries, 2)

    def jeffreys(x, y, device):
        return fdiv.estimate(x, y, "jeffreys", method="nn-risk", device=device).value

    print(torch.cuda.get_device_name(), "with PyTorch", torch.__version__, end="\n\n")
    header("Work", f"{os.cpu_count()} cores", '`device="cuda"`', "Peak on the device", "Difference", "PyTorch's search")
    for shape in [*SET_SHAPES, (200, 500, 768)]:
        data = gaussian_sets(*shape)
        compare(f"`pairwise`, {size(shape)}", partial(fdiv.pairwise, data), partial(against_each_set, data))
    for shape in [(30_000, 128), (100_000, 64), (30_000, 768)]:
        x, y = gaussian_samples(*shape)
        compare(f"`estimate`, {size(shape)}", partial(jeffreys, x, y), partial(four_searches, x, y))


if __name__ == "__main__":
    alone(int)
    warnings.simplefilter("ignore", fdiv.FdivWarning)
    for table in sys.argv[1:] or ["sets", "samples", "hard", "landmarks", "demo"]:
        {each.__name__: each for each in (sets, samples, hard, landmarks, demo, device)}[table]()
        print()
