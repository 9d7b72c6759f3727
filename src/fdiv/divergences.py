"""The catalogue of divergences."""

from fdiv.theory.catalogue import alpha, get, names

__all__ = ["alpha", "get", "names"]
