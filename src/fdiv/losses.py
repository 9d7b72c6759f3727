"""The catalogue of losses."""

from fdiv.theory.loss import cost_weighted, get, names

__all__ = ["cost_weighted", "get", "names"]
