"""Paired columns whose mutual information is known, with or without something given. Each draw gives the arguments."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import signal, special, stats


class Task(NamedTuple):
    draw: Callable
    truth: float = 0.0


def of_correlation(rho):
    return -np.log1p(-(rho**2)) / 2


def noises(rng, n, rho):
    first, second = rng.normal(size=(2, n))
    return first, rho * first + np.sqrt(1 - rho**2) * second


def gaussian(rng, n, rho, width):
    z = rng.normal(size=(n, width))
    u, v = noises(rng, n, rho)
    slopes = rng.normal(size=width)
    return {"a": z @ slopes + u, "b": z @ (slopes + rng.normal(size=width) / 2) + v, "given": z}


def warped(rng, n, rho, width):
    drawn = gaussian(rng, n, rho, width)
    return {"a": np.exp(drawn["a"] / 2), "b": drawn["b"] ** 3, "given": np.sinh(drawn["given"])}


def curved(rng, n, rho, width):
    """The common cause is one direction among the given columns."""
    z = rng.normal(size=(n, width))
    cause = z.sum(axis=1) / np.sqrt(width)
    u, v = noises(rng, n, rho)
    return {"a": cause**2 + u / 2, "b": 2 * np.cos(2 * cause) + np.abs(cause) + v / 2, "given": z}


def series(rng, n, rho, memory=0.98):
    a, b = signal.lfilter([1], [1, -memory], noises(rng, n + 500, rho))[:, 500:]
    return {"a": a, "b": b}


def noisy_code(rng, n, levels, kept=0.7):
    code = rng.integers(levels, size=n)
    other = np.where(rng.random(n) < kept, code, rng.integers(levels, size=n))
    return {"a": code, "b": np.array([f"kind {each}" for each in rng.permutation(levels)])[other]}


def of_noisy_code(levels, kept=0.7):
    return np.log(levels) - stats.entropy(np.full(levels, (1 - kept) / levels) + kept * np.eye(levels)[0])


def code_and_number(rng, n, levels, rho):
    """The levels' means are normal quantiles, in no order."""
    means = rng.permutation(special.ndtri((np.arange(levels) + 0.5) / levels))
    code = rng.integers(levels, size=n)
    return {"a": code, "b": rho * means[code] / means.std() + np.sqrt(1 - rho**2) * rng.normal(size=n)}


def correlated(draw, rho, **options):
    return Task(partial(draw, rho=rho, **options), of_correlation(rho))


# The method was developed on these.
VALUES = {
    "Gaussian, 1 given": correlated(gaussian, 0.6, width=1),
    "Gaussian, 10 given": correlated(gaussian, 0.6, width=10),
    "Gaussian, 10 given, strong": correlated(gaussian, 0.9, width=10),
    "warped, 3 given, weak": correlated(warped, 0.3, width=3),
    "warped, 10 given": correlated(warped, 0.6, width=10),
    "curved, 10 given": correlated(curved, 0.6, width=10),
    "noisy code, 50 levels": Task(partial(noisy_code, levels=50), of_noisy_code(50)),
    "noisy code, 300 levels": Task(partial(noisy_code, levels=300), of_noisy_code(300)),
    "code of 100 levels and a number": correlated(code_and_number, 0.8, levels=100),
    "AR(0.98)": correlated(series, 0.0),
    "AR(0.9), correlated": correlated(series, 0.7, memory=0.9),
}
NULLS = {
    "curved, 1 given": correlated(curved, 0.0, width=1),
    "curved, 5 given": correlated(curved, 0.0, width=5),
    "AR(0.98)": correlated(series, 0.0),
}


def text_given(rng, n, rho):
    shop = rng.integers(150, size=n)
    effect, z = 2 * rng.normal(size=150)[shop], rng.normal(size=n)
    u, v = noises(rng, n, rho)
    given = pd.DataFrame({"shop": [f"shop {each}" for each in shop], "z": z})
    return {"a": effect + z + u, "b": effect**2 / 3 - z + v, "given": given}


