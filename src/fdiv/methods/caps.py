"""Notices of estimates that a method's cap, the sets' sizes or shared rows decide, rather than their laws."""

from collections.abc import Sequence

import numpy as np

from fdiv._core.arrays import Floats, Integers, distinct_rows
from fdiv._core.notices import Notice
from fdiv._core.spelling import function, option
from fdiv.theory.divergence import Divergence
from fdiv.theory.reporting import reported, unbounded_sides

# The limits below decide only when a notice is given. Lower ones would warn sooner, and more often in vain.

# Past these shares of its cap, an estimate means that the samples hardly overlap, or is likely to be too low.
APART = 0.97
_SATURATED = 0.5
# Neither noise nor a copied set takes an estimate this share of its cap below 0. So many of the pairs earn a notice.
_FAR_BELOW = 0.75
_PAIRS_FAR_BELOW = 0.02
# Clear clusters put most pairs at the cap, and still show each set's nearest. So it takes this share of the pairs,
_MANY_AT_CAP = 0.85
# or the first of these if the second's share of the sets overlap no other.
_MANY_WITH_ISOLATED_SETS = 0.6
_ISOLATED_SETS = 0.2
_NEARLY_ALL_AT_CAP = 0.95
# Sizes decide a matrix if its entries have this rank correlation with their noise. That is looked for in so many pairs,
# among at least so many sets, and only if the noise and the middle 80% of the entries vary by these factors.
_SIZE_CORRELATION = 0.8
_CORRELATED_PAIRS = 2000
_FEWEST_SETS = 10
_NOISE_RANGE = 1.5
_ENTRY_RANGE = 1.3
# Shared rows are looked for in so many of the lowest pairs, and in as many random ones.
_INSPECTED_PAIRS = 8
# They count if rows match between two sets this many times as often as within one, in so many rows and such a share.
_EXCESS_MATCHES = 4
_FEWEST_SHARED = 8
_LEAST_SHARE = 0.1
# Rows of a matrix in hand at one time.
_STRIP_ROWS = 256


def cap_warnings(raw: float, cap: float, divergence: Divergence) -> list[Notice]:
    """Say when an estimate is close to the most that the method can report."""
    bounded = not any(unbounded_sides(divergence))
    most = f"{float(reported(divergence, cap)):.3g}, the most that this method can report for them"
    remedy = "" if bounded else " Read it as a lower bound, or use js, which is bounded."
    if raw >= APART * cap:
        sentence = f"The samples do not overlap, or barely: the estimate is at its cap of {most}."
    elif raw >= _SATURATED * cap and not bounded:
        sentence = f"The samples overlap so little that the estimate is nearing its cap of {most}."
    else:
        return []
    return [Notice("little-overlap", sentence + remedy)]


def matrix_cap_warnings(raw: Floats, caps: Floats, cap_rows: Integers, among_themselves: bool) -> list[Notice]:
    """Say when most entries are at their cap, and so say nothing of which sets are nearer, or are far below 0.

    Row i has the caps in row `cap_rows[i]`.
    """
    if among_themselves:
        np.fill_diagonal(raw, 0.0)
    partners = raw.shape[1] - 1 if among_themselves else raw.shape[1]
    pairs = len(raw) * partners
    capped_by_set = np.empty(len(raw), int)
    far_below = 0
    for top in range(0, len(raw), _STRIP_ROWS):
        strip = slice(top, top + _STRIP_ROWS)
        shares = raw[strip] / caps[cap_rows[strip]]
        capped_by_set[strip] = np.count_nonzero(shares >= APART, axis=1)
        far_below += int(np.count_nonzero(shares < -_FAR_BELOW))

    if far_below > _PAIRS_FAR_BELOW * pairs:
        sentence = (
            f"In {far_below / pairs:.0%} of the pairs the estimate is far below 0 before clipping, as when sets differ "
            "in spread over many columns. Those entries are 0 though the sets differ. Try "
            f"{option('method', 'knn')}, or fewer columns."
        )
        return [Notice("far-below-zero", sentence)]

    capped = int(capped_by_set.sum())
    many_isolated = np.mean(capped_by_set == partners) > _ISOLATED_SETS
    limit = _MANY_WITH_ISOLATED_SETS if many_isolated else _MANY_AT_CAP
    if capped <= limit * pairs:
        return []
    sentence = (
        f"In {capped / pairs:.0%} of the pairs the sets do not overlap, so those entries are at the cap "
        "for their sizes and do not say which sets are nearer. Look for a column that identifies the set, "
        f"or use {option('method', 'knn')}, which has no cap."
    )
    return [Notice("at-cap" if capped > _NEARLY_ALL_AT_CAP * pairs else "many-at-cap", sentence)]


