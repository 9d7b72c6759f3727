"""A lower bound on a divergence from each model's most likely tokens alone.

The mass that a side does not list is dealt out so as to make the two as alike as they can be. One such completion is
the least for every f-divergence at once: it evens out p/q wherever it is free to.
"""

import math
from collections.abc import Callable
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from fdiv._core.arrays import Floats
from fdiv._core.notices import InputError, Notice
from fdiv._core.results import Estimate
from fdiv._core.text import count
from fdiv.densities.draws.tally import mean_by_sequence
from fdiv.densities.tokens.top_listings import Listing, sequences_of
from fdiv.theory import catalogue
from fdiv.theory.divergence import Divergence
from fdiv.theory.parts import Ratio, integrand, limits
from fdiv.theory.renyi import Renyi
from fdiv.theory.reporting import estimate_of

_BLOCK = 2**16
# Rounding cannot explain listed probabilities that pass 1 by more than this.
_MOST_EXCESS = 0.02
_MUCH_UNSEEN = 0.01

Pair = tuple[Listing, Listing]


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
    sequences, notices = _paired(sequences_of(p, "p"), sequences_of(q, "q"))
    pairs = list(chain.from_iterable(sequences))
    if not pairs:
        raise InputError("There is no position at which both p and q list tokens.")
    if len({all(isinstance(token, str) for token in each.logs) for each in pairs[0] if each.logs}) > 1:
        raise InputError("One of p and q names its tokens by text and the other by number. Use the same for both.")

    roundings = [_Rounding.of(name, side) for name, side in zip("pq", zip(*pairs, strict=True), strict=True)]
    step = max(1, _BLOCK // max(len(a.logs) + len(b.logs) + 1 for a, b in pairs))
    blocks = [_bounds(pairs[top : top + step], roundings, divergence) for top in range(0, len(pairs), step)]
    lower, upper, unseen_p, unseen_q, shared = np.hstack(blocks)
    details = {
        "positions": len(pairs),
        "sequences": sum(map(bool, sequences)),
        "unseen_mass": float(unseen_p.mean() + unseen_q.mean()) / 2,
        "unseen_mass_p": float(unseen_p.mean()),
        "unseen_mass_q": float(unseen_q.mean()),
    }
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


def _paired(p: list[list[Listing | None]], q: list[list[Listing | None]]) -> tuple[list[list[Pair]], list[Notice]]:
    if len(p) != len(q):
        raise InputError(f"p has {len(p):,} sequences but q has {len(q):,}. Both models must score the same text.")
    sequences, lost = [], 0
    for index, (a, b) in enumerate(zip(p, q, strict=True)):
        parted = (
            i for i, (x, y) in enumerate(zip(a, b, strict=False), 1) if x and y and len({x.drawn, y.drawn} - {None}) > 1
        )
        if (length := next(parted, None)) is None and len(a) != len(b):
            where = f"In sequence {index + 1}, " if len(p) > 1 else ""
            raise InputError(f"{where}p has {len(a):,} positions but q has {len(b):,}. Both must score the same text.")
        sequences.append([(x, y) for x, y in zip(a[:length], b[:length], strict=True) if x and y])
        lost += max(len(a), len(b)) - len(a[:length])
    sentence = (
        f"The two drew different tokens, after which they saw different text, so {count(lost, 'position')} had to be "
        "left out. Have both score one text, as with prompt_logprobs or echo."
    )
    return sequences, [Notice("different-text", sentence)] if lost else []


class _Rounding(NamedTuple):
    """How far a listed log-probability may lie from the true one, and the listed mass beyond that."""

    absolute: float
    relative: float
    slack: float

    @classmethod
    def of(cls, name: str, listings: tuple[Listing, ...]) -> "_Rounding":
        logs = np.fromiter(chain.from_iterable(each.logs.values() for each in listings), float)
        seen = np.unique(logs[np.abs(logs) < 1e3])
        places = next((k for k in range(11) if np.allclose(seen, seen.round(k), 2e-7 * (k < 5), 1e-14)), None)
        mantissas = np.frexp(seen)[0]
        bits = next((k for k in (8, 11, 24) if not (mantissas * 2**k % 1).any()), None)
        # A few round numbers were more likely typed than rounded.
        many = len(seen) >= 20
        absolute = 0.5 * 10.0**-places if many and places is not None else 0.0
        rounding = cls(absolute, 2.0**-bits if many and bits in (8, 11) else 0.0, 0.0)
        owners = np.repeat(np.arange(len(listings)), [len(each.logs) for each in listings])
        excess = np.bincount(owners, np.exp(np.minimum(rounding.ends(logs)[0], 1.0)), 1).max() - 1
        if excess > _MOST_EXCESS or logs.max(initial=0) > _MOST_EXCESS:
            raise InputError(
                f"At some position, the probabilities that {name} lists add up to more than 1. It must hold natural "
                "log-probabilities over the whole vocabulary, not logits or probabilities."
            )
        return rounding._replace(slack=max(float(excess), 0.0) + (1e-14 if places is bits is None else 2e-7))

    def ends(self, logs: Floats) -> Floats:
        return np.array([logs * (1 + self.relative) - self.absolute, logs * (1 - self.relative) + self.absolute])


def _bounds(pairs: list[Pair], roundings: list[_Rounding], divergence: Divergence) -> Floats:
    """For each position: the least and greatest divergence, each side's unseen mass, and the tokens in common."""
    tokens = [[t for t in a.logs | b.logs if t not in a.repeated and t not in b.repeated] for a, b in pairs]
    logs = np.full((2, len(pairs), max(map(len, tokens))), np.nan)
    for row, (pair, listed) in enumerate(zip(pairs, tokens, strict=True)):
        logs[:, row, : len(listed)] = [[each.logs.get(t, math.nan) for t in listed] for each in pair]
    shared, slack = ~np.isnan(logs[0] + logs[1]), max(each.slack for each in roundings)
    lows, highs = np.stack([each.ends(side) for each, side in zip(roundings, logs, strict=True)], axis=1)
    masses, least, most = np.nan_to_num(np.exp([logs, lows, highs]))
    spare = 1 - (least + shared * (most - least)).sum(axis=2) - slack, 1 - least.sum(axis=2) + slack
    caps = np.array([[_cap(each, bool(pair[0].repeated | pair[1].repeated)) for each in pair] for pair in pairs])
    caps = np.exp([each.ends(side)[1] for each, side in zip(roundings, caps.T, strict=True)]) + slack

    def summed(both: Floats) -> Floats:
        return integrand(divergence._parts, Ratio.from_logs(both[0], both[1], np), np).sum(axis=1)

    # Each shared token is as near to the other side's as its rounding allows.
    nearest = np.clip(np.minimum(highs, lows[::-1]), lows, highs)
    with np.errstate(divide="ignore"):
        lower = summed(np.where(shared, nearest, 0.0)) + summed(np.log(_completion(least * ~shared, spare, caps)))
    upper = summed(np.where(shared, logs, 0.0))
    for limit, side in zip(limits(divergence._parts), masses[::-1], strict=True):
        elsewhere = 1 - (side * shared).sum(axis=1)
        upper[elsewhere > 2 * slack] += limit * elsewhere[elsewhere > 2 * slack]
    return np.array([lower, np.maximum(lower, upper), *np.maximum(0, 1 - masses.sum(axis=2)), shared.sum(axis=1)])


def _cap(listing: Listing, dropped_some: bool) -> float:
    """A log-probability that no unlisted token passes. The least listed may be the drawn token, of any rank."""
    return 0.0 if dropped_some or len(listing.logs) < 2 else sorted(listing.logs.values())[1]


def _completion(alone: Floats, spare: tuple[Floats, Floats], caps: Floats) -> Floats:
    """P above Q, on the tokens that one side lists `alone` and then on all others as one.

    `spare` has the least and the most that each side may have left. The side in excess takes its least.
    """
    (only_p, only_q), (least_p, least_q), (most_p, most_q) = alone, *spare

    def q_given(ratio: Floats) -> Floats:
        return np.minimum(caps[1, :, None], only_p / ratio[:, None])

    def p_given(ratio: Floats) -> Floats:
        return np.minimum(caps[0, :, None], only_q * ratio[:, None])

    def rest_p(ratio: Floats) -> Floats:
        return np.maximum(0, np.where(ratio > 1, least_p, most_p) - p_given(ratio).sum(axis=1))

    def rest_q(ratio: Floats) -> Floats:
        return np.maximum(0, np.where(ratio > 1, most_q, least_q) - q_given(ratio).sum(axis=1))

    def least(holds: Callable[[Floats], Any]) -> Floats:
        log_ratio = np.zeros(len(only_p))
        for step in 256 * 0.5 ** np.arange(60):
            log_ratio += np.where(holds(np.exp(log_ratio)), -step, step)
        return np.exp(log_ratio)

    # One ratio serves everywhere, unless a side's unseen mass runs out first.
    common = least(lambda ratio: rest_p(ratio) <= ratio * rest_q(ratio))
    for_q = np.maximum(common, least(lambda ratio: rest_q(ratio) > 0))
    for_p = np.minimum(common, least(lambda ratio: rest_p(ratio) == 0))
    # The rest is rebuilt from its larger side, as the smaller may be lost in rounding.
    rest = np.where(common > 1, rest_p(common) / common, rest_q(common))
    return np.array([np.c_[only_p + p_given(for_p), rest * common], np.c_[only_q + q_given(for_q), rest]])
