"""Refuses a job that cannot fit in memory, the machine's or a container's, before any of it is done."""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from fdiv._core.notices import InputError

_SMALL = 2**26
_MEMBERSHIP, _GROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
# For each version of Linux's control groups: the folder, the limit, the use, and the file cache that can be dropped.
_VERSIONS = {
    "": ("", "memory.max", "memory.current", r"^(?:in)?active_file (\d+)"),
    "memory": ("memory", "memory.limit_in_bytes", "memory.usage_in_bytes", r"^total_(?:in)?active_file (\d+)"),
}


class TooLarge(MemoryError, InputError):
    """A MemoryError, and also bad input."""


def check_matrix_fits(rows: int, columns: int, copies: float, way_round: str) -> None:
    """`copies` is the work's peak, in float64 matrices of this shape."""
    size = 8 * rows * columns
    check_fits(size * copies, f"A {rows:,} × {columns:,} matrix takes {size / 1e9:,.1f} GB. Working on it", way_round)


def check_fits(size: float, work: str, way_round: str) -> None:
    """`size` is in bytes."""
    if size > _SMALL and size > (free := free_memory()):
        raise TooLarge(
            f"{work} needs {size / 1e9:,.1f} GB, but only {free / 1e9:,.1f} GB of memory is free. {way_round}"
        )


def free_memory() -> int:
    import psutil

    return max(0, min([psutil.virtual_memory().available, *_room_in_groups()]))


def _room_in_groups() -> Iterator[int]:
    """Under the limit of this process's control group, and of each one above it."""
    for line in _MEMBERSHIP.read_text().splitlines() if _MEMBERSHIP.exists() else ():
        _, controllers, group = line.split(":", 2)
        for mount, limit, use, cache in filter(None, map(_VERSIONS.get, controllers.split(","))):
            own = Path(group.lstrip("/"))
            for folder in (_GROUPS / mount / level for level in (own, *own.parents)):
                # A container sees only some of these folders, and a group with no limit says "max".
                with suppress(OSError, ValueError):
                    room = int((folder / limit).read_text()) - int((folder / use).read_text())
                    stat = (folder / "memory.stat").read_text() if (folder / "memory.stat").exists() else ""
                    yield room + sum(map(int, re.findall(cache, stat, re.MULTILINE)))
