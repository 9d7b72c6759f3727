"""Columns whose contents need care: an embedding's dead dimensions, free text, and values that identify people."""

import re
from collections import defaultdict
from collections.abc import Collection

import numpy as np

from fdiv._core.checks import listing
from fdiv._core.notices import Notice
from fdiv.tables.bookkeeping.draft import Draft
from fdiv.tables.meaning.column.aspects import Pseudonyms, some_words
from fdiv.tables.meaning.column.identifiers import present
from fdiv.tables.meaning.column.names import Hint, hint, is_personal
from fdiv.tables.values.table import Column

DEAD = "is a dead dimension"
# So many columns that differ only in their number are one vector, and so share a unit.
_FEWEST_COORDINATES = 8
# Beside a typical coordinate, less than the first is below float64's precision. If the vectors have one length they
# were normalised, mostly in float32, where less than the second is.
_VANISHING, _VANISHING_IN_NORMALISED = 1e-16, 2e-6
# float32 holds nothing smaller, so a column below this has a unit of its own.
_SMALLEST_FLOAT32 = 1e-45
_GLANCE = 1000
# Text is prose if its values have so many words on average, and most are distinct.
_PROSE_WORDS = 4
# Under a name such as "student", fewer values than this are categories.
_FEWEST_PEOPLE = 8
_ADDRESS = re.compile(r"[^@\s]+@[^@\s]+\.\w+")


def set_aside_dead_dimensions(draft: Draft) -> None:
    """Rounding noise follows the other coordinates, and once it is standardised it looks like a finding."""
    vectors = defaultdict(list)
    for index in draft.undecided:
        if draft.fields[index].kind == "numeric":
            vectors[re.sub(r"\d+", "0", str(draft.fields[index].name))].append(index)
    for members in (each for each in vectors.values() if len(each) >= _FEWEST_COORDINATES):
        rows = [sample.matrix(slice(None, None, 1 + len(sample) // _GLANCE), members) for sample in draft.samples]
        sizes = np.nan_to_num(np.abs(np.vstack(rows)), posinf=0)
        peaks = sizes.max(axis=0)
        typical = float(np.median(peaks))
        suspects = np.flatnonzero((peaks > _SMALLEST_FLOAT32) & (peaks < _VANISHING_IN_NORMALISED * typical))
        if not suspects.size:
            continue
        lengths = np.hypot.reduce(sizes, axis=1)
        is_normalised = np.ptp(np.quantile(lengths, [0.05, 0.95])) < 0.01 * np.median(lengths)
        limit = typical * (_VANISHING_IN_NORMALISED if is_normalised else _VANISHING)
        for index in (members[place] for place in suspects.tolist()):
            if not any((np.abs(own) >= limit).any() for own in draft.values(index)):
                draft.set_aside(index, DEAD)


def free_text_notices(draft: Draft) -> list[Notice]:
    prose = [
        field.name
        for index, field in enumerate(draft.fields)
        if field.kind == "text"
        and field.is_listed
        and any(_is_prose(some_words(own, field.words)) for own in draft.values(index))
    ]
    sentence = (
        f"Column {listing(prose)} is free text. To compare what it says, embed it: see 'Free text' in the manual."
    )
    return [Notice("free-text", sentence)] if prose else []


def hide_people(draft: Draft, shown: Collection[int]) -> None:
    """A column that identifies people and is still compared gets pseudonyms, so that no sentence can name one."""
    for index in draft.compared:
        field = draft.fields[index]
        if index in shown or field.aspect or field.kind == "date":
            continue
        has_addresses = field.kind == "text" and any(map(_ADDRESS.search, field.words[:: 1 + len(field.words) // 50]))
        if not (has_addresses or is_personal(field.name)):
            continue
        values = draft.values(index)
        levels = np.unique(np.concatenate([present(own) for own in values]))
        if has_addresses or len(levels) >= (_FEWEST_PEOPLE if field.words else 3 * _FEWEST_PEOPLE):
            labels = [f"#{number + 1}" for number in range(len(field.words))]
            aspect = Pseudonyms(np.array(field.words, object) if field.words else levels, labels)
            draft.redefine(index, field.by_aspect(aspect), [aspect.of(own, field.words) for own in values])


def is_private(name: str | int, column: Column) -> bool:
    """Whether its name or its values suggest that a value could point to one person or one row."""
    if is_personal(name) or hint(name) is Hint.BIRTH or column.origin or column.low_bits is not None:
        return True
    if column.kind != "text":
        return False
    texts = some_words(column.values, column.words)
    return any(map(_ADDRESS.search, texts)) or 2 * len(column.words) > len(present(column.values))


def _is_prose(texts: list[str]) -> bool:
    spaces = sum(text.count(" ") for text in texts)
    return len(texts) >= 10 and spaces >= (_PROSE_WORDS - 1) * len(texts) and 2 * len(set(texts)) > len(texts)
