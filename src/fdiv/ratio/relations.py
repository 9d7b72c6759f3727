"""What the other columns leave unexplained of each. A broken relation shows there as plainly as a wild value would.

The fits are blind to which sample a row is from. They follow the rows that agree best, so a relation is found even
if one sample has lost it altogether.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from fdiv._core.arrays import Floats, Integers
from fdiv.ratio.bins import Binned, categories, in_order
from fdiv.ratio.views import Rows, View

_FITTED_ROWS, _CELLS = 4000, 2_000_000
# A relation is kept if it leaves at most this share of a column's spread, as a correlation of 0.6 does.
_LEFT = 0.8
_MOST_PARTNERS = 8
# The rows that place a median, on average.
_GROUP_ROWS = 5
_MOST_CATEGORICAL = 30


class _Relation(NamedTuple):
    left: float
    columns: tuple[int, ...]  # its own, then its partners, the closest first
    residual: View


def relations(own: Sequence[Binned], rows: Rows) -> list[Binned]:
    """`own` has each column's own bins, and `rows` are in random order."""
    some = Rows(rows.typed[: max(500, min(_FITTED_ROWS, _CELLS // len(own)))])
    varied = [each for each in own if each.is_ordered and np.count_nonzero(each.counts[:-1]) > 4]
    named = [each for each in own if each not in varied and np.count_nonzero(each.counts) > 1]
    if len(some) < 100:
        return []
    found = _of_categories(named[:_MOST_CATEGORICAL], some)
    best: dict[int, _Relation] = {}
    for relation in (*_on_one_column(varied, named, some), *_linear(varied, some, False), *_linear(varied, some, True)):
        # Each further partner has to earn its place.
        left = relation.left * 1.1 ** (len(relation.columns) - 2)
        if left < best.get(relation.columns[0], relation._replace(left=_LEFT)).left:
            best[relation.columns[0]] = relation._replace(left=left)
    for _, columns, residual in best.values():
        values = rows[residual]
        found.append(in_order(residual, values, columns, "relation"))
        found.append(in_order(_size_of(residual), np.abs(values), columns, "relation"))
    return found


def _size_of(residual: View) -> View:
    return lambda rows: np.abs(rows[residual])


def _spread(deviations: Floats) -> Floats:
    """One that a tight half of the rows lowers much, however wild the rest. It is along the last axis."""
    present = ~np.isnan(deviations)
    return (np.sqrt(np.abs(deviations)).sum(axis=-1, where=present) / present.sum(axis=-1).clip(min=1)) ** 2 + 1e-12


def _scores(varied: Sequence[Binned], rows: Rows) -> Floats:
    """Columns by rows."""
    return np.array([each.scores[rows[each]] for each in varied]).reshape(len(varied), len(rows))


def _unit(values: Floats) -> Floats:
    centred = np.nan_to_num(values) - np.nan_to_num(values).mean(axis=1, keepdims=True)
    return (centred / (np.linalg.norm(centred, axis=1, keepdims=True) + 1e-9)).astype(np.float32)


def _on_one_column(varied: Sequence[Binned], named: Sequence[Binned], rows: Rows) -> list[_Relation]:
    """Each column's rank, less its median among the rows that are alike in one other column."""
    scores, partners = _scores(varied, rows), [*varied, *named]
    unit, curved, found = _unit(scores), _unit(np.abs(scores)), []
    by_category = np.zeros((len(varied), len(named)), np.float32)
    for place, each in enumerate(named if varied else ()):
        members = csr_array((np.ones(len(rows), np.float32), (rows[each], np.arange(len(rows)))))
        sizes = members.sum(axis=1)
        chance = np.count_nonzero(sizes) / len(rows)
        if chance < 1 / _GROUP_ROWS:
            by_category[:, place] = ((1 / sizes.clip(min=1)) @ (members @ unit.T) ** 2 - chance) / (1 - chance)
    for top in range(0, len(varied), 512):
        block = unit[top : top + 512]
        explained = np.hstack([(block @ unit.T) ** 2 + (block @ curved.T) ** 2, by_category[top : top + 512]])
        for own, shares in enumerate(explained, top):
            shares[own] = 0
            closest = [
                i for i in np.argsort(-shares, kind="stable")[:2].tolist() if shares[i] > max(0.15, 30 / len(rows))
            ]
            found += [_about_medians(varied[own], partners[i], scores[own], rows) for i in closest]
    return found


def _about_medians(own: Binned, partner: Binned, scores: Floats, rows: Rows) -> _Relation:
    smooth = partner.is_ordered and partner.size > len(rows) / (4 * _GROUP_ROWS)
    merged = partner.coarse(int(len(rows) ** 0.5 / 2)) if smooth else np.arange(partner.size)
    present = ~np.isnan(scores)
    codes, values = rows[partner][present], scores[present]
    table = _medians(merged[codes], values, merged[-1] + 1)
    if smooth:
        places = _medians(merged[codes], partner.scores[codes], merged[-1] + 1)[:-1]
        known = ~np.isnan(places)
        table = np.append(_through(partner.scores[:-1], places[known], table[:-1][known]), table[-1])

    def residual(new: Rows) -> Floats:
        # Rounded, so that sums which are equal but for the last digit stay tied.
        return (own.scores[new[own]] - table[new[partner]]).round(9)

    left = _spread(residual(rows)) / _spread(values - np.median(values))
    return _Relation(float(left), (*own.columns, *partner.columns), residual)


def _through(places: Floats, knots: Floats, values: Floats) -> Floats:
    """Straight lines between the knots, and on past the ends."""
    if len(knots) < 2:
        return np.full(len(places), np.nan)
    slope = (values[-1] - values[0]) / (knots[-1] - knots[0])
    return np.interp(places, knots, values) + slope * (places - places.clip(knots[0], knots[-1]))


def _medians(groups: Integers, values: Floats, count: int) -> Floats:
    """NaN for a group of under three rows."""
    ordered, sizes = np.append(values[np.lexsort([values, groups])], np.nan), np.bincount(groups, minlength=count)
    starts = np.cumsum(sizes) - sizes
    return np.where(sizes > 2, (ordered[starts + (sizes - 1) // 2] + ordered[starts + sizes // 2]) / 2, np.nan)


def _linear(varied: Sequence[Binned], rows: Rows, on_ranks: bool) -> list[_Relation]:
    """Least trimmed squares on a few partners, which forward selection finds (Rousseeuw and Van Driessen, 2006)."""
    if len(varied) < 2:
        return []
    views = [_normal_scores(each) if on_ranks else _standardised(each, rows) for each in varied]
    values = np.array([rows[view] for view in views])
    filled, unit, found = np.nan_to_num(values), _unit(values.clip(-4, 4)), []
    for top in range(0, len(varied), 512):
        for own, correlations in enumerate(unit[top : top + 512] @ unit.T, top):
            if not (chosen := _forward(own, correlations, unit)):
                continue
            present = np.flatnonzero(~np.isnan(values[own]))[:1500]
            design, target = np.vstack([filled[chosen][:, present], np.ones(len(present))]), values[own, present]
            errors = np.abs(design).max(axis=0) + np.abs(target) > 8
            for share in (1.0, 0.75, 0.5, *[0.45] * 5):
                best = errors <= (np.partition(errors, at := int(share * len(errors)) - 1)[at] if share < 1 else 0)
                part = design[:, best]
                slopes = np.linalg.solve(part @ part.T + 1e-6 * np.eye(len(part)), part @ target[best])
                errors = np.abs(target - slopes @ design)
            sizes = np.abs(slopes[:-1]) * design[:-1].std(axis=1)
            # Only the partners that move it by more than its noise are named.
            order = np.argsort(-sizes, kind="stable")[: max(1, np.count_nonzero(sizes > 3 * np.median(errors) + 0.02))]
            columns = (*varied[own].columns, *(varied[chosen[i]].columns[0] for i in order))
            left = _spread(errors) / _spread(target - np.median(target))
            found.append(_Relation(float(left), columns, _combination(views[own], [views[i] for i in chosen], slopes)))
    return found


def _forward(own: int, correlations: Floats, unit: Floats) -> list[int]:
    """Partners, each while it explains more than chance would. None if together they explain little."""
    chosen: list[int] = []
    directions: list[Floats] = []
    left = 1.0
    free, covariances = np.ones(len(unit)), correlations.astype(float)
    free[own], chance = 0, (4 * np.log(len(unit)) + 8) / unit.shape[1]
    while len(chosen) < _MOST_PARTNERS:
        gains = np.where(free > 1e-3, covariances**2 / free.clip(min=1e-3), 0)
        best = int(np.argmax(gains.round(6)))
        if gains[best] < max(chance, 0.02) * left or left < 1e-4:
            break
        direction = (unit @ unit[best] - sum(each * each[best] for each in directions)) / np.sqrt(free[best])
        covariances -= direction * covariances[best] / np.sqrt(free[best])
        free, left = free - direction**2, left - gains[best]
        chosen.append(best)
        directions.append(direction)
    return chosen if left < 0.88 else []


def _normal_scores(own: Binned) -> View:
    return lambda rows: own.scores[rows[own]]


def _standardised(own: Binned, rows: Rows) -> View:
    inner = (own.ranks > 0.02) & (own.ranks < 0.98)
    low, high = (own.lows[inner][0], own.highs[inner][-1]) if inner.sum() > 1 else (own.lows[0], own.highs[-1])

    def view(new: Rows) -> Floats:
        with np.errstate(over="ignore"):
            return ((new.typed[:, own.columns[0]] - (low / 2 + high / 2)) / (high / 4 - low / 4)).clip(-1e4, 1e4)

    return view


def _combination(own: View, partners: Sequence[View], slopes: Floats) -> View:
    return lambda rows: (rows[own] - slopes[-1] - slopes[:-1] @ np.nan_to_num([rows[p] for p in partners])).round(7)


def _of_categories(named: Sequence[Binned], rows: Rows) -> list[Binned]:
    """Whether a category is the one that usually goes with another, as a country does with its town."""
    found, half = [], len(rows) // 2
    for own in named:
        codes, misses = rows[own], {}
        usual = 1 - own.counts.max() / own.counts.sum()
        for partner in (each for each in named if each is not own and each.size >= own.size and usual > 0.1):
            guesses = _modes(rows[partner][:half], codes[:half], partner.size)[rows[partner][half:]]
            misses[partner] = np.mean(guesses != codes[half:])
        if misses and min(misses.values()) < 0.6 * usual:
            found.append(_departures(own, min(misses, key=misses.__getitem__), rows))
    return found


def _departures(own: Binned, partner: Binned, rows: Rows) -> Binned:
    modes = _modes(rows[partner], rows[own], partner.size)

    def departs(new: Rows) -> Integers:
        return np.where(modes[new[partner]] < 0, -1, modes[new[partner]] != new[own])

    counts = np.bincount(rows[departs] % 4, minlength=4) + np.array([2, 2, 0, 0])
    return categories(departs, counts, ("usual", "unusual"), (*own.columns, *partner.columns), "relation")


def _modes(groups: Integers, codes: Integers, count: int) -> Integers:
    """The commonest code in each group, or -1 if no code repeats there."""
    pairs, times = np.unique(groups.astype(np.int64) << 16 | codes, return_counts=True)
    pairs, modes = pairs[times > 1][np.argsort(times[times > 1], kind="stable")], np.full(count, -1)
    modes[pairs >> 16] = pairs & 0xFFFF
    return modes
