"""Reasons to doubt a test of the sets' labels."""

from collections import Counter

import numpy as np
from scipy.linalg import orth
from scipy.special import betaincc

from fdiv._core.arrays import Floats
from fdiv._core.checks import listing
from fdiv._core.notices import Notice
from fdiv._core.results import LEVEL
from fdiv._core.spelling import option
from fdiv.sets.groups.contrasts import Contrasts
from fdiv.sets.groups.labels import Labels
from fdiv.tables.meaning.prepared import Prepared
from fdiv.tables.meaning.set_columns import descriptors

# So many whole numbers, with gaps between them, may well be ages or doses, and no codes.
_FEWEST_DOSES = 4
# A column that is given already leaves less than this.
_ROUNDING = 1e-6


def few_sets_notices(least_pvalue: float, has_given: bool) -> list[Notice]:
    if least_pvalue <= LEVEL + 1e-9:
        return []
    enough = "Six pairs, or four sets a side in one batch," if has_given else "Four sets a side"
    sentence = (
        f"With so few sets, the p-value cannot fall below about {least_pvalue:.2g}, however large the change. "
        f"Any regions and their fold changes are leads to follow up, and no proof. {enough} can reach 0.03."
    )
    return [Notice("few-sets", sentence)]


def label_notices(labels: Labels, trend: bool | None) -> list[Notice]:
    """Labels that were taken as so many groups, though they may mean something else."""
    if labels.is_trend:
        return []
    spellings = Counter(str(level).strip().casefold() for level in labels.levels)
    if alike := [level for level in labels.levels if spellings[str(level).strip().casefold()] > 1]:
        sentence = f"The labels {listing(alike)} differ only in case or spaces, and were taken as different groups."
        return [Notice("unclear-labels", f"{sentence} If they are the same, spell them alike.")]
    are_numbers = all(isinstance(level, int) for level in labels.levels)
    if trend is None and are_numbers and _FEWEST_DOSES <= len(labels.levels) <= np.ptp(labels.levels):
        sentence = f"The labels were taken as {len(labels.levels)} groups in no order."
        remedy = f"If they are ages or doses, pass {option('trend', True)}; if not, {option('trend', False)}."
        return [Notice("unclear-labels", f"{sentence} {remedy}")]
    return []


def batch_notices(prepared: Prepared, contrasts: Contrasts) -> list[Notice]:
    """A column that describes the sets and goes with the labels may be their cause, their effect, or a batch."""
    suspects = []
    for field, values in descriptors(prepared.schema, prepared.samples):
        codes = np.unique(values, return_inverse=True)[1]
        terms = np.eye(codes.max() + 1)[codes] if field.kind == "text" else codes[:, None].astype(float)
        if _goes_with_labels(terms, contrasts):
            suspects.append(field.name)
    if not suspects:
        return []
    sentence = (
        f"Column {listing(suspects)} describes the sets and goes with their labels, so the difference may be its own. "
        f"If it is a batch or a covariate, pass it to {option('given')}."
    )
    return [Notice("possible-batch", sentence)]


def _goes_with_labels(terms: Floats, contrasts: Contrasts) -> bool:
    """By the F test of a regression of each contrast on them."""
    residuals = contrasts.residuals(terms)
    if np.abs(residuals).max() < _ROUNDING:
        return False
    basis = orth(residuals, rcond=_ROUNDING)
    spare = contrasts.freedom - basis.shape[1]
    explained = ((contrasts.observed @ basis) ** 2).sum(axis=1).clip(max=1)
    return spare > 0 and len(explained) * betaincc(basis.shape[1] / 2, spare / 2, explained.max()) <= LEVEL
