"""Refuses a job that cannot fit in memory, the machine's or a container's, before any of it is done."""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from fdiv._core.notices import InputError

# Under so many bytes, a job is not worth the look at free memory.
_SMALL = 2**26
_MEMBERSHIP = Path("/proc/self/cgroup")
_GROUPS = Path("/sys/fs/cgroup")


class _Layout(NamedTuple):
    """Where one version of Linux's control groups keeps its figures."""

    mount: str
    limit: str
    use: str
    droppable_cache: str  # a pattern for lines of memory.stat


# By the controller that the membership file names: none for version 2.
_LAYOUTS = {
    "": _Layout("", "memory.max", "memory.current", r"^(?:in)?active_file (\d+)"),
    "memory": _Layout("memory", "memory.limit_in_bytes", "memory.usage_in_bytes", r"^total_(?:in)?active_file (\d+)"),
}


class TooLarge(MemoryError, InputError):
    """A MemoryError, and also bad input."""


def check_matrix_fits(rows: int, columns: int, copies: float, way_round: str) -> None:
    """`copies` is the work's peak, in float64 matrices of this shape."""
    size = 8 * rows * columns
    check_fits(size * copies, f"A {rows:,} × {columns:,} matrix takes {size / 1e9:,.1f} GB. Working on it", way_round)


def check_fits(size: float, work: str, way_round: str) -> None:
    """`size` is in bytes."""
    if size <= _SMALL:
        return
    free = free_memory()
    if size > free:
        raise TooLarge(
            f"{work} needs {size / 1e9:,.1f} GB, but only {free / 1e9:,.1f} GB of memory is free. {way_round}"
        )


def free_memory() -> int:
    import psutil

    return max(0, min([psutil.virtual_memory().available, *_room_in_groups()]))


def _room_in_groups() -> Iterator[int]:
    """Under the limit of this process's control group, and of each one above it."""
    if not _MEMBERSHIP.exists():
        return
    for line in _MEMBERSHIP.read_text().splitlines():
        _, controllers, group = line.split(":", 2)
        own = Path(group.lstrip("/"))
        for controller in _LAYOUTS.keys() & controllers.split(","):
            layout = _LAYOUTS[controller]
            for level in (own, *own.parents):
                # A container sees only some of these folders, and a group with no limit says "max".
                with suppress(OSError, ValueError):
                    yield _room(_GROUPS / layout.mount / level, layout)


def _room(folder: Path, layout: _Layout) -> int:
    limit = int((folder / layout.limit).read_text())
    use = int((folder / layout.use).read_text())
    statistics = folder / "memory.stat"
    text = statistics.read_text() if statistics.exists() else ""
    cache = sum(int(size) for size in re.findall(layout.droppable_cache, text, re.MULTILINE))
    return limit - use + cache
