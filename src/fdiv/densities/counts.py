"""A divergence from two histograms.

A category drawn s times in all stands for s/λ categories of its own rate λ, seen or not. So the divergence is the sum,
over the categories seen, of s times a function of their ratio p/q. Small counts say little about that ratio, and borrow
from the categories drawn about as often (empirical Bayes). A bootstrap measures the bias and the noise that are left.
"""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from fdiv._core.arrays import Floats, Integers, real_numbers, to_numpy
from fdiv._core.notices import InputError, Notice
from fdiv._core.results import Estimate
from fdiv._runtime.threads import single_threaded_blas
from fdiv.theory import catalogue
from fdiv.theory.divergence import Divergence
from fdiv.theory.parts import Ratio, integrand
from fdiv.theory.reporting import estimate_of, unbounded_sides

# A category with this many draws on both sides gives its own ratio.
_PLENTY = 20
_REPLICATES, _STEPS = 48, 30
# What the commoner categories showed of the ratios counts for this many categories.
_CARRIED = 5.0
_MOST_DRAWS = 2.0**53


def from_counts(x: Any, y: Any, divergence: str | Divergence = "kl") -> Estimate:
    """Estimate D(P‖Q) from how often each category came up in independent draws from P and from Q.

    It allows for categories that one sample lacks, or both, and corrects the upward bias of the plain frequencies.

    Args:
        x, y: Counts: two vectors over the same categories, or two mappings, `Counter`s or pandas series, in which a
            category that is left out has a count of 0.
        divergence: A name from `fdiv.divergences.names()`, or a `Divergence`.

    Examples:
        >>> import fdiv
        >>> round(fdiv.from_counts({"a": 250, "b": 750}, {"a": 5000, "b": 5000}).value, 2)
        0.13
    """
    divergence = catalogue.get(divergence)
    counts = _counts(x, y)
    sizes, rng = counts.sum(axis=1), np.random.default_rng(0)
    with single_threaded_blas():
        fitted = _Fit(counts, sizes, divergence)
        truths, values = np.empty((2, _REPLICATES))
        for index in range(_REPLICATES):
            pair = fitted.plausible_pair(rng)
            drawn = np.array([rng.multinomial(size, each) for size, each in zip(sizes, pair, strict=True)])
            truths[index], values[index] = _terms(np.log(pair), divergence).sum(), _Fit(drawn, sizes, divergence).value
    errors = values - truths
    details = {"draws": sizes.tolist(), "categories": counts.shape[1], "bias": float(np.mean(errors))}
    details["unseen_mass"] = ((counts == 1).sum(axis=1) / sizes).tolist()
    notices, open_ended = _doubts(counts, fitted, divergence)
    raw, error = fitted.value - float(errors.mean()), float(errors.std(ddof=1))
    # The variance grows in step with the value, so the interval leans upwards, as it would if made for the square root.
    lean = error**2 / max(values.mean(), error, 1e-300)
    unseen = math.inf if open_ended else 2 * lean
    return estimate_of(divergence, raw, error, _REPLICATES - 1, "counts", notices, details, unseen=unseen, lift=lean)


def _counts(x: Any, y: Any) -> Integers:
    """x above y, in an order that does not depend on the categories' own."""
    x, y = (each.iloc[:, 0] if hasattr(each, "iloc") and each.shape[1:] == (1,) else each for each in (x, y))
    named = [isinstance(each, Mapping) or (hasattr(each, "iloc") and each.ndim == 1) for each in (x, y)]
    if any(named):
        if not all(named):
            raise InputError("Only one of x and y names its categories. Pass two mappings, or two vectors.")
        x, y = _by_category(x), _by_category(y)
        if twins := {str(key) for key in x.keys() - y.keys()} & {str(key) for key in y.keys() - x.keys()}:
            raise InputError(f"x and y store the category {min(twins)[:40]!r} as different types. Convert one.")
        x, y = [[side.get(key, 0) for key in x | y] for side in (x, y)]
    x, y = real_numbers("x", to_numpy(x)), real_numbers("y", to_numpy(y))
    if x.shape != y.shape or not x.ndim:
        raise InputError(f"x has shape {x.shape} and y has shape {y.shape}, but they need a count for each category.")
    for name, each in (("x", x), ("y", y)):
        if not (np.isfinite(each) & (each >= 0)).all():
            raise InputError(f"{name} has a count that is negative, infinite or missing.")
        if not np.allclose(each, each.round(), rtol=0, atol=1e-6):
            raise InputError(f"{name} must hold whole counts, which set the noise. For probabilities use fdiv.exact.")
        if not 0 < each.sum(dtype=float) < _MOST_DRAWS:
            raise InputError(f"{name} must count at least one draw, and fewer than 2⁵³.")
    counts = np.array([x.ravel(), y.ravel()]).round().astype(np.int64)
    counts = counts[:, counts.any(axis=0)]
    return counts[:, np.lexsort(counts)]


def _by_category(counts: Any) -> dict[Any, Any]:
    """NaN is not equal to itself, yet is one category."""
    found: dict[Any, Any] = {}
    for key, value in counts.items():
        key = math.nan if isinstance(key, float | np.floating) and math.isnan(key) else key
        found[key] = found[key] + value if key in found else value
    return found


def _terms(logs: Floats, divergence: Divergence) -> Floats:
    return integrand(divergence._parts, Ratio.from_logs(logs[0], logs[1], np), np)


