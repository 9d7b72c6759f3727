"""Each column's share of a difference, as its Shapley value, from a sample of orders (Castro, Gómez and Tejada, 2009).

A set of columns is credited with the Jensen-Shannon divergence that quick learners find in those columns alone. A
column's share is what it adds to the columns before it, averaged over orders. A changed dependence therefore goes to
the columns that take part in it, and copies of a column split its share.
"""

from collections.abc import Sequence

import numpy as np

from fdiv._core.arrays import Booleans, Floats, Integers
from fdiv._runtime.threads import run
from fdiv.inference.cross_fitting import splits_of
from fdiv.profiles.changes import Changes, Relation
from fdiv.ratio.features.space import FeatureSpace
from fdiv.ratio.learners.screening import column_evidence
from fdiv.ratio.training import BinnedPair
from fdiv.samples.explaining.coalitions import QuickLearners
from fdiv.tables.design.design import deal_folds
from fdiv.tables.pair import Pair

# These bound the time, which is then a second or two: rows a side, folds, and indicators for a text column.
_MOST_ROWS, _FOLDS, _INDICATORS = 1500, 3, 8
# Beyond so many columns or features, the least telling play as one, and split its share by their own shifts.
_MOST_PLAYERS, _MOST_FEATURES = 40, 150
# Neighbours work in few columns, and are tried on every set of the first so many.
_NEIGHBOUR_PLAYERS = 4
# So many orders are drawn, and each is also reversed, which gives early turns to those that had late ones.
_ORDERS, _ORDERS_OF_COUNTS = 16, 128
# Quick learners find a difference if its js times the rows is at least this, about seven standard errors.
_VISIBLE = 25
# The noise in the votes of a few dozen neighbours costs more than a js of this size can gain, however many the rows.
_HIDDEN_FROM_NEIGHBOURS = 0.003


def column_shares(changes: Changes, binned: BinnedPair, total: float, rng: np.random.Generator) -> Floats:
    """One share for each column that is compared. They add up to 1. `total` is the js of them all."""
    pair, design = binned.pair, binned.pair.design
    known = sorted(changes.beyond_chance(), key=lambda each: -each.joint)
    rows = pair.typed.sample(_MOST_ROWS, rng)
    rows = rows[design.resampled(rows, rng)]
    if known and not is_visible(total, pair):
        return shares_from_counts(known, total, len(pair.fields), rng)

    space = FeatureSpace(pair.fields, pair.typed.take(rows), _INDICATORS)
    targets = pair.targets(rows)
    folds = deal_folds(targets == 1, design.units_of(rows), rng) if design.is_plain else design.folds(rng)[rows]
    learners = QuickLearners(space, targets, splits_of(folds % _FOLDS), rng)
    evidence = column_evidence(space[space.ranks], targets)
    game = _Game(learners, space.owners, _players(known, space.owners, evidence), known)

    orders = _both_ways(len(game.players) + 1, _ORDERS, rng)
    *of_players, of_rest = game.gains(orders, total > _HIDDEN_FROM_NEIGHBOURS, binned.threads).sum(axis=0)
    shares = np.zeros(len(pair.fields))
    shares[game.players] = of_players
    if game.rest.size:
        alone = np.maximum(learners.js(learners.marginal[:, game.rest]), 1e-12)
        np.add.at(shares, space.owners[game.rest], of_rest * alone / alone.sum())
    if not shares.any():
        np.add.at(shares, space.owners, evidence + 1e-12)
    return shares / shares.sum()


def is_visible(js: float, pair: Pair) -> bool:
    """Whether the quick learners can find a difference of this size."""
    rows = sum(min(size, _MOST_ROWS) for size in pair.sizes)
    return js * min(rows, sum(pair.sizes) / pair.design.design_effect) >= _VISIBLE


def _both_ways(players: int, count: int, rng: np.random.Generator) -> list[Integers]:
    orders = [rng.permutation(players) for _ in range(count)]
    return [*orders, *(order[::-1] for order in orders)]


