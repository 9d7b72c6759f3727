"""Each neighbour method against theory or a plain twin."""

import json
import pickle

import numpy as np
import pytest
from scipy import integrate, stats

import fdiv
from tests import twin

ALPHA = fdiv.divergences.alpha(0.3)


def by_quadrature(divergence, p, q):
    divergence = fdiv.divergences.get(divergence)
    return integrate.quad(lambda z: divergence.integrand(p.logpdf(z), q.logpdf(z)), -15, 15)[0]


class TestNNRisk:
    @pytest.mark.parametrize(
        "divergence", ["kl", "reverse-kl", "jeffreys", "js", "squared-hellinger", "triangular", ALPHA], ids=str
    )
    def test_recovers_a_known_value(self, divergence, r):
        p, q = stats.norm(0, 1), stats.norm(1.2, 1.25)
        result = fdiv.estimate(p.rvs(6000, r), q.rvs(5000, r), divergence, method="nn-risk")
        truth = by_quadrature(divergence, p, q)
        assert abs(result.value - truth) < 3 * result.standard_error < 0.4 * truth

    @pytest.mark.usefixtures("values_only")
    def test_ranges_of_priors_add_up(self, r):
        x, y = r.normal(size=(300, 2)), r.normal(0.7, size=(200, 2))
        ranges = [(0.01, 0.3), (0.3, 0.99), (0.01, 0.99)]
        low, high, whole = (fdiv.estimate(x, y, method=fdiv.NNRisk(priors)).raw for priors in ranges)
        assert low + high == pytest.approx(whole, rel=1e-8)

    @pytest.mark.usefixtures("values_only")
    def test_exchanging_the_samples_gives_the_dual(self, r):
        x, y = r.normal(size=(300, 2)), r.normal(0.7, 2, size=(200, 2))
        forward, backward = (
            fdiv.estimate(x, y, "kl", method="nn-risk"),
            fdiv.estimate(y, x, "reverse-kl", method="nn-risk"),
        )
        assert forward.raw == pytest.approx(backward.raw, rel=1e-10)

    @pytest.mark.parametrize(("divergence", "advice"), [("tv", "classifier"), ("chi2", "nn-bound")])
    def test_refuses_what_ranks_cannot_give(self, divergence, advice, r):
        with pytest.raises(ValueError, match=f"cannot estimate {divergence}.*{advice}"):
            fdiv.estimate(r.normal(size=50), r.normal(size=50), divergence, method="nn-risk")

    def test_warns_when_the_priors_miss_much_of_the_weight(self, r):
        result = fdiv.estimate(*r.normal(size=(2, 500)), fdiv.divergences.alpha(1.9), method="nn-risk")
        assert "leaves out" in " ".join(result.warnings)

    def test_refuses_priors_that_the_samples_cannot_reach(self, r):
        with pytest.raises(ValueError, match="can reach"):
            fdiv.estimate(*r.normal(size=(2, 20)), method=fdiv.NNRisk(priors=(0.001, 0.01)))

    def test_warns_near_its_cap(self, r):
        result = fdiv.estimate(r.normal(size=1000), r.normal(3.5, size=1000), method="nn-risk")
        assert "nearing its cap of 6." in result.warnings[0]

    def test_warns_when_still_rising_with_the_sample_size(self, r):
        x, y = r.normal(size=(2000, 20)), r.normal(size=(2000, 20))
        x[:, 1::2] = 0.8 * x[:, ::2] + 0.6 * x[:, 1::2]
        assert "still rising" in " ".join(fdiv.estimate(x, y, "js", method="nn-risk").warnings)


class TestNNBound:
    @pytest.mark.usefixtures("values_only")
    def test_plain_form_is_theorem_5_1(self, r):
        x, y = r.normal(size=(80, 3)) @ r.normal(size=(3, 3)), r.normal(0.5, size=(50, 3))
        shift = x.mean(axis=0) - y.mean(axis=0)

        def integrand(prior):
            distance = shift @ np.linalg.solve(prior * np.cov(x.T) + (1 - prior) * np.cov(y.T), shift)
            return (1 - prior) * distance / (1 + prior * (1 - prior) * distance)

        result = fdiv.estimate(x, y, method=fdiv.NNBound(debias=False))
        assert result.value == pytest.approx(integrate.quad(integrand, 0.001, 0.999)[0], rel=1e-6)

    @pytest.mark.usefixtures("values_only")
    def test_bounds_chi2_by_the_mahalanobis_distance_under_q(self, r):
        x, y = r.normal(0.5, 3, size=200), r.normal(size=200)
        expected = (x.mean() - y.mean()) ** 2 / y.var(ddof=1)
        assert fdiv.estimate(x, y, "chi2", method=fdiv.NNBound(debias=False)).value == pytest.approx(expected)

    @pytest.mark.usefixtures("values_only")
    def test_debiasing_removes_what_noise_adds(self, r):
        sets = r.normal(size=(2, 30, 60, 20))
        plain, debiased = (
            np.mean([fdiv.estimate(x, y, method=fdiv.NNBound(debias=d)).raw for x, y in zip(*sets, strict=True)])
            for d in (False, True)
        )
        assert abs(debiased) < 0.06 < 0.3 < plain

    def test_singular_covariances_do_not_part_equal_laws(self, r):
        result = fdiv.estimate(*r.normal(size=(2, 30, 100)), method="nn-bound")
        assert result.value < 0.6
        assert "too few rows" in result.warnings[0]


