"""Says where two samples differ."""

from typing import Any

import numpy as np

from fdiv._arrays import Seed
from fdiv._results import Estimate, Explanation
from fdiv._threads import single_threaded_blas, thread_count
from fdiv.samples import methods
from fdiv.samples.classifier import Classifier, Fit
from fdiv.samples.pair import Pair, generator
from fdiv.samples.shares import column_shares
from fdiv.theory import catalogue
from fdiv.theory.divergence import Divergence

_TYPICAL_ROWS = 10


def explain(
    x: Any,
    y: Any,
    divergence: str | Divergence = "js",
    *,
    rng: Seed = None,
    nan_policy: str = "raise",
    n_jobs: int | None = -1,
) -> Explanation:
    """Split the divergence between x and y among the columns, and score each row.

    The total is the classifier method's estimate. A column's part counts changes in its own distribution
    and in how it depends on the others. The arguments are those of `estimate`.
    """
    divergence, pair = catalogue.get(divergence), Pair.of(x, y, nan_policy)
    methods.check_sizes(Classifier(), pair.samples, pair.encoded.values)
    random, threads = generator(rng), thread_count(n_jobs)
    with single_threaded_blas():
        fit = Classifier()._fit(pair, random, threads)
        return explanation(fit, fit.estimate(divergence), random, threads)


def explanation(fit: Fit, total: Estimate, rng: np.random.Generator, threads: int) -> Explanation:
    names = fit.pair.encoded.columns
    shares = column_shares(fit.pooled, len(names), rng, threads)
    columns = {names[i]: float(shares[i]) for i in np.argsort(-shares, kind="stable").tolist()}

    log_ratios, typical = [], []
    for sample, rows, side in zip(fit.pair.samples, fit.pooled.rows, (1, 0), strict=True):
        scores = fit.scores.log_ratio[fit.scores.targets == side]
        log_ratios.append(np.full(len(sample.values), np.nan))
        log_ratios[-1][rows] = scores
        typical.append(rows[np.argsort(-scores if side else scores, kind="stable")[:_TYPICAL_ROWS]])
    return Explanation(total, columns, log_ratios[0], log_ratios[1], typical[0], typical[1])
