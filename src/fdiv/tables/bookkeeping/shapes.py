"""How a column's values run down the rows, and how they lie in two samples. Missing values are passed over."""

from collections.abc import Sequence

import numpy as np
from scipy.special import bdtr

from fdiv._core.arrays import Floats, mid_ranks
from fdiv.tables.meaning.column.identifiers import present

# So many rows show how a column runs.
_GLANCE = 20_000
# A column is in order if this share of its steps go one way, as they do if it starts again after five rows or more.
_ONE_WAY = 0.8
_LEVEL = 1e-4
# A column comes in runs if it changes at most this share as often as it would if it were shuffled.
_SELDOM = 0.3
# Samples are apart if at most this share of either's rows lie among the other's. They may share the day between.
_OVERLAP = 0.1
# A bell curve's distribution function is about 0.2 from a straight line over its range.
_FROM_UNIFORM = 0.1
# A value is overused if it comes so many times as often as the other sample's values do; or, where those never repeat,
# at least so often. The busiest customers of two samples can differ by a factor of five.
_OVERUSE, _OVERUSE_OF_UNIQUE = 10, 4


def head(values: Floats) -> Floats:
    return present(values[:_GLANCE]).astype(float)


def spread_out(values: Floats) -> Floats:
    """Some from all over the column."""
    return present(values[:: 1 + len(values) // _GLANCE]).astype(float)


def is_constant(values: Floats) -> bool:
    return len(np.unique(spread_out(values))) <= 1


def sortedness(values: Floats) -> float:
    """The share of its steps that go the commoner way, or 0 if shuffled values could do as much."""
    steps = np.sign(np.diff(head(values)))
    against, along = sorted([np.count_nonzero(steps > 0), np.count_nonzero(steps < 0)])
    if along == 0 or not (bdtr(against, against + along, 0.5) < _LEVEL or comes_in_runs(values)):
        return 0.0
    return along / (against + along)


def is_in_order(values: Floats) -> bool:
    """Whether it rises or falls, though it may start again now and then."""
    return sortedness(values) >= _ONE_WAY


def comes_in_runs(values: Floats) -> bool:
    some = head(values)
    shares = np.unique(some, return_counts=True)[1] / max(1, len(some))
    changes_if_shuffled = (1 - shares @ shares) * len(some)
    return bool(changes_if_shuffled >= 10 and np.count_nonzero(np.diff(some)) <= _SELDOM * changes_if_shuffled)


def regular_step(values: Floats) -> float | None:
    """The step from each row to the next, if it is nearly always the same and not 0."""
    steps = np.diff(head(values))
    if len(steps) < 10 or (step := float(np.median(steps))) == 0:
        return None
    return step if np.isclose(steps, step, rtol=0.01, atol=0).mean() >= _ONE_WAY else None


def is_even(values: Floats) -> bool:
    """Whether it is spread uniformly over its range, as clocks and counters are and measurements seldom."""
    some = spread_out(values)
    levels, counts = np.unique(some, return_counts=True)
    if len(levels) < 2:
        return False
    ranks = mid_ranks(counts)
    places = (levels / 2 - levels[0] / 2) / (levels[-1] / 2 - levels[0] / 2)
    return bool(np.abs(ranks[0] + places * (ranks[-1] - ranks[0]) - ranks).max() < _FROM_UNIFORM)


def are_apart(pair: Sequence[Floats]) -> bool:
    """Whether one sample follows the other; or their values repeat, but not from one sample to the other."""
    x, y = map(spread_out, pair)
    if not (len(x) and len(y)):
        return False
    if np.quantile(x, 1 - _OVERLAP) < np.quantile(y, _OVERLAP) or np.quantile(y, 1 - _OVERLAP) < np.quantile(
        x, _OVERLAP
    ):
        return True
    repeat = all(len(own) >= 2 * len(np.unique(own)) for own in (x, y))
    return repeat and max(np.isin(x, y).mean(), np.isin(y, x).mean()) <= _OVERLAP


def overused(pair: Sequence[Floats], may_tie: bool = False) -> Floats:
    """The values that fill far more of one sample, in rows and in share, than nearly any value does of the other.

    Times `may_tie` more often in a busier sample, even if they never do in the other.
    """
    tallies = [np.unique(present(values), return_counts=True) for values in pair]
    if not all(len(levels) for levels, _ in tallies):
        return np.empty(0)
    found = []
    for (levels, counts), (_, others) in (tallies, tallies[::-1]):
        others = np.sort(others)
        usual = others[np.cumsum(others).searchsorted(0.95 * others.sum())]
        factor = _OVERUSE_OF_UNIQUE if usual == 1 and not may_tie else _OVERUSE
        found.append(levels[counts >= factor * usual * max(1, counts.sum() / others.sum())])
    return np.union1d(*found)
