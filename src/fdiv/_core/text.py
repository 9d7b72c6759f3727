"""Users' text as it is matched and shown, and wording that the terminal, the plots and the reports share."""

import unicodedata
from collections.abc import Sequence
from typing import Any

SECONDS_A_DAY = 86_400


def normalize_name(text: str) -> str:
    """The form in which names are matched: without regard to letter case, Unicode variants or runs of spaces."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def printable(text: str) -> str:
    r"""Users' text with its control codes spelt out, so that it is safe to show in a terminal.

    Examples:
        >>> import fdiv
        >>> print(fdiv.report.printable("two\nlines"))
        two\nlines
    """
    return "".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in text)


def count(number: int, noun: str, plural: str | None = None) -> str:
    return f"1 {noun}" if number == 1 else f"{number:,} {plural or noun + 's'}"


def span(numbers: Sequence[int]) -> str:
    """Such as "40", or "7 to 29"."""
    low, high = min(numbers), max(numbers)
    return f"{low:,}" if low == high else f"{low:,} to {high:,}"


def percent(share: float) -> str:
    """To two digits, and never rounded to 0% or 100%."""
    if share == 0:
        return "0%"
    if share < 1e-6:
        # Two digits would be written with an exponent.
        return f"{100 * share:.6f}%"
    for digits in range(2, 9):
        text = f"{100 * share:.{digits}g}"
        if float(text) < 100:
            return f"{text}%"
    return f"{100 * share:.3g}%"


def first_few(items: Sequence[str], most: int) -> str:
    shown = ", ".join(items[:most])
    return f"{shown} and {len(items) - most:,} more" if len(items) > most else shown


def shortened(text: str, most: int) -> str:
    """Names that share a start often differ at the end, so the cut is in the middle."""
    if len(text) <= most:
        return text
    head = most // 2
    tail = most - head - 1
    return f"{text[:head]}…{text[-tail:]}"


def estimate_sentence(fields: dict[str, Any], relation: str = "=") -> str:
    low, high = fields["interval"]
    value = f"{fields['value']:.4g} {fields['unit'] or ''}".strip()
    return f"{fields['divergence']} {relation} {value} (95% interval {low:.3g} to {high:.3g})"


def columns_in_words(names: Sequence[str], kinds: Sequence[str]) -> str:
    """Such as "3 numeric, 1 text columns (text: island)"."""
    by_kind: dict[str, list[str]] = {}
    for name, kind in zip(names, kinds, strict=True):
        by_kind.setdefault(kind, []).append(shortened(name, 30))
    total = ", ".join(f"{len(own):,} {kind}" for kind, own in by_kind.items())
    total += " columns" if len(names) > 1 else " column"
    listed = "; ".join(f"{kind}: {first_few(own, 4)}" for kind, own in by_kind.items() if kind != "numeric")
    return f"{total} ({listed})" if listed else total


def named(column: object) -> str:
    """A column, in a sentence."""
    return f"‘{shortened(column, 60)}’" if isinstance(column, str) else f"column {column}"


def duration_unit(seconds: float) -> tuple[str, int]:
    """The unit in which so long a time is easily read, and its seconds."""
    for unit, length in (("days", SECONDS_A_DAY), ("h", 3600), ("min", 60)):
        if abs(seconds) >= 2 * length:
            return unit, length
    return "s", 1
