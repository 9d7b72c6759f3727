"""Each column's share of a difference, as its Shapley value.

A set of columns is credited with the Jensen-Shannon divergence that quick learners find in those columns alone, on
held-out rows. A column's share is what it adds to the columns before it, averaged over orders. A changed dependence
therefore goes to the columns that take part in it, and copies of a column split its share.
"""

from functools import cache

import numpy as np
from scipy.linalg import solve_triangular

from fdiv._core.arrays import Booleans, Floats, Integers
from fdiv._runtime.threads import run
from fdiv.ratio import screening
from fdiv.ratio.learners import votes
from fdiv.ratio.views import Views, bumps, nearest_rows
from fdiv.samples.changes import LEVEL, Changes, Relation
from fdiv.tables.design.design import deal_folds

_MOST_ROWS = 1500
# Beyond this many, the least telling columns play as one, and split its share by their own shifts.
_MOST_PLAYERS = 40
_MOST_FEATURES = 150
_NEIGHBOUR_PLAYERS = 4
_ORDERS = 16
# Quick learners find a difference if its js times the rows is at least this, about seven standard errors.
_VISIBLE = 25


def column_shares(changes: Changes, total: float, rng: np.random.Generator) -> Floats:
    """One share for each column that is compared. They add up to 1. `total` is the js of them all."""
    pair, threads = changes.features.pair, changes.features.threads
    own = [Relation((i,), each.js, each.js, each.pvalue) for i, each in enumerate(changes.own)]
    known = sorted((each for each in (*own, *changes.relations) if each.pvalue <= LEVEL), key=lambda each: -each.joint)
    rows = pair.subsample(_MOST_ROWS, rng)
    rows = rows[pair.design.resampled(rows, rng)]
    if known and total * min(len(rows), sum(pair.sizes) / pair.design.design_effect) < _VISIBLE:
        return _from_counts(known, total, len(own), rng)
    views, targets = Views(pair.fields, pair.matrix(rows), indicators=8), pair.targets(rows)
    owners = views.owners
    design = pair.design
    folds = (deal_folds(targets == 1, design.units_of(rows), rng) if design.is_plain else design.folds(rng)[rows]) % 3
    evidence = screening.evidence(views[views.ranks], targets)

    ranked = list(
        dict.fromkeys(
            [*(i for each in known for i in each.columns), *owners[np.argsort(-evidence, kind="stable")].tolist()]
        )
    )
    fits = np.cumsum([np.count_nonzero(owners == column) for column in ranked]) <= _MOST_FEATURES
    players: list[Integers] = [
        np.flatnonzero(owners == column) for column in ranked[: min(_MOST_PLAYERS, max(1, fits.sum()))]
    ]
    marginal = _marginal_scores(views, targets, folds)
    rest = np.setdiff1d(np.arange(views.width), np.concatenate(players))
    counted = [each._replace(columns=tuple(map(ranked.index, each.columns))) for each in known[: 4 * _MOST_PLAYERS]]
    game = _Game(
        views,
        targets,
        folds,
        players,
        marginal,
        marginal[:, rest].sum(axis=1),
        counted,
        rng.permutation(len(rows))[:1500],
    )

    orders = [rng.permutation(len(players) + 1) for _ in range(_ORDERS)]
    # Each order's reverse gives early turns to those that had late ones.
    gains = np.sum(run(game.gains, [*orders, *(order[::-1] for order in orders)], threads, "Explaining"), axis=0)
    shares = np.zeros(len(pair.fields))
    shares[ranked[: len(players)]] = gains[:-1]
    if rest.size:
        weights = np.maximum(_held_out_js(marginal[:, rest], targets), 1e-12)
        np.add.at(shares, owners[rest], gains[-1] * weights / weights.sum())
    if not shares.any():
        np.add.at(shares, owners, evidence + 1e-12)
    return shares / shares.sum()


def _from_counts(known: list[Relation], total: float, width: int, rng: np.random.Generator) -> Floats:
    """Where a few rows cannot show the difference, it is small, and small divergences add up, as far as the total."""
    shares, most = np.zeros(width), max(total, known[0].joint)
    for order in (rng.permutation(width) for _ in range(8 * _ORDERS)):
        for turns in (order, width - 1 - order):
            added = np.bincount([turns[list(each.columns)].max() for each in known], [each.js for each in known], width)
            shares += np.diff(np.cumsum(added).clip(max=most), prepend=0)[turns]
    return shares / shares.sum()


