"""Functions of the given columns, enough of them that a sum comes near to any smooth one."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np
from scipy import sparse
from scipy.special import ndtr, ndtri

from fdiv._core.arrays import Floats, Integers, mid_ranks, standardised
from fdiv.ratio.features.space import FeatureSpace
from fdiv.samples.conditional.mix.strata import by_frequency, strata_of
from fdiv.tables.meaning.column.field import Field
from fdiv.tables.pair import Pair

# Each function uses up one row's evidence. With so many rows for each, that costs under a tenth.
_ROWS_PER_FUNCTION = 12
# No curve can stand for a code. Those that are not in the strata get an indicator for so many rows, and so many in all.
_ROWS_PER_LEVEL, _MOST_LEVELS = 4, 1000
# These bound the time and the memory: functions, multiplications for one Gram matrix, and stored numbers.
_MOST_FUNCTIONS, _MOST_PRODUCTS, _MOST_CELLS = 500, 4e10, 4e7
# A curve needs so many knots to bend, and gains nothing from more than the last. One in a product has four.
_FEWEST_KNOTS, _MOST_KNOTS, _PRODUCT_KNOTS = 3, 32, 4
# Knots reach to this normal score, beyond which one row in 200 lies.
_OUTER_SCORE = 2.6
# A curve in a fitted score has so many knots.
KNOTS_OF_AN_INDEX = 6
# For trees, a text has so many indicators, and a wide table so many principal components.
_INDICATORS, _MOST_POINTS = 30, 60


@dataclass(frozen=True, eq=False)
class Basis:
    strata: Integers  # rows that agree in the columns with few values share a number
    functions: sparse.csr_array  # rows by functions
    points: Floats  # the columns as normal scores, for learners that find their own functions
    is_complete: bool  # the strata alone tell every mix apart

    @classmethod
    def of(cls, pair: Pair, is_code: Sequence[bool]) -> "Basis":
        """For all the pair's columns. The values of a code have no order that can be relied on."""
        columns = [pair.typed.column(place) for place in range(len(pair.fields))]
        levels = [by_frequency(values) for values in columns]
        rows = pair.design.effective_rows.sum()
        strata, left_out = strata_of(levels, is_code, rows)
        space = FeatureSpace(pair.fields, np.column_stack(columns), _INDICATORS)
        parts = _functions(pair.fields, columns, space, rows, wants_products=bool(left_out))
        if codes := [levels[place] for place in left_out if is_code[place]]:
            most = int(min(_MOST_LEVELS, rows / _ROWS_PER_LEVEL) / len(codes))
            parts += [indicators(each.clip(max=most)) for each in codes]
        points = space[space.at_most(space.normal, _MOST_POINTS)]
        return cls(strata, sparse.hstack(parts, format="csr"), points, is_complete=not left_out)

    def with_functions(self, more: Floats | sparse.csr_array) -> "Basis":
        return replace(self, functions=sparse.hstack([self.functions, sparse.csr_array(more)], format="csr"))


def normal_scores(values: Floats) -> Floats:
    """Of their mid-ranks. A missing value counts as the median."""
    is_present = ~np.isnan(values)
    _, places, counts = np.unique(values[is_present], return_inverse=True, return_counts=True)
    scores = np.zeros(len(values))
    scores[is_present] = ndtri(mid_ranks(counts))[places]
    return scores


def curve(values: Floats, count: int) -> sparse.csr_array:
    """B-splines of degree 1 on at most so many knots, at even steps of the normal score; and one for missing."""
    is_missing = np.isnan(values)
    # Halved, so that the distance between two knots cannot overflow.
    present = values[~is_missing] / 2
    if not present.size:
        return indicators(np.zeros(len(values), int))
    shares = ndtr(np.linspace(-_OUTER_SCORE, _OUTER_SCORE, max(count, 2)))
    shares[[0, -1]] = 0, 1
    knots = np.unique(np.quantile(present, shares, method="nearest"))
    places = np.full(len(values), float(len(knots)))
    places[~is_missing] = np.interp(present, knots, np.arange(len(knots)))
    width = len(knots) + int(is_missing.any())
    left = places.astype(int)
    functions = np.column_stack([left, (left + 1).clip(max=width - 1)])
    weights = np.column_stack([left + 1 - places, places - left])
    return _sparse_rows(weights, functions, width)


def indicators(codes: Integers) -> sparse.csr_array:
    return _sparse_rows(np.ones((len(codes), 1)), codes[:, None], codes.max() + 1)


def _functions(
    fields: Sequence[Field], columns: Sequence[Floats], space: FeatureSpace, rows: float, wants_products: bool
) -> list[sparse.csr_array]:
    """Curves in each column and in pairs of them, as far as so many independent rows can bear."""
    size, width = space.count, len(columns)
    budget = int(min(_MOST_FUNCTIONS, rows / _ROWS_PER_FUNCTION, (_MOST_PRODUCTS / size) ** 0.5))
    each = budget // 2 // width
    if width > 1 and (each < _FEWEST_KNOTS or 3 * width * size > _MOST_CELLS):
        # Too many columns for a curve in each.
        lines = space[space.at_most(space.normal, max(1, min(budget, int(_MOST_CELLS / size))))]
        return [sparse.csr_array(standardised(lines))]

    own = [(values, field.kind == "text") for values, field in zip(columns, fields, strict=True)]
    parts = [_factor(values, is_text, each if is_text else min(each, _MOST_KNOTS)) for values, is_text in own]
    parts += [sparse.csr_array(normal_scores(values)[:, None]) for values, is_text in own if not is_text]
    pairs = width * (width - 1) // 2
    spare = budget - sum(part.shape[1] for part in parts)
    if wants_products and 0 < pairs * _PRODUCT_KNOTS**2 <= spare and 4 * pairs * size <= _MOST_CELLS:
        knots = int(min((spare / pairs) ** 0.5, 2 * _PRODUCT_KNOTS))
        coarse = [_factor(values, is_text, knots) for values, is_text in own]
        parts += [_products(first, second) for first, second in combinations(coarse, 2)]
    return parts


def _factor(values: Floats, is_text: bool, count: int) -> sparse.csr_array:
    return indicators(by_frequency(values).clip(max=max(count, 2) - 1)) if is_text else curve(values, count)


def _products(first: sparse.csr_array, second: sparse.csr_array) -> sparse.csr_array:
    """Of each function of one with each of the other. All the rows of a factor store as many numbers."""
    rows = first.shape[0]
    weights = first.data.reshape(rows, -1, 1) * second.data.reshape(rows, 1, -1)
    functions = first.indices.reshape(rows, -1, 1) * second.shape[1] + second.indices.reshape(rows, 1, -1)
    return _sparse_rows(weights.reshape(rows, -1), functions.reshape(rows, -1), first.shape[1] * second.shape[1])


def _sparse_rows(weights: Floats, functions: Integers, width: int) -> sparse.csr_array:
    """Both arrays are rows by the numbers that each stores."""
    starts = np.arange(len(weights) + 1) * weights.shape[1]
    return sparse.csr_array((weights.ravel(), functions.ravel(), starts), shape=(len(weights), width))
