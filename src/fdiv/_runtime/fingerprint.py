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
    digests, waiting = {}, [module]
    while waiting:
        if (name := waiting.pop()) not in digests:
            digests[name], imported = _read(name)
            waiting += imported
    return hashlib.sha256(repr(sorted(digests.items())).encode()).hexdigest()


@cache
def _read(module: str) -> tuple[str, list[str]]:
    base = _ROOT.joinpath(*module.split("."))
    source = (base / "__init__.py" if base.is_dir() else base.with_suffix(".py")).read_bytes().replace(b"\r", b"")
    imported = []
    for parent, names, whole in _IMPORT.findall(source):
        imported.append(name := (parent or whole).decode())
        if (folder := _ROOT.joinpath(*name.split("."))).is_dir():
            members = re.findall(r"\w+", names.decode())
            imported += [f"{name}.{m}" for m in members if (folder / f"{m}.py").exists() or (folder / m).is_dir()]
    return hashlib.sha256(source).hexdigest(), imported
