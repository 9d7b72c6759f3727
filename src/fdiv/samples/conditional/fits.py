"""What is fitted to a pair for the same mix of its given columns. Each thing is fitted when first needed, and kept."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from fdiv._core.arrays import Floats
from fdiv._core.notices import Notice
from fdiv._core.results import LEVEL, Estimate
from fdiv.inference.cross_fitting import Split, cross_fit
from fdiv.methods.base import PairMethod
from fdiv.methods.classifier import ClassifierFit
from fdiv.ratio.terms.search import TermLearner
from fdiv.samples.conditional.balanced import Balanced, balanced
from fdiv.samples.conditional.columns import Evidence, evidence_of, leading_score
from fdiv.samples.conditional.gain import Gain, Signals
from fdiv.samples.conditional.mix.model import Mix
from fdiv.samples.fits import Fits
from fdiv.tables.design.design import Design
from fdiv.tables.rows import Rows
from fdiv.theory.divergence import Divergence

# The columns one by one get this share of a test's level, and what they show only together gets the rest.
OF_COLUMNS = 0.8
# So many of the columns that changed add their own scores to those of the learners.
_MOST_LEADING = 4


class ConditionalFits:
    def __init__(self, fits: Fits, given: Collection[int], classifier: PairMethod) -> None:
        """`given` are places among the pair's columns."""
        self.fits = fits
        self.pair = fits.pair
        self.given = sorted(given)
        self.others = [place for place in range(len(self.pair.fields)) if place not in given]
        self._classifier = classifier

    @cached_property
    def of_given(self) -> ClassifierFit:
        return self.fits.of_pair(self.pair.only(self.given, self.pair.design)).of(self._classifier)

    @cached_property
    def mix(self) -> Mix:
        pair = self.pair
        return Mix(self.of_given, [leading_score(pair.fields[i], pair.typed.column(i)) for i in self.others])

    @cached_property
    def balanced(self) -> Balanced:
        return balanced(self.pair, self.others, self.mix)

    @cached_property
    def of_balanced(self) -> Fits:
        return self.fits.of_pair(self.balanced.pair)

    @cached_property
    def evidence(self) -> dict[int, Evidence]:
        """Of each column that is not given."""
        pair = self.pair
        return {
            place: evidence_of(
                pair.fields[place], pair.typed.column(place), self.learnt([place]), self.mix, self.design_for([place])
            )
            for place in self.others
        }

    @cached_property
    def gain(self) -> Gain:
        leading = sorted(self.evidence.values(), key=lambda each: each.pvalue)[:_MOST_LEADING]
        own = [each.signals for each in leading if each.pvalue * len(self.others) <= LEVEL]
        signals = Signals.together([Signals.of_scores(self._ratio.held_out, self._covariates), *own])
        return Gain.of(signals, self.mix, self.pair.design, self._ratio.ratio.hidden_variance)

    @cached_property
    def notices(self) -> list[Notice]:
        # A given column that tells the samples apart decides nothing, and the overlap's notice names it.
        of_pair = [each for each in self.pair.notices if each.code != "separating-column"]
        return [*of_pair, *self.mix.overlap.notices]

    def estimate(self, divergence: Divergence) -> Estimate:
        """That of all the columns, less that of the given ones."""
        ratio = self._ratio
        found = self.gain.estimate(divergence, len(self.others), self.notices)
        if found.confidence_interval()[0] > 0:
            # What the learners may have missed matters only if what they found is more than an error in the mix.
            doubts = [each for each in ratio.estimate(divergence).warnings if each not in self.pair.notices]
            is_rising = any(each.code == "still-rising" for each in doubts)
            unseen_share = 1.0 if is_rising else ratio.unseen_share
            found = self.gain.estimate(divergence, len(self.others), [*self.notices, *doubts], unseen_share)
        unmatched = [self.mix.overlap.x.share, self.mix.overlap.y.share]
        return replace(found, details=found.details | {"learners": dict(ratio.ratio.shares), "unmatched": unmatched})

    @cached_property
    def pvalue(self) -> float:
        """That nothing differs for the same mix, by Bonferroni's rule."""
        of_columns = len(self.others) * min(each.pvalue for each in self.evidence.values())
        together = self.mix.learnt_pvalue(self._ratio.held_out, self.pair.design, self._covariates)
        return min(1.0, of_columns / OF_COLUMNS, together / (1 - OF_COLUMNS))

    def learnt(self, places: Sequence[int]) -> Floats:
        """Held-out scores: what terms in these columns and the given ones add to the log odds of the mix."""
        owners = self.balanced.owners
        allowed = {*places, *self.given}
        every = self.of_balanced.binned.binning.features
        features = [bins for bins in every if all(owners[column] in allowed for column in bins.columns)]
        if not any(owners[column] in places for bins in features for column in bins.columns):
            return np.zeros(len(self._rows))
        labels = self.mix.labels._replace(weights=self.mix.labels.weights / self.pair.design.design_effect)
        threads = self.fits.hardware.threads
        (found,) = cross_fit([TermLearner(features)], self._rows, labels, self._splits, threads=threads)
        # Each fold's intercept says only how its rows were dealt.
        intercepts = np.zeros(len(self._rows))
        for split, model in zip(self._splits, found.models, strict=True):
            intercepts[split.held_out] = model.intercept  # type: ignore[attr-defined]
        return found.scores[:, 0] - intercepts

    def design_for(self, places: Sequence[int]) -> Design:
        return self.pair.design_for([*places, *self.given])

    @property
    def _ratio(self) -> ClassifierFit:
        return self.of_balanced.of(self._classifier)

    @cached_property
    def _covariates(self) -> Floats:
        scores = self._ratio.held_out
        return self.mix.missed(scores) if scores.any() else np.zeros((len(scores), 1))

    @cached_property
    def _rows(self) -> Rows:
        typed = self.balanced.pair.typed
        return Rows(typed.take(np.arange(len(typed))))

    @cached_property
    def _splits(self) -> list[Split]:
        """The terms learn from as many rows as they do for any pair, in random order."""
        numbers = self.of_balanced.binned.training.numbers
        numbers = numbers[self.pair.design.is_inner(numbers)]
        return [Split(numbers[~np.isin(numbers, held_out)], held_out) for _, held_out in self.mix.splits]

    def __getstate__(self) -> dict[str, object]:
        """Rows hold locks, and are soon made again."""
        return {name: value for name, value in self.__dict__.items() if name != "_rows"}
