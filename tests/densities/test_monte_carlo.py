import math

import numpy as np
import pytest
from scipy import integrate, stats
from sklearn.mixture import BayesianGaussianMixture, GaussianMixture
from sklearn.neighbors import KernelDensity

import fdiv
from fdiv import exact, monte_carlo
from fdiv.densities.models.adapters import adapt
from tests.oracle import CATALOGUE, P, Q

norm, normal = stats.norm, stats.multivariate_normal


def assert_near(result, truth, precision=0.05):
    assert abs(result.value - truth) <= 3.5 * result.standard_error < 3.5 * precision * truth


@pytest.mark.parametrize("proposal", ["both", "p", "q", norm(0.3, 1.5)])
@pytest.mark.parametrize(
    "divergence", [*list(CATALOGUE.values())[:11], CATALOGUE["js"].with_loss("log"), fdiv.divergences.renyi(2)], ids=str
)
def test_every_divergence_and_proposal_against_quadrature(divergence, proposal):
    p, q = norm(), norm(0.5, 1.05)
    result = monte_carlo(p, q, divergence, proposal=proposal, n=20_000, rng=1)
    assert_near(result, exact(p, q, divergence))
    assert not result.warnings


@pytest.mark.parametrize(
    ("p", "q"),
    [
        (norm(), norm(3)),
        (norm(), norm(0, 3)),
        (stats.uniform(), stats.uniform(0, 2)),
        (stats.poisson(2), stats.poisson(3)),
        (stats.binom(5, 0.4), stats.poisson(3)),
        (stats.Normal(mu=0, sigma=1), stats.logistic()),
        (stats.Mixture([stats.Normal(mu=-1, sigma=1), stats.Normal(mu=2, sigma=0.5)]), normal([0], 4)),
        (normal([0, 0], [[1, 0.5], [0.5, 1]]), normal([1, 0], 2)),
    ],
)
def test_the_default_is_right_whatever_the_supports_and_tails(p, q):
    result = monte_carlo(p, q, rng=0)
    assert_near(result, exact(p, norm(0, 2) if isinstance(p, stats.Mixture) else q))
    assert not result.warnings


def test_scipys_other_shapes_of_draw():
    assert_near(monte_carlo(stats.multinomial(4, P), stats.multinomial(4, Q), rng=0), 4 * exact(P, Q))
    assert_near(
        monte_carlo(stats.dirichlet([2, 3]), stats.dirichlet([3, 3]), rng=0), exact(stats.beta(2, 3), stats.beta(3, 3))
    )
    assert_near(
        monte_carlo(stats.wishart(5, np.eye(2)), stats.wishart(5, 2 * np.eye(2)), rng=0),
        10 * exact(norm(), norm(0, 2**0.5)),
    )
    kde = stats.gaussian_kde([0.0, 1.0], 1)
    twin = stats.Mixture([stats.Normal(mu=centre, sigma=0.5**0.5) for centre in (0, 1)])
    assert_near(monte_carlo(kde, norm(), rng=0), exact(twin, norm()))


def test_the_interval_covers_the_truth():
    results = [monte_carlo(norm(), norm(0, 3), n=1000, rng=seed).confidence_interval() for seed in range(200)]
    truth = exact(norm(), norm(0, 3))
    assert 0.91 <= np.mean([low <= truth <= high for low, high in results]) <= 0.99


class TestThePapersEstimators:
    def test_only_eq_11_survives_distant_distributions_and_the_others_say_so(self):
        options = [{"estimator": "separate"}, {"proposal": "p"}, {}]
        results = [monte_carlo(norm(), norm(40), "js", rng=0, **each) for each in options]
        assert [result.value for result in results] == pytest.approx([np.log(2) - 0.5, np.log(2) / 2, np.log(2)])
        assert [bool(result.warnings) for result in results] == [True, True, False]

    def test_eq_9_is_right_for_close_ones(self):
        assert_near(monte_carlo(norm(), norm(0.5), "js", estimator="separate", rng=0), exact(norm(), norm(0.5), "js"))

    def test_eqs_1_and_8_term_by_term(self):
        x = norm().rvs(100, random_state=np.random.default_rng(3))
        d = norm(0.02).logpdf(x) - norm().logpdf(x)
        naive, extended = (
            monte_carlo(norm(), norm(0.02), n=100, proposal="p", estimator=e, rng=3) for e in ("naive", "extended")
        )
        assert (naive.raw, extended.raw) == pytest.approx((-d.mean(), (np.expm1(d) - d).mean()))
        assert naive.standard_error == pytest.approx(stats.sem(d))

    def test_the_naive_estimate_goes_negative_in_raw_only(self):
        results = [monte_carlo(norm(), norm(0.01), n=100, proposal="p", estimator="naive", rng=s) for s in range(10)]
        assert min(result.raw for result in results) < 0 == min(result.value for result in results)


