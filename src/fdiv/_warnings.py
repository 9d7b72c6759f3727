"""The warning raised where a result has no `warnings` of its own to carry a doubt."""

import warnings
from collections.abc import Iterable


class FdivWarning(UserWarning):
    """A result is doubtful. The message says why, and what to do."""


def emit(sentences: Iterable[str]) -> None:
    """Warn from a public function, pointing at the line that called it."""
    for sentence in sentences:
        warnings.warn(sentence, FdivWarning, stacklevel=3)
