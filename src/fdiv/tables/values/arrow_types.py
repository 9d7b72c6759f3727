"""Turns Arrow's rarer types into the plain ones that mean the same."""

import json
import re
from binascii import hexlify
from collections.abc import Mapping
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fdiv.tables.values.words import from_letters

_MONTHS = ("JAN", "FEB", "MAR", "APR", "MAY", "JUN", "JUL", "AUG", "SEP", "OCT", "NOV", "DEC")
_WEEKDAYS = ("MON", "TUE", "WED", "THU", "FRI", "SAT", "SUN")
# pandas' names for periods of a day or less, before and since its version 2.2, as NumPy's units.
_UNITS = {"D": "D", "h": "h", "min": "m", "s": "s", "ms": "ms", "us": "us", "ns": "ns"}
_UNITS |= {"H": "h", "T": "m", "S": "s", "L": "ms", "U": "us", "N": "ns"}
_MONTHS_IN = {"M": 1, "Q": 3, "Y": 12, "A": 12}
# A twelfth of the Gregorian year, as in NumPy.
_MONTH_SECONDS = 2_629_746


def plain(cells: Any, metadata: Mapping[bytes, bytes] | None = None) -> Any:
    """`metadata` is the field's. It describes an extension type that no imported library has registered."""
    if isinstance(cells.type, pa.BaseExtensionType):
        if cells.type.extension_name == "pandas.period":
            return _period_starts(cells.cast(pa.int64()), cells.type.__arrow_ext_serialize__())
        cells = cells.cast(cells.type.storage_type)
    elif metadata and metadata.get(b"ARROW:extension:name") == b"pandas.period":
        return _period_starts(cells, metadata[b"ARROW:extension:metadata"])
    kind = cells.type
    if pa.types.is_run_end_encoded(kind):
        return plain(pc.run_end_decode(cells))
    if pa.types.is_dictionary(kind) and pa.types.is_string_view(kind.value_type):
        # Arrow cannot look values up in a dictionary of views, which is what polars writes.
        return cells.cast(pa.dictionary(pa.int32(), pa.large_string()))
    if kind == pa.binary(16):
        return _uuids(cells)
    if kind == pa.month_day_nano_interval():
        return pa.chunked_array([list(map(_microseconds, cells.to_pylist()))], pa.duration("us"))
    return cells


def is_number_type(kind: Any) -> bool:
    """Booleans count, and so does the type of a column of nothing but nulls."""
    return pa.types.is_floating(kind) or pa.types.is_integer(kind) or kind in (pa.bool_(), pa.null())


def is_list(kind: Any) -> bool:
    return pa.types.is_list(kind) or pa.types.is_large_list(kind) or pa.types.is_fixed_size_list(kind)


def is_text(kind: Any) -> bool:
    """In a dictionary or not."""
    kind = kind.value_type if pa.types.is_dictionary(kind) else kind
    return kind in (pa.string(), pa.large_string(), pa.string_view())


def _uuids(cells: Any) -> Any:
    """Sixteen bytes each, as 32 hexadecimal digits in groups of 8, 4, 4, 4 and 12."""
    cells = cells.combine_chunks() if isinstance(cells, pa.ChunkedArray) else cells
    stored = bytes(cells.buffers()[1] or b"")[16 * cells.offset : 16 * (cells.offset + len(cells))]
    digits = np.frombuffer(hexlify(stored), np.uint8).reshape(-1, 32)
    letters = np.full((len(cells), 36), ord("-"), np.uint8)
    for dashes, (start, stop) in enumerate(pairwise((0, 8, 12, 16, 20, 32))):
        letters[:, start + dashes : stop + dashes] = digits[:, start:stop]
    text = from_letters(letters.ravel(), 36 * np.arange(len(cells) + 1))
    return pa.chunked_array([pc.if_else(cells.is_valid(), text, None) if cells.null_count else text])


def _microseconds(interval: Any) -> int | None:
    if interval is None:
        return None
    return 10**6 * (_MONTH_SECONDS * interval.months + 86_400 * interval.days) + interval.nanoseconds // 1000


def _period_starts(ordinals: Any, description: bytes) -> Any:
    """pandas stores a period as its number, counted from 1970, beside a frequency such as 2M or Q-MAR."""
    frequency = json.loads(description)["freq"]
    unit, _, end = re.sub(r"^\d+", "", frequency).partition("-")
    counts = ordinals.fill_null(0).to_numpy()
    if unit in _MONTHS_IN:
        # A fiscal year is numbered by the calendar year in which it ends.
        months = counts * _MONTHS_IN[unit] + _MONTHS.index(end or "DEC") - 11
        starts = months.astype("datetime64[M]").astype("datetime64[D]")
    elif unit == "W":
        # Week 0 starts on Monday 22 December 1969 if weeks end on Sundays, and up to six days later if not.
        days_after_sunday = (_WEEKDAYS.index(end or "SUN") + 1) % 7
        starts = np.datetime64("1969-12-22") + 7 * counts + days_after_sunday
    elif unit == "B":
        starts = np.busday_offset(np.datetime64("1970-01-01"), counts)
    else:
        starts = counts.astype(f"datetime64[{_UNITS[unit]}]")
        # Arrow has no unit between a second and a day.
        if _UNITS[unit] in ("h", "m"):
            starts = starts.astype("datetime64[s]")
    return pa.chunked_array([pa.array(starts, mask=ordinals.is_null().to_numpy(zero_copy_only=False))])
