"""Finds the columns that cannot be compared: those that name or number the rows, and those with no values."""

import re
from collections.abc import Sequence

import numpy as np
from scipy.special import bdtr

from fdiv._core.arrays import Floats
from fdiv._core.checks import listing
from fdiv._core.notices import InputError, Notice
from fdiv.tables.sample import Sample

_IDENTIFIER_NAME = re.compile(r"(.*[\W_])?(id|index|key|row|number|no)|unnamed: \d+", re.IGNORECASE)


def left_out(
    samples: Sequence[Sample], first_fitted: int, names: Sequence[str | int], is_text: Sequence[bool]
) -> tuple[dict[int, str], list[Notice]]:
    """The reason for each such column, and notices that name them."""
    fitted, reasons = samples[first_fitted:], {}
    first_row = fitted[0].matrix(slice(1))[0]
    for index in np.flatnonzero(~(np.abs(first_row - np.round(first_row)) > 0)).tolist():
        parts = [sample.columns[index] for sample in fitted]
        # Two samples may list the same people. Many sets may each count their own rows, harmlessly, and in a set of a
        # few rows even a real category seldom repeats.
        parts = parts if len(parts) == 2 else [np.concatenate(parts)]
        if np.isnan(first_row[index]) and all(np.isnan(sample.columns[index]).all() for sample in samples):
            reasons[index] = "empty"
        elif _names_rows(parts) if is_text[index] else _numbers_rows(parts, str(names[index])):
            reasons[index] = "identifier"
    empty, identifiers = ([i for i in reasons if reasons[i] == reason] for reason in ("empty", "identifier"))
    if len(empty) == len(names):
        raise InputError(f"{samples[0].name} has no values in {listing(names)}, and no other column to use.")
    if len(reasons) == len(names):
        if any(is_text):
            named = listing(names[i] for i in identifiers)
            raise InputError(
                f"Column {named} has a different value in nearly every row, so there is nothing to compare."
            )
        reasons, identifiers = dict.fromkeys(empty, "empty"), []
    sentences = {
        "identifier": (identifiers, "an identifier or a row number, whose values would tell any two samples apart"),
        "empty-column": (empty, "no sample has a value in it"),
    }
    return reasons, [
        Notice(code, f"Left out {listing(names[i] for i in found)}: {why}.")
        for code, (found, why) in sentences.items()
        if found
    ]


def gaps_differ(samples: Sequence[Sample], index: int) -> bool:
    """Whether a column is missing more often in one of two samples than chance would have it."""
    if len(samples) != 2:
        return False
    gaps, sizes = np.array([(np.isnan(each.columns[index]).sum(), len(each)) for each in samples]).T
    return bool(bdtr(gaps, gaps.sum(), sizes / sizes.sum()).min() < 0.005)


def _names_rows(parts: list[Floats]) -> bool:
    present = [part[~np.isnan(part)].astype(np.intp) for part in parts]
    rows, counts = sum(map(len, present)), [np.bincount(part) for part in present]
    return rows >= 20 and sum(map(np.count_nonzero, counts)) >= 0.9 * rows


def _numbers_rows(parts: list[Floats], name: str) -> bool:
    """Whole numbers that never repeat, though chance would have made some, or whose name says what they are."""
    repeats_by_chance = 0.0
    for part in parts:
        for rows in (part[:256], part):
            if len(rows) < 8 or not np.isfinite(rows).all() or (rows != np.round(rows)).any():
                return False
            if not (steps := np.diff(np.sort(rows))).all():
                return False
        repeats_by_chance += len(part) / 2 / float(steps.mean())
    return repeats_by_chance > 8 or bool(_IDENTIFIER_NAME.fullmatch(name))
