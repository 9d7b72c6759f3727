"""Notices copied rows, which break the assumption that rows are independent draws.

Discrete data repeat rows too, but then copies fall in either sample as chance decides.
"""

import numpy as np
from scipy.special import bdtrc

from fdiv._arrays import Floats, distinct_rows

# Fewer copied rows than this share make no practical difference.
_NOTABLE_SHARE = 0.02


def repeat_warnings(x: Floats, y: Floats, names: tuple[str, str]) -> tuple[list[str], bool]:
    """The warnings, and whether a sample seems to hold copies of its own rows."""
    if np.diff(np.sort(np.concatenate([x[:, 0], y[:, 0]]))).all():
        return [], False
    first, identity = distinct_rows(np.concatenate([x, y]))
    n, m = len(x), len(y)
    in_x, in_y = (np.bincount(part, minlength=len(first)) for part in (identity[:n], identity[n:]))
    if np.array_equal(in_x, in_y):
        return [f"{names[0]} and {names[1]} hold the same rows. Check that you passed two different samples."], False

    warnings = []
    twins = np.count_nonzero(in_x + in_y == 2)
    split_twins = np.count_nonzero((in_x == 1) & (in_y == 1))
    shared = np.count_nonzero((in_x > 0) & (in_y > 0))
    # No two distributions put a row's two copies in different samples more often than equal ones do.
    chance = bdtrc(split_twins - 1, twins, 2 * n * m / (n + m) ** 2) if split_twins else 1.0
    if chance < 1e-3 and split_twins > _NOTABLE_SHARE * min(n, m):
        warnings.append(
            f"{shared:,} rows are in both {names[0]} and {names[1]}, too many for chance. Shared rows make the "
            "samples look more alike than they are: remove them from one side."
        )
    has_copies = False
    for name, own, other in ((names[0], in_x, in_y), (names[1], in_y, in_x)):
        odds = np.count_nonzero(own) / np.count_nonzero(other)
        private = (own > 1) & (other == 0)
        extra = int(own.sum()) - np.count_nonzero(own)
        if (
            private.sum() > 4 * (shared + 1) * max(1.0, odds / 2)
            and own[private].sum() > 2 * _NOTABLE_SHARE * own.sum()
        ):
            has_copies = True
            warnings.append(
                f"{extra:,} of the {own.sum():,} rows of {name} repeat another of its rows. If they are copies "
                "rather than separate observations, they can inflate a result: drop the duplicates."
            )
    return warnings, has_copies
