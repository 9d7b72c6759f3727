"""Text columns: codes that all samples share, and the indicators made from them."""

from collections.abc import Mapping, Sequence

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
            raise ValueError(
                f"Column {label!r} holds numbers in {sample.name} but text, such as {listing(words, 3)}, elsewhere. "
                "Give it one type."
            )
        lookup = np.array([*(codes[word] for word in sample.categories.get(index, ())), np.nan])
        parts.append(lookup[np.nan_to_num(values, nan=-1).astype(int)])
    return parts


def spelling_notes(samples: Sequence[Sample], labels: Mapping[int, str | int]) -> list[str]:
    """Oslo and OSLO may be one value or two. Only the user knows, and it matters if a sample lacks one of them."""
    examples = {}
    for index, label in labels.items():
        vocabularies = [set(sample.categories.get(index, ())) for sample in samples]
        spellings: dict[str, set[str]] = {}
        for word in sorted(set().union(*vocabularies)):
            spellings.setdefault(fold(word).rstrip("."), set()).add(word)
        for words in spellings.values():
            if len(words) > 1 and any(0 < len(words & known) < len(words) for known in vocabularies):
                examples[label] = sorted(words)
                break
    if not examples:
        return []
    first, second, *_ = next(iter(examples.values()))
    return [
        f"Column {listing(examples)} has values that differ only in spelling, such as {first[:40]!r} and "
        f"{second[:40]!r}. They count as different values; if they mean the same, spell them one way."
    ]


def indicators(codes: Floats, first_fitted: int) -> Floats:
    """One for each category of the fitted rows, and a last one for all the others if there are any."""
    known, inverse = np.unique(codes, return_inverse=True)
    counts = np.bincount(inverse[first_fitted:], minlength=len(known))
    ranks = np.argsort(np.argsort(-counts, kind="stable")).clip(max=MOST_CATEGORIES)
    seen = int(np.count_nonzero(counts))
    known_ones = ranks[inverse, None] == np.arange(1 if seen == 2 else min(seen, MOST_CATEGORIES + 1))
    unseen = [counts[inverse] == 0] if seen < min(len(known), MOST_CATEGORIES + 1) else []
    return np.column_stack([known_ones, *unseen]).astype(float)
