"""Reads two tables of which one, at least, is a profile or is too large to hold."""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import replace

from fdiv._core.checks import check_choice, salted
from fdiv._core.notices import InputError, Notice
from fdiv._core.spelling import option
from fdiv._runtime.threads import single_threaded_blas
from fdiv.profiles.comparing.examples import new_values
from fdiv.profiles.comparing.profile_pair import Reading
from fdiv.profiles.layout.fitting import PRIVATE, fit_layout
from fdiv.profiles.layout.layout import named_as
from fdiv.profiles.profile import Profile
from fdiv.profiles.profiling import check_roles, count_rows, glance_size
from fdiv.profiles.stored.hiding import without_single_rows
from fdiv.profiles.stored.kept import table_of
from fdiv.samples.answers.base import Answers, Settings, without_rows
from fdiv.samples.answers.from_counts import FromCounts
from fdiv.samples.answers.from_rows import FromRows
from fdiv.samples.answers.from_sample import FromSample
from fdiv.tables.design.reading import Declared
from fdiv.tables.design.roles import is_name, is_off
from fdiv.tables.design.sampling import draw_samples, rows_of, sample_size
from fdiv.tables.meaning.column.identifiers import IDENTIFIER
from fdiv.tables.meaning.matching import SchemaChange, match_columns
from fdiv.tables.meaning.missing import POLICIES
from fdiv.tables.sources.source import Source
from fdiv.tables.values.table import Table

# These notices count rows, which are now those of the sample.
_OF_THE_SAMPLE = ("repeated-rows", "shared-rows", "steep-weights")


def counted_answers(tables: Sequence[Table | Source | Profile], declared: Declared, settings: Settings) -> Answers:
    check_choice("nan_policy", settings.nan_policy, POLICIES)
    declared.check_named("A profile, or a table too large to hold,")
    if not (settings.target is None or is_name(settings.target)):
        raise InputError(f"With a profile, or a table too large to hold, {option('target')} must name a column.")
    if settings.nan_policy == "auto":
        # A sample cannot show that dropping rows would hide no fault.
        settings = settings._replace(nan_policy="keep")
    held = [table for table in tables if not isinstance(table, Profile)]
    with single_threaded_blas():
        return _of_sources(held, declared, settings) if len(held) == 2 else _of_profiles(tables, declared, settings)


def _of_sources(tables: Sequence[Table | Source], declared: Declared, settings: Settings) -> FromSample:
    rng, threads = salted(deepcopy(settings.rng)), settings.hardware.threads
    sources = [rows_of(table) for table in tables]
    samples = draw_samples(sources, [sample_size(each) for each in sources], declared, rng, threads)
    rows = _as_sample(FromRows(samples, declared, settings))
    layout = fit_layout(rows.pair, rows.tables, rows.declared, PRIVATE, rng)
    profiles = [
        count_rows(source, sample, layout, settings.nan_policy, threads, is_matched=True)
        for source, sample in zip(sources, rows.tables, strict=True)
    ]
    reading = _reading(list(layout.kinds), declared)
    return FromSample(rows, FromCounts(profiles, rows.schema_change, reading, rng), sources, settings.nan_policy)


