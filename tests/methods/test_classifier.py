import numpy as np
import pytest
from scipy import stats
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.svm import LinearSVC

import fdiv
from tests.oracle import CATALOGUE, LOSSES

p, q = stats.norm(), stats.norm(1, 1.15)


@pytest.fixture(scope="module")
def shifted():
    rng = np.random.default_rng(0)
    return [np.column_stack([law.rvs(n, random_state=rng), rng.normal(size=n)]) for law, n in ((p, 1200), (q, 800))]


@pytest.fixture(scope="module")
def fitted(shifted):
    return fdiv.compare(*shifted, method="classifier")


def assert_covers(result, truth, precision):
    low, high = result.confidence_interval(0.995)
    assert low <= truth <= high
    assert result.standard_error < precision * truth


@pytest.mark.parametrize(
    "divergence",
    [
        *(
            CATALOGUE[k]
            for k in ("kl", "reverse-kl", "jeffreys", "js", "squared-hellinger", "triangular", "chi2", "tv", 0.3)
        ),
        CATALOGUE["js"].with_loss("log"),
        fdiv.divergences.renyi(0.5),
    ],
    ids=str,
)
def test_serves_every_divergence(divergence, fitted):
    result = fitted.estimate(divergence)
    assert_covers(result, fdiv.exact(p, q, divergence), 0.2)
    assert (result.method, result.warnings) == ("classifier", ())


@pytest.mark.parametrize("kind", ["spread in 30 columns", "sign of a correlation", "three of 400 columns"])
def test_finds_what_neighbours_miss(kind, r):
    width = {"spread in 30 columns": 30, "sign of a correlation": 20, "three of 400 columns": 400}[kind]
    x, y = r.normal(size=(2, 700, width))
    if width == 30:
        y, truth = 1.25 * y, 30 * fdiv.exact(p, stats.norm(0, 1.25))
        assert "far below 0" in fdiv.estimate(x, y, method="nn-risk").warnings[0]
    elif width == 20:
        x[:, 3], y[:, 3], truth = 0.6 * x[:, 11] + 0.8 * x[:, 3], 0.8 * y[:, 3] - 0.6 * y[:, 11], 0.72 / 0.64
    else:
        y[:, :3], truth = y[:, :3] + 0.8, 0.96
    assert_covers(fdiv.estimate(x, y), truth, 0.15)


@pytest.mark.parametrize(
    "estimator", [LogisticRegression(), LinearSVC(), RandomForestClassifier(30, min_samples_leaf=40)]
)
def test_a_users_classifier(estimator, shifted):
    result = fdiv.estimate(*shifted, "js", method=estimator)
    assert_covers(result, fdiv.exact(p, q, "js"), 0.12)
    assert result.details["learners"] == {type(estimator).__name__: 1}
    assert result == fdiv.estimate(*shifted, "js", method=fdiv.Classifier(estimator))
    assert not hasattr(estimator, "classes_")


@pytest.mark.parametrize("loss", LOSSES)
def test_the_risk_curve_under_any_loss(loss, fitted):
    curve = fitted.risk_curve(loss=LOSSES[loss])
    truth = fdiv.exact_risk_curve(p, q, LOSSES[loss], priors=curve.priors[::20])
    np.testing.assert_allclose(curve.risk[::20], truth.risk, atol=0.025)
    np.testing.assert_allclose(curve.baseline[::20], truth.baseline)
    assert curve.divergence("tv") == fitted.estimate("tv").value


def test_the_function_gives_the_same_curve(shifted, fitted):
    curve = fdiv.risk_curve(*shifted, method="classifier", loss="log")
    np.testing.assert_array_equal(curve.risk, fitted.risk_curve(loss="log").risk)


def test_equal_laws_give_about_0_and_an_interval_that_holds_it(r):
    """The mean, and the rate at which the 95% interval holds 0, are in benchmarks/calibration.py."""
    results = [fdiv.estimate(*r.normal(size=(2, 200, 3))) for _ in range(5)]
    assert np.median([result.value for result in results]) < 0.02
    assert all(low == 0 < high for low, high in (result.confidence_interval(0.99) for result in results))


@pytest.mark.parametrize("method", ["classifier", RandomForestClassifier(30)])
def test_copies_are_not_memorised_across_folds(method, r):
    result = fdiv.estimate(np.repeat(r.normal(size=(200, 4)), 3, axis=0), r.normal(size=(600, 4)), "js", method=method)
    assert result.value < 0.02
    assert "repeat" in result.warnings[0]


def test_little_overlap_is_called_a_lower_bound(r):
    x, y = r.uniform(0, 2, 800), r.uniform(0, 1, 800)
    assert "lower bound. Use js" in fdiv.estimate(x, y, "kl").warnings[0]
    assert not fdiv.estimate(x, y, "js").warnings
    assert not fdiv.estimate(y, x, "kl").warnings


def test_a_subsample_is_announced(shifted):
    result = fdiv.estimate(*shifted, method=fdiv.Classifier(max_rows=900))
    assert result.details["rows"] == [900, 800]
    assert "900 of the 1,200 rows of x" in result.warnings[0]


def test_results_repeat_whatever_the_thread_count(shifted):
    assert fdiv.estimate(*shifted, n_jobs=1) == fdiv.estimate(*shifted, n_jobs=3) != fdiv.estimate(*shifted, rng=1)


@pytest.mark.parametrize("shape", [(2, 1), (5, 1), (5, 300), (20, 3)])
def test_auto_takes_tiny_samples(shape, r):
    result = fdiv.estimate(r.normal(size=shape), r.normal(size=(40, shape[1])), "js")
    assert result.method == ("nn-risk" if shape[0] < 5 else "classifier")
    assert 0 <= result.value <= np.log(2)


def test_twenty_rows_leave_room_for_what_they_cannot_see(r):
    intervals = [
        fdiv.estimate(r.normal(size=(20, 5)), r.normal(0.5, size=(20, 5))).confidence_interval() for _ in range(20)
    ]
    assert np.mean([low <= 0.625 <= high for low, high in intervals]) >= 0.9


def test_one_unlucky_fold_does_not_hide_a_plain_shift():
    r = np.random.default_rng(0)
    x, y = (np.column_stack([r.normal(shift, size=80), r.integers(0, 2, 80)]) for shift in (0, 1))
    assert min(fdiv.estimate(x, y, "js", rng=seed).value for seed in range(3)) > 0.02


def test_a_classifier_whose_parameters_were_set_anew_is_fitted_anew(r):
    from sklearn.tree import DecisionTreeClassifier

    x, y = r.normal([[0], [1.5]], 1, (2, 300))
    comparison, tree = fdiv.compare(x, y), DecisionTreeClassifier(min_samples_leaf=1000)
    assert comparison.estimate(method=tree).value == 0
    assert comparison.estimate(method=tree.set_params(min_samples_leaf=40)).value > 0.1
