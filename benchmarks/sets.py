"""Many sets: real collections, the number of clusters, odd sets, and 20 million rows.

python benchmarks/sets.py [unseen] [public] [further] [vowels] [count] [memory] [odd] [large]

See set_tasks.py for the data, and cohorts.py for `group_test`.
"""

import resource
import sys
import time

import numpy as np
from cohorts import series
from scipy.spatial.distance import pdist, squareform
from scipy.stats import spearmanr
from set_tasks import collections, further_collections, unseen_collections
from sklearn.metrics import adjusted_rand_score, roc_auc_score
from sklearn.preprocessing import StandardScaler, scale
from timing import header, row, spread

import fdiv
from fdiv.sets.scoring import clustering_error

COUNT_RUNS, MEMORY_RUNS, VOWEL_SEEDS = 40, 50, 10
RIVALS = ("Means", "Means and spreads", "Sliced Wasserstein", "MMD")


def rival_distances(sets):
    """What a user would try first, on standardised columns."""
    scaler = StandardScaler().fit(np.vstack(sets))
    sets = [scaler.transform(each) for each in sets]
    means, spreads = (np.array([summary(each, axis=0) for each in sets]) for summary in (np.mean, np.std))
    directions = np.random.default_rng(0).normal(size=(sets[0].shape[1], 100))
    directions /= np.linalg.norm(directions, axis=0)
    slices = [np.quantile(each @ directions, np.arange(0.01, 1, 0.02), axis=0).ravel() for each in sets]
    as_points = (scale(means), scale(np.hstack([means, spreads])), slices)
    return [*(squareform(pdist(points)) for points in as_points), fdiv.distances.mmd(sets, n_jobs=1)]


def scores(sets, labels, with_rivals):
    k, labels = len(set(labels)), np.asarray(labels)
    models = [fdiv.SetClustering(count, n_jobs=1).fit(sets) for count in (k, None)]
    matrices = rival_distances(sets) if with_rivals else []
    models += [fdiv.SetClustering(k, divergence="precomputed", n_jobs=1).fit(matrix) for matrix in matrices]
    nearest = (models[0].distances_ + np.diag(np.full(len(sets), np.inf))).argmin(axis=1)
    return np.mean(labels[nearest] == labels), *(adjusted_rand_score(labels, each.labels_) for each in models)


def real(named, with_rivals):
    header("Collection", "Nearest set right", "ARI", "With k chosen", *(RIVALS if with_rivals else ()))
    found = spread(scores, *zip(*named.values(), strict=True), [with_rivals] * len(named))
    for name, each in zip(named, found, strict=True):
        row(name, f"{each[0]:.0%}", *each[1:])
    row("Mean", f"{found[:, 0].mean():.0%}", *(f"{each:.3f}" for each in found.mean(axis=0)[1:]))
    if with_rivals:
        lead = found[:, 1] - found[:, 3:].max(axis=1)
        behind = {name: round(each, 2) for name, each in zip(named, lead.tolist(), strict=True) if each < -0.05}
        print(f"Lead over each collection's best rival: {lead.mean():.3f} on average. Over 0.05 behind on {behind}.")


def unseen():
    real(unseen_collections(), with_rivals=True)


def public():
    real(collections(), with_rivals=False)


def further():
    real(further_collections(), with_rivals=False)


def vowels():
    sets, speakers = fdiv.datasets.load_japanese_vowels()

    def error(seed):
        return clustering_error(speakers, fdiv.SetClustering(9, random_state=seed, n_jobs=1).fit_predict(sets))

    default, *errors = spread(error, [None, *range(VOWEL_SEEDS)])
    print(f"Vowels: {default:.1%} misassigned. By seed: {', '.join(f'{each:.1%}' for each in errors)}.")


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


def with_memory(correlation, seed):
    """Forty series of one law. Then the longest is moved by one deviation: in its first column, and then in all."""
    rng = np.random.default_rng(seed)
    width = rng.choice([2, 3, 5, 10])
    lengths = rng.integers(40, 401, 40)
    sets = [series(rng, length, width, correlation) for length in lengths]
    is_one = fdiv.SetClustering(n_jobs=1).fit(sets).n_clusters_ == 1
    with_length = spearmanr(fdiv.outlier_scores(sets, n_jobs=1), lengths).statistic
    is_found = []
    for columns in (slice(1), slice(1, None)):
        sets[lengths.argmax()][:, columns] += 1
        scores = fdiv.outlier_scores(sets, n_jobs=1)
        is_found.append(np.count_nonzero(scores > scores[lengths.argmax()]) < 3)
    return is_one, with_length, *is_found


def memory():
    header("40 sets", "One cluster", "Outlier score with length", "Moved in one column: first three", "In all")
    for name, correlation in (("AR(0.9)", 0.9), ("Independent", 0.0)):
        is_one, with_length, *is_found = spread(with_memory, [correlation] * MEMORY_RUNS, range(MEMORY_RUNS)).T
        extremes = f"{with_length.min():.2f} to {with_length.max():.2f}"
        row(name, f"{is_one.mean():.0%}", extremes, *(f"{each.mean():.0%}" for each in is_found))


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
    for part in (large, unseen, public, further, vowels, count, memory, odd):
        if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
            part()
            print()
