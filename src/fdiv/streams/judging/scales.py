"""The scales on which statistics are forecast, and how much sampling alone moves them there."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fdiv._core.arrays import Booleans, Floats
from fdiv.streams.judging.robust import median
from fdiv.streams.measuring.statistics import SHARES, Statistic

# Added to a count, this steadies the variance of its root (Anscombe, 1948).
_ANSCOMBE = 3 / 8
# The root of a count that is nearly always 0 has under this share of the usual variance. Three rows are then 5
# deviations, as they are in a Poisson law with a mean of 0.02.
_RARE_VARIANCE = 0.25
# Only a rise of these is news.
_RISES_ONLY = ("lowest", "highest", "alike")
# Evidence adds up over batches for these. The others repeat them, and each one more would raise the limit for all.
_ADDING_UP = ("rows", "missing", "value", "rank", "mean", "width")


@dataclass(frozen=True, eq=False)
class Scales:
    """Shares go by their arcsine and the rows, which come first, by their logarithm."""

    is_share: Booleans
    rises_only: Booleans
    adds_up: Booleans
    unit_noise: Floats
    luck: Floats
    usual_sizes: Floats

    @classmethod
    def of(cls, statistics: Sequence[Statistic], sizes: Floats) -> "Scales":
        """`sizes` is periods by statistics."""
        return cls(
            is_share=np.array([each.kind in SHARES for each in statistics]),
            rises_only=np.array([each.kind in _RISES_ONLY for each in statistics]),
            adds_up=np.array([each.kind in _ADDING_UP for each in statistics]),
            unit_noise=np.array([each.noise for each in statistics]),
            luck=np.array([each.luck for each in statistics]),
            usual_sizes=np.fmax(median(np.where(sizes > 0, sizes, np.nan)), 1),
        )

    def steadied(self, values: Floats) -> Floats:
        shares = (values.clip(0, 1) + self._offsets) / (1 + 2 * self._offsets)
        found = np.where(self.is_share, np.arcsin(np.sqrt(shares)), values)
        found[..., 0] = np.log1p(values[..., 0])
        return found

    def natural(self, steadied: Floats) -> Floats:
        shares = np.sin(steadied.clip(0, np.pi / 2)) ** 2 * (1 + 2 * self._offsets) - self._offsets
        found = np.where(self.is_share, shares.clip(0, 1), steadied)
        found[..., 0] = np.expm1(steadied[..., 0].clip(0, 50))
        return found

    def noise(self, expected: Floats, steadied: Floats) -> Floats:
        """Of a period of the usual size, if its rows were independent."""
        shares = self.natural(expected)
        rarer_count = self.usual_sizes * np.minimum(shares, 1 - shares)
        variance = np.where(self.is_share, np.fmin(_RARE_VARIANCE + rarer_count, 1), 1)
        found = self.unit_noise * np.sqrt(variance / self.usual_sizes)
        # Taken halfway between the two counts, this is close to Poisson's deviance.
        found[..., 0] = np.exp(-(expected[..., 0] + steadied[..., 0]).clip(min=0) / 4)
        return found

    def shortfall(self, sizes: Floats) -> Floats:
        """How many times as much a period varies, for being smaller than usual."""
        return np.sqrt(np.fmax(self.usual_sizes / np.fmax(sizes, 1), 1))

    def slack(self, expected: Floats) -> Floats:
        """How far a share may rise since the reference's rows chose its values."""
        return np.where(self.luck > 0, self.steadied(self.natural(expected) + self.luck) - expected, 0).clip(min=0)

    @property
    def _offsets(self) -> Floats:
        return _ANSCOMBE / self.usual_sizes
