"""`DivergenceKernel`, and both estimators inside scikit-learn."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.metrics import adjusted_rand_score
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.svm import SVC

import fdiv


@pytest.fixture
def sets(r):
    return [r.normal(1.5 * (i % 2), size=(r.integers(15, 40), 3)) for i in range(24)]


TRUTH = np.arange(24) % 2


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"divergence": "kl", "method": "nn-risk"},
        {"divergence": "js", "scale": None},
        {"method": fdiv.NNRisk(priors=(0.1, 0.6))},
        {"method": "nn-bound"},
        {"method": "mmd"},
        {"method": "nn-separation"},
    ],
    ids=str,
)
def test_is_positive_semi_definite_and_consistent(settings, sets):
    kernel = fdiv.DivergenceKernel(**settings)
    training = kernel.fit_transform(sets[:18])
    np.testing.assert_array_equal(training, training.T)
    assert np.linalg.eigvalsh(training).min() > -1e-12
    together = kernel.transform(sets)
    np.testing.assert_allclose(together[:18], training, atol=1e-8)
    np.testing.assert_allclose(kernel.transform([sets[20], 1e3 * sets[21]])[0], together[20], atol=1e-10)


def test_a_row_ignores_the_categories_and_gaps_of_other_new_sets(r):
    def table(words, gap=False):
        return pd.DataFrame({"u": np.r_[r.normal(size=29), np.nan if gap else 0.1], "word": r.choice(words, 30)})

    kernel = fdiv.DivergenceKernel(nan_policy="keep").fit([table(["a", "b"], i == 0) for i in range(6)])
    usual, novel = table(["a", "b"], gap=True), table(["c", "a"]).assign(u=lambda t: t.u + 50)
    np.testing.assert_allclose(kernel.transform([usual, novel])[0], kernel.transform([usual[["word", "u"]]])[0])


def test_is_the_gaussian_kernel_of_the_means_for_gaussians(r):
    means = np.array([0.0, 0.5, 1.0, 1.5])
    found = fdiv.DivergenceKernel(width=1.0).fit_transform([r.normal(mean, size=4000) for mean in means])
    np.testing.assert_allclose(found, np.exp(-(np.subtract.outer(means, means) ** 2) / 2), atol=0.06)


def test_chooses_a_method_that_suits_the_data(sets):
    assert fdiv.DivergenceKernel().fit(sets).method_ == "knn"
    assert fdiv.DivergenceKernel().fit([points.round() for points in sets]).method_ == "nn-risk"
    with pytest.raises(NotFittedError):
        fdiv.DivergenceKernel().transform(sets)


def test_recognises_the_vowels_speakers():
    model = make_pipeline(fdiv.DivergenceKernel(), SVC(kernel="precomputed"))
    assert cross_val_score(model, *fdiv.datasets.load_japanese_vowels()).mean() >= 0.95


@pytest.mark.parametrize(
    "divergence",
    [
        "js",
        fdiv.divergences.get("kl"),
        fdiv.divergences.alpha(0.3),
        fdiv.divergences.renyi(0.5),
        fdiv.divergences.get("js").with_loss("square"),
    ],
    ids=str,
)
def test_clone_and_pickle(divergence, sets):
    kernel = clone(fdiv.DivergenceKernel(divergence=divergence, method=fdiv.NNRisk())).fit(sets[:18])
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(kernel)).transform(sets[18:]), kernel.transform(sets[18:]))
    model = pickle.loads(pickle.dumps(clone(fdiv.SetClustering(2, divergence=divergence)).fit(sets)))
    assert model.labels_.tolist() == model.fit_predict(sets).tolist() == TRUTH.tolist()


def test_grid_search(sets):
    grid = {"divergencekernel__width": [1e-3, None], "divergencekernel__method": ["knn", "mmd"]}
    search = GridSearchCV(make_pipeline(fdiv.DivergenceKernel(), SVC(kernel="precomputed")), grid, cv=2)
    assert search.fit(sets, TRUTH).best_params_["divergencekernel__width"] is None
    assert search.predict(sets).tolist() == TRUTH.tolist()


@pytest.mark.filterwarnings("ignore::fdiv.FdivWarning")
@pytest.mark.parametrize("precomputed", [False, True])
def test_clustering_in_a_pipeline_and_a_grid_search(precomputed, sets):
    model = fdiv.SetClustering(2, divergence="precomputed" if precomputed else "jeffreys")
    steps = make_pipeline(FunctionTransformer(fdiv.pairwise if precomputed else None), model)
    assert adjusted_rand_score(TRUTH, steps.fit_predict(sets)) == 1
    data = fdiv.pairwise(sets) if precomputed else sets
    for scoring in ("adjusted_rand_score", None):
        search = GridSearchCV(model, {"n_clusters": [2, 5]}, scoring=scoring, cv=2, error_score="raise").fit(
            data, TRUTH
        )
        assert search.best_params_ == {"n_clusters": 2}
        assert search.predict(data).tolist() == TRUTH.tolist()
