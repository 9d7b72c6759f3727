"""Estimates from the log-probabilities of draws that were made elsewhere."""

import math
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from fdiv._core.arrays import Floats, real_numbers, to_numpy
from fdiv._core.checks import check_choice
from fdiv._core.notices import InputError, Notice
from fdiv._core.results import Estimate
from fdiv._core.spelling import option
from fdiv._runtime.threads import single_threaded_blas, thread_count
from fdiv.densities.draws import diagnostics
from fdiv.densities.draws import log_prob_doubts as doubts
from fdiv.densities.draws.blocks import Sequences, Summer
from fdiv.densities.draws.checks import check_are_logs, check_shapes, check_values, named_logs, proposal_argument
from fdiv.densities.draws.normalising import log_mass, mass_slopes
from fdiv.densities.draws.padding import without_padding
from fdiv.densities.draws.tally import TERM, Tally, stretch_sizes
from fdiv.densities.draws.terms import anchored_on, kl_direction
from fdiv.densities.masks import is_one_longer, used_positions
from fdiv.densities.responses.drawn import drawn_logs
from fdiv.theory import catalogue
from fdiv.theory.divergence import Divergence
from fdiv.theory.reporting import estimate_of

_ESTIMATORS = {
    "auto": "extended",
    "extended": "extended",
    "k3": "extended",
    "naive": "naive",
    "k1": "naive",
    "k2": "k2",
}
# A lone sequence needs so many tokens, two for each stretch, to get an interval.
_LEAST_LONE_TOKENS = 40
# A divergence that is so many standard errors below 0 shows that the input is wrong, which no estimator mends.
_CLEARLY_NEGATIVE = 3.0


def from_log_probs(
    log_p: Any,
    log_q: Any,
    divergence: str | Divergence = "kl",
    *,
    sampled_from: Any = "p",
    mask: Any = None,
    per: str = "token",
    estimator: str = "auto",
    normalize: bool = False,
    n_jobs: int | None = -1,
) -> Estimate:
    """Estimate D(P‖Q) from the log-probability of each draw under both, and check that the draws allow it.

    Args:
        log_p, log_q: NumPy, PyTorch or JAX arrays of one shape. In one dimension the draws are independent.
            In more, the last axis holds a sequence's tokens, which need not be. Sequences of different lengths
            go in a list. Model servers' responses give their drawn tokens.
        divergence: A name from `fdiv.divergences.names()`, or a `Divergence`.
        sampled_from: "p", "q", or the draws' log-probabilities under the proposal that they came from.
        mask: True or 1 for the tokens to use. The others may hold anything. For sequences it may be a tokenizer's
            attention mask, which is one longer.
        per: "token" averages over all tokens; "sequence" sums over each sequence, then averages.
        estimator: "extended" has no negative term; "naive" uses f as it is usually written. For KL and
            d = log q − log p, they are also "k3", eᵈ − 1 − d, and "k1", −d; "k2" is d²/2. "auto" is "extended",
            unless the draws miss part of one distribution and other terms need only the other, as k1's do.
            `details["estimator"]` names the one that was used.
        normalize: The density that was not sampled lacks its constant, as a posterior does. It is found from the draws.
        n_jobs: Threads; -1 is every core.

    Examples:
        >>> import numpy as np, fdiv
        >>> draws = np.random.default_rng(0).normal(size=5000)
        >>> round(fdiv.from_log_probs(-(draws**2) / 2, -((draws - 1) ** 2) / 2).value, 1)
        0.5

    References:
        Nielsen (2020).
    """
    arrays, proposal = named_logs(*drawn_logs(log_p, log_q), sampled_from)
    if mask is not None:
        arrays["mask"] = mask
    pieces = [_piece(each, proposal) for each in _by_length(arrays)]
    return from_sequences(pieces, divergence, proposal, per, estimator, normalize, n_jobs)


def _by_length(arrays: dict[str, Any]) -> list[dict[str, Any]]:
    """Ragged sequences as one rectangle for each length, so that nothing is padded."""
    first = arrays["log_p"]
    if not isinstance(first, list | tuple) and str(getattr(first, "dtype", "")) != "object":
        return [arrays]
    if not _sequence(next(iter(first), 0.0)).ndim:
        return [arrays]
    rows = {name: [_sequence(row) for row in each] for name, each in arrays.items()}
    counts = {len(each) for each in rows.values()}
    if len(counts) > 1:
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
        if arrays["log_p"].ndim > 1 and is_one_longer(arrays["mask"], arrays["log_p"].shape):
            arrays["mask"] = used_positions(arrays["mask"], arrays["log_p"].shape, np)
    check_shapes(**arrays)
    if hidden:
        arrays["mask"] = np.where(np.any(hidden, axis=0), 0, arrays.get("mask", 1))
    if arrays["log_p"].size == 0:
        raise InputError("log_p and log_q are empty.")

    length = arrays["log_p"].shape[-1] if arrays["log_p"].ndim > 1 else 1
    flat = {name: array.reshape(-1, length) for name, array in arrays.items()}
    log_r = flat[proposal_argument(proposal)]
    return Sequences(flat["log_p"], flat["log_q"], log_r, flat.get("mask"))


