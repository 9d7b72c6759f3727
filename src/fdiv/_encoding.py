"""Lines up several samples as finite matrices with the same columns."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fdiv._arrays import Booleans, Floats, Integers, offsets
from fdiv._categories import MOST_CATEGORIES, indicators, shared_codes, spelling_notes
from fdiv._columns import Sample
from fdiv._inputs import check_choice, listing
from fdiv._precision import in_one_precision, rounding_notes

# nan_policy="auto" drops up to this share of the rows.
_DROPPED_SHARE = 0.05
_IDENTIFIER_NAME = re.compile(r"(.*[\W_])?(id|index|key|row|number|no)|unnamed: \d+", re.IGNORECASE)


@dataclass(frozen=True)
class Encoded:
    """Text becomes one indicator a category, so one of the user's columns may own several of these."""

    values: list[Floats]
    kept: list[Booleans]  # which of each sample's rows these are
    columns: Sequence[str | int]  # the user's
    owners: Integers
    notes: list[str]


def encode(samples: Sequence[Sample], nan_policy: str, first_fitted: int = 0) -> Encoded:
    """Only the samples from `first_fitted` on decide how columns are treated."""
    check_choice("nan_policy", nan_policy, ("raise", "omit", "keep", "auto"))
    for sample in samples:
        if sample.values.size == 0:
            raise ValueError(f"{sample.name} has no {'columns' if len(sample.values) else 'rows'}.")
    reference = next((s for s in [*samples[first_fitted:], *samples] if s.columns), samples[first_fitted])
    _check_one_order(samples)
    samples = in_one_precision([_in_order_of(reference, sample) for sample in samples])
    columns: Sequence[str | int] = reference.columns or range(reference.values.shape[1])
    codes = {i: shared_codes(samples, i, columns[i]) for i in sorted({i for s in samples for i in s.categories})}
    fitted_codes = {i: parts[first_fitted:] for i, parts in codes.items()}
    used, notes = _without_identifiers(samples[first_fitted:], columns, fitted_codes)
    notes += spelling_notes(samples, {i: columns[i] for i in used if i in codes})
    notes += rounding_notes(samples, {i: columns[i] for i in used if i not in codes})

    kept = [np.ones(len(sample.values), bool) for sample in samples]
    complete = all(np.isfinite(sample.values).all() for sample in samples)
    if nan_policy == "auto" and not complete:
        gaps = [np.isnan(sample.values[:, used]) for sample in samples]
        nan_policy = "omit" if _few_rows_have(gaps) else "keep"
        if nan_policy == "keep":
            names = listing(columns[i] for i in np.compress(np.any([each.any(axis=0) for each in gaps], axis=0), used))
            notes.append(
                f"Many rows have missing values, in {names}, so missing was counted as a value of its own. "
                "nan_policy='omit' drops those rows instead."
            )
    for sample, rows in zip(samples, kept, strict=True):
        if not complete:
            rows[:] = _usable_rows(sample.name, sample.values[:, used], [columns[i] for i in used], nan_policy)
        if rows.sum() < 2:
            found = f"{'only one' if rows.any() else 'no'} {'' if rows.all() else 'complete '}row"
            raise ValueError(f"{sample.name} has {found}; it needs at least 2.")
        if not rows.all():
            notes.append(
                f"Dropped {(~rows).sum():,} of the {len(rows):,} rows of {sample.name} for missing values. "
                "The result describes the complete rows only."
            )
    if complete and not codes and len(used) == len(columns):
        return Encoded([sample.values for sample in samples], kept, columns, np.array(used), notes)

    rows, starts = np.concatenate(kept), offsets(np.array([each.sum() for each in kept]))
    features = [
        indicators(np.concatenate(codes[i])[rows], starts[first_fitted])
        if i in codes
        else _filled(np.concatenate([sample.values[:, i] for sample in samples])[rows], starts[first_fitted])
        for i in used
    ]
    widths = [each.shape[1] for each in features]
    if crowded := [columns[i] for i, width in zip(used, widths, strict=True) if width > MOST_CATEGORIES]:
        notes.append(f"Only the {MOST_CATEGORIES} commonest values of {listing(crowded)} were told apart.")
    values = np.split(np.hstack(features), starts[1:-1])
    return Encoded(values, kept, columns, np.repeat(used, widths), notes)


