"""Tells one state of fdiv's source from another, which its version number does not."""

import hashlib
import re
from functools import cache
from pathlib import Path

_ROOT = Path(__file__).parent.parent.parent
# Parsing every file would add to each start. Imports within fdiv are absolute, which ruff holds.
_IMPORT = re.compile(rb"^ *(?:from (fdiv[\w.]*) import (\([^)]*|.*)|import (fdiv[\w.]*))", re.MULTILINE)


def fingerprint(module: str) -> str:
    """A digest of a module's source, and of all that it imports from fdiv, however indirectly."""
    digests = {}
    waiting = [module]
    while waiting:
        name = waiting.pop()
        if name not in digests:
            digests[name], imported = _read(name)
            waiting += imported
    return hashlib.sha256(repr(sorted(digests.items())).encode()).hexdigest()


@cache
def _read(module: str) -> tuple[str, list[str]]:
    """The digest of a module's own source, and the modules that it imports."""
    base = _ROOT.joinpath(*module.split("."))
    path = base / "__init__.py" if base.is_dir() else base.with_suffix(".py")
    source = path.read_bytes().replace(b"\r", b"")
    imported = []
    for parent, names, whole in _IMPORT.findall(source):
        name = (parent or whole).decode()
        imported.append(name)
        # What is imported from a package may be a module too.
        folder = _ROOT.joinpath(*name.split("."))
        if folder.is_dir():
            for member in re.findall(r"\w+", names.decode()):
                if (folder / f"{member}.py").exists() or (folder / member).is_dir():
                    imported.append(f"{name}.{member}")
    return hashlib.sha256(source).hexdigest(), imported
