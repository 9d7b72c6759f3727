"""Lower bounds on the value: by a classifier of pairs, by predicting levels, by a copula and by neighbours."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple, cast

import numpy as np
from scipy.special import ndtr

from fdiv._core.arrays import Floats, Integers
from fdiv._core.notices import Notice
from fdiv.methods.classifier import Classifier
from fdiv.neighbors import Hardware
from fdiv.ratio.functionals import held_out_pvalue, value_and_error
from fdiv.ratio.model import Scores
from fdiv.samples.fits import Fits
from fdiv.samples.information.codes import LevelRatios, level_ratios
from fdiv.samples.information.partners import Partners
from fdiv.samples.information.ranks import copula_terms, neighbour_terms
from fdiv.samples.information.reading import Paired
from fdiv.samples.information.sides import Side
from fdiv.samples.information.units import Units
from fdiv.tables.design.design import FOLDS
from fdiv.tables.design.reading import Declared
from fdiv.tables.pair import Pair
from fdiv.tables.values.table import Table
from fdiv.theory import catalogue
from fdiv.theory.divergence import Divergence
from fdiv.theory.reporting import StudentInterval

# The comparison's other notices are of how its second sample was made.
_KEPT = ("little-overlap", "still-rising")
_DETERMINED = Notice(
    "little-overlap",
    "a and b determine each other, or nearly, in some of the rows. An unbounded value such as kl's is then only a "
    "lower bound, and may be far too low. js is bounded.",
)
_SPARSE = Notice(
    "still-rising",
    "The levels have too few rows each to be learnt well, so the estimate is probably too low: read it as a lower "
    "bound. More rows or fewer levels would help.",
)
_TOO_FINE = Notice(
    "still-rising",
    "The dependence has finer detail than so many rows can show, so the estimate is probably too low: read it as a "
    "lower bound. More rows would help.",
)
# A bound may beat the others by luck, by up to so many times the noise that they do not share.
_LUCK = 2.0
# That noise, for the near and for the far neighbours of independent columns, times the root of the rows.
_NOISE_OF_NEAR, _NOISE_OF_FAR = 0.9, 0.5
# For a classifier it is about this share of its standard error.
_OWN_SHARE = 0.7
# The near neighbours see a nat more than the far if one column is a function of the other, and 0.05 at a sharp edge.
_FINE_DETAIL, _ALL_DETAIL = 0.15, 0.6
# A copula needs so many independent rows for each of its slopes.
_ROWS_A_SLOPE = 10
# A value within this share of what it could be is not "too low".
CLOSE = 0.2
# Nor is one that finds, or misses, under so many standard errors.
_CLEAR = 3.0


class Bound(NamedTuple):
    """An estimate of the divergence's integral, which can be too low but should not be too high."""

    method: str
    value: float
    error: float
    freedom: float
    pvalue: float  # which holds only for independent rows and nothing given
    unseen: float = 0.0  # how much it may have missed
    luck: float = 0.0  # by how much it may beat the other bounds by chance
    notices: Sequence[Notice] = ()
    learners: Mapping[str, float] | None = None

    def less(self, other: "Bound") -> "Bound":
        return self._replace(value=self.value - max(0.0, other.value), error=math.hypot(self.error, other.error))


