"""How a reference's periods vary, and how far a period or a batch lies from them."""

from collections.abc import Sequence

import numpy as np

from fdiv._core.arrays import Floats, Integers, offsets
from fdiv.profiles.binning.bins import Bins, bin_column
from fdiv.profiles.binning.relations import relations
from fdiv.profiles.counts import Counts, Parts
from fdiv.streams import measures
from fdiv.streams.measures import Feature
from fdiv.tables.meaning.field import Field
from fdiv.tables.rows import Rows

# So many rows, and at most this share of all, choose the relations and the commonest of many values.
_CHOOSING_ROWS, _CHOOSING_SHARE = 4000, 0.2
# A column of more categories than this has too many for all to be seen in any period.
_FEW_VALUES = 30
# Dependence is taken to raise a measure's noise to at most that of so many rows, so that even a seasonal column can
# raise an alarm.
_FEWEST_EFFECTIVE_ROWS = 25


class Baseline:
    def __init__(self, fields: Sequence[Field], typed: Floats, periods: Integers, rng: np.random.Generator) -> None:
        """`typed` has the reference's rows, and `periods` numbers them from 0."""
        order = rng.permutation(len(typed))
        choosing = Rows(typed[order[: min(_CHOOSING_ROWS, int(_CHOOSING_SHARE * len(typed)))]])
        by_column = [bin_column(field, place, typed[:, place]) for place, field in enumerate(fields)]
        many_valued = [place for place, bins in enumerate(by_column) if any(map(_has_many_values, bins))]
        for place in many_valued:
            chosen = bin_column(fields[place], place, choosing.typed[:, place])
            ordered = [each for each in by_column[place] if each.is_ordered]
            by_column[place] = ordered + [each for each in chosen if not each.is_ordered]
        self._own = [each[0] for each in by_column]
        of_relations = relations(self._own, choosing)
        self._bins = [*(each for bins in by_column for each in bins if each.role == "value"), *of_relations]
        self._pairs = measures.correlated(self._own, Rows(typed[order[:_CHOOSING_ROWS]]))
        if of_relations or many_valued:
            # What was chosen fits the rows that chose it better than any batch, so those rows do not set the limit.
            # Every period keeps a row.
            order = np.union1d(order[len(choosing) :], np.unique(periods, return_index=True)[1])
        rows = Rows(typed[order])
        periods = periods[order]
        self.sizes = np.bincount(periods)
        self._profile = self._profile_of(rows, periods)
        self._highs = _highest(rows.typed, periods)
        self._negated_lows = _highest(-rows.typed, periods)
        features = self._features(rows, periods, self._profile, is_reference=True)
        self.columns = [each.columns for each in features]
        self._starts = offsets(np.array([len(each.measures) for each in features]))
        self._values = _values(features)
        self._noise = np.array([each.noise for feature in features for each in feature.measures])
        self._rises_only = np.array([each.rises_only for feature in features for each in feature.measures])

    def own_scores(self) -> Floats:
        """Periods by features: how odd each period is among the others."""
        periods = np.arange(len(self.sizes))
        return np.array([self._scores(self._values[i], self.sizes[i], periods != i) for i in periods])

    def scores(self, typed: Floats) -> Floats:
        """How odd each feature of a batch is, in standard deviations of the periods."""
        rows = Rows(typed)
        one_period = np.zeros(len(typed), int)
        features = self._features(rows, one_period, self._profile_of(rows, one_period), is_reference=False)
        return self._scores(_values(features)[0], len(typed), np.ones(len(self.sizes), bool))

    def _scores(self, values: Floats, size: int, against: np.ndarray) -> Floats:
        """Each feature's largest z-score."""
        usual_size = np.median(self.sizes)
        # A short period varies more, and so counts for less.
        weights = np.minimum(1, self.sizes[against] / usual_size)
        others = self._values[against]
        mean = np.average(others, axis=0, weights=weights)
        spread = np.sqrt(weights @ (others - mean) ** 2 / (len(others) - 1))
        z = (values - mean) / np.maximum(spread, self._least_spread(spread)) * np.sqrt(min(1.0, size / usual_size))
        return np.maximum.reduceat(np.where(self._rises_only, z.clip(min=0), np.abs(z)), self._starts[:-1])

    def _least_spread(self, spread: Floats) -> Floats:
        """A few periods may agree by luck, so no measure is taken to be steadier than its feature's first suggests."""
        if_independent = self._noise / np.sqrt(np.median(self.sizes))
        overdispersion = np.repeat((spread / if_independent)[self._starts[:-1]], np.diff(self._starts))
        inflated = np.minimum(if_independent * overdispersion, self._noise / np.sqrt(_FEWEST_EFFECTIVE_ROWS))
        return np.maximum(if_independent, inflated)

    def _profile_of(self, rows: Rows, periods: Integers) -> Counts:
        return Counts.of_rows(rows, np.arange(len(rows)), self._bins, Parts(periods.max() + 1, periods))

    def _features(self, rows: Rows, periods: Integers, profile: Counts, *, is_reference: bool) -> list[Feature]:
        """A period of the reference is held against the others, as a batch is against them all."""
        found = []
        for bins, counts, of_reference in zip(self._bins, profile.counts, self._profile.counts, strict=True):
            others = of_reference.sum(axis=0) - counts * is_reference
            if bins.is_ordered and bins.role == "value":
                new = self._out_of_range(bins.columns[0], rows, periods, is_reference)
            else:
                new = _in_empty_bins(bins, counts, others)
            found.append(measures.of_counts(bins, counts, others, new))
            if bins in self._own:
                found.append(measures.of_missing(bins, counts))
        return found + [measures.of_correlation(*pair, rows, periods) for pair in self._pairs]

    def _out_of_range(self, place: int, rows: Rows, periods: Integers, is_reference: bool) -> np.ndarray:
        high = _highest_of_others(self._highs[:, place], is_reference)
        low = -_highest_of_others(self._negated_lows[:, place], is_reference)
        values = rows.typed[:, place]
        return np.bincount(periods, (values < low[periods]) | (values > high[periods]))


def _has_many_values(bins: Bins) -> bool:
    too_rare_for_a_bin = bins.counts[-2]
    return not bins.is_ordered and bins.size + too_rare_for_a_bin > _FEW_VALUES


def _values(features: Sequence[Feature]) -> Floats:
    """Periods by measures."""
    return np.column_stack([each.values for feature in features for each in feature.measures])


def _in_empty_bins(bins: Bins, counts: Integers, others: Integers) -> Integers:
    unseen = (counts * (others == 0))[:, :-2].sum(axis=1)
    return unseen if bins.is_ordered else unseen + counts[:, -2]


def _highest(typed: Floats, periods: Integers) -> Floats:
    """Periods by columns."""
    order = np.argsort(periods, kind="stable")
    starts = offsets(np.bincount(periods))[:-1]
    return np.nan_to_num(np.fmax.reduceat(typed[order], starts), nan=-np.inf)


def _highest_of_others(by_period: Floats, is_reference: bool) -> Floats:
    second, first = np.sort(by_period)[-2:]
    return np.where(by_period == first, second, first) if is_reference else np.array([first])
