"""Text columns: codes that all samples share, and the indicators made from them."""

from collections.abc import Mapping, Sequence
from difflib import SequenceMatcher
from itertools import product

import numpy as np

from fdiv._arrays import Floats
from fdiv._columns import Sample
from fdiv._inputs import listing
from fdiv._text import fold

# A text column's rarer values share one indicator.
MOST_CATEGORIES = 60


def shared_codes(samples: Sequence[Sample], index: int, label: str | int) -> list[Floats]:
    """Codes that mean the same in every sample, in alphabetical order so that they ignore the rows' order."""
    words = sorted({word for sample in samples for word in sample.categories.get(index, ())})
    codes = {word: code for code, word in enumerate(words)}
    parts: list[Floats] = []
    for sample in samples:
        values = sample.values[:, index]
        if index not in sample.categories and not np.isnan(values).all():
            other = next(each.name for each in samples if index in each.categories)
            raise ValueError(
                f"Column {label!r} holds numbers in {sample.name} but text, such as {listing(words, 3)}, in {other}. "
                "Give it one type."
            )
        lookup = np.array([*(codes[word] for word in sample.categories.get(index, ())), np.nan])
        parts.append(lookup[np.nan_to_num(values, nan=-1).astype(int)])
    return parts


def spelling_notes(samples: Sequence[Sample], labels: Mapping[int, str | int]) -> list[str]:
    """Oslo and OSLO may be one value or two, and only the user knows."""
    pairs = {label: _respelt(samples, index) or _replaced(samples, index) for index, label in labels.items()}
    if not (found := {label: pair for label, pair in pairs.items() if pair}):
        return []
    first, second, *_ = next(iter(found.values()))
    return [
        f"Column {listing(found)} has values that may differ only in spelling or encoding, such as {first[:40]!r} and "
        f"{second[:40]!r}. They count as different values; if they mean the same, write them one way."
    ]


def _respelt(samples: Sequence[Sample], index: int) -> list[str]:
    """Spellings of one word, of which some sample has only a part."""
    vocabularies = [set(sample.categories.get(index, ())) for sample in samples]
    spellings: dict[str, set[str]] = {}
    for word in sorted(set().union(*vocabularies)):
        spellings.setdefault(fold(word).rstrip("."), set()).add(word)
    varied = (words for words in spellings.values() if len(words) > 1)
    return next((sorted(words) for words in varied if any(0 < len(words & v) < len(words) for v in vocabularies)), [])


def _replaced(samples: Sequence[Sample], index: int) -> list[str]:
    """Common values that look alike, one from each of two samples, which the other sample never has."""
    if len(samples) != 2:
        return []
    pairs = product(_private_words(samples[0], samples[1], index), _private_words(samples[1], samples[0], index))
    return next(([*pair] for pair in pairs if _look_alike(*pair)), [])


def _private_words(own: Sample, other: Sample, index: int) -> list[str]:
    codes, shared = own.values[:, index], set(other.categories.get(index, ()))
    counts = np.bincount(codes[~np.isnan(codes)].astype(int))
    common = (own.categories[index][int(code)] for code in np.flatnonzero(counts >= max(8, 0.02 * len(codes))))
    return [word for word in common if word not in shared]


def _look_alike(first: str, second: str) -> bool:
    # In the wrong encoding, no letter beyond ASCII stays as it was.
    return not (first.isascii() or second.isascii()) or SequenceMatcher(None, first[:40], second[:40]).ratio() > 0.7


def indicators(codes: Floats, first_fitted: int) -> Floats:
    """One for each category of the fitted rows, and a last one for all the others if there are any."""
    known, inverse = np.unique(codes, return_inverse=True)
    counts = np.bincount(inverse[first_fitted:], minlength=len(known))
    ranks = np.argsort(np.argsort(-counts, kind="stable")).clip(max=MOST_CATEGORIES)
    seen = int(np.count_nonzero(counts))
    known_ones = ranks[inverse, None] == np.arange(1 if seen == 2 else min(seen, MOST_CATEGORIES + 1))
    unseen = [counts[inverse] == 0] if seen < min(len(known), MOST_CATEGORIES + 1) else []
    return np.column_stack([known_ones, *unseen]).astype(float)
