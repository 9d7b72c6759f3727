"""The file: a ZIP archive of JSON, NumPy arrays and, if rows were kept, Parquet."""

import io
import json
import zipfile
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from fdiv._core.notices import InputError
from fdiv._runtime.memory import check_fits
from fdiv._runtime.output import replacing
from fdiv.io.contents import PROFILE_ENTRY, is_profile
from fdiv.io.options import unreadable
from fdiv.profiles.census import PAIR_SIDE, Census
from fdiv.profiles.layout.layout import Layout
from fdiv.profiles.layout.parting import Parting
from fdiv.profiles.part_counts import PartCounts
from fdiv.profiles.stored.description import described, layout_from
from fdiv.profiles.stored.hiding import without_single_rows

VERSION = 1
# Parts are joined until a column takes no more than this, which the counts of some billions of rows can call for.
MOST_BYTES_A_COLUMN = 50_000
_OF_PARTS, _OF_ALL = ("keys", "rows", "by_part"), ("in_all", "pairs", "sums", "missing")
_WHOLE = ("keys", "rows", "missing")
# It starts the names of the arrays of a layout's other parts.
_OTHER = "if_no_groups_"
_KEPT = "kept.parquet"


class Contents(NamedTuple):
    layout: Layout
    census: Census
    kinds: Mapping[str, str | None]
    kept: Any
    stored_types: Mapping[str, str] = {}


def is_archive(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return is_profile(file.read(100))


def write(path: Path, contents: Contents) -> None:
    contents = contents._replace(census=without_single_rows(contents.census, contents.layout))
    most = MOST_BYTES_A_COLUMN * len(contents.layout.kinds)
    while len(data := packed(contents._replace(kept=None))) > most and len(contents.census.keys) > 2:
        census = contents.census.doubled(1)
        other = census.if_no_groups and census.if_no_groups.doubled(1)
        contents = contents._replace(census=replace(census, if_no_groups=other))
    with replacing(path) as draft:
        draft.write_bytes(data if contents.kept is None else packed(contents))


def read(path: Path) -> Contents:
    path.stat()
    if not is_archive(path):
        raise InputError(f"{path} is not a profile that fdiv saved. To make one of a table, use fdiv's profile.")
    return unpacked(path, str(path))


def unpacked(file: Path | io.BytesIO, path: str) -> Contents:
    """`path` is for messages."""
    with unreadable(path, "a profile"), zipfile.ZipFile(file) as archive:
        # Counts are widened to eight bytes as they are read.
        check_fits(8 * sum(each.file_size for each in archive.infolist()), f"Reading {path}", "It may be damaged.")
        header = json.loads(archive.read(PROFILE_ENTRY))
        if header["version"] != VERSION:
            raise InputError(
                f"{path} is a profile of version {header['version']!r}, and this fdiv reads {VERSION}. Upgrade fdiv."
            )
        layout = layout_from(header["layout"])
        census = _census(layout, header["census"], lambda name: np.load(io.BytesIO(archive.read(f"{name}.npy"))))
        kept = None
        if header["has_rows"]:
            import pyarrow as pa
            from pyarrow import parquet

            kept = parquet.read_table(pa.BufferReader(archive.read(_KEPT)))
        return Contents(layout, census, header["kinds"], kept, header.get("stored_types", {}))


def packed(contents: Contents) -> bytes:
    layout, census, kinds, kept, stored_types = contents
    header = {
        "format": "fdiv profile",
        "version": VERSION,
        "kinds": dict(kinds),
        **({"stored_types": dict(stored_types)} if stored_types else {}),
        "has_rows": kept is not None,
        "census": {
            "doublings": census.doublings,
            "read": census.read,
            "heaviest": census.heaviest,
            f"{_OTHER}doublings": census.if_no_groups and census.if_no_groups.doublings,
        },
        "layout": described(layout),
    }
    entries = {PROFILE_ENTRY: json.dumps(header, separators=(",", ":")).encode()}
    for name, array in _arrays(census).items():
        np.save(file := io.BytesIO(), _narrowed(array))
        entries[f"{name}.npy"] = file.getvalue()
    if kept is not None:
        from pyarrow import parquet

        parquet.write_table(kept, file := io.BytesIO())
        entries[_KEPT] = file.getvalue()

    with zipfile.ZipFile(whole := io.BytesIO(), "w") as archive:
        for name, data in entries.items():
            # An entry made so has a fixed date, and equal profiles then make equal files.
            archive.writestr(zipfile.ZipInfo(name), data, zipfile.ZIP_DEFLATED)
    return whole.getvalue()


def _narrowed(array: np.ndarray) -> np.ndarray:
    """Counts take the smallest type that holds them. A bin's counts in the parts are alike, so they go side by side."""
    are_counts = array.size and array.min() >= 0 and array.max() < 2**53 and not (array % 1).any()
    return np.asfortranarray(array.astype(np.min_scalar_type(int(array.max()))) if are_counts else array)


def _arrays(census: Census) -> dict[str, np.ndarray]:
    arrays = {name: getattr(census, name) for name in (*_OF_PARTS, *_OF_ALL)}
    if census.if_no_groups:
        arrays |= {_OTHER + name: getattr(census.if_no_groups, name) for name in _OF_PARTS}
    return arrays


def _census(layout: Layout, header: dict[str, Any], load: Callable[[str], np.ndarray]) -> Census:
    """NumPy refuses an array that holds a pickle."""

    def array(name: str, *shape: int) -> Any:
        found = load(name)
        if found.shape != shape:
            raise ValueError("its counts do not fit its bins")
        return np.ascontiguousarray(found, np.int64 if name.removeprefix(_OTHER) in _WHOLE else float)

    def parts(prefix: str, parting: Parting, doublings: int) -> PartCounts:
        count = max(1, len(load(f"{prefix}keys")))
        by_part = array(f"{prefix}by_part", count, sum(bins.size for bins in layout.by_part))
        return PartCounts(
            parting.most, doublings, array(f"{prefix}keys", count), array(f"{prefix}rows", count), by_part
        )

    other = layout.if_no_groups
    return Census(
        **vars(parts("", layout.parting, header["doublings"])),
        in_all=array("in_all", sum(bins.size for bins in layout.in_all)),
        pairs=array("pairs", len(layout.pairs), PAIR_SIDE, PAIR_SIDE),
        sums=array("sums", 2, len(layout.columns)),
        missing=array("missing", len(layout.columns)),
        read=int(header["read"]),
        heaviest=float(header["heaviest"]),
        if_no_groups=parts(_OTHER, other, header[f"{_OTHER}doublings"]) if other else None,
    )
