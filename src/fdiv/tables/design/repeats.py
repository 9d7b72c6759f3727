"""Notices rows that are in both samples, or that were doubled in one.

A repeated row is a draw each time it comes. Discrete data repeat rows too, and then the repeats fall in either sample
as chance decides.
"""

from typing import Any

import numpy as np
from scipy.special import bdtrc

from fdiv._core.arrays import Integers, all_differ, grouped, renumbered
from fdiv._core.notices import Notice
from fdiv.tables.meaning.prepared import Prepared
from fdiv.tables.meaning.sample import Sample
from fdiv.tables.values.hashing import mixed

# Fewer copied rows than this share make no practical difference.
_NOTABLE_SHARE = 0.02
# A faulty join, a load that ran again or a bootstrap seldom gives a row more often than this. Rows that come more often
# are what their source makes, as with a generator that has collapsed, and the learners are meant to see that.
_MOST_COPIES = 4
# A sample is taken for doubled only if its own repeats are so many times as many as the rows that both samples have,
# if at most this share of it comes too often, and if its first so many columns allow so many times its rows.
_BEYOND_SHARED, _COLLAPSED, _COUNTED_COLUMNS, _ROOM = 4, 0.1, 64, 5
# Rows are called shared if chance would part so many pairs of copies this seldom.
_LEVEL = 1e-3
# A glance at the rows holds so many pairs of copies if they are notable. It is taken if it is under this share of them.
_PAIRS_IN_GLANCE, _GLANCE = 30, 0.25


def find_repeats(pair: Prepared, is_whole_row: bool) -> tuple[list[Notice], Integers | None]:
    """The notices and, if a sample's rows seem to have been doubled, a number that copies share.

    The compared columns are not the `whole_row` if some were set aside.
    """
    x, y = pair.samples
    hashes = None if _glance_finds_none(pair) else _hashes(pair, [slice(None)] * 2)
    if hashes is None:
        return [], None
    first, identity = grouped(hashes)
    # How often each distinct row comes.
    in_x, in_y = (np.bincount(part, minlength=len(first)) for part in np.split(identity, [len(x)]))
    if np.array_equal(in_x, in_y):
        but = "" if is_whole_row else ", but for the columns that were set aside"
        sentence = f"{x.name} and {y.name} hold the same rows{but}. Check that you passed two different samples."
        return [Notice("same-rows", sentence)], None

    doubled = [
        Notice(
            "repeated-rows",
            f"{len(sample) - np.count_nonzero(own):,} of the {len(sample):,} rows of {sample.name} repeat another of "
            "its rows. Each counts as a draw, so the test may take the repeats for a difference. An id would show if "
            "they are copies.",
        )
        for sample, own, other in ((x, in_x, in_y), (y, in_y, in_x))
        if _seems_doubled(own, other) and _has_room(pair, sample)
    ]
    # Numbered in order of appearance, so that units do not change the folds.
    copies = renumbered(identity) if doubled else None
    return [*_shared_rows(x, y, in_x, in_y), *doubled], copies


def _glance_finds_none(pair: Prepared) -> bool:
    sizes = [len(sample) for sample in pair.samples]
    share = (_PAIRS_IN_GLANCE / _NOTABLE_SHARE / min(sizes)) ** 0.5
    if share >= _GLANCE:
        return False
    rng = np.random.default_rng(0)
    return _hashes(pair, [rng.choice(size, int(share * size), replace=False) for size in sizes]) is None


def _shared_rows(x: Sample, y: Sample, in_x: Integers, in_y: Integers) -> list[Notice]:
    """No two distributions put a row's two copies in different samples more often than equal ones do."""
    n, m = len(x), len(y)
    pairs = np.count_nonzero(in_x + in_y == 2)
    parted = np.count_nonzero((in_x == 1) & (in_y == 1))
    if parted <= _NOTABLE_SHARE * min(n, m) or bdtrc(parted - 1, pairs, 2 * n * m / (n + m) ** 2) >= _LEVEL:
        return []
    sentence = (
        f"{np.count_nonzero(in_x * in_y):,} rows are in both {x.name} and {y.name}, too many for chance. Shared rows "
        "make the samples look more alike than they are: remove them from one side."
    )
    return [Notice("shared-rows", sentence)]


def _seems_doubled(own: Integers, other: Integers) -> bool:
    is_private_repeat = (own > 1) & (other == 0)
    # The larger sample has more repeats of its own by chance alone.
    imbalance = max(1.0, np.count_nonzero(own) / np.count_nonzero(other) / 2)
    return bool(
        is_private_repeat.sum() > _BEYOND_SHARED * (np.count_nonzero(own * other) + 1) * imbalance
        and own[is_private_repeat].sum() > 2 * _NOTABLE_SHARE * own.sum()
        and own[is_private_repeat & (own > _MOST_COPIES)].sum() <= _COLLAPSED * own.sum()
    )


def _has_room(pair: Prepared, sample: Sample) -> bool:
    """Rows must repeat where a few categories allow few different ones."""
    if any(field.kind != "text" for field in pair.fields):
        return True
    levels = [len(np.unique(sample.columns[index])) for index in pair.schema.used[:_COUNTED_COLUMNS]]
    return bool(np.log(levels).sum() >= np.log(_ROOM * len(sample)))


def _hashes(pair: Prepared, rows: list[Any]) -> Integers | None:
    """Of these rows of each sample; None if the first few columns tell them all apart, as in most tables."""
    hashes: Any = np.uint64(0)
    for position, index in enumerate(pair.schema.used):
        parts = [sample.columns[index][each] for sample, each in zip(pair.samples, rows, strict=True)]
        hashes = mixed(hashes, np.concatenate(parts, dtype=float))
        if position in (0, 3, 15, 63, len(pair.schema.used) - 1) and all_differ(hashes):
            return None
    return hashes
