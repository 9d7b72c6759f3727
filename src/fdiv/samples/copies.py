"""Whether generated rows copy the rows that their generator was trained on.

A copy lies far nearer to one real row than to any other. Held-out rows show how often that happens by chance: to an
honest generator they are just like the training rows, so which real rows are met so closely is a fair draw.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.stats import hypergeom

from fdiv._core.arrays import Floats, Integers, Seed
from fdiv._core.checks import generator, listing, salted
from fdiv._core.notices import InputError, Notice
from fdiv._core.results import Copying
from fdiv._runtime.threads import run, single_threaded_blas, thread_count
from fdiv.ratio.views import squared_distances
from fdiv.tables.design.reading import Declared, read
from fdiv.tables.meaning.identifiers import IDENTIFIER
from fdiv.tables.meaning.prepared import Prepared, check_comparable
from fdiv.tables.meaning.schema import Schema
from fdiv.tables.points.encoding import Encoder
from fdiv.tables.points.scaler import centre_and_spread, varying_columns
from fdiv.tables.values.frames import as_table
from fdiv.tables.values.table import Table

LEVEL = 0.05
# The test looks at these shares of the generated rows, from the closest on.
_CLOSEST = (0.005, 0.015, 0.05, 0.15, 0.5)
# A row that is barely nearer to one real row than to the next copies neither. It may only share the training rows' rare
# values, as any generator's do.
_CLOSE = 0.8
_RESAMPLES, _FEWEST_ROWS, _MOST_WORK = 9999, 20, 2e13


def copying(train: Any, generated: Any, holdout: Any, *, rng: Seed = None, n_jobs: int | None = -1) -> Copying:
    """Find generated rows that copy training rows, exactly or with noise. No divergence shows that.

    Args:
        train: The rows that the generator learnt from, as for `compare`.
        generated: Its output.
        holdout: Other real rows, split from `train` at random, which it never saw. As many as `train` is best.
        rng: Breaks ties, and seeds the p-value.
        n_jobs: Threads; -1 is every core.

    Examples:
        >>> import numpy as np, fdiv
        >>> train, generated, holdout = np.random.default_rng(0).normal(size=(3, 500, 4))
        >>> generated[:50] = train[:50] + 0.01
        >>> round(fdiv.copying(train, generated, holdout).share, 2)
        0.1

    References:
        Meehan, Chaudhuri and Dasgupta (2020), A non-parametric test to detect data-copying in generative models.
    """
    named = zip((train, generated, holdout), ("train", "generated", "holdout"), strict=True)
    return copies_among([as_table(data, name) for data, name in named], rng, n_jobs)


def copies_among(tables: Sequence[Table], seed: Seed, n_jobs: int | None) -> Copying:
    prepared, rng = _without_bookkeeping(tables), salted(generator(seed))
    train, made, holdout = map(len, tables)
    if min(train, holdout) < _FEWEST_ROWS:
        raise InputError(
            f"Copying can be told only with {_FEWEST_ROWS} rows each in {tables[0].name} and {tables[2].name}."
        )
    generated, real = _points(prepared)
    if generated.size * len(real) > _MOST_WORK:
        raise InputError(
            f"Finding the nearest of {len(real):,} real rows to {made:,} generated ones would take too long. "
            f"Use a random {int(_MOST_WORK / real.size):,} of {tables[1].name}."
        )
    # Shuffled, the real rows' positions cannot favour either side in a tie.
    order = rng.permutation(train + holdout)
    nearest, closeness = _nearest(generated, real[order], thread_count(n_jobs))
    ranked = np.lexsort([rng.random(made), closeness])[: max(1, np.count_nonzero(closeness < _CLOSE))]
    sources = order[nearest[ranked]]
    pvalue = _pvalue(sources, made, train, holdout, rng)

    # Each close row whose source is held out stands for so many that are close to a training row by chance.
    to_train, odds = sources < train, train / holdout
    hits, chance = np.cumsum(to_train), odds * np.cumsum(~to_train)
    surest = int(np.argmax(hits - chance - 3 * np.sqrt(chance * (1 + odds))))
    clearest = int(np.argmax(hits - 2 * chance))
    rows = np.sort(ranked[: clearest + 1][to_train[: clearest + 1]]) if pvalue <= LEVEL else ranked[:0]
    share = max(0.0, float(hits[surest] - chance[surest]) / made) * (pvalue <= LEVEL)
    notices = [*prepared.notices, *_shared(real, train, tables)]
    return Copying(share, pvalue, rows, order[nearest[rows]], tuple(notices))


def _without_bookkeeping(tables: Sequence[Table]) -> Prepared:
    """A copy that was numbered or dated anew is still a copy."""
    schema, samples = Schema.of(tables)
    reading = read(tables[:2], Declared(groups=False))
    aside = [index for index in schema.used if reading.schema.fields[index].name in reading.design.set_aside]
    prepared = Prepared.of_samples(schema.without(aside, IDENTIFIER), tables, samples, "keep")
    if not prepared.fields:
        check_comparable([schema.fields[index] for index in aside])
        return Prepared.of_samples(schema, tables, samples, "keep")
    sentence = f"Left out {listing(reading.design.set_aside)}: it names, numbers or dates the rows, as a copy may anew."
    return replace(prepared, notices=[Notice("identifier", sentence), *prepared.notices]) if aside else prepared


def _points(prepared: Prepared) -> tuple[Floats, Floats]:
    """The generated rows, and the real ones. Another category is as far as a step of one standard deviation."""
    train, generated, holdout = (each.matrix(columns=prepared.schema.used) for each in prepared.samples)
    typed = np.vstack([generated, train, holdout])
    encoder = Encoder.fit(prepared.fields, typed, len(generated))
    points = encoder(typed)
    real = points[len(generated) :]
    is_number = np.array([each.kind != "text" for each in prepared.fields])[encoder.owners]
    if (scaled := is_number & (varies := varying_columns(real))).any():
        centre, spread = centre_and_spread(real[:, scaled])
        points[:, scaled] = ((points[:, scaled] - centre) / spread).clip(-1e6, 1e6)
    points = (points * np.where(is_number, 1, 0.5**0.5))[:, varies if varies.any() else [0]]
    return points[: len(generated)], points[len(generated) :]


def _nearest(generated: Floats, real: Floats, threads: int) -> tuple[Integers, Floats]:
    """Each row's nearest real row, and its distance as a share of that to the second nearest."""

    def search(part: Floats) -> tuple[Integers, Floats]:
        squares, rows = squared_distances(part, real), np.arange(len(part))
        first = squares.argmin(axis=1)
        squares[rows, first] = np.inf
        near, far = (np.linalg.norm(part - real[each], axis=1) + 1e-12 for each in (first, squares.argmin(axis=1)))
        return first, near / far

    with single_threaded_blas():
        parts = np.array_split(generated, -(-len(generated) // max(32, 2**21 // len(real))))
        nearest, closeness = zip(*run(search, parts, threads, "Finding copies"), strict=True)
    return np.concatenate(nearest), np.concatenate(closeness)


def _pvalue(sources: Integers, made: int, train: int, holdout: int, rng: np.random.Generator) -> float:
    """Exact, from drawing anew which real rows are training rows. One that is met twice counts once."""
    firsts = np.sort(np.unique(sources, return_index=True)[1])
    sizes = np.unique(firsts.searchsorted(np.ceil(np.multiply(_CLOSEST, made))))
    hits, drawn, least = np.zeros(_RESAMPLES + 1, int), 0, np.ones(_RESAMPLES + 1)
    for size in sizes.tolist():
        hits += rng.hypergeometric(train - hits, holdout - (drawn - hits), size - drawn)
        hits[0], drawn = np.count_nonzero(sources[firsts[:size]] < train), size
        levels, places = np.unique(hits, return_inverse=True)
        least = np.minimum(least, hypergeom.sf(levels - 1, train + holdout, train, size)[places])
    return float(np.mean(least <= least[0] * (1 + 1e-9)))


def _shared(real: Floats, train: int, tables: Sequence[Table]) -> list[Notice]:
    """A copy of a row that is in both cannot be seen."""
    identity = np.unique(real, axis=0, return_inverse=True)[1].ravel()
    if (share := np.isin(identity[:train], identity[train:]).mean()) < 0.2:
        return []
    sentence = f"{share:.0%} of the rows of {tables[0].name} are also in {tables[2].name}, so copies of those cannot be"
    return [Notice("shared-rows", f"{sentence} told from honest rows. The held-out rows must be other rows.")]
