"""Settles a watch on a sample of the reference."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fdiv._core.arrays import Integers
from fdiv._core.notices import Notice
from fdiv._core.spelling import option
from fdiv._runtime.threads import single_threaded_blas
from fdiv.profiles.census import Census
from fdiv.profiles.layout.fields import without_values
from fdiv.profiles.layout.fitting import SHARED, fit_layout
from fdiv.profiles.layout.layout import Layout, named_as, typed
from fdiv.profiles.profile import Profile
from fdiv.profiles.stored.hiding import without_single_rows
from fdiv.streams.measuring.markers import markers
from fdiv.streams.measuring.watch import Watch
from fdiv.tables.design.reading import Declared
from fdiv.tables.design.sampling import halves
from fdiv.tables.meaning.column.field import Field
from fdiv.tables.pair import Pair
from fdiv.tables.values.table import Table

NAME = "the reference"


def fit_watch(
    sample: Table, periods: Integers, declared: Declared, rng: np.random.Generator
) -> tuple[Watch, list[Notice]]:
    """`periods` has each row's."""
    tables = halves(sample)
    with single_threaded_blas():
        layout = fit_layout(Pair.of_tables(tables, "keep", declared), tables, declared, SHARED, rng)
        sample = named_as(layout, sample)
        census = Census.of(layout, "keep", (), sample)
    fields = [layout.columns[place].field for place in layout.plain]
    # A text's unlisted words are not one value.
    own = [
        replace(each, words=sample.column(str(each.name)).as_text().words) if each.kind == "text" else each
        for each in fields
    ]
    roles = {str(fields[i].name): role for i, role in markers(typed(own, sample), own, periods, rng).items()}
    profile = Profile(NAME, layout, without_single_rows(census, layout), layout.kinds)
    notices = [
        Notice(
            "identifier",
            f"Left out {name!r}: each period has values of its own there, so every batch would be new. "
            f"Name it as {option(role)}, or leave it out.",
        )
        for name, role in roles.items()
        if name not in _sure_times(layout)
    ]
    return _watch(profile, list(roles)), notices


def watch_of(profile: Profile) -> Watch:
    """With no rows to show which columns mark periods, the profile's own suspicions stand."""
    layout = profile._layout
    profile = replace(profile, name=NAME, _census=without_single_rows(profile._census, layout), _kept=None)
    times = [str(name) for name, each in layout.suspects.items() if each.role == "time"]
    # Columns that were not selected are still in the layout, and are left out as markers are.
    return _watch(profile, [*times, *(name for name in layout.kinds if name not in profile._kinds)])


def _sure_times(layout: Layout) -> list[str]:
    return [str(name) for name, each in layout.suspects.items() if each.role == "time" and not each.is_doubtful]


def _watch(profile: Profile, marking: Sequence[str]) -> Watch:
    layout = profile._layout
    marking = list(dict.fromkeys([*marking, *_sure_times(layout)]))
    return Watch(profile, marking, time_of(layout, marking))


def time_of(layout: Layout, marking: Sequence[str]) -> Field | None:
    """The column that dates the rows."""
    fields = {str(each.field.name): each.field.source or each.field for each in layout.columns}
    times = [fields[name] for name in (str(layout.design.time), *marking) if name in fields]
    return next((without_values(each) for each in times if each.kind == "date" and not each.is_duration), None)
