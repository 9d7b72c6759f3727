"""What is known of each set: its label, and the batches and covariates to allow for."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.polynomial.polynomial import polyvander

from fdiv._core.arrays import Floats, Integers, renumbered, standardised
from fdiv._core.notices import InputError
from fdiv._core.spelling import option
from fdiv._core.text import count as counted
from fdiv.tables.values.frames import as_table
from fdiv.tables.values.table import Column

# Numbers are measurements, and no codes, if several sets are alone in theirs, and over this share of all. Batches are
# the safer reading of what is given, since a test within them is exact whatever the numbers mean.
_ALONE_IN_LABEL, _ALONE_IN_BATCH = 0.1, 0.5
# A covariate may act through a polynomial, which gains a degree with every so many sets.
_SETS_A_DEGREE, _MOST_DEGREES = 8, 3


class Labels(NamedTuple):
    """Groups, or the numbers of a trend."""

    codes: Integers  # each set's place among the levels
    levels: list[Any]  # numbers in order of size, and words in order of appearance; the first is the baseline
    is_trend: bool
    values: Floats

    @classmethod
    def of(cls, labels: Any, sets: Any, count: int, trend: bool | None) -> "Labels":
        labels = _in_order_of(sets, labels)
        table = as_table(labels, "labels")
        if table.shape != (count, 1):
            raise InputError(f"labels needs one value for each of the {count:,} sets; got shape {table.shape}.")
        (column,) = table.columns
        _check_complete(column, "labels")
        stored = np.asarray(labels).reshape(count)
        words = column.as_text().values
        # Such as 7 and 007 are two labels.
        is_number = column.kind != "text" and len(np.unique(column.values)) == len(np.unique(words))
        if trend and not is_number:
            raise InputError(f"A trend needs labels that are numbers. Give numbers, or leave out {option('trend')}.")

        codes = np.unique(column.values, return_inverse=True)[1] if is_number else renumbered(words)
        if trend is None:
            is_float = stored.dtype.kind == "f" and not column.declared
            trend = is_number and codes.max() > 1 and (is_float or _is_measurement(column, _ALONE_IN_LABEL))
        if codes.max() == 0 or count < 3 or (codes.max() == count - 1 and not trend):
            raise InputError("labels needs two or more values, and some value must be shared by two or more sets.")
        return cls(codes, stored[np.unique(codes, return_index=True)[1]].tolist(), bool(trend), column.values)

    @property
    def predictors(self) -> Floats:
        """Sets by contrasts: the trend, or the second group against the first, or each group against the rest."""
        if self.is_trend:
            values = self.values - self.values.min()
            return (values / values.max())[:, None]
        indicators = np.eye(len(self.levels))[self.codes]
        return indicators[:, 1:] if len(self.levels) == 2 else indicators

    def sides(self, contrast: int) -> tuple[Any, Any]:
        """The label where that predictor is 1, and where it is 0, or None if that is all the others."""
        if self.is_trend or len(self.levels) == 2:
            return self.levels[-1], self.levels[0]
        return self.levels[contrast], None


class Given(NamedTuple):
    """What the sets may differ by without its counting."""

    strata: Integers  # labels are exchanged only within these
    predictors: Floats  # sets by terms, which span a constant too
    readings: dict[str, str]  # what each column was taken as, in words

    @classmethod
    def of(cls, given: Any, sets: Any, count: int) -> "Given":
        strata = np.zeros(count, int)
        terms: list[Floats] = [np.ones((count, 1))]
        if given is None:
            return cls(strata, terms[0], {})
        table = as_table(_in_order_of(sets, given), "given")
        if len(table) != count:
            raise InputError(f"given needs a value or a row for each of the {count:,} sets; got shape {table.shape}.")
        readings = {}
        for column in table.columns:
            _check_complete(column, f"given column {column.name!r}" if table.named else "given")
            if _is_measurement(column, _ALONE_IN_BATCH):
                degree = np.clip(count // _SETS_A_DEGREE, 1, _MOST_DEGREES)
                terms.append(polyvander(standardised(column.values.astype(float)), degree)[:, 1:])
                readings[column.name] = "a covariate"
                continue
            codes = np.unique(column.as_text().values, return_inverse=True)[1]
            terms.append(np.eye(codes.max() + 1)[codes])
            readings[column.name] = counted(codes.max() + 1, "batch", "batches")
            # Crossing several columns could leave nothing to exchange, so the finest alone makes the strata.
            strata = max(strata, codes, key=np.max)
        return cls(strata, np.hstack(terms), readings)


def _in_order_of(sets: Any, values: Any) -> Any:
    """If the sets have names, their values may be listed by those."""
    if not isinstance(sets, Mapping):
        return values
    if hasattr(values, "loc") and all(name in values.index for name in sets):
        return values.loc[list(sets)]
    if isinstance(values, Mapping) and all(name in values for name in sets):
        return [values[name] for name in sets]
    return values


def _is_measurement(column: Column, share_alone: float) -> bool:
    """Words and declared categories never are, even if they are written in digits."""
    if column.kind == "text" or column.declared or (column.kind == "numeric" and column.stored_as == "text"):
        return False
    alone = np.count_nonzero(np.unique(column.values, return_counts=True)[1] == 1)
    return bool(alone > max(1, share_alone * len(column.values)))


def _check_complete(column: Column, name: str) -> None:
    if column.fault or column.holds_lists:
        raise InputError(f"{name} {column.fault or 'holds lists, but one value a set is needed.'}")
    is_missing = ~np.isfinite(column.values)
    if is_missing.any():
        raise InputError(f"{name} has no value for set {is_missing.argmax()}. Leave that set out, or fill it in.")
