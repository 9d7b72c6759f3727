"""What of each column a profile counts: its values, or aspects that give none of them away."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from fdiv._core.arrays import Floats
from fdiv.profiles.layout.numerals import hashed_as
from fdiv.tables.bookkeeping.shapes import spread_out
from fdiv.tables.meaning.column.aspects import YEAR, Aspect, Buckets, Era, Gaps, TimeOfDay, aspects_of_text, some_words
from fdiv.tables.meaning.column.field import Field
from fdiv.tables.meaning.column.identifiers import is_whole, present
from fdiv.tables.meaning.column.names import Hint, hint, words_in

# A bucket of hashes holds so many different values on average, so that it says little of any one. There are at most so
# many, which is about as many as a number has bins.
_VALUES_A_BUCKET, MOST_BUCKETS = 5, 128
# Ids that never repeat fill so many buckets evenly, until they collapse to a few values.
_BUCKETS_OF_IDS = 16
# Under a name that says nothing, values are taken for ids if there are so many, with so many digits and no space.
_MANY_CODES, _CODE_DIGITS = 20, 4
# Text is taken for people's names if it has so many values, and this share are written as a name of up to so many
# parts is. Hiding the names of places too costs only the wording of a change.
_FEWEST_NAMES, _MOSTLY, _MOST_NAME_PARTS = 8, 0.8, 4
# A whole number of seven digits is no amount that many rows share, unless it is round.
_LONG_NUMBER, _ROUND_AMOUNT = 10**6, 100
# An era reaches so many years past the table's dates, as `Era` has it between two tables.
_ERA_YEARS = 15
# Long whole numbers are counted from a multiple of this, which is nobody's value.
_ROUND_ORIGIN = 10**9


def without_values(field: Field) -> Field:
    """Its meaning, less anything that it has from the rows."""
    spellings = {} if field.kind == "text" else field.spellings
    origin = field.origin - field.origin % _ROUND_ORIGIN
    return replace(field, words=(), spellings=spellings, near_ties=None, origin=origin, left_out=None)


def by_aspect(field: Field, aspect: Aspect, left_out: str | None = None) -> Field:
    # A hash is of the whole number, whatever a table counts it from.
    return replace(without_values(hashed_as(field)), origin=0, since=None).by_aspect(aspect, left_out)


def aspects_of(field: Field, values: Floats) -> Iterator[Aspect]:
    """Those that are watched of a column whose values are not, the plainest first."""
    yield Gaps()
    if field.kind == "date" and not field.is_duration:
        yield era_around(values)
        yield TimeOfDay()
        return
    yield from shapes_of(field, values)
    known = present(values)
    if is_whole(known) and len(np.unique(known)) == len(known) > _VALUES_A_BUCKET * _BUCKETS_OF_IDS:
        yield Buckets(_BUCKETS_OF_IDS)


def shapes_of(field: Field, values: Floats) -> Iterator[Aspect]:
    """How a text is written. Numerals may come as numbers next time, and then have no shape."""
    if hashed_as(field).kind == "text":
        yield from aspects_of_text([values], field.words)


def era_around(seconds: Floats) -> Era:
    """Three stretches: the decades of these dates, and all before and after."""
    first, last = 1970 + np.quantile(spread_out(seconds), [0.1, 0.9]) // YEAR + [-_ERA_YEARS, _ERA_YEARS]
    labels = [f"dates before {first:.0f}", f"dates from {first:.0f}", f"dates from {last:.0f}"]
    return Era((np.array([first, last]) - 1970) * YEAR, labels)


def buckets_for(distinct: int) -> Buckets:
    return Buckets(int(np.clip(distinct // _VALUES_A_BUCKET, 2, MOST_BUCKETS)))


def may_identify(field: Field, values: Floats) -> bool:
    """Whether a column that is compared might still hold ids, which a saved profile must not."""
    suggested = hint(field.name)
    if field.kind == "date" or suggested in (Hint.ATTRIBUTE, Hint.TIME, Hint.BIRTH) or not is_whole(values):
        return False
    distinct = len(np.unique(present(values)))
    if suggested is Hint.ID:
        return distinct >= _VALUES_A_BUCKET
    if field.kind == "text" and distinct >= _FEWEST_NAMES and _are_names(field, some_words(values, field.words)):
        return True
    if distinct < _MANY_CODES:
        return False
    if field.kind == "text":
        return bool(np.mean([_is_code(word) for word in some_words(values, field.words)]) > 0.5)
    return suggested is Hint.UNIT and float(np.median(np.abs(present(values)))) + field.origin > 999


def without_long_codes(numbers: Floats, origin: int) -> Floats:
    """Long whole numbers that repeat, such as those of cards, name something. A few may be stand-ins for missing."""
    is_long = (np.abs(numbers + origin) >= _LONG_NUMBER) & (numbers % 1 == 0) & (numbers % _ROUND_AMOUNT != 0)
    return numbers[~is_long] if is_long.sum() >= _VALUES_A_BUCKET else numbers


def _are_names(field: Field, words: list[str]) -> bool:
    return words_in(field.name) == ("name",) or bool(np.mean([_is_name(word) for word in words]) > _MOSTLY)


def _is_name(text: str) -> bool:
    """As in Anna Smith, J. O'Neil or SMITH, ANNA."""
    parts = text.split()
    has_capitals = parts and parts[0][0].isupper() and parts[-1][0].isupper()
    return 2 <= len(parts) <= _MOST_NAME_PARTS and bool(has_capitals) and not any(map(str.isdigit, text))


def _is_code(word: str) -> bool:
    return " " not in word and sum(map(str.isdigit, word)) >= _CODE_DIGITS
