"""Estimates from the log-probabilities of draws that were made elsewhere."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from fdiv._core.arrays import Floats, real_numbers, to_numpy
from fdiv._core.checks import check_choice
from fdiv._core.notices import InputError, Notice
from fdiv._core.results import Estimate
from fdiv._core.spelling import function, option
from fdiv._runtime.threads import single_threaded_blas, thread_count
from fdiv.densities.draws import diagnostics
from fdiv.densities.draws.blocks import Sequences, Summer
from fdiv.densities.draws.checks import check_are_logs, check_shapes, looks_like_probabilities
from fdiv.densities.draws.tally import STRETCHES, TERM, Tally, tail_length
from fdiv.densities.draws.terms import kl_direction
from fdiv.theory import catalogue
from fdiv.theory.divergence import Divergence
from fdiv.theory.reporting import estimate_of

_ESTIMATORS = {"extended": "extended", "naive": "naive", "k1": "naive", "k2": "k2", "k3": "extended"}
# k2 is right only to second order, and above this many nats a token the next order shows.
_K2_LIMIT = 0.05
# The values that are looked at for signs of the wrong kind of input.
_GLANCE = 4096


def from_log_probs(
    log_p: Any,
    log_q: Any,
    divergence: str | Divergence = "kl",
    *,
    sampled_from: Any = "p",
    mask: Any = None,
    per: str = "token",
    estimator: str = "extended",
    n_jobs: int | None = -1,
) -> Estimate:
    """Estimate D(P‖Q) from the log-probability of each draw under both, and check that the draws allow it.

    Args:
        log_p, log_q: NumPy, PyTorch or JAX arrays of one shape. In one dimension the draws are independent.
            In more, the last axis holds a sequence's tokens, which need not be. Sequences of different lengths
            go in a list.
        divergence: A name from `fdiv.divergences.names()`, or a `Divergence`.
        sampled_from: "p", "q", or the draws' log-probabilities under the proposal that they came from.
        mask: True or 1 for the tokens to use. The others may hold anything.
        per: "token" averages over all tokens; "sequence" sums over each sequence, then averages.
        estimator: "extended" has no negative term; "naive" uses f as it is usually written. For KL and
            d = log q − log p, they are also "k3", eᵈ − 1 − d, and "k1", −d; "k2" is d²/2.
        n_jobs: Threads; -1 is every core.

    Examples:
        >>> import numpy as np, fdiv
        >>> draws = np.random.default_rng(0).normal(size=5000)
        >>> round(fdiv.from_log_probs(-(draws**2) / 2, -((draws - 1) ** 2) / 2).value, 1)
        0.5

    References:
        Nielsen (2020).
    """
    arrays = {"log_p": log_p, "log_q": log_q}
    if isinstance(sampled_from, str):
        check_choice("sampled_from", sampled_from, ("p", "q"))
    else:
        arrays["sampled_from"], sampled_from = sampled_from, "r"
    if mask is not None:
        arrays["mask"] = mask
    pieces = [_piece(each, sampled_from) for each in _by_length(arrays)]
    return from_sequences(pieces, divergence, sampled_from, per, estimator, n_jobs)


def _by_length(arrays: dict[str, Any]) -> list[dict[str, Any]]:
    """Ragged sequences as one rectangle for each length, so that nothing is padded."""
    first = arrays["log_p"]
    if not isinstance(first, list | tuple) and str(getattr(first, "dtype", "")) != "object":
        return [arrays]
    if not _sequence(next(iter(first), 0.0)).ndim:
        return [arrays]
    rows = {name: [_sequence(row) for row in each] for name, each in arrays.items()}
    if len(counts := {len(each) for each in rows.values()}) > 1:
        raise InputError(f"{' and '.join(rows)} need the same sequences, but have {min(counts)} and {max(counts)}.")
    groups: dict[tuple[int, ...], list[int]] = {}
    for index, row in enumerate(rows["log_p"]):
        check_shapes(**{f"{name}[{index}]": each[index] for name, each in rows.items()})
        groups.setdefault(row.shape, []).append(index)
    filled = [group for shape, group in groups.items() if 0 not in shape] or [[]]
    return [{name: np.ma.array([each[i] for i in group]) for name, each in rows.items()} for group in filled]


def _sequence(row: Any) -> np.ndarray:
    """A prompt's first token has no log-probability, and comes as None."""
    if isinstance(row, list | tuple) and row and row[0] is None:
        return np.ma.array([0.0, *row[1:]], mask=np.arange(len(row)) == 0)
    return np.asanyarray(to_numpy(row))


