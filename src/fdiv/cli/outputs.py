"""Options that name files to write, which are checked before the work starts."""

import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import click

from fdiv.cli.options import Decorator

_PAGE_SUFFIXES = (".html", ".htm")


def option(*flags: str, suffixes: tuple[str, ...] | None, **settings: Any) -> Decorator:
    def checked(_context: click.Context, _option: click.Parameter, path: Path | None) -> Path | None:
        if str(path) == "-":
            raise click.BadParameter("give a file's name. For standard output, use --json.")
        if path and not path.parent.is_dir():
            raise click.BadParameter(f"the folder {str(path.parent)!r} does not exist.")
        if path and suffixes and path.suffix.lower() not in ("", ".txt", *suffixes):
            raise click.BadParameter(f"fdiv does not write {path.suffix!r} here. Use {' or '.join(suffixes)}.")
        return path

    kind = click.Path(dir_okay=False, writable=True, path_type=Path)
    return click.option(*flags, type=kind, callback=checked, metavar="FILE", **settings)


report = option("--report", suffixes=_PAGE_SUFFIXES, help="Write the result as one HTML page.")


def check(outputs: dict[str, Path | None], sources: list[Path]) -> None:
    """No output, given by its flag, may overwrite an input or another output, or be read as data next time."""
    written = {flag: path for flag, path in outputs.items() if path}
    if len({path.resolve() for path in written.values()}) < len(written):
        raise click.UsageError(f"{' and '.join(written)} name the same file.")
    folders = [source.resolve() for source in sources if source.is_dir()]
    for flag, path in written.items():
        if path.is_file() and any(os.path.samestat(path.stat(), each) for each in _inputs(sources)):
            raise click.UsageError(f"{flag} names an input file, which would be overwritten. Choose another.")
        if not _is_page(path) and any(path.resolve().is_relative_to(folder) for folder in folders):
            raise click.UsageError(
                f"{flag} is inside the input folder, where it would be read as data. Choose another place."
            )


def _inputs(sources: list[Path]) -> Iterator[os.stat_result]:
    for source in sources:
        if str(source) == "-":
            # Standard input need not be a real file.
            with suppress(OSError, ValueError):
                yield os.fstat(sys.stdin.fileno())
        else:
            files = (path for path in source.rglob("*") if not _is_page(path)) if source.is_dir() else [source]
            yield from (path.stat() for path in files if path.exists())


def _is_page(path: Path) -> bool:
    return path.suffix.lower() in _PAGE_SUFFIXES
