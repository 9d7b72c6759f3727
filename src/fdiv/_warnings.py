"""The warning raised where a result has no `warnings` of its own to carry a doubt."""

import warnings
from collections.abc import Iterable


class FdivWarning(UserWarning):
    """A result is doubtful. The message says why, and what to do."""


def emit(sentences: Iterable[str], depth: int = 1) -> None:
    """Warn from `depth` calls inside the public interface, pointing at the user's line."""
    for sentence in sentences:
        warnings.warn(sentence, FdivWarning, stacklevel=2 + depth)
