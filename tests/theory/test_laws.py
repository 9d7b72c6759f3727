"""One suite of laws over the whole catalogue and every loss. Numbers are those of García-García et al. (2011)."""

import pickle
from functools import cache
from itertools import pairwise, product

import numpy as np
import pytest
from hypothesis import given, note
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import integrate, stats

import fdiv
from fdiv import exact
from tests import oracle
from tests.oracle import CATALOGUE, LOSSES, P, Q

KEYS = [key for key in CATALOGUE if isinstance(key, str) or abs(key - round(key)) > 1e-3 or key == 3]
CUT = (0.02, 0.98)
every_entry = pytest.mark.parametrize("key", KEYS)
every_loss = pytest.mark.parametrize("loss", LOSSES)
distributions = arrays(float, 4, elements=st.just(0.0) | st.floats(1e-6, 1)).filter(np.any).map(lambda v: v / v.sum())


@cache
def surrogate(key, loss):
    return CATALOGUE[key].with_loss(LOSSES[loss], CUT)


def against(weight, function, low=0.0, high=1.0, corners=()):
    """∫ function dweight, by SciPy's quadrature."""
    edges = sorted({low, high, *(x for x in (0.5, *corners) if low < x < high)})
    smooth = sum(
        integrate.quad(lambda x: float(function(x)) * weight(x), a, b, epsabs=1e-11)[0] for a, b in pairwise(edges)
    )
    return smooth + sum(mass * float(function(x)) for x, mass in weight.masses.items() if low <= x <= high)


def corners(threshold):
    """The priors at which an outcome's posterior crosses a threshold."""
    return [threshold * q / (threshold * q + (1 - threshold) * p) for p, q in zip(P, Q, strict=True)]


def v(prior):
    p, q = np.array(P), np.array(Q)
    return ((p - q) ** 2 / (prior * p + (1 - prior) * q)).sum()


@pytest.mark.parametrize(
    ("key", "value"),
    {
        "kl": 1.101868135794281,
        "reverse-kl": 1.002104199063751,
        "jeffreys": 2.103972334858032,
        "js": 0.230645487904113,
        "squared-hellinger": 0.245526920336905,
        "triangular": 0.827142857142857,
        "chi2": 4.05,
        "reverse-chi2": 3.064285714285714,
        "tv": 0.6,
        0.3: 0.974125462469115,
    }.items(),
)
def test_reference_values(key, value):
    assert exact(P, Q, CATALOGUE[key]) == pytest.approx(value, rel=1e-13)


@pytest.mark.parametrize(
    ("key", "loss", "value"),
    [
        ("js", "square", 0.157343474052307),
        ("js", "log", 0.480183557376164),
        ("squared-hellinger", "square", np.pi / 4 * 0.245526920336905),
    ],
)
def test_reference_values_with_a_loss(key, loss, value):
    assert exact(P, Q, CATALOGUE[key].with_loss(loss)) == pytest.approx(value, rel=1e-9)


@every_entry
def test_the_generator_is_the_textbook_one_and_extends_to_a_bregman_divergence(key):
    t, (f, slope, *_) = np.array([0.01, 0.5, 1, 1.3, 40]), oracle.GENERATORS[key]
    expected = np.array([float(f(oracle.mp.mpf(x))) for x in t])
    np.testing.assert_allclose(CATALOGUE[key].generator(t), expected, rtol=1e-12)
    np.testing.assert_allclose(CATALOGUE[key].extended().generator(t), expected - slope * (t - 1), rtol=1e-12)
    np.testing.assert_allclose(CATALOGUE[key].dual().generator(1 / t), expected / t, rtol=1e-12)


@every_entry
def test_eq_2_a_divergence_weighs_the_informations_under_the_0_1_loss(key):
    low, *_, high = sorted(corners(0.5))
    total = against(CATALOGUE[key].weight, lambda x: oracle.information("zero-one", x, P, Q), low, high, corners(0.5))
    assert total == pytest.approx(oracle.divergence(key, P, Q), rel=1e-8)


@every_entry
def test_the_neighbour_weight_gives_the_divergence(key):
    w = CATALOGUE[key].neighbor_weight
    if key in ("tv", 3.0):
        assert w is None
    else:
        assert against(w, v) == pytest.approx(oracle.divergence(key, P, Q), rel=1e-7)


@every_entry
@every_loss
def test_eq_4_and_theorem_4_5_the_f_l_divergence_is_an_f_divergence(key, loss):
    bends = corners(0.2 if loss == 0.2 else 0.5)
    expected = against(CATALOGUE[key].weight, lambda x: oracle.information(loss, x, P, Q), *CUT, bends)
    assert exact(P, Q, surrogate(key, loss)) == pytest.approx(expected, rel=1e-7)


