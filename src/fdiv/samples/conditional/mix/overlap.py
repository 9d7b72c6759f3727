"""The rows of each sample that have no like in the other, so that nothing can be said of them for the same mix."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from fdiv._core.arrays import Booleans, Floats
from fdiv._core.notices import Notice
from fdiv._core.text import first_few, named, percent
from fdiv.methods.classifier import ClassifierFit
from fdiv.ratio.reach import beyond_reach, cut_off
from fdiv.tables.meaning.column.field import Field
from fdiv.tables.meaning.column.formatting import format_value
from fdiv.theory import catalogue

# Rows are said to have no like only if chance would put so many in one sample this seldom.
_LEVEL = 0.001
# So many categories are named.
_LISTED = 3
# Past the first share of a sample with no like in the other there is a notice. Past the second, or past the last
# share of the largest js, so little can be compared that the value says little.
NOTABLE, _MUCH, _MOSTLY_APART = 0.01, 0.25, 0.75
# So it does if under this share of the rows' information is usable, as with two rows for each value of a code.
_LEAST_USABLE = 1 / 3


class Unmatched(NamedTuple):
    """Of one sample."""

    rows: Booleans  # among those of both
    share: float
    sentence: str


class Overlap(NamedTuple):
    x: Unmatched
    y: Unmatched
    is_slight: bool
    usable: float  # of the other rows' information, the share that is left once the basis is fitted
    shown: float  # the share of a divergence that the scores' residuals can show

    @classmethod
    def of(cls, fit: ClassifierFit, information: Floats, usable: Floats, leverages: Floats) -> "Overlap":
        """The arrays are for each row. One that is alone in its stratum has information, but none that is usable."""
        x, y = _unmatched(fit, 0), _unmatched(fit, 1)
        js = catalogue.get("js")
        is_slight = max(x.share, y.share) > _MUCH or fit.estimate(js).value > _MOSTLY_APART * js.maximum
        is_matched = ~(x.rows | y.rows)
        if not is_matched.any():
            return cls(x, y, is_slight, usable=0.0, shown=1.0)
        total = information @ is_matched
        share = max(float(usable @ is_matched / total), 1e-9)
        # Strata that are more even than chance, as matched pairs are, shrink the residuals but keep the information.
        unshrunk = float((1 - leverages) * information @ is_matched / total)
        return cls(x, y, is_slight, min(share, 1.0), max(share * max(1, share / unshrunk), _LEAST_USABLE))

    @property
    def is_matched(self) -> Booleans:
        return ~(self.x.rows | self.y.rows)

    @property
    def notices(self) -> list[Notice]:
        apart = [each.sentence for each in (self.x, self.y) if each.share > NOTABLE]
        where = f"{'; and '.join(apart)}. " if apart else ""
        if self.is_slight:
            sentence = (
                f"The mixes barely overlap. {where}Rows can be compared only where they do, so a change may hide. "
                "Give fewer or coarser columns."
            )
            return [Notice("little-overlap", sentence)]
        if self.usable < _LEAST_USABLE:
            sentence = (
                f"{where}Most rows have a mix that is too rare to be in both samples, so a change may hide. "
                "Give fewer or coarser columns."
            )
            return [Notice("little-overlap", sentence)]
        return [Notice("unmatched-rows", f"{where}Those rows could not be compared.")] if apart else []


def _unmatched(fit: ClassifierFit, side: int) -> Unmatched:
    """By a value, or a range, that the other sample lacks in one column; or by the ratio of all the columns."""
    pair, design = fit.pair, fit.pair.design
    is_own = design.is_x != bool(side)
    # The log of the chance that one independent row falls to this sample.
    log_chance = np.log(is_own.mean()) / design.design_effect
    places = [
        (rows & is_own, f"{named(field.name)} {words}")
        for place, field in enumerate(pair.fields)
        for rows, words in _lacking(field, pair.typed.column(place), is_own, log_chance, len(pair.fields))
    ]
    signed = fit.held_out * (1 - 2 * side)
    # These two list y first.
    by_ratio = max(beyond_reach(fit.scores)[1 - side], cut_off(fit.scores)[1 - side])
    of_ratio = is_own & (signed >= np.quantile(signed[is_own], 1 - by_ratio, method="higher")) & (by_ratio > 0)

    found = np.logical_or.reduce([of_ratio, *(rows for rows, _ in places)])
    weights = design.weights(np.arange(len(found)))
    share = float(weights @ found / (weights @ is_own))
    rows, words = max(places, key=lambda each: each[0].sum(), default=(np.zeros(1), ""))
    where = ", by several columns together" if len(pair.fields) > 1 else ""
    if 3 * rows.sum() > found.sum():
        where = f", most of all where {words}"
    own, other = pair.samples[side].name, pair.samples[1 - side].name
    return Unmatched(found, share, f"{percent(share)} of {own} has no like in {other}{where}")


def _lacking(
    field: Field, values: Floats, is_own: Booleans, log_chance: float, columns: int
) -> Iterator[tuple[Booleans, str]]:
    """The rows whose values in one column the other sample lacks, and those values in words."""

    def is_beyond_chance(rows: int | np.ndarray, tried: int) -> bool | Booleans:
        return rows * log_chance < np.log(_LEVEL / (tried * columns))

    is_missing = np.isnan(values)
    others = values[~is_own & ~is_missing]
    if not is_missing[~is_own].any() and is_beyond_chance(int(is_missing.sum()), 1):
        yield is_missing, "is missing"
    if not others.size:
        yield ~is_missing, "has a value"
    elif field.kind == "text":
        levels, counts = np.unique(values[~is_missing], return_counts=True)
        is_new = ~np.isin(levels, others)
        # Good (1953): by chance, about as many rows have a new value as the other sample has values that come once.
        by_chance = (np.count_nonzero(np.unique(others, return_counts=True)[1] == 1) + 1) * is_own.sum() / len(others)
        excess = counts[is_new].sum() - 2 * by_chance
        if not is_beyond_chance(excess, 1):
            is_new &= is_beyond_chance(counts, len(levels))
        if is_new.any():
            commonest = levels[is_new][np.argsort(-counts[is_new], kind="stable")]
            words = [format_value(field, level) for level in commonest.tolist()]
            yield np.isin(values, commonest), f"is {first_few(words, _LISTED)}"
    else:
        low, high = others.min(), others.max()
        for rows, word, end in ((values < low, "below", low), (values > high, "above", high)):
            if is_beyond_chance(int(rows.sum()), 2):
                yield rows, f"is {word} {format_value(field, end)}"
