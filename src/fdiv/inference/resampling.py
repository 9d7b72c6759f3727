"""The one resampling test: statistics under the relabellings that chance might as well have made.

Each statistic is standardised over all the labellings, the observed one among them, and a soft maximum combines them.
The observed labelling's rank is then an exact p-value that allows for all the statistics at once (Westfall and Young,
1993; Phipson and Smyth, 2010).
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
# Statistics that differ by less than this, in standard deviations, are tied but for rounding.
_TIED = 1e-7

# Draws so many labellings, one a row.
Relabelling = Callable[[int, np.random.Generator], np.ndarray]


class Statistic(NamedTuple):
    """Larger values speak against chance. They should be roughly normal, so that statistics are comparable."""

    of: Callable[[np.ndarray], Sequence[Floats]]  # takes labellings by rows, and gives one or more values for each
    prior_weight: float | Floats = 0.0  # in standard deviations, added to favour the commoner kinds of difference


class Outcome(NamedTuple):
    statistic: float
    pvalue: float


def resampling_test(
    observed: np.ndarray,
    relabelling: Relabelling,
    statistics: Sequence[Statistic],
    rng: np.random.Generator,
    *,
    n_resamples: int = RESAMPLES,
    sharpness: float = 2.0,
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
    batches = run(of_batch, list(zip(starts, streams, strict=True)), threads, "Resampling")
    scores = np.hstack(
        [
            standardised(np.hstack([batch[place] for batch in batches]).T) + statistic.prior_weight
            for place, statistic in enumerate(statistics)
        ]
    )
    combined = scores.max(axis=1) if sharpness == np.inf else logsumexp(sharpness * scores, axis=1) / sharpness
    return Outcome(float(combined[0]), float(np.mean(combined >= combined[0] - _TIED)))


def permutations_of(labels: np.ndarray) -> Relabelling:
    return lambda count, rng: rng.permuted(np.tile(labels, (count, 1)), axis=1)


def sign_flips(units: int) -> Relabelling:
    return lambda count, rng: rng.choice([-1.0, 1.0], (count, units))
