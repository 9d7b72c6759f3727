"""The learners that are offered to the stack, for a table of a given shape."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtri
from threadpoolctl import threadpool_limits

from fdiv._core.arrays import Floats, Integers
from fdiv.ratio import generative, logistic, screening
from fdiv.ratio.logistic import Scorer
from fdiv.ratio.views import NARROW, Rows, View, Views, bumps, nearest_rows

_MOST_COLUMNS_QUADRATIC = 400
_MOST_COLUMNS_SPARSE = 100
_MOST_COLUMNS_ADDITIVE = 40
_MOST_COLUMNS_WAVED = 6
# These can approach any shape, but only slowly as rows are added.
FLEXIBLE = ("kernel", "fine mixture", "neighbours", "chosen columns", "boosted trees", "sparse cubic", "waves")
# Trees are slow to start, and need about this many rows to beat the smooth learners.
_ROWS_FOR_TREES = 3000
_MOST_REFERENCES = 4000

# Gives any rows one or more scores, each log p/q up to a constant.
Model = Callable[[Rows], list[Floats]]


class Learner(NamedTuple):
    name: str
    fit: Callable[[Rows, Floats], Model]  # to rows in random order, and their labels
    # Whether its scores on its own training rows show how much of it is noise. Those of trees show memory.
    smooth: bool = True


def on_view(name: str, view: View, fit: Callable[[Floats, Floats], Scorer], smooth: bool = True) -> Learner:
    def fitted(train: Rows, targets: Floats) -> Model:
        features = train[view]
        scorer, levels = fit(features, targets), np.zeros(1)
        if smooth:
            # Midway between the samples' medians is a level that means the same in every fold.
            some, labels = np.array(scorer(features[:2000])), targets[:2000]
            levels = np.mean([np.median(some[:, labels == side], axis=1) for side in np.unique(labels)], axis=0)
        return lambda rows: list(np.array(scorer(rows[view])) - levels[:, None])

    return Learner(name, fitted, smooth)


def default_learners(views: Views) -> list[Learner]:
    learners = []

    def add(name: str, view: View, fit: Callable[..., Scorer], smooth: bool = True, **options: Any) -> None:
        learners.append(on_view(name, view, partial(fit, **options), smooth))

    def additive(ranks: View, knots: int) -> View:
        return lambda rows: bumps(rows[ranks], knots).reshape(len(rows), -1)

    broad = max(NARROW, min(_MOST_COLUMNS_QUADRATIC, views.count // 4))
    for suffix, points in (("", views.plain), (" on ranks", views.normal)):
        few = points if views.width <= broad else views.principal(points, broad)
        add("linear" + suffix, points, generative.linear)
        add("quadratic" + suffix, few, generative.quadratic, shrinkages=(0, 0.5))
        add("spreads" + suffix, points, generative.spreads)
        if not suffix:
            add("heavy tails", few if views.width <= _MOST_COLUMNS_SPARSE else views.narrow, generative.student)
    add(
        "sparse quadratic",
        views.plain if views.width <= _MOST_COLUMNS_SPARSE else views.narrow,
        screening.sparse_quadratic,
    )
    if 1 < views.width <= _MOST_COLUMNS_SPARSE:
        # Columns that are uncorrelated may still be large together.
        sizes = views.standardised(lambda rows: ndtri(0.001 + 0.998 * np.abs(2 * rows[views.ranks] - 1)))
        add("magnitudes", sizes, screening.sparse_quadratic)
        add("magnitudes", views.principal(sizes, 3), generative.quadratic, shrinkages=(0,))
    if 1 < views.width <= NARROW:
        # Products of these are of the third and fourth order.
        bounded = views.standardised(lambda rows: generative.monomials(np.tanh(rows[views.normal]))[:, 1:])
        add("sparse cubic", bounded, screening.sparse_quadratic)
    if views.width <= _MOST_COLUMNS_WAVED:
        add("waves", partial(_waves, views.ranks), screening.sparse_quadratic)
    if views.width <= _MOST_COLUMNS_ADDITIVE:
        add("additive", additive(views.ranks, 4 if views.width > 12 else 7), logistic.ridge_path, ridges=(2.0,))
    if (
        1 < views.width <= 2 * NARROW
        and views.count >= 400
        and np.linalg.matrix_rank(views[views.plain][:4000]) == views.width
    ):
        add("additive on components", additive(views.ranked(views.unmixed()), 6), logistic.ridge_path, ridges=(1.0,))

    # In a few columns there are rows enough for fine detail.
    detailed = views.width <= 3
    widths, ridges = ((0.7, 0.3, 0.17), (1.0, 0.05, 0.005)) if detailed else ((0.9, 0.4), (1.0, 0.05))
    for kernel in views.kernels(views.plain, 160 if detailed or views.count >= 4000 else 80, widths):
        add("kernel", kernel, logistic.ridge_path, ridges=ridges)
    narrow_monomials = _monomials_of(views.narrow)
    for count in (2, 4, 8, 24):
        if views.count >= 15 * count * (min(views.width, NARROW) + 2):
            add(
                "mixture" if count <= 4 else "fine mixture",
                narrow_monomials,
                generative.Mixture(views[views.narrow], count).fit,
            )

    add("neighbours", views.plain, _neighbours, smooth=False)
    if views.width > 2:
        learners.append(_on_chosen_columns(views))
    if views.count >= _ROWS_FOR_TREES:
        add(
            "boosted trees",
            views.plain if views.width <= _MOST_COLUMNS_SPARSE else views.narrow,
            _boosted,
            smooth=False,
        )
    return learners


def _waves(ranks: View, rows: Rows) -> Floats:
    angles = 2 * np.pi * (rows[ranks][..., None] * np.arange(1, 9)).reshape(len(rows), -1)
    return 2**0.5 * np.hstack([np.sin(angles), np.cos(angles)])


def _monomials_of(view: View) -> View:
    return lambda rows: generative.monomials(rows[view])


def _neighbours(points: Floats, targets: Floats) -> Scorer:
    points, targets = points[:_MOST_REFERENCES], targets[:_MOST_REFERENCES]
    return lambda rows: votes(nearest_rows(rows, points, 64), targets, np.arange(len(targets)))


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


def users_learner(classifier: Any, views: Views) -> Learner:
    from sklearn.base import clone

    # It is fitted again later, by when the user may have set its parameters anew.
    template = clone(classifier)

    def fit(points: Floats, labels: Floats) -> Scorer:
        model = clone(template)
        unseeded = [
            name for name, value in model.get_params().items() if name.endswith("random_state") and value is None
        ]
        with threadpool_limits(1, "openmp"):
            model.set_params(**dict.fromkeys(unseeded, 0)).fit(points, labels.astype(int))

        def score(rows: Floats) -> list[Floats]:
            with threadpool_limits(1, "openmp"):
                if not hasattr(model, "predict_proba"):
                    return [np.asarray(model.decision_function(rows), dtype=float)]
                chances = np.clip(model.predict_proba(rows)[:, 1].astype(float), 1 / len(labels), 1 - 1 / len(labels))
            return [np.log(chances / (1 - chances))]

        return score

    return on_view(type(classifier).__name__, views.plain, fit, smooth=False)


def _on_chosen_columns(views: Views) -> Learner:
    """Flexible learners drown in columns that do not differ, so these see only the few that do."""

    @cache
    def learners(chosen: tuple[int, ...]) -> list[Learner]:
        def points(rows: Rows) -> Floats:
            return rows[views.plain][:, chosen]

        (kernel,), mixture = views.kernels(points, 60, (0.5,)), generative.Mixture(views[points], 4)
        fits = ((kernel, partial(logistic.ridge_path, ridges=(0.5, 0.03))), (_monomials_of(points), mixture.fit))
        return [on_view("", view, fit) for view, fit in fits]

    def fit(train: Rows, targets: Floats) -> Model:
        strengths = screening.evidence(train[views.ranks], targets)
        order, telling = np.argsort(-strengths, kind="stable"), int(np.count_nonzero(strengths > 1))
        models: list[Model] = [lambda rows: [np.zeros(len(rows))] * 4]
        if 0 < min(telling, 5) < views.width:
            models = [each.fit(train, targets) for each in learners(tuple(sorted(order[: min(telling, 5)].tolist())))]
        if views.width > _MOST_COLUMNS_SPARSE:
            leading = np.sort(order[:_MOST_COLUMNS_SPARSE])
            models.append(
                on_view("", lambda rows: rows[views.normal][:, leading], screening.sparse_quadratic).fit(train, targets)
            )
        return lambda rows: [scores for model in models for scores in model(rows)]

    return Learner("chosen columns", fit)


def _boosted(points: Floats, targets: Floats) -> Scorer:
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
        model.fit(points, targets)

    def score(rows: Floats) -> list[Floats]:
        with threadpool_limits(1, "openmp"):
            return [model.decision_function(rows)]

    return score
