"""Notices of estimates that a method's cap, the sets' sizes or shared rows decide, rather than their laws."""

from collections.abc import Sequence

import numpy as np

from fdiv._core.arrays import Floats, Integers, distinct_rows
from fdiv._core.notices import Notice
from fdiv._core.spelling import function, option
from fdiv.theory.divergence import Divergence
from fdiv.theory.reporting import reported, unbounded_sides

# Past these shares of its cap, an estimate means that the samples hardly overlap, or is likely to be too low.
APART = 0.97
SATURATED = 0.5
# Neither noise nor a copied set takes an estimate this share of its cap below 0.
_FAR_BELOW = 0.75


def cap_warnings(raw: float, cap: float, divergence: Divergence) -> list[Notice]:
    """Say when an estimate is close to the most that the method can report."""
    bounded = not any(unbounded_sides(divergence))
    most = f"{float(reported(divergence, cap)):.3g}, the most that this method can report for them"
    remedy = "" if bounded else " Read it as a lower bound, or use js, which is bounded."
    if raw >= APART * cap:
        return [
            Notice(
                "little-overlap",
                f"The samples do not overlap, or barely: the estimate is at its cap of {most}.{remedy}",
            )
        ]
    if raw >= SATURATED * cap and not bounded:
        return [
            Notice(
                "little-overlap",
                f"The samples overlap so little that the estimate is nearing its cap of {most}.{remedy}",
            )
        ]
    return []


def matrix_cap_warnings(raw: Floats, caps: Floats, kinds: Integers, among_themselves: bool) -> list[Notice]:
    """Say when most entries are at their cap, and so say nothing of which sets are nearer, or are far below 0.

    Row i has the caps in row `kinds[i]`.
    """
    if among_themselves:
        np.fill_diagonal(raw, 0.0)
    pairs, capped, lost, alone = raw.size - among_themselves * len(raw), 0, 0, 0
    for top in range(0, len(raw), 256):
        shares = raw[top : top + 256] / caps[kinds[top : top + 256]]
        at_cap = np.count_nonzero(shares >= APART, axis=1)
        capped += int(at_cap.sum())
        alone += int(np.count_nonzero(at_cap == raw.shape[1] - among_themselves))
        lost += int(np.count_nonzero(shares < -_FAR_BELOW))
    if lost > 0.02 * pairs:
        return [
            Notice(
                "far-below-zero",
                f"In {lost / pairs:.0%} of the pairs the estimate is far below 0 before clipping, as when sets differ "
                "in spread over many columns. Those entries are 0 though the sets differ. Try "
                f"{option('method', 'knn')}, or fewer columns.",
            )
        ]
    # Clear clusters put most pairs at the cap, and still show each set's nearest.
    if capped <= (0.6 if alone > 0.2 * len(raw) else 0.85) * pairs:
        return []
    return [
        Notice(
            "at-cap" if capped > 0.95 * pairs else "many-at-cap",
            f"In {capped / pairs:.0%} of the pairs the sets do not overlap, so those entries are at the cap "
            "for their sizes and do not say which sets are nearer. Look for a column that identifies the set, "
            f"or use {option('method', 'knn')}, which has no cap.",
        )
    ]


def size_warnings(matrix: Floats, row_sizes: Integers, column_sizes: Integers, among_themselves: bool) -> list[Notice]:
    """Caps rise with the sets' sizes, and noise falls with them."""
    rows, columns = _some_pairs(matrix, 2000, among_themselves)
    noise, entries = 1 / row_sizes[rows] + 1 / column_sizes[columns], matrix[rows, columns]
    if max(matrix.shape) < 10 or noise.max() < 1.5 * noise.min() or entries.min() == entries.max():
        return []
    # Entries that all but agree are the notice of the cap's business, whatever their order follows.
    if np.quantile(entries, 0.9) < 1.3 * np.quantile(entries, 0.1):
        return []
    ranks = [np.sort(each).searchsorted(each) + np.sort(each).searchsorted(each, "right") for each in (noise, entries)]
    if (correlation := abs(np.corrcoef(np.array(ranks))[0, 1])) < 0.8:
        return []
    remedy = f"The default of {function('SetClustering')} allows for size, and so does {function('nearest_sets')}."
    sentence = (
        f"The entries mostly follow the sets' sizes (rank correlation {correlation:.2f}), not how the sets differ."
    )
    return [Notice("size-decides", f"{sentence} {remedy}")]


def shared_row_warnings(raw: Floats, sets: Sequence[Floats], others: Sequence[Floats] | None) -> list[Notice]:
    """A row's copy in the other set is nearer than any row of its own, as on a lattice. That pulls an entry down."""
    lowest = raw.argmin(axis=1)
    worst = np.argsort(raw[np.arange(len(raw)), lowest])[:8]
    for i, j in zip(*np.c_[(worst, lowest[worst]), _some_pairs(raw, 8, others is None)], strict=True):
        x, y = sets[i], (others or sets)[j]
        first, identity = distinct_rows(np.concatenate([x, y]))
        of_x, of_y = (np.bincount(part, minlength=len(first)) for part in np.split(identity, [len(x)]))
        between = of_x @ of_y / (len(x) * len(y))
        # Two samples of discrete laws never share more often than the one or the other repeats.
        within = max(each @ (each - 1) / (each.sum() * (each.sum() - 1)) for each in (of_x, of_y))
        shared = np.minimum(of_x, of_y).sum()
        if between > 4 * within and shared >= max(8, 0.1 * min(len(x), len(y))) and (of_x != of_y).any():
            sentence = (
                f"Some sets have rows in common ({shared:,} in one pair) that do not repeat within a set, as on a "
                f"lattice, so their entries are too low, often 0. Use {option('method', 'codebook')}."
            )
            return [Notice("shared-rows", sentence)]
    return []


def _some_pairs(matrix: Floats, count: int, among_themselves: bool) -> tuple[Integers, Integers]:
    drawn = np.random.default_rng(0).choice(matrix.size, min(matrix.size, count), replace=False)
    rows, columns = np.unravel_index(drawn, matrix.shape)
    kept = (rows != columns) | (not among_themselves or matrix.size == 1)
    return rows[kept], columns[kept]