class TestKNN:
    @pytest.mark.parametrize("k", [1, 2, 7, 40])
    @pytest.mark.parametrize("kind", ["normal", "line", "offset64", "tight clumps"])
    @pytest.mark.usefixtures("values_only")
    def test_is_wangs_formula(self, k, kind):
        x, y = twin.awkward_sets(kind, (120, 90))
        for name, expected in [("kl", twin.wang(x, y, k)), ("jeffreys", twin.wang(x, y, k) + twin.wang(y, x, k))]:
            assert fdiv.estimate(x, y, name, method=fdiv.KNN(k), scale=None).raw == pytest.approx(expected, rel=1e-9)

    def test_ties_leave_no_bias_at_unequal_sizes(self, r):
        result = fdiv.estimate(r.integers(0, 400, 300), r.integers(0, 400, 4000), method="knn")
        assert abs(result.raw) < 0.05
        assert "exact copies" in result.warnings[0]

    def test_warns_of_its_bias_at_unequal_sizes(self, r):
        assert "unequal" in fdiv.estimate(r.normal(size=(100, 50)), r.normal(size=(900, 50)), method="knn").warnings[0]

    def test_refuses_other_divergences_and_too_few_rows(self, r):
        with pytest.raises(ValueError, match="only kl, reverse-kl and jeffreys"):
            fdiv.estimate(*r.normal(size=(2, 30)), "js", method="knn")
        with pytest.raises(ValueError, match=r"y has 5 rows, but KNN\(k=5\) needs 6"):
            fdiv.estimate(r.normal(size=30), r.normal(size=5), method=fdiv.KNN(k=5))


@pytest.mark.parametrize(("method", "name"), [("nn-risk", "kl"), ("nn-risk", "js"), ("knn", "kl"), ("nn-bound", "kl")])
def test_the_standard_error_matches_the_spread_over_fresh_samples(method, name, r, request):
    draws = [(r.normal(size=(150, 2)), r.normal(0.5, size=(150, 2))) for _ in range(60)]
    errors = [fdiv.estimate(x, y, name, method=method).standard_error for x, y in draws[:8]]
    request.getfixturevalue("values_only")
    spread = np.std([fdiv.estimate(x, y, name, method=method).raw for x, y in draws], ddof=1)
    assert np.mean(errors) == pytest.approx(spread, rel=0.3)


def test_an_estimate_as_an_object(r):
    result = fdiv.estimate(r.normal(size=200), r.normal(1, size=200), "js", method="nn-risk")
    (low, high), (lower, higher) = result.confidence_interval(), result.confidence_interval(0.999)
    assert 0 <= lower < low < float(result) == result.value < high < higher
    assert json.loads(json.dumps(result.to_dict()))["interval"] == [low, high]
    assert pickle.loads(pickle.dumps(result)).confidence_interval() == (low, high)
    assert repr(result).startswith(f"Estimate(js = {result:.4g}, 95% interval")
    with pytest.raises(ValueError, match="between 0 and 1"):
        result.confidence_interval(95)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"divergence": "kullback"}, "divergence must be one of kl, "),
        ({"method": "knn:5"}, "method must be one of"),
        ({"scale": True}, "scale must be one of"),
        ({"nan_policy": "drop"}, "nan_policy must be one of"),
        ({"n_jobs": 0}, "n_jobs must be"),
    ],
)
def test_bad_arguments_are_named(arguments, message, r):
    with pytest.raises(ValueError, match=message):
        fdiv.estimate(*r.normal(size=(2, 30)), **arguments)


@pytest.mark.parametrize("method", ["nn-risk", "nn-bound", "knn"])
@pytest.mark.usefixtures("rough_error")
def test_a_fit_pickles_and_then_answers_as_before(method):
    x, y = np.random.default_rng(0).normal([[[0.0]], [[1.0]]], size=(2, 200, 2))
    comparison = fdiv.compare(x, y, method=method)
    comparison.estimate("kl")
    copy = pickle.loads(pickle.dumps(comparison))
    assert copy.estimate("jeffreys") == comparison.estimate("jeffreys")


def test_a_risk_curve_pickles():
    x, y = np.random.default_rng(0).normal([[[0.0]], [[1.0]]], size=(2, 200, 2))
    curve = fdiv.risk_curve(x, y)
    assert pickle.loads(pickle.dumps(curve)).divergence("js") == curve.divergence("js") > 0
