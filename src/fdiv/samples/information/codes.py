"""The ratio p(level | the other side) / p(level) for a side that has levels, however many.

A classifier of pairs needs rows for each pair of levels. This predicts the level instead, by a mixture of count tables
and Gaussians whose weights are fitted to held-out rows (deleted interpolation; Jelinek and Mercer, 1980). The mean log
of the ratio is then a lower bound on the information, and is never above the entropy.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

from fdiv._core.arrays import Floats, Integers, offsets
from fdiv.inference.cross_fitting import Labels, Learner, Model, Split, cross_fit
from fdiv.neighbors import squared_distances
from fdiv.ratio.features.space import NARROW, FeatureSpace
from fdiv.samples.information.partners import Partners
from fdiv.samples.information.sides import Side, crossed
from fdiv.tables.rows import Rows, as_typed

# The models are cheap, so each can learn from nine tenths of the rows.
_FOLDS = 10
# A table takes each of these off every count. With 1, a pair that was seen once counts as chance.
_DISCOUNTS = (0.0, 1.0, 2.0)
# So many columns get tables of their own; a number's are by so many quantiles.
_TABLED_COLUMNS, _BINS = 6, (8, 32, 128)
# A level's mean and variance are pulled towards those of all by so many rows' worth.
_PRIOR_ROWS = (0.05, 3.0)
# Gaussians score every level in every row, and are used only up to so many of those.
_MOST_CELLS = 20_000_000
# Keeps a variance positive where a column is constant within levels.
_LEAST_VARIANCE = 1e-6


class LevelRatios(NamedTuple):
    """Logs of the ratio."""

    true: Floats  # held out, for the true pairs
    false: Floats
    optimism: float  # how much higher their mean is for true pairs that the models saw


def level_ratios(side: Side, other: Side, given: Side | None, partners: Partners, threads: int) -> LevelRatios:
    levels, true = side.levels, partners.true
    # Each pair is a row of the predictors, and a level.
    pairs: np.ndarray = np.column_stack([np.r_[true, partners.rows], levels[np.r_[true, partners.partners]]])
    folds = np.unique(partners.bundles[pairs[:, 0]], return_inverse=True)[1] % _FOLDS
    splits = [Split(np.flatnonzero(folds[: len(true)] != k), np.flatnonzero(folds == k)) for k in np.unique(folds)]
    shares = np.bincount(levels[true], minlength=levels.max() + 1).clip(min=1) / len(true)

    def chances(learners: list[Learner]) -> Floats:
        """Pairs by models: held out, above those for the true pairs from the first fold's models."""
        labels = Labels.of(pairs[:, 1])
        fits = cross_fit(learners, Rows(pairs), labels, splits, threads=threads, stage="Predicting levels")
        seen = Rows(pairs[splits[0].train])
        return np.hstack([np.vstack([fit.scores, fit.models[0](seen)]) for fit in fits])

    unaided = shares[np.r_[pairs[:, 1], pairs[splits[0].train, 1]], None]
    strata = np.zeros(len(side), int)
    if given is not None:
        unaided = np.hstack([unaided, chances(_learners(given, given, strata, shares))])
        strata = given.levels
    predictors = other if given is None else other.beside(given)
    aided = np.hstack([unaided, chances(_learners(other, predictors, strata, shares))])
    logs = np.log(_mixed(aided, len(true)) / _mixed(unaided, len(true)))
    of_true, of_false, of_seen = np.split(logs, [len(true), len(pairs)])
    return LevelRatios(of_true, of_false, float(of_seen.mean() - of_true.mean()))


