"""`from_counts` beside add-½ smoothing: a Zipf law on 1,000 categories against four others, and further pairs.

python benchmarks/counts.py [RUNS] [zipf] [further]
"""

import sys

import numpy as np
from joblib import Parallel, delayed

import fdiv


def zipf(exponent, size=1000):
    weights = np.arange(1.0, size + 1) ** -exponent
    return weights / weights.sum()


def zipf_pairs():
    others = {f"exponent {a}": zipf(a) for a in (0.8, 1.2, 1.5)}
    others["permuted"] = np.random.default_rng(0).permutation(zipf(1))
    return [(name, zipf(1), q, n, n) for name, q in others.items() for n in (300, 3000, 30_000)]


def further_pairs():
    rng = np.random.default_rng(1)
    jittered = zipf(1.1, 20_000) * rng.lognormal(0, 0.5, 20_000)
    return [
        ("one law", zipf(1), zipf(1), 3000, 3000),
        ("one law, 6 categories", zipf(1, 6), zipf(1, 6), 100, 100),
        ("one law, unequal", zipf(1), zipf(1), 1000, 1_000_000),
        ("5 categories", zipf(1, 5), zipf(0.3, 5), 60, 200),
        ("5 categories", zipf(1, 5), zipf(0.9, 5), 10**6, 10**6),
        ("Dirichlet", *rng.dirichlet(np.full(200, 2.0), 2), 2000, 2000),
        ("sparse Dirichlet", *rng.dirichlet(np.full(200, 0.3), 2), 5000, 5000),
        ("jittered words", zipf(1.1, 20_000), jittered / jittered.sum(), 100_000, 100_000),
        ("against a reference", zipf(1.2), zipf(1), 500, 500_000),
        ("a reference against", zipf(1), zipf(1.2), 500_000, 5000),
        ("uniform", zipf(0), zipf(0.5), 5000, 5000),
    ]


def measure(p, q, n, m, divergence, runs):
    truth, rows = float(fdiv.exact(p, q, divergence)), []
    for rng in np.random.default_rng(2).spawn(runs):
        x, y = rng.multinomial(n, p), rng.multinomial(m, q)
        result = fdiv.from_counts(x, y, divergence)
        low, high = result.confidence_interval()
        smoothed = fdiv.exact(*((each + 0.5) / (each + 0.5).sum() for each in (x, y)), divergence)
        covers, warns = low <= truth <= high, bool(result.warnings)
        rows.append([result.value - truth, smoothed - truth, covers, warns, covers or warns])
    rows = np.array(rows)
    return truth, rows[:, 0].mean(), *np.sqrt((rows[:, :2] ** 2).mean(axis=0)), *rows[:, 2:].mean(axis=0)


def table(pairs, runs):
    print("| Divergence | Q | Draws | Truth | Bias | RMSE | Add-½ | Covers | Warns | Either |\n" + "|---" * 10 + "|")
    for divergence in ("kl", "js"):
        found = np.array(Parallel(-1)(delayed(measure)(*pair[1:], divergence, runs) for pair in pairs))
        for (name, _, _, n, m), row in zip(pairs, found, strict=True):
            cells = [f"{each:.2g}" for each in row[:4]] + [f"{each:.0%}" for each in row[4:]]
            print(f"| {divergence} | {name} | {n:,}, {m:,} | {' | '.join(cells)} |")
        ours, smoothed = np.exp(np.log(found[:, 2:4]).mean(axis=0))
        print(f"| {divergence} | Geometric mean | | | | {ours:.2g} | {smoothed:.2g} | | | {found[:, 6].mean():.0%} |")


if __name__ == "__main__":
    count = next((int(each) for each in sys.argv[1:] if each.isdigit()), 100)
    for label, pairs in (("zipf", zipf_pairs), ("further", further_pairs)):
        if label in sys.argv or not {"zipf", "further"} & set(sys.argv):
            table(pairs(), count)
