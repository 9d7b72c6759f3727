"""From how two profiles' parts vary to each column's units: its rows, the parts, or blocks of them.

A design here has a row for each part, x's first.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from fdiv._core.arrays import Floats, Integers
from fdiv.profiles.binning.bins import Bins
from fdiv.profiles.census import Census
from fdiv.profiles.comparing.dispersion import Dispersion, correlation, dispersion, score_sums
from fdiv.profiles.part_counts import next_of
from fdiv.tables.design.design import Design
from fdiv.tables.design.series import Series
from fdiv.tables.design.timeline import Memory, Timeline, memories

# Independent rows are taken for dependent this often, and a sample is calm unless its parts differ at the second level.
_LEVEL, _CALM = 0.01, 0.05
# A fault that lasted a while fills one part of a sample, or two, and shows no memory.
_FAULTY_PARTS = 2
# Neighbouring parts are alike if their correlation is so many standard errors.
_CLEARLY = 2.5
# As in `Timeline`, blocks are paired if the samples take the same course. Parts blur a short memory, so here the
# difference's need be only so many times shorter. It must fit so many times into a sample, which gets so many pairs.
_SHARED_COURSE, _PAIRED_MEMORIES, _PAIRS = 2, 12, 10
# Groups are the same in both samples if the sizes of their parts have this correlation.
_SAME_GROUPS = 0.5
# A variance from a few dozen parts is a quarter too low now and then.
_MARGIN = 1.5


class OwnTable(NamedTuple):
    bins: Bins
    sides: Sequence[Floats]  # parts by bins, in x and in y


class ColumnUnits(NamedTuple):
    design: Design | None = None  # None if its rows are independent
    design_effect: float = 1.0


def units_of_columns(
    tables: Mapping[Bins, OwnTable], censuses: Sequence[Census], *, is_known: bool, by: str, is_weighted: bool
) -> dict[Bins, ColumnUnits]:
    """For each column's own bins, and each relation's. It may be `known` that the rows are dependent."""
    found = {
        bins: [dispersion(own.bins, side, census.rows) for side, census in zip(own.sides, censuses, strict=True)]
        for bins, own in tables.items()
    }
    is_dependent = is_known or is_weighted or any(_in_both(each, len(found)) for each in found.values())
    of_parts = _of_parts(censuses, is_paired=by == "groups" and _have_same_groups(censuses))
    units = {}
    for bins, own in tables.items():
        may_be_free = not is_weighted and not (is_known and by == "groups")
        if (
            not is_dependent
            or not all(side.any() for side in own.sides)
            or (may_be_free and _is_free(own, found[bins], censuses))
        ):
            units[bins] = ColumnUnits()
            continue
        design, memory = _of_blocks(own) if by in ("time", "order") else (of_parts, 1.0)
        # With too few parts to tell, a whole part may be one draw.
        effects = [each.design_effect for each in found[bins] if each] or [max(c.rows.mean() for c in censuses)]
        units[bins] = ColumnUnits(design, _MARGIN * memory * max(effects))
    return units


def in_like_parts(censuses: Sequence[Census]) -> Sequence[Census]:
    """For parts by groups: one that is in both tables must be in the same part of each."""
    most = max(each.doublings for each in censuses)
    x, y = (each.doubled(most - each.doublings) for each in censuses)
    common = np.intersect1d(x.keys, y.keys)
    if 2 * len(common) <= max(len(x.keys), len(y.keys)):
        return x, y
    # A profile has joined its thinnest parts to the next.
    joined = [each.joined(next_of(common, each.keys)) for each in (x, y)]
    return joined if _have_same_groups(joined) else (x, y)


def _in_both(found: Sequence[Dispersion | None], columns: int) -> bool:
    """A sample of too few parts has no say."""
    pvalues = [each.pvalue for each in found if each]
    return bool(pvalues) and max(pvalues) < _CALM and float(np.prod(pvalues)) < _LEVEL / columns / 10


def _is_free(own: OwnTable, found: Sequence[Dispersion | None], censuses: Sequence[Census]) -> bool:
    """One sample is calm throughout, and the other but for a stretch."""
    for calm, other in ((0, 1), (1, 0)):
        if (of_calm := found[calm]) and of_calm.pvalue > _CALM:
            rest = dispersion(own.bins, own.sides[other], censuses[other].rows, spared=_FAULTY_PARTS)
            if rest is None or rest.pvalue > _LEVEL:
                return True
    return False


def _have_same_groups(censuses: Sequence[Census]) -> bool:
    keys = np.union1d(*(census.keys for census in censuses))
    sizes = np.zeros((2, len(keys)))
    for own, census in zip(sizes, censuses, strict=True):
        own[keys.searchsorted(census.keys)] = census.rows
    return bool(np.array_equal(sizes[0], sizes[1])) or correlation(sizes[0], sizes[1]) > _SAME_GROUPS


def _of_parts(censuses: Sequence[Census], is_paired: bool) -> Design:
    x, y = censuses
    keys = np.concatenate([x.keys, y.keys])
    units = np.unique(keys, return_inverse=True)[1] if is_paired else np.arange(len(keys))
    return Design((len(x.keys), len(y.keys)), row_units=units)


def _of_blocks(own: OwnTable) -> tuple[Design, float]:
    """Blocks that are long enough for the column's memory, and that memory in parts."""
    n, m = map(len, own.sides)
    series = [_series_of(n), _series_of(m)]
    # As if each part had as few rows as its series gives it.
    x, y = (score_sums(own.bins, side * len(side) / side.sum()) for side in own.sides)
    by_kind = ([each[kind] for each in (x, y) if kind in each] for kind in x.keys() | y.keys())
    # A memory that is measured from a few dozen parts is often long by chance, which would leave too few blocks.
    apart, paired = memories(x, y, series) if any(map(_are_neighbours_alike, by_kind)) else (1.0, 1.0)
    if _SHARED_COURSE * paired <= apart and _PAIRED_MEMORIES * paired <= min(n, m):
        pairs = np.concatenate([np.arange(parts) * _PAIRS // parts for parts in (n, m)])
        return Design((n, m), row_units=pairs, edges=np.zeros(n + m, bool)), apart
    units, edges = Timeline(series, {}, {}).blocks(Memory(apart))
    return Design((n, m), row_units=units[::2], edges=edges[::2]), apart


def _series_of(parts: int) -> Series:
    """Two rows stand for each part, since a part, like a day, is a step of many rows."""
    rows: Integers = np.arange(2 * parts)
    return Series(rows, rows, rows // 2, np.zeros(len(rows), np.int8))


def _are_neighbours_alike(by_sample: Sequence[Floats]) -> bool:
    standardised = [each / spread for each in by_sample if len(each) > 2 and (spread := each.std()) > 1e-9]
    products = np.concatenate([np.empty(0), *(each[1:] * each[:-1] for each in standardised)])
    # Centring lowers each sample's sum of products by 1.
    return bool(products.sum() + len(standardised) > _CLEARLY * np.sqrt(len(products)))
