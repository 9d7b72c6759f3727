"""The value: the best supported of the lower bounds, held under the sides' entropies."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import cast

import numpy as np

from fdiv._core.results import Estimate
from fdiv.ratio.functionals import detection_limit
from fdiv.samples.information.bounds import CLOSE, Bound, mean_and_error
from fdiv.samples.information.sides import Side, are_levels
from fdiv.samples.information.units import Units
from fdiv.theory.divergence import Divergence
from fdiv.theory.reporting import StudentInterval, estimate_of, integral_of

_COVERS = "the noise of the rows and of fitting, but no dependence that the models cannot learn"
# A law's entropy may lie so many standard errors above its estimate.
_ENTROPY_ERRORS = 2.0


def best_estimate(bounds: Sequence[Bound], sides: Sequence[Side], units: Units, divergence: Divergence) -> Estimate:
    best = _best(bounds)
    most, ceiling = np.min([_self_information(side, units, divergence) for side in sides], axis=0).tolist()
    value = min(best.value, most)
    if value >= (1 - CLOSE) * most:
        # What is left to doubt is the entropy itself.
        best = best._replace(notices=(), unseen=min(best.unseen + ceiling - most, ceiling - value))

    width = sum(len(side.fields) for side in sides)
    least = detection_limit(divergence, units.effective_rows, units.effective_rows, width)
    learners = best.learners or {best.method: 1.0}
    details = {"rows": len(units.labels), "learners": learners, "interval_covers": _COVERS}
    found = estimate_of(
        divergence, value, best.error, best.freedom, best.method, best.notices, details, least, best.unseen
    )
    interval = cast(StudentInterval, found._interval)
    return replace(found, _interval=replace(interval, ceiling=min(interval.ceiling, ceiling)))


def _best(bounds: Sequence[Bound]) -> Bound:
    best = max(bounds, key=lambda each: each.value - each.luck)
    if best.method != "copula":
        return best
    # A copula sees one shape only, so another bound says how much more there may be, and what is doubtful.
    other = max((each for each in bounds if each is not best), key=lambda each: each.value)
    return best._replace(unseen=max(0.0, other.value - best.value), notices=other.notices)


def _self_information(side: Side, units: Units, divergence: Divergence) -> tuple[float, float]:
    """What a discrete side tells of itself, which nothing can exceed: in these rows, and at most in its law.

    For kl it is the entropy.
    """
    if len(side.discrete) < len(side.fields) or not are_levels(codes := side.row_codes):
        return math.inf, math.inf
    counts = np.bincount(codes)
    shares = counts / len(codes)
    integrand = integral_of(divergence).integrand
    # A level is paired with itself, and never with another.
    terms = integrand(np.log(shares), 2 * np.log(shares))
    if len(shares) > 1:
        terms = terms + integrand(np.full(len(shares), -np.inf), np.log(shares * (1 - shares)))
    if not math.isfinite(value := max(0.0, float(terms.sum()))):
        return math.inf, math.inf
    _, error = mean_and_error((terms / shares)[codes], units.labels)
    # A sample shows less than its law has, by about so much (Miller, 1955), and more if levels are yet unseen.
    shortfall = ((len(counts) - 1) / 2 + np.count_nonzero(counts == 1)) / len(codes)
    return value, value + shortfall + _ENTROPY_ERRORS * error
