"""The one resampling test: statistics under the relabellings that chance might as well have made.

Each statistic is standardised over all the labellings, the observed one among them, and a soft maximum combines them.
The observed labelling's rank is then an exact p-value that allows for all the statistics at once (Westfall and Young,
1993; Phipson and Smyth, 2010).

A test may stop once its p-value is plainly large, as in Besag and Clifford (1991). It looks at the p-value after
doubling numbers of labellings, and reports the first that is above that look's bar, or else the last. The bars fall, so
for any level there is one look whose own exact p-value is within that level whenever the reported one is: the first
whose bar is within it, or the last. The reported p-value is therefore valid at every level.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp

from fdiv._core.arrays import Floats, standardised
from fdiv._runtime.threads import run

RESAMPLES = 999
# Labellings come so many at a time, which bounds their memory and lets threads share them.
_BATCH = 128
# A test may stop once more than this share of all its labellings have reached the observed one, since its p-value would
# then end above that share. It first looks after so many batches, which give any p-value to within about 0.03.
_PLAINLY_CHANCE, _FIRST_BATCHES = 0.05, 2
# Statistics that differ by less than this, in standard deviations, are tied but for rounding.
_TIED = 1e-7

# Draws so many labellings, one a row.
Relabelling = Callable[[int, np.random.Generator], np.ndarray]


class Statistic(NamedTuple):
    """Larger values speak against chance. They should be roughly normal, so that statistics are comparable."""

    of: Callable[[np.ndarray], Sequence[Floats]]  # takes labellings by rows, and gives one or more values for each
    prior_weight: float | Floats = 0.0  # in standard deviations, added to favour the commoner kinds of difference
    is_standard: bool = False  # its values are in standard deviations already, each by its own labelling's variance


class Outcome(NamedTuple):
    statistic: float
    pvalue: float
    scores: list[float]  # each of the statistics' observed values, standardised, with its prior weight
    adjusted_pvalues: list[float]  # how often all the statistics together reach each of those


def resampling_test(
    observed: np.ndarray,
    relabelling: Relabelling,
    statistics: Sequence[Statistic],
    rng: np.random.Generator,
    *,
    n_resamples: int = RESAMPLES,
    sharpness: float = 2.0,
    may_stop_early: bool = False,
    threads: int = 1,
) -> Outcome:
    """`sharpness` is that of the soft maximum. At 2, several fair signs count as a strong one; at inf, they do not."""

    def of_batch(job: tuple[int, np.random.Generator]) -> list[Sequence[Floats]]:
        start, own_rng = job
        labellings = relabelling(min(_BATCH, n_resamples + 1 - start), own_rng)
        if start == 0:
            labellings[0] = observed
        return [statistic.of(labellings) for statistic in statistics]

    starts = range(0, n_resamples + 1, _BATCH)
    streams = [np.random.default_rng(seed) for seed in rng.integers(2**63, size=len(starts))]
    jobs = list(zip(starts, streams, strict=True))
    batches: list[list[Sequence[Floats]]] = []
    while len(batches) < len(jobs):
        end = max(_FIRST_BATCHES, 2 * len(batches)) if may_stop_early else len(jobs)
        batches += run(of_batch, jobs[len(batches) : end], threads, "Resampling")
        scores = _scores(statistics, batches)
        combined = scores.max(axis=1) if sharpness == np.inf else logsumexp(sharpness * scores, axis=1) / sharpness
        has_reached = combined >= combined[0] - _TIED
        if has_reached.sum() > _PLAINLY_CHANCE * (n_resamples + 1):
            break
    adjusted = (len(combined) - np.sort(combined).searchsorted(scores[0] - _TIED)) / len(combined)
    return Outcome(float(combined[0]), float(has_reached.mean()), scores[0].tolist(), adjusted.tolist())


def _scores(statistics: Sequence[Statistic], batches: Sequence[Sequence[Sequence[Floats]]]) -> Floats:
    """Labellings by values. A batch has the values of each statistic."""
    scores = []
    for place, statistic in enumerate(statistics):
        values = np.hstack([batch[place] for batch in batches], dtype=float).T
        scores.append((values if statistic.is_standard else standardised(values)) + statistic.prior_weight)
    return np.hstack(scores)


def permutations_of(labels: np.ndarray) -> Relabelling:
    return lambda count, rng: rng.permuted(np.tile(labels, (count, 1)), axis=1)


def sign_flips(units: int) -> Relabelling:
    return lambda count, rng: rng.choice([-1.0, 1.0], (count, units))
