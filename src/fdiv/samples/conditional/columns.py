"""Whether one column changed for the same mix, and in which way."""

from collections.abc import Iterator
from enum import Enum, auto
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from fdiv._core.arrays import Floats, standardised
from fdiv._core.results import LEVEL
from fdiv.samples.conditional.balanced import Within
from fdiv.samples.conditional.gain import Signals
from fdiv.samples.conditional.mix.basis import indicators, normal_scores
from fdiv.samples.conditional.mix.model import Mix
from fdiv.samples.conditional.mix.strata import by_frequency
from fdiv.tables.design.design import Design
from fdiv.tables.meaning.column.field import Field

# So many of a text's commonest values are tested one by one. The learnt scores tell all of them apart.
_COMMON_VALUES = 30
# A change of level is sought along so many features of the given columns.
_MOST_SLOPES = 30
# A tail is cut at each of these shares, if it then holds so many rows.
_TAILS, _FEWEST_IN_A_TAIL = 4.0 ** -np.arange(1, 8), 8


class Way(Enum):
    LEVEL = auto()
    SLOPE = auto()  # it follows the given columns more closely, or less
    SLOPES = auto()  # it follows one of them differently
    SPREAD = auto()
    TAILS = auto()  # of the number against the rows of its mix
    VALUES = auto()  # some are more common, in any mix
    MISSING = auto()
    LEARNT = auto()


# Each way's share of the level, by how common such a change is. A column shares it among the ways that it has.
_SHARES = {
    Way.LEVEL: 0.3,
    Way.SLOPE: 0.15,
    Way.SLOPES: 0.1,
    Way.SPREAD: 0.08,
    Way.TAILS: 0.07,
    Way.VALUES: 0.1,
    Way.MISSING: 0.1,
    Way.LEARNT: 0.1,
}


class Evidence(NamedTuple):
    pvalue: float  # adjusted for all that was tried in the column
    way: Way  # the clearest
    signals: Signals  # those that show a change best
    is_wider: bool  # in y


def leading_score(field: Field, values: Floats) -> Floats:
    """The one number that says most of a column."""
    return (by_frequency(values) == 0).astype(float) if field.kind == "text" else normal_scores(values)


def evidence_of(field: Field, values: Floats, learnt: Floats, mix: Mix, design: Design) -> Evidence:
    """`learnt` are held-out scores from this column and the given ones."""
    within = Within.of(leading_score(field, values), mix)
    pvalues = {Way.LEARNT: mix.learnt_pvalue(learnt, design, within.covariates)}
    largest_t = {}
    leading = []
    for way, features in _features(field, values, within, mix):
        test = mix.test(features, design, within.covariates)
        pvalues[way] = float(test.pvalues.min()) * features.shape[1]
        largest_t[way] = np.abs(test.t).max()
        if way in (Way.LEVEL, Way.SLOPE, Way.SPREAD):
            # Of several, the first is taken: choosing the best would flatter it.
            leading.append(standardised(features[:, 0]))
    total = sum(_SHARES[way] for way in pvalues)
    adjusted = {way: min(1.0, pvalue * total / _SHARES[way]) for way, pvalue in pvalues.items()}
    # The learnt scores say nothing of how it changed, so any other way is preferred. p-values may tie at 0.
    shown = [way for way in largest_t if adjusted[way] <= LEVEL]
    clearest = max(shown, key=largest_t.__getitem__, default=Way.LEARNT)
    is_wider = bool(mix.test(np.abs(within.residuals)[:, None], design).t[0] < 0)
    signals = Signals(learnt[:, None], np.column_stack(leading), within.covariates)
    return Evidence(min(adjusted.values()), clearest, signals, is_wider)


def _features(field: Field, values: Floats, within: Within, mix: Mix) -> Iterator[tuple[Way, Floats]]:
    is_missing = np.isnan(values)
    if is_missing.any():
        yield Way.MISSING, is_missing[:, None].astype(float)
    ranked = by_frequency(values)
    if field.kind == "text" and ranked.max() > 1:
        levels = indicators(ranked.clip(max=_COMMON_VALUES)).toarray()
        left = mix.residuals(levels)
        yield Way.LEVEL, levels
        yield Way.SLOPE, left * _centred(levels - left, mix)
    else:
        yield Way.LEVEL, leading_score(field, values)[:, None]
        yield Way.SLOPE, within.residuals[:, None] * _centred(within.fitted[:, None], mix)
    yield Way.SLOPES, within.residuals[:, None] * _centred(mix.basis.points[:, :_MOST_SLOPES], mix)

    if field.kind != "text" and ranked.max() > 1:
        scores = ndtri(within.percentiles(mix) / 100)
        yield Way.SPREAD, np.abs(scores)[:, None]
        # The scores themselves show a shift best where the residuals have long tails.
        yield Way.TAILS, np.column_stack([scores, *_tails(scores)])
        # A default that took the place of real values is common, wherever it lies.
        yield Way.VALUES, np.column_stack([ranked == 0, *_tails(values)]).astype(float)


def _centred(features: Floats, mix: Mix) -> Floats:
    """So that a change of level is no change of slope. One that does not vary becomes 0."""
    scaled = standardised(features.round(6))
    return scaled - np.average(scaled, axis=0, weights=mix.information)


def _tails(values: Floats) -> list[Floats]:
    present = values[~np.isnan(values)]
    shares = _TAILS[len(present) * _TAILS >= _FEWEST_IN_A_TAIL]
    lows, highs = (np.unique(np.quantile(present, each, method="nearest")) for each in (shares, 1 - shares))
    return [*(values <= low for low in lows), *(values >= high for high in highs)]
