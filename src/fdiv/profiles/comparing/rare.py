"""Faults in so few rows that a sample has too few of them to learn from. The counts then say which rows they are."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from fdiv._core.arrays import Booleans, Floats
from fdiv.profiles.binning.bins import Bins
from fdiv.profiles.chance.finding import split_js
from fdiv.profiles.chance.independent import fisher_pvalue
from fdiv.profiles.changes import Changes
from fdiv.profiles.comparing.profile_pair import ProfilePair
from fdiv.tables.rows import Rows

# The models can learn a fault from so many sampled rows.
_LEARNABLE_ROWS = 200
# Its rows are so many times as common in one sample, which chance gives this seldom.
_LOPSIDED, _LEVEL = 4, 1e-6
# Added to each count, it keeps a ratio finite (Jeffreys' prior).
_HALF_A_ROW = 0.5


@dataclass(frozen=True, eq=False)
class RareFault:
    bins: Bins
    holds: Booleans  # for each of them
    log_ratios: Floats  # in each, and 0 where it does not hold
    shares: Floats  # of x's rows and of y's
    js: float

    @property
    def side(self) -> int:
        """The sample that has it."""
        return int(self.shares.argmax())

    def __call__(self, rows: Rows) -> Floats:
        return self.log_ratios[rows[self.bins]]


def rare_faults(pair: ProfilePair, changes: Changes, sampled_share: float) -> list[RareFault]:
    """At most one for each change, the largest first."""
    found = []
    for change in changes.beyond_chance():
        column = pair.layout.columns[change.columns[0]]
        features = [each for each in pair.layout.by_part + column.in_all if each.columns == change.columns]
        faults = [fault for each in features for fault in _faults(pair, each, _LEARNABLE_ROWS / sampled_share)]
        if faults:
            found.append(max(faults, key=lambda fault: fault.js))
    return sorted(found, key=lambda fault: -fault.js)


def _faults(pair: ProfilePair, of: Bins, most_rows: float) -> Iterator[RareFault]:
    """The single bin, or the tail, that parts the samples best."""
    bins = pair.counts.of(of).bins
    counts = np.rint(pair.counts.totals(of)).astype(np.int64)
    sizes = counts.sum(axis=1)
    places = np.arange(bins.size)
    candidates = [places == np.argmax(split_js(counts, sizes))]
    if bins.is_ordered:
        below = np.cumsum(counts[:, :-1], axis=1)
        candidates.append(places <= np.argmax(split_js(below, sizes)))
        candidates.append((places > np.argmax(split_js(below[:, -1:] - below, sizes))) & (places < places[-1]))
    for holds in candidates:
        inside = counts[:, holds].sum(axis=1)
        shares = inside / sizes
        if (
            inside.sum() < most_rows
            and shares.max() > _LOPSIDED * shares.min()
            and fisher_pvalue(inside, sizes) < _LEVEL
        ):
            in_x, in_y = np.log((counts + _HALF_A_ROW) / sizes[:, None])
            yield RareFault(
                bins, holds, np.where(holds, in_x - in_y, 0), shares, float(split_js(inside[:, None], sizes)[0])
            )
