import math

import numpy as np
import pytest
from scipy import integrate, special, stats

import fdiv
from fdiv import exact
from tests.oracle import CATALOGUE, P, Q

renyi, normal = fdiv.divergences.renyi, stats.multivariate_normal


def gamma_kl(a, b):
    return (a - b) * special.digamma(a) - special.gammaln(a) + special.gammaln(b)


def beta_kl(a, b, c, d):
    digamma = special.digamma
    spread = (a - c) * digamma(a) + (b - d) * digamma(b) + (c + d - a - b) * digamma(a + b)
    return special.betaln(c, d) - special.betaln(a, b) + spread


@pytest.mark.parametrize(
    ("p", "q", "name", "expected"),
    [
        (stats.expon(), stats.expon(scale=3), "kl", np.log(3) - 2 / 3),
        (stats.expon(scale=1e-9), stats.expon(scale=1e9), "kl", np.log(1e18) - 1),
        (stats.expon(), stats.expon(scale=1 + 1e-5), "kl", np.log1p(1e-5) - 1e-5 / (1 + 1e-5)),
        (stats.expon(scale=1.99), stats.expon(), "chi2", 1 / (1.99 * 0.01) - 1),
        (stats.expon(scale=2), stats.expon(), "chi2", np.inf),
        (stats.gamma(0.05), stats.gamma(3), "kl", gamma_kl(0.05, 3)),
        (stats.beta(0.5, 0.5), stats.beta(2, 3), "kl", beta_kl(0.5, 0.5, 2, 3)),
        (stats.uniform(0.1, 0.2), stats.uniform(0, 0.3), "kl", np.log(1.5)),
        (
            stats.norm(0, 1000),
            stats.laplace(),
            "kl",
            np.log(2) + 1000 * np.sqrt(2 / np.pi) - stats.norm(0, 1000).entropy(),
        ),
        (stats.beta(1, 1), stats.beta(1, 2), "chi2", np.inf),
        (stats.cauchy(), stats.cauchy(3, 2), "kl", np.log(18 / 8)),
        (stats.cauchy(), stats.norm(), "kl", np.inf),
        (stats.t(2.5), stats.norm(), "kl", np.log(2 * np.pi) / 2 + 2.5 - stats.t(2.5).entropy()),
        (stats.laplace(), stats.laplace(2), "kl", np.exp(-2) + 1),
        (stats.laplace(1e6, 1e-2), stats.laplace(-1e6, 1e-2), "js", np.log(2)),
        (stats.lognorm(1), stats.lognorm(2), "kl", np.log(2) - 3 / 8),
        (stats.pareto(0.5), stats.pareto(3), "kl", np.log(0.5 / 3) + 5),
        (stats.gumbel_r(), stats.gumbel_r(1), "kl", np.e - 2),
        (stats.uniform(), stats.uniform(0, 2), "kl", np.log(2)),
        (stats.uniform(0, 2), stats.uniform(), "kl", np.inf),
        (stats.uniform(), stats.uniform(0.5), "tv", 0.5),
        (stats.uniform(), stats.uniform(5), "js", np.log(2)),
        (stats.norm(), stats.truncnorm(-30, 30), "kl", np.inf),
        (stats.truncnorm(-3, 3), stats.uniform(-3, 6), "kl", 1.166568 / 3),
        (stats.norm(), stats.norm(1), "tv", 2 * stats.norm.cdf(0.5) - 1),
        (stats.norm(), stats.norm(40), "js", np.log(2)),
        (stats.Normal(mu=0, sigma=1), stats.Uniform(a=-1, b=1), "reverse-kl", np.log(np.pi / 2) / 2 + 1 / 6),
        (stats.poisson(2), stats.poisson(3), "kl", 2 * np.log(2 / 3) + 1),
        (stats.poisson(1e6), stats.poisson(1e6 + 2000), "kl", 2000 - 1e6 * np.log1p(2e-3)),
        (stats.poisson(12), stats.poisson(1), "chi2", np.expm1(121)),
        (stats.geom(1e-3), stats.geom(0.5), "kl", np.log(2e-3) + 999 * np.log(0.999 / 0.5)),
        (stats.geom(0.1), stats.geom(0.5), "chi2", np.inf),
        (stats.zipf(1.8), stats.geom(0.5), "kl", np.inf),
        (stats.binom(10, 0.3), stats.binom(10, 0.5), "kl", 10 * special.rel_entr([0.3, 0.7], 0.5).sum()),
        (stats.poisson(2), stats.binom(10, 0.2), "kl", np.inf),
        (stats.poisson(2), stats.poisson(2, loc=0.5), "tv", 1),
        (stats.poisson(2), stats.norm(2), "js", np.log(2)),
        (*(stats.rv_discrete(values=([0.5, 2, 1e9], each)) for each in (P, Q)), "kl", 1.101868135794281),
        (*(stats.rv_histogram((each, [0, 0.31, 2, 2.7]), density=False) for each in (P, Q)), "kl", 1.101868135794281),
    ],
)
def test_one_dimension_against_closed_forms(p, q, name, expected):
    assert exact(p, q, name) == pytest.approx(expected, rel=1e-6, abs=0)


@pytest.mark.parametrize("divergence", [*CATALOGUE.values(), renyi(0.4), renyi(1.5)], ids=str)
def test_the_gaussian_closed_forms_equal_quadrature(divergence):
    p, q = stats.norm(0.7, 1.1), stats.norm(-0.2, 1.2)
    # A skew-normal with no skew is a Gaussian that gets no special treatment.
    disguised = stats.skewnorm(0, 0.7, 1.1), stats.skewnorm(0, -0.2, 1.2)
    assert exact(p, q, divergence) == pytest.approx(exact(*disguised, divergence), rel=1e-8)


