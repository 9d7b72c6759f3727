"""Checks on arrays of log-probabilities, in any array library."""

import math
from typing import Any

from fdiv._core.arrays import Array, Floats, Namespace, surely
from fdiv._core.checks import check_choice
from fdiv._core.notices import InputError

# What OpenAI's API and vLLM write for a log-probability that they do not report.
UNREPORTED = -9999.0


def named_logs(log_p: Any, log_q: Any, sampled_from: Any) -> tuple[dict[str, Any], str]:
    """The arrays by their arguments' names, and the proposal: "p", "q", or "r" for a third that has its own array."""
    if isinstance(sampled_from, str):
        check_choice("sampled_from", sampled_from, ("p", "q"))
        return {"log_p": log_p, "log_q": log_q}, sampled_from
    return {"log_p": log_p, "log_q": log_q, "sampled_from": sampled_from}, "r"


def proposal_argument(proposal: str) -> str:
    """The name of the argument that holds log r."""
    return "sampled_from" if proposal == "r" else f"log_{proposal}"


def check_shapes(**named: Array) -> None:
    first_name = next(iter(named))
    first = tuple(named[first_name].shape)
    for name, array in named.items():
        shape = tuple(array.shape)
        if shape == first:
            continue
        shorter, longer = sorted((first, shape), key=len)
        if name == "mask":
            hint = "The mask needs one entry for each draw."
        elif longer[:-1] == shorter and longer[-1] > 1:
            hint = "One seems to hold the whole vocabulary: gather the drawn tokens, or give both to fdiv.exact."
        elif len(shape) == len(first) and shape[:-1] == first[:-1] and abs(shape[-1] - first[-1]) == 1:
            hint = "One seems not to have been shifted by a token."
        else:
            hint = "Each needs one value for each draw."
        raise InputError(f"{first_name} has shape {first} but {name} has shape {shape}. {hint}")


def check_values(log_p: Array, log_q: Array, log_r: Array, proposal: str, xp: Namespace) -> None:
    """Masked values must already be 0."""
    for name, values in (("log_p", log_p), ("log_q", log_q), ("sampled_from", log_r)):
        if surely(xp.any(xp.isnan(values) | (values == math.inf))):
            raise InputError(f"{name} holds NaN or +inf. If that is padding, leave it out with the mask.")
    if surely(xp.any(log_r == -math.inf)):
        source = proposal_argument(proposal)
        raise InputError(
            f"{source} is -inf for a draw that is said to come from it. Check where the draws came from, "
            "or leave padding out with the mask."
        )


def check_reported(log_p: Floats, log_q: Floats) -> None:
    for name, values in (("log_p", log_p), ("log_q", log_q)):
        if (values == UNREPORTED).any():
            raise InputError(
                f"{name} holds -9999, a server's stand-in for a log-probability that it does not report. Use "
                "fdiv.from_top_log_probs on the top tokens, or leave such draws out with the mask, which lowers KL."
            )


def looks_like_probabilities(values: Array, xp: Namespace) -> bool:
    """Whether all lie in [0, 1], and vary there. A uniform distribution's log density does not."""
    if math.prod(values.shape) == 0 or not surely(xp.all((values >= 0) & (values <= 1))):
        return False
    return surely(xp.any((values > 0) & (values < xp.max(values))))


def check_are_logs(log_p: Array, log_q: Array, xp: Namespace) -> None:
    within = [surely(xp.all((values >= 0) & (values <= 1)) & xp.any(values > 0)) for values in (log_p, log_q)]
    if all(within) and any(looks_like_probabilities(values, xp) for values in (log_p, log_q)):
        raise InputError(
            "log_p and log_q lie between 0 and 1, so they seem to be probabilities: take their logarithms. "
            "If they really are log densities, subtract 1 from all that you pass, which changes no result."
        )
