"""The learners that are offered to the stack, for a table of a given shape.

A learner takes the training rows and returns one or more scores for every row, each log p/q up to a constant.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from fdiv._arrays import Floats, Integers, distinct_rows
from fdiv.samples.learning import generative, logistic, screening
from fdiv.samples.learning.views import NARROW, Views, kernel_features, nearest_rows

_MOST_COLUMNS_QUADRATIC = 150
_MOST_COLUMNS_ADDITIVE = 40
# Trees are slow to start, and need about this many rows to beat the smooth learners.
_ROWS_FOR_TREES = 3000
_MOST_REFERENCES = 4000


class Learner(NamedTuple):
    name: str
    fit: Callable[[Integers], list[Floats]]
    # Whether its scores on its own training rows show how much of it is noise. Those of trees show memory.
    smooth: bool = True


def default_learners(views: Views, targets: Floats) -> list[Learner]:
    def by_sample(function: Callable[..., list[Floats]], **options: Any) -> Callable[[Integers], list[Floats]]:
        return lambda train: function(train[targets[train] == 1], train[targets[train] == 0], **options)

    def ridge(features: Floats, *ridges: float) -> Callable[[Integers], list[Floats]]:
        return partial(logistic.ridge_path, logistic.with_intercept(features), targets, ridges=ridges)

    learners = []
    for suffix, points, narrow in (("", views.plain, views.narrow), (" on ranks", views.normal, views.narrow_normal)):
        few = points if views.width <= min(_MOST_COLUMNS_QUADRATIC, views.count // 4) else narrow
        learners += [
            Learner("linear" + suffix, by_sample(partial(generative.linear, points))),
            Learner("quadratic" + suffix, by_sample(partial(generative.quadratic, few), shrinkages=(0, 0.5))),
            Learner("spreads" + suffix, by_sample(partial(generative.spreads, points))),
            Learner("logistic" + suffix, ridge(few if views.width <= 60 else narrow, 1.0)),
            Learner("sparse quadratic" + suffix, partial(screening.sparse_quadratic, few, targets)),
        ]
        if not suffix:
            learners.append(Learner("heavy tails", by_sample(partial(generative.student, few))))
    if views.width <= _MOST_COLUMNS_ADDITIVE:
        learners.append(
            Learner("additive", ridge(views.bumps(4 if views.width > 12 else 7).reshape(views.count, -1), 2.0))
        )

    if 1 < views.width <= 2 * NARROW and views.count >= 400 and np.linalg.matrix_rank(views.plain) == views.width:
        learners.append(
            Learner("additive on components", ridge(views.unmixed().bumps(6).reshape(views.count, -1), 1.0))
        )
    if 0 < (levels := views.levels()).shape[1] <= 200:
        learners.append(Learner("levels", ridge(levels, 2.0)))
    first, identity = distinct_rows(views.ranks)
    if len(first) < views.count / 2:
        learners.append(Learner("counts", partial(_counts, identity, targets)))

    # In a few columns there are rows enough for fine detail.
    detailed = views.width <= 3
    landmarks = views.order[: 160 if detailed or views.count >= 4000 else 80]
    widths, ridges = ((0.7, 0.3, 0.17), (1.0, 0.05, 0.005)) if detailed else ((0.9, 0.4), (1.0, 0.05))
    learners += [Learner("kernel", ridge(each, *ridges)) for each in kernel_features(views.plain, landmarks, widths)]
    counts = [count for count in (2, 4, 8, 24) if views.count >= 15 * count * (min(views.width, NARROW) + 2)]
    mixtures = [generative.Mixture(views.narrow, count, views.order) for count in counts]
    learners += [Learner("mixture", by_sample(mixture.score)) for mixture in mixtures]

    references = views.order[:_MOST_REFERENCES]
    neighbours = references[nearest_rows(views.plain, views.plain[references], 80)]
    learners.append(Learner("neighbours", partial(votes, neighbours, targets), smooth=False))
    if views.width > 2:
        learners.append(Learner("chosen columns", partial(_on_chosen_columns, views, targets, {})))
    if views.count >= _ROWS_FOR_TREES:
        points = views.plain if views.width <= 60 else views.narrow
        learners.append(Learner("boosted trees", partial(_boosted, points, targets), smooth=False))
    return learners


def votes(neighbours: Integers, targets: Floats, train: Integers) -> list[Floats]:
    """The log odds among a row's training neighbours, with the nearest counting most."""
    usable = np.zeros(len(targets))
    usable[train] = 1
    counted, share = usable[neighbours], targets[train].mean()
    ones, ranks, scores = counted * targets[neighbours], np.arange(neighbours.shape[1]), []
    for reach in (6, 24):
        weights = np.exp(-ranks / reach)
        for_x, in_all = ones @ weights, counted @ weights
        scores.append(np.log((for_x + share / 3) / (np.maximum(in_all - for_x, 0) + (1 - share) / 3)))
    return scores


def _counts(identity: Integers, targets: Floats, train: Integers) -> list[Floats]:
    """The log odds among the training rows that equal each row."""
    sides = (targets[train], 1 - targets[train])
    of_x, of_y = (np.bincount(identity[train], side, identity.max() + 1) + side.mean() for side in sides)
    return [np.log(of_x / of_y)[identity]]


def users_learner(classifier: Any, points: Floats, targets: Floats) -> Learner:
    from sklearn.base import clone

    def fit(train: Integers) -> list[Floats]:
        model = clone(classifier)
        unseeded = [
            name for name, value in model.get_params().items() if name.endswith("random_state") and value is None
        ]
        with threadpool_limits(1, "openmp"):
            model.set_params(**dict.fromkeys(unseeded, 0)).fit(points[train], targets[train].astype(int))
            if not hasattr(model, "predict_proba"):
                return [np.asarray(model.decision_function(points), dtype=float)]
            chances = np.clip(model.predict_proba(points)[:, 1].astype(float), 1 / len(train), 1 - 1 / len(train))
        return [np.log(chances / (1 - chances))]

    return Learner(type(classifier).__name__, fit, smooth=False)


def _on_chosen_columns(views: Views, targets: Floats, built: dict[Any, Any], train: Integers) -> list[Floats]:
    """Flexible learners drown in columns that do not differ, so these see only the few that do."""
    chosen = tuple(sorted(screening.telling_columns(views, targets, train, most=5).tolist()))
    if not 0 < len(chosen) < views.width:
        return [np.zeros(views.count)] * 4
    if chosen not in built:
        points = views.plain[:, chosen]
        (features,) = kernel_features(points, views.order[:60], (0.5,))
        built[chosen] = logistic.with_intercept(features), generative.Mixture(points, 4, views.order)
    design, mixture = built[chosen]
    by_mixture = mixture.score(train[targets[train] == 1], train[targets[train] == 0])
    return [*logistic.ridge_path(design, targets, train, (0.5, 0.03)), *by_mixture]


def _boosted(points: Floats, targets: Floats, train: Integers) -> list[Floats]:
    from sklearn.ensemble import HistGradientBoostingClassifier

    model = HistGradientBoostingClassifier(
        learning_rate=0.15,
        max_iter=80,
        max_leaf_nodes=12,
        min_samples_leaf=30,
        l2_regularization=3.0,
        max_bins=63,
        early_stopping=False,
        random_state=0,
    )
    with threadpool_limits(1, "openmp"):
        return [model.fit(points[train], targets[train]).decision_function(points)]