@given(p=distributions, q=distributions, channel=st.lists(distributions, min_size=4, max_size=4))
def test_theorems_4_1_to_4_3(p, q, channel):
    # Drawing costs more than checking, so the entries and losses share each draw.
    for key, loss in product(KEYS, LOSSES):
        note(f"{key=}, {loss=}")
        divergence = surrogate(key, loss)
        value, reverse, processed, same = exact([p, q, p @ channel, p], [q, p, q @ channel, p], divergence)
        assert value >= 0 == same
        if loss in ("square", "log", "exponential") and not np.allclose(p, q):
            assert value > 0
        if CATALOGUE[key].is_symmetric and loss != 0.2:
            assert divergence.is_symmetric
            assert reverse == pytest.approx(value, rel=1e-7)
        assert processed <= value * (1 + 1e-7) + 1e-14


@given(p=distributions, q=distributions)
def test_the_algebra(p, q):
    js = CATALOGUE["js"]
    for key in KEYS:
        note(f"{key=}")
        divergence = CATALOGUE[key]
        forward, backward = exact(p, q, divergence), exact(q, p, divergence)
        assert exact(q, p, divergence.dual()) == pytest.approx(forward)
        assert exact(p, q, divergence.symmetrized()) == pytest.approx((forward + backward) / 2)
        assert exact(p, q, 3 * divergence + js) == pytest.approx(3 * forward + exact(p, q, js))
        assert 0 <= forward <= divergence.maximum * (1 + 1e-12)


@every_entry
def test_nielsens_bound_is_the_integral_of_the_tangent(key):
    f, slope, *_ = oracle.GENERATORS[key]
    expected = sum((p - q) * (oracle.mp.diff(f, oracle.mp.mpf(p) / q) - slope) for p, q in zip(P, Q, strict=True))
    assert fdiv.upper_bound(P, Q, CATALOGUE[key]) == pytest.approx(float(expected), rel=1e-8)
    assert min(expected, fdiv.upper_bound(Q, P, CATALOGUE[key].dual())) >= exact(P, Q, CATALOGUE[key]) * (1 - 1e-9)


def test_nielsens_bounds_on_kl_are_jeffreys_and_chi2():
    assert fdiv.upper_bound(P, Q) == pytest.approx(exact(P, Q, "jeffreys"))
    assert fdiv.upper_bound(Q, P, "reverse-kl") == pytest.approx(exact(P, Q, "chi2"))


@every_loss
@pytest.mark.parametrize("prior", [0.1, 0.5, 0.77])
def test_theorem_4_4_information_is_an_f_divergence(loss, prior):
    information, risk, t = LOSSES[loss].information(prior), oracle.BAYES_RISKS[loss], np.array([0.02, 0.7, 3, 50])
    expected = float(oracle.information(loss, prior, P, Q))
    assert exact(P, Q, information) == pytest.approx(expected, rel=1e-8, abs=1e-15)
    eq_6 = [float(risk(prior) - m * risk(prior * x / m)) for x, m in zip(t, prior * t + 1 - prior, strict=True)]
    np.testing.assert_allclose(information.generator(t), eq_6, rtol=1e-8, atol=1e-11)
    curve = fdiv.exact_risk_curve(P, Q, LOSSES[loss], priors=prior)
    assert curve.baseline - curve.risk == pytest.approx([expected], abs=1e-14)


def test_theorem_2_1_the_nearest_neighbour_error_is_twice_the_square_loss_bayes_risk(r):
    sampled = fdiv.risk_curve(r.choice(3, 40_000, p=P), r.choice(3, 40_000, p=Q))
    np.testing.assert_allclose(sampled.risk, 2 * fdiv.exact_risk_curve(P, Q, priors=sampled.priors).risk, atol=4e-3)


def test_eqs_10_and_11_for_the_square_loss():
    square, t, x = LOSSES["square"], np.geomspace(0.01, 100, 8), np.linspace(0.05, 0.95, 7)
    for prior in x:
        expected = prior * (1 - prior) - prior * (1 - prior) * t / (prior * t + 1 - prior)
        np.testing.assert_allclose(square.information(prior).generator(t), expected, rtol=1e-8)
        eq_11 = 2 * (1 - prior) ** 2 * prior**2 / (prior * (1 - 2 * x) + x) ** 3
        np.testing.assert_allclose(square.kernel(x, prior), eq_11, rtol=1e-12)


@pytest.mark.parametrize("loss", ["square", "log", "exponential"])
def test_the_operator_integrates_the_kernel(loss):
    gamma = CATALOGUE["js"].weight
    expected = [against(gamma, lambda other, x=x: LOSSES[loss].kernel(x, other)) for x in (0.1, 0.6)]
    np.testing.assert_allclose(LOSSES[loss].operator(gamma)([0.1, 0.6]), expected, rtol=1e-7)


