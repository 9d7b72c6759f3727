"""Public names that load on first use, so that each user pays only for their part."""

from collections.abc import Mapping
from importlib import import_module


def load(package: str, homes: Mapping[str, str], name: str) -> object:
    """For a package's `__getattr__`. `homes` gives each name's module, under `fdiv`."""
    if name not in homes:
        raise AttributeError(f"module {package!r} has no attribute {name!r}")
    return getattr(import_module(f"fdiv.{homes[name]}"), name)
