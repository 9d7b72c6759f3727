"""The neighbour searches of other libraries, and the machine's own matrix product."""

import time
from itertools import combinations

import numpy as np
from scipy.spatial import cKDTree
from timing import seconds

# A peer that would take longer than this is timed on a share of its work, and scaled up.
PATIENCE = 3.0


def kd_tree(points, workers=-1):
    tree = cKDTree(points)
    return lambda queries, k: tree.query(queries, k, workers=workers)[0]


def brute_force(points):
    from sklearn.neighbors import NearestNeighbors

    index = NearestNeighbors(algorithm="brute", n_jobs=-1).fit(points)
    return lambda queries, k: index.kneighbors(queries, k)[0]


def flat_index(points):
    """In float32, so not exact."""
    import faiss

    index = faiss.IndexFlatL2(points.shape[1])
    index.add(points.astype(np.float32))
    return lambda queries, k: index.search(np.asarray(queries, np.float32), k)[0]


def cuda_index(points):
    """Plain PyTorch on a GPU. In float32, so not exact."""
    import torch

    references = torch.as_tensor(points, device="cuda").float()

    def search(queries, k):
        strips = torch.as_tensor(queries, device="cuda").float().split(2**28 // len(references))
        return torch.cat([torch.cdist(strip, references).topk(k, largest=False).values for strip in strips]).cpu()

    return search


INDEXES = {"cKDTree": kd_tree, "scikit-learn": brute_force, "FAISS": flat_index}


def four_searches(build, x, y):
    """Seconds to find each sample's nearest in itself and in the other, the building of both indexes included."""
    build(x[:100])(x[:100], 2)
    start = time.perf_counter()
    indexes = build(x), build(y)
    building, rows = time.perf_counter() - start, 32
    while True:
        start = time.perf_counter()
        for own, other, queries in ((*indexes, x[:rows]), (*indexes[::-1], y[:rows])):
            own(queries, 2), other(queries, 1)
        elapsed = time.perf_counter() - start
        if rows >= len(x) or elapsed > PATIENCE:
            return building + elapsed * len(x) / min(rows, len(x))
        rows *= 4


def loop_over_pairs(build, sets, rng):
    """Seconds for Wang's estimator, both ways, on every pair of sets."""

    def wang(x, y):
        return x.shape[1] * np.mean(np.log(build(y)(x, 1).ravel() / build(x)(x, 2)[:, 1]))

    wang(sets[0], sets[1])
    pairs = list(combinations(range(len(sets)), 2))
    order = rng.permutation(pairs).tolist()
    start = time.perf_counter()
    for done, (i, j) in enumerate(order, 1):
        wang(sets[i], sets[j]), wang(sets[j], sets[i])
        if (elapsed := time.perf_counter() - start) > PATIENCE:
            return elapsed * len(pairs) / done
    return elapsed


def all_points_against_each_set(sets):
    everything = np.concatenate(sets).astype(np.float32)
    start = time.perf_counter()
    for done, points in enumerate(sets, 1):
        flat_index(points)(everything, 2)
        if (elapsed := time.perf_counter() - start) > PATIENCE:
            return elapsed * len(sets) / done
    return elapsed


def product_floor(rows, width):
    """Seconds for one product for each pair of rows, at the rate of a large float32 matrix product on all cores."""
    square = np.ones((3000, 3000), np.float32)
    return seconds(np.matmul, square, square, repeats=2) / 3000**3 * rows**2 / 2 * width
