"""Tasks that were written down, with their numbers of runs, before any method was run on them.

Tune nothing on these, and do not change them: they show what the figures from the tuned suites are worth.
"""

import numpy as np
import table_tasks
from accuracy_tasks import Joint, Mixture, Product, Task, normal
from scipy import stats
from sklearn.datasets import load_digits
from table_tasks import by_level, damaged, dealt, table, z

POWER_ROWS, POWER_RUNS, NULL_RUNS = 300, 50, 20
ACCURACY_ROWS, ACCURACY_RUNS = 1000, 10

# Power. Each draws n rows a side. The differences were sized on paper, so that a test which knew their kind would
# mostly find them.


def dense_shift(rng, n):
    return rng.normal(0, 1, (n, 30)), rng.normal(0.065, 1, (n, 30))


def wider(rng, n):
    return rng.normal(0, 1, (n, 20)), rng.normal(0, 1.05, (n, 20))


def skewed(rng, n):
    return rng.normal(size=(n, 5)), (rng.gamma(30, size=(n, 5)) - 30) / np.sqrt(30)


def small_cluster(rng, n):
    x, y = rng.normal(size=(2, n, 4))
    return x, np.where(rng.random((n, 1)) < 0.04, 1 + 0.2 * y, y)


def rings(rng, n):
    radii = rng.integers(1, 4, (2, n)) + rng.normal([[0], [0.06]], 0.15, (2, n))
    angles = rng.uniform(0, 2 * np.pi, (2, n))
    return tuple(np.stack([radii * np.cos(angles), radii * np.sin(angles)], axis=-1))


def common_factor(rng, n):
    return tuple(
        np.sqrt(rho) * rng.normal(size=(n, 1)) + np.sqrt(1 - rho) * rng.normal(size=(n, 10)) for rho in (0.3, 0.4)
    )


def overdispersed(rng, n):
    return rng.poisson(3, (n, 8)).astype(float), rng.poisson(rng.gamma(15, 0.2, (n, 8))).astype(float)


def no_eights(rng, n):
    images, digits = load_digits(return_X_y=True)
    order = rng.permutation(len(images))
    rest = order[n:]
    return images[order[:n]], images[rest[digits[rest] != 8][:n]]


POWER = {
    "30 means, each moved a little": dense_shift,
    "20 spreads, each 5% wider": wider,
    "5 columns, a little skewed": skewed,
    "4% of rows in a tight cluster": small_cluster,
    "three rings, a little larger": rings,
    "a stronger common factor": common_factor,
    "overdispersed counts": overdispersed,
    "handwritten digits with no 8": no_eights,
}


def accuracy_tasks() -> list[Task]:
    rng, zeros = np.random.default_rng(11), np.zeros
    loadings = rng.normal(0, 0.5, (20, 2))
    first, second = rng.normal(size=(5, 15)), rng.normal(size=(15, 30))
    turn = stats.ortho_group.rvs(6, random_state=11)

    def network(x):
        hidden = x @ first
        return np.maximum(hidden, 0.2 * hidden) @ second

    def factors(weights):
        return normal(zeros(20), weights @ weights.T + np.eye(20))

    return [
        Task("weibull-3", Product(*[stats.weibull_min(2)] * 3), Product(*[stats.weibull_min(1.2, scale=1.3)] * 3)),
        Task("angles-4", Product(*[stats.vonmises(2)] * 4), Product(*[stats.vonmises(1, loc=0.6)] * 4)),
        Task("skew-6", Product(*[stats.skewnorm(3, -0.7)] * 6), Product(*[stats.norm()] * 6), lambda x: x @ turn),
        Task("factors-20", factors(loadings), factors(loadings + rng.normal(0, 0.3, (20, 2)))),
        Task("dispersion-5", Product(*[stats.poisson(4)] * 5), Product(*[stats.nbinom(3, 3 / 7)] * 5)),
        Task("outliers-5", normal(zeros(5)), Mixture([0.7, 0.3], [normal(np.full(5, 0.4)), normal(zeros(5), 9.0)])),
        Task("tails-10", normal(zeros(10)), Joint(stats.multivariate_t(zeros(10), df=3))),
        Task("network-30", normal(zeros(5)), normal(np.full(5, 0.5), 1.3), network),
    ]


def real_tables() -> list[table_tasks.Task]:
    """From eight tables that no other benchmark of the divergence uses."""
    computers = table("Ecdat", "Computers")
    wives = table("Ecdat", "HI").drop(columns="wght")
    crashes = table("DAAG", "nassCDS").drop(columns=["caseid", "weight"])
    customers = table("modeldata", "wa_churn")
    rides = table("modeldata", "taxi")
    patients = table("survival", "flchain")
    pupils = table("openintro", "yrbss")
    earners = table("stevedata", "gss_wages")
    dear = z(np.log(computers.price)) - z(np.log(computers.ram))
    unbelted = (crashes.seatbelt == "none") & (crashes.ageOFocc < 30)
    heavy = z(pupils.weight / pupils.height**2) * np.where(pupils.gender == "male", 1, -1)
    return [
        dealt("computers, price for memory", computers, 1.2 * dear, 6000),
        dealt("wives, hours by children", wives, z(wives.whrswk) * np.where(wives.kidslt6 > 0, 1.5, -0.5), 8000),
        dealt("crashes, young and unbelted", crashes, 2.0 * unbelted, 10_000),
        dealt("pupils, weight for height by sex", pupils, heavy, 8000),
        dealt("earners, 500 occupations", earners, by_level(earners.occ10, 5), 20_000),
        damaged("customers, 4% of charges in cents", customers, "monthly_charges", 0.04, lambda v: 100 * v, 7000),
        damaged("rides, 15% of companies renamed", rides, "company", 0.15, lambda v: v + " Inc.", 6000),
        damaged("patients, 8% of a measurement missing", patients, "kappa", 0.08, lambda v: v * np.nan, 6000),
    ]
