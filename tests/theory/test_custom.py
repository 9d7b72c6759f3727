"""A user's own generators, weights and losses, against the catalogue and closed forms."""

import math

import numpy as np
import pytest

import fdiv
from fdiv import Divergence, Loss, exact
from tests.oracle import CATALOGUE, LOSSES, P, Q

LOG_RATIOS = np.array([-np.inf, -900, -300, -20, -1, -1e-3, -1e-9, 0, 1e-9, 1e-3, 0.7, 20, 100])
PRIORS = np.array([1e-9, 1e-3, 0.2, 0.5, 0.9, 1 - 1e-6])
GENERATORS = {
    "kl": lambda t: t * np.log(t),
    "reverse-kl": lambda t: -math.log(t),
    "squared-hellinger": lambda t: 1 - np.sqrt(t),
    "chi2": lambda t: t**2 - 1,
    "triangular": lambda t: (t - 1) ** 2 / (t + 1),
    "js": lambda t: (t * np.log(t) - (1 + t) * np.log((1 + t) / 2)) / 2,
    "tv": lambda t: max(t - 1, 0),
}


def assert_same(custom, known, rtol):
    for pair in ((LOG_RATIOS, 0), (0, LOG_RATIOS)):
        np.testing.assert_allclose(custom.integrand(*pair), known.integrand(*pair), rtol=rtol)
    assert custom.weight.masses == pytest.approx(known.weight.masses)


@pytest.mark.parametrize("key", GENERATORS)
def test_from_a_generator(key):
    custom = Divergence.from_generator(GENERATORS[key])
    assert_same(custom, CATALOGUE[key], 1e-6)
    assert custom.generator(2.5) == pytest.approx(GENERATORS[key](2.5))
    assert custom.is_symmetric == CATALOGUE[key].is_symmetric
    np.testing.assert_allclose(custom.weight(PRIORS), CATALOGUE[key].weight(PRIORS), rtol=1e-4)
    if key == "chi2":
        with pytest.raises(ValueError, match="diverges"):
            custom.with_loss("square")
    else:
        expected = exact(P, Q, CATALOGUE[key].with_loss("square"))
        assert exact(P, Q, custom.with_loss("square")) == pytest.approx(expected, rel=1e-6)


@pytest.mark.parametrize("key", [*GENERATORS, 0.3])
def test_from_a_weight(key):
    weight = CATALOGUE[key].weight
    assert_same(Divergence.from_weight(None if key == "tv" else weight, weight.masses), CATALOGUE[key], 1e-6)


def test_a_corner_away_from_one_becomes_a_point_mass():
    hockey_stick = Divergence.from_generator(lambda t: np.maximum(t - 2, 0))
    assert exact(P, Q, hockey_stick) == pytest.approx(0.7 - 2 * 0.1)
    ((prior, mass),) = hockey_stick.weight.masses.items()
    assert (prior, mass) == pytest.approx((1 / 3, 3))
    assert exact(P, Q, Divergence.from_weight(masses={prior: mass})) == pytest.approx(0.5)


def test_a_generator_whose_curvature_jumps():
    huber = Divergence.from_generator(lambda t: np.where(t < 3, (t - 1) ** 2, 4 * t - 8))
    same = Divergence.from_weight(lambda prior: 2 / prior**3, priors=(0.25, 1))
    stepped = Divergence.from_weight(lambda prior: 2 / prior**3 * (prior > 0.25))
    assert not huber.weight.masses
    for divergence in (huber, same, stepped):
        assert exact(P, Q, divergence) == pytest.approx(0.1 * 20 + 0.1**2 / 0.3 + 0.5**2 / 0.6, rel=1e-7)
        assert exact(P, Q, divergence.with_loss("log")) == pytest.approx(exact(P, Q, same.with_loss("log")), rel=1e-5)


@pytest.mark.parametrize(
    ("generator", "message"),
    [
        (np.log, "not convex"),
        (lambda t: (t - 1) ** 2 * (1 + np.sin(5 * t) / 2), "not convex"),
        (lambda t: np.minimum((t - 1) ** 2, 1e6), "not convex near t = "),
        (lambda t: t**2, "0 at t = 1, but it is 1"),
        (lambda t: 3 * (t - 1), "straight line"),
        (lambda t: -np.log(t - 0.5) - np.log(2), "finite"),
    ],
)
def test_a_bad_generator_is_refused(generator, message):
    with pytest.raises(ValueError, match=message):
        Divergence.from_generator(generator)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [((lambda prior: prior - 0.3,), "not negative"), ((None, {1.0: 2}), "strictly between"), ((), "0 everywhere")],
)
def test_a_bad_weight_is_refused(arguments, message):
    with pytest.raises(ValueError, match=message):
        Divergence.from_weight(*arguments)


@pytest.mark.parametrize(
    ("key", "function"),
    [
        ("square", lambda y, guess: (y - guess) ** 2),
        ("log", lambda y, guess: -np.log(guess if y else 1 - guess)),
        ("exponential", lambda y, guess: ((1 - guess) / guess) ** (y - 0.5)),
        (0.2, lambda y, guess: 0.8 * (guess <= 0.2) if y else 0.2 * (guess > 0.2)),
    ],
)
def test_a_users_loss(key, function):
    custom, known, guesses = Loss.from_function(function), LOSSES[key], np.array([0.1, 0.4, 0.9])
    np.testing.assert_allclose(custom.risk(0.3, guesses), known.risk(0.3, guesses))
    assert known.risk(0.3, guesses).min() >= known.bayes_risk(0.3)
    for divergence in (CATALOGUE["js"], CATALOGUE["tv"]):
        assert exact(P, Q, divergence.with_loss(custom)) == pytest.approx(
            exact(P, Q, divergence.with_loss(known)), 1e-5
        )
    if key == "log":
        with pytest.raises(ValueError, match="diverges"):
            CATALOGUE["kl"].with_loss(custom)


def test_an_improper_loss_is_refused():
    with pytest.raises(ValueError, match="not proper"):
        Loss.from_function(lambda y, guess: abs(y - guess))


def test_losses_at_certainty():
    assert LOSSES["log"].bayes_risk([0, 1]).tolist() == [0, 0]
    assert LOSSES["log"](1, 0) == LOSSES["exponential"](0, 1) == np.inf
    assert fdiv.losses.get("0-1")([1, 0], 0.9).tolist() == [0, 1]
