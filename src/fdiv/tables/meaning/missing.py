"""Applies `nan_policy`, and refuses infinite values."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import bdtr, kolmogorov

from fdiv._core.arrays import Booleans, Floats, Integers
from fdiv._core.checks import check_choice, listing
from fdiv._core.notices import InputError, Notice
from fdiv._core.spelling import can_pass, option, place
from fdiv.tables.meaning.sample import Sample
from fdiv.tables.meaning.schema import Schema
from fdiv.tables.values.table import Table

POLICIES = ("raise", "omit", "keep", "auto")
# nan_policy="auto" drops up to this share of the rows, and only if a column's gaps are as common in both samples as
# chance would make them, at this level.
_DROPPED_SHARE, _LEVEL = 0.05, 0.05
# So many of the rows that would be dropped show whether they differ between the samples.
_TESTED_ROWS = 5000


class Missing(NamedTuple):
    rows: Booleans  # those with a missing value
    counts: Integers  # of missing values, in each column that is compared


def usable(
    schema: Schema, tables: Sequence[Table], samples: Sequence[Sample], nan_policy: str
) -> tuple[list[Sample], list[Notice]]:
    """The rows to compare, and notices of any that were dropped."""
    check_choice("nan_policy", nan_policy, POLICIES)
    if all(sample.is_finite_matrix and len(sample) >= 2 for sample in samples):
        return list(samples), []
    found = [gaps(schema, *pair, refuse=nan_policy == "raise") for pair in zip(tables, samples, strict=True)]
    has_gaps = any(each.counts.any() for each in found)
    markers = _markers(schema, tables) if has_gaps else {}
    notices = _unlike_markers(schema, samples, markers)
    drops = has_gaps and nan_policy == "omit"
    if has_gaps and nan_policy == "auto":
        reason = _may_be_a_category(schema, markers) or _may_hold_a_change(schema, samples, found)
        drops = reason is None
        if reason:
            remedy = f"{option('nan_policy', 'omit')} drops those rows instead."
            notices.append(Notice("missing-kept", f"{reason}, so missing was counted as a value of its own. {remedy}"))

    kept = []
    for sample, own in zip(samples, found, strict=True):
        loses_rows = drops and own.counts.any()
        kept.append(sample.only(~own.rows) if loses_rows else sample)
        if len(kept[-1]) < 2:
            how_many = "only one" if len(kept[-1]) else "no"
            raise InputError(
                f"{sample.name} has {how_many} {'complete row' if loses_rows else 'row'}; it needs at least 2."
            )
    return kept, notices + (_dropped(schema, samples, found) if drops else [])


def gaps(schema: Schema, table: Table, sample: Sample, refuse: bool = False) -> Missing:
    rows = np.zeros(len(sample), bool)
    counts = np.zeros(len(schema.used), int)
    if sample.is_finite_matrix:
        return Missing(rows, counts)
    for position, index in enumerate(schema.used):
        values = sample.columns[index]
        missing = ~np.isfinite(values)
        counts[position] = np.count_nonzero(missing)
        if not counts[position]:
            continue
        rows |= missing
        # A frame's empty string is kept apart like any other word, so there is nothing to stop for.
        refuses_gaps = refuse and not schema.columns_of(table)[index].blanks_are_words
        check_values(table, schema.fields[index].name, values, refuses_gaps)
    return Missing(rows, counts)


def check_values(table: Table, name: str | int, values: Floats, refuse: bool) -> None:
    """Of one column. An infinite value is always refused, and a missing one if that is asked for."""
    where = f"in column {name!r}"
    if (infinite := np.flatnonzero(np.isinf(values))).size:
        raise InputError(
            f"{table.name} has an infinite value {where}, {place(table.file_rows(infinite)[0])}. Replace or remove it."
        )
    if refuse and (missing := np.flatnonzero(np.isnan(values))).size:
        raise InputError(
            f"{table.name} has a missing value (NaN) {where}, {place(table.file_rows(missing)[0])}. Drop such rows "
            f"with {option('nan_policy', 'omit')}, or count missing as a value with {option('nan_policy', 'keep')}."
        )


def _may_be_a_category(schema: Schema, markers: dict[int, list[tuple[str, ...]]]) -> str | None:
    if not markers:
        return None
    index, words = next(iter(markers.items()))
    return f"Column {schema.fields[index].name!r} holds {listing(sorted(set().union(*words)))}, which may be a category"


def _may_hold_a_change(schema: Schema, samples: Sequence[Sample], found: Sequence[Missing]) -> str | None:
    """Why the rows with gaps should not be dropped; None if they may be."""
    sizes = np.array([len(sample) for sample in samples])
    lost = np.array([each.rows.sum() for each in found])
    counts = np.array([each.counts for each in found])
    has_gaps = counts.sum(axis=0) > 0
    if not _few(lost, sizes):
        return f"Many rows have missing values, in {_names(schema, has_gaps)}"
    changed = _changed(counts, sizes)
    if len(samples) == 2 and lost.all() and not changed.any():
        x, y = (sample.only(own.rows) for sample, own in zip(samples, found, strict=True))
        changed = has_gaps & _differ(x, y, schema.used)
    if changed.any():
        return f"The samples differ in which rows have missing values, in {_names(schema, changed)}"
    return None


def _dropped(schema: Schema, samples: Sequence[Sample], found: Sequence[Missing]) -> list[Notice]:
    losing = [(sample, own) for sample, own in zip(samples, found, strict=True) if own.counts.any()]
    if len(samples) > 2 and len(losing) > 1:
        rows = sum(own.rows.sum() for own in found)
        names = _names(schema, np.any([own.counts for own in found], axis=0))
        return [
            Notice("rows-dropped", f"Dropped {rows:,} rows from {len(losing):,} sets for missing values in {names}.")
        ]
    return [
        Notice(
            "rows-dropped",
            f"Dropped {own.rows.sum():,} of the {len(sample):,} rows of {sample.name} for missing values in "
            f"{_names(schema, own.counts > 0)}. The result describes the complete rows only.",
        )
        for sample, own in losing
    ]


def _names(schema: Schema, is_named: Booleans) -> str:
    return listing(schema.fields[index].name for index in np.compress(is_named, schema.used))


def _markers(schema: Schema, tables: Sequence[Table]) -> dict[int, list[tuple[str, ...]]]:
    """For each column in which words were read as missing, those words in each table."""
    if all(isinstance(table.contents, np.ndarray) for table in tables):
        return {}
    columns = [schema.columns_of(table) for table in tables]
    found = {index: [each[index].markers for each in columns] for index in schema.used}
    return {index: words for index, words in found.items() if any(words)}


def _unlike_markers(
    schema: Schema, samples: Sequence[Sample], markers: dict[int, list[tuple[str, ...]]]
) -> list[Notice]:
    """NA in one file and a null in the other may be two ways to write one thing, or Namibia lost on the way."""
    if len(samples) != 2:
        return []
    for index, words in markers.items():
        if not all(words) and all(np.isnan(sample.columns[index]).any() for sample in samples):
            side = 0 if words[0] else 1
            remedy = "give the column a categorical type"
            if can_pass("categories"):
                remedy = f"name the column in {option('categories')}"
            sentence = (
                f"Column {schema.fields[index].name!r} holds {listing(words[side])} in {samples[side].name}, and empty "
                f"cells in {samples[1 - side].name}. Both count as missing. If the word is a value, {remedy}."
            )
            return [Notice("spelling", sentence)]
    return []


def _few(lost: Integers, sizes: Integers) -> bool:
    """Whether dropping the rows with gaps would hardly change any sample. Many sets are judged together."""
    most = (lost / sizes).max() if len(sizes) <= 2 else lost.sum() / sizes.sum()
    keeps_enough = (2 * lost <= sizes) & (sizes - lost >= np.minimum(sizes, 2))
    return bool(most <= _DROPPED_SHARE and keeps_enough.all())


def _changed(counts: Integers, sizes: Integers) -> Booleans:
    """The columns whose gaps fall in one of two samples more often than chance would have it."""
    if len(sizes) != 2:
        return np.zeros(counts.shape[1], bool)
    return bdtr(counts, counts.sum(axis=0), sizes[:, None] / sizes.sum()).min(axis=0) < _LEVEL / 2


def _differ(from_x: Sample, from_y: Sample, columns: Sequence[int]) -> bool:
    """Whether the rows that would be dropped from two samples differ in some column, by Kolmogorov and Smirnov."""
    some = (each.matrix(slice(None, None, 1 + len(each) // _TESTED_ROWS), columns) for each in (from_x, from_y))
    x, y = (np.nan_to_num(each, nan=np.inf) for each in some)
    for first, second in zip(np.sort(x.T), np.sort(y.T), strict=True):
        ends = np.concatenate([first, second])
        gap = np.abs(first.searchsorted(ends, "right") / len(x) - second.searchsorted(ends, "right") / len(y)).max()
        if kolmogorov(gap / np.sqrt(1 / len(x) + 1 / len(y))) < _LEVEL / len(columns):
            return True
    return False