def size_warnings(matrix: Floats, row_sizes: Integers, column_sizes: Integers, among_themselves: bool) -> list[Notice]:
    """Caps rise with the sets' sizes, and noise falls with them."""
    rows, columns = _some_pairs(matrix, _CORRELATED_PAIRS, among_themselves)
    noise = 1 / row_sizes[rows] + 1 / column_sizes[columns]
    entries = matrix[rows, columns]
    if max(matrix.shape) < _FEWEST_SETS or noise.max() < _NOISE_RANGE * noise.min() or entries.min() == entries.max():
        return []
    # Entries that all but agree are for the notice of the cap, whatever their order follows.
    if np.quantile(entries, 0.9) < _ENTRY_RANGE * np.quantile(entries, 0.1):
        return []
    from scipy.stats import spearmanr

    correlation = abs(spearmanr(noise, entries).statistic)
    if correlation < _SIZE_CORRELATION:
        return []
    remedy = f"The default of {function('SetClustering')} allows for size, and so does {function('nearest_sets')}."
    sentence = (
        f"The entries mostly follow the sets' sizes (rank correlation {correlation:.2f}), not how the sets differ."
    )
    return [Notice("size-decides", f"{sentence} {remedy}")]


def shared_row_warnings(raw: Floats, sets: Sequence[Floats], others: Sequence[Floats] | None) -> list[Notice]:
    """A row's copy in the other set is nearer than any row of its own, as on a lattice. That pulls an entry down."""
    nearest = raw.argmin(axis=1)
    lowest = np.argsort(raw[np.arange(len(raw)), nearest])[:_INSPECTED_PAIRS]
    random_rows, random_columns = _some_pairs(raw, _INSPECTED_PAIRS, others is None)
    for i, j in zip([*lowest, *random_rows], [*nearest[lowest], *random_columns], strict=True):
        if shared := _excess_shared_rows(sets[i], (others or sets)[j]):
            sentence = (
                f"Some sets have rows in common ({shared:,} in one pair) that do not repeat within a set, as on a "
                f"lattice, so their entries are too low, often 0. Use {option('method', 'codebook')}."
            )
            return [Notice("shared-rows", sentence)]
    return []


def _excess_shared_rows(x: Floats, y: Floats) -> int:
    """How many rows they share, or 0 if chance explains that or one set is a copy of the other."""
    distinct, identity = distinct_rows(np.concatenate([x, y]))
    in_x = np.bincount(identity[: len(x)], minlength=len(distinct))
    in_y = np.bincount(identity[len(x) :], minlength=len(distinct))
    # Two samples of discrete laws never match more often than the one or the other repeats.
    between = in_x @ in_y / (len(x) * len(y))
    within = max(each @ (each - 1) / (each.sum() * (each.sum() - 1)) for each in (in_x, in_y))
    shared = int(np.minimum(in_x, in_y).sum())
    are_many = shared >= max(_FEWEST_SHARED, _LEAST_SHARE * min(len(x), len(y)))
    return shared if are_many and between > _EXCESS_MATCHES * within and (in_x != in_y).any() else 0


def _some_pairs(matrix: Floats, count: int, among_themselves: bool) -> tuple[Integers, Integers]:
    drawn = np.random.default_rng(0).choice(matrix.size, min(matrix.size, count), replace=False)
    rows, columns = np.unravel_index(drawn, matrix.shape)
    if not among_themselves or matrix.size == 1:
        return rows, columns
    off_diagonal = rows != columns
    return rows[off_diagonal], columns[off_diagonal]
