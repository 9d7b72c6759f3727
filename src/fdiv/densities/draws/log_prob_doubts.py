"""The notices of `from_log_probs`: signs that the draws cannot support the estimate, or are not what they seem."""

import math

import numpy as np

from fdiv._core.arrays import Floats
from fdiv._core.notices import Notice
from fdiv._core.spelling import function, option
from fdiv.densities.draws import diagnostics
from fdiv.densities.draws.blocks import Sequences, Summer
from fdiv.densities.draws.checks import looks_like_probabilities
from fdiv.densities.draws.tally import OF_P, OF_Q, TERM, Tally, tail_length
from fdiv.densities.draws.terms import kl_direction, needed_ratios

# k2 is right only to second order, and above this many nats a token the next order shows.
_K2_LIMIT = 0.05
# How much is looked at for signs of the wrong kind of input, so that the checks cost little beside the sums.
_FIRST_VALUES = 4096
_ROWS_TO_SUM = 8
_MOST_TO_SUM = 2**21
_ROWS_FOR_PADDING = 256
# Whole distributions sum to 1 within this. Several rows of draws all but never do.
_SUM_TOLERANCE = 1e-3
# A convention: below this share of sequences, a repeated last value is put down to chance.
_PADDED_SHARE = 0.2
# A convention: a sampler that truncates keeps more of the mass than this, so a lower mean suggests a missing constant.
_LEAST_MASS = 0.01


def first_values(pieces: list[Sequences]) -> tuple[Floats, Floats]:
    """The first few unmasked values of log p and log q."""
    log_p, log_q = [], []
    for piece in pieces:
        rows = max(1, _FIRST_VALUES // piece.log_p.shape[1])
        head = piece.part(slice(rows), slice(_FIRST_VALUES))
        used = head.used()
        log_p.append(head.log_p[used])
        log_q.append(head.log_q[used])
    return np.concatenate(log_p), np.concatenate(log_q)


def of_draws(summer: Summer, pieces: list[Sequences], tally: Tally) -> list[Notice]:
    if math.isinf(tally.mean(TERM)):
        return [diagnostics.infinite_warning(summer.divergence.name)]
    if _hold_whole_distributions(pieces[0]):
        sentence = (
            "Each row's probabilities sum to 1, so these seem to be whole distributions, not draws, and the value "
            "means nothing. Use fdiv.exact with given='logits', in Python."
        )
        return [Notice("not-draws", sentence)]

    warnings = []
    if fault := _fault(summer, pieces, tally):
        warnings.append(Notice("unreliable-draws", f"{fault}. {_advice(summer, pieces)}"))
    if summer.estimator == "k2" and tally.mean(TERM) > _K2_LIMIT:
        sentence = f"k2 is biased unless the two are very close, and these are not. Use {option('estimator', 'k3')}."
        warnings.append(Notice("biased", sentence))
    return warnings


def of_remedy(first: Summer, tally: Tally, missed: str, pieces: list[Sequences], estimator: str) -> Notice:
    """`first` is the estimator that failed, and `tally` its own, since the draws miss some of "p" or of "q"."""
    ratio = f"{missed}/{first.proposal}"
    mean = 1 + tally.mean(OF_P if missed == "p" else OF_Q)
    if mean < _LEAST_MASS:
        sentence = (
            f"The mean of {ratio} is near 0, not 1. If log_{missed} lacks its constant, the value means nothing: pass "
            f"{option('normalize', True)}. Otherwise the two barely overlap, so {estimator} was used."
        )
        return Notice("not-normalised", sentence + _likely_cause(pieces))
    sentence = (
        f"The draws reach too little of {missed.upper()} (the mean of {ratio} is {mean:.3g}), so {estimator} was used, "
        f"which does not need them to. It holds if the draws come from {first.proposal.upper()}: after top-k, top-p or "
        f"a temperature, pass that sampler's log-probabilities as {option('sampled_from')}."
    )
    return Notice("estimator-changed", sentence + _if_unnormalised(first.proposal) + _likely_cause(pieces))


def of_padding(pieces: list[Sequences]) -> list[Notice]:
    if not any(map(_seems_padded, pieces)):
        return []
    sentence = (
        "Many sequences end in a run of one value, the same in log_p and log_q. If that is padding, it makes "
        "the value too small: leave it out with the mask."
    )
    return [Notice("padding", sentence)]


def one_sequence(has_tokens: bool, has_interval: bool) -> Notice:
    unit = "sequence" if has_tokens else "draw"
    interval = "covers only the noise within it" if has_interval else "is unbounded"
    return Notice("one-sequence", f"There is only one {unit}, so the interval {interval}. Pass several.")


def token_sum() -> Notice:
    return Notice(
        "token-sum",
        "This sums the tokens' divergences, which is the divergence between whole sequences only for KL "
        "with draws from its first distribution. For that, pass each sequence's summed log-probabilities.",
    )


def _fault(summer: Summer, pieces: list[Sequences], tally: Tally) -> str | None:
    for of in needed_ratios(summer.estimator, summer.divergence):
        if of != summer.proposal and (fault := diagnostics.ratio_fault(tally, of, summer.proposal)):
            return fault
    return diagnostics.tail_fault(tally, lambda: summer.largest_terms(pieces, tail_length(tally.draws)))


def _advice(summer: Summer, pieces: list[Sequences]) -> str:
    if summer.mass_slopes:
        return (
            "The draws reach too little of the density to find its constant, so the value is probably too low. Draw "
            f"from a wider distribution, and pass its log densities as {option('sampled_from')}."
        )
    remedy = f"{function('exact')} on the whole logits, or {function('monte_carlo')}, which draws from both"
    if summer.estimator == "extended" and kl_direction(summer.divergence) == summer.proposal:
        remedy = f"{option('estimator', 'k1')}, {remedy}"
    causes = _if_unnormalised(summer.proposal) + _likely_cause(pieces)
    return f"The value and its interval are unreliable.{causes} Use {remedy}."


def _hold_whole_distributions(piece: Sequences) -> bool:
    head = piece.part(slice(_ROWS_TO_SUM))
    if min(head.log_p.shape) == 1 or head.log_p.size > _MOST_TO_SUM:
        return False
    with np.errstate(over="ignore"):
        sums = (np.exp(logs, dtype=float).sum(axis=1) for logs in (head.log_p, head.log_q))
        return all(np.allclose(each, 1, atol=_SUM_TOLERANCE) for each in sums)


def _seems_padded(piece: Sequences) -> bool:
    head = piece.part(slice(_ROWS_FOR_PADDING))
    count, length = head.log_p.shape
    if piece.mask is not None or count < 2 or length < 4:
        return False
    ends = np.hstack([head.log_p[:, -2:], head.log_q[:, -2:]])
    ends_alike = (ends == ends[:, :1]).all(axis=1)
    starts_apart = head.log_p[:, 0] != head.log_q[:, 0]
    return bool(np.mean(ends_alike & starts_apart) > _PADDED_SHARE)


def _if_unnormalised(proposal: str) -> str:
    name = {"p": "log_q", "q": "log_p", "r": "either"}[proposal]
    return f" If {name} lacks its constant, pass {option('normalize', True)}."


def _likely_cause(pieces: list[Sequences]) -> str:
    for name, values in zip(("log_p", "log_q"), first_values(pieces), strict=True):
        if looks_like_probabilities(values, np):
            return f" {name} lies between 0 and 1: if it holds probabilities, take its logarithm."
        if values.size and values.min() >= 0 and values.max() > max(1, values.min()):
            return f" {name} is never negative: if it holds losses (negative log-likelihoods), negate it."
    return ""