class _Game:
    def __init__(
        self,
        views: Views,
        targets: Floats,
        folds: Integers,
        players: list[Integers],
        marginal: Floats,
        of_rest: Floats,
        counted: list[Relation],
        references: Integers,
    ) -> None:
        self.views, self.targets, self.folds, self.players = views, targets, folds, players
        self.additive = np.column_stack([*(marginal[:, features].sum(axis=1) for features in players), of_rest])
        self.counted, self.references = [each for each in counted if max(each.columns) < len(players)], references
        self.by_neighbours = cache(self._by_neighbours)

    def gains(self, order: Integers) -> Floats:
        """What each player adds to those before it."""
        playing = [self.players[i] if i < len(self.players) else np.empty(0, int) for i in order]
        ends = np.cumsum([len(features) for features in playing])
        points = self.views[self.views.normal][:, np.concatenate(playing)]
        models = [np.cumsum(self.additive[:, order], axis=1)]
        for own_share in (0.0, 0.95):
            steps = np.zeros((len(points), points.shape[1] + 1))
            for fold in np.unique(self.folds):
                steps[self.folds == fold, 1:] = _gaussian_steps(points, self.targets, self.folds == fold, own_share)
            models.append(np.cumsum(steps, axis=1)[:, ends])
        values = [_held_out_js(scores, self.targets) for scores in models]
        prefixes = [frozenset(i for i in order[: k + 1].tolist() if i < _NEIGHBOUR_PLAYERS) for k in range(len(order))]
        values.append(np.array([self.by_neighbours(prefix) for prefix in prefixes]))
        turns, exact = np.argsort(order), np.zeros(len(order))
        for each in self.counted:
            last = turns[list(each.columns)].max()
            exact[last] = max(exact[last], each.joint)
        # The best of so many noisy values is above 0 by about this much when nothing differs.
        values = [exact, *(each - 2 / len(points) for each in values)]
        # More columns never hold less, whatever the learners make of them.
        best = np.maximum.accumulate(np.r_[0, np.max(values, axis=0)])
        return np.diff(best)[np.argsort(order)]

    def _by_neighbours(self, members: frozenset[int]) -> float:
        features = [feature for i in sorted(members) if i < len(self.players) for feature in self.players[i]]
        if not features:
            return 0.0
        points, references = self.views[self.views.normal][:, features], self.references
        neighbours = references[nearest_rows(points, points[references], 60)]
        scores = np.zeros((len(points), 2))
        for fold in np.unique(self.folds):
            held = self.folds == fold
            scores[held] = np.column_stack(votes(neighbours, self.targets, np.flatnonzero(~held)))[held]
        return float(_held_out_js(scores - np.log(self.targets.mean() / (1 - self.targets.mean())), self.targets).max())


def _held_out_js(scores: Floats, targets: Floats) -> Floats:
    """The held-out Jensen-Shannon divergence of each column of log ratios, taken as they are or damped."""
    against = (scores * (1 - 2 * targets)[:, None]).clip(-30, 8).astype(np.float32)
    weights = np.where(targets == 1, 0.5 / targets.sum(), 0.5 / (1 - targets).sum())
    return np.log(2) - np.min([weights @ np.log(1 + np.exp(damping * against)) for damping in (1, 0.4)], axis=0) - 1e-6


def _marginal_scores(views: Views, targets: Floats, folds: Integers) -> Floats:
    """Each column's own held-out log ratio, from smoothed histograms of its ranks."""
    tents, scores = bumps(views[views.ranks], 5), np.zeros((views.count, views.width))
    for fold in np.unique(folds):
        held = folds == fold
        sides = [tents[~held & (targets == side)] for side in (1, 0)]
        prior = 4 * tents.mean(axis=0) + 1e-9
        of_x, of_y = ((side.sum(axis=0) + prior) / (len(side) + 4) for side in sides)
        scores[held] = (tents[held] * np.log(of_x / of_y)).sum(axis=2)
    return scores


def _gaussian_steps(points: Floats, targets: Floats, held: Booleans, own_share: float) -> Floats:
    """What each column adds to the Gaussian log ratio of those before it. One Cholesky factor gives them all."""
    sides = [points[~held & (targets == side)] for side in (1, 0)]
    means = [side.sum(axis=0) / max(1, len(side)) for side in sides]
    scatters = [(side - mean).T @ (side - mean) for side, mean in zip(sides, means, strict=True)]
    shared = (scatters[0] + scatters[1] + 2 * np.eye(points.shape[1])) / ((~held).sum() + 2)
    logs = []
    for side, mean, scatter in zip(sides, means, scatters, strict=True):
        share = own_share * len(side) / (len(side) + len(mean) / 2)
        factor = np.linalg.cholesky(share * scatter / max(1, len(side)) + (1 - share) * shared)
        standard = solve_triangular(factor, (points[held] - mean).T, lower=True, check_finite=False).T
        logs.append(-(standard**2) / 2 - np.log(np.diag(factor)))
    return logs[0] - logs[1]