def _learners(tabled: Side, predictors: Side, strata: Integers, shares: Floats) -> list[Learner]:
    keys = [tabled.levels, *(tabled.codes[place] for place in tabled.discrete[:_TABLED_COLUMNS])]
    numbers = [place for place, field in enumerate(tabled.fields) if field.kind != "text"]
    for place in numbers[:_TABLED_COLUMNS]:
        below = np.sort(tabled.codes[place]).searchsorted(tabled.codes[place])
        keys += [below * bins // len(below) for bins in _BINS]
    distinct = {each.tobytes(): each for each in (crossed(strata, key) for key in keys)}
    by_table = np.column_stack(list(distinct.values()))
    learners: list[Learner] = [_Tables(by_table + offsets(by_table.max(axis=0) + 1)[:-1], shares)]
    if any(field.kind != "text" for field in predictors.fields) and len(strata) * len(shares) <= _MOST_CELLS:
        space = FeatureSpace(predictors.fields, predictors.values, NARROW)
        learners += [_Gaussians(space[space.at_most(each, 2 * NARROW)], shares) for each in (space.plain, space.normal)]
    return learners


def _mixed(chances: Floats, true: int) -> Floats:
    """By the weights that are likeliest for the first, true, pairs. The first model always keeps a row's worth."""
    own = chances[:true]
    count = own.shape[1]
    if count == 1:
        return chances[:, 0]

    def loss(weights: Floats) -> tuple[float, Floats]:
        # With the weights' sum as a penalty, they add up to 1 at the minimum.
        mixed = own @ weights
        return true * weights.sum() - np.log(mixed).sum(), true - (1 / mixed) @ own

    limits = [(1 / true, 1), *[(0, 1)] * (count - 1)]
    weights = minimize(loss, np.full(count, 1 / count), jac=True, bounds=limits, method="L-BFGS-B").x
    return chances @ weights / weights.sum()


@dataclass(frozen=True, eq=False)
class _Tables:
    """Counts of the levels for each key. What is discounted, and a key that was never seen, go by the `shares`."""

    keys: Integers  # rows by tables, no two of which share a key
    shares: Floats

    def fit(self, rows: Rows, labels: Labels) -> Model:
        width = len(self.shares)
        seen = self.keys[rows[as_typed][:, 0]] * width + labels.targets[:, None]
        cells, counts = np.unique(seen, return_counts=True)
        owners, key_count = cells // width, self.keys.max() + 1
        totals = np.bincount(owners, counts, key_count)
        kept = np.maximum(counts[:, None] - np.array(_DISCOUNTS), 0) / totals[owners, None]
        left = np.maximum(1 - np.column_stack([np.bincount(owners, each, key_count) for each in kept.T]), 0)

        def model(new: Rows) -> Floats:
            positions, levels = new[as_typed].T
            keys = self.keys[positions]
            wanted = keys * width + levels[:, None]
            found = cells.searchsorted(wanted).clip(max=len(cells) - 1)
            of_counts = kept[found] * (cells[found] == wanted)[..., None]
            return (of_counts + left[keys] * self.shares[levels, None, None]).reshape(len(keys), -1)

        return model


@dataclass(frozen=True, eq=False)
class _Gaussians:
    """Discriminant analysis: each level has a mean, and a multiple of one covariance."""

    points: Floats
    shares: Floats

    def fit(self, rows: Rows, labels: Labels) -> Model:
        points, levels = self.points[rows[as_typed][:, 0]], labels.targets.astype(int)
        width = points.shape[1]
        counts = np.bincount(levels, minlength=len(self.shares))
        sums = np.column_stack([np.bincount(levels, each, len(counts)) for each in points.T])
        within = points - (sums / counts.clip(min=1)[:, None])[levels]
        freedom = np.maximum(counts - 1, 0)
        variances, directions = np.linalg.eigh(within.T @ within / max(1, freedom.sum()))
        whitener = directions / np.sqrt(variances.clip(min=_LEAST_VARIANCE))
        scatter = np.bincount(levels, ((within @ whitener) ** 2).mean(axis=1), len(counts))
        light, heavy = _PRIOR_ROWS
        choices = [(light, np.ones(len(counts))), (heavy, np.ones(len(counts)))]
        choices.append((light, (scatter + heavy) / (freedom + heavy)))
        laws = []
        for prior, scales in choices:
            # A mean that rests on few rows is itself uncertain.
            spreads = scales * (1 + 1 / (counts + prior))
            log_peaks = np.log(self.shares) - width * np.log(spreads) / 2
            laws.append((sums @ whitener / (counts + prior)[:, None], spreads, log_peaks))

        def model(new: Rows) -> Floats:
            positions, wanted = new[as_typed].T
            distinct, places = np.unique(positions, return_inverse=True)
            white = self.points[distinct] @ whitener
            found = []
            for means, spreads, log_peaks in laws:
                # Levels by rows, since NumPy is slow to reduce short rows.
                logs = log_peaks[:, None] - squared_distances(means, white) / (2 * spreads[:, None])
                densities = np.exp(logs - logs.max(axis=0))
                found.append(densities[wanted, places] / densities.sum(axis=0)[places])
            return np.column_stack(found)

        return model
