import numpy as np

from fdiv.profiles.binning.bins import Bins
from fdiv.profiles.chance.independent import IndependentRows
from fdiv.profiles.statistics import judge
from fdiv.tables.rows import OneColumn


def judged(change):
    """Of 64 ordered bins, which hold 500 rows each in x. None is missing."""
    x = np.append(np.full(64, 500), 0)
    y = x + np.append(change, 0).astype(int)
    values = np.arange(64.0)
    bins = Bins(OneColumn(0), x + y, (0,), lows=values, highs=values)
    return judge(bins, np.array([[x], [y]], float), IndependentRows())


def test_a_finding_names_the_statistic_that_suits_the_change():
    assert judged(np.linspace(-40, 40, 64)).statistic == "mean_rank"
    assert judged(200 * (np.arange(64) == 30)).statistic == "one_value_or_threshold"
    assert judged(np.tile([-60, 60], 32)).statistic == "every_value"
