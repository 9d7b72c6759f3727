"""Advice names the library's own keyword arguments. A front end may spell them its own way."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

# Only the readers of files take these. Whoever holds a frame changes the frame instead.
_READING_KEYWORDS = frozenset({"columns", "ignore", "categories", "decimal", "mask"})


class Speller:
    """How errors and notices name what the caller can change. This one writes Python; subclass it for a front end.

    Examples:
        >>> from fdiv.report import Speller
        >>> Speller().option("nan_policy", "omit")
        "nan_policy='omit'"
    """

    def option(self, keyword: str, value: object = None) -> str:
        """A keyword with a value. None gives the keyword alone, and `...` stands for a value of the user's choice."""
        if value is None:
            return keyword
        return f"{keyword}=" if value is ... else f"{keyword}={value!r}"

    def can_pass(self, keyword: str, value: object = None) -> bool:
        """Whether the caller could follow advice to pass it."""
        return keyword not in _READING_KEYWORDS

    def function(self, name: str) -> str:
        """One of the library's functions or classes."""
        return f"fdiv.{name}"

    def row(self, index: int) -> str:
        """Where a row is, from its index."""
        return f"at row index {index}"


_PYTHON = Speller()
_speller = ContextVar("speller", default=_PYTHON)


@contextmanager
def spelling(speller: Speller) -> Iterator[None]:
    """Word the errors and notices that arise inside this block with `speller`.

    Examples:
        >>> import fdiv
        >>> from fdiv.report import Speller, spelling
        >>> class Form(Speller):
        ...     def option(self, keyword, value=None):
        ...         return f"the {keyword} menu"
        >>> with spelling(Form()):
        ...     try:
        ...         fdiv.estimate([1, 2, 3], [2, 3, 4], "js", method="knn")
        ...     except fdiv.InputError as error:
        ...         print(error)
        The knn method estimates only kl, reverse-kl and jeffreys, not js. Try the method menu.
    """
    token = _speller.set(speller)
    try:
        yield
    finally:
        _speller.reset(token)


def option(keyword: str, value: object = None) -> str:
    return _speller.get().option(keyword, value)


def can_pass(keyword: str, value: object = None) -> bool:
    return _speller.get().can_pass(keyword, value)


def function(name: str) -> str:
    return _speller.get().function(name)


def place(row: int) -> str:
    return _speller.get().row(row)
