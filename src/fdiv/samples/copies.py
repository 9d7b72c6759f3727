"""Whether generated rows copy the rows that their generator was trained on.

A copy lies far nearer to one real row than to any other. Held-out rows show how often that happens by chance: to an
honest generator they are just like the training rows, so which real rows are met so closely is a fair draw.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np

from fdiv._core.arrays import Floats, Integers, Seed
from fdiv._core.checks import generator, listing, salted
from fdiv._core.notices import InputError, Notice
from fdiv._core.results import LEVEL, Copying
from fdiv._runtime.threads import run, single_threaded_blas, thread_count
from fdiv.inference.resampling import Statistic, resampling_test
from fdiv.io.opening import open_table
from fdiv.neighbors import nearest_rows
from fdiv.tables.design.reading import Declared, read
from fdiv.tables.design.sampling import held_or_sampled
from fdiv.tables.meaning.column.identifiers import IDENTIFIER
from fdiv.tables.meaning.prepared import Prepared, check_comparable
from fdiv.tables.meaning.schema import Schema
from fdiv.tables.points.encoding import Encoder
from fdiv.tables.points.scaler import Scaler
from fdiv.tables.sources.source import Source
from fdiv.tables.values.table import Table

# The test looks at these shares of the generated rows, from the closest on.
_CLOSEST = (0.005, 0.015, 0.05, 0.15, 0.5)
# A row that is barely nearer to one real row than to the next copies neither. It may only share the training rows' rare
# values, as any generator's do.
_CLOSE = 0.8
# The gate looks at a level of 0.01, which so many resamples resolve to a tenth of itself.
_RESAMPLES = 9999
# No resample comes near a chance of e to this power, and beside a still smaller one they would all seem tied.
_LEAST_LOG = -50
# Fewer real rows can show no copying. More products than this would take over a quarter of an hour.
_FEWEST_ROWS, _MOST_WORK = 20, 2e13
# Scaled values stop here, so that no square overflows; and a thread's job has so many rows.
_FAR, _JOB_ROWS = 1e6, 512
# If this share of the training rows are held out too, their copies would go unseen.
_SHARED = 0.2


def copying(train: Any, generated: Any, holdout: Any, *, rng: Seed = None, n_jobs: int | None = -1) -> Copying:
    """Find generated rows that copy training rows, exactly or with noise. No divergence shows that.

    Args:
        train: The rows that the generator learnt from, as for `compare`.
        generated: Its output. If that is too large to hold, a random sample is checked.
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
    return copies_among([open_table(data, name) for data, name in named], rng, n_jobs)


def copies_among(tables: Sequence[Table | Source], seed: Seed, n_jobs: int | None) -> Copying:
    """Any real row may be the one that was copied, so all are held. A sample shows what share are copies."""
    rng, threads = salted(generator(seed)), thread_count(n_jobs)
    train, generated, holdout = tables
    remedy = "Any of its rows may have been copied, so all are needed. Use fewer columns, or a machine with more."
    train, holdout = (each if isinstance(each, Table) else each.whole(threads, remedy) for each in (train, holdout))
    # Half of the limit leaves room for categories, which take several numbers each.
    affordable = int(_MOST_WORK / 2 / max(1, (len(train) + len(holdout)) * train.shape[1]))
    (made,), notices = held_or_sampled([generated], rng, threads, max(_FEWEST_ROWS, affordable))
    found = _copies([train, made, holdout], rng, n_jobs)
    rows = found.rows if made is generated else made.file_rows(found.rows)
    return replace(found, rows=rows, warnings=(*found.warnings, *notices))


