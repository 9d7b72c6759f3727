"""Reads the top tokens at each position, in the shapes that model servers return them."""

import math
from collections.abc import Iterable, Mapping
from numbers import Real
from typing import Any, NamedTuple

from fdiv._core.arrays import to_numpy
from fdiv._core.notices import InputError

# OpenAI's stand-in for a log-probability that it does not report.
_UNREPORTED = -9999.0
# The fields that lead from a response down to its positions, and from each to its top tokens.
_WRAPPERS = ("prompt_logprobs", "choices", "outputs", "logprobs", "content", "top_logprobs")
# Deeper than any response. It stops an object that holds itself.
_MOST_DEPTH = 12


class Listing(NamedTuple):
    """One model's top tokens at one position."""

    logs: dict[Any, float]
    repeated: set[Any]  # different tokens that have the same text
    drawn: Any = None  # the token that came next, if the response says


def sequences_of(given: Any, name: str) -> list[list[Listing | None]]:
    """A position without a listing, such as a prompt's first, is None."""
    return _sequences(_nested(given, name, 0) or [], name) or [[]]


def _misshapen(name: str) -> InputError:
    return InputError(
        f"{name} needs a {{token: log-probability}} for each position, or a list of those for each sequence. "
        "If it is a response, it must be no error, and the request must ask for the top logprobs."
    )


def _field(value: Any, key: str) -> Any:
    return value.get(key) if isinstance(value, Mapping) else getattr(value, key, None)


def _is_number(value: Any) -> bool:
    return isinstance(value, Real) or getattr(value, "ndim", None) == 0


def _nested(value: Any, name: str, depth: int) -> Any:
    """A listing, or lists of them. `name` grows with the path, so that an error says where it is."""
    try:
        return value if value is None or isinstance(value, Listing) else _unwrapped(value, name, depth)
    except InputError:
        raise
    except (TypeError, ValueError, OverflowError):
        raise _misshapen(name) from None


def _unwrapped(value: Any, name: str, depth: int) -> Any:
    if depth > _MOST_DEPTH or isinstance(value, str | bytes) or _is_number(value):
        raise _misshapen(name)
    for key in _WRAPPERS:
        inner = _field(value, key)
        # A token may itself be called "content", and then holds a log-probability.
        if inner is not None and not _is_number(inner) and _field(inner, "logprob") is None:
            return _with_drawn(_nested(inner, name, depth + 1), value)
    if isinstance(value, Mapping):
        return _listing(((token, _logprob(each)) for token, each in value.items()), name)
    items = list(value)
    first = items[0] if items else None
    if _field(first, "token") is not None and _field(first, "logprob") is not None:
        if _field(first, "top_logprobs") is None:
            return _listing(((_token(each), _logprob(each)) for each in items), name)
        if not _field(first, "top_logprobs"):
            raise InputError(f"{name} lists only the drawn tokens. Ask the server for top_logprobs.")
    elif isinstance(first, tuple | list) and len(first) == 2 and _is_number(first[1]):
        return _listing(items, name)
    return [_nested(each, f"{name}[{index}]", depth + 1) for index, each in enumerate(items)]


def _with_drawn(found: Any, holder: Any) -> Any:
    """The listings, with the drawn tokens that the object around them records."""
    if isinstance(found, Listing):
        return found._replace(drawn=_field(holder, "token") or found.drawn)
    tokens = _field(holder, "tokens") or _field(holder, "token_ids") or ()
    if len(tokens) != len(found) or _field(holder, "prompt_logprobs"):
        return found
    return [
        each._replace(drawn=t) if isinstance(each, Listing) else each for each, t in zip(found, tokens, strict=True)
    ]


def _logprob(entry: Any) -> Any:
    return entry if isinstance(entry, float) or _is_number(entry) else _field(entry, "logprob")


def _token(entry: Any) -> Any:
    # Parts of a letter all print alike, and their bytes tell them apart.
    raw = _field(entry, "bytes")
    return bytes(raw).decode(errors="surrogateescape") if raw else _field(entry, "token")


def _listing(pairs: Iterable[tuple[Any, Any]], name: str) -> Listing:
    logs = {}
    repeated = set()
    for token, given in pairs:
        if not isinstance(token, str | int):
            token = to_numpy(token).item() if hasattr(token, "item") else token
        log = float(given)
        if math.isnan(log):
            raise InputError(f"{name} has NaN for the token {token!r}.")
        if token in logs:
            repeated.add(token)
        if log != _UNREPORTED:
            logs[token] = log
    return Listing(logs, repeated)


def _sequences(nested: Any, name: str) -> list[list[Listing | None]]:
    if isinstance(nested, Listing):
        return [[nested]]
    if any(isinstance(each, Listing) for each in nested):
        if any(isinstance(each, list) and each for each in nested):
            raise _misshapen(name)
        return [[each if isinstance(each, Listing) else None for each in nested]]
    sequences = []
    for each in nested:
        if each is not None:
            sequences += _sequences(each, name) or [[]]
    return sequences
