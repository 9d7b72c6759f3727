"""A lower bound on a divergence from each model's most likely tokens alone.

The mass that a side does not list is dealt out so as to make the two as alike as they can be. One such completion is
the least for every f-divergence at once: it evens out p/q wherever it is free to.
"""

import math
from collections.abc import Callable
from itertools import chain, zip_longest
from typing import Any

import numpy as np

from fdiv._core.arrays import Floats
from fdiv._core.notices import InputError, Notice
from fdiv._core.results import Estimate
from fdiv.densities.tally import mean_by_sequence
from fdiv.densities.top_listings import Listing, sequences_of
from fdiv.theory import catalogue
from fdiv.theory.divergence import Divergence
from fdiv.theory.parts import Ratio, integrand, limits
from fdiv.theory.renyi import Renyi
from fdiv.theory.reporting import estimate_of

_BLOCK = 2**16
# Rounding cannot explain listed probabilities that pass 1 by more than this.
_MOST_EXCESS = 0.02
_MUCH_UNSEEN = 0.01


def from_top_log_probs(p: Any, q: Any, divergence: str | Divergence = "kl") -> Estimate:
    """A lower bound on the mean D(P‖Q) a position, from the top tokens that each model lists there.

    The two may list different tokens, and different numbers of them. `details["unseen_mass"]` is the mean probability
    that a listing leaves out; "unseen_mass_p" and "unseen_mass_q" give each side's. The interval's upper end allows
    for the worst that this mass could hide, which for KL is infinite.

    Args:
        p, q: A {token: log-probability} for each position, or a list of those for each sequence. Pairs, and the
            `logprobs` of OpenAI's and vLLM's responses, also serve. Both must have been given the same text.
        divergence: A name from `fdiv.divergences.names()`, or a `Divergence`.

    Examples:
        >>> import fdiv
        >>> p, q = [{"cat": -0.1, "dog": -2.5}], [{"cat": -0.7, "cow": -1.0}]
        >>> round(fdiv.from_top_log_probs(p, q).value, 2)
        0.46
    """
    divergence = catalogue.get(divergence)
    divergence._require_generator()
    if isinstance(divergence, Renyi):
        raise InputError(f"{divergence.name} is not a sum over tokens. Use kl, or the alpha divergence of its order.")
    sequences = _paired(sequences_of(p, "p"), sequences_of(q, "q"))
    pairs = list(chain.from_iterable(sequences))
    if not pairs:
        raise InputError("There is no position at which both p and q list tokens.")

    slack = [_rounding(name, side) for name, side in zip("pq", zip(*pairs, strict=True), strict=True)]
    step = max(1, _BLOCK // max(len(a.logs) + len(b.logs) + 1 for a, b in pairs))
    blocks = [_bounds(pairs[top : top + step], max(slack), divergence) for top in range(0, len(pairs), step)]
    lower, upper, unseen_p, unseen_q, shared = np.hstack(blocks)
    details = {
        "positions": len(pairs),
        "sequences": sum(map(bool, sequences)),
        "unseen_mass": float(unseen_p.mean() + unseen_q.mean()) / 2,
        "unseen_mass_p": float(unseen_p.mean()),
        "unseen_mass_q": float(unseen_q.mean()),
    }
    notices = []
    if max(unseen_p.mean(), unseen_q.mean()) > _MUCH_UNSEEN:
        sentence = (
            f"The listed tokens leave out {unseen_p.mean():.1%} of P's probability and {unseen_q.mean():.1%} of Q's, "
            "so the divergence may be well above this lower bound. Ask for more tokens, or use the whole logits."
        )
        notices.append(Notice("unseen-mass", sentence))
    if len(pairs) >= 5 and np.mean(shared == 0) > 0.5:
        sentence = (
            f"At {np.mean(shared == 0):.0%} of positions the two list no token in common. Check that they use one "
            "tokenizer, spell tokens alike, and were given the same text: if not, the bound means nothing."
        )
        notices.append(Notice("no-shared-tokens", sentence))
    mean, error, degrees = mean_by_sequence(lower, np.array([len(each) for each in sequences]))
    gap = max(0.0, float(upper.mean()) - mean) if math.isfinite(mean) else 0.0
    return estimate_of(divergence, mean, error, degrees, "top-log-probs", notices, details, unseen=gap)


def _paired(p: list[list[Listing | None]], q: list[list[Listing | None]]) -> list[list[tuple[Listing, Listing]]]:
    if len(p) != len(q):
        raise InputError(f"p has {len(p):,} sequences but q has {len(q):,}. Both models must score the same text.")
    for index, (a, b) in enumerate(zip(p, q, strict=True)):
        if len(a) != len(b):
            where = f"In sequence {index + 1}, " if len(p) > 1 else ""
            raise InputError(f"{where}p has {len(a):,} positions but q has {len(b):,}. Both must score the same text.")
    return [[(a, b) for a, b in zip(*both, strict=True) if a and b] for both in zip(p, q, strict=True)]


def _rounding(name: str, listings: tuple[Listing, ...]) -> float:
    """By how much the mass that a listing leaves out may exceed what its numbers say."""
    logs = np.fromiter(chain.from_iterable(each.logs.values() for each in listings), float)
    owners = np.repeat(np.arange(len(listings)), [len(each.logs) for each in listings])
    excess = np.bincount(owners, np.exp(np.minimum(logs, 1.0)), 1).max() - 1
    if excess > _MOST_EXCESS:
        raise InputError(
            f"At some position, the probabilities that {name} lists add up to more than 1. It must hold natural "
            "log-probabilities over the whole vocabulary, not logits or probabilities."
        )
    logs = logs[np.abs(logs) < 1e3]
    in_single = np.array_equal(logs, logs.astype(np.float32)) or np.array_equal(logs, logs.round(10))
    return max(float(excess), 0.0) + (2e-7 if in_single else 1e-14)


def _bounds(pairs: list[tuple[Listing, Listing]], slack: float, divergence: Divergence) -> Floats:
    """For each position: the least and greatest divergence, each side's unseen mass, and the tokens in common."""
    tokens = [[t for t in a.logs | b.logs if t not in a.repeated and t not in b.repeated] for a, b in pairs]
    rows = (
        [each.logs.get(t, math.nan) for t in listed]
        for pair, listed in zip(pairs, tokens, strict=True)
        for each in pair
    )
    logs = np.array(list(zip_longest(*rows, [math.nan], fillvalue=math.nan))).T[:-1]
    log_p, log_q = logs[::2], logs[1::2]
    p, q = np.nan_to_num(np.exp(log_p)), np.nan_to_num(np.exp(log_q))
    shared = ~np.isnan(log_p + log_q)
    unseen_p, unseen_q = np.maximum(0, 1 - p.sum(axis=1)), np.maximum(0, 1 - q.sum(axis=1))
    caps = np.array([[_cap(each, bool(pair[0].repeated | pair[1].repeated)) for each in pair] for pair in pairs])
    completed = _completion(p * ~shared, q * ~shared, unseen_p + slack, unseen_q + slack, caps + slack)

    def summed(a: Floats, b: Floats) -> Floats:
        return integrand(divergence._parts, Ratio.from_logs(a, b, np), np).sum(axis=1)

    known = summed(np.where(shared, log_p, 0.0), np.where(shared, log_q, 0.0))
    with np.errstate(divide="ignore"):
        lower = known + summed(*np.log(completed))
    upper = known.copy()
    for limit, side in zip(limits(divergence._parts), (q, p), strict=True):
        elsewhere = 1 - (side * shared).sum(axis=1)
        upper[elsewhere > 2 * slack] += limit * elsewhere[elsewhere > 2 * slack]
    return np.array([lower, np.maximum(lower, upper), unseen_p, unseen_q, shared.sum(axis=1)])


def _cap(listing: Listing, dropped_some: bool) -> float:
    """No unlisted token is likelier. The least listed may be the drawn token, which servers add from any rank."""
    return 1.0 if dropped_some or len(listing.logs) < 2 else math.exp(sorted(listing.logs.values())[1])


def _completion(only_p: Floats, only_q: Floats, unseen_p: Floats, unseen_q: Floats, caps: Floats) -> Floats:
    """P above Q, on the tokens that one side lists and then on all others as one."""

    def q_given(ratio: Floats) -> Floats:
        return np.minimum(caps[:, 1:], only_p / ratio[:, None])

    def p_given(ratio: Floats) -> Floats:
        return np.minimum(caps[:, :1], only_q * ratio[:, None])

    def rest_p(ratio: Floats) -> Floats:
        return np.maximum(0, unseen_p - p_given(ratio).sum(axis=1))

    def rest_q(ratio: Floats) -> Floats:
        return np.maximum(0, unseen_q - q_given(ratio).sum(axis=1))

    def least(holds: Callable[[Floats], Any]) -> Floats:
        log_ratio = np.zeros(len(caps))
        for step in 256 * 0.5 ** np.arange(60):
            log_ratio += np.where(holds(np.exp(log_ratio)), -step, step)
        return np.exp(log_ratio)

    # One ratio serves everywhere, unless a side's unseen mass runs out first.
    common = least(lambda ratio: rest_p(ratio) <= ratio * rest_q(ratio))
    for_q = np.maximum(common, least(lambda ratio: rest_q(ratio) > 0))
    for_p = np.minimum(common, least(lambda ratio: rest_p(ratio) == 0))
    # The rest is rebuilt from its larger side, as the smaller may be lost in rounding.
    rest = np.where(common > 1, rest_p(for_p) / common, rest_q(for_q))
    return np.array([np.c_[only_p + p_given(for_p), rest * common], np.c_[only_q + q_given(for_q), rest]])
