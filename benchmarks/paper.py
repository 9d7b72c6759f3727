"""The experiments of García-García, von Luxburg and Santos-Rodríguez (2011). It needs the `hmm` extra.

python benchmarks/paper.py                   Figures 1 and 2, into docs/images, and Japanese Vowels' row of Table 1
python benchmarks/paper.py --music A B ...   the music experiment instead, with one folder of songs for each label
"""

import argparse
import warnings
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from matplotlib.figure import Figure
from scipy import stats
from timing import header, row

import fdiv
from fdiv.sets.scoring import clustering_error

IMAGES = Path(__file__).parent.parent / "docs" / "images"
SIZES = [50, 100, 200, 500, 1000, 2000, 5000]
ESTIMATORS = {"NN-KL": "nn-risk", "Wang": "knn", "NN bound": fdiv.NNBound(debias=False)}
COLUMNS = {
    "SSD": "state-space",
    "NN": "nn-separation",
    "NN-J": "nn-risk",
    "Wang-J": "knn",
    "Bound-J": "nn-bound",
    "MMD": "mmd",
}
PAPER = {"JV": [12.07, 8.15, 10.00, 16.30, 7.41, 20.37], "GB": [33.25, 39.50, 21.25, 47.75, 46.00, 31.50]}
SEEDS = 5
SNIPPET_SECONDS = 60


def panel(axes, title, draw, truth, runs):
    """Plot and print each estimator's NMSE, its mean squared error over the squared truth, against the size."""
    rng, errors = np.random.default_rng(0), np.empty((len(SIZES), runs, len(ESTIMATORS)))
    for i, size in enumerate(SIZES):
        for run in range(runs):
            x, y = draw(rng, size)
            values = [
                fdiv.pairwise([x], [y], divergence="kl", method=m, scale=None).item() for m in ESTIMATORS.values()
            ]
            errors[i, run] = (np.array(values) / truth - 1) ** 2
    means, spreads = errors.mean(axis=1).T, 2 * errors.std(axis=1, ddof=1).T / runs**0.5
    for name, mean, spread, marker in zip(ESTIMATORS, means, spreads, "os^", strict=True):
        axes.loglog(SIZES, mean, marker=marker, markersize=4, label=name)
        axes.fill_between(SIZES, np.maximum(mean - spread, mean / 10), mean + spread, alpha=0.2, linewidth=0)
    axes.set(title=f"{title}, KL = {truth:.3g}", xlabel="Rows in each sample", ylabel="NMSE")
    axes.grid(alpha=0.3)
    row(title, *(f"{value:.2g}" for size in (200, 5000) for value in means[:, SIZES.index(size)]))


def figures(runs, folder):
    header("NMSE", *(f"{name}, {size} rows" for size in ("200", "5,000") for name in ESTIMATORS))
    first = Figure(figsize=(11, 6.5), layout="constrained")
    grid = first.subplots(2, 3, sharex=True)
    for line, shift in zip(grid, (0.5, 0.75), strict=True):
        for axes, width in zip(line, (1, 5, 10), strict=True):

            def shifted(rng, size, shift=shift, width=width):
                return rng.normal(size=(size, width)), rng.normal(shift, size=(size, width))

            panel(axes, f"D = {width}, shift {shift}", shifted, width * shift**2 / 2, runs)
    grid[0, 0].legend()
    first.savefig(folder / "figure-1.png", dpi=90)

    def boxed(rng, size):
        return stats.truncnorm.rvs(-3, 3, size=(size, 3), random_state=rng), rng.uniform(-3, 3, (size, 3))

    second = Figure(figsize=(5.5, 3.8), layout="constrained")
    axes = second.subplots()
    panel(axes, "Gaussian in a box", boxed, 3 * (np.log(6) - stats.truncnorm.entropy(-3, 3)), runs)
    axes.legend()
    second.savefig(folder / "figure-2.png", dpi=90)


def table(sets, truth, paper):
    def error(method, scale, seed):
        model = fdiv.SetClustering(len(set(truth)), method=method, scale=scale, random_state=seed)
        return 100 * clustering_error(truth, model.fit_predict(sets))

    header("Error in %", *COLUMNS)
    row("The paper", *paper)
    for scale in (None, "auto"):
        seeds = {method: range(SEEDS if method == "state-space" else 1) for method in COLUMNS.values()}
        row(f"`scale={scale!r}`", *(np.median([error(m, scale, seed) for seed in seeds[m]]) for m in seeds))


def songs(folders):
    """The features of the middle minute of each song that has one, and its folder."""
    import soundfile

    with TemporaryDirectory() as snippets:
        for label, folder in enumerate(folders):
            paths = sorted(
                {
                    path.resolve()
                    for path in folder.rglob("*")
                    if path.suffix.lower() in (".ogg", ".flac", ".mp3", ".wav")
                }
            )
            for number, path in enumerate(paths):
                info = soundfile.info(path)
                if (spare := info.frames - SNIPPET_SECONDS * info.samplerate) >= 0:
                    sound, rate = soundfile.read(path, SNIPPET_SECONDS * info.samplerate, spare // 2)
                    soundfile.write(
                        Path(snippets, f"{label}-{number}.wav"),
                        sound.mean(axis=1) if sound.ndim > 1 else sound,
                        rate,
                        "FLOAT",
                    )
        found = {kind: fdiv.audio.load(snippets, features=kind, skip_bad=True) for kind in ("autoregressive", "mfcc")}
    return found, [folders[int(name.partition("-")[0])].name for name in found["mfcc"]]


def music(folders):
    found, truth = songs(folders)
    print(", ".join(f"{name}: {truth.count(name)} songs" for name in dict.fromkeys(truth)), end="\n\n")
    table(found["autoregressive"], truth, PAPER["GB"])
    labels = fdiv.SetClustering(len(folders)).fit_predict(found["mfcc"])
    print(f"\nThe default method on MFCC frames instead: {clustering_error(truth, labels):.2%}")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--runs", type=int, default=100, help="samples behind each point of the figures")
    parser.add_argument("--images", type=Path, default=IMAGES, help="where the figures go")
    parser.add_argument("--music", type=Path, nargs="+", metavar="FOLDER")
    arguments = parser.parse_args()
    # The experiments seek out the very cases that earn warnings.
    warnings.simplefilter("ignore", fdiv.FdivWarning)
    if arguments.music:
        music(arguments.music)
        return
    sets, speakers = fdiv.datasets.load_japanese_vowels()
    table(sets, speakers.tolist(), PAPER["JV"])
    print()
    arguments.images.mkdir(parents=True, exist_ok=True)
    figures(arguments.runs, arguments.images)


if __name__ == "__main__":
    main()
