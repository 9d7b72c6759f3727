"""The catalogue of divergences."""

from fdiv.theory.catalogue import alpha, get, js, names, renyi

__all__ = ["alpha", "get", "js", "names", "renyi"]
