"""A lower bound on a divergence from each model's most likely tokens alone."""

import math
from itertools import chain
from typing import Any

import numpy as np

from fdiv._core.arrays import Floats
from fdiv._core.notices import InputError, Notice
from fdiv._core.results import Estimate
from fdiv._core.text import count
from fdiv.densities.draws.tally import mean_by_sequence
from fdiv.densities.responses.drawn import has_only_draws
from fdiv.densities.responses.positions import Position
from fdiv.densities.responses.sequences import sequences_of
from fdiv.densities.responses.servers import Positions
from fdiv.densities.tokens.top_bounds import Rounding, bounds
from fdiv.densities.tokens.top_listings import listings_of
from fdiv.theory import catalogue
from fdiv.theory.divergence import Divergence
from fdiv.theory.renyi import Renyi
from fdiv.theory.reporting import estimate_of

# Listed tokens in hand at one time.
_BLOCK = 2**16
# Conventions for the notices: so much unlisted probability, or no common token at this share of enough positions.
_MUCH_UNSEEN = 0.01
_DISJOINT_SHARE = 0.5
_ENOUGH_POSITIONS = 5


def from_top_log_probs(p: Any, q: Any, divergence: str | Divergence = "kl") -> Estimate:
    """A lower bound on the mean D(P‖Q) a position, from the top tokens that each model lists there.

    The two may list different tokens, and different numbers of them. `details["unseen_mass"]` is the mean probability
    that a listing leaves out; "unseen_mass_p" and "unseen_mass_q" give each side's. The interval's upper end allows
    for the worst that this mass could hide, which for KL is infinite.

    Args:
        p, q: A {token: log-probability} for each position, or a list of those for each sequence. Pairs, and model
            servers' responses, whole or in chunks, also serve. Both must have been given the same text.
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
    sequences, notices = _paired(_with_top_tokens(p, "p"), _with_top_tokens(q, "q"))
    positions = list(chain.from_iterable(sequences))
    if not positions:
        raise InputError("There is no position at which both p and q list tokens.")
    of_p, of_q = listings_of([a for a, _ in positions], [b for _, b in positions])
    pairs = list(zip(of_p, of_q, strict=True))

    roundings = [Rounding.of("p", of_p), Rounding.of("q", of_q)]
    widest = max(len(a.logs) + len(b.logs) + 1 for a, b in pairs)
    step = max(1, _BLOCK // widest)
    blocks = [bounds(pairs[start : start + step], roundings, divergence) for start in range(0, len(pairs), step)]
    lower, upper, unseen_p, unseen_q, shared = np.hstack(blocks)
    details = {
        "positions": len(pairs),
        "sequences": sum(1 for sequence in sequences if sequence),
        "unseen_mass": float(unseen_p.mean() + unseen_q.mean()) / 2,
        "unseen_mass_p": float(unseen_p.mean()),
        "unseen_mass_q": float(unseen_q.mean()),
    }
    notices += _coverage_notices(unseen_p.mean(), unseen_q.mean(), shared)
    mean, error, degrees = mean_by_sequence(lower, np.array([len(each) for each in sequences]))
    gap = max(0.0, float(upper.mean()) - mean) if math.isfinite(mean) else 0.0
    return estimate_of(divergence, mean, error, degrees, "top-log-probs", notices, details, unseen=gap)


def _coverage_notices(unseen_p: float, unseen_q: float, shared: Floats) -> list[Notice]:
    notices = []
    if max(unseen_p, unseen_q) > _MUCH_UNSEEN:
        sentence = (
            f"The listed tokens leave out {unseen_p:.1%} of P's probability and {unseen_q:.1%} of Q's, "
            "so the divergence may be well above this lower bound. Ask for more tokens, or use the whole logits."
        )
        notices.append(Notice("unseen-mass", sentence))
    disjoint = np.mean(shared == 0)
    if len(shared) >= _ENOUGH_POSITIONS and disjoint > _DISJOINT_SHARE:
        sentence = (
            f"At {disjoint:.0%} of positions the two list no token in common. Check that they use one "
            "tokenizer, spell tokens alike, and were given the same text: if not, the bound means nothing."
        )
        notices.append(Notice("no-shared-tokens", sentence))
    return notices


def _with_top_tokens(given: Any, name: str) -> list[Positions]:
    sequences = sequences_of(given, name)
    if has_only_draws(sequences):
        raise InputError(
            f"{name} lists only the drawn tokens. Ask the server for top_logprobs, or use fdiv.from_log_probs."
        )
    return sequences


def _paired(p: list[Positions], q: list[Positions]) -> tuple[list[list[tuple[Position, Position]]], list[Notice]]:
    """For each sequence, the positions at which both list tokens after the same text."""
    if len(p) != len(q):
        raise InputError(f"p has {len(p):,} sequences but q has {len(q):,}. Both models must score the same text.")
    sequences = []
    lost = 0
    for index, (a, b) in enumerate(zip(p, q, strict=True)):
        length = _length_until_parting(a, b)
        if length is None:
            if len(a) != len(b):
                where = f"In sequence {index + 1}, " if len(p) > 1 else ""
                raise InputError(
                    f"{where}p has {len(a):,} positions but q has {len(b):,}. Both must score the same text."
                )
            length = len(a)
        sequences.append([(x, y) for x, y in zip(a[:length], b[:length], strict=True) if x and y and x.logs and y.logs])
        lost += max(len(a), len(b)) - length
    if not lost:
        return sequences, []
    sentence = (
        f"The two drew different tokens, after which they saw different text, so {count(lost, 'position')} had to be "
        "left out. Have both score one text, as with prompt_logprobs or echo."
    )
    return sequences, [Notice("different-text", sentence)]


def _length_until_parting(a: Positions, b: Positions) -> int | None:
    """The positions up to and with the first at which the two drew different tokens. None if they never did."""
    for length, (x, y) in enumerate(zip(a, b, strict=False), start=1):
        if x and y and x.drawn and y.drawn and x.drawn.differs_from(y.drawn):
            return length
    return None
