"""Takes out of a and b what the given columns predict of them.

For each value of those columns a residual is a one-to-one map of its own column, which leaves conditional information
as it is. A residual's law then depends little on them, so rows can swap partners though no two are alike in them all.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fdiv._core.arrays import Floats, Integers, standardised
from fdiv.samples.information.independence import Features
from fdiv.samples.information.partners import Likeness
from fdiv.samples.information.prediction import Predictor
from fdiv.samples.information.ranks import untied_ranks, untied_scores
from fdiv.samples.information.reading import Paired
from fdiv.samples.information.sides import Side
from fdiv.samples.information.units import Units
from fdiv.tables.meaning.column.field import Field

# A column with more than this share of its rows at one value is left as it is. Ties that are broken at random add no
# information, but such large ones would blur it.
_LARGEST_TIE = 0.2
# Added to a residual's size before its log is taken, as a share of their mean, so that no one near 0 rules a fit.
_FLOOR = 0.05
# A column is a function of another if, in that one's order, it turns under this share as often as by chance. It is one
# of them all if a regression leaves under this share of its spread.
_FEW_TURNS, _ROUNDING = 0.05, 1e-6
# Normal scores are in effect fitted with as many parameters as the root of the rows. Each flatters by so many nats.
_FLATTERY = 1.0
# Rows are matched on what the given columns still predict, in the features' own spreads. What was taken out, and then
# the columns themselves, count for so much beside that: they matter where the regressions have missed something.
_OF_FITTED, _OF_GIVEN = 0.1, 0.02


class Remainder(NamedTuple):
    """What the given columns leave of a and of b."""

    a: Side
    b: Side
    features: tuple[Features, Features]  # for the test, less what the given columns predict of them
    likeness: Likeness
    context: Side  # the given columns, and what they predict of the columns that have no residual

    @classmethod
    def of(cls, paired: Paired, units: Units, rng: np.random.Generator, threads: int) -> "Remainder":
        given = paired.given
        assert given is not None
        predictor = Predictor(given, units.folds(rng), rng, threads)
        both, fitted = _as_residuals(_without_functions(paired, given, rng), predictor, rng)
        width = len(paired.a.fields)
        a = both.only(range(width))
        b = replace(both.only(range(width, len(both.fields))), name=paired.b.name)

        of_a, of_b = Features.of(a), Features.of(b)
        predicted = predictor(np.hstack([of_a.values, of_b.values]))
        for_a, for_b = np.hsplit(predicted.held_out, [len(of_a.kinds)])
        features = (of_a.less(for_a).weighted(predictor.points), of_b.less(for_b))
        near = np.hstack([predicted.pooled, _OF_FITTED * standardised(fitted), _OF_GIVEN * predictor.points])
        context = given
        for side, own in zip((a, b), np.hsplit(predicted.pooled, [len(of_a.kinds)]), strict=True):
            context = context.beside(Side.of_numbers("fitted", own[:, : len(side.discrete)]))
        return cls(a, b, features, Likeness(given.levels, near, given.levels.max() == given.row_codes.max()), context)

    @property
    def continuous(self) -> list[Side]:
        """Of a and of b, the columns that became residuals."""
        return [side.only([i for i in range(len(side.fields)) if _is_continuous(side, i)]) for side in (self.a, self.b)]

    @property
    def residuals(self) -> tuple[Side, Side]:
        """Of every kind of column, as numbers."""
        of_a, of_b = self.features
        return Side.of_numbers("a", of_a.levels), Side.of_numbers("b", of_b.levels)


def _as_residuals(both: Side, predictor: Predictor, rng: np.random.Generator) -> tuple[Side, Floats]:
    """Each continuous column becomes the normal score of its residual, in units of the spread there.

    Beside that come the means and the log spreads that were taken out.
    """
    places = [place for place in range(len(both.fields)) if _is_continuous(both, place)]
    if not places:
        return both, np.empty((len(both), 0))
    # Effects may add on a column's own scale, or on that of its normal scores. Both are fitted.
    scores = untied_scores(both.values[:, places], rng)
    own = both.values[:, places]
    plain = standardised(own / np.abs(own).max(axis=0))
    targets = np.hstack([scores, plain])
    means = predictor(targets)
    residuals = targets - means.held_out
    sizes = np.abs(residuals)
    spreads = predictor(np.log(sizes + _FLOOR * sizes.mean(axis=0) + np.finfo(float).eps))
    scaled = residuals / np.exp(spreads.held_out)

    log_likelihoods = -spreads.held_out.mean(axis=0) - np.log(scaled.std(axis=0) + np.finfo(float).eps)
    of_scores, of_plain = np.split(log_likelihoods, 2)
    is_plain = of_plain + _mean_log_slopes(plain, scores) > of_scores - _FLATTERY / np.sqrt(len(both))
    # Small ties would make stripes among residuals on the column's own scale.
    is_plain &= [place not in both.discrete for place in places]
    chosen = np.arange(len(places)) + len(places) * is_plain

    values = both.values.copy()
    values[:, places] = untied_scores(scaled[:, chosen], rng) * (residuals[:, chosen].std(axis=0) > _ROUNDING)
    fields = [Field(field.name) if place in places else field for place, field in enumerate(both.fields)]
    return Side(both.name, fields, values), np.hstack([means.pooled[:, chosen], spreads.pooled[:, chosen]])


def _without_functions(paired: Paired, given: Side, rng: np.random.Generator) -> Side:
    """Both sides. If each has a function of a given column, they become 0, or the errors of their fits would agree."""
    both = paired.a.beside(paired.b)
    by_chance = _turns(both, rng.permutation(len(both)))
    fewest = np.min([_turns(both, np.argsort(ranks)) for ranks in untied_ranks(given.values, rng).T], axis=0)
    is_function = fewest < _FEW_TURNS * by_chance
    if not all(own.any() for own in np.split(is_function, [len(paired.a.fields)])):
        return both
    return replace(both, values=np.where(is_function, 0.0, both.values))


def _turns(side: Side, order: Integers) -> Floats:
    """How often each column turns from rising to falling, or back, with the rows in this order."""
    steps = (np.sign(np.diff(codes[order])) for codes in side.codes)
    return np.array([np.count_nonzero(np.diff(each[each != 0])) for each in steps], float)


def _is_continuous(side: Side, place: int) -> bool:
    """Missing is a value of its own, which has no residual."""
    if side.fields[place].kind == "text" or np.isnan(side.values[:, place]).any():
        return False
    return bool(np.bincount(side.codes[place]).max() <= _LARGEST_TIE * len(side))


def _mean_log_slopes(plain: Floats, scores: Floats) -> Floats:
    """Of each column against its normal scores: the Jacobian that makes their likelihoods comparable."""
    shares = np.linspace(0, 1, int(np.sqrt(len(plain))))
    rises, runs = (np.diff(np.quantile(each, shares, axis=0), axis=0) for each in (plain, scores))
    return np.log(rises / runs + np.finfo(float).eps).mean(axis=0)
