"""Takes out of a profile's counts whatever would describe a single row."""

from dataclasses import replace

import numpy as np

from fdiv.profiles.census import Census
from fdiv.profiles.layout.edges import FEWEST_ROWS
from fdiv.profiles.layout.layout import Layout

# The bins of a part's few rows would be those rows, roughly. A part has so many rows on average, and at least so many.
_USUAL_ROWS, _FEWEST_PART_ROWS = 20, 10


def without_single_rows(census: Census, layout: Layout) -> Census:
    """Doing this twice changes no more than doing it once."""
    while len(census.keys) > 2 and census.rows.mean() < _USUAL_ROWS:
        census = census.doubled(1)
    is_ample = census.rows >= _FEWEST_PART_ROWS
    ample = census.keys[is_ample] if is_ample.any() else census.keys[:1]
    census = census.joined(ample[ample.searchsorted(census.keys).clip(max=len(ample) - 1)])

    # The sum of one value is that value, and two sums give two.
    has_enough = census.read - census.missing >= FEWEST_ROWS
    heaviest = float(f"{census.heaviest:.2g}") if layout.weights else census.heaviest
    return replace(census, sums=np.where(has_enough, census.sums, np.nan), heaviest=heaviest)
