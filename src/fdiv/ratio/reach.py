"""The share of each sample that lies where the other has no rows, so that the ratio there could be any size."""

import math

import numpy as np

from fdiv._core.arrays import Floats
from fdiv.ratio.model import Scores
from fdiv.tables.pair import Pair

# The rows beyond the other sample's last are held against those between two of its last ten. Where a tail merely thins
# out, as between Gaussians that are two standard deviations apart, they are about five times as many.
_EDGE_ROWS, _ABRUPT = 10, 18
_LEVEL = 0.001


def beyond_reach(scores: Scores) -> list[float]:
    """For y, then x: where the scores exceed what the other's rows can show, which is a ratio near their number."""
    s, is_x, weights = scores.log_ratio, scores.is_x, _weights(scores)
    sides = ((-1, ~is_x), (1, is_x))
    beyond = (
        (sign * s[own] > max(2.5, math.log((~own).sum() / scores.design_effect) - 2.5), own) for sign, own in sides
    )
    return [float(np.average(rows, weights=weights[own])) for rows, own in beyond]


def cut_off(scores: Scores) -> list[float]:
    """For y, then x: what lies past an abrupt end of the other's rows. It is 0 where they only thin out."""
    found, weights = [], _weights(scores)
    for sign, own in ((-1, ~scores.is_x), (1, scores.is_x)):
        mine, others = (sign * scores.log_ratio[side] for side in (own, ~own))
        last = np.sort(others[np.argpartition(others, -min(len(others), _EDGE_ROWS + 1))[-_EDGE_ROWS - 1 :]])
        beyond = weights[own] @ (mine > last[-1])
        between = weights[own] @ ((mine >= last[0]) & (mine <= last[-1])) / (weights[~own] @ (others >= last[0]))
        is_abrupt = beyond > _ABRUPT * scores.design_effect * max(between, len(mine) / len(others), 0.5)
        found.append(float(beyond / weights[own].sum()) * is_abrupt)
    return found


def far_out(pair: Pair) -> list[float]:
    """For y, then x: what lies outside a column's range in the other sample by more than that range's own width."""
    found, numeric = [], [i for i in pair.schema.used if pair.schema.fields[i].kind != "text"]
    for own, other in (pair.samples[::-1], pair.samples):
        most = 0
        for index in numeric:
            low, high = (np.float64(end.reduce(other.columns[index])) for end in (np.fmin, np.fmax))
            values = own.columns[index]
            with np.errstate(over="ignore"):
                most = max(most, int(np.count_nonzero((values < 2 * low - high) | (values > 2 * high - low))))
        # The chance that so many of the outermost rows come from one sample.
        chance = (len(own) / sum(pair.sizes)) ** (most / pair.design.design_effect) * len(numeric)
        found.append(most / len(own) * (chance < _LEVEL))
    return found


def _weights(scores: Scores) -> Floats:
    return np.ones(len(scores.log_ratio)) if scores.weights is None else scores.weights
