"""Clustering error on Japanese Vowels, whole and thinned to clusters of unequal sizes."""

import numpy as np

import fdiv
from fdiv.sets.scoring import clustering_error

DRAWS = 30


def main():
    sets, speakers = fdiv.datasets.load_japanese_vowels()
    print('| Method | `scale="auto"` | `scale=None` |\n|---|---|---|')
    for method in ("nn-risk", "nn-bound", "knn"):
        models = (fdiv.SetClustering(9, method=method, scale=scale) for scale in ("auto", None))
        print(
            f"| `{method}` |", " | ".join(f"{clustering_error(speakers, m.fit_predict(sets)):.1%}" for m in models), "|"
        )

    rng, errors = np.random.default_rng(0), []
    for _ in range(DRAWS):
        chosen = rng.permutation(np.unique(speakers))[: rng.integers(3, 10)]
        counts = [30, *rng.integers(5, 31, len(chosen) - 1)]
        kept = np.concatenate(
            [rng.permutation(np.flatnonzero(speakers == s))[:count] for s, count in zip(chosen, counts, strict=True)]
        )
        labels = fdiv.SetClustering(len(chosen)).fit_predict([sets[i] for i in kept])
        errors.append(clustering_error(speakers[kept], labels))
    print(f"\n3 to 9 speakers with 5 to 30 utterances each, {DRAWS} draws:", end=" ")
    print(f"median {np.median(errors):.1%}, mean {np.mean(errors):.1%}, worst {np.max(errors):.1%}")


if __name__ == "__main__":
    main()
