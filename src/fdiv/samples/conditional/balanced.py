"""The two samples, weighted to one mix, so that whatever learns from a pair learns only what else differs.

Each row's weight is its chance of being the other sample's. Those overlap weights are bounded, and give the least
variance (Li, Morgan and Zaslavsky, 2018). They are only as right as the model of the mix, so this pair proposes, and
`Mix` judges.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from fdiv._core.arrays import Floats
from fdiv.samples.conditional.mix.basis import KNOTS_OF_AN_INDEX, curve, normal_scores
from fdiv.samples.conditional.mix.model import DETERMINED, Mix
from fdiv.tables.design.units import with_design_effect
from fdiv.tables.meaning.column.field import Field
from fdiv.tables.pair import Pair

# A column gets a percentile if the mix explains this share of its variance, and so many columns do at most.
_EXPLAINED, _MOST_PERCENTILES = 0.1, 20
# A fitted spread is never taken as less than this share of the mean one.
_LEAST_SPREAD = 0.25
# If the mix leaves under this share of a number, much of that may be the error of the basis, so its curve is finer:
# a knot for so many rows, up to so many. On the weather of `benchmarks/conditional.py`, six knots raise false alarms.
_NEARLY_DETERMINED, _ROWS_PER_KNOT, _MOST_KNOTS = 0.1, 100, 24


class Balanced(NamedTuple):
    pair: Pair  # the same columns, and after them the percentiles
    owners: Sequence[int]  # for each of its columns, the place of the one that it stands for


class Within(NamedTuple):
    """A number, against the rows of the same mix."""

    fitted: Floats  # its normal score, as the mix predicts it
    covariates: Floats  # a curve in that, on which the number itself and its tails mostly depend
    residuals: Floats

    @classmethod
    def of(cls, scores: Floats, mix: Mix) -> "Within":
        fitted = scores - mix.residuals(scores[:, None])[:, 0]
        knots = KNOTS_OF_AN_INDEX
        if np.var(scores - fitted) < _NEARLY_DETERMINED * np.var(scores):
            knots = int(np.clip(mix.fit.pair.design.effective_rows.sum() / _ROWS_PER_KNOT, knots, _MOST_KNOTS))
        covariates = curve(fitted.round(6), knots).toarray()
        # Rounded, so that rows which the mix determines are tied.
        return cls(fitted, covariates, mix.residuals(scores[:, None], covariates)[:, 0].round(4))

    def percentiles(self, mix: Mix) -> Floats:
        sizes = np.abs(self.residuals)[:, None]
        spreads = (sizes - mix.residuals(sizes, self.covariates))[:, 0].clip(min=_LEAST_SPREAD * sizes.mean() + 1e-12)
        return 100 * ndtr(normal_scores(self.residuals / spreads))


def balanced(pair: Pair, others: Sequence[int], mix: Mix) -> Balanced:
    """`others` are the places of the columns that are not given."""
    is_x, weights, _ = mix.labels
    weights = weights * np.abs(is_x - mix.chances)
    weights = np.concatenate([weights[rows] / weights[rows].mean() for rows in pair.rows])

    def unexplained(place: int) -> float:
        scores = normal_scores(pair.typed.column(place))[:, None]
        return float(np.average(mix.residuals(scores)[:, 0] ** 2, weights=mix.information) / (scores.var() + 1e-12))

    left = {place: unexplained(place) for place in others if _is_number(pair, place)}
    chosen = [place for place in sorted(left, key=left.__getitem__) if DETERMINED < left[place] < 1 - _EXPLAINED]
    chosen = chosen[:_MOST_PERCENTILES]
    added = [_percentiles(pair.typed.column(place), mix) for place in chosen]
    fields = [Field(f"{_name(pair.fields[place])} (percentile for its mix)") for place in chosen]
    samples = [
        replace(sample, columns=[*sample.columns, *(values[rows] for values in added)])
        for sample, rows in zip(pair.samples, pair.rows, strict=True)
    ]
    wider = replace(pair, schema=replace(pair.schema, fields=[*pair.schema.fields, *fields]), samples=samples)
    design = with_design_effect(replace(pair.design, row_weights=weights), pair)
    return Balanced(replace(wider, design=design), [*range(len(pair.fields)), *chosen])


def _is_number(pair: Pair, place: int) -> bool:
    """One with two values has no percentiles to speak of."""
    if pair.fields[place].kind == "text":
        return False
    values = pair.typed.column(place)
    return len(np.unique(values[~np.isnan(values)])) > 2


def _percentiles(values: Floats, mix: Mix) -> Floats:
    return np.where(np.isnan(values), np.nan, Within.of(normal_scores(values), mix).percentiles(mix))


def _name(field: Field) -> str:
    return field.name if isinstance(field.name, str) else f"column {field.name}"
