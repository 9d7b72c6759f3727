"""Many sets: real collections, the number of clusters, the group test, odd sets, and 20 million rows.

python benchmarks/sets.py [real] [further] [count] [groups] [odd] [large]    see set_tasks.py for the data
"""

import resource
import sys
import time
import warnings

import numpy as np
from joblib import Parallel, delayed
from scipy.spatial.distance import pdist
from set_tasks import collections, further_collections
from sklearn.metrics import adjusted_rand_score, roc_auc_score
from timing import header, row

import fdiv
from fdiv.sets.scoring import clustering_error

COUNT_RUNS, NULL_RUNS, POWER_RUNS = 40, 500, 50


def spread(work, *lists):
    def quietly(*arguments):
        warnings.simplefilter("ignore", fdiv.FdivWarning)
        return work(*arguments)

    return np.array(Parallel(-1)(delayed(quietly)(*each) for each in zip(*lists, strict=True)), float)


def scores(sets, labels):
    k, labels = len(set(labels)), np.asarray(labels)
    given, chosen, plain = (
        fdiv.SetClustering(*a, method=m, n_jobs=1).fit_predict(sets)
        for *a, m in ((k, "auto"), ("auto",), (k, "nn-risk"))
    )
    nearest = labels[fdiv.nearest_sets(sets, k=1, n_jobs=1).indices[:, 0]] == labels
    return (
        *(adjusted_rand_score(labels, each) for each in (given, plain, chosen)),
        nearest.mean(),
        clustering_error(labels, given),
        k,
        chosen.max() + 1,
    )


def real(listed=collections):
    header("Collection", "ARI", "By `nn-risk`", "With k chosen", "Nearest set right", "Misassigned", "k, and chosen")
    named = listed()
    found = spread(scores, *zip(*named.values(), strict=True))
    for name, each in zip(named, found, strict=True):
        row(name, *each[:3], f"{each[3]:.0%}", f"{each[4]:.1%}", f"{each[5]:.0f}, {each[6]:.0f}")
    row("**Mean**", *(f"{each:.3f}" for each in found.mean(axis=0)[:3]), f"{found[:, 3].mean():.1%}", "", "")


def further():
    real(further_collections)


def sizes(rng, count):
    """Equal in half of the runs."""
    return np.exp(rng.uniform(np.log(15), np.log(400), count)).astype(int) if rng.random() < 0.5 else [100] * count


POPULATIONS = {
    "One law": lambda rng, width: (0, 1),
    "Means from N(0, 0.3²)": lambda rng, width: (rng.normal(0, 0.3, width), 1),
    "Means from N(0, 2²)": lambda rng, width: (rng.normal(0, 2, width), 1),
    "Uniform means": lambda rng, width: (rng.uniform(-1, 1, width), 1),
    "Skewed means, and spreads that vary": lambda rng, width: (rng.gamma(4, 0.2, width), rng.lognormal(0, 0.3, width)),
}


def finds_one(name, seed):
    rng = np.random.default_rng(seed)
    width, count = rng.choice([1, 2, 3, 5, 10]), rng.choice([20, 60, 60])
    model = fdiv.SetClustering(n_jobs=1).fit(
        [rng.normal(*POPULATIONS[name](rng, width), (n, width)) for n in sizes(rng, count)]
    )
    return model.n_clusters_ == 1, len(model.odd_sets_) > 0


def finds_all(name, seed):
    rng = np.random.default_rng(seed)
    k, width = rng.integers(2, 9), rng.choice([2, 3, 5, 10])
    centres = np.outer(np.arange(k), np.eye(width)[0]) if "line" in name else rng.normal(size=(k, width))
    members = rng.choice([4, 6, 12, 25], k if "unequal" in name else 1)
    means = np.repeat(3 * centres / pdist(centres).min(), members * np.ones(k, int), axis=0)
    means += rng.normal(0, 0.3, means.shape)
    model = fdiv.SetClustering(n_jobs=1).fit(
        [rng.normal(m, 1, (n, width)) for m, n in zip(means, sizes(rng, len(means)), strict=True)]
    )
    return model.n_clusters_ == k, len(model.odd_sets_) > 0


def count():
    header("Sets", "The right number of clusters", "Some set is called odd")
    clustered = ("2 to 8 clusters", "2 to 8 clusters of unequal sizes", "2 to 8 clusters on a line")
    for offset, name in enumerate((*POPULATIONS, *clustered)):
        found = spread(
            finds_one if name in POPULATIONS else finds_all, [name] * COUNT_RUNS, 1000 * offset + np.arange(COUNT_RUNS)
        )
        row(name, *(f"{share:.0%}" for share in found.mean(axis=0)))


def rejects(seed, larger, shift):
    rng, labels = np.random.default_rng(seed), np.repeat([0, 1], [8, 14])
    rows = rng.integers(10, 30, len(labels)) * np.where(labels, larger, 1)
    sets = [
        rng.normal(rng.normal(shift * label, 0.3 * (seed % 2), 3), 1, (n, 3))
        for label, n in zip(labels, rows, strict=True)
    ]
    return fdiv.group_test(sets, labels, n_resamples=199, rng=seed, n_jobs=1).pvalue <= 0.05


def groups():
    header("8 sets against 14", "Rejects if they are alike", "If means differ by 0.4")
    for name, larger in (("Sizes alike", 1), ("One group's sets are ten times as large", 10)):
        cases = ((NULL_RUNS, 0), (POWER_RUNS, 0.4))
        row(name, *(f"{spread(rejects, range(n), [larger] * n, [shift] * n).mean():.1%}" for n, shift in cases))


def odd():
    (sets, speakers), found = fdiv.datasets.load_japanese_vowels(), []
    for speaker in np.unique(speakers):
        fitted = (speakers != speaker) & (np.arange(len(sets)) % 3 > 0)
        new, known = ([sets[i] for i in np.flatnonzero(each)] for each in (~fitted, fitted))
        found.append(roc_auc_score(speakers[~fitted] == speaker, fdiv.outlier_scores(new, known)))
    print(f"AUC for a speaker left out: mean {np.mean(found):.3f}, least {min(found):.3f}")


def large():
    rng, labels = np.random.default_rng(0), np.arange(200) % 4
    sets = [rng.standard_normal((100_000, 20)) + 0.2 * np.eye(20)[label] + rng.normal(0, 0.02, 20) for label in labels]
    before, start = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss, time.perf_counter()
    model = fdiv.SetClustering().fit(sets)
    took, extra = time.perf_counter() - start, (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) / 1e6
    error = clustering_error(labels, model.labels_)
    print(f"200 × 100,000 × 20: {took:.0f} s, {extra:.2f} GB more, {model.n_clusters_} clusters, {error:.1%} wrong")


if __name__ == "__main__":
    for part in (large, real, further, count, groups, odd):
        if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
            part()
            print()
