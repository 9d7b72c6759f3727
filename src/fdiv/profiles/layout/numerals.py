"""Codes such as 00417 are text where the user has said so, and numbers in a file that is read with no such word.

A profile outlives the command that made it, so it takes them either way.
"""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fdiv.tables.meaning.column.field import Field, value_of
from fdiv.tables.values.table import Column

# So many words show whether a column's are numerals.
_GLANCE = 1000
# It stands for a word that is no numeral, and which no code is likely to be.
_NO_NUMERAL = -1.5


def are_numerals(words: Sequence[str]) -> bool:
    return len(words) > 0 and not any(math.isnan(value_of(word)) for word in words[:_GLANCE])


def hashed_as(field: Field) -> Field:
    """The meaning under which a column's values are hashed."""
    is_coded = field.declared and are_numerals(field.words)
    return replace(field, kind="numeric", words=(), spellings={}) if is_coded else field


def as_field_reads(field: Field, column: Column) -> Column:
    """A text as numbers, if the field holds numbers and only the user's word made it a text."""
    if (
        not (field.kind == "numeric" or field.encoding)
        or column.kind != "text"
        or not (column.declared or field.declared)
    ):
        return column
    numbers = np.nan_to_num(np.array([value_of(word) for word in column.words], float), nan=_NO_NUMERAL)
    return Column(column.name, np.append(numbers, np.nan)[np.nan_to_num(column.values, nan=-1).astype(np.intp)])