@pytest.mark.parametrize("key", ["kl", "reverse-kl", "jeffreys"])
def test_eq_12_and_corollary_4_6_the_eigendivergences_of_the_square_loss(key):
    divergence, x = CATALOGUE[key], np.array([1e-9, 0.01, 0.3, 0.5, 0.99])
    np.testing.assert_allclose(LOSSES["square"].operator(divergence.weight)(x), divergence.weight(x), rtol=1e-9)
    log_ratios = np.array([-2000, -300, -5, -1e-9, 1e-4, 2, 300])
    np.testing.assert_allclose(
        divergence.with_loss("square").integrand(log_ratios, 0), divergence.integrand(log_ratios, 0), rtol=1e-7
    )
    assert divergence.with_loss("square").maximum == np.inf


@pytest.mark.parametrize("key", [key for key in KEYS if key not in ("tv", 3.0)])
@pytest.mark.parametrize(("p", "q"), [(P, Q), ((0.7, 0.3), (0.2, 0.8))])
def test_theorem_5_1_means_and_covariances_bound_the_divergence_and_fix_it_for_two_outcomes(key, p, q):
    outcomes = np.arange(len(p))
    means = [np.dot(each, outcomes) for each in (p, q)]
    variances = [np.dot(each, outcomes**2) - mean**2 for each, mean in zip((p, q), means, strict=True)]

    def bound(prior):
        distance = (means[0] - means[1]) ** 2 / (prior * variances[0] + (1 - prior) * variances[1])
        return distance / (1 + prior * (1 - prior) * distance)

    share = against(CATALOGUE[key].neighbor_weight, bound) / exact(p, q, CATALOGUE[key])
    assert share == pytest.approx(1) if len(p) == 2 else share < 1


@pytest.mark.parametrize("key", [key for key in KEYS if key != "tv"])
def test_standard_forms_tend_to_half_the_fisher_information(key):
    rate, step = 3.0, 1e-4
    for divergence in (CATALOGUE[key], surrogate(key, "log")):
        value = exact(stats.poisson(rate), stats.poisson(rate + step), divergence.standard())
        assert value == pytest.approx(step**2 / rate / 2, rel=1e-3)


@pytest.mark.parametrize(
    ("key", "loss", "end"), [("chi2", "square", 0), ("kl", "log", 0), ("reverse-kl", "log", 1), (3.0, "square", 0)]
)
def test_a_divergent_integral_is_refused_and_a_range_offered(key, loss, end):
    with pytest.raises(ValueError, match=rf"infinite whenever P and Q differ.* at {end}\..*priors="):
        CATALOGUE[key].with_loss(loss)


def test_a_slowly_converging_integral_is_right():
    # Alpha's γ and w have the same shape, so the square loss only rescales it.
    a = 1.97
    divergence = fdiv.divergences.alpha(a)
    expected = exact(P, Q, divergence) * np.pi * a * (1 - a) / np.sin(np.pi * a)
    assert exact(P, Q, divergence.with_loss("square")) == pytest.approx(expected, rel=1e-8)


@pytest.mark.parametrize("divergence", ["js", "tv", "squared-hellinger"])
def test_neighbours_estimate_any_finite_f_square(divergence, r):
    divergence, p, q = CATALOGUE[divergence].with_loss("square"), stats.norm(), stats.norm(1.2)
    result = fdiv.estimate(p.rvs(6000, r), q.rvs(6000, r), divergence, method="nn-risk")
    assert abs(result.value - exact(p, q, divergence)) < 3 * result.standard_error < 0.25 * result.value


def test_values_are_frozen_comparable_and_picklable():
    kl = CATALOGUE["kl"]
    assert kl.dual() == fdiv.divergences.get("Reverse_KL") != kl == kl.dual().dual()
    assert len({kl, fdiv.divergences.get("kl"), CATALOGUE["js"]}) == 2
    with pytest.raises(AttributeError):
        kl.name = "other"
    for divergence in (kl, surrogate("js", "log"), surrogate("tv", 0.2), fdiv.divergences.renyi(2)):
        assert exact(P, Q, pickle.loads(pickle.dumps(divergence))) == exact(P, Q, divergence)
    with pytest.raises(ValueError, match="positive"):
        -1 * kl
    with pytest.raises(ValueError, match="no standard form"):
        CATALOGUE["tv"].standard()


@pytest.mark.parametrize("beta", [1e-9, 0.1, 0.6, 1 - 1e-9])
def test_weighted_js_keeps_its_digits(beta):
    f, *_ = oracle.weighted_js(beta)
    log_ratios = np.array([-700, -30, -1, -0.2, -1e-7, 1e-7, 0.2, 1, 30])
    expected = [float(f(oracle.mp.exp(s))) for s in log_ratios]
    np.testing.assert_allclose(fdiv.divergences.js(beta).integrand(log_ratios, 0), expected, rtol=1e-12)


def test_weighted_js_at_the_middle_and_the_ends():
    assert fdiv.divergences.js(0.5) is CATALOGUE["js"]
    for beta in (0, 1, -0.1, np.nan, "0.9"):
        with pytest.raises(fdiv.InputError, match="use kl in place of 0"):
            fdiv.divergences.js(beta)
