"""The mean that a number of x's rows would have on y's (Robins, Rotnitzky and Zhao, 1994).

A regression on x predicts the number at y's rows, and the weighted mean of its errors on x corrects it. The result is
right if either the regression or the weights are.
"""

import math
from dataclasses import replace

import numpy as np
from scipy.optimize import nnls

from fdiv._core.arrays import Floats
from fdiv._core.notices import InputError, Notice
from fdiv._core.results import Effect
from fdiv._core.spelling import option
from fdiv.inference.cross_fitting import Split
from fdiv.inference.intervals import noise_of
from fdiv.profiles.effects import Moments, effect_of, from_0_to_1
from fdiv.samples.conditional.mix.basis import KNOTS_OF_AN_INDEX, curve, normal_scores
from fdiv.samples.conditional.mix.model import Mix
from fdiv.samples.conditional.mix.overlap import NOTABLE
from fdiv.samples.conditional.mix.regression import Regression, by_trees, least_squares
from fdiv.tables.design.design import FOLDS, Design
from fdiv.tables.meaning.column.field import Field

# The penalties, in rows, between which the blend chooses.
_LIGHT, _MIDDLING, _HEAVY = 0.3, 30.0, 300.0
# The blend gets a curve if x has so many independent rows for each of its knots.
_ROWS_PER_KNOT = 30
# Past this share of y with no like in x, there is no answer.
_TOO_MUCH = 0.05
# With fewer rows of x in effect, the spread of their errors is itself too uncertain for the interval.
_FEWEST_EFFECTIVE = 50


def mean_on_y(mix: Mix, of_x: Floats) -> Effect:
    design, beyond = mix.fit.pair.design, mix.overlap.y
    _check_answerable(mix)
    is_x, weights = design.is_x, mix.labels.weights
    n, m = design.sizes
    shares_x, shares_y = weights * is_x / n, weights * ~is_x / m
    values, low, half_range = from_0_to_1(np.append(of_x, np.full(m, np.nan)))
    own_mean = float(shares_x @ values)
    spread = math.sqrt(shares_x @ (values - own_mean) ** 2)

    predictions = _predictions(mix, values)
    ratios = np.exp(-mix.fit.held_out) * shares_x
    # No row may count for more than the root of their number (Ionides, 2008).
    ratios = np.minimum(ratios, ratios.sum() / math.sqrt(n))
    ratios /= ratios.sum()
    effective = 1 / (ratios @ ratios)
    errors = values - predictions
    mean = float(np.clip(shares_y @ predictions + _correction(errors, ratios, shares_x, design), 0, 1))

    from_x = ratios * (errors - ratios @ errors)
    from_y = shares_y * (predictions - shares_y @ predictions)
    noise = noise_of(from_x + from_y, np.ones(n + m, bool), design).of_at_most(effective)
    # y's own values will scatter about their predictions as x's do.
    scatter = noise_of(from_x, is_x, design).variance * effective * (shares_y @ shares_y)
    # A row with no like in x may be off by as much as the values vary; one whose stratum x lacks, as predictions do.
    is_unseen = ~np.isin(mix.basis.strata, mix.basis.strata[is_x]) & ~beyond.rows
    unknown = beyond.share * spread + shares_y @ is_unseen * math.sqrt(np.cov(predictions, aweights=shares_x))
    noise = noise._replace(variance=noise.variance + scatter + unknown**2)

    moments = Moments([own_mean, mean], [spread**2], low, half_range, is_amount=low >= 0)
    change = effect_of(Field("values"), moments, noise, design)
    notices = list(change.warnings)
    if beyond.share > NOTABLE:
        sentence = f"{beyond.sentence}. Their values were extrapolated, and the interval widened for that."
        notices.append(Notice("unmatched-rows", sentence))
    if effective < min(_FEWEST_EFFECTIVE, n / 2):
        sentence = f"In effect only {effective:.0f} rows of x are like y's, so the interval is rough."
        notices.append(Notice("few-rows", sentence))
    return replace(change, value=low + mean * half_range * 2, warnings=tuple(notices))


def _check_answerable(mix: Mix) -> None:
    if mix.overlap.y.share > _TOO_MUCH:
        raise InputError(
            f"{mix.overlap.y.sentence}, so the mean there could be anything. Leave those rows out, or name the columns "
            f"that the values depend on in {option('given')}."
        )
    folds = mix.fit.ratio.folds[mix.fit.pair.design.is_x]
    if len(folds) < 2 * FOLDS or len(np.unique(folds)) < 2:
        raise InputError(f"expected needs at least {2 * FOLDS} rows of x, in two or more independent groups.")


def _correction(errors: Floats, ratios: Floats, shares: Floats, design: Design) -> float:
    """The errors' mean under the ratios, drawn towards their plain mean as far as noise could explain the gap.

    Most of the gap is noise where the regression is good. One that is real counts in full, given enough rows.
    """
    plain, weighted = shares @ errors, ratios @ errors
    gap = weighted - plain
    variance = noise_of((ratios - shares) * (errors - weighted), design.is_x, design).variance
    return float(plain + gap * gap**2 / (gap**2 + variance)) if variance else float(weighted)


def _predictions(mix: Mix, values: Floats) -> Floats:
    """For every row, by a blend of regressions on the rows of x in the other folds."""
    design = mix.fit.pair.design
    is_x = design.is_x
    weights = mix.labels.weights * is_x

    def by_ridge(targets: Floats, ridge: float) -> Floats:
        held_out = np.empty(targets.shape)
        for _, rows in mix.splits:
            training = weights.copy()
            training[rows] = 0
            held_out[rows] = Regression(mix.basis, training, ridge).fitted(targets)[rows]
        # The blend is fitted to x, so it must meet nothing in y that is far from what it met there.
        return held_out.clip(held_out[is_x].min(axis=0), held_out[is_x].max(axis=0))

    light, index = by_ridge(np.column_stack([values, normal_scores(np.where(is_x, values, np.nan))]), _LIGHT).T
    middling, heavy = (by_ridge(values[:, None], ridge)[:, 0] for ridge in (_MIDDLING, _HEAVY))
    points = np.column_stack([mix.basis.points, mix.fit.held_out, middling])
    trees = by_trees(points, values, [Split(train[is_x[train]], rows) for train, rows in mix.splits], mix.fit.threads)
    candidates = [light, middling, heavy, trees[:, 0].clip(trees[is_x].min(), trees[is_x].max())]
    if design.effective_rows[0] >= _ROWS_PER_KNOT * KNOTS_OF_AN_INDEX:
        # A number often bends with a sum that is straight in its normal score, as a price does.
        candidates.append(least_squares(curve(index, KNOTS_OF_AN_INDEX).toarray(), values, weights))

    # Non-negative weights (Breiman, 1996).
    mean, roots = np.average(values, weights=weights), np.sqrt(weights)
    centred = np.column_stack(candidates) - np.average(candidates, axis=1, weights=weights)
    return mean + centred @ nnls(centred * roots[:, None], (values - mean) * roots)[0]
