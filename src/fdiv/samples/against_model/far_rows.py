"""The value where some rows lie beyond the reach of a model's draws, so that no classifier can learn their ratio.

There the log ratio is log p̂ − log q, from the model's own density q and a density p̂ fitted to the sample's other rows.
That cannot overstate it by much: by Markov's inequality, p̂ exceeds eᵗ·p in at most a share e⁻ᵗ of the rows.
"""

import math
from typing import NamedTuple

import numpy as np

from fdiv._core.arrays import Floats
from fdiv._core.notices import Notice
from fdiv._core.results import Estimate
from fdiv._core.text import percent
from fdiv.inference.intervals import noise_of
from fdiv.methods.classifier import ClassifierFit, overlap_notices
from fdiv.ratio.functionals import value_and_error
from fdiv.samples.against_model.fitted import fitted_density, is_normalised
from fdiv.samples.against_model.known import KnownDensity
from fdiv.theory.divergence import Divergence
from fdiv.theory.reporting import estimate_of, integral_of

# No row is far unless the classifier gives some row this log ratio, or the model finds one less likely than any draw.
_SUSPECT_SCORE = 3.0
# Far rows get a notice if they make up this share of the value.
_DECISIVE = 0.25


class FarRows(NamedTuple):
    """Each log ratio is of the sample over the model, at each of the sample's rows."""

    side: int  # the sample's
    by_classifier: Floats
    by_densities: Floats  # NaN unless the row is far
    doubt: float  # by how much those may be too low, in nats

    @classmethod
    def of(
        cls, fit: ClassifierFit, side: int, density: KnownDensity, log_density: Floats, rng: np.random.Generator
    ) -> "FarRows | None":
        """None if there are none. `log_density` is the model's, at the rows of x and then of y."""
        pair = fit.pair
        own, others = pair.rows[side], pair.rows[1 - side]
        by_classifier = fit.held_out[own] * (-1 if side else 1)
        if by_classifier.max() < _SUSPECT_SCORE and not (log_density[own] < log_density[others].min()).any():
            return None

        is_complete = ~np.isnan(log_density[own])
        rows = density.spread_out(pair.samples[side].matrix()[is_complete], rng)
        fitted = fitted_density(rows, pair.design.folds(rng)[own][is_complete])
        if fitted is None:
            return None
        by_densities = np.full(len(own), np.nan)
        by_densities[is_complete] = fitted.log_density - log_density[own][is_complete]
        is_far = by_densities > np.maximum(math.log(len(others)), by_classifier)
        draws = density.spread_out(pair.samples[1 - side].matrix(), rng)
        if not (is_far.any() and is_normalised(draws, density.of_spread_out, rng)):
            return None
        return cls(side, by_classifier, np.where(is_far, by_densities, np.nan), fitted.doubt)

    def estimate(self, fit: ClassifierFit, divergence: Divergence, found: Estimate) -> Estimate:
        """The classifier's estimate, `found`, with each far row's term worked out again."""
        design, own = fit.pair.design, fit.pair.rows[self.side]
        is_far = ~np.isnan(self.by_densities)
        shares = design.weights(own) / len(own)
        influence = np.zeros(sum(design.sizes))
        with np.errstate(over="ignore", invalid="ignore"):
            gains = self._gains(divergence, 0.0)
            gain = float(shares @ gains)
            unseen = float(shares @ self._gains(divergence, self.doubt)) - gain if gain < math.inf else 0.0
            influence[own] = shares * (gains - gain)
            noise = noise_of(influence, design.is_x != self.side, design)
        raw, error = value_and_error(fit.scores, divergence)
        raw += gain
        # The same rows bring both errors.
        error += math.sqrt(noise.variance)

        notices = [each for each in found.warnings if each.code not in ("little-overlap", "still-rising")]
        # No density tells how rare the sample's law is at draws that lie beyond its rows.
        notices += overlap_notices(fit.shares_apart * (np.arange(2) == self.side), divergence)
        if gain >= _DECISIVE * raw:
            notices.append(_notice(float(shares @ is_far), fit.pair.samples[self.side].name))
        details = {key: value for key, value in found.details.items() if key != "model_based"}
        details["far_rows"] = int(is_far.sum())
        freedom = max(1.0, design.effective_units[self.side] - 1)
        return estimate_of(divergence, raw, error, freedom, found.method, notices, details, unseen=unseen)

    def _gains(self, divergence: Divergence, raised_by: float) -> Floats:
        def terms(log_ratio: Floats) -> Floats:
            """As draws from the sample's law."""
            logs = (np.zeros(len(log_ratio)), -log_ratio)
            return integral_of(divergence).integrand(*(logs[::-1] if self.side else logs))

        is_far = ~np.isnan(self.by_densities)
        gains = np.zeros(len(is_far))
        gains[is_far] = terms(self.by_densities[is_far] + raised_by) - terms(self.by_classifier[is_far])
        return gains


def _notice(share: float, name: str) -> Notice:
    sentence = (
        f"{percent(share)} of {name} lies where the model next to never draws. There the value rests on the model's "
        "density and on one that was fitted to the rows, and is too low if that fits them badly."
    )
    return Notice("far-rows", sentence)
