"""Finds the sequences in whatever is given: positions, responses, chunks of streams, or lists of any of them."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

from fdiv._core.notices import InputError
from fdiv.densities.responses.positions import (
    TOP,
    Position,
    field,
    has_field,
    is_entry,
    is_number,
    misshapen,
    position_of,
)
from fdiv.densities.responses.servers import Piece, Positions, of_rows, part, pieces_of

# Deeper than any response. It stops a list that holds itself.
_MOST_DEPTH = 12
# Rounding cannot explain listed probabilities that pass 1 by more than this.
MOST_EXCESS = 0.02


@dataclass
class _Response:
    pieces: list[Piece]


def sequences_of(given: Any, name: str, places: Sequence[str] | None = None) -> list[Positions]:
    """A position that holds nothing is None. For errors, `places` names each item of a list, such as by its line."""
    found = _read(given, name, 0) if places is None else _read_list(list(given), places, 0)
    return _sequences(_finished(found, name) or [], name) or [[]]


def _read(value: Any, place: str, depth: int) -> Any:
    """A position, a response, or lists of positions."""
    if value is None or isinstance(value, Position):
        return value
    if depth > _MOST_DEPTH or isinstance(value, str | bytes) or is_number(value):
        raise misshapen(place)
    try:
        return _read_container(value, place, depth)
    except InputError:
        raise
    except (TypeError, ValueError, OverflowError, LookupError):
        raise misshapen(place) from None


def _read_container(value: Any, place: str, depth: int) -> Any:
    is_mapping = isinstance(value, Mapping)
    if is_mapping and all(type(each) is float for each in value.values()):
        return position_of(value, place)
    if not isinstance(value, list | tuple):
        if is_entry(value):
            return of_rows([value], place)[0]
        if (pieces := pieces_of(value, place)) is not None:
            return _Response(pieces)
        if (top := part(value, *TOP)) is not None:
            return position_of(top, place)
        if (content := part(value, "content")) is not None:
            return _read(content, place, depth + 1)
    if is_mapping:
        return position_of(value, place)
    items = list(value)
    if items and is_entry(items[0]) and not has_field(items[0], *TOP):
        top = position_of(items, place)
        return of_rows(items, place) if _are_draws(top) and field(items[0], "logprob") is not None else top
    return _read_list(items, [f"{place}[{index}]" for index in range(len(items))], depth)


def _read_list(items: list[Any], places: Sequence[str], depth: int) -> Any:
    found = [_read(item, own, depth + 1) for item, own in zip(items, places, strict=True)]
    if found and all(isinstance(each, _Response) for each in found):
        return _Response(_joined(list(chain.from_iterable(each.pieces for each in found))))
    return [_finished(each, own) for each, own in zip(found, places, strict=True)]


def _are_draws(top: Position) -> bool:
    """Drawn tokens that have been taken out of their response show by adding up to more than one position can."""
    return max(top.logs) <= 0 and sum(map(math.exp, top.logs)) > 1 + MOST_EXCESS


def _finished(found: Any, place: str) -> Any:
    if not isinstance(found, _Response):
        return found
    sequences = [piece.positions for piece in _joined(found.pieces)]
    if not any(sequences):
        raise misshapen(place)
    return sequences


def _joined(pieces: list[Piece]) -> list[Piece]:
    """One whole piece for each sequence, in the order of the responses and then of their choices."""
    last_end = {(piece.response, piece.choice): at for at, piece in enumerate(pieces) if piece.ends}
    first_chunk: dict[Any, int] = {}
    unfinished: dict[tuple[Any, int], Positions] = {}
    found = []
    for at, piece in enumerate(pieces):
        key = piece.response, piece.choice
        ends = last_end.get(key, at) <= at if piece.ends is None else piece.ends
        if key not in unfinished:
            if not piece.positions and (not ends or piece.response in first_chunk):
                continue  # a chunk with only a role, or with the usage
            is_streamed = not ends and piece.response is not None
            order = first_chunk.setdefault(piece.response, at) if is_streamed else first_chunk.get(piece.response, at)
            unfinished[key] = []
            found.append(((order, piece.choice), unfinished[key]))
        if piece.is_cumulative:
            unfinished[key].clear()
        unfinished[key] += piece.positions
        if ends:
            del unfinished[key]
    return [Piece(positions) for _, positions in sorted(found, key=lambda each: each[0])]


def _sequences(nested: Any, name: str) -> list[Positions]:
    if isinstance(nested, Position):
        return [[nested]]
    if any(isinstance(each, Position) for each in nested):
        if any(isinstance(each, list) and each for each in nested):
            raise misshapen(name)
        return [[each if isinstance(each, Position) else None for each in nested]]
    sequences = []
    for each in nested:
        if each is not None:
            sequences += _sequences(each, name) or [[]]
    return sequences
