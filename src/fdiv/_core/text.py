"""Users' text as it is matched and shown, and wording that the terminal, the plots and the reports share."""

import unicodedata
from collections import Counter
from collections.abc import Sequence
from typing import Any


def normalize_name(text: str) -> str:
    """The form in which names are matched: without regard to letter case, Unicode variants or runs of spaces."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def printable(text: str) -> str:
    """Users' text with its control codes spelt out."""
    return "".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in text)


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def percent(share: float) -> str:
    """To two digits, and never rounded to 0% or 100%."""
    digits = next((n for n in range(2, 9) if float(f"{100 * share:.{n}g}") < 100), 3)
    return f"{100 * share:.{digits}g}%" if share >= 1e-6 else f"{100 * share:.6f}%" if share else "0%"


def first_few(items: Sequence[str], most: int) -> str:
    return ", ".join(items[:most]) + (f" and {len(items) - most:,} more" if len(items) > most else "")


def shortened(text: str, most: int) -> str:
    """Names that share a start often differ at the end, so the cut is in the middle."""
    return text if len(text) <= most else f"{text[: most // 2]}…{text[-((most - 1) // 2) :]}"


def estimate_sentence(fields: dict[str, Any], relation: str = "=") -> str:
    low, high = fields["interval"]
    value = f"{fields['value']:.4g} {fields['unit'] or ''}".strip()
    return f"{fields['divergence']} {relation} {value} (95% interval {low:.3g} to {high:.3g})"


def columns_in_words(names: Sequence[str], kinds: Sequence[str]) -> str:
    """Such as "3 numeric, 1 text columns (text: island)"."""
    counts = Counter(kinds)
    total = ", ".join(f"{n:,} {kind}" for kind, n in counts.items()) + " column" + "s" * (len(names) > 1)
    named = {kind: [shortened(n, 30) for n, k in zip(names, kinds, strict=True) if k == kind] for kind in counts}
    listed = "; ".join(f"{kind}: {first_few(each, 4)}" for kind, each in named.items() if kind != "numeric")
    return f"{total} ({listed})" if listed else total


def named(column: object) -> str:
    """A column, in a sentence."""
    return f"‘{shortened(column, 60)}’" if isinstance(column, str) else f"column {column}"


def duration_unit(seconds: float) -> tuple[str, int]:
    """The unit in which so long a time is easily read, and its seconds."""
    units = {"days": 86_400, "h": 3600, "min": 60}
    return next(((unit, length) for unit, length in units.items() if abs(seconds) >= 2 * length), ("s", 1))
