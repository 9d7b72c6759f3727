"""The front door for two samples."""

from dataclasses import replace
from typing import Any

import numpy as np

from fdiv._arrays import Seed
from fdiv._inputs import check_choice, check_priors
from fdiv._results import Estimate, RiskCurve
from fdiv._threads import single_threaded_blas
from fdiv._warnings import emit
from fdiv.neighbors.hardware import Hardware
from fdiv.samples import methods
from fdiv.samples.classifier import Classifier, Fit
from fdiv.samples.method import DEFAULT_PRIORS
from fdiv.samples.nn_risk import NeighborCurve, NNRisk
from fdiv.samples.noise import noise_warnings, split_noise
from fdiv.samples.pair import Pair, generator
from fdiv.samples.scaling import SCALES
from fdiv.theory import catalogue
from fdiv.theory import loss as losses
from fdiv.theory.divergence import Divergence
from fdiv.theory.loss import Loss


def estimate(
    x: Any,
    y: Any,
    divergence: str | Divergence = "kl",
    *,
    method: Any = "auto",
    scale: str | None = "auto",
    nan_policy: str = "raise",
    rng: Seed = None,
    n_jobs: int | None = -1,
    device: Any = None,
) -> Estimate:
    """Estimate D(P‖Q) from a sample of each.

    Args:
        x: Independent draws from P, one a row: an array, a list or a data frame.
        y: Draws from Q. Data frames are matched by column name.
        divergence: A name from `fdiv.divergences.names()`, or a `Divergence`.
        method: "auto", "classifier", "nn-risk", "nn-bound" or "knn"; `Classifier`, `NNRisk`, `NNBound` or `KNN`,
            to set options; or a scikit-learn classifier.
        scale: "auto" divides each column by its spread in the pooled rows, so that units do not matter.
            None leaves the columns as they are, for the neighbour methods.
        nan_policy: "raise"; "omit" drops the rows that have missing values; "keep" counts missing as a value;
            "auto" omits if that loses at most 5% of the rows, and otherwise keeps.
        rng: Seeds the folds and splits. Without one they are the same on every call.
        n_jobs: Threads; -1 is every core.
        device: A PyTorch device, such as "cuda", for the search of "nn-risk" and "knn". It needs the `gpu` extra.

    Returns:
        The value, its standard error and interval, and `warnings`, which you should read.
    """
    divergence, pair = catalogue.get(divergence), Pair.of(x, y, nan_policy)
    with single_threaded_blas():
        return estimate_pair(pair, divergence, method, scale, generator(rng), Hardware.of(n_jobs, device))[0]


def estimate_pair(
    pair: Pair, divergence: Divergence, method: Any, scale: str | None, rng: np.random.Generator, hardware: Hardware
) -> tuple[Estimate, Fit | None]:
    """The estimate, and the classifier's fit if there was one."""
    check_choice("scale", scale, SCALES)
    chosen = methods.resolve(method, divergence, min(map(len, pair.encoded.values)))
    methods.check_sizes(chosen, pair.samples, pair.encoded.values)
    methods.check_device(chosen, hardware.device)
    if isinstance(chosen, Classifier):
        fit = chosen._fit(pair, rng, hardware.threads)
        return fit.estimate(divergence), fit

    x, y = pair.scaled(scale, hardware.threads)
    raw, doubts = chosen._pair(x, y, divergence, hardware)
    noise = split_noise(x, y, chosen, divergence, rng, hardware.threads)
    # A method's own warning already says why the estimate has not settled.
    warnings = pair.warnings + (doubts if doubts and noise.groups > 1 else doubts + noise_warnings(raw, noise))
    result = divergence._estimate(raw, noise.standard_error, noise.degrees_of_freedom, chosen.name, warnings)
    covers = "the noise of both samples, but not the method's bias"
    return replace(result, details={"rows": [len(x), len(y)], "interval_covers": covers}), None


def risk_curve(
    x: Any,
    y: Any,
    *,
    method: Any = "nn-risk",
    loss: str | Loss | None = None,
    scale: str | None = "auto",
    priors: tuple[float, float] = DEFAULT_PRIORS,
    nan_policy: str = "raise",
    rng: Seed = None,
    n_jobs: int | None = -1,
    device: Any = None,
) -> RiskCurve:
    """The risk of telling x from y, at each prior probability of x.

    With "nn-risk" it is the 1-nearest-neighbour rule's leave-one-out error, averaged over all the ways to thin one
    sample to that prior, and tends to twice the Bayes risk under the square loss (García-García et al., Theorem 2.1).
    With the classifier method it is the held-out risk under `loss`, by default the square loss.

    `priors` is the range that matters: the classifier's curve spans it, and the neighbours' is integrated over it.
    On large samples the neighbours' curve also ends just outside it, since the runs that matter only there are capped.
    The other arguments are those of `estimate`.
    """
    pair, hardware = Pair.of(x, y, nan_policy), Hardware.of(n_jobs, device)
    chosen = methods.resolve(method, catalogue.get("kl"), min(map(len, pair.encoded.values)))
    methods.check_sizes(chosen, pair.samples, pair.encoded.values)
    methods.check_device(chosen, hardware.device)
    with single_threaded_blas():
        if isinstance(chosen, Classifier):
            loss, priors = losses.get(loss or "square"), check_priors(priors)
            fit = chosen._fit(pair, generator(rng), hardware.threads)
            emit(fit.warnings)
            return fit.curve(loss, priors)
        if loss is not None or not isinstance(chosen, NNRisk):
            raise ValueError("A risk curve needs method='nn-risk', or method='classifier' if a loss is to be chosen.")
        emit(pair.warnings)
        return NeighborCurve.measure(
            *pair.scaled(scale, hardware.threads), chosen if priors == DEFAULT_PRIORS else NNRisk(priors), hardware
        )
