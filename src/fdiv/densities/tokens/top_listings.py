"""Names the top tokens of two models alike, and marks those whose name may stand for another token."""

import math
from collections import Counter
from typing import Any, NamedTuple

from fdiv._core.notices import InputError
from fdiv.densities.responses.positions import Position, is_clear, is_stand_in

# The number of top tokens that was asked for is taken to be known if this share of so many mappings have it, or more.
_USUAL_SHARE = 0.8
_ENOUGH_MAPPINGS = 5


class Listing(NamedTuple):
    """One model's top tokens at one position."""

    logs: dict[Any, float]
    doubtful: set[Any]  # names that several tokens may share, so that they cannot be matched


def listings_of(p: list[Position], q: list[Position]) -> tuple[list[Listing], list[Listing]]:
    """By their ids if both give them, since only those are sure to differ, and else by their texts."""
    by_id = all(each.ids is not None for each in p + q)
    if not by_id and any(each.texts is None for each in p + q):
        raise InputError("One of p and q names its tokens by text and the other by number. Use the same for both.")
    return _listings(p, by_id), _listings(q, by_id)


def _listings(positions: list[Position], by_id: bool) -> list[Listing]:
    usual = _usual_length(positions)
    unclear = set() if by_id else {text for each in positions for text in each.texts or ()}
    unclear = {text for text in unclear if not is_clear(text)}
    listings = []
    for position in positions:
        names = (position.ids if by_id else position.texts) or ()
        logs = {name: log for name, log in zip(names, position.logs, strict=True) if not is_stand_in(log)}
        doubtful = unclear.intersection(names)
        if len(set(names)) < len(names):
            doubtful |= {name for name, times in Counter(names).items() if times > 1}
        if position.may_be_merged and len(names) < usual and not doubtful:
            doubtful = _may_have_overwritten(logs)
        listings.append(Listing(logs, doubtful))
    return listings


def _usual_length(positions: list[Position]) -> int:
    """Of the mappings by text; 0 if they have none. The drawn token may add one to it."""
    lengths = Counter(len(each.logs) for each in positions if each.may_be_merged)
    if lengths.total() < _ENOUGH_MAPPINGS:
        return 0
    ((usual, times),) = lengths.most_common(1)
    return usual if times + lengths[usual + 1] >= _USUAL_SHARE * lengths.total() else 0


def _may_have_overwritten(logs: dict[Any, float]) -> set[Any]:
    """In a mapping that is short, some token took the place of a likelier one, whose mass is now unlisted."""
    masses = {name: math.exp(min(log, 0.0)) for name, log in logs.items()}
    unlisted = 1 - sum(masses.values())
    return {name for name, mass in masses.items() if mass <= unlisted}
