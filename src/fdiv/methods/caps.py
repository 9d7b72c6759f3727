"""Notices of estimates that are near the most, or far below the least, that a method can report."""

import numpy as np

from fdiv._core.arrays import Floats, Integers
from fdiv._core.notices import Notice, option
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
    pairs, capped, lost = raw.size - among_themselves * len(raw), 0, 0
    for top in range(0, len(raw), 256):
        shares = raw[top : top + 256] / caps[kinds[top : top + 256]]
        capped, lost = (
            capped + int(np.count_nonzero(shares >= APART)),
            lost + int(np.count_nonzero(shares < -_FAR_BELOW)),
        )
    if lost > 0.02 * pairs:
        return [
            Notice(
                "far-below-zero",
                f"In {lost / pairs:.0%} of the pairs the estimate is far below 0 before clipping, as when sets differ "
                "in spread over many columns. Those entries are 0 though the sets differ. Try "
                f"{option('method', 'knn')}, or fewer columns.",
            )
        ]
    if capped <= 0.95 * pairs:
        return []
    return [
        Notice(
            "at-cap",
            f"In {capped / pairs:.0%} of the pairs the sets do not overlap, so those entries are at the cap "
            "for their sizes and do not say which sets are nearer. Look for a column that identifies the set, "
            f"or use {option('method', 'knn')}, which has no cap.",
        )
    ]
