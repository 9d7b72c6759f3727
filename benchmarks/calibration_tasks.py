"""Small draws in which nothing differs but by chance. The tests take a few of each, and calibration.py takes many."""

import numpy as np
import pandas as pd
from scipy import signal, stats

import fdiv

ROWS = {
    "continuous": lambda r, count: r.normal(size=(count, 2)),
    "tied": lambda r, count: r.integers(0, 2, (count, 2)),
    "wide": lambda r, count: r.normal(size=(count, 32)),
}


def users(r, shift=0.0, first=0, count=40, means=None):
    who = np.repeat(np.arange(count), r.integers(4, 16, count))
    means = r.normal(size=(count, 2)) if means is None else means
    rows = means[who] + r.normal(shift, 0.5, (len(who), 2))
    return pd.DataFrame({"user": first + who, "a": rows[:, 0], "b": rows[:, 1]})


def chain(r, memory=0.9, rows=1000):
    return signal.lfilter([(1 - memory**2) ** 0.5], [1, -memory], r.normal(size=(rows + 100, 2)), axis=0)[100:]


def tilted(r, tilt, rows):
    x, y = r.normal([tilt, 0], size=(rows, 2)), r.normal(size=(rows, 2))
    return x, y, {"weights": (np.exp(-tilt * x[:, 0]), None)}


# Each gives two samples, and the arguments that declare how their rows depend on one another.
DESIGNS = {
    "groups": lambda r: (users(r), users(r, first=100), {"groups": "user"}),
    "time": lambda r: (chain(r), chain(r), {"time": True}),
    "weights": lambda r: tilted(r, 0.9, 300),
}
JS_OF_SHIFT = fdiv.exact(stats.norm(), stats.norm(1.5), "js")


def shifted(kind, r):
    """One of the designs, with y's last column moved by 1.5 standard deviations."""
    x, y, declared = DESIGNS[kind](r)
    return x, y.assign(b=y.b + 1.5 * 1.25**0.5) if kind == "groups" else y + np.array([0, 1.5]), declared


def week(r, rows=300):
    """Weeks differ by far more than their rows' noise, as real ones do."""
    age = r.normal(r.normal(40, 3), 10, rows)
    return pd.DataFrame({"age": age, "pay": age * r.lognormal(0, 0.1, rows), "city": r.choice(["Oslo", "Rome"], rows)})