def from_sequences(
    pieces: list[Sequences],
    divergence: str | Divergence,
    proposal: str,
    per: str,
    estimator: str,
    normalize: bool,
    n_jobs: int | None,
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
        if normalize:
            raise InputError(
                f"{option('normalize', True)} finds one constant for all draws. Pass each sequence's sum as a draw."
            )
    pieces, warnings = without_padding(pieces)
    check_are_logs(*doubts.first_values(pieces), np)
    if not any(piece.mask is None or piece.mask.any() for piece in pieces):
        raise InputError("The mask leaves out every draw. It must be 1 or True for those to use.")

    summer = Summer(divergence, _ESTIMATORS[estimator], proposal, thread_count(n_jobs))
    with single_threaded_blas():
        if normalize:
            summer, pieces = _normalised(summer, pieces)
        sums = _Sums.of(summer, pieces)
        if estimator == "auto" and not normalize and (remedy := _remedy(sums, pieces)):
            sums, estimator, notice = remedy
            warnings.append(notice)
        elif estimator == "auto":
            estimator = "extended"
        summer, whole, tally = sums
        if per == "sequence":
            raw, error = whole.unit_mean_and_error()
        else:
            raw, error = tally.mean(TERM), tally.error(TERM)
        diagnostics.check_has_value(raw)
        warnings += doubts.of_draws(summer, pieces, tally)
    # A constant that comes out too low lowers the value by an amount that the draws cannot show.
    unseen = math.inf if normalize and any(each.code == "unreliable-draws" for each in warnings) else 0.0

    if whole.units == 1:
        warnings.append(doubts.one_sequence(has_tokens, has_interval=per == "token" and tally.units > 1))
    if per == "token" and has_tokens:
        warnings += doubts.of_padding(pieces)
    if per == "sequence" and has_tokens:
        if kl_direction(divergence) != proposal:
            warnings.append(doubts.token_sum())
        # A sum over tokens is not held to one token's maximum.
        length = whole.draws / whole.units
        divergence = replace(divergence * length, name=divergence.name)
    details = {"draws": int(whole.draws), "sequences": whole.units, "per": per, "estimator": estimator}
    return estimate_of(divergence, raw, error, max(1, tally.units - 1), "log-probs", warnings, details, unseen=unseen)


class _Sums(NamedTuple):
    summer: Summer
    whole: Tally  # by sequences
    tally: Tally  # the same, but a lone sequence is in stretches

    @classmethod
    def of(cls, summer: Summer, pieces: list[Sequences]) -> "_Sums":
        whole = summer.tally(pieces)
        is_lone = whole.units == 1 and whole.draws >= _LEAST_LONE_TOKENS
        return cls(summer, whole, summer.tally([_in_stretches(pieces)]) if is_lone else whole)


def _remedy(sums: _Sums, pieces: list[Sequences]) -> tuple[_Sums, str, Notice] | None:
    """If the draws miss part of just one distribution: sums that need only the other, their name, and a notice."""
    summer, _, tally = sums
    faulty = [of for of in "pq" if of != summer.proposal and diagnostics.ratio_fault(tally, of, summer.proposal)]
    if len(faulty) != 1 or not diagnostics.surely_misses(tally, faulty[0]):
        return None
    estimator = anchored_on("q" if faulty == ["p"] else "p", summer.divergence)
    if estimator is None:
        return None
    mended = _Sums.of(replace(summer, estimator=estimator), pieces)
    mean, error = mended.tally.mean(TERM), mended.tally.error(TERM)
    if not -_CLEARLY_NEGATIVE * error <= mean < math.inf:
        return None
    name, in_words = ("k1", "k1") if estimator == "naive" else ("anchored", "the anchored estimator")
    return mended, name, doubts.of_remedy(summer, tally, faulty[0], pieces, in_words)


def _normalised(summer: Summer, pieces: list[Sequences]) -> tuple[Summer, list[Sequences]]:
    """With each density divided by its mass, as the draws show it, and a summer that allows for the noise in that."""
    used = [np.stack([piece.log_p, piece.log_q, piece.log_r])[:, piece.used()] for piece in pieces]
    log_p, log_q, log_r = np.hstack(used).astype(float)
    check_values(log_p, log_q, log_r, summer.proposal, np)
    of_p = log_mass(log_p - log_r, "log_p")
    of_q = log_mass(log_q - log_r, "log_q")

    def divided(step: float) -> list[Sequences]:
        # NumPy's own floats widen float32, in which a large constant would round the logs.
        shift_p, shift_q = np.float64(of_p - step), np.float64(of_q)
        return [piece._replace(log_p=piece.log_p - shift_p, log_q=piece.log_q - shift_q) for piece in pieces]

    # With a step, log p is no longer the proposal's.
    plain = replace(summer, proposal="r")
    slopes = mass_slopes(lambda step: plain.tally(divided(step)).mean(TERM))
    return replace(summer, mass_slopes=slopes), divided(0.0)


def _in_stretches(pieces: list[Sequences]) -> Sequences:
    """The one sequence that has tokens in use, with a row for each of its stretches."""
    (piece,) = (each for each in pieces if each.mask is None or each.mask.any())
    used = piece.used()
    sizes = stretch_sizes(int(used.sum()))
    filled = np.arange(sizes.max()) < sizes[:, None]

    def rows(logs: Floats) -> Floats:
        padded = np.zeros(filled.shape, logs.dtype)
        padded[filled] = logs[used]
        return padded

    return Sequences(rows(piece.log_p), rows(piece.log_q), rows(piece.log_r), filled)
