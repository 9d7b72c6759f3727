"""The scales on which statistics are forecast, and how much sampling alone moves them there."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from fdiv._core.arrays import Booleans, Floats, Integers
from fdiv.streams.judging.robust import median
from fdiv.streams.measuring.statistics import ROWS, SHARES, Statistic

# Added to a count, this steadies the variance of its root (Anscombe, 1948).
_ANSCOMBE = 3 / 8
# The root of a count that is nearly always 0 has under this share of the usual variance. Three rows are then 5
# deviations, as they are in a Poisson law with a mean of 0.02.
_RARE_VARIANCE = 0.25
# Only a rise of these is news.
_RISES_ONLY = ("lowest", "highest", "alike")
# These sum up all the rows. Any other may hang on a few, which a single booking or order can bring.
# Evidence adds up over batches only for these.
_BROAD = ("rows", "repeats", "missing", "rank", "width", "mean", "deviation")
# Fewer gaps or repeats are news only if one period shows it.
_FLAWS = ("repeats", "missing")
# A table that lists the same shops or customers in each period varies less than independent rows do. If so many periods
# show that, the noise is so many times what they do vary by, but at least this share of independent rows'.
_ENOUGH_PERIODS, _PANEL_MARGIN, _LEAST_NOISE = 12, 2.0, 0.25
# That shows between neighbours; or, past a weekly season, between the same weekdays.
_LAGS = (1, 7)
# The median distance between two standard normal values.
_MEDIAN_STEP = 0.954
# Kinds that measure much the same.
_FAMILIES = {"other": "value", "unlisted": "value", "rank": "mean", "width": "deviation", "link": "departure"}


@dataclass(frozen=True, eq=False)
class Scales:
    """Shares go by their arcsine and the number of rows by their logarithm."""

    is_share: Booleans
    rises_only: Booleans
    adds_up: Booleans  # for rises, and for falls
    unit_noise: Floats
    steadiness: Floats  # the share of that which the periods show
    luck: Floats
    usual_sizes: Floats
    families: Integers  # two groupings of the statistics, the finer first, into those whose tails are alike

    @classmethod
    def of(cls, statistics: Sequence[Statistic], values: Floats, sizes: Floats) -> "Scales":
        """Both are periods by statistics."""
        is_broad = np.array([_is_broad(each) for each in statistics])
        scales = cls(
            is_share=np.array([each.kind in SHARES for each in statistics]),
            rises_only=np.array([each.kind in _RISES_ONLY for each in statistics]),
            adds_up=np.array([is_broad, is_broad & [each.kind not in _FLAWS for each in statistics]]),
            unit_noise=np.array([each.noise for each in statistics]),
            steadiness=np.ones(len(statistics)),
            luck=np.array([each.luck for each in statistics]),
            usual_sizes=np.fmax(median(np.where(sizes > 0, sizes, np.nan)), 1),
            families=np.array([_numbered(map(family, statistics)) for family in (_family, _is_broad)]),
        )
        return replace(scales, steadiness=scales._steadiness(values[values[:, ROWS] != 0]))

    def steadied(self, values: Floats) -> Floats:
        shares = (values.clip(0, 1) + self._offsets) / (1 + 2 * self._offsets)
        found = np.where(self.is_share, np.arcsin(np.sqrt(shares)), values)
        found[..., ROWS] = np.log1p(values[..., ROWS])
        return found

    def natural(self, steadied: Floats) -> Floats:
        shares = np.sin(steadied.clip(0, np.pi / 2)) ** 2 * (1 + 2 * self._offsets) - self._offsets
        found = np.where(self.is_share, shares.clip(0, 1), steadied)
        found[..., ROWS] = np.expm1(steadied[..., ROWS].clip(0, 50))
        return found

    def noise(self, expected: Floats, steadied: Floats, sizes: Floats | None = None) -> Floats:
        """What sampling alone does to a period of the usual size. Any rows beyond or short of that are independent."""
        shares = self.natural(expected)
        rarer_count = self.usual_sizes * np.minimum(shares, 1 - shares)
        variance = np.where(self.is_share, np.fmin(_RARE_VARIANCE + rarer_count, 1), 1)
        found = self.unit_noise * np.sqrt(variance / self.usual_sizes)
        # Taken halfway between the two counts, this is close to Poisson's deviance.
        found[..., ROWS] = np.exp(-(expected[..., ROWS] + steadied[..., ROWS]).clip(min=0) / 4)
        odd_share = 0 if sizes is None else np.abs(sizes / self.usual_sizes - 1).clip(max=1)
        return found * np.fmax(self.steadiness, np.sqrt(odd_share))

    def oddness(self, deviations: Floats) -> Floats:
        return np.where(self.rises_only, deviations, np.abs(deviations))

    def largest(self, deviations: Floats) -> Floats:
        """Each period's oddest."""
        return np.fmax.reduce(self.oddness(deviations), axis=1)

    def shortfall(self, sizes: Floats) -> Floats:
        """How many times as much a period varies, for being smaller than usual."""
        return np.sqrt(np.fmax(self.usual_sizes / np.fmax(sizes, 1), 1))

    def slack(self, expected: Floats) -> Floats:
        """How far a share may rise since the reference's rows chose its values."""
        return np.where(self.luck > 0, self.steadied(self.natural(expected) + self.luck) - expected, 0).clip(min=0)

    def _steadiness(self, values: Floats) -> Floats:
        steadied = self.steadied(values)
        found = np.ones(values.shape[1])
        for lag in (each for each in _LAGS if each < len(values)):
            steps = np.abs(steadied[lag:] - steadied[:-lag]) / self.noise(steadied[:-lag], steadied[lag:])
            is_shown = np.count_nonzero(~np.isnan(steps), axis=0) >= _ENOUGH_PERIODS
            found = np.where(is_shown, np.minimum(found, _PANEL_MARGIN * median(steps) / _MEDIAN_STEP), found)
        # A share, or an extreme, moves by whole rows or bins, and so may stand still by chance.
        return np.where(self.is_share | self.rises_only, 1, found.clip(min=_LEAST_NOISE))

    @property
    def _offsets(self) -> Floats:
        return _ANSCOMBE / self.usual_sizes


def _family(statistic: Statistic) -> object:
    return statistic.column, _FAMILIES.get(statistic.kind, statistic.kind), statistic.is_common


def _is_broad(statistic: Statistic) -> bool:
    return statistic.kind in _BROAD or statistic.is_common


def _numbered(keys: Iterable[object]) -> list[int]:
    numbers: dict[object, int] = {}
    return [numbers.setdefault(key, len(numbers)) for key in keys]
