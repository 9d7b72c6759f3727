"""The share of each sample that lies where the other has no rows, so that the ratio there could be any size.

Each function gives y's share, then x's.
"""

import math
from collections.abc import Iterator

import numpy as np

from fdiv._core.arrays import Floats
from fdiv.ratio.model import Scores
from fdiv.tables.pair import Pair

# A log ratio is beyond reach within so many nats of the log of the other sample's rows, where it expects about twelve.
_MARGIN = 2.5
# The rows beyond the other sample's last are held against those between two of its last ten. Where a tail merely thins
# out, as between Gaussians that are two standard deviations apart, they are about five times as many.
_EDGE_ROWS, _ABRUPT = 10, 18
# Rows are far out by chance this seldom.
_LEVEL = 0.001


def beyond_reach(scores: Scores) -> list[float]:
    """Where the scores exceed what the other's rows can show, which is a ratio near their number."""
    found = []
    for own, own_weights, others, _ in _each_side(scores):
        reach = max(_MARGIN, math.log(len(others) / scores.design_effect) - _MARGIN)
        found.append(float(np.average(own > reach, weights=own_weights)))
    return found


def cut_off(scores: Scores) -> list[float]:
    """What lies past an abrupt end of the other's rows. It is 0 where they only thin out."""
    found = []
    for own, own_weights, others, other_weights in _each_side(scores):
        edge = np.partition(others, -min(len(others), _EDGE_ROWS + 1))[-_EDGE_ROWS - 1 :]
        first, last = edge.min(), edge.max()
        beyond = own_weights @ (own > last)
        between_two = own_weights @ ((own >= first) & (own <= last)) / (other_weights @ (others >= first))
        is_abrupt = beyond > _ABRUPT * scores.design_effect * max(between_two, len(own) / len(others), 0.5)
        found.append(float(beyond / own_weights.sum()) if is_abrupt else 0.0)
    return found


def far_out(pair: Pair) -> list[float]:
    """What lies outside a column's range in the other sample by more than that range's own width."""
    numeric = [index for index in pair.schema.used if pair.schema.fields[index].kind != "text"]
    found = []
    for own, other in (pair.samples[::-1], pair.samples):
        most = max((_far_outside(own.columns[index], other.columns[index]) for index in numeric), default=0)
        # The chance that so many of the outermost rows come from one sample.
        chance = (len(own) / sum(pair.sizes)) ** (most / pair.design.design_effect) * len(numeric)
        found.append(most / len(own) if chance < _LEVEL else 0.0)
    return found


def _far_outside(values: Floats, others: Floats) -> int:
    low = np.float64(np.fmin.reduce(others))
    high = np.float64(np.fmax.reduce(others))
    with np.errstate(over="ignore"):
        return int(np.count_nonzero((values < 2 * low - high) | (values > 2 * high - low)))


def _each_side(scores: Scores) -> Iterator[tuple[Floats, Floats, Floats, Floats]]:
    """A sample's scores and weights, and the other's, signed so that higher is more like the first."""
    weights = np.ones(len(scores.log_ratio)) if scores.weights is None else scores.weights
    for sign, is_own in ((-1, ~scores.is_x), (1, scores.is_x)):
        yield sign * scores.log_ratio[is_own], weights[is_own], sign * scores.log_ratio[~is_own], weights[~is_own]
