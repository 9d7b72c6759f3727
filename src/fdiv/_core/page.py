"""What a result says, in the parts that a terminal, a notebook or a report lays out."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple


class Picture(NamedTuple):
    title: str
    caption: str
    draw: Callable[[Any], object]  # on Matplotlib axes


class Listing(NamedTuple):
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    numeric: Sequence[int] = ()
    folded: bool = False


class Page(NamedTuple):
    title: str
    finding: str
    details: Sequence[str]
    warnings: Sequence[str]
    pictures: Sequence[Picture]
    listings: Sequence[Listing]
    inputs: Sequence[str]
    settings: dict[str, str]
    leading: Sequence[Listing] = ()  # these come before the pictures
