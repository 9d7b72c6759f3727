"""Applies `nan_policy`, and refuses infinite values."""

from collections.abc import Sequence

import numpy as np
from scipy.special import bdtr, kolmogorov

from fdiv._core.arrays import Booleans, Integers
from fdiv._core.checks import check_choice, listing
from fdiv._core.notices import InputError, Notice
from fdiv._core.spelling import can_pass, option, place
from fdiv.tables.meaning.sample import Sample
from fdiv.tables.meaning.schema import Schema
from fdiv.tables.values.table import Table

# nan_policy="auto" drops up to this share of the rows, and only if a column's gaps are as common in both samples as
# chance would make them, at this level.
_DROPPED_SHARE, _LEVEL = 0.05, 0.05


def usable(
    schema: Schema, tables: Sequence[Table], samples: Sequence[Sample], nan_policy: str
) -> tuple[list[Sample], list[Notice]]:
    """The rows to compare, and notices of any that were dropped."""
    check_choice("nan_policy", nan_policy, ("raise", "omit", "keep", "auto"))
    found = [gaps(schema, *pair, refuse=nan_policy == "raise") for pair in zip(tables, samples, strict=True)]
    notices, sizes = [], np.array([len(sample) for sample in samples])
    lost = np.array([0 if rows is None else rows.sum() for rows, _ in found])
    markers = _markers(schema, tables) if lost.any() else {}
    notices += _unlike_markers(schema, samples, markers)
    if nan_policy == "auto" and markers:
        nan_policy = "keep"
        index, words = next(iter(markers.items()))
        sentence = (
            f"Column {schema.fields[index].name!r} holds {listing(sorted(set().union(*words)))}, which may be a "
            f"category, so missing was counted as a value of its own. {option('nan_policy', 'omit')} drops those rows "
            "instead."
        )
        notices.append(Notice("missing-kept", sentence))
    if nan_policy == "auto" and lost.any():
        counts = np.array([np.zeros(len(schema.used), int) if rows is None else each for rows, each in found])
        changed = _changed(counts, sizes)
        if len(samples) == 2 and lost.all() and _few(lost, sizes) and not changed.any():
            dropped = (s.only(rows) for s, (rows, _) in zip(samples, found, strict=True) if rows is not None)
            changed[counts.any(axis=0)] = _differ(*dropped, columns=schema.used)
        nan_policy = "omit" if _few(lost, sizes) and not changed.any() else "keep"
        if nan_policy == "keep":
            named = np.compress(changed if _few(lost, sizes) else counts.any(axis=0), schema.used)
            how = "The samples differ in which" if _few(lost, sizes) else "Many"
            sentence = (
                f"{how} rows have missing values, in {listing(schema.fields[i].name for i in named)}, so missing was "
                f"counted as a value of its own. {option('nan_policy', 'omit')} drops those rows instead."
            )
            notices.append(Notice("missing-kept", sentence))
    lost *= nan_policy == "omit"
    for index in np.flatnonzero(sizes - lost < 2).tolist():
        what = f"{'only one' if sizes[index] > lost[index] else 'no'} {'complete ' if lost[index] else ''}row"
        raise InputError(f"{samples[index].name} has {what}; it needs at least 2.")
    if len(samples) > 2 and np.count_nonzero(lost) > 1:
        sentence = (
            f"Dropped {lost.sum():,} rows from {np.count_nonzero(lost):,} sets for missing values in "
            f"{_incomplete(schema, [counts for _, counts in found])}."
        )
        notices.append(Notice("rows-dropped", sentence))
    else:
        notices += [
            Notice(
                "rows-dropped",
                f"Dropped {lost[i]:,} of the {sizes[i]:,} rows of {samples[i].name} for missing values in "
                f"{_incomplete(schema, [found[i][1]])}. The result describes the complete rows only.",
            )
            for i in np.flatnonzero(lost).tolist()
        ]
    return [
        s.only(~rows) if n and rows is not None else s for s, (rows, _), n in zip(samples, found, lost, strict=True)
    ], notices


def gaps(schema: Schema, table: Table, sample: Sample, refuse: bool = False) -> tuple[Booleans | None, list[int]]:
    """The rows with a missing value, if there are any, and how many each used column has."""
    if isinstance(sample.columns, np.ndarray) and np.isfinite(sample.columns).all():
        return None, []
    rows, counts = np.zeros(len(sample), bool), []
    for index in schema.used:
        values = sample.columns[index]
        missing = ~np.isfinite(values)
        counts.append(int(np.count_nonzero(missing)))
        if not counts[-1]:
            continue
        rows |= missing
        where = f"in column {schema.fields[index].name!r}"
        if (infinite := np.flatnonzero(np.isinf(values))).size:
            raise InputError(
                f"{sample.name} has an infinite value {where}, {place(table.file_rows(infinite)[0])}. Replace or "
                "remove it."
            )
        # A frame's empty string is kept apart like any other word, so there is nothing to stop for.
        if refuse and not schema.columns_of(table)[index].blanks_are_words:
            raise InputError(
                f"{sample.name} has a missing value (NaN) {where}, "
                f"{place(table.file_rows(np.flatnonzero(missing))[0])}. Drop such rows with "
                f"{option('nan_policy', 'omit')}, or count missing as a value with {option('nan_policy', 'keep')}."
            )
    return (rows if any(counts) else None), counts


def _incomplete(schema: Schema, counts: Sequence[list[int]]) -> str:
    """The columns that have gaps, for a sentence. A complete sample has no counts."""
    has_gaps = np.any([each for each in counts if each], axis=0)
    return listing(schema.fields[index].name for index in np.compress(has_gaps, schema.used))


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
    return bool(most <= _DROPPED_SHARE and ((2 * lost <= sizes) & (sizes - lost >= np.minimum(sizes, 2))).all())


def _changed(counts: Integers, sizes: Integers) -> Booleans:
    """The columns whose gaps fall in one of two samples more often than chance would have it."""
    if len(sizes) != 2:
        return np.zeros(counts.shape[1], bool)
    return bdtr(counts, counts.sum(axis=0), sizes[:, None] / sizes.sum()).min(axis=0) < _LEVEL / 2


def _differ(*dropped: Sample, columns: Sequence[int]) -> bool:
    """Whether the rows that would be dropped from two samples differ in some column, by Kolmogorov and Smirnov."""
    x, y = (
        np.nan_to_num(each.matrix(slice(None, None, 1 + len(each) // 5000), columns), nan=np.inf) for each in dropped
    )
    for first, second in zip(np.sort(x.T), np.sort(y.T), strict=True):
        ends = np.concatenate([first, second])
        gap = np.abs(first.searchsorted(ends, "right") / len(x) - second.searchsorted(ends, "right") / len(y)).max()
        if kolmogorov(gap / np.sqrt(1 / len(x) + 1 / len(y))) < _LEVEL / len(columns):
            return True
    return False
