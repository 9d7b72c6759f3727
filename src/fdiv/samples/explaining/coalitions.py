"""The js that quick learners find in a set of columns alone, on held-out rows."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from fdiv._core.arrays import Floats, Integers, distinct_rows, offsets
from fdiv.inference.cross_fitting import Labels, Learner, Model, Split, cross_fit
from fdiv.neighbors import nearest_rows
from fdiv.ratio.features.maps import linear_splines
from fdiv.ratio.features.space import FeatureSpace
from fdiv.ratio.learners.base import by_sample
from fdiv.ratio.learners.nonparametric import NEIGHBOURS, vote
from fdiv.ratio.logistic import log_odds
from fdiv.tables.rows import Rows, as_typed

# A column's histogram has so many knots, and starts from so many rows' worth of the pooled one.
_KNOTS, _PRIOR_ROWS = 5, 4
# The Gaussians have one covariance, or nearly each its own.
_OWN_SHARES = (0.0, 0.95)
# Scores are tried as they are, and damped for the overconfidence of a model that is wrong.
_DAMPINGS = (1.0, 0.4)
# No row's loss counts for more than this many nats.
_WORST_LOSS = 8
# Neighbours are looked for among so many rows.
_REFERENCES = 1500


class QuickLearners:
    def __init__(self, space: FeatureSpace, targets: Floats, splits: Sequence[Split], rng: np.random.Generator) -> None:
        self._points = space[space.normal]
        self._labels = Labels.of(targets)
        self._splits = splits
        self._references = rng.permutation(len(targets))[:_REFERENCES]
        # Rows by features: each one's own log ratio.
        self.marginal = self._held_out(_Histograms(), linear_splines(space[space.ranks], _KNOTS))

    @property
    def noise(self) -> float:
        """The best of several values is above 0 by about this much when nothing differs."""
        return 2 / len(self._points)

    def js(self, scores: Floats) -> Floats:
        """Of each column of held-out log ratios."""
        targets = self._labels.targets
        against = (scores * (1 - 2 * targets)[:, None]).clip(-30, _WORST_LOSS).astype(np.float32)
        weights = np.where(targets == 1, 0.5 / targets.sum(), 0.5 / (1 - targets).sum())
        losses = [weights @ np.log(1 + np.exp(damping * against)) for damping in _DAMPINGS]
        # float32's rounding must not pass for a gain.
        return np.log(2) - np.min(losses, axis=0) - 1e-6

    def by_gaussians(self, players: Sequence[Integers], orders: Sequence[Integers], threads: int) -> Floats:
        """Orders by turns: the js in the features of the players so far, by the better kind of Gaussian."""
        ends = offsets(np.array([len(features) for features in players]))
        places = [np.arange(*each) for each in pairwise(ends)]
        joinings = [[places[player] for player in order] for order in orders]
        learners = [_Gaussians(own_share, joinings) for own_share in _OWN_SHARES]
        rows = Rows(self._points[:, np.concatenate(players)])
        fits = cross_fit(learners, rows, self._labels, self._splits, threads=threads, stage="Explaining")
        return np.max([[self.js(each) for each in np.hsplit(fit.scores, len(orders))] for fit in fits], axis=0)

    def by_neighbours(self, features: Integers) -> float:
        points = self._points[:, features]
        distinct, copies = distinct_rows(points)
        neighbours = self._references[nearest_rows(points[distinct], points[self._references], NEIGHBOURS)][copies]
        # One search serves every fold, so a row is known by its position and then by its neighbours'.
        scores = self._held_out(_Votes(len(points)), np.column_stack([np.arange(len(points)), neighbours]))
        return float(self.js(scores - log_odds(self._labels)).max())

    def _held_out(self, learner: Learner, features: np.ndarray) -> Floats:
        return cross_fit([learner], Rows(features), self._labels, self._splits)[0].scores


class _Histograms:
    """Smoothed, from rows by columns by splines."""

    def fit(self, rows: Rows, labels: Labels) -> Model:
        splines = rows[as_typed]
        prior = _PRIOR_ROWS * splines.mean(axis=0) + 1e-9
        of_x, of_y = (
            (own.sum(axis=0) + prior) / (len(own) + _PRIOR_ROWS) for own in by_sample(splines, labels.targets)
        )
        return lambda new: (new[as_typed] * np.log(of_x / of_y)).sum(axis=2)


@dataclass(frozen=True)
class _Gaussians:
    """For each order, the log ratio in the columns up to each turn. One Cholesky factor gives all of an order's."""

    own_share: float
    joinings: Sequence[Sequence[Integers]]  # for each order, the columns that join at each turn

    def fit(self, rows: Rows, labels: Labels) -> Model:
        samples = by_sample(rows[as_typed], labels.targets)
        width = samples[0].shape[1]
        means = [own.sum(axis=0) / max(1, len(own)) for own in samples]
        scatters = [(own - mean).T @ (own - mean) for own, mean in zip(samples, means, strict=True)]
        # Two rows' worth of independent columns keeps it invertible.
        common = (scatters[0] + scatters[1] + 2 * np.eye(width)) / (len(rows) + 2)
        covariances = []
        for own, scatter in zip(samples, scatters, strict=True):
            share = self.own_share * len(own) / (len(own) + width / 2)
            covariances.append(share * scatter / max(1, len(own)) + (1 - share) * common)

        def model(new: Rows) -> Floats:
            of_x, of_y = (
                self._log_densities(new[as_typed] - mean, covariance)
                for mean, covariance in zip(means, covariances, strict=True)
            )
            return np.hstack([x - y for x, y in zip(of_x, of_y, strict=True)], dtype=np.float32)

        return model

    def _log_densities(self, centred: Floats, covariance: Floats) -> Iterator[Floats]:
        """For each order, as rows by turns."""
        for joining in self.joinings:
            columns = np.concatenate(joining)
            factor = np.linalg.cholesky(covariance[np.ix_(columns, columns)])
            white = centred @ np.linalg.inv(factor).T[np.argsort(columns)]
            has_joined = np.arange(len(columns))[:, None] < np.cumsum([len(each) for each in joining])
            yield np.square(white, out=white) @ (has_joined / -2) - np.log(np.diag(factor)) @ has_joined


@dataclass(frozen=True)
class _Votes:
    """Only the neighbours among the training rows have a vote."""

    rows: int

    def fit(self, rows: Rows, labels: Labels) -> Model:
        positions = rows[as_typed][:, 0]
        targets, has_vote = np.zeros((2, self.rows))
        targets[positions] = labels.targets
        has_vote[positions] = 1

        def model(new: Rows) -> Floats:
            neighbours = new[as_typed][:, 1:]
            return vote(targets[neighbours], has_vote[neighbours], float(labels.targets.mean()))

        return model
