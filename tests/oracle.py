"""Generators and losses as the textbooks write them, in mpmath. They share no code with fdiv."""

from functools import cache

import mpmath as mp

import fdiv

mp.mp.dps = 60
P, Q = (0.7, 0.2, 0.1), (0.1, 0.3, 0.6)


def _alpha(a):
    a = mp.mpf(a)
    limits = (1 / a if a > 0 else mp.inf, 1 / (1 - a) if a < 1 else mp.inf)
    return (lambda t: (t**a - 1 - a * (t - 1)) / (a * (a - 1)), 0, *limits)


def weighted_js(beta):
    beta = mp.mpf(beta)

    def f(t):
        m = beta * t + 1 - beta
        return beta * t * mp.log(t / m) + (1 - beta) * mp.log(1 / m)

    return f, 0, -(1 - beta) * mp.log(1 - beta), -beta * mp.log(beta)


# name: (f, f′(1), and the extended form's f(0) and lim f(t)/t)
GENERATORS = {
    "kl": (lambda t: t * mp.log(t), 1, 1, mp.inf),
    "reverse-kl": (lambda t: -mp.log(t), -1, mp.inf, 1),
    "jeffreys": (lambda t: (t - 1) * mp.log(t), 0, mp.inf, mp.inf),
    "js": (lambda t: (t * mp.log(t) - (1 + t) * mp.log((1 + t) / 2)) / 2, 0, mp.log(2) / 2, mp.log(2) / 2),
    "squared-hellinger": (lambda t: (mp.sqrt(t) - 1) ** 2 / 2, 0, 0.5, 0.5),
    "triangular": (lambda t: (t - 1) ** 2 / (t + 1), 0, 1, 1),
    "chi2": (lambda t: (t - 1) ** 2, 0, 1, mp.inf),
    "reverse-chi2": (lambda t: (t - 1) ** 2 / t, 0, mp.inf, 1),
    "tv": (lambda t: abs(t - 1) / 2, 0, 0.5, 0.5),
    **{a: _alpha(a) for a in (0.3, -0.6, 1.7, 3.0, 1e-9, 1 - 1e-9, 1 + 1e-9)},
}
CATALOGUE = {
    key: fdiv.divergences.get(key) if isinstance(key, str) else fdiv.divergences.alpha(key) for key in GENERATORS
}
GENERATORS["js(0.9)"] = weighted_js(0.9)
CATALOGUE["js(0.9)"] = fdiv.divergences.js(0.9)

BAYES_RISKS = {
    "zero-one": lambda eta: min(eta, 1 - eta),
    "square": lambda eta: eta * (1 - eta),
    "log": lambda eta: -eta * mp.log(eta) - (1 - eta) * mp.log(1 - eta),
    "exponential": lambda eta: 2 * mp.sqrt(eta * (1 - eta)),
    0.2: lambda eta: min(eta * (1 - mp.mpf(0.2)), (1 - eta) * mp.mpf(0.2)),
}
LOSSES = {key: fdiv.losses.get(key) if isinstance(key, str) else fdiv.losses.cost_weighted(key) for key in BAYES_RISKS}


def term(key, p, q):
    f, slope, at_zero, at_infinity = GENERATORS[key]
    p, q = mp.mpf(p), mp.mpf(q)
    if p == 0 or q == 0:
        return (q and q * at_zero) + (p and p * at_infinity)
    return q * f(p / q) - slope * (p - q)


def divergence(key, p, q):
    return float(sum(term(key, a, b) for a, b in zip(p, q, strict=True)))


@cache
def information(loss, prior, p, q):
    """The prior risk less the Bayes risk. Quadratures ask for the same priors again and again."""
    risk, prior = BAYES_RISKS[loss], mp.mpf(prior)
    p, q = ([mp.mpf(value) / mp.fsum(each) for value in each] for each in (p, q))
    mixed = [prior * a + (1 - prior) * b for a, b in zip(p, q, strict=True)]
    return risk(prior) - sum(m * risk(prior * a / m) for a, m in zip(p, mixed, strict=True))
