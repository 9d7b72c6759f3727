"""A column's rank, less its median among the rows that are alike in one other column. That fits any curve."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from fdiv._core.arrays import Floats, Integers
from fdiv.profiles.binning.bins import Bins
from fdiv.profiles.binning.residuals import BLOCK, Residual, normal_scores, share_left, unit_vectors
from fdiv.tables.rows import Rows

# The rows that place a median, on average and at least.
_GROUP_ROWS, _FEWEST_GROUP_ROWS = 5, 3
# A column is fitted on at most so many partners, each of which explains this share of its variance, and so many times
# what chance would.
_PARTNERS, _EXPLAINED, _OVER_CHANCE = 2, 0.15, 30


@dataclass(frozen=True, eq=False)
class MedianResidual:
    own: Bins
    partner: Bins
    predicted: Floats  # a normal score for each of the partner's bins

    def __call__(self, rows: Rows) -> Floats:
        # Rounded, so that sums which are equal but for the last digit stay tied.
        return (self.own.normal_scores[rows[self.own]] - self.predicted[rows[self.partner]]).round(9)


def about_medians(numeric: Sequence[Bins], categorical: Sequence[Bins], rows: Rows) -> list[Residual]:
    """For each numeric column, on the columns that explain most of it."""
    if not numeric:
        return []
    scores = np.array([normal_scores(each)(rows) for each in numeric])
    straight = unit_vectors(scores)
    bent = unit_vectors(np.abs(scores))
    by_category = _correlation_ratios(straight, categorical, rows)
    partners = [*numeric, *categorical]
    least = max(_EXPLAINED, _OVER_CHANCE / len(rows))
    found = []
    for top in range(0, len(numeric), BLOCK):
        block = straight[top : top + BLOCK]
        explained = np.hstack([(block @ straight.T) ** 2 + (block @ bent.T) ** 2, by_category[top : top + BLOCK]])
        for own, shares in enumerate(explained, top):
            shares[own] = 0
            close = np.flatnonzero(shares > least)
            closest = close[np.argsort(-shares[close], kind="stable")[:_PARTNERS]].tolist()
            found += [_on_partner(numeric[own], partners[i], scores[own], rows) for i in closest]
    return found


def _correlation_ratios(unit: Floats, categorical: Sequence[Bins], rows: Rows) -> Floats:
    """The share of each numeric column's variance that lies between each column's categories, beyond chance."""
    ratios = np.zeros((len(unit), len(categorical)), np.float32)
    for place, bins in enumerate(categorical):
        members = csr_array((np.ones(len(rows), np.float32), (rows[bins], np.arange(len(rows)))))
        sizes = members.sum(axis=1)
        chance = np.count_nonzero(sizes) / len(rows)
        if chance < 1 / _GROUP_ROWS:
            between = (1 / sizes.clip(min=1)) @ (members @ unit.T) ** 2
            ratios[:, place] = (between - chance) / (1 - chance)
    return ratios


def _on_partner(own: Bins, partner: Bins, scores: Floats, rows: Rows) -> Residual:
    is_present = ~np.isnan(scores)
    codes = rows[partner][is_present]
    values = scores[is_present]
    if partner.is_ordered and partner.size > len(rows) / (4 * _GROUP_ROWS):
        # Its bins are too fine for a median each, so a line joins those of about √n / 2 groups.
        groups = partner.coarse(int(len(rows) ** 0.5 / 2))
        medians = _medians(groups[codes], values, groups[-1] + 1)
        knots = _medians(groups[codes], partner.normal_scores[codes], groups[-1] + 1)[:-1]
        is_known = ~np.isnan(knots)
        line = _broken_line(partner.normal_scores[:-1], knots[is_known], medians[:-1][is_known])
        predicted = np.append(line, medians[-1])
    else:
        predicted = _medians(codes, values, partner.size)
    residual = MedianResidual(own, partner, predicted)
    return Residual(share_left(residual(rows), values), (*own.columns, *partner.columns), residual)


def _broken_line(places: Floats, knots: Floats, values: Floats) -> Floats:
    """Straight between the knots, and on past the ends."""
    if len(knots) < 2:
        return np.full(len(places), np.nan)
    slope = (values[-1] - values[0]) / (knots[-1] - knots[0])
    beyond = places - places.clip(knots[0], knots[-1])
    return np.interp(places, knots, values) + slope * beyond


def _medians(groups: Integers, values: Floats, count: int) -> Floats:
    """NaN for a group of too few rows."""
    ordered = np.append(values[np.lexsort([values, groups])], np.nan)
    sizes = np.bincount(groups, minlength=count)
    starts = np.cumsum(sizes) - sizes
    medians = (ordered[starts + (sizes - 1) // 2] + ordered[starts + sizes // 2]) / 2
    return np.where(sizes >= _FEWEST_GROUP_ROWS, medians, np.nan)
