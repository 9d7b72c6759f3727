"""What can still be compared of a column whose own values cannot be, because they name or date the rows.

An aspect maps a column's typed values to codes or numbers that mean the same in any table. None gives away a value.
"""

import re
import string
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Protocol

import numpy as np

from fdiv._core.arrays import Floats, Integers
from fdiv.tables.values.hashing import hash_fractions

DAY = 86_400.0
YEAR = 365.2425 * DAY
# Censuses lie ten years apart, so a jump of decades is more than that.
_ERA_GAP = 15 * YEAR
# Layouts are told apart only if so few cover nearly all of a table, as with invoice numbers but not with prose.
_MOST_LAYOUTS, _COVERED = 4, 0.9
# So many of a column's values show how it is written.
_GLANCE = 2000
_LETTERS = {
    "capitals": string.ascii_uppercase,
    "lower case": string.ascii_lowercase,
    "digits": string.digits,
    "spaces": " ",
    "signs": string.punctuation,
    "other characters": "".join(map(chr, range(256))),
}
# A bit for each byte, by the first kind that it is of; and the name of each sum of such bits.
_KIND_BITS = bytes(next(2**bit for bit, kind in enumerate(_LETTERS.values()) if chr(b) in kind) for b in range(256))
_KINDS = [", ".join(name for bit, name in enumerate(_LETTERS) if bits >> bit & 1) for bits in range(2 ** len(_LETTERS))]
_SHAPE = bytes.maketrans((string.ascii_letters + string.digits).encode(), b"a" * 26 + b"A" * 26 + b"9" * 10)
_RUNS = {"a": r"[\p{Ll}\p{Lo}]+", "A": r"\p{Lu}+", "9": r"\p{N}+"}
_LAST_NUMBER = r"[0-9]+([^0-9]*)$"


class Aspect(Protocol):
    @property
    def name(self) -> str | None:
        """What it measures, if a sentence on its values would not say."""

    @property
    def labels(self) -> Sequence[str]:
        """What its codes stand for. An aspect that is a number has none."""

    def of(self, values: Floats, words: Sequence[str]) -> Floats:
        """`values` are numbers, or positions in `words`. Missing stays missing."""


@dataclass(frozen=True)
class Gaps:
    name: ClassVar[None] = None
    labels: ClassVar[Sequence[str]] = ("any value",)

    def of(self, values: Floats, words: Sequence[str]) -> Floats:
        return _where_present(values, 0)


@dataclass(frozen=True)
class Collapse:
    """Whether a row holds a value that fills far more of one table than any value does of the other."""

    overused: frozenset[str | float]
    name: ClassVar[None] = None
    labels: ClassVar[Sequence[str]] = ("any other value", "a much repeated value")

    def of(self, values: Floats, words: Sequence[str]) -> Floats:
        if words:
            return _by_word(values, _places(words, list(map(str, self.overused))) < len(self.overused))
        return _where_present(values, np.isin(values, list(self.overused)))


@dataclass(frozen=True, eq=False)
class Era:
    """Which stretch of years a date is in, where decades with no date part them."""

    borders: Floats
    labels: Sequence[str]
    name: ClassVar[None] = None

    @classmethod
    def of_dates(cls, seconds: Floats) -> "Era":
        days = np.unique(np.floor(seconds[np.isfinite(seconds)] / DAY)) * DAY
        jumps = np.flatnonzero(np.diff(days) > _ERA_GAP)
        years = [f"dates from {1970 + first // YEAR:.0f}" for first in days[:1].tolist() + days[jumps + 1].tolist()]
        return cls(days[jumps] / 2 + days[jumps + 1] / 2, years)

    def of(self, values: Floats, words: Sequence[str]) -> Floats:
        return _where_present(values, self.borders.searchsorted(values))


@dataclass(frozen=True)
class TimeOfDay:
    name: ClassVar[None] = None
    labels: ClassVar[Sequence[str]] = ("a bare date", "with a time of day")

    def of(self, values: Floats, words: Sequence[str]) -> Floats:
        return _where_present(values, values % DAY != 0)


@dataclass(frozen=True)
class Length:
    is_counter: bool  # its last number has no leading zeros, and so grows longer by itself
    name: ClassVar[str] = "length"
    labels: ClassVar[Sequence[str]] = ()

    def of(self, values: Floats, words: Sequence[str]) -> Floats:
        import pyarrow as pa
        import pyarrow.compute as pc

        if not self.is_counter:
            return _by_word(values, pc.utf8_length(pa.array(words, pa.large_string())).to_numpy())
        places, shapes = _shapes(words)
        lengths = pc.utf8_length(pc.replace_substring_regex(shapes, _LAST_NUMBER, r"9\1"))
        return _by_word(values, lengths.to_numpy()[places])


