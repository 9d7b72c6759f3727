"""Imports what an optional extra provides, or says how to install it."""

from importlib import import_module
from types import ModuleType


class MissingExtra(ImportError):
    """The `ImportError` for a package of an optional extra. The message says how to install it.

    Examples:
        >>> import fdiv
        >>> issubclass(fdiv.MissingExtra, ImportError)
        True
    """


def require(module: str, extra: str, purpose: str) -> ModuleType:
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise MissingExtra(
            f"{purpose} needs {error.name or module}, from the {extra} extra. In a clone of fdiv, run: "
            f'pip install ".[{extra}]". From a git URL: pip install "fdiv[{extra}] @ git+URL".'
        ) from None
