"""The catalogue of divergences."""

from fdiv.theory.catalogue import alpha, get, names, renyi

__all__ = ["alpha", "get", "names", "renyi"]
