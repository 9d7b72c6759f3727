"""Which rows a model learns from, where there are too many."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from fdiv._core.arrays import Floats, Integers, affordable_rows
from fdiv.profiles.binning.binning import Binning
from fdiv.tables.pair import Pair
from fdiv.tables.rows import Rows

# Terms and rules are found among at most so many pooled rows and cells, which take seconds, and no fewer than so many.
_MOST_ROWS, _MOST_CELLS, _FEWEST_ROWS = 400_000, 16_000_000, 4000
# Past this many times the smaller sample's rows, more of the larger one lower a fit's variance by under 5%.
_IMBALANCE = 20


class TrainingRows(NamedTuple):
    numbers: Integers
    plain: int  # so many at the start are a plain random sample, in random order
    log_odds: float  # of x among them, where p = q

    @classmethod
    def at_random(cls, pair: Pair, each_side: int, rng: np.random.Generator) -> "TrainingRows":
        n, m = np.minimum(pair.sizes, each_side)
        return cls(rng.permutation(pair.typed.sample(each_side, rng)), int(n + m), float(np.log(n / m)))

    @classmethod
    def favouring_rare_bins(cls, binned: "BinnedPair", rng: np.random.Generator) -> "TrainingRows":
        """All the rows; or half at random, and half by priority sampling (Duffield, Lund and Thorup, 2007).

        The choice is blind to the labels, so it leaves each row's odds as they were.
        """
        pair = binned.pair
        half = affordable_rows(len(pair.fields), most=_MOST_ROWS, cells=_MOST_CELLS, fewest=_FEWEST_ROWS) // 2
        everyone = cls.at_random(pair, max(_IMBALANCE * min(pair.sizes), half), rng)
        if len(everyone.numbers) <= 2 * half:
            return everyone
        features = binned.binning.features
        rarities = [(each.counts.mean() / each.counts.clip(min=1)).astype(np.float32) for each in features]

        def rarity(rows: Rows, _: Integers) -> Floats:
            return np.sum([of_bins[rows[each]] for each, of_bins in zip(features, rarities, strict=True)], axis=0)

        rest = np.sort(everyone.numbers[half:])
        of_rest = np.concatenate(
            list(pair.typed.over_batches(rarity, rest, threads=binned.threads, stage="Finding rare rows"))
        )
        priorities = of_rest / (1 - rng.random(len(rest), np.float32))
        rare = rest[np.argpartition(-priorities, half)[:half]]
        return cls(np.concatenate([everyone.numbers[:half], rare]), half, everyone.log_odds)


class BinnedPair:
    """A pair's bins and training rows, which the ratio, the test and the changes share. Each is made on first use."""

    def __init__(self, pair: Pair, rng: np.random.Generator, threads: int) -> None:
        self.pair = pair
        self.threads = threads
        self._for_bins, self._for_rows = rng.spawn(2)

    @cached_property
    def binning(self) -> Binning:
        return Binning.fit(self.pair.typed, self._for_bins, self.threads)

    @cached_property
    def training(self) -> TrainingRows:
        return TrainingRows.favouring_rare_bins(self, self._for_rows)
