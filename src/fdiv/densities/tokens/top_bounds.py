"""The least and the greatest divergence that two lists of top tokens allow.

The mass that a side does not list is dealt out so as to make the two as alike as they can be. One such completion is
the least for every f-divergence at once: it evens out p/q wherever it is free to.

Arrays have P above Q on their first axis, then positions, then tokens.
"""

import math
from collections.abc import Callable
from itertools import chain
from typing import NamedTuple

import numpy as np

from fdiv._core.arrays import Booleans, Floats
from fdiv._core.notices import InputError
from fdiv.densities.responses.sequences import MOST_EXCESS
from fdiv.densities.tokens.top_listings import Listing
from fdiv.theory.divergence import Divergence
from fdiv.theory.parts import integrand_of_logs, limits

Pair = tuple[Listing, Listing]

# Fewer round numbers than this were more likely typed than rounded.
_ENOUGH_VALUES = 20
_MOST_DECIMALS = 10
# With up to so many decimals, a value is still recognisable after it was stored in float32.
_FLOAT32_DECIMALS = 4
# Significant bits: of bfloat16 and float16, and of float32.
_HALF_BITS = (8, 11)
_FLOAT32_BITS = 24
_FLOAT32_ERROR, _FLOAT64_ERROR = 2e-7, 1e-14
# Bisection for a log ratio, whose halving steps cover ±512 to float64's precision.
_BISECTION_STEPS = 256 * 0.5 ** np.arange(60)


class Rounding(NamedTuple):
    """How far a listed log-probability may lie from the true one, and the listed mass beyond that."""

    absolute: float
    relative: float
    slack: float = 0.0

    @classmethod
    def of(cls, name: str, listings: list[Listing]) -> "Rounding":
        """As the values' own digits show."""
        logs = np.fromiter(chain.from_iterable(each.logs.values() for each in listings), float)
        distinct = np.unique(logs[np.isfinite(logs)])
        decimals = _decimals(distinct)
        bits = _significant_bits(distinct)
        absolute = relative = 0.0
        if len(distinct) >= _ENOUGH_VALUES:
            if decimals is not None:
                absolute = 0.5 * 10.0**-decimals
            if bits in _HALF_BITS:
                relative = 2.0**-bits

        lowest, _ = cls(absolute, relative).ends(logs)
        positions = np.repeat(np.arange(len(listings)), [len(each.logs) for each in listings])
        # The cap keeps logits, which are refused below, from overflowing.
        listed_mass = np.bincount(positions, weights=np.exp(np.minimum(lowest, 1.0)), minlength=1)
        excess = float(listed_mass.max()) - 1
        if excess > MOST_EXCESS or logs.max(initial=0) > MOST_EXCESS:
            raise InputError(
                f"At some position, the probabilities that {name} lists add up to more than 1. It must hold natural "
                "log-probabilities over the whole vocabulary, not logits or probabilities."
            )
        is_float64 = decimals is None and bits is None
        return cls(absolute, relative, max(excess, 0.0) + (_FLOAT64_ERROR if is_float64 else _FLOAT32_ERROR))

    def ends(self, logs: Floats) -> Floats:
        """The lowest true values, above the highest."""
        return np.array([logs * (1 + self.relative) - self.absolute, logs * (1 - self.relative) + self.absolute])


def _decimals(values: Floats) -> int | None:
    for decimals in range(_MOST_DECIMALS + 1):
        rtol = _FLOAT32_ERROR if decimals <= _FLOAT32_DECIMALS else 0.0
        if np.allclose(values, values.round(decimals), rtol=rtol, atol=_FLOAT64_ERROR):
            return decimals
    return None


def _significant_bits(values: Floats) -> int | None:
    mantissas, _ = np.frexp(values)
    for bits in (*_HALF_BITS, _FLOAT32_BITS):
        if not (mantissas * 2**bits % 1).any():
            return bits
    return None


