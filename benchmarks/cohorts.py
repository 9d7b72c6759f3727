"""`group_test` on made-up cohorts: its level with memory and batches, its regions, and its power beside k-means.

python benchmarks/cohorts.py [level] [regions] [power]
"""

import sys
import warnings

import numpy as np
from scipy.signal import lfilter
from scipy.stats import pearsonr, ttest_ind
from sklearn.cluster import KMeans
from timing import header, row, spread

import fdiv

NULL_RUNS, FURTHER_NULL_RUNS, REGION_RUNS, POWER_RUNS = 400, 200, 50, 100
SHARES = np.array([0.35, 0.27, 0.19, 0.12, 0.06, 0.01])


def series(rng, rows, columns, correlation=0.9):
    """A stationary AR(1) series in each column, with a variance of 1."""
    shocks = rng.normal(size=(rows, columns))
    shocks[1:] *= np.sqrt(1 - correlation**2)
    return lfilter([1], [1, -correlation], shocks, axis=0)


def unequal_lengths(rng, correlations=(0.9, 0.9), lengths=(40, 400)):
    """The groups are of equal or unequal numbers, and in half of the runs the sets' means vary."""
    labels = np.repeat([0, 1], [(10, 10), (8, 14), (14, 8)][rng.integers(3)])
    columns, variation = rng.choice([2, 3, 5]), rng.choice([0, 0.3])
    sets = [series(rng, lengths[each], columns, correlations[each]) for each in labels]
    return [each + rng.normal(0, variation, columns) for each in sets], labels, None


def confounded_batch(rng):
    batch = np.repeat([0, 1], 10)
    labels = np.where(np.arange(20) % 10 < 8, batch, 1 - batch)
    return [rng.normal(rng.normal(0.7 * each, 0.1, 3), 1 + 0.2 * each, (100, 3)) for each in batch], labels, batch


def confounded_age(rng):
    labels = np.arange(24) % 2
    ages = rng.normal(45 + 15 * labels, 10)
    return [rng.normal(rng.normal(age / 25, 0.1, 3), 1, (100, 3)) for age in ages], labels, ages


NULLS = {
    "AR(0.9), and one group's sets are ten times as long": unequal_lengths,
    "Independent rows, and ten times as long": lambda rng: unequal_lengths(rng, (0, 0), (20, 200)),
    "Only one group's rows have memory": lambda rng: unequal_lengths(rng, (0.9, 0), (150, 150)),
    "A batch goes with the label for 80% of the sets, and is given": confounded_batch,
    "Age goes with the label, and is given": confounded_age,
}


def rejects(name, seed):
    sets, labels, given = NULLS[name](np.random.default_rng(seed))
    test = fdiv.group_test(sets, labels, given=given, n_resamples=199, rng=seed, n_jobs=1)
    return test.pvalue <= 0.05, len(test.regions) > 0


def level():
    header("No effect", "Runs", "Rejects at 5%", "Lists a region")
    for place, name in enumerate(NULLS):
        runs = NULL_RUNS if "AR(0.9)" in name or "batch" in name else FURTHER_NULL_RUNS
        found = spread(rejects, [name] * runs, 1000 * place + np.arange(runs))
        row(name, str(runs), *(f"{share:.1%}" for share in found.mean(axis=0)))


def cohort(rng, factors):
    """Sets of 1,000 cells from six populations, whose shares vary by 25%. The rarest is so many times as common."""
    centres = rng.normal(0, 2, (len(SHARES), 8))
    sets, is_rare = [], []
    for factor in factors:
        shares = SHARES * rng.lognormal(0, 0.25, len(SHARES)) * np.r_[np.ones(5), factor]
        populations = rng.choice(len(SHARES), 1000, p=shares / shares.sum())
        sets.append(rng.normal(centres[populations] + rng.normal(0, 0.1, 8)))
        is_rare.append(populations == 5)
    return sets, np.concatenate(is_rare)


def first_region(seed):
    labels = np.repeat([0, 1], 10)
    sets, is_rare = cohort(np.random.default_rng(seed), 1 + 3 * labels)
    regions = fdiv.group_test(sets, labels, rng=seed, n_jobs=1).regions
    if not regions:
        return 0, 0, np.nan
    holds = regions[0].contains(np.vstack(sets))
    return is_rare[holds].mean(), holds[is_rare].mean(), regions[0].fold_change


def regions():
    precision, recall, fold_change = spread(first_region, 10_000 + np.arange(REGION_RUNS)).T
    right = np.mean((precision >= 0.8) & (recall >= 0.8))
    print(f"From 1% to 4%, {REGION_RUNS} runs: the first region has precision and recall of 0.8 in {right:.0%}.")
    medians = np.nanmedian([precision, recall, fold_change], axis=1)
    print("Medians: precision {:.2f}, recall {:.2f}, fold change {:.1f}.".format(*medians))


def by_k_means(sets, labels, clusters, seed):
    """Each cluster's share is tested, with Bonferroni's correction."""
    found = KMeans(clusters, n_init=3, random_state=seed).fit_predict(np.vstack(sets)).reshape(len(sets), -1)
    shares = (found[:, :, None] == np.arange(clusters)).mean(axis=1)
    if labels.dtype == float:
        return clusters * pearsonr(shares, labels[:, None]).pvalue.min()
    return clusters * ttest_ind(shares[labels == 0], shares[labels == 1]).pvalue.min()


def finds(is_trend, seed):
    rng = np.random.default_rng(seed)
    labels = rng.uniform(20, 80, 20) if is_trend else np.repeat([0, 1], 10)
    sets, _ = cohort(rng, 3 ** ((labels - 20) / 60) if is_trend else 1 + labels)
    test = fdiv.group_test(sets, labels, rng=seed, n_jobs=1)
    rivals = [by_k_means(sets, labels, clusters, seed) <= 0.05 for clusters in (6, 12, 24)]
    return test.pvalue <= 0.05, len(test.regions) > 0, *rivals


def power():
    header(f"The rarest population, {POWER_RUNS} runs", "Rejects", "Lists a region", "6-means", "12-means", "24-means")
    for is_trend, name in enumerate(("Doubles", "Triples from age 20 to 80")):
        found = spread(finds, [is_trend] * POWER_RUNS, 20_000 + 1000 * is_trend + np.arange(POWER_RUNS))
        row(name, *(f"{share:.0%}" for share in found.mean(axis=0)))


if __name__ == "__main__":
    warnings.simplefilter("ignore", fdiv.FdivWarning)
    for part in (level, regions, power):
        if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
            part()
            print()
