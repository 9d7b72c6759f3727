"""Finds and names the files that stand for one set each."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from fdiv._core.checks import listing
from fdiv._core.notices import InputError
from fdiv.io.formats.commit_logs import committed


class Listing(NamedTuple):
    paths: dict[str, Path]
    suffixes: Sequence[str]  # those of the kind that was found
    notes: list[str]


def list_folder(folder: Path, *kinds: Sequence[str]) -> Listing:
    """The files of the commonest kind, in the folder and those under it. A kind is a list of suffixes."""
    visible = (path for path in folder.rglob("*") if not _is_hidden(path.relative_to(folder)))
    files = sorted(path for path in visible if not path.is_dir())
    live = committed(folder, files)
    found = [[path for path in live if _suffix(path, suffixes) and not _is_never_data(path)] for suffixes in kinds]
    paths, suffixes = max(zip(found, kinds, strict=True), key=lambda kind: len(kind[0]))
    if not paths:
        raise InputError(f"{folder} holds no file that ends in {', '.join(s for kind in kinds for s in kind)}.")
    # Beside a folder's own files, those under it are more likely old copies or results than further sets.
    paths = [path for path in paths if path.parent == folder] or paths
    rest = sorted(path.relative_to(folder).as_posix() for path in set(files) - set(paths))
    notes = [f"left out {listing(rest, 3)}"] if rest else []
    names = [path.relative_to(folder).as_posix() for path in paths]
    return Listing(named(paths, names, suffixes), suffixes, notes)


def named(paths: Sequence[Path], names: Sequence[str], suffixes: Sequence[str]) -> dict[str, Path]:
    """The files by their names, without the suffixes if the names stay distinct."""
    stems = [name[: len(name) - len(_suffix(path, suffixes))] for name, path in zip(names, paths, strict=True)]
    return dict(zip(stems if len(set(stems)) == len(stems) else names, paths, strict=True))


def _is_never_data(path: Path) -> bool:
    """A notice, or the lock that Excel keeps beside an open workbook."""
    return path.name.lower() in ("readme.txt", "license.txt", "licence.txt") or path.name.startswith("~$")


def _is_hidden(path: Path) -> bool:
    return any(part.startswith(".") for part in path.parts)


def _suffix(path: Path, suffixes: Sequence[str]) -> str:
    return next((suffix for suffix in suffixes if path.name.lower().endswith(suffix)), "")
