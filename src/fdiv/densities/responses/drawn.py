"""The drawn tokens' own log-probabilities, from responses."""

from collections.abc import Mapping
from typing import Any

from fdiv._core.notices import InputError
from fdiv.densities.responses.positions import Position, Token, is_entry, is_number, is_stand_in
from fdiv.densities.responses.sequences import sequences_of
from fdiv.densities.responses.servers import Positions, pieces_of


def drawn_logs(log_p: Any, log_q: Any) -> tuple[Any, Any]:
    """Responses become a list of numbers for each sequence. Anything else is returned as it is."""
    given = {"log_p": log_p, "log_q": log_q}
    tokens = {name: _tokens(sequences_of(each, name), name) for name, each in given.items() if _holds_responses(each)}
    if len(tokens) == 2:
        _check_same_text(*tokens.values())
    logs = given | {name: [[token.log for token in row] for row in rows] for name, rows in tokens.items()}
    return logs["log_p"], logs["log_q"]


def has_only_draws(sequences: list[Positions]) -> bool:
    positions = [each for sequence in sequences for each in sequence if each]
    return any(each.drawn for each in positions) and not any(each.logs for each in positions)


def _holds_responses(value: Any) -> bool:
    while isinstance(value, list | tuple) and value and not isinstance(value, Position):
        value = value[0]
    if isinstance(value, Position):
        return True
    if is_number(value) or hasattr(value, "shape"):
        return False
    return isinstance(value, Mapping) or is_entry(value) or pieces_of(value, "A response") is not None


def _tokens(sequences: list[Positions], name: str) -> list[list[Token]]:
    rows = [[(each and each.drawn) or Token(None, None, None) for each in sequence] for sequence in sequences]
    for sequence, row in enumerate(rows, start=1):
        for position, token in enumerate(row, start=1):
            opens_prompt = position == 1 and len(row) > 1  # and so has no log-probability
            if is_stand_in(token.log) if token.log is not None else not opens_prompt:
                fault = "no value" if token.log is None else f"the stand-in {token.log:g}"
                raise InputError(
                    f"{name} has {fault} for the drawn token at position {position:,} of sequence {sequence:,}. "
                    "For lists of top tokens, use fdiv.from_top_log_probs."
                )
    return rows


def _check_same_text(p: list[list[Token]], q: list[list[Token]]) -> None:
    for sequence, (row_p, row_q) in enumerate(zip(p, q, strict=False), start=1):
        for position, (a, b) in enumerate(zip(row_p, row_q, strict=False), start=1):
            if a.differs_from(b):
                raise InputError(
                    f"The two drew different tokens, first at position {position:,} of sequence {sequence:,}, and "
                    "both must score one text. If the server cannot score a given text, ask it for top_logprobs."
                )
