"""Makes a profile: a sample settles the layout, and then every row is counted."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fdiv._core.arrays import Seed
from fdiv._core.checks import check_count, check_type, generator, salted
from fdiv._core.notices import InputError, emit
from fdiv._core.spelling import option
from fdiv._runtime.threads import single_threaded_blas, thread_count
from fdiv.io.opening import open_table
from fdiv.profiles.census import Census
from fdiv.profiles.layout.edges import FEWEST_ROWS
from fdiv.profiles.layout.fitting import SHARED, fit_layout
from fdiv.profiles.layout.layout import Layout, named_as
from fdiv.profiles.layout.numerals import are_numerals
from fdiv.profiles.profile import UNNAMED, Profile
from fdiv.profiles.stored.kept import kept_rows
from fdiv.tables.design.reading import Declared, kept_names
from fdiv.tables.design.sampling import Rows, draw_samples, halves, random_rows, rows_of, sample_size
from fdiv.tables.meaning.column.field import Field
from fdiv.tables.meaning.matching import counterparts, match_columns
from fdiv.tables.meaning.shared import stored_types
from fdiv.tables.pair import Pair
from fdiv.tables.values.table import Column, Table
from fdiv.tables.values.written.categories import MOST_CODES

# So many rows place a profile's bins. Its finest, in the tails, then hold one row in 20,000.
_LAYOUT_ROWS = 100_000


def profile(
    source: Any,
    *,
    like: Profile | str | os.PathLike[str] | None = None,
    keep_rows: int = 0,
    groups: Any = None,
    time: Any = None,
    weights: Any = None,
    keep: Any = (),
    rng: Seed = None,
    n_jobs: int | None = -1,
) -> Profile:
    """Count a table of any size, so that it can be compared later without its rows.

    Args:
        source: Anything that `fdiv.compare` takes as a table.
        like: A profile, or the path of one, whose bins and design to use, so that the two can be added or compared.
        keep_rows: Keep so many random rows too. A comparison then learns from them what columns and pairs cannot show,
            but the profile is no longer safe to share.
        groups, time, weights, keep: As for `fdiv.compare`, but columns are given by name.
        rng: Seeds the sample that places the bins.
        n_jobs: Threads; -1 is every core.

    Examples:
        >>> import numpy as np, fdiv
        >>> x, y = np.random.default_rng(0).normal(size=(2, 2000, 2))
        >>> next(iter(fdiv.compare(fdiv.profile(x), y + [0, 1]).changes()))
        1
    """
    check_count("keep_rows", keep_rows, least=0)
    declared = Declared(groups, time, weights, kept_names(keep))
    declared.check_named("A profile")
    threads = thread_count(n_jobs)
    stream = salted(generator(rng))
    rows = rows_of(open_table(source, UNNAMED))
    count = max(keep_rows, glance_size(rows))
    if like is None:
        (sample,) = draw_samples([rows], [count], declared, stream, threads)
        layout = _layout_of(sample, declared, stream)
    else:
        like = Profile.load(like) if isinstance(like, str | os.PathLike) else like
        check_type("like", like, Profile, "a Profile")
        layout = like._layout
        check_roles(layout, declared)
        sample = random_rows(rows, count, stream, threads)
        emit(match_columns(layout.kinds, kinds_under(layout, sample), (like.name, rows.name)).notices)
    found = count_rows(rows, sample, layout, "keep", threads)
    return replace(found, _kept=kept_rows(named_as(layout, sample), layout, keep_rows, stream)) if keep_rows else found


def glance_size(source: Rows) -> int:
    """So many rows show how a table is written, and place its bins."""
    return min(_LAYOUT_ROWS, sample_size(source))


def count_rows(
    source: Rows, sample: Table, layout: Layout, nan_policy: str, threads: int, *, is_matched: bool = False
) -> Profile:
    """`sample` has some of its rows, and shows how they are read. It `is_matched` if the layout was settled on it."""
    kinds = dict(layout.kinds) if is_matched else kinds_under(layout, sample)
    shared = match_columns(layout.kinds, kinds, ("the profile", source.name)).shared
    unchosen = counterparts(layout.roles, [column.name for column in sample.aside if not column.fault])
    absent = [name for name in layout.kinds if name not in shared and (name not in unchosen or name in kinds)]
    if layout.weights and str(layout.weights.name) in absent:
        raise InputError(f"{source.name} needs the column of weights, {layout.weights.name!r}, with numbers in it.")
    with single_threaded_blas():
        census = source.add_up(_Counting(layout, nan_policy, absent), sample, threads, f"Counting {source.name}")
    if not census.rows.sum():
        raise InputError(f"{source.name} has no row left to count.")
    types = stored_types(named_as(layout, sample))
    types = {name: types[own] for name, own in counterparts(kinds, types).items()}
    return Profile(source.name, layout, census, kinds, None, types, source.notes)


def kinds_under(layout: Layout, table: Table) -> dict[str, str | None]:
    """The kind of each of a table's columns, by the layout's name for it if it has one. None fits any kind."""
    table = named_as(layout, table)
    names = {own: name for name, own in counterparts(layout.kinds, [each.name for each in table.columns]).items()}
    fields = {str(each.field.name): each.field.source or each.field for each in reversed(layout.columns)}
    kinds: dict[str, str | None] = {}
    ignored = counterparts(layout.ignored, [each.stored_name for each in table.columns]).values()
    for column in (each for each in table.columns if each.stored_name not in ignored):
        name = names.get(column.name, column.name)
        # A column with a fault is refused when it is counted, with the cell that is to blame.
        fits_any = column.is_empty or column.fault or (name in fields and _are_codes(column, fields[name]))
        kinds[name] = None if fits_any else column.kind
    return kinds


def check_roles(layout: Layout, declared: Declared) -> None:
    """A profile's rows are counted already, so their roles can be confirmed or denied, but not changed."""
    own = {
        "groups": layout.parting.field,
        "time": (layout.if_no_groups or layout.parting).field,
        "weights": layout.weights,
    }
    for role, field in own.items():
        given = getattr(declared, role)
        names = [str(getattr(layout.design, role, None)), *([str(field.name)] if field else [])]
        if not (given is None or given is False or counterparts([str(given)], names)):
            raise InputError(f"The profile was counted without that {option(role)}. Make it again, with it.")
    if set_aside := [name for name in declared.keep if str(name) in map(str, layout.design.set_aside)]:
        raise InputError(
            f"The profile has not counted the values of {set_aside[0]!r}. Make it again, with "
            f"{option('keep', set_aside[0])}."
        )