def _copies(tables: Sequence[Table], rng: np.random.Generator, n_jobs: int | None) -> Copying:
    prepared = _without_bookkeeping(tables)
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
    sources = order[nearest]
    closest_first = np.lexsort([rng.random(made), closeness])[: max(1, np.count_nonzero(closeness < _CLOSE))]
    pvalue = _pvalue(sources[closest_first], made, train, holdout, rng)
    notices = (*prepared.notices, *_shared(real, train, tables))
    if pvalue > LEVEL:
        return Copying(0.0, pvalue, closest_first[:0], sources[:0], notices)

    # Each close row whose source is held out stands for so many that are close to a training row by chance.
    odds = train / holdout
    is_from_train = sources[closest_first] < train
    hits = np.cumsum(is_from_train)
    by_chance = odds * np.cumsum(~is_from_train)
    # The share is counted as far as it is surest, and rows are listed as long as they are likelier copies than not.
    surest = int(np.argmax(hits - by_chance - 3 * np.sqrt(by_chance * (1 + odds))))
    listed = slice(int(np.argmax(hits - 2 * by_chance)) + 1)
    rows = np.sort(closest_first[listed][is_from_train[listed]])
    return Copying(max(0.0, float(hits[surest] - by_chance[surest]) / made), pvalue, rows, sources[rows], notices)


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
    scaler = Scaler.fit(points[len(generated) :])
    is_number = np.array([each.kind != "text" for each in prepared.fields])[encoder.owners]
    # Two indicators change with a category.
    points = np.where(is_number, scaler(points).clip(-_FAR, _FAR), points * 0.5**0.5)
    points = points[:, scaler.varies if scaler.varies.any() else [0]]
    return points[: len(generated)], points[len(generated) :]


def _nearest(generated: Floats, real: Floats, threads: int) -> tuple[Integers, Floats]:
    """Each row's nearest real row, and its distance as a share of that to the second nearest."""
    parts = [generated[top : top + _JOB_ROWS] for top in range(0, len(generated), _JOB_ROWS)]
    with single_threaded_blas():
        first, second = np.concatenate(
            run(lambda part: nearest_rows(part, real, 2), parts, threads, "Finding copies")
        ).T
    near, far = (np.linalg.norm(generated - real[each], axis=1) + 1e-12 for each in (first, second))
    return first, near / far


def _pvalue(sources: Integers, made: int, train: int, holdout: int, rng: np.random.Generator) -> float:
    """Exact, from drawing anew which real rows are training rows. One that is met twice counts once.

    A labelling says how many of the closest sources are training rows, for each share that is looked at.
    """
    firsts = np.sort(np.unique(sources, return_index=True)[1])
    sizes = np.unique(firsts.searchsorted(np.ceil(np.multiply(_CLOSEST, made))))
    observed = np.cumsum(sources[firsts] < train)[sizes - 1]

    def relabelling(count: int, rng: np.random.Generator) -> Integers:
        hits = np.zeros((count, len(sizes) + 1), int)
        for place, (drawn, size) in enumerate(pairwise([0, *sizes])):
            so_far = hits[:, place]
            hits[:, place + 1] = so_far + rng.hypergeometric(train - so_far, holdout - (drawn - so_far), size - drawn)
        return hits[:, 1:]

    from scipy.stats import hypergeom

    # The log of the chance of at least so many hits, for each size and each number of hits.
    log_chances = (hypergeom.logpmf(np.arange(size + 1), train + holdout, train, size) for size in sizes.tolist())
    log_tails = [np.logaddexp.accumulate(each[::-1])[::-1].clip(min=_LEAST_LOG) for each in log_chances]

    def surprise(hits: Integers) -> list[Floats]:
        return [-np.min([tail[own] for tail, own in zip(log_tails, hits.T, strict=True)], axis=0)]

    return resampling_test(observed, relabelling, [Statistic(surprise)], rng, n_resamples=_RESAMPLES).pvalue


def _shared(real: Floats, train: int, tables: Sequence[Table]) -> list[Notice]:
    """A copy of a row that is in both cannot be seen."""
    identity = np.unique(real, axis=0, return_inverse=True)[1].ravel()
    if (share := np.isin(identity[:train], identity[train:]).mean()) < _SHARED:
        return []
    sentence = f"{share:.0%} of the rows of {tables[0].name} are also in {tables[2].name}, so copies of those cannot be"
    return [Notice("shared-rows", f"{sentence} told from honest rows. The held-out rows must be other rows.")]