def _piece(given: dict[str, Any], proposal: str) -> Sequences:
    logs = {name: array for name, array in given.items() if name != "mask"}
    hidden = [np.ma.getmaskarray(array) for array in logs.values() if np.ma.is_masked(array)]
    arrays = {name: real_numbers(name, to_numpy(array)) for name, array in logs.items()}
    if "mask" in given:
        arrays["mask"] = np.asarray(to_numpy(given["mask"]))
    check_shapes(**arrays)
    if hidden:
        arrays["mask"] = np.where(np.any(hidden, axis=0), 0, arrays.get("mask", 1))
    if arrays["log_p"].size == 0:
        raise InputError("log_p and log_q are empty.")

    length = arrays["log_p"].shape[-1] if arrays["log_p"].ndim > 1 else 1
    flat = {name: array.reshape(-1, length) for name, array in arrays.items()}
    log_r = flat["sampled_from" if proposal == "r" else f"log_{proposal}"]
    return Sequences(flat["log_p"], flat["log_q"], log_r, flat.get("mask"))


def from_sequences(
    pieces: list[Sequences], divergence: str | Divergence, proposal: str, per: str, estimator: str, n_jobs: int | None
) -> Estimate:
    """Sequences of different lengths may come as different pieces."""
    divergence = catalogue.get(divergence)
    check_choice("per", per, ("token", "sequence"))
    check_choice("estimator", estimator, _ESTIMATORS)
    if estimator.startswith("k") and kl_direction(divergence) is None:
        raise InputError(f"{estimator} is an estimator of kl or reverse-kl, not of {divergence.name}.")
    has_tokens = any(piece.log_p.shape[1] > 1 for piece in pieces)
    if per == "sequence" and has_tokens:
        divergence._require_generator()
    glance = _glance(pieces)
    check_are_logs(*glance, np)

    summer = Summer(divergence, _ESTIMATORS[estimator], proposal, thread_count(n_jobs))
    with single_threaded_blas():
        tally = whole = summer.tally(pieces)
        if tally.units == 0:
            raise InputError("The mask leaves out every draw. It must be 1 or True for those to use.")
        if tally.units == 1 and tally.draws >= 2 * STRETCHES:
            tally = summer.tally([_in_stretches(pieces)])
        raw, error = whole.unit_mean_and_error() if per == "sequence" else (tally.mean(TERM), tally.error(TERM))
        if math.isnan(raw):
            raise InputError(f"The naive terms overflow in both directions. Use {option('estimator', 'extended')}.")
        warnings = _warnings(summer, pieces, tally, glance)

    if whole.units == 1:
        measured = per == "token" and tally.units > 1
        warnings.append(
            Notice(
                "one-sequence",
                f"There is only one {'sequence' if has_tokens else 'draw'}, so the interval "
                + ("covers only the noise within it." if measured else "is unbounded.")
                + " Pass several.",
            )
        )
    if per == "token" and has_tokens and any(map(_seems_padded, pieces)):
        warnings.append(
            Notice(
                "padding",
                "Many sequences end in a run of one value, the same in log_p and log_q. If that is padding, it makes "
                "the value too small: leave it out with the mask.",
            )
        )
    if per == "sequence" and has_tokens:
        if kl_direction(divergence) != proposal:
            warnings.append(
                Notice(
                    "token-sum",
                    "This sums the tokens' divergences, which is the divergence between whole sequences only for KL "
                    "with draws from its first distribution. For that, pass each sequence's summed log-probabilities.",
                )
            )
        # A sum over tokens is not held to one token's maximum.
        length = whole.draws / whole.units
        divergence = replace(divergence * length, name=divergence.name)
    details = {"draws": int(whole.draws), "sequences": whole.units, "per": per, "estimator": estimator}
    return estimate_of(divergence, raw, error, max(1, tally.units - 1), "log-probs", warnings, details)