class TestThirdProposal:
    p, q, wide = staticmethod(lambda x: -(x**2) / 2), staticmethod(lambda x: 1 - (x - 1) ** 2 / 2), norm(0.5, 2)

    def test_unnormalised_models_are_compared_as_masses_with_a_warning(self):
        truth = integrate.quad(lambda x: CATALOGUE["kl"].integrand(self.p(x), self.q(x)), -12, 12)[0]
        result = monte_carlo(self.p, self.q, proposal=self.wide, rng=0)
        assert_near(result, truth)
        assert "normalize=True" in result.warnings[0]

    def test_normalising_gives_the_distributions_divergence_and_its_noise(self):
        results = [monte_carlo(self.p, self.q, proposal=self.wide, normalize=True, n=2000, rng=s) for s in range(150)]
        values = [result.value for result in results]
        assert np.mean(values) == pytest.approx(0.5, abs=0.005)
        assert np.mean([result.standard_error for result in results]) == pytest.approx(np.std(values), rel=0.15)

    def test_a_narrow_proposal_is_noticed(self):
        assert monte_carlo(norm(), norm(1), proposal=stats.uniform(-1, 2), rng=0).warnings


class TestScikitLearn:
    @pytest.fixture
    def data(self, r):
        return r.normal(size=(40, 2)) @ [[1, 0.6], [0, 1]] + 4 * r.integers(0, 2, (40, 1))

    def assert_scores_what_it_draws(self, model, r):
        """Only then is the mean of g/p over its draws 1, for any density g inside its support."""
        adapted, probe = adapt(model, "p"), stats.uniform([3, 3.5], 1.5)
        x = adapted.sample(40_000, r)
        ratios = probe.pdf(x).prod(axis=1) / np.exp(adapted.log_density(x))
        assert abs(ratios.mean() - 1) < 3.5 * stats.sem(ratios) < 0.15

    @pytest.mark.parametrize("covariance_type", ["full", "tied", "diag", "spherical"])
    @pytest.mark.parametrize("kind", [GaussianMixture, BayesianGaussianMixture])
    def test_mixtures(self, kind, covariance_type, data, r):
        model = kind(n_components=2, covariance_type=covariance_type, random_state=0).fit(data)
        self.assert_scores_what_it_draws(model, r)
        if kind is GaussianMixture:
            np.testing.assert_allclose(adapt(model, "p").log_density(data), model.score_samples(data))

    @pytest.mark.parametrize("kernel", ["gaussian", "tophat", "epanechnikov", "exponential", "linear", "cosine"])
    def test_kernel_densities(self, kernel, data, r):
        model = KernelDensity(kernel=kernel, bandwidth=1.5).fit(data, sample_weight=r.random(40))
        self.assert_scores_what_it_draws(model, r)
        if kernel != "cosine":
            np.testing.assert_allclose(adapt(model, "p").log_density(data), model.score_samples(data))

    def test_a_seeded_mixture_still_gives_fresh_draws(self, data):
        p, q = (GaussianMixture(random_state=0).fit(points) for points in (data, data + 1))
        results = [monte_carlo(p, q, batch_size=50, rng=seed) for seed in (0, 0, 1)]
        assert results[0] == results[1] != results[2]
        assert_near(results[0], exact(*(normal(each.means_[0], each.covariances_[0]) for each in (p, q))))


def test_torch_distributions():
    torch = pytest.importorskip("torch")
    d, one, state = torch.distributions, torch.ones(3), torch.get_rng_state()
    pairs = [
        (d.Normal(0.0, 1.0), d.Normal(1.0, 2.0)),
        (d.Uniform(0.0, 1.0), d.Uniform(0.0, 2.0)),
        (d.Exponential(2.0), d.Normal(0.0, 1.0)),
        (d.Categorical(torch.tensor(P)), d.Categorical(torch.tensor(Q))),
        (d.Independent(d.Normal(one, one), 1), d.Independent(d.Normal(0 * one, one), 1)),
        (d.MultivariateNormal(one, torch.eye(3)), d.MultivariateNormal(0 * one, 2 * torch.eye(3))),
    ]
    for p, q in pairs:
        assert_near(monte_carlo(p, q, rng=0), float(d.kl_divergence(p, q)))
    assert_near(monte_carlo(d.Poisson(2.0), stats.poisson(3), rng=0), exact(stats.poisson(2), stats.poisson(3)))
    assert monte_carlo(*pairs[0], rng=5) == monte_carlo(*pairs[0], rng=5)
    certain = d.Categorical(torch.tensor([1.0, 0]))
    assert monte_carlo(d.Categorical(torch.ones(2)), certain, rng=0).value == np.inf
    assert "cannot resolve" in monte_carlo(d.Beta(0.1, 0.1), d.Beta(0.2, 0.3), rng=0).warnings[-1]
    assert torch.equal(torch.get_rng_state(), state)
    with pytest.raises(ValueError, match="Independent"):
        monte_carlo(d.Normal(one, one), d.Normal(one, one))