def _without_identifiers(
    samples: Sequence[Sample], columns: Sequence[str | int], codes: dict[int, list[Floats]]
) -> tuple[list[int], list[str]]:
    """The columns to use, and a sentence on any others."""

    def is_identifier(index: int) -> bool:
        if index in codes:
            return _names_rows(codes[index])
        if samples[0].values[0, index] != np.round(samples[0].values[0, index]):
            return False
        parts = [sample.values[:, index] for sample in samples]
        # Many sets may each count their own rows, harmlessly. One count across them all is not harmless.
        return _numbers_rows(parts if len(parts) == 2 else [np.concatenate(parts)], str(columns[index]))

    used = [index for index in range(len(columns)) if not is_identifier(index)]
    if len(used) == len(columns) or not (used or codes):
        return list(range(len(columns))), []
    names = listing(columns[index] for index in sorted(set(range(len(columns))) - set(used)))
    if not used:
        raise ValueError(f"Column {names} has a different value in nearly every row, so there is nothing to compare.")
    return used, [f"Left out {names}: an identifier or a row number, which would tell any two samples apart."]


def _check_one_order(samples: Sequence[Sample]) -> None:
    orders = {sample.columns: sample.name for sample in samples}
    unnamed = orders.pop(None, None)
    if unnamed and len(orders) > 1 and len({frozenset(each or ()) for each in orders}) == 1:
        first, second, *_ = orders.values()
        raise ValueError(
            f"{unnamed} has no column names, so it is matched by position, but {first} and {second} have their "
            "columns in different orders. Name its columns, or put theirs in one order."
        )


def _in_order_of(reference: Sample, sample: Sample) -> Sample:
    if sample.columns and reference.columns and sample.columns != reference.columns:
        for has, lacks in ((reference, sample), (sample, reference)):
            present = set(lacks.columns or ())
            if missing := [column for column in has.columns or () if column not in present]:
                raise ValueError(
                    f"{lacks.name} has no column {listing(missing)}, which {has.name} has. Columns are matched by name."
                )
        position = {column: index for index, column in enumerate(sample.columns)}
        order = [position[column] for column in reference.columns]
        categories = {new: sample.categories[old] for new, old in enumerate(order) if old in sample.categories}
        return Sample(sample.name, sample.values[:, order], reference.columns, categories)
    if sample.values.shape[1] != reference.values.shape[1]:
        raise ValueError(
            f"{reference.name} has {reference.values.shape[1]} columns but {sample.name} has "
            f"{sample.values.shape[1]}. Rows are observations, and every sample needs the same columns."
        )
    return sample


def _names_rows(parts: list[Floats]) -> bool:
    present = [part[~np.isnan(part)] for part in parts]
    rows = sum(map(len, present))
    return rows >= 20 and sum(len(np.unique(part)) for part in present) >= 0.9 * rows


def _numbers_rows(parts: list[Floats], name: str) -> bool:
    """Whole numbers that never repeat, though chance would have made some, or whose name says what they are."""
    repeats_by_chance = 0.0
    for part in parts:
        if (part[:64] != np.round(part[:64])).any() or not np.isfinite(part).all() or (part != np.round(part)).any():
            return False
        steps = np.diff(np.sort(part))
        if len(part) < 8 or not steps.all():
            return False
        repeats_by_chance += len(part) / 2 / float(steps.mean())
    return repeats_by_chance > 8 or bool(_IDENTIFIER_NAME.fullmatch(name))


def _few_rows_have(gaps: list[Booleans]) -> bool:
    """Whether dropping the rows with gaps would hardly change any sample. Many sets are judged together."""
    lost, rows = np.array([[each.any(axis=1).sum(), len(each)] for each in gaps]).T
    most = (lost / rows).max() if len(gaps) <= 2 else lost.sum() / rows.sum()
    return bool(most <= _DROPPED_SHARE and ((2 * lost <= rows) & (rows - lost >= np.minimum(rows, 2))).all())


def _usable_rows(name: str, values: Floats, columns: Sequence[str | int], nan_policy: str) -> Booleans:
    missing = np.isnan(values)
    faults = [(np.isinf(values), "an infinite value", "Replace or remove it.")]
    if nan_policy == "raise":
        remedy = "Drop such rows with nan_policy='omit', or count missing as a value with nan_policy='keep'."
        faults.append((missing, "a missing value (NaN)", remedy))
    for found, fault, remedy in faults:
        if found.any():
            row, column = map(int, np.argwhere(found)[0])
            raise ValueError(f"{name} has {fault} in column {columns[column]!r}, at row index {row}. {remedy}")
    return np.logical_or(~missing.any(axis=1), nan_policy == "keep")


def _filled(column: Floats, first_fitted: int) -> Floats:
    """The column, and an indicator of its missing values if it has any."""
    missing = np.isnan(column)
    if not missing.any():
        return column[:, None]
    present = column[first_fitted:][~missing[first_fitted:]]
    return np.column_stack([np.where(missing, np.median(present) if present.size else 0, column), missing])
