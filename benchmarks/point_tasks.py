"""Series with known change points. Each draw gives the rows, and each row's segment.

The first set guided the method. The second was written before it, and was not tuned on.
"""

from collections.abc import Callable

import numpy as np
import pandas as pd
from scipy.signal import lfilter
from sklearn import datasets
from table_tasks import table

Series = Callable[[np.random.Generator], tuple[pd.DataFrame, np.ndarray]]


def by_class(rows: pd.DataFrame, classes: np.ndarray, most: int = 3000) -> Series:
    """The classes one after another, as in Londschien, Bühlmann and Kovács (2023)."""
    codes = pd.factorize(np.asarray(classes))[0]

    def draw(rng):
        taken = rng.permutation(len(rows))[:most]
        segment = rng.permutation(codes.max() + 1)[codes[taken]]
        order = np.argsort(segment, kind="stable")
        return pd.DataFrame(rows).iloc[taken[order]].reset_index(drop=True), segment[order]

    return draw


def autoregressive(noise: np.ndarray, memory: float) -> np.ndarray:
    """Less its first 100 rows, in which it settles."""
    return lfilter([np.sqrt(1 - memory**2)], [1, -memory], noise, axis=0)[100:]


def middle(change: Callable | None, n: int = 600, width: int = 5, memory: float = 0.0, tails: float = 0) -> Series:
    """The middle third is changed. `tails` gives Student's noise with so many degrees of freedom."""

    def draw(rng):
        size = (n + 100, width)
        rows = autoregressive(rng.standard_t(tails, size) if tails else rng.normal(size=size), memory)
        segment = np.arange(n) * 3 // n
        if change is None:
            return pd.DataFrame(rows), 0 * segment
        rows[segment == 1] = change(rows[segment == 1], rng)
        return pd.DataFrame(rows), segment

    return draw


def dirichlet(rng):
    segment = np.searchsorted([100, 130, 220, 320, 370, 520, 620, 740, 790, 870], np.arange(1000), side="right")
    return pd.DataFrame([rng.dirichlet(each) for each in rng.uniform(0.001, 0.2, (11, 20))[segment]]), segment


def first_set() -> dict[str, Series]:
    glass, gems = table("MASS", "fgl"), table("ggplot2", "diamonds")
    return {
        "mean": middle(lambda rows, rng: rows + 2),
        "correlation": middle(lambda rows, rng: 0.3**0.5 * rows + 0.7**0.5 * rng.normal(size=(len(rows), 1))),
        "Dirichlet": dirichlet,
        "iris": by_class(*datasets.load_iris(return_X_y=True)),
        "breast cancer": by_class(*datasets.load_breast_cancer(return_X_y=True)),
        "glass": by_class(glass.drop(columns="type"), glass.type),
        "diamonds, by colour": by_class(gems.drop(columns="color"), gems.color),
    }


def first_set_with_memory() -> dict[str, Series]:
    return {"mean, with memory": middle(lambda rows, rng: rows + 1.5, 1500, memory=0.8)}


def first_set_unchanged() -> dict[str, Series]:
    return {"none": middle(None), "none, with memory": middle(None, 1500, memory=0.8)}


def category_mix(rng):
    segment = (np.arange(1200) >= 700).astype(int)
    shares = np.array([[0.4, 0.3, 0.15, 0.1, 0.05], [0.25, 0.3, 0.15, 0.1, 0.2]])
    plan = [rng.choice(list("abcde"), p=each) for each in shares[segment]]
    rows = {"plan": plan, "shop": rng.choice(list("pqrstuvw"), 1200), "spent": rng.lognormal(size=1200)}
    return pd.DataFrame(rows), segment


def last_rows(rng):
    segment = (np.arange(800) >= 792).astype(int)
    return pd.DataFrame(rng.normal(size=(800, 4)) + np.outer(segment, [3, 3, 0, 0])), segment


def trend(step: float) -> Series:
    def draw(rng):
        segment = (np.arange(900) >= 550) * int(step > 0)
        rows = rng.normal(size=(900, 3)) + np.outer(np.linspace(0, 1, 900), [4, -2, 0])
        return pd.DataFrame(rows + np.outer(segment, [step, 0, 0])), segment

    return draw


def visits(shift: float) -> Series:
    """Each user's rows are alike, and come together."""

    def draw(rng):
        user = np.repeat(np.arange(200), 1 + rng.poisson(7, 200))
        segment = (user >= 120) * int(shift > 0)
        rows = rng.normal(size=(200, 3))[user] + rng.normal(size=(len(user), 3)) + shift * segment[:, None]
        return pd.DataFrame(rows, columns=["a", "b", "c"]).assign(user_id=user), segment

    return draw


def in_first(count: int, change: Callable) -> Callable:
    return lambda rows, rng: np.hstack([change(rows[:, :count], rng), rows[:, count:]])


def bent(rows, rng):
    """The second column follows the square of the first, and keeps its own values."""
    ranks = np.argsort(np.argsort(rows[:, 0] ** 2 + 0.3 * rng.normal(size=len(rows))))
    return np.column_stack([rows[:, 0], np.sort(rows[:, 1])[ranks]])


def second_set() -> dict[str, Series]:
    penguins = table("palmerpenguins", "penguins").drop(columns="year")
    olives, crabs = table("dslabs", "olive").drop(columns="region"), table("MASS", "crabs")
    return {
        "wine": by_class(*datasets.load_wine(return_X_y=True)),
        "digits": by_class(*datasets.load_digits(return_X_y=True)),
        "penguins": by_class(penguins.drop(columns="species"), penguins.species),
        "olive oils": by_class(olives.drop(columns="area"), olives.area),
        "crabs": by_class(crabs[["FL", "RW", "CL", "CW", "BD"]], crabs.sp + crabs.sex),
        "spread": middle(in_first(2, lambda rows, rng: 2 * rows)),
        "one pair's correlation": middle(in_first(2, lambda rows, rng: rows @ [[1, 0.8], [0, 0.6]]), 900),
        "bent dependence": middle(in_first(2, bent), 900),
        "a category's mix": category_mix,
        "the last 8 rows": last_rows,
        "heavy tails": middle(lambda rows, rng: rows + 1, tails=1),
        "3 of 50 columns": middle(in_first(3, lambda rows, rng: rows + 0.8), width=50),
    }


def second_set_with_memory() -> dict[str, Series]:
    return {
        "mean, AR 0.5": middle(lambda rows, rng: rows + 1, 900, 3, memory=0.5),
        "mean, AR 0.95": middle(lambda rows, rng: rows + 3, 2000, 3, memory=0.95),
        "spread, AR 0.7": middle(lambda rows, rng: 2 * rows, 1200, 3, memory=0.7),
        "a step on a trend": trend(1.5),
        "mean, in groups": visits(1.0),
    }


def second_set_unchanged() -> dict[str, Series]:
    return {
        "none, heavy tails": middle(None, tails=1),
        "none, 50 columns": middle(None, width=50),
        "none, AR 0.5": middle(None, 900, 3, memory=0.5),
        "none, AR 0.95": middle(None, 1000, 3, memory=0.95),
        "none, AR 0.7 with heavy tails": middle(None, 1000, 3, memory=0.7, tails=3),
        "none, a trend": trend(0),
        "none, in groups": visits(0),
    }