class _Fit:
    """What the counts say of each category's log p/q, on a grid."""

    def __init__(self, counts: Integers, sizes: Integers, divergence: Divergence) -> None:
        self.counts, self.sizes = counts[:, counts.any(axis=0)], sizes
        self.totals, self.plenty = self.counts.sum(axis=0), self.counts.min(axis=0) >= _PLENTY
        side = np.r_[0.04, 0.1, np.arange(0.2, math.log(sizes.max()) + 2, 0.25)]
        self.grid = np.r_[-side[::-1], 0, side]
        odds = self.grid + math.log(sizes[0] / sizes[1])
        self.log_shares = -np.logaddexp(0, [-odds, odds])  # of a draw coming from x, and from y

        patterns, self.pattern_of, repeats = _patterns(self.counts)
        logs = patterns.T @ self.log_shares
        likelihood = np.exp(logs - logs.max(axis=1, keepdims=True))
        strata = np.floor(1.5 * np.log2(patterns.sum(axis=0) + 0.5))
        self.posterior = self._pooled(likelihood, repeats, strata)

        per_draw = _terms(self.log_shares - np.log(sizes)[:, None], divergence)
        self.terms = self.totals * (self.posterior @ per_draw)[self.pattern_of]
        self.terms[self.plenty] = _terms(np.log(self.counts[:, self.plenty] / sizes[:, None]), divergence)
        self.value = float(self.terms.sum())

    def _pooled(self, likelihood: Floats, repeats: Integers, strata: Floats) -> Floats:
        """From the commonest categories to the rarest, each stratum's law of ratios starts from the last one's."""
        widths = np.gradient(self.grid)
        scales = 0.03 * 1.5 ** np.arange(12)[:, None]
        laws = widths * (np.exp(-np.abs(self.grid) / scales) + 1e-100)
        laws /= laws.sum(axis=1, keepdims=True)
        evidence = repeats @ np.log(likelihood @ laws.T)
        belief = np.exp(evidence - evidence.max())
        carried = vague = belief @ laws / belief.sum()
        reach = 0.05 + 0.25 * np.abs(self.grid[:, None])
        blur = widths * np.exp(-(((self.grid - self.grid[:, None]) / reach) ** 2) / 2)
        blur /= blur.sum(axis=1, keepdims=True)
        for stratum in np.unique(strata)[::-1]:
            rows, prior = strata == stratum, carried
            chances, many = likelihood[rows], repeats[rows]
            for _ in range(_STEPS if many.sum() > 20 else 3):
                prior = prior * ((many / (chances @ prior)) @ chances) + _CARRIED * carried
            prior = prior / prior.sum()
            likelihood[rows] = chances * prior / (chances @ prior)[:, None]
            carried = prior @ blur + vague / (_CARRIED + many.sum()) ** 1.5
            carried /= carried.sum()
        return likelihood

    def plausible_pair(self, rng: np.random.Generator) -> Floats:
        ladder = (np.cumsum(self.posterior, axis=1) + np.arange(len(self.posterior))[:, None]).ravel()
        at = np.searchsorted(ladder, self.pattern_of + rng.random(len(self.totals))) - self.pattern_of * len(self.grid)
        masses = np.where(
            self.plenty, self.counts, self.totals * np.exp(self.log_shares)[:, at.clip(0, len(self.grid) - 1)]
        )
        return masses / masses.sum(axis=1, keepdims=True)


def _patterns(counts: Integers) -> tuple[Floats, Integers, Integers]:
    """The distinct pairs of counts, with large ones rounded to 5%; each category's pair; and how many have each."""
    exact = counts <= 2 * _PLENTY
    codes = np.where(exact, counts, 20 * np.log(np.maximum(counts, 1))).astype(np.int64)
    _, first, which, repeats = np.unique(codes[0] * 1024 + codes[1], True, True, True)
    return counts[:, first].astype(float), which, repeats


def _doubts(counts: Integers, fitted: _Fit, divergence: Divergence) -> tuple[list[Notice], bool]:
    """And whether nothing bounds the value from above."""
    sizes, notices = counts.sum(axis=1), []
    for lacking, unbounded in enumerate(unbounded_sides(divergence)):
        alone = counts[lacking] == 0
        share = counts[1 - lacking, alone].sum() / sizes[1 - lacking]
        decisive = counts[1 - lacking, alone].max(initial=0) >= 5 and fitted.terms[alone].sum() > 0.2 * fitted.value
        if unbounded and (share > 0.02 or decisive):
            sentence = (
                f"{share:.2%} of {'yx'[lacking]} lies in categories that {'xy'[lacking]} lacks. No count shows how "
                f"rare they are there, so {divergence.name} may be far higher, or infinite. Use js, or merge rare ones."
            )
            notices.append(Notice("unseen-categories", sentence))
    open_ended = bool(notices)
    # How often the smaller sample would draw each category, were the two alike.
    rare = fitted.totals * sizes.min() / sizes.sum() <= 1
    if not notices and (share := float((counts[:, rare].sum(axis=1) / sizes).max())) > 0.1:
        sentence = (
            f"{share:.0%} of the draws are of categories too rare to compare. They were taken to differ as "
            "commoner ones do, which the interval does not question. Draw more, or merge rare categories."
        )
        notices.append(Notice("rare-categories", sentence))
    return notices, open_ended