def _players(known: Sequence[Relation], owners: Integers, evidence: Floats) -> list[int]:
    """The columns that play by themselves, the most telling first."""
    by_evidence = owners[np.argsort(-evidence, kind="stable")].tolist()
    ranked = list(dict.fromkeys([*(column for each in known for column in each.columns), *by_evidence]))
    features_so_far = np.cumsum([np.count_nonzero(owners == column) for column in ranked])
    return ranked[: np.clip(np.count_nonzero(features_so_far <= _MOST_FEATURES), 1, _MOST_PLAYERS)]


def shares_from_counts(known: Sequence[Relation], total: float, width: int, rng: np.random.Generator) -> Floats:
    """Where a few rows cannot show the difference, it is small, and small divergences add up, as far as the total."""
    most = max(total, known[0].joint)
    shares = np.zeros(width)
    for order in _both_ways(width, _ORDERS_OF_COUNTS, rng):
        turns = np.argsort(order)
        # A change counts once the last of its columns has joined.
        complete_at = [turns[list(each.columns)].max() for each in known]
        so_far = np.cumsum(np.bincount(complete_at, [each.js for each in known], width)).clip(max=most)
        shares += np.diff(so_far, prepend=0)[turns]
    return shares / shares.sum()


class _Game:
    """Players are numbered by their place in `players`. One more, the last, stands for the `rest` of the features."""

    def __init__(
        self, learners: QuickLearners, owners: Integers, players: list[int], known: Sequence[Relation]
    ) -> None:
        self._learners = learners
        self.players = players
        self.rest = np.flatnonzero(~np.isin(owners, players))
        own_features = [np.flatnonzero(owners == column) for column in players]
        self._additive = np.column_stack(
            [learners.marginal[:, each].sum(axis=1) for each in (*own_features, self.rest)]
        )
        # The rest are too many for any learner but the additive one.
        self._features = [*own_features, np.empty(0, int)]
        self._counted = [
            ([players.index(column) for column in each.columns], each.joint)
            for each in known[: 4 * _MOST_PLAYERS]
            if set(each.columns) <= set(players)
        ]

    def gains(self, orders: Sequence[Integers], asks_neighbours: bool, threads: int) -> Floats:
        """Orders by players: what each adds to those before it."""
        learners = self._learners
        learnt = [
            np.array([learners.js(np.cumsum(self._additive[:, order], axis=1)) for order in orders]),
            learners.by_gaussians(self._features, orders, threads),
        ]
        if asks_neighbours:
            learnt.append(self._by_neighbours(orders, threads))
        return np.array([self._gains(*each) for each in zip(orders, np.max(learnt, axis=0), strict=True)])

    def _gains(self, order: Integers, learnt: Floats) -> Floats:
        turns = np.argsort(order)
        counted = np.zeros(len(order))
        for players, js in self._counted:
            last = turns[players].max()
            counted[last] = max(counted[last], js)
        values = np.maximum(counted, learnt - self._learners.noise)
        # More columns never hold less, whatever the learners make of them.
        return np.diff(np.maximum.accumulate(np.r_[0, values]))[turns]

    def _by_neighbours(self, orders: Sequence[Integers], threads: int) -> Floats:
        """Orders by turns. Many turns have the same leading players so far, and each such set is measured once."""

        def js(has_joined: Booleans) -> float:
            features = [each for each, is_in in zip(self._features, has_joined, strict=False) if is_in and each.size]
            return self._learners.by_neighbours(np.concatenate(features)) if features else 0.0

        turns = np.argsort(orders)
        have_joined = turns[:, None, :_NEIGHBOUR_PLAYERS] <= np.arange(turns.shape[1])[:, None]
        sets, which = np.unique(np.vstack(list(have_joined)), axis=0, return_inverse=True)
        return np.array(run(js, list(sets), threads, "Explaining"))[which].reshape(turns.shape)
