"""Doubts and refusals."""

import warnings
from collections.abc import Iterable, Sequence
from typing import Any


class InputError(ValueError):
    """The data or an argument cannot be used. The message names the cause and the remedy.

    Examples:
        >>> import fdiv
        >>> try:
        ...     fdiv.exact([1, 3], [4, 4])
        ... except fdiv.InputError as error:
        ...     print("masses" in str(error))
        True
    """


class Notice(str):
    """A sentence on why a result is doubtful, and what to do. The wording may change between releases.

    Attributes:
        code: What kind of doubt it is, such as "little-overlap". Codes never change; the manual lists them.

    Examples:
        >>> import fdiv
        >>> rows = [0.1, 0.5, 0.7, 1.2, 1.9, 2.4]
        >>> [notice.code for notice in fdiv.two_sample_test(rows, rows).warnings]
        ['same-rows']
    """

    code: str

    def __new__(cls, code: str, message: str) -> "Notice":
        notice = super().__new__(cls, message)
        notice.code = code
        return notice

    def __getnewargs__(self) -> tuple[str, str]:  # type: ignore[override]
        return self.code, str(self)


class FdivWarning(UserWarning):
    """Raised where a result has no `warnings` of its own. Its argument is a `Notice`.

    Examples:
        >>> import warnings, fdiv
        >>> with warnings.catch_warnings(record=True) as caught:
        ...     warnings.simplefilter("always")
        ...     curve = fdiv.risk_curve([1, 2, 4], [1, 2, 4])
        >>> caught[0].message.code
        'same-rows'
    """

    @property
    def code(self) -> str | None:
        """The code of its notice."""
        return getattr(self.args[0], "code", None) if self.args else None


def emit(notices: Iterable[Notice], depth: int = 1) -> None:
    """Warn from `depth` calls inside the public interface, pointing at the user's line."""
    for notice in notices:
        warnings.warn(FdivWarning(notice), stacklevel=2 + depth)


def one_of_each_kind(notices: Sequence[Notice]) -> list[Notice]:
    first: dict[str, Notice] = {}
    for notice in notices:
        first.setdefault(notice.code, notice)
    return list(first.values())


def notice_fields(notices: Iterable[Notice]) -> dict[str, Any]:
    """The keys under which JSON holds them."""
    notices = list(notices)
    return {"warnings": notices, "notices": [{"code": each.code, "message": str(each)} for each in notices]}
