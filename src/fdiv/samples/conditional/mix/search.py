"""Adds to the basis whatever else in the given columns tells of a row's sample.

Only what the basis misses of both the labels and a number can bias a comparison. The search looks at the labels alone,
so it cannot flatter any number's evidence.
"""

from dataclasses import replace

import numpy as np
from scipy import sparse
from scipy.special import ndtr, ndtri

from fdiv._core.arrays import Floats, Integers, standardised
from fdiv.inference.cross_fitting import Labels
from fdiv.samples.conditional.mix.basis import Basis, curve
from fdiv.samples.conditional.mix.regression import Regression
from fdiv.samples.conditional.mix.strata import by_frequency, joined
from fdiv.tables.design.design import Design
from fdiv.tables.pair import Pair

# Rows cluster if they are alike by so many standard errors, which chance seldom gives in any of a hundred columns.
_CLEARLY = 3.5
# Strata are parted further only while they keep so many rows each, of which one is used up.
_FEWEST_IN_A_STRATUM = 3
# A bend is sought among so many bands of a feature, and gets as many knots.
_BANDS = 12
# Chance may bring in one product for so many independent rows. At most so many come in, and no more than the third
# number of rows allows for each.
_ROWS_PER_FALSE_PRODUCT, _MOST_PRODUCTS, _ROWS_PER_PRODUCT = 200, 60, 30


def basis_for(pair: Pair, labels: Labels) -> Basis:
    design = pair.design
    is_text = [field.kind == "text" for field in pair.fields]
    basis = Basis.of(pair, is_text)
    if basis.is_complete:
        return basis

    def unexplained(basis: Basis) -> Floats:
        return labels.weights * (
            labels.targets - Regression(basis, labels.weights).fitted(labels.targets[:, None])[:, 0]
        )

    # Numbers and dates may prove to be codes.
    levels = [by_frequency(pair.typed.column(place)) for place in range(len(is_text))]
    residuals = unexplained(basis)
    is_code = [text or is_clustered(residuals, each, design) for text, each in zip(is_text, levels, strict=True)]
    if is_code != is_text:
        basis = Basis.of(pair, is_code)
        residuals = unexplained(basis)

    # Codes may act together.
    for each in sorted(levels, key=np.max):
        finer = joined(basis.strata, each)
        if finer.max() < len(finer) / _FEWEST_IN_A_STRATUM and is_clustered(residuals, finer, design):
            basis = replace(basis, strata=finer)
            residuals = unexplained(basis)

    if functions := [*_bends(basis.points, residuals, design), *_products(basis.points, residuals, design)]:
        basis = basis.with_functions(sparse.hstack(functions, format="csr"))
    return basis


def is_clustered(residuals: Floats, cells: Integers, design: Design) -> bool:
    """Whether units in one cell have like residuals, by the score test for a random effect of the cell."""
    if design.inseparable is not None:
        parts = joined(cells, design.inseparable)
        residuals = np.bincount(parts, residuals).astype(float)
        cells = cells[np.unique(parts, return_index=True)[1]]

    def over_pairs(terms: Floats) -> float:
        """The sum of their products, for each two in a cell."""
        return float(np.sum(np.bincount(cells, terms) ** 2 - np.bincount(cells, terms**2)) / 2)

    return over_pairs(residuals) > _CLEARLY * max(over_pairs(residuals**2), 0.0) ** 0.5


def _bends(points: Floats, residuals: Floats, design: Design) -> list[sparse.csr_array]:
    """A finer curve in each feature that needs one."""
    return [
        curve(each, _BANDS) for each in points.T if is_clustered(residuals, (_BANDS * ndtr(each)).astype(int), design)
    ]


def _products(points: Floats, residuals: Floats, design: Design) -> list[sparse.csr_array]:
    """Those of two features that go most with the residuals."""
    rows = design.effective_rows.sum()
    first, second = np.triu_indices(points.shape[1])
    weighted = points * residuals[:, None]
    sums = (weighted.T @ points)[first, second]
    variances = ((weighted**2).T @ points**2)[first, second] * design.design_effect
    t = np.abs(sums) / np.sqrt(variances + 1e-12)
    chance = min(rows / _ROWS_PER_FALSE_PRODUCT, _MOST_PRODUCTS / 2, len(t) / 4) / len(t)
    leading = np.argsort(-t, kind="stable")[: int(min(_MOST_PRODUCTS, rows / _ROWS_PER_PRODUCT))]
    chosen = leading[t[leading] > -ndtri(chance / 2)]
    return [sparse.csr_array(standardised(points[:, [first[i]]] * points[:, [second[i]]])) for i in chosen]