def test_what_floats_cannot_resolve_is_extrapolated_or_flagged():
    assert exact(stats.beta(2, 0.1), stats.beta(2, 2)) == pytest.approx(beta_kl(2, 0.1, 2, 2), rel=1e-6)
    assert exact(stats.gamma(0.01), stats.gamma(0.02)) == pytest.approx(gamma_kl(0.01, 0.02), rel=1e-6)
    with pytest.warns(fdiv.FdivWarning, match="reached only"):
        assert exact(stats.gamma(0.1, 1e5), stats.gamma(2, 1e5)) == pytest.approx(gamma_kl(0.1, 2), rel=1e-2)
    with pytest.warns(fdiv.FdivWarning, match="underflows"):
        exact(stats.t(5), stats.hypsecant())
    assert exact(stats.norm(1e9), stats.t(5, 1e9)) == pytest.approx(exact(stats.norm(), stats.t(5)))
    spiked = stats.Mixture([stats.Normal(), stats.Normal(mu=2.3, sigma=1e-4)], weights=[0.999, 0.001])
    assert exact(spiked, stats.norm(), "tv") == pytest.approx(0.001, rel=1e-3)


def test_multivariate_gaussians(r):
    (a, b), shift = (each @ each.T + np.eye(4) for each in r.normal(size=(2, 4, 4))), r.normal(size=4)
    p, q = normal(shift, a), normal(np.zeros(4), b)

    def log_det(matrix):
        return np.linalg.slogdet(matrix)[1]

    kl = (np.trace(np.linalg.solve(b, a)) + shift @ np.linalg.solve(b, shift) - 4 + log_det(b) - log_det(a)) / 2
    mean = (a + b) / 2
    bhattacharyya = shift @ np.linalg.solve(mean, shift) / 8 + (log_det(mean) - (log_det(a) + log_det(b)) / 2) / 2
    assert exact(p, q) == pytest.approx(kl) == exact(q, p, "reverse-kl")
    assert exact(p, q, "squared-hellinger") == pytest.approx(-np.expm1(-bhattacharyya))
    assert exact(p, q, renyi(0.5)) == pytest.approx(2 * bhattacharyya)
    assert exact(p, p, "jeffreys") == 0
    with pytest.raises(ValueError, match=r"no closed form.*monte_carlo"):
        exact(p, q, "js")
    distance = np.sqrt(shift @ np.linalg.solve(a, shift))
    assert exact(p, normal(np.zeros(4), a), "tv") == pytest.approx(2 * stats.norm.cdf(distance / 2) - 1)


def test_gaussians_at_the_extremes():
    assert exact(stats.norm(0, 1 + 2**-26), stats.norm()) == pytest.approx(2**-52, rel=1e-6, abs=0)
    assert exact(stats.norm(0, 1.5), stats.norm(), "chi2") == np.inf
    assert exact(stats.norm(100), stats.norm(), renyi(0.5)) == pytest.approx(2500)
    assert exact(stats.skewnorm(0, 20), stats.norm(), renyi(0.5)) == pytest.approx(100)
    flat, moved, tilted = (normal(mean, np.ones((2, 2)), allow_singular=True) for mean in ([0, 0], [2, 2], [0, 1]))
    assert exact(flat, moved) == pytest.approx(2)
    assert exact(flat, tilted) == exact(flat, normal([0, 0])) == np.inf
    assert exact(flat, tilted, "js") == pytest.approx(np.log(2))


def test_the_risk_curve_of_two_gaussians():
    p, q, priors = stats.norm(), stats.norm(1.5), np.array([0.01, 0.3, 0.5, 0.9])
    cut = 0.75 + np.log(priors / (1 - priors)) / 1.5
    curve = fdiv.exact_risk_curve(p, q, "zero-one", priors=priors)
    np.testing.assert_allclose(curve.risk, priors * p.sf(cut) + (1 - priors) * q.cdf(cut), atol=1e-7)
    square = fdiv.exact_risk_curve(p, q)
    weighted = (square.baseline - square.risk) * CATALOGUE["js"].neighbor_weight(square.priors) / square.baseline**2
    assert integrate.trapezoid(weighted, square.priors) == pytest.approx(square.divergence("js"), rel=1e-4)


@pytest.mark.parametrize(
    ("q", "message"),
    [
        (P, "same kind"),
        (stats.gamma, "call it with its parameters"),
        (stats.norm([0, 1]), "one distribution at a time"),
        (stats.norm(0, -1), "invalid parameters"),
        (normal([0, 0]), "1 dimensions but q has 2"),
        (stats.vonmises(2), "periodic"),
        (stats.dirichlet([1, 2]), "monte_carlo"),
    ],
)
def test_refusals(q, message):
    with pytest.raises(ValueError, match=message):
        exact(stats.norm(), q)


def test_mass_nearer_an_edge_than_floats_resolve():
    from scipy.special import i0, i1

    assert fdiv.exact(stats.beta(2, 0.05), stats.beta(2, 0.1)) == pytest.approx(beta_kl(2, 0.05, 2, 0.1), rel=1e-6)
    p, q = stats.gamma(0.001), stats.gamma(0.002)
    assert fdiv.exact(p, q) == pytest.approx(gamma_kl(0.001, 0.002), rel=1e-8)
    assert fdiv.exact(p, q, "chi2") == math.inf
    assert fdiv.exact_risk_curve(p, q, "zero-one", priors=[0.5]).risk == pytest.approx(3 / 8, rel=1e-3)
    on_a_turn = math.log(i0(1) / i0(3)) + 2 * i1(3) / i0(3)
    assert fdiv.exact(stats.vonmises_line(3), stats.vonmises_line(1)) == pytest.approx(on_a_turn)
