"""Points in, run lengths out. The only package that knows of tiles, trees or devices, and this is its only door.

A point's *own run* is the number of points of its own sample that are nearer than the other sample's
nearest; its *other run* is the reverse. One of the two is 0.

Distances come from products of 16-bit integers in tiles that fit the cache, and a compiled loop reduces each tile while
it is still there. A tile's values have proven bounds (`tiles.cloud`), so they either decide a comparison for certain or
mark it for float64. Results therefore equal float64 brute force, whatever the tile size and thread count.

- `two_samples` reads runs off short lists of the nearest points, and counts only the runs that outgrow them.
- `searches` gets those lists and counts from `tiles`, on PyTorch from `device_search`, or from k-d `trees`.
- `many_sets` needs no list for a pair of sets: one tile of two `blocks` gives every point a count and a minimum.
- `set_ranks` and `set_splits` serve Wang's estimator and the 1-NN error between many sets.
- `rows` stands apart. It gives the positions of the nearest rows, in plain NumPy, so it waits for no compiler.
"""

from fdiv.neighbors.blocks.set_scores import Scores
from fdiv.neighbors.hardware import Hardware
from fdiv.neighbors.many_sets import pair_sums
from fdiv.neighbors.rows import nearest_rows, squared_distances
from fdiv.neighbors.set_ranks import sum_over_kth_neighbors
from fdiv.neighbors.set_splits import mean_split_errors
from fdiv.neighbors.two_samples import KthNeighbors, Runs, kth_neighbors, run_lengths

__all__ = [
    "Hardware",
    "KthNeighbors",
    "Runs",
    "Scores",
    "kth_neighbors",
    "mean_split_errors",
    "nearest_rows",
    "pair_sums",
    "run_lengths",
    "squared_distances",
    "sum_over_kth_neighbors",
]
