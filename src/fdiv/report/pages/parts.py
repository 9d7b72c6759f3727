"""What a result says, in the parts that a terminal, a notebook or a page lays out."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

# A page lists at most so many columns or sets, so that a browser opens it at once.
MOST_LISTED = 5000


class Paragraph(NamedTuple):
    """Some sentences of a `Report`: the `headlines`, which deserve emphasis, and then the `details`.

    Examples:
        >>> import fdiv
        >>> paragraph = fdiv.report.compare_samples([["a"] * 40, ["b"] * 40]).sections[0]
        >>> paragraph.headlines[0]
        'x and y differ by more than chance (p ≤ 0.001).'
    """

    headlines: Sequence[str] = ()
    details: Sequence[str] = ()


class Listing(NamedTuple):
    """A table of a `Report`, with a `note` to go under it.

    `numeric` has the positions of its columns of numbers. A page hides a `folded` one until it is opened.

    Examples:
        >>> import fdiv
        >>> listing = fdiv.report.compare_samples([["a"] * 40, ["b"] * 40]).sections[2]
        >>> listing.title
        'What changed'
    """

    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    numeric: Sequence[int] = ()
    folded: bool = False
    note: str = ""


class Picture(NamedTuple):
    title: str
    caption: str
    draw: Callable[[Any], object]  # on Matplotlib axes


class Page(NamedTuple):
    """The parts are in the order in which they are shown."""

    title: str
    finding: str
    details: Sequence[str]
    warnings: Sequence[str]
    leading: Sequence[Listing]
    pictures: Sequence[Picture]
    listings: Sequence[Listing]
    inputs: Sequence[str]
    settings: Mapping[str, str]
    verdicts: Sequence[tuple[str, bool]] = ()  # each gate's, and whether it failed; shown under the finding
