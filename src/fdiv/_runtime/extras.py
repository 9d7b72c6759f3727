"""Imports what an optional extra provides, or says how to install it."""

from importlib import import_module
from types import ModuleType


class MissingExtra(ImportError):
    """The command line reports this as it does bad input."""


def require(module: str, extra: str, purpose: str) -> ModuleType:
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise MissingExtra(
            f"{purpose} needs {error.name or module}, from the {extra} extra. In a clone of fdiv, run: "
            f'pip install ".[{extra}]". From a git URL: pip install "fdiv[{extra}] @ git+URL".'
        ) from None
