"""Takes out of a profile's counts whatever would describe a single row."""

from dataclasses import replace
from typing import TypeVar

import numpy as np

from fdiv.profiles.census import Census
from fdiv.profiles.layout.edges import FEWEST_ROWS
from fdiv.profiles.layout.layout import Layout
from fdiv.profiles.part_counts import PartCounts, next_of

Counted = TypeVar("Counted", bound=PartCounts)

# The bins of a part's few rows would be those rows, roughly. A part has so many rows on average, and at least so many.
_USUAL_ROWS, _FEWEST_PART_ROWS = 20, 10


def without_single_rows(census: Census, layout: Layout) -> Census:
    """Doing this twice changes no more than doing it once."""
    census = replace(
        _with_ample_parts(census), if_no_groups=census.if_no_groups and _with_ample_parts(census.if_no_groups)
    )
    # The sum of one value is that value, and two sums give two.
    has_enough = census.read - census.missing >= FEWEST_ROWS
    heaviest = float(f"{census.heaviest:.2g}") if layout.weights else census.heaviest
    return replace(census, sums=np.where(has_enough, census.sums, np.nan), heaviest=heaviest)


def _with_ample_parts(parts: Counted) -> Counted:
    while len(parts.keys) > 2 and parts.rows.mean() < _USUAL_ROWS:
        parts = parts.doubled(1)
    is_ample = parts.rows >= _FEWEST_PART_ROWS
    ample = parts.keys[is_ample] if is_ample.any() else parts.keys[:1]
    return parts.joined(next_of(ample, parts.keys))