def common_spread(rng, n, rho):
    z = rng.normal(size=(n, 3))
    u, v = noises(rng, n, rho) * np.exp(0.7 * z[:, 0])
    return {"a": z[:, 1] + u, "b": z[:, 1] + v, "given": z}


def in_groups(rng, n, rho):
    """Of uneven sizes, in no order, with an id among a's columns."""
    user = rng.choice(count := n // 25, n, p=rng.dirichlet(np.full(count, 3.0)))
    a, b = np.array(noises(rng, count, rho))[:, user] + np.array(noises(rng, n, rho)) / 2
    return {"a": pd.DataFrame({"user_id": user, "x": a}), "b": b}


def only_in_spread(rng, n):
    """Student's t with 2 degrees of freedom in two uncorrelated columns, over a common cause."""
    z = rng.normal(size=(n, 3))
    u, v = rng.normal(size=(2, n)) / np.sqrt(rng.chisquare(2, n) / 2)
    return {"a": z[:, 0] + u, "b": z[:, 0] - z[:, 1] + v, "given": z}


def changing_sign(rng, n, rho):
    z = rng.normal(size=(n, 3))
    u, v = noises(rng, n, rho)
    return {"a": z[:, 1] + u, "b": z[:, 1] + np.sign(z[:, 0]) * v, "given": z}


def two_labels(rng, n):
    z = rng.normal(size=(n, 4))
    a, b = rng.random((2, n)) < special.expit(2 * z[:, 0] + z[:, 1] ** 2 - 1)
    return {"a": np.where(a, "yes", "no"), "b": b, "given": z}


def series_given(rng, n, rho):
    cause = series(rng, n, 0.0)["a"] / 5
    drawn = series(rng, n, rho, memory=0.9)
    return {"a": drawn["a"] + 3 * cause, "b": drawn["b"] + 2 * cause**2, "given": cause}


_OF_STUDENT = 2 * stats.t(2).entropy() - stats.multivariate_t(shape=np.eye(2), df=2).entropy()
# These were written beforehand, and first run when the method was complete.
FURTHER_VALUES = {
    "text of 150 levels given": correlated(text_given, 0.6),
    "common cause of spread": correlated(common_spread, 0.6),
    "groups": correlated(in_groups, 0.6),
    "dependence only in spread": Task(only_in_spread, _OF_STUDENT),
    "sign follows a given column": correlated(changing_sign, 0.6),
    "series, a series given": correlated(series_given, 0.6),
}
FURTHER_NULLS = {
    "text of 150 levels given": correlated(text_given, 0.0),
    "common cause of spread": correlated(common_spread, 0.0),
    "groups": correlated(in_groups, 0.0),
    "two labels, 4 given": Task(two_labels),
    "series, a series given": correlated(series_given, 0.0),
}


def wave(rng, n, turns, noise):
    a = rng.random(n)
    return {"a": a, "b": np.sin(2 * np.pi * turns * a) + noise * rng.normal(size=n)}


def of_wave(noise):
    """For whole turns: b's entropy, less that of the noise."""
    grid, step = np.linspace(-1 - 6 * noise, 1 + 6 * noise, 1000, retstep=True)
    density = stats.norm.pdf(grid[:, None], np.cos(np.pi * (np.arange(1000) + 0.5) / 1000), noise).mean(axis=1)
    return special.entr(density).sum() * step - stats.norm(scale=noise).entropy()


def plain(rng, n, rho):
    return dict(zip("ab", noises(rng, n, rho), strict=True))


# For the test's power.
WEAK = {
    "correlation 0.1": correlated(plain, 0.1),
    "a faint wave": Task(partial(wave, turns=2, noise=4.0)),
    "correlation 0.1, 10 given": correlated(gaussian, 0.1, width=10),
    "correlation 0.15, curved cause in 5": correlated(curved, 0.15, width=5),
    "correlation ±0.2, by a given column": correlated(changing_sign, 0.2),
    "AR(0.98), correlation 0.15": correlated(series, 0.15),
    "groups, correlation 0.15": correlated(in_groups, 0.15),
}
