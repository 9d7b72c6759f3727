"""Users' text as it is matched and shown, and wording that the terminal, the plots and the reports share."""

import unicodedata
from collections.abc import Sequence


def fold(text: str) -> str:
    """What names are matched by."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def printable(text: str) -> str:
    """Users' text with its control codes spelt out."""
    return "".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in text)


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def first_few(items: Sequence[str], most: int) -> str:
    return ", ".join(items[:most]) + (f" and {len(items) - most:,} more" if len(items) > most else "")


def shortened(text: str, most: int) -> str:
    """Names that share a start often differ at the end, so the cut is in the middle."""
    return text if len(text) <= most else f"{text[: most // 2]}…{text[-((most - 1) // 2) :]}"