@dataclass(frozen=True)
class Pattern:
    """How a text is laid out, such as A-9 for INV-000123; or, if layouts vary too much, what kinds of letter it has."""

    is_layout: bool
    labels: Sequence[str]
    name: ClassVar[str] = "pattern"

    def of(self, values: Floats, words: Sequence[str]) -> Floats:
        places, patterns = _patterns(words, self.is_layout)
        return _by_word(values, np.minimum(_places(patterns, self.labels), len(self.labels) - 1)[places])


@dataclass(frozen=True, eq=False)
class Pseudonyms:
    """Each value's place among them all, for a column that identifies people and is compared all the same."""

    known: np.ndarray  # in increasing order
    labels: Sequence[str]
    name: ClassVar[str] = "values hidden"

    def of(self, values: Floats, words: Sequence[str]) -> Floats:
        if not words:
            return _where_present(values, self.known.searchsorted(values))
        return _by_word(values, _places(words, self.known))


@dataclass(frozen=True)
class Buckets:
    """Which of some buckets a value's hash falls in. That needs no list of the values, and is the same in any table."""

    count: int
    name: ClassVar[str] = "values hidden"

    @property
    def labels(self) -> Sequence[str]:
        return [f"#{number + 1}" for number in range(self.count)]

    def of(self, values: Floats, words: Sequence[str]) -> Floats:
        return (hash_fractions(values, words) * self.count // 1).astype(np.float32)


def aspects_of_text(samples: Sequence[Floats], words: Sequence[str]) -> Iterator[Aspect]:
    """Those that suit a column of text with these codes in each sample."""
    glances = [some_words(codes, words) for codes in samples]
    tallies = [_tally(glance, is_layout=True) for glance in glances]
    is_layout = any(_is_regular(tally) for tally in tallies)
    if not is_layout:
        tallies = [_tally(glance, is_layout=False) for glance in glances]
    common = {label for tally in tallies for label, _ in tally.most_common(2 * _MOST_LAYOUTS)}
    yield Pattern(is_layout, [*sorted(common), "any other"])

    numbers = (re.search(_LAST_NUMBER, word) for glance in glances for word in glance)
    yield Length(is_counter=not any(re.match("0[0-9]", number[0]) for number in numbers if number))


def some_words(codes: Floats, words: Sequence[str]) -> list[str]:
    """Those of rows that are spread evenly over the column."""
    some = codes[:: 1 + len(codes) // _GLANCE]
    return [words[int(code)] for code in some[~np.isnan(some)].tolist()]


def _is_regular(layouts: Counter[str]) -> bool:
    return sum(times for _, times in layouts.most_common(_MOST_LAYOUTS)) > _COVERED * layouts.total()


def _tally(words: Sequence[str], is_layout: bool) -> Counter[str]:
    places, patterns = _patterns(words, is_layout)
    return Counter(np.array(list(patterns), object)[places].tolist())


def _patterns(words: Sequence[str], is_layout: bool) -> tuple[Integers, Sequence[str]]:
    """Each word's place among some patterns, and those."""
    import pyarrow as pa
    import pyarrow.compute as pc

    from fdiv.tables.values.words import Words, letters_of

    if is_layout:
        places, shapes = _shapes(words)
        # Unicode's classes take milliseconds to compile, at every call.
        is_ascii = pc.all(pc.string_is_ascii(shapes)).as_py()
        for sign, run in _RUNS.items():
            shapes = pc.replace_substring_regex(shapes, f"{sign}+" if is_ascii else run, sign)
        return places, Words(shapes)
    letters, starts = letters_of(pa.array(words, pa.large_string()))
    # The last byte is there for an empty word to start at.
    bits = np.frombuffer(letters.tobytes().translate(_KIND_BITS) + b"\0", np.uint8)
    return np.bitwise_or.reduceat(bits, starts[:-1]) * (np.diff(starts) > 0), _KINDS


def _shapes(words: Sequence[str]) -> tuple[Integers, Any]:
    """Each word's place among their shapes, such as AAA-999 for INV-012, and those. Ids are many, but have few."""
    import pyarrow as pa

    from fdiv.tables.values.words import from_letters, letters_of

    letters, starts = letters_of(pa.array(words, pa.large_string()))
    encoded = from_letters(letters.tobytes().translate(_SHAPE), starts).dictionary_encode()
    return encoded.indices.to_numpy(), encoded.dictionary


def _places(words: Sequence[str], known: Sequence[str] | np.ndarray) -> Integers:
    """Of each word among the known ones, or after the last."""
    import pyarrow as pa
    import pyarrow.compute as pc

    return pc.index_in(*(pa.array(each, pa.large_string()) for each in (words, known))).fill_null(len(known)).to_numpy()


def _by_word(codes: Floats, of_words: Sequence[float] | np.ndarray) -> Floats:
    lookup = np.append(np.asarray(of_words, np.float32), np.float32(np.nan))
    return lookup[np.fmax(codes, -1).astype(np.intp)]


def _where_present(values: Floats, codes: np.ndarray | int) -> Floats:
    return np.where(np.isnan(values), np.nan, codes).astype(np.float32)
