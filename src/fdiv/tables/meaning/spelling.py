"""Points out categories that may be one value spelt two ways. Only the user knows whether Oslo is OSLO."""

import re
from collections.abc import Sequence
from difflib import SequenceMatcher
from itertools import product

import numpy as np

from fdiv._core.arrays import Integers
from fdiv._core.checks import listing
from fdiv._core.notices import Notice
from fdiv._core.text import normalize_name
from fdiv.tables.meaning.sample import Sample
from fdiv.tables.meaning.schema import Schema

# A value that one sample lacks is common in the other from so many rows, and this share of them.
_COMMON_ROWS, _COMMON_SHARE = 8, 0.02
# Two words look alike if this share of their first so many letters match.
_ALIKE, _LETTERS = 0.7, 40


def spelling_notices(schema: Schema, samples: Sequence[Sample]) -> list[Notice]:
    found = {}
    for index in schema.used:
        if (field := schema.fields[index]).kind == "text":
            parts = [sample.columns[index] for sample in samples]
            codes = [part[~np.isnan(part)].astype(np.intp) for part in parts]
            if pair := _respelt(field.words, codes) or _replaced(field.words, codes):
                found[field.name] = pair
    if not found:
        return []
    first, second, *_ = next(iter(found.values()))
    sentence = (
        f"Column {listing(found)} has values that may differ only in spelling or encoding, such as "
        f"{first[:_LETTERS]!r} and {second[:_LETTERS]!r}. They count as different values; if they mean the same, write "
        "them one way."
    )
    return [Notice("spelling", sentence)]


def _respelt(words: Sequence[str], codes: list[Integers]) -> list[str]:
    """Spellings of one word, of which some sample has only a part."""
    spellings: dict[str, set[int]] = {}
    for code, word in enumerate(words):
        spellings.setdefault(normalize_name(word).rstrip("."), set()).add(code)
    varied = [each for each in spellings.values() if len(each) > 1]
    held = [set(np.unique(part).tolist()) for part in codes] if varied else []
    uneven = (each for each in varied if any(0 < len(each & own) < len(each) for own in held))
    return [words[code] for code in sorted(next(uneven, ()))]


def _replaced(words: Sequence[str], codes: list[Integers]) -> list[str]:
    """Common values that look alike, one from each of two samples, which the other sample never has."""
    if len(codes) != 2:
        return []
    counts = [np.bincount(part, minlength=len(words)) for part in codes]
    private = (
        np.flatnonzero((own >= max(_COMMON_ROWS, _COMMON_SHARE * own.sum())) & (other == 0)).tolist()
        for own, other in (counts, counts[::-1])
    )
    pairs = ([words[first], words[second]] for first, second in product(*private))
    return next((pair for pair in pairs if _look_alike(*pair)), [])


def _look_alike(first: str, second: str) -> bool:
    if re.search("[0-9]", first + second) and first.isascii() and second.isascii():
        # In a code, such as E13 or SKU-A1, every letter and digit counts.
        return re.findall("[a-z]|[0-9]+", normalize_name(first)) == re.findall("[a-z]|[0-9]+", normalize_name(second))
    if re.findall("[0-9]+", first) != re.findall("[0-9]+", second):
        return False
    # In the wrong encoding, no letter beyond ASCII stays as it was.
    if not (first.isascii() or second.isascii()):
        return True
    return SequenceMatcher(None, first[:_LETTERS], second[:_LETTERS]).ratio() > _ALIKE
