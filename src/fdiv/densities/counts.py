"""A divergence from two histograms, or from one and a known law, which stands as a vast and fixed histogram.

A category drawn s times in all stands for s/λ categories of its own rate λ, seen or not. So the divergence is the sum,
over the categories seen, of s times a function of their ratio p/q. Small counts say little about that ratio, and borrow
from the categories drawn about as often (empirical Bayes). A bootstrap measures the bias and the noise that are left.

The constants of the prior are tuning choices, with no derivation. `benchmarks/counts.py` shows what a change does to
the error and to the intervals' coverage.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from fdiv._core.arrays import Booleans, Floats, Integers
from fdiv._core.notices import InputError, Notice
from fdiv._core.results import Estimate
from fdiv._core.text import count
from fdiv._runtime.threads import single_threaded_blas
from fdiv.densities.count_inputs import histogram_and_law, two_histograms
from fdiv.theory import catalogue
from fdiv.theory.divergence import Divergence
from fdiv.theory.parts import integrand_of_logs
from fdiv.theory.reporting import estimate_of, unbounded_sides

# A category with this many draws on both sides gives its own ratio.
_PLENTY = 20
# With so many bootstrap replicates, the standard error is itself known to about 10%.
_REPLICATES = 48

# The grid of log p/q is finest near 0, and reaches this far past the largest ratio that the counts could show.
_INNER_GRID = (0.04, 0.1)
_GRID_START, _GRID_STEP, _GRID_MARGIN = 0.2, 0.25, 2
# Categories share a prior if their totals fall in one stratum. There are so many strata to each doubling.
_STRATA_A_DOUBLING = 1.5
# The first prior is a mixture of Laplace laws with these scales, from nearly equal to wholly different.
_LAPLACE_SCALES = 0.03 * 1.5 ** np.arange(12)
# Steps of EM for a stratum's prior. A small stratum gets few, so that it stays near the last one's.
_EM_STEPS, _SMALL_EM_STEPS, _SMALL_STRATUM = 30, 3, 20
# What the commoner categories showed of the ratios counts for this many categories.
_CARRIED = 5.0
# On its way to the next stratum, a prior is blurred by a width that grows with |log p/q|, and mixed with the first
# prior by a share that falls as this power of the categories behind it.
_BLUR_AT_ZERO, _BLUR_SLOPE = 0.05, 0.25
_FORGETTING = 1.5
# Large counts are grouped by so many steps to each factor of e, which is about 5% a step.
_STEPS_A_NAT = 20

# Conventions for the notices. Categories that one side lacks matter from this share of the other's draws, or if one
# has so many draws and they make up this share of the value. Rare categories matter from this share of the draws.
_LACKING_SHARE = 0.02
_DECISIVE_COUNT, _DECISIVE_SHARE = 5, 0.2
_RARE_SHARE = 0.1


def from_counts(x: Any, y: Any = None, divergence: str | Divergence = "kl", *, probabilities: Any = None) -> Estimate:
    """Estimate D(P‖Q) from how often each category came up in independent draws from P and from Q.

    It allows for categories that one sample lacks, or both, and corrects the upward bias of the plain frequencies.

    Args:
        x, y: Counts: two vectors over the same categories, or two mappings, `Counter`s or pandas series, in which a
            category that is left out has a count of 0.
        divergence: A name from `fdiv.divergences.names()`, or a `Divergence`.
        probabilities: Q itself, where it is known, in place of y and in the same forms.

    Examples:
        >>> import fdiv
        >>> round(fdiv.from_counts({"a": 250, "b": 750}, {"a": 5000, "b": 5000}).value, 2)
        0.13
        >>> round(fdiv.from_counts([250, 750], probabilities=[0.5, 0.5]).value, 2)
        0.13
    """
    divergence = catalogue.get(divergence)
    is_known = probabilities is not None
    if is_known == (y is not None):
        raise InputError("from_counts needs either counts as y, or probabilities=. Name the divergence by keyword.")
    counts = histogram_and_law(x, probabilities) if is_known else two_histograms(x, y)
    drawn = counts[:1] if is_known else counts
    sizes = drawn.sum(axis=1)
    details: dict[str, Any] = {
        "draws": sizes.astype(int).tolist(),
        "categories": counts.shape[1],
        "unseen_mass": ((drawn == 1).sum(axis=1) / sizes).tolist(),  # the Good-Turing estimate
    }
    if is_known and unbounded_sides(divergence)[1] and (impossible := counts[0, counts[1] == 0].sum()):
        draws = count(int(impossible), "draw")
        sentence = f"{divergence.name} is infinite, since x has {draws} of probability 0. js stays finite."
        return estimate_of(divergence, math.inf, math.inf, 1, "counts", [Notice("infinite", sentence)], details)

    with single_threaded_blas():
        fitted = _Fit.of(counts, divergence, is_known)
        truths, values = _bootstrap(fitted, divergence)
    errors = values - truths
    bias = float(errors.mean())
    error = float(errors.std(ddof=1))
    details["bias"] = bias

    # The variance grows in step with the value, so the interval leans upwards, as it would if made for the square root.
    lean = error**2 / max(values.mean(), error, 1e-300)
    notices = _lacking_notices(fitted, divergence)
    unseen = math.inf if notices else 2 * lean
    notices = notices or _rarity_notices(counts)
    raw = fitted.value - bias
    return estimate_of(divergence, raw, error, _REPLICATES - 1, "counts", notices, details, unseen=unseen, lift=lean)


@dataclass(frozen=True, eq=False)
class _Fit:
    """What the counts say of each category's log p/q, on a grid. A pattern is a distinct pair of counts."""

    counts: Floats  # x above y, of the categories that were drawn
    is_known: bool  # whether y is a law
    plenty: Booleans  # for each category, whether it gives its own ratio
    pattern_of: Integers  # for each category
    log_shares: Floats  # at each point of the grid, the log chances that a draw is x's, and y's
    posterior: Floats  # patterns × grid
    terms: Floats  # each category's part of the divergence

    @classmethod
    def of(cls, counts: Floats, divergence: Divergence, is_known: bool) -> "_Fit":
        counts = counts[:, counts.any(axis=0)]
        sizes = counts.sum(axis=1)
        positive = np.r_[_INNER_GRID, np.arange(_GRID_START, math.log(sizes.max()) + _GRID_MARGIN, _GRID_STEP)]
        grid = np.r_[-positive[::-1], 0, positive]
        log_odds = grid + math.log(sizes[0] / sizes[1])
        log_shares = -np.logaddexp(0, [-log_odds, log_odds])

        patterns, pattern_of, repeats = _patterns(counts)
        log_likelihood = patterns.T @ log_shares
        likelihood = np.exp(log_likelihood - log_likelihood.max(axis=1, keepdims=True))
        strata = np.floor(_STRATA_A_DOUBLING * np.log2(patterns.sum(axis=0) + 0.5))
        posterior = _posterior(grid, likelihood, repeats, strata)

        per_draw = integrand_of_logs(divergence._parts, *(log_shares - np.log(sizes)[:, None]))
        terms = counts.sum(axis=0) * (posterior @ per_draw)[pattern_of]
        plenty = counts.min(axis=0) >= _PLENTY
        if is_known:
            # A draw of a category that is all but impossible lies beyond the grid.
            plenty |= (counts[0] > 0) & (counts[1] < _PLENTY)
        terms[plenty] = _terms(divergence, counts[:, plenty] / sizes[:, None])
        return cls(counts, is_known, plenty, pattern_of, log_shares, posterior, terms)

    @property
    def value(self) -> float:
        return float(self.terms.sum())

    def plausible_pair(self, rng: np.random.Generator) -> Floats:
        """P above Q, with each category's ratio drawn from its posterior."""
        pattern_count, grid_size = self.posterior.shape
        # With each pattern's distribution function raised by its index, one search inverts them all.
        stacked = (np.cumsum(self.posterior, axis=1) + np.arange(pattern_count)[:, None]).ravel()
        positions = np.searchsorted(stacked, self.pattern_of + rng.random(len(self.pattern_of)))
        points = (positions - self.pattern_of * grid_size).clip(0, grid_size - 1)
        drawn = self.counts.sum(axis=0) * np.exp(self.log_shares)[:, points]
        masses = np.where(self.plenty, self.counts, drawn)
        return masses / masses.sum(axis=1, keepdims=True)


