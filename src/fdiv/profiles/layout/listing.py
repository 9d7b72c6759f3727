"""Chooses the values of a column that a profile lists, and counts one by one."""

from typing import NamedTuple

import numpy as np

from fdiv._core.arrays import Floats, Integers

# What is so many standard deviations from its mean is taken not to happen.
_SURELY = 3


class Luck(NamedTuple):
    """A value that was listed since it happened to be common in one table looks rarer in any other."""

    sure_share: float = 0.0  # of the rows, from which a value would have been listed in any sample
    gain: float = 0.0  # the most that luck can have added to the share of all the listed values


class Listing(NamedTuple):
    values: Floats  # the commonest first, but for those that `common_values` moves to the front
    others: int  # how many different values are not listed
    luck: Luck = Luck()


def common_values(
    values: Floats, units: Integers | None, most: int, fewest: int, leading: int | None = None
) -> Listing:
    """Those that come in at least `fewest` rows, and in as many units unless there are very few.

    The first `leading` of them are to be counted apart from the rest, so luck must not choose which those are.
    """
    is_present = ~np.isnan(values)
    levels, codes, rows = np.unique(values[is_present], return_inverse=True, return_counts=True)
    draws = rows
    threshold = fewest
    if units is not None and len(levels):
        # One person's many rows neither hide a value, nor show that others will have it.
        count = int(units.max()) + 1
        draws = np.bincount(np.unique(codes * count + units[is_present]) // count)
        threshold = min(fewest, max(2, len(np.unique(units)) // 4))
    eligible = np.flatnonzero((rows >= fewest) & (draws >= threshold))
    listed = eligible[np.argsort(-rows[eligible], kind="stable")][:most]
    in_order = levels[_led_blindly(listed, rows, draws, leading or len(listed))]
    if len(listed) in (0, len(levels)):
        return Listing(in_order, len(levels) - len(listed))

    if len(eligible) > most:
        threshold = draws[listed[-1]] + 1
    rarest = listed[-(1 + len(listed) // 4) :]
    rows_a_draw = np.median(rows[rarest] / draws[rarest])
    # The root of a Poisson count has a standard deviation of a half.
    sure_rows = rows_a_draw * (np.sqrt(threshold) + _SURELY / 2) ** 2
    # Luck's mean is the rows of the values that one draw fewer would have left out, as in Good (1953).
    barely = rows[listed[(draws[listed] <= threshold) | (rows[listed] == fewest)]]
    gain = barely.sum() + _SURELY * np.sqrt(barely @ barely + sure_rows)
    luck = Luck(float(sure_rows / len(values)), float(gain / len(values)))
    return Listing(in_order, len(levels) - len(listed), luck)


def _led_blindly(listed: Integers, rows: Integers, draws: Integers, leading: int) -> Integers:
    """First those that would be among the commonest in any sample, and then others by lot."""
    if len(listed) <= leading:
        return listed
    marginal = listed[leading // 2 : 2 * leading]
    rows_a_draw = np.median(rows[marginal] / draws[marginal])
    is_sure = np.sqrt(rows[listed]) > np.sqrt(rows[listed[leading]]) + _SURELY / 2 * np.sqrt(rows_a_draw)
    lots = np.random.default_rng(0).random(len(rows))[listed]
    is_leading = np.isin(listed, listed[np.argsort(lots - is_sure)[:leading]])
    return np.concatenate([listed[is_leading], listed[~is_leading]])