def test_a_users_model_may_draw_anything():
    class Words:
        def __init__(self, chances):
            self.chances = dict(zip(("to", "be", "or"), chances, strict=True))

        def sample(self, n, rng):
            assert n <= 500
            return rng.choice(list(self.chances), n, p=list(self.chances.values())).tolist()

        def log_density(self, words):
            return [np.log(self.chances[word]) for word in words]

    result = monte_carlo(Words(P), Words(Q), n=10_001, batch_size=1000, rng=0)
    assert_near(result, exact(P, Q))
    assert result.details["draws"] == 10_001


def test_stops_at_a_precision_or_says_that_it_did_not():
    result = monte_carlo(norm(), norm(1), rtol=0.004, rng=0)
    assert 0.003 < np.diff(result.confidence_interval())[0] / 2 / result.value <= 0.004
    assert monte_carlo(norm(), norm(1), atol=0.1, rng=0).details["draws"] == 10_000
    assert "not reached in 30,000" in monte_carlo(norm(), norm(1), rtol=1e-6, max_n=30_000, rng=0).warnings[0]


def test_infinite_and_heavy_tailed_values_are_explained():
    result = monte_carlo(stats.uniform(0, 2), stats.uniform(), rng=0)
    assert (result.value, result.confidence_interval()[1]) == (np.inf, np.inf)
    assert "js stays finite" in result.warnings[0]
    assert "too heavy" in monte_carlo(norm(0, 2), norm(), "chi2", rng=0).warnings[0]
    assert "proposal='both'" in monte_carlo(stats.uniform(), stats.uniform(0, 2), proposal="p", rng=0).warnings[0]
    assert "Almost no draw" in monte_carlo(norm(), norm(12), fdiv.divergences.renyi(0.5), rng=0).warnings[0]
    assert "too rare" in monte_carlo(stats.bernoulli(1e-6), stats.bernoulli(1e-8), rng=0).warnings[0]
    assert "left out" in monte_carlo(stats.beta(0.05, 0.05), stats.beta(0.5, 0.5), "js", rng=0).warnings[-1]


@pytest.mark.parametrize(
    ("q", "options", "message"),
    [
        (np.ones(5), {}, "not a model.*fdiv.estimate"),
        (stats.poisson(1), {}, "q is discrete and p is continuous"),
        (normal([0, 0]), {}, r"shape \(2,\)"),
        (GaussianMixture(), {}, "not been fitted"),
        (KernelDensity(metric="manhattan").fit([[0.0]]), {}, "Euclidean"),
        (stats.norm([0, 1]), {}, "one distribution at a time"),
        (norm().logpdf, {}, "can score but not sample"),
        (lambda x: np.full(len(x), np.nan), {"proposal": "p"}, "NaN"),
        (lambda x: 0.0, {"proposal": "p"}, "one log density a draw"),
        (norm(), {"proposal": "mixture"}, "proposal must be one of"),
        (norm(), {"estimator": "separate"}, "for js"),
        (norm(), {"normalize": True}, "third model"),
        (norm(), {"n": 1}, "n must be"),
    ],
)
def test_refusals(q, options, message):
    with pytest.raises(ValueError, match=message):
        monte_carlo(norm(), q, **options)


def test_densities_on_different_measures():
    flat, full = (
        stats.multivariate_normal([0, 0], np.ones((2, 2)), allow_singular=True),
        stats.multivariate_normal([0, 0]),
    )
    assert fdiv.monte_carlo(flat, full, rng=0).value == math.inf
    assert fdiv.monte_carlo(full, flat, "tv", rng=0).value == pytest.approx(1)
    assert fdiv.monte_carlo(flat, flat, rng=0).value == 0
    wide, narrow = (fdiv.monte_carlo(stats.norm(0, scale), stats.vonmises(2), rng=0) for scale in (2, 0.5))
    assert "different-supports" in [each.code for each in wide.warnings]
    assert not narrow.warnings