def _bootstrap(fitted: _Fit, divergence: Divergence) -> tuple[Floats, Floats]:
    """For each replicate, the true divergence of a plausible pair and its estimate from fresh counts."""
    rng = np.random.default_rng(0)
    sizes = fitted.counts.sum(axis=1).astype(np.int64)
    truths, values = np.empty((2, _REPLICATES))
    for index in range(_REPLICATES):
        pair = fitted.plausible_pair(rng)
        x = rng.multinomial(sizes[0], pair[0])
        y = fitted.counts[1] if fitted.is_known else rng.multinomial(sizes[1], pair[1])
        truths[index] = _terms(divergence, pair).sum()
        values[index] = _Fit.of(np.array([x, y], dtype=float), divergence, fitted.is_known).value
    return truths, values


def _terms(divergence: Divergence, pair: Floats) -> Floats:
    with np.errstate(divide="ignore"):
        return integrand_of_logs(divergence._parts, *np.log(pair))


def _posterior(grid: Floats, likelihood: Floats, repeats: Integers, strata: Floats) -> Floats:
    """From the commonest categories to the rarest, each stratum's prior is fitted by EM, from the last one's."""
    widths = np.gradient(grid)
    first_prior = _laplace_prior(grid, likelihood, repeats)
    blur_widths = _BLUR_AT_ZERO + _BLUR_SLOPE * np.abs(grid[:, None])
    blur = widths * np.exp(-(((grid - grid[:, None]) / blur_widths) ** 2) / 2)
    blur /= blur.sum(axis=1, keepdims=True)

    posterior = np.empty_like(likelihood)
    carried = first_prior
    for stratum in np.unique(strata)[::-1]:
        rows = strata == stratum
        chances = likelihood[rows]
        weights = repeats[rows]
        categories = weights.sum()
        prior = carried
        for _ in range(_EM_STEPS if categories > _SMALL_STRATUM else _SMALL_EM_STEPS):
            prior = prior * ((weights / (chances @ prior)) @ chances) + _CARRIED * carried
        prior = prior / prior.sum()
        posterior[rows] = chances * prior / (chances @ prior)[:, None]
        carried = prior @ blur + first_prior / (_CARRIED + categories) ** _FORGETTING
        carried /= carried.sum()
    return posterior


