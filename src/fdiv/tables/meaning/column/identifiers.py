"""Recognises a column that names or numbers the rows, so that its values would tell any two samples apart."""

from collections.abc import Sequence

import numpy as np

from fdiv._core.arrays import Floats
from fdiv.tables.meaning.column.field import Field
from fdiv.tables.meaning.column.names import Hint, hint, words_in

IDENTIFIER = "names the rows"
# Text names the rows if this share of it is distinct, in at least so many rows.
_DISTINCT, _FEWEST_WORDS = 0.9, 20
_FEWEST_NUMBERS = 8
# Where so many repeats are expected, chance gives none three times in 10,000.
_EXPECTED_REPEATS = 8
# Numbers that repeat or have fractions mostly show it in their first rows.
_GLANCE = 256


def is_identifier(field: Field, parts: Sequence[Floats]) -> bool:
    """`parts` are its values in each of some tables, which may list the same people."""
    if field.kind == "text":
        return _names_rows(parts)
    return field.kind == "numeric" and _numbers_rows(parts, field.name)


def present(values: Floats) -> Floats:
    return values[np.isfinite(values)]


def is_whole(values: Floats) -> bool:
    """Missing values aside."""
    return not any((np.abs(part - np.round(part)) > 0).any() for part in (present(values[:_GLANCE]), present(values)))


def _names_rows(parts: Sequence[Floats]) -> bool:
    codes = [present(part).astype(np.intp) for part in parts]
    rows = sum(map(len, codes))
    distinct = sum(np.count_nonzero(np.bincount(part)) for part in codes)
    return bool(rows >= _FEWEST_WORDS and distinct >= _DISTINCT * rows)


def _numbers_rows(parts: Sequence[Floats], name: str | int) -> bool:
    """Whole numbers that never repeat, though chance would have made some, or whose name says what they are."""
    expected_repeats = 0.0
    for part in parts:
        if not np.diff(np.sort(present(part[:_GLANCE]))).all() or not is_whole(part):
            return False
        steps = np.diff(np.sort(numbers := present(part)))
        if len(numbers) < _FEWEST_NUMBERS or not steps.all():
            return False
        expected_repeats += len(numbers) / 2 / float(steps.mean())
    is_named = hint(name) in (Hint.ID, Hint.PERSON) or words_in(name)[-1:] in (("id",), ("index",), ("row",))
    return expected_repeats > _EXPECTED_REPEATS or is_named