def bounds(pairs: list[Pair], roundings: list[Rounding], divergence: Divergence) -> Floats:
    """For each position: the least and greatest divergence, each side's unseen mass, and the tokens in common."""

    def summed(logs: Floats) -> Floats:
        return integrand_of_logs(divergence._parts, *logs).sum(axis=1)

    logs = _log_table(pairs)
    shared = ~np.isnan(logs[0] + logs[1])
    slack = max(each.slack for each in roundings)
    lows, highs = np.stack([each.ends(side) for each, side in zip(roundings, logs, strict=True)], axis=1)
    masses, least, most = (np.nan_to_num(np.exp(each)) for each in (logs, lows, highs))

    # Each shared token is as near to the other side's as its rounding allows.
    nearest = np.clip(np.minimum(highs, lows[::-1]), lows, highs)
    alone = np.where(shared, 0.0, least)
    most_listed = np.where(shared, most, least)
    completed = _completion(
        alone,
        least_left=1 - most_listed.sum(axis=2) - slack,
        most_left=1 - least.sum(axis=2) + slack,
        caps=_caps(pairs, roundings) + slack,
    )
    with np.errstate(divide="ignore"):
        lower = summed(np.where(shared, nearest, 0.0)) + summed(np.log(completed))

    # At worst, all of a side's mass outside the shared tokens lies where the other has none.
    upper = summed(np.where(shared, logs, 0.0))
    for limit, side in zip(limits(divergence._parts), masses[::-1], strict=True):
        elsewhere = 1 - np.where(shared, side, 0.0).sum(axis=1)
        beyond_rounding = elsewhere > 2 * slack
        upper[beyond_rounding] += limit * elsewhere[beyond_rounding]

    unseen_p, unseen_q = np.maximum(0, 1 - masses.sum(axis=2))
    return np.array([lower, np.maximum(lower, upper), unseen_p, unseen_q, shared.sum(axis=1)])


def _log_table(pairs: list[Pair]) -> Floats:
    """NaN where a side does not list a token. Doubtful tokens are left out, as if neither listed them."""
    tokens = [[t for t in a.logs | b.logs if t not in a.doubtful and t not in b.doubtful] for a, b in pairs]
    logs = np.full((2, len(pairs), max(map(len, tokens))), np.nan)
    for position, (pair, listed) in enumerate(zip(pairs, tokens, strict=True)):
        logs[:, position, : len(listed)] = [[side.logs.get(t, math.nan) for t in listed] for side in pair]
    return logs


def _caps(pairs: list[Pair], roundings: list[Rounding]) -> Floats:
    """Probabilities that no unlisted token passes."""
    logs = np.zeros((2, len(pairs)))
    for position, pair in enumerate(pairs):
        if pair[0].doubtful or pair[1].doubtful:
            continue
        for side, listing in enumerate(pair):
            # The least listed may be the drawn token, of any rank, so the one above it is the cap.
            if len(listing.logs) >= 2:
                logs[side, position] = sorted(listing.logs.values())[1]
    return np.exp([each.ends(side)[1] for each, side in zip(roundings, logs, strict=True)])


def _completion(alone: Floats, least_left: Floats, most_left: Floats, caps: Floats) -> Floats:
    """The masses on the tokens that one side lists `alone`, and then on all others as one.

    Each side has between `least_left` and `most_left` to deal out. The side in excess takes its least.
    """
    only_p, only_q = alone

    # What a side puts on the other's own tokens to make p/q equal `ratio` there, and what it then has left.
    def dealt_by_p(ratio: Floats) -> Floats:
        return np.minimum(caps[0, :, None], only_q * ratio[:, None])

    def dealt_by_q(ratio: Floats) -> Floats:
        return np.minimum(caps[1, :, None], only_p / ratio[:, None])

    def rest_of_p(ratio: Floats) -> Floats:
        return np.maximum(0, np.where(ratio > 1, least_left[0], most_left[0]) - dealt_by_p(ratio).sum(axis=1))

    def rest_of_q(ratio: Floats) -> Floats:
        return np.maximum(0, np.where(ratio > 1, most_left[1], least_left[1]) - dealt_by_q(ratio).sum(axis=1))

    def least_ratio(holds: Callable[[Floats], Booleans]) -> Floats:
        log_ratio = np.zeros(len(only_p))
        for step in _BISECTION_STEPS:
            log_ratio += np.where(holds(np.exp(log_ratio)), -step, step)
        return np.exp(log_ratio)

    # One ratio serves everywhere, unless a side's unseen mass runs out first.
    common = least_ratio(lambda ratio: rest_of_p(ratio) <= ratio * rest_of_q(ratio))
    for_p = np.minimum(common, least_ratio(lambda ratio: rest_of_p(ratio) == 0))
    for_q = np.maximum(common, least_ratio(lambda ratio: rest_of_q(ratio) > 0))
    # The rest is rebuilt from its larger side, as the smaller may be lost in rounding.
    rest = np.where(common > 1, rest_of_p(common) / common, rest_of_q(common))
    p = np.column_stack([only_p + dealt_by_p(for_p), rest * common])
    q = np.column_stack([only_q + dealt_by_q(for_q), rest])
    return np.array([p, q])