class Bounder(NamedTuple):
    """Each way to bound the value."""

    partners: Partners
    units: Units
    divergence: Divergence
    rng: np.random.Generator
    hardware: Hardware

    def by_classifier(self, staying: Sequence[Side], moved: Side) -> Bound:
        """A comparison of the true pairs with the false ones."""
        true, rows, partners, bundles = self.partners
        tables = [
            Table(name, [*(column for side in staying for column in side.columns(own)), *moved.columns(others)])
            for name, own, others in (("the pairs", true, true), ("false pairs", rows, partners))
        ]
        every_column = [column.name for column in tables[0].columns]
        pair = Pair.of_tables(tables, "keep", Declared((bundles[true], bundles[rows]), False, keep=every_column))
        # Both samples have the same values in each column, so their means show nothing of how alike the rows are.
        design = replace(pair.design, design_effect=self.units.design.design_effect)
        if self.units.is_series:
            design = replace(design, edges=~self.units.design.is_inner(np.r_[true, rows]))
        fit = Fits(replace(pair, design=design), "auto", self.rng, self.hardware).of(Classifier())
        found = fit.estimate(self.divergence)
        interval = cast(StudentInterval, found._interval)
        return Bound(
            method=found.method,
            value=interval.centre,
            error=interval.standard_error,
            freedom=interval.degrees_of_freedom,
            pvalue=held_out_pvalue(fit.scores),
            unseen=interval.unseen,
            luck=_LUCK * _OWN_SHARE * interval.standard_error,
            notices=[_DETERMINED if n.code == "little-overlap" else n for n in found.warnings if n.code in _KEPT],
            learners=found.details["learners"],
        )

    def by_levels(self, paired: Paired, more_than: int) -> list[Bound]:
        """One from each side that has more than so many levels."""
        partners = self.partners
        if self._is_shannon:
            # Its value is a mean over the true pairs alone.
            partners = partners._replace(rows=partners.rows[:0], partners=partners.partners[:0])
        return [
            self._of_ratios(level_ratios(side, other, paired.given, partners, self.hardware.threads))
            for side, other in ((paired.a, paired.b), (paired.b, paired.a))
            if side.levels.max() >= more_than
        ]

    def by_copula(self, a: Side, b: Side) -> list[Bound]:
        """One, or none where it would be no bound."""
        one, others = sorted((a, b), key=lambda side: len(side.fields))
        rows = self.units.effective_rows
        has_rows = not self.units.notices and rows >= _ROWS_A_SLOPE * len(others.fields)
        if not (self._is_shannon and len(one.fields) == 1 and has_rows):
            return []
        value, error = mean_and_error(copula_terms(one.values, others.values, rows, self.rng), self.units.labels)
        # For independent sides it is a χ² over twice the rows. The test's own features hold its correlations.
        noise = math.sqrt(len(others.fields) / 2) / rows
        error = math.hypot(error, noise)
        return [Bound("copula", value, error, freedom=self.units.count - 1, pvalue=1.0, luck=_LUCK * noise)]

    def by_neighbours(self, a: Side, b: Side) -> list[Bound]:
        """By the far ones and by the near, for independent rows of two columns; or else none."""
        if not (self._is_shannon and self.units.design.is_plain and len(a.fields) == len(b.fields) == 1):
            return []
        count = len(a)
        near, far = neighbour_terms(a.beside(b).values, self.rng, self.hardware.threads)
        # Nearer neighbours see finer detail. At a sharp edge, up to twice as much again lies beyond them.
        detail = max(0.0, float(near.mean() - far.mean()))
        notices = []
        if detail > _FINE_DETAIL + _NOISE_OF_NEAR / math.sqrt(count):
            notices = [_DETERMINED if detail > _ALL_DETAIL else _TOO_FINE]
        bounds = []
        for terms, unseen, scaled_noise in ((far, 3 * detail, _NOISE_OF_FAR), (near, 2 * detail, _NOISE_OF_NEAR)):
            value, error = mean_and_error(terms, np.arange(count))
            noise = scaled_noise / math.sqrt(count)
            luck = _LUCK * noise
            # With luck for its spread, since the tails are heavier than a normal's.
            pvalue = float(ndtr(-value / luck))
            error = math.hypot(error, noise)
            bounds.append(Bound("neighbours", value, error, count - 1, pvalue, unseen, luck, notices))
        return bounds

    @property
    def _is_shannon(self) -> bool:
        return self.divergence == catalogue.get("kl")

    def _of_ratios(self, ratios: LevelRatios) -> Bound:
        true, rows, _, bundles = self.partners
        information, error = mean_and_error(ratios.true, bundles[true])
        value = information
        if not self._is_shannon:
            is_true = np.arange(len(true) + len(rows)) < len(true)
            scores = Scores(is_true, np.r_[ratios.true, ratios.false], bundles[np.r_[true, rows]])
            value, error = value_and_error(scores, self.divergence)
        # The truth lies between the fit to rows that were seen and to those that were not, about midway (Akaike, 1974).
        missed = max(0.0, ratios.optimism) / 2 * max(0.0, value) / information if information > 0 else 0.0
        return Bound(
            method="levels",
            value=value,
            error=error,
            freedom=self.partners.degrees_of_freedom,
            # As in `held_out_pvalue`, with room for the mixture's weights, which saw every fold.
            pvalue=math.exp(-max(0.0, information) * len(true) / (2 * FOLDS)),
            unseen=2 * missed,
            notices=[_SPARSE] if missed > CLOSE * value and min(missed, value) > _CLEAR * error else [],
        )


def mean_and_error(terms: Floats, units: Integers) -> tuple[float, float]:
    sums = np.bincount(units, terms - terms.mean())
    count = len(np.unique(units))
    return float(terms.mean()), math.sqrt(sums @ sums * count / max(1, count - 1)) / len(terms)
