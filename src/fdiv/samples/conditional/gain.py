"""The divergence that some scores add to that of the mix."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fdiv._core.arrays import Floats
from fdiv._core.notices import Notice
from fdiv._core.results import Estimate
from fdiv.methods.classifier import COVERS, Classifier
from fdiv.ratio import logistic
from fdiv.ratio.features.maps import with_intercept
from fdiv.ratio.functionals import added_value_and_error, detection_limit
from fdiv.ratio.model import Scores
from fdiv.samples.conditional.mix.model import DETERMINED, Mix
from fdiv.tables.design.design import Design
from fdiv.theory.divergence import Divergence
from fdiv.theory.reporting import estimate_of

# Scores are log ratios, or of about that size, so this is a wide prior. It keeps a fault in a few rows finite.
_RIDGE = 0.5


class Signals(NamedTuple):
    """What may tell the samples apart for the same mix. Each array is rows by numbers."""

    learnt: Floats  # held-out scores
    features: Floats  # of the columns themselves
    covariates: Floats  # further functions of the given columns, to allow for

    @classmethod
    def together(cls, parts: Sequence["Signals"]) -> "Signals":
        return cls(*(np.hstack(arrays) for arrays in zip(*parts, strict=True)))

    @classmethod
    def of_scores(cls, scores: Floats, covariates: Floats | None = None) -> "Signals":
        nothing = np.empty((len(scores), 0))
        return cls(scores[:, None], nothing, nothing if covariates is None else covariates)


class Gain(NamedTuple):
    """Two models of log p/q: of the given columns, and of those with some others."""

    of_mix: Scores
    of_all: Scores
    design: Design
    parameters: int  # fitted to these very rows, in the second alone
    information: Floats  # how many independent rows of x, and of y, have a like in the other
    shown: float  # the share of the divergence that shows, since fitting the mix uses up rows

    @classmethod
    def of(cls, signals: Signals, mix: Mix, design: Design, hidden_variance: float = 0.0) -> "Gain":
        """The learners' noise hides `hidden_variance` of the first learnt score.

        A column that only stands in for the given ones would seem to add what their model missed. So both models get
        the part of each score that the given columns explain, and only the rest can add anything.
        """
        is_matched = mix.overlap.is_matched
        scores = np.hstack([signals.learnt, signals.features])
        left = mix.residuals(scores, signals.covariates)
        explained = (scores - left) * is_matched[:, None]
        is_free = left.var(axis=0) > DETERMINED * scores.var(axis=0) + 1e-18
        left = left * is_free * is_matched[:, None]
        labels = mix.labels._replace(weights=mix.labels.weights / design.design_effect)

        def model(rising: Floats, either_way: Floats, hidden_variance: float = 0.0) -> Scores:
            full = with_intercept(np.hstack([rising, either_way, -either_way]))
            coefficients = logistic.fit(full, labels, _RIDGE, non_negative=True)
            log_ratio = mix.fit.held_out + full @ coefficients
            return Scores(
                is_x=design.is_x,
                log_ratio=log_ratio.clip(-mix.fit.ratio.limit, mix.fit.ratio.limit),
                units=design.row_units if design.row_weights is None else design.units_of(np.arange(len(full))),
                weights=design.row_weights,
                hidden_variance=hidden_variance * float(np.clip(coefficients[1], 0, 1)),
                design_effect=design.design_effect,
            )

        overlap = mix.information.sum() / (mix.labels.weights.sum() * design.is_x.var())
        information = np.maximum(design.effective_rows * overlap * mix.overlap.usable, 1.0)
        # Within a stratum, a held-out score is lower for x's rows, since the other rows taught it. That is no gain.
        learnt, features = np.hsplit(left, [signals.learnt.shape[1]])
        of_all = model(learnt, np.hstack([features, explained]), hidden_variance)
        of_mix = model(learnt[:, :0], explained)
        return cls(of_mix, of_all, design, int(is_free.sum()), information, mix.overlap.shown)

    @property
    def log_ratio(self) -> Floats:
        """Of the other columns, given the mix."""
        return self.of_all.log_ratio - self.of_mix.log_ratio

    def estimate(
        self, divergence: Divergence, width: int, notices: Sequence[Notice] = (), unseen_share: float = 0.0
    ) -> Estimate:
        """`width` counts the other columns, in which the learners may have missed `unseen_share` of the value."""
        raw, error = added_value_and_error(self.of_all, self.of_mix, divergence, self.parameters, self.shown)
        freedom = max(1.0, self.design.effective_units.min() - 1)
        n, m = self.information
        least = detection_limit(divergence, n, m, width)
        details = {"rows": [*self.design.sizes], "interval_covers": COVERS}
        unseen = max(raw, 0.0) * unseen_share
        return estimate_of(divergence, raw, error, freedom, Classifier.name, [*notices], details, least, unseen)
