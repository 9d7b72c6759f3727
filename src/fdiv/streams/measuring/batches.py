"""Opens one batch and counts it, whatever its size and whichever columns it has lost."""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from fdiv._core.notices import InputError
from fdiv._runtime.threads import single_threaded_blas, thread_count
from fdiv.profiles.layout.edges import FEWEST_ROWS
from fdiv.profiles.layout.layout import named_as
from fdiv.profiles.profile import Profile
from fdiv.profiles.profiling import kinds_under
from fdiv.samples.opening import open_compared
from fdiv.streams.measuring.counts import Counts
from fdiv.streams.measuring.timing import Span, span_of
from fdiv.streams.measuring.watch import Watch
from fdiv.tables.design.sampling import random_rows, rows_of
from fdiv.tables.meaning.column.field import NOUNS
from fdiv.tables.meaning.matching import counterparts, no_column
from fdiv.tables.values.table import Table

NAME = "The batch"
# So many rows of a batch that is too large to hold show how it is read, and when it was made.
_SAMPLE_ROWS = 20_000
# A column that is empty in over this share of rows may be absent, as a rare key of JSON records is.
_SPARSE = 0.5


class NewWord(NamedTuple):
    word: str
    is_alone: bool  # there is no other


class Batch(NamedTuple):
    data: Any  # a table, a source or a profile
    counts: Counts
    span: Span | None = None
    absent: Sequence[str] = ()  # the columns of which nothing is known
    faults: dict[str, str] = {}  # noqa: RUF012  # why, for those that it should have
    extra: Sequence[str] = ()
    new_words: dict[str | int, NewWord] = {}  # noqa: RUF012


def read_batch(watch: Watch, data: Any, seed: int) -> Batch:
    opened = open_compared(data, NAME)
    if not len(opened):
        return Batch(opened, Counts.of_no_rows(watch))
    if isinstance(opened, Profile):
        watch.profile._check_same_bins(opened, "can be monitored")
        return _with_columns(watch, Batch(opened, Counts.of_census(watch, opened._census)), dict(opened._kinds))

    threads = thread_count(-1)
    opened = opened.copy() if isinstance(opened, Table) else opened
    source = rows_of(opened)
    is_held = isinstance(opened, Table)
    sample = opened if is_held else random_rows(source, _SAMPLE_ROWS, np.random.default_rng(seed), threads)
    sample = named_as(watch.layout, sample)
    batch = Batch(opened, Counts.of_no_rows(watch), span_of(watch.time, sample))
    batch = _with_columns(watch, batch, kinds_under(watch.layout, sample))
    found = counterparts(watch.layout.kinds, [column.name for column in sample.columns])
    uncounted = [name for name in watch.layout.kinds if name not in found or name in batch.absent]
    with single_threaded_blas():
        counts = source.add_up(partial(Counts.of, watch, uncounted), sample, threads, f"Counting {source.name}")
    return batch._replace(counts=counts, new_words=_new_words(watch, sample, uncounted))


def _with_columns(watch: Watch, batch: Batch, kinds: dict[str, str | None]) -> Batch:
    layout = watch.layout
    found = counterparts(layout.kinds, kinds)
    extra = [name for name in kinds if name not in found.values()]
    gaps = watch.profile._census.missing / watch.profile.rows
    sparse = {str(each.field.name) for each in layout.columns if gaps[each.place] > _SPARSE}
    lost = [name for name in layout.kinds if name not in found and name not in sparse]
    faults = {
        name: str(no_column(NAME, [name], "the reference", extra)) for name in lost if name not in watch.labelling
    }
    for name, own in found.items():
        before, after = layout.kinds[name], kinds[own]
        if before and after and before != after:
            faults[name] = f"{NAME}: column {name!r} holds {NOUNS[after]}, but should hold {NOUNS[before]}."
    if len(faults) == len(layout.kinds):
        raise InputError(" ".join(list(faults.values())[:3]))
    return batch._replace(absent=[*dict.fromkeys([*lost, *faults])], faults=faults, extra=extra)


def _new_words(watch: Watch, sample: Table, absent: Sequence[str]) -> dict[str | int, NewWord]:
    """For each text, its commonest word that the reference does not list, if that is common enough to be no secret."""
    found = {}
    for field in (each.field for each in watch.columns if each.field.kind == "text" and not each.field.aspect):
        if str(field.name) in absent or (column := sample.column(str(field.name))).kind != "text":
            continue
        is_new = field.typed(column, sample.name) == len(field.words)
        counts = np.bincount(column.values[is_new].astype(np.intp), minlength=1)
        if counts.max() >= FEWEST_ROWS:
            found[field.name] = NewWord(column.words[int(counts.argmax())], bool(counts.max() == counts.sum()))
    return found
