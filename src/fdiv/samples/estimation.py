"""The front door for two samples."""

from typing import Any

import numpy as np

from fdiv._arrays import Floats, Seed
from fdiv._inputs import as_sample, matrices
from fdiv._results import Estimate, RiskCurve
from fdiv._threads import single_threaded_blas, thread_count
from fdiv._warnings import emit
from fdiv.samples import methods
from fdiv.samples.method import DEFAULT_PRIORS, Method
from fdiv.samples.nn_risk import NeighborCurve, NNRisk
from fdiv.samples.noise import noise_warnings, split_noise
from fdiv.samples.repeats import repeat_warnings
from fdiv.samples.scaling import scale_pair
from fdiv.theory import catalogue
from fdiv.theory.divergence import Divergence


def estimate(
    x: Any,
    y: Any,
    divergence: str | Divergence = "kl",
    *,
    method: str | Method = "auto",
    scale: str | None = "auto",
    nan_policy: str = "raise",
    rng: Seed = None,
    n_jobs: int | None = -1,
) -> Estimate:
    """Estimate D(P‖Q) from a sample of each.

    Args:
        x: Independent draws from P, one a row: an array, a list or a data frame.
        y: Draws from Q. Data frames are matched by column name.
        divergence: A name from `fdiv.divergences.names()`, or a `Divergence`.
        method: "auto", "nn-risk", "nn-bound" or "knn"; or `NNRisk`, `NNBound` or `KNN`, to set options.
        scale: "auto" divides each column by its spread in the pooled rows, so that units do not matter.
            None leaves the columns as they are.
        nan_policy: "raise", or "omit" to drop the rows that have missing values.
        rng: Seeds the splits behind the standard error. Without one they are the same on every call.
        n_jobs: Threads; -1 is every core.

    Returns:
        The value, its standard error and interval, and `warnings`, which you should read.
    """
    divergence = catalogue.get(divergence)
    chosen = methods.resolve(method, divergence)
    threads, generator = thread_count(n_jobs), np.random.default_rng(0 if rng is None else rng)
    x, y, warnings = _prepare(x, y, chosen, scale, nan_policy)

    with single_threaded_blas():
        raw, doubts = chosen._pair(x, y, divergence, threads)
        noise = split_noise(x, y, chosen, divergence, generator, threads)
    # A method's own warning already says why the estimate has not settled.
    warnings += doubts if doubts and noise.groups > 1 else doubts + noise_warnings(raw, noise)
    return divergence._estimate(raw, noise.standard_error, noise.degrees_of_freedom, chosen.name, warnings)


def risk_curve(
    x: Any,
    y: Any,
    *,
    scale: str | None = "auto",
    priors: tuple[float, float] = DEFAULT_PRIORS,
    nan_policy: str = "raise",
    n_jobs: int | None = -1,
) -> RiskCurve:
    """The 1-nearest-neighbour rule's error in telling x from y, at each prior probability of x.

    The error at a prior is the leave-one-out error, averaged over all the ways to thin one sample to that prior.
    It tends to twice the Bayes risk under the square loss (García-García et al., Theorem 2.1).
    The curve's `divergence` method integrates it over `priors`. The other arguments are those of `estimate`.
    """
    method = NNRisk(priors)
    x, y, warnings = _prepare(x, y, method, scale, nan_policy)
    emit(warnings)
    with single_threaded_blas():
        return NeighborCurve.measure(x, y, method, thread_count(n_jobs))


def _prepare(x: Any, y: Any, method: Method, scale: str | None, nan_policy: str) -> tuple[Floats, Floats, list[str]]:
    samples = as_sample(x, "x"), as_sample(y, "y")
    (x, y), warnings = matrices(samples, nan_policy)
    methods.check_sizes(method, samples, (x, y))
    warnings += repeat_warnings(x, y, (samples[0].name, samples[1].name))
    return *scale_pair(x, y, scale), warnings
