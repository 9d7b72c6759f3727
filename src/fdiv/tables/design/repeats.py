"""Notices rows that are in both samples, or that were doubled in one.

A repeated row is a draw each time it comes. Discrete data repeat rows too, and then the repeats fall in either sample
as chance decides.
"""

from typing import Any

import numpy as np
from scipy.special import bdtrc

from fdiv._core.arrays import Floats, Integers, all_differ, grouped
from fdiv._core.notices import Notice
from fdiv.tables.meaning.prepared import Prepared

# Fewer copied rows than this share make no practical difference.
_NOTABLE_SHARE = 0.02
# A faulty join, a load that ran again or a bootstrap seldom gives a row more often than this. Rows that come more often
# are what their source makes, as with a generator that has collapsed, and the learners are meant to see that.
_MOST_COPIES = 4


def find_repeats(pair: Prepared, is_whole_row: bool) -> tuple[list[Notice], Integers | None]:
    """The notices and, if a sample's rows seem to have been doubled, a number that copies share.

    The compared columns are not the `whole_row` if some were set aside.
    """
    x, y = pair.samples
    n, m, used = len(x), len(y), pair.schema.used
    # A notable share of copies would leave dozens of pairs in so small a share of the rows.
    share, rng = (30 / _NOTABLE_SHARE / min(n, m)) ** 0.5, np.random.default_rng(0)
    if share < 0.25 and _hashes(pair, [rng.choice(k, int(share * k), replace=False) for k in (n, m)]) is None:
        return [], None
    if (hashes := _hashes(pair, [slice(None)] * 2)) is None:
        return [], None
    first, identity = grouped(hashes)
    in_x, in_y = (np.bincount(part, minlength=len(first)) for part in (identity[:n], identity[n:]))
    if np.array_equal(in_x, in_y):
        but = "" if is_whole_row else ", but for the columns that were set aside"
        sentence = f"{x.name} and {y.name} hold the same rows{but}. Check that you passed two different samples."
        return [Notice("same-rows", sentence)], None

    notices = []
    twins = np.count_nonzero(in_x + in_y == 2)
    split_twins = np.count_nonzero((in_x == 1) & (in_y == 1))
    shared = np.count_nonzero((in_x > 0) & (in_y > 0))
    # No two distributions put a row's two copies in different samples more often than equal ones do.
    chance = bdtrc(split_twins - 1, twins, 2 * n * m / (n + m) ** 2) if split_twins else 1.0
    if chance < 1e-3 and split_twins > _NOTABLE_SHARE * min(n, m):
        sentence = (
            f"{shared:,} rows are in both {x.name} and {y.name}, too many for chance. Shared rows make the "
            "samples look more alike than they are: remove them from one side."
        )
        notices.append(Notice("shared-rows", sentence))
    has_copies = False
    for sample, own, other in ((x, in_x, in_y), (y, in_y, in_x)):
        distinct, private = np.count_nonzero(own), (own > 1) & (other == 0)
        many = private.sum() > 4 * (shared + 1) * max(1.0, distinct / np.count_nonzero(other) / 2)
        if not many or own[private].sum() <= 2 * _NOTABLE_SHARE * len(sample):
            continue
        if own[private & (own > _MOST_COPIES)].sum() > 0.1 * len(sample):
            continue
        # Rows must repeat where the columns' own values allow few different ones.
        levels = [len(np.unique(sample.columns[index])) for index in used[:64]]
        if np.log(levels).sum() < np.log(5 * len(sample)) and all(each.kind == "text" for each in pair.fields):
            continue
        has_copies = True
        sentence = (
            f"{len(sample) - distinct:,} of the {len(sample):,} rows of {sample.name} repeat another of its rows. Each "
            "counts as a draw, so the test may take the repeats for a difference. An id would show if they are copies."
        )
        notices.append(Notice("repeated-rows", sentence))
    # Numbered in order of appearance, so that units do not change the folds.
    return notices, np.argsort(np.argsort(first))[identity] if has_copies else None


def _hashes(pair: Prepared, rows: list[Any]) -> Integers | None:
    """Of these rows of each sample; None if the first few columns tell them all apart, as in most tables."""
    hashes: Any = np.uint64(0)
    for position, index in enumerate(pair.schema.used):
        parts = [sample.columns[index][each] for sample, each in zip(pair.samples, rows, strict=True)]
        hashes = _mixed(hashes, np.concatenate(parts, dtype=float))
        if position in (0, 3, 15, 63, len(pair.schema.used) - 1) and all_differ(hashes):
            return None
    return hashes


def _mixed(hashes: Integers, values: Floats) -> Integers:
    # Adding 0.0 turns -0.0 into 0.0, so that equal values have equal bits. The multiplier is SplitMix64's.
    hashes = hashes ^ np.where(np.isnan(values), np.inf, values + 0.0).view(np.uint64)
    for shift in (32, 29):
        hashes ^= hashes >> np.uint64(shift)
        hashes *= np.uint64(0xBF58476D1CE4E5B9)
    return hashes
