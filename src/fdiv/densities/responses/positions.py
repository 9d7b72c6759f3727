"""One position of a response: its top tokens, and the token that was drawn.

`place` names the part of the input that is being read, so that an error can say where it is.
"""

import json
import math
import re
from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any, NamedTuple

from fdiv._core.arrays import to_numpy
from fdiv._core.notices import InputError

# Each server's names for the fields of a token.
_TEXT = ("token", "text", "decoded_token")
_ID = ("id", "token_id", "tokenId")
_LOG = ("logprob", "log_probability", "logProbability")
_PROBABILITY = "prob"
TOP = ("top_logprobs", "top_probs")
# Part of a letter prints as nothing, as U+FFFD or as escaped bytes, which do not say what token it is.
_UNCLEAR = re.compile(r"\A\Z|\ufffd|\\x[89a-f][0-9a-f]")
# For a log-probability that they do not report, servers write −9999, −1e9 or the least float. No real token is as
# unlikely as this. Padded arrays hold −100.
_UNREPORTED_FROM = -999.0
_PADDING = -100.0


class Token(NamedTuple):
    id: Any
    text: str | None  # from its bytes, where the server gives them
    log: float | None
    printed: str | None = None  # the server's own text

    def differs_from(self, other: "Token") -> bool:
        """False if that cannot be told."""
        if self.id is not None and other.id is not None:
            return bool(self.id != other.id)
        own, others = ({text for text in (each.text, each.printed) if is_clear(text)} for each in (self, other))
        return bool(own and others) and own.isdisjoint(others)


class Position(NamedTuple):
    """The top tokens, as columns that may be empty. A column of names is None unless every token has one."""

    logs: Sequence[float]
    ids: Sequence[Any] | None = None
    texts: Sequence[str] | None = None
    drawn: Token | None = None
    may_be_merged: bool = False  # it was a mapping by text, which keeps only one of the tokens that print alike


def is_clear(text: str | None) -> bool:
    return text is not None and not _UNCLEAR.search(text)


def is_stand_in(log: float) -> bool:
    return log == _PADDING or -math.inf < log <= _UNREPORTED_FROM


def field(value: Any, *keys: str) -> Any:
    """The first of these that a JSON object, or a client library's, has a value for."""
    is_mapping = isinstance(value, dict | Mapping)
    for key in keys:
        found = value.get(key) if is_mapping else getattr(value, key, None)
        if found is not None:
            return found
    return None


def has_field(value: Any, *keys: str) -> bool:
    """Even one that is null."""
    return any(key in value if isinstance(value, dict | Mapping) else hasattr(value, key) for key in keys)


def is_number(value: Any) -> bool:
    return (isinstance(value, float | Real) and not isinstance(value, bool)) or getattr(value, "ndim", None) == 0


def is_entry(value: Any) -> bool:
    """Whether it is one token with its log-probability, as an object, a pair or SGLang's triple."""
    if isinstance(value, tuple | list) and not hasattr(value, "_fields"):
        return _is_pair(value) or _is_triple(value)
    name = field(value, *_TEXT, *_ID)
    return isinstance(name, str | int) and has_field(value, *_LOG, _PROBABILITY)


def _is_pair(value: Sequence[Any]) -> bool:
    return len(value) == 2 and (is_number(value[1]) or isinstance(value[0], str))


def _is_triple(value: Sequence[Any]) -> bool:
    return len(value) == 3 and isinstance(value[1], int) and isinstance(value[2], str | None)


def misshapen(place: str) -> InputError:
    return InputError(
        f"{place} needs a {{token: log-probability}} for each position, or a list of those for each sequence. "
        "If it is a response, it must be no error, and the request must ask for logprobs."
    )


def token_of(entry: Any, place: str, may_be_unscored: bool = False) -> Token:
    """From what `is_entry` accepts. A prompt's first token has no log-probability."""
    if isinstance(entry, tuple | list) and not has_field(entry, *_LOG):
        token = named(*entry) if len(entry) == 2 else Token(entry[1], entry[2], entry[0])
    else:
        token = _of_object(entry)
    if token.log is None and may_be_unscored:
        return token
    return Token(token.id, token.text, _checked_log(token, place), token.printed)


def named(name: Any, log: Any) -> Token:
    """A token that has only a text, or only a number."""
    if not isinstance(name, str | int) and hasattr(name, "item"):
        name = to_numpy(name).item()
    return Token(None, name, log) if isinstance(name, str) else Token(name, None, log)


def _of_object(entry: Any) -> Token:
    log = field(entry, *_LOG)
    if log is None and is_number(probability := field(entry, _PROBABILITY)):
        log = math.log(probability) if probability else -math.inf
    printed = field(entry, *_TEXT)
    if not isinstance(printed, str | None):
        return named(printed, log)
    # Parts of a letter all print alike, and their bytes tell them apart.
    raw = field(entry, "bytes")
    text = bytes(raw).decode(errors="surrogateescape") if raw else printed
    return Token(field(entry, *_ID), text, log, printed)


def _checked_log(token: Token, place: str) -> float:
    given: Any = token.log
    if is_number(given) and (log := float(given)) < math.inf:
        return log
    if not is_number(given) and not isinstance(given, str | bool | None):
        raise misshapen(place)
    shown = json.dumps(float(given) if is_number(given) else given)
    name = token.id if token.text is None else token.text
    raise InputError(f"{place} has {shown} for the token {name!r}, which needs a log-probability, as a number.")


def position_of(top: Any, place: str, drawn: Token | None = None) -> Position:
    """From a mapping of tokens, or a list of entries."""
    if not isinstance(top, dict | Mapping):
        return _of_tokens([token_of(entry, place) for entry in top or ()], drawn)
    if all(type(token) is str and type(log) is float and log < math.inf for token, log in top.items()):
        return Position(list(top.values()), None, list(top), drawn, may_be_merged=True)
    if isinstance(top.get("error"), str):
        raise misshapen(place)
    position = _of_tokens([_of_item(key, value, place) for key, value in top.items()], drawn)
    return position._replace(may_be_merged=position.ids is None)


def _of_item(key: Any, value: Any, place: str) -> Token:
    """vLLM's mappings are by number, which JSON turns to text, and their values hold the token's own text."""
    token = named(key, field(value, *_LOG) if has_field(value, *_LOG) else value)
    if has_field(value, "decoded_token") and str(key).isdecimal():
        token = Token(int(key), field(value, "decoded_token"), token.log)
    return token._replace(log=_checked_log(token, place))


def _of_tokens(tokens: list[Token], drawn: Token | None) -> Position:
    if not tokens:
        return Position((), (), (), drawn)
    ids, texts, logs, _ = zip(*tokens, strict=True)
    if drawn and drawn.log is None and drawn.id in ids:
        drawn = tokens[ids.index(drawn.id)] if drawn.id is not None else drawn
    if None in ids and None in texts:
        # Some are named one way and some the other.
        return Position(logs, [token.text if token.id is None else token.id for token in tokens], None, drawn)
    return Position(logs, None if None in ids else ids, None if None in texts else texts, drawn)
