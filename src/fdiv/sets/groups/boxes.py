"""Describes a population of rows by a short rule: the box that picks it out with the best F score.

The box starts tight round the population in every column. Each side then moves to its best place given the others, and
the sides that matter least are taken away, as in the peeling and pasting of Friedman and Fisher (1999).
"""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

from fdiv._core.arrays import Booleans, Floats, Integers
from fdiv.profiles.binning.bins import Bins
from fdiv.samples.explaining.conditions import Rule

# The first box leaves out this share of the population at each side.
_TRIMMED = 0.01
# The β² of the F score. A box fits the rows that it was placed on too tightly, so recall weighs a little more.
_RECALL_WEIGHT = 1.5
# A side stays if the F score would lose this much without it, and as much as so many rows make, which chance may.
_WORTH_A_SIDE, _FEWEST_ROWS = 0.01, 2
# A longer rule is not read.
_MOST_SIDES = 8


class _Side(NamedTuple):
    feature: int
    kind: Literal["lower", "upper", "values"]


def best_box(features: Sequence[Bins], codes: Integers, is_member: Booleans) -> Rule:
    """`codes` is features by rows. The columns that matter most come first. It is empty if none helps."""
    box = _Box(features, codes, is_member)
    least_loss = max(_WORTH_A_SIDE, _FEWEST_ROWS / is_member.sum())
    while True:
        box.move_sides()
        losses = {side: box.score() - box.score(without=side) for side in box.sides}
        weakest = min(losses, key=losses.__getitem__, default=None)
        if weakest is None or (losses[weakest] >= least_loss and len(losses) <= _MOST_SIDES):
            break
        box.remove(weakest)

    rule: dict[Bins, Booleans] = {}
    for side in sorted(losses, key=losses.__getitem__, reverse=True):
        bins = features[side.feature]
        rule[bins] = rule.get(bins, True) & box.sides[side]
    return rule


class _Box:
    def __init__(self, features: Sequence[Bins], codes: Integers, is_member: Booleans) -> None:
        self._codes = codes
        self._is_member = is_member
        self.sides: dict[_Side, Booleans] = {}  # the bins that each lets in
        self._shut_out = np.zeros(len(is_member), int)  # by how many sides, for each row
        for feature, bins in enumerate(features):
            shares = np.bincount(codes[feature][is_member], minlength=bins.size) / is_member.sum()
            if not bins.is_ordered:
                self._add(_Side(feature, "values"), shares > 0)
                continue
            present = shares[:-1]
            self._add(_Side(feature, "lower"), np.append(present.cumsum() > _TRIMMED, shares[-1] > 0))
            self._add(_Side(feature, "upper"), np.append(present[::-1].cumsum()[::-1] > _TRIMMED, shares[-1] > 0))

    def score(self, without: _Side | None = None) -> float:
        inside = self._shut_out == (0 if without is None else self._shuts_out(without))
        found = np.count_nonzero(inside & self._is_member)
        return float((1 + _RECALL_WEIGHT) * found / (inside.sum() + _RECALL_WEIGHT * self._is_member.sum()))

    def move_sides(self) -> None:
        """Rows raise the score if the share of members among them is above the score over 1 + β²."""
        for side, holds in list(self.sides.items()):
            gains = self._is_member - self.score() / (1 + _RECALL_WEIGHT)
            self.remove(side)
            inside = self._shut_out == 0
            by_bin = np.bincount(self._codes[side.feature][inside], gains[inside], minlength=len(holds))
            holds = _best_bins(side, by_bin.astype(float))
            if not holds.all():
                self._add(side, holds)

    def remove(self, side: _Side) -> None:
        self._shut_out -= self._shuts_out(side)
        del self.sides[side]

    def _add(self, side: _Side, holds: Booleans) -> None:
        self.sides[side] = holds
        self._shut_out += self._shuts_out(side)

    def _shuts_out(self, side: _Side) -> Booleans:
        return ~self.sides[side][self._codes[side.feature]]


def _best_bins(side: _Side, gains: Floats) -> Booleans:
    """The last bin is for missing values, and in no order."""
    if side.kind == "values":
        # Values that no row has go with the majority, which keeps the rule's list short.
        return gains >= 0 if np.sign(gains).sum() > 0 else gains > 0
    outward = slice(None) if side.kind == "upper" else slice(None, None, -1)
    totals = np.append(0.0, gains[:-1][outward].cumsum())
    best = np.flatnonzero(totals >= totals.max())
    # A side goes to the middle of an empty stretch, and away altogether if nothing lies beyond.
    end = best[-1] if best[-1] == len(totals) - 1 else best[len(best) // 2]
    return np.append((np.arange(len(gains) - 1) < end)[outward], gains[-1] >= 0)