def _laplace_prior(grid: Floats, likelihood: Floats, repeats: Integers) -> Floats:
    """The Laplace laws, each weighted by its evidence from all the categories."""
    laws = np.gradient(grid) * (np.exp(-np.abs(grid) / _LAPLACE_SCALES[:, None]) + 1e-100)
    laws /= laws.sum(axis=1, keepdims=True)
    log_evidence = repeats @ np.log(likelihood @ laws.T)
    evidence = np.exp(log_evidence - log_evidence.max())
    return evidence @ laws / evidence.sum()


def _patterns(counts: Floats) -> tuple[Floats, Integers, Integers]:
    """The distinct pairs of counts, with large ones rounded; each category's pair; and how many have each."""
    rounded = _STEPS_A_NAT * np.log(np.maximum(counts, 1))
    codes = np.where(counts <= 2 * _PLENTY, counts, rounded).astype(np.int64)
    keys = codes[0] * 1024 + codes[1]  # no code passes 20·log 2⁵³, or 735
    _, first, pattern_of, repeats = np.unique(keys, return_index=True, return_inverse=True, return_counts=True)
    return counts[:, first], pattern_of, repeats


def _lacking_notices(fitted: _Fit, divergence: Divergence) -> list[Notice]:
    """Where there is one, nothing bounds the value from above."""
    notices = []
    for side, unbounded in enumerate(unbounded_sides(divergence)):
        lacking = fitted.counts[side] == 0
        other = fitted.counts[1 - side]
        share = other[lacking].sum() / other.sum()
        has_common_one = other[lacking].max(initial=0) >= _DECISIVE_COUNT
        decisive = has_common_one and fitted.terms[lacking].sum() > _DECISIVE_SHARE * fitted.value
        if unbounded and (share > _LACKING_SHARE or decisive):
            name = "the law" if fitted.is_known else "yx"[side]
            sentence = (
                f"{share:.2%} of {name} lies in categories that {'xy'[side]} lacks. No count shows how "
                f"rare they are there, so {divergence.name} may be far higher, or infinite. Use js, or merge rare ones."
            )
            notices.append(Notice("unseen-categories", sentence))
    return notices


def _rarity_notices(counts: Floats) -> list[Notice]:
    sizes = counts.sum(axis=1)
    # How often the smaller sample would draw each category, were the two alike.
    expected = counts.sum(axis=0) * sizes.min() / sizes.sum()
    share = float((counts[:, expected <= 1].sum(axis=1) / sizes).max())
    if share <= _RARE_SHARE:
        return []
    sentence = (
        f"{share:.0%} of the draws are of categories too rare to compare. They were taken to differ as "
        "commoner ones do, which the interval does not question. Draw more, or merge rare categories."
    )
    return [Notice("rare-categories", sentence)]
