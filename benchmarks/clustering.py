"""Learning and clustering on speech.

python benchmarks/clustering.py [FOLDER]    FOLDER holds recordings named digit_speaker_take
"""

import sys

import numpy as np
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

import fdiv
from fdiv.sets.scoring import clustering_error

DRAWS = 30


def main():
    sets, speakers = fdiv.datasets.load_japanese_vowels()
    model = make_pipeline(fdiv.DivergenceKernel(), SVC(kernel="precomputed"))
    print(f"SVC on DivergenceKernel: {cross_val_score(model, sets, speakers).mean():.1%} right")
    for folder in sys.argv[1:]:
        clips = fdiv.audio.load(folder)
        truth = [name.split("_")[1] for name in clips]
        error = clustering_error(truth, fdiv.SetClustering(len(set(truth))).fit_predict(clips))
        print(f"{folder}: {error:.1%} misassigned")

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
