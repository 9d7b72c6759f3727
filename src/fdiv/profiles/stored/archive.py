"""The file: a ZIP archive of JSON, NumPy arrays and, if rows were kept, Parquet."""

import io
import json
import zipfile
from collections.abc import Mapping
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
from fdiv.profiles.stored.description import described, layout_from
from fdiv.profiles.stored.hiding import without_single_rows

VERSION = 1
# Parts are joined until a column takes no more than this, which the counts of some billions of rows can call for.
MOST_BYTES_A_COLUMN = 50_000
_ARRAYS = ("keys", "rows", "by_part", "in_all", "pairs", "sums", "missing")
_KEPT = "kept.parquet"


class Contents(NamedTuple):
    layout: Layout
    census: Census
    kinds: Mapping[str, str | None]
    kept: Any


def is_archive(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return is_profile(file.read(100))


def write(path: Path, contents: Contents) -> None:
    contents = contents._replace(census=without_single_rows(contents.census, contents.layout))
    most = MOST_BYTES_A_COLUMN * len(contents.layout.kinds)
    while len(packed := _packed(contents._replace(kept=None))) > most and len(contents.census.keys) > 2:
        contents = contents._replace(census=contents.census.doubled(1))
    with replacing(path) as draft:
        draft.write_bytes(packed if contents.kept is None else _packed(contents))


def read(path: Path) -> Contents:
    path.stat()
    if not is_archive(path):
        raise InputError(f"{path} is not a profile that fdiv saved. To make one of a table, use fdiv's profile.")
    with unreadable(str(path), "a profile"), zipfile.ZipFile(path) as archive:
        # Counts are widened to eight bytes as they are read.
        check_fits(8 * sum(each.file_size for each in archive.infolist()), f"Reading {path}", "It may be damaged.")
        header = json.loads(archive.read(PROFILE_ENTRY))
        if header["version"] != VERSION:
            raise InputError(
                f"{path} is a profile of version {header['version']!r}, and this fdiv reads {VERSION}. Upgrade fdiv."
            )
        layout = layout_from(header["layout"])
        arrays = {name: np.load(io.BytesIO(archive.read(f"{name}.npy")), allow_pickle=False) for name in _ARRAYS}
        census = Census(layout.parting.most, **header["census"], **arrays)
        kept = None
        if header["has_rows"]:
            import pyarrow as pa
            from pyarrow import parquet

            kept = parquet.read_table(pa.BufferReader(archive.read(_KEPT)))
        return Contents(layout, _checked(census, layout), header["kinds"], kept)


def _packed(contents: Contents) -> bytes:
    layout, census, kinds, kept = contents
    header = {
        "format": "fdiv profile",
        "version": VERSION,
        "kinds": dict(kinds),
        "has_rows": kept is not None,
        "census": {"doublings": census.doublings, "read": census.read, "heaviest": census.heaviest},
        "layout": described(layout),
    }
    entries = {PROFILE_ENTRY: json.dumps(header, separators=(",", ":")).encode()}
    for name in _ARRAYS:
        np.save(file := io.BytesIO(), _narrowed(getattr(census, name)))
        entries[f"{name}.npy"] = file.getvalue()
    if kept is not None:
        from pyarrow import parquet

        parquet.write_table(kept, file := io.BytesIO())
        entries[_KEPT] = file.getvalue()

    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        for name, data in entries.items():
            # An entry made so has a fixed date, and equal profiles then make equal files.
            archive.writestr(zipfile.ZipInfo(name), data, zipfile.ZIP_DEFLATED)
    return packed.getvalue()


def _narrowed(array: np.ndarray) -> np.ndarray:
    """Counts take the smallest type that holds them. A bin's counts in the parts are alike, so they go side by side."""
    are_counts = array.size and array.min() >= 0 and array.max() < 2**53 and not (array % 1).any()
    return np.asfortranarray(array.astype(np.min_scalar_type(int(array.max()))) if are_counts else array)


def _checked(census: Census, layout: Layout) -> Census:
    parts = len(census.keys)
    shapes = {
        "rows": (parts,),
        "by_part": (parts, sum(bins.size for bins in layout.by_part)),
        "in_all": (sum(bins.size for bins in layout.in_all),),
        "pairs": (len(layout.pairs), PAIR_SIDE, PAIR_SIDE),
        "sums": (2, len(layout.columns)),
        "missing": (len(layout.columns),),
    }
    if not parts or any(getattr(census, name).shape != shape for name, shape in shapes.items()):
        raise ValueError("its counts do not fit its bins")
    whole = {name: getattr(census, name).astype(np.int64) for name in ("keys", "rows", "missing")}
    real = {name: np.ascontiguousarray(getattr(census, name), float) for name in _ARRAYS if name not in whole}
    widened: dict[str, Any] = whole | real
    return replace(census, **widened)