def _of_profiles(tables: Sequence[Table | Source | Profile], declared: Declared, settings: Settings) -> Answers:
    rng, threads = salted(deepcopy(settings.rng)), settings.hardware.threads
    given = [table for table in tables if isinstance(table, Profile)]
    layout = given[0]._layout
    given[0]._check_same_bins(given[-1], "can be compared")
    check_roles(layout, declared)
    has_rows = all(each._kept is not None for each in given)
    _check_honoured(given, declared, settings, has_rows)

    sources = [None if isinstance(table, Profile) else rows_of(table) for table in tables]
    samples, profiles = [], []
    for table, source in zip(tables, sources, strict=True):
        if source is None:
            assert isinstance(table, Profile)
            samples.append(table_of(table._kept, table.name, layout.named) if has_rows else None)
            # So it gives the same answers before it is saved and after.
            profiles.append(replace(table, _layout=layout, _census=without_single_rows(table._census, layout)))
        else:
            roles = declared._replace(
                groups=layout.design.groups if has_rows and is_name(layout.design.groups) else False
            )
            (sample,) = draw_samples(
                [source],
                [sample_size(source) if has_rows else glance_size(source)],
                roles._replace(time=None),
                rng,
                threads,
            )
            samples.append(named_as(layout, sample))
            profiles.append(count_rows(source, sample, layout, settings.nan_policy, threads))

    x, y = profiles
    change = match_columns(x._kinds, y._kinds, (x.name, y.name)).with_stored_types(x._stored_types, y._stored_types)
    if uncounted := [name for name in change.shared if name not in layout.kinds]:
        raise InputError(f"The profiles' bins were made for a table with no column {uncounted[0]!r}. Make new ones.")
    examples = {} if samples[1] is None else new_values(layout, samples[1], change.shared)
    reading = _reading(list(change.shared), declared)._replace(examples=examples)
    counts = FromCounts(profiles, change, reading, rng)
    if not counts.fields:
        raise InputError(f"{x.name} and {y.name} have no column left to compare.")
    if not has_rows:
        return counts
    rows = _kept_rows([each for each in samples if each is not None], counts, declared, settings)
    return FromSample(_as_sample(rows), counts, sources, settings.nan_policy)


def _check_honoured(profiles: Sequence[Profile], declared: Declared, settings: Settings, has_rows: bool) -> None:
    method = None if settings.method in ("auto", "classifier") else settings.method
    for name, value in {"target": settings.target, "method": method, "device": settings.device}.items():
        if value is not None and not has_rows:
            raise without_rows(option(name))
    if declared.key:
        raise InputError(f"A profile has no rows for {option('key')} to pair. Compare the tables themselves.")
    if declared.show is not None:
        raise InputError(f"A profile has no values for {option('show')} to print.")
    for profile in profiles:
        layout = profile._layout
        gaps = [layout.columns[place].field.name for place in layout.plain if profile._census.missing[place]]
        if gaps and settings.nan_policy != "keep":
            raise InputError(
                f"{profile.name} has missing values in column {gaps[0]!r}, and a profile counts missing as a value. "
                f"Pass {option('nan_policy', 'keep')}."
            )


def _reading(compared: Sequence[str], declared: Declared) -> Reading:
    has_time = not is_off(declared.time)
    kept = [str(name) for name in declared.keep]
    return Reading(compared, not is_off(declared.groups), has_time, declared.may_be_series and has_time, kept, {})


def _kept_rows(samples: Sequence[Table], counts: FromCounts, declared: Declared, settings: Settings) -> FromRows:
    """Read as the counts were, as far as the kept rows allow."""
    design, layout = counts.design, counts.pair.layout
    unnamed = {str(name) for name, reason in layout.design.set_aside.items() if reason == IDENTIFIER}
    used = [name for name in counts.reading.compared if name not in unnamed]
    tables = [replace(table.select(only=used), named=True, notes=(), aside=()) for table in samples]
    has_groups = is_name(design.groups) and str(design.groups) in used
    declared = declared._replace(
        groups=design.groups if has_groups and layout.design.is_declared else declared.groups,
        weights=layout.weights and layout.weights.name,
        keep=[*declared.keep, *layout.kept],
    )
    if not layout.named:
        tables = [replace(table, named=table.shape[1] < len(layout.kinds)) for table in tables]
    rows = FromRows(tables, declared, settings)
    rows.schema_change = SchemaChange()
    return rows


def _as_sample(rows: FromRows) -> FromRows:
    notices = [
        Notice(notice.code, f"In the sample that the models learnt from: {notice}")
        if notice.code in _OF_THE_SAMPLE
        else notice
        for notice in rows.pair.notices
        # The counts say how many were dropped in all.
        if notice.code != "rows-dropped" or rows.design.row_weights is not None
    ]
    return rows.of_pair(replace(rows.pair, notices=notices))
