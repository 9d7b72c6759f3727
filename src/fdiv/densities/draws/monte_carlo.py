"""Monte Carlo estimates between two models (Nielsen, 2020)."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from fdiv._core.arrays import Seed
from fdiv._core.checks import check_count
from fdiv._core.notices import InputError, Notice
from fdiv._core.results import Estimate
from fdiv.densities.draws.running import RunningEstimate
from fdiv.theory import catalogue
from fdiv.theory.divergence import Divergence

# SciPy drops the axis of a single draw, and each of two sources needs a variance.
_LEAST_DRAWS = 4
# Each step aims this far past the draws that seem needed, and at most quarters the interval.
# Few, large steps leave little room to stop on a lucky dip in the spread.
_OVERSHOOT = 1.1
_MOST_NARROWING = 4


def monte_carlo(
    p: Any,
    q: Any,
    divergence: str | Divergence = "kl",
    *,
    n: int = 10_000,
    proposal: Any = "both",
    rng: Seed = None,
    estimator: str = "extended",
    normalize: bool = False,
    rtol: float | None = None,
    atol: float | None = None,
    max_n: int = 10_000_000,
    batch_size: int = 20_000,
) -> Estimate:
    """Estimate D(P‖Q) as the mean of q·f(p/q)/r over draws from a proposal r.

    Args:
        p, q: Distributions from SciPy or PyTorch; a fitted `GaussianMixture`, `BayesianGaussianMixture` or
            `KernelDensity`; or a `Model`. With a third model as proposal, a function that gives log densities will do.
        divergence: A name from `fdiv.divergences.names()`, or a `Divergence`.
        n: The number of draws, or the least number if `rtol` or `atol` is given.
        proposal: "both" draws half from each, which is right whatever their supports and tails.
            "p", "q" or a third model draws from that alone.
        rng: A seed or a NumPy generator.
        estimator: "extended" has no negative term. "naive" uses f as it is usually written (Eq. 1).
            "separate", for js, estimates its two KL divergences each from its own draws (Eq. 9).
        normalize: With a third model as proposal, divide P and Q by their estimated total masses.
            Otherwise unnormalised ones are compared as masses, as by `exact` with `given="masses"`.
        rtol, atol: Go on until the 95% interval's half-width is under `rtol` times the value, or under `atol`.
        max_n: Give up on that, with a warning, after this many draws.
        batch_size: The draws held in memory at one time.

    Examples:
        >>> import fdiv
        >>> from scipy import stats
        >>> round(fdiv.monte_carlo(stats.norm(0), stats.norm(1), rng=0).value, 1)
        0.5

    References:
        Nielsen (2020).
    """
    divergence = catalogue.get(divergence)
    for argument, count in (("n", n), ("max_n", max_n), ("batch_size", batch_size)):
        check_count(argument, count, least=_LEAST_DRAWS)
    if not all(tolerance is None or tolerance > 0 for tolerance in (rtol, atol)):
        raise InputError(f"rtol and atol must be positive, or None; got {rtol!r} and {atol!r}.")
    running = RunningEstimate.of(p, q, divergence, proposal, estimator, normalize, max(n, max_n))
    generator = np.random.default_rng(rng)
    wanted = n
    while True:
        for size in _batch_sizes(wanted - running.drawn, batch_size):
            running.draw(size, generator)
        result = running.estimate()
        low, high = result.confidence_interval()
        half_width = (high - low) / 2
        target = max((rtol or 0) * result.value, atol or 0)
        if not (rtol or atol) or math.isinf(result.value) or half_width <= target:
            return result
        if running.drawn >= max_n:
            sentence = (
                f"The precision asked for was not reached in {running.drawn:,} draws. Raise max_n, or ask for less."
            )
            return replace(result, warnings=(*result.warnings, Notice("imprecise", sentence)))
        narrowing = min(half_width / target, _MOST_NARROWING) if target else _MOST_NARROWING
        growth = _OVERSHOOT * narrowing**2
        wanted = min(max_n, math.ceil(running.drawn * growth))


def _batch_sizes(count: int, size: int) -> Iterator[int]:
    """Nearly equal, and none too small."""
    batches = math.ceil(count / size)
    shorter, longer_batches = divmod(count, batches)
    for index in range(batches):
        yield max(_LEAST_DRAWS, shorter + 1 if index < longer_batches else shorter)