@dataclass(frozen=True, eq=False)
class _Counting:
    layout: Layout
    nan_policy: str
    absent: Sequence[str]

    def __call__(self, batch: Table) -> Census:
        batch = named_as(self.layout, batch)
        # Rows are counted by their groups, time and weights, even if those were not chosen.
        whole = replace(batch, contents=[*batch.columns, *batch.aside])
        return Census.of(self.layout, self.nan_policy, self.absent, whole)


def _layout_of(sample: Table, declared: Declared, rng: np.random.Generator) -> Layout:
    if len(sample) < FEWEST_ROWS:
        raise InputError(f"{sample.name} has under {FEWEST_ROWS} rows, which a profile could not hide. Compare them.")
    tables = halves(sample)
    with single_threaded_blas():
        return fit_layout(Pair.of_tables(tables, "keep", declared), tables, declared, SHARED, rng)


def _are_codes(column: Column, field: Field) -> bool:
    """Whether it holds the same codes as the field, of which one has them as numbers and the other as text."""
    if column.kind == "text":
        return column.declared and (field.kind == "numeric" or bool(field.encoding)) and are_numerals(column.words)
    if column.kind != "numeric":
        return False
    has_numerals = any(are_numerals([word]) for word in field.words)
    return field.declared or (has_numerals and len(np.unique(column.values)) <= MOST_CODES + len(field.words))
