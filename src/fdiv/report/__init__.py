"""Results as sentences and pages."""

from fdiv._core.spelling import Speller, spelling

__all__ = ["Speller", "spelling"]