def _glance(pieces: list[Sequences]) -> tuple[Floats, Floats]:
    """The first few unmasked values of log p and log q."""
    heads = [piece.part(slice(max(1, _GLANCE // piece.log_p.shape[1])), slice(_GLANCE)) for piece in pieces]
    used = [head.mask != 0 if head.mask is not None else np.ones(head.log_p.shape, bool) for head in heads]
    log_p, log_q = np.hstack([[head.log_p[at], head.log_q[at]] for head, at in zip(heads, used, strict=True)])
    return log_p, log_q


def _in_stretches(pieces: list[Sequences]) -> Sequences:
    (piece,) = (each for each in pieces if each.mask is None or each.mask.any())
    used = np.ones(piece.log_p.shape, bool) if piece.mask is None else piece.mask != 0
    count = int(used.sum())
    length = math.ceil(count / STRETCHES)
    log_p, log_q, log_r = (np.resize(array[used], (STRETCHES, length)) for array in piece[:3])
    return Sequences(log_p, log_q, log_r, (np.arange(STRETCHES * length) < count).reshape(STRETCHES, length))


def _warnings(summer: Summer, pieces: list[Sequences], tally: Tally, glance: tuple[Floats, Floats]) -> list[Notice]:
    if math.isinf(tally.mean(TERM)):
        return [diagnostics.infinite_warning(summer.divergence.name)]
    if _hold_whole_distributions(pieces[0]):
        return [
            Notice(
                "not-draws",
                "Each row's probabilities sum to 1, so these seem to be whole distributions, not draws, and the value "
                "means nothing. Use fdiv.exact with given='logits', in Python.",
            )
        ]
    direction = kl_direction(summer.divergence)
    # k1 and k2 integrate over their first distribution alone.
    needed = direction if direction and summer.estimator != "extended" else "pq"
    faults = [diagnostics.ratio_fault(tally, of, summer.proposal) for of in needed if of != summer.proposal]
    fault = next(filter(None, faults), None) or diagnostics.tail_fault(
        tally, lambda: summer.largest_terms(pieces, tail_length(tally.draws))
    )
    warnings = []
    if fault:
        exactly = f"{function('exact')} on the whole logits, or {function('monte_carlo')}, which draws from both"
        plain = (
            f"{option('estimator', 'k1')}, " if direction == summer.proposal and summer.estimator == "extended" else ""
        )
        warnings.append(
            Notice(
                "unreliable-draws",
                f"{fault}. The value and its interval are unreliable.{_likely_cause(glance)} Use {plain}{exactly}.",
            )
        )
    if summer.estimator == "k2" and tally.mean(TERM) > _K2_LIMIT:
        warnings.append(
            Notice(
                "biased",
                f"k2 is biased unless the two are very close, and these are not. Use {option('estimator', 'k3')}.",
            )
        )
    return warnings


def _hold_whole_distributions(piece: Sequences) -> bool:
    head = piece.part(slice(8))
    if min(head.log_p.shape) == 1 or head.log_p.size > 2**21:
        return False
    with np.errstate(over="ignore"):
        return all(np.allclose(np.exp(logs, dtype=float).sum(axis=1), 1, atol=1e-3) for logs in head[:2])


def _seems_padded(piece: Sequences) -> bool:
    head = piece.part(slice(256))
    if piece.mask is not None or len(head.log_p) < 2 or head.log_p.shape[1] < 4:
        return False
    ends = np.hstack([head.log_p[:, -2:], head.log_q[:, -2:]])
    return bool(np.mean((ends == ends[:, :1]).all(axis=1) & (head.log_p[:, 0] != head.log_q[:, 0])) > 0.2)


def _likely_cause(glance: tuple[Floats, Floats]) -> str:
    for name, values in zip(("log_p", "log_q"), glance, strict=True):
        if looks_like_probabilities(values, np):
            return f" {name} lies between 0 and 1: if it holds probabilities, take its logarithm."
        if values.size and values.min() >= 0 and values.max() > max(1, values.min()):
            return f" {name} is never negative: if it holds losses (negative log-likelihoods), negate it."
    return ""
