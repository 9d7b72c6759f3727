"""Reads the tables to compare: two files, or the groups in one."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from fdiv._core.checks import listing
from fdiv._core.notices import InputError
from fdiv._core.spelling import function, option
from fdiv._core.text import count, normalize_name
from fdiv._runtime.threads import thread_count
from fdiv.io.contents import STANDARD_INPUT
from fdiv.io.files import read_table_or_sets
from fdiv.io.large.files import open_file
from fdiv.io.options import ReadOptions, Selection
from fdiv.tables.sources.source import Source, is_held
from fdiv.tables.values.table import Table
from fdiv.tables.values.written.markers import MISSING

# Their 28 pairs are about as many as 999 permutations can tell from chance.
_MOST_GROUPS = 8
# So many values of a large table's column are counted, for the message that it has too many.
_MOST_COUNTED = 1000


def read_compared(
    paths: Sequence[Any],
    by: str | None,
    wanted: Sequence[str],
    selection: Selection,
    options: Sequence[ReadOptions],
) -> list[Any]:
    """`options` has an entry for each file. What is no path, such as a profile, is open already."""
    if list(paths) == [STANDARD_INPUT] * 2:
        raise InputError("Only one of the two files can be standard input.")
    tables: list[Any]
    if len(paths) == 1 and not isinstance(paths[0], Path):
        raise InputError(f"{paths[0].name} is a profile, which has no rows to split. Give a second file.")
    if by:
        tables = _groups(open_file(paths[0], options[0]), by, wanted)
    elif len(paths) == 2:
        tables = [
            open_file(each, own) if isinstance(each, Path) else each for each, own in zip(paths, options, strict=True)
        ]
    else:
        arrays = {} if paths[0].is_dir() else read_table_or_sets(paths[0], options[0])
        if isinstance(arrays, Table) or len(arrays) != 2:
            raise InputError(f"Give two files, or one file and {option('by', ...)}.")
        tables = list(arrays.values())
    chosen = selection.of(tables, keys=[by] if by else [])
    _check_headers(chosen[0].head, chosen[1].head)
    return chosen


def short_names(tables: Sequence[Table], by: str | None) -> dict[str, str]:
    """What to call each table in a sentence or a legend."""
    names = [table.name.removeprefix(f"{by} = ") if by else Path(table.name).name for table in tables]
    # A number or a few letters say too little without their column.
    are_clear = len(set(names)) == len(names) and all(len(name) > 3 and not name.isdigit() for name in names)
    return {table.name: name if are_clear else table.name for table, name in zip(tables, names, strict=True)}


def _check_headers(first: Table, second: Table) -> None:
    """In a table of nothing but text, a first row of data may pass for a header."""
    if not (first.named and second.named) or first.shape[1] != second.shape[1]:
        return
    if any(column.kind != "text" for column in (*first.columns, *second.columns)):
        return
    first_names = [column.name for column in first.columns]
    second_names = [column.name for column in second.columns]
    shared = set(map(normalize_name, first_names)) & set(map(normalize_name, second_names))
    if len(shared) <= len(first_names) / 2:
        raise InputError(
            f"{first.name} has the columns {listing(first_names)}, but {second.name} has {listing(second_names)}. "
            f"Name them alike; or, if these are data, pass {option('header', False)}."
        )


def _groups(table: Table | Source, by: str, wanted: Sequence[str]) -> list[Table | Source]:
    if isinstance(table, Table):
        rows = table.groups(by, skip_empty=True)
        sizes = _chosen({value: len(own) for value, own in rows.items()}, by, wanted)
    else:
        sizes = _chosen(_group_sizes(table, by, wanted), by, wanted)
    notes = table.notes
    if unassigned := len(table) - sum(sizes.values()):
        notes += (f"left out {count(unassigned, 'row')} with {'another' if wanted else 'no'} {by}",)

    groups: list[Table | Source] = []
    for value, size in sizes.items():
        name = f"{by} = {value}"
        # What was left out of the file is said once.
        own_notes = () if groups else notes
        if isinstance(table, Table):
            groups.append(replace(table.rows(name, rows[value]), notes=own_notes))
        else:
            group = table.group(by, value, size).described(name, own_notes)
            groups.append(group.whole(thread_count(-1)) if is_held(*group.shape) else group)
    return groups


def _group_sizes(source: Source, by: str, wanted: Sequence[str]) -> dict[str, int]:
    """Of the first values, and of any that are wanted. A column of ids must not fill the memory."""
    sizes: Counter[str] = Counter()
    spellings = set(map(_as_matched, wanted))
    for found in source.group_sizes(by, thread_count(-1)):
        for value, size in found.items():
            if value in sizes or len(sizes) <= _MOST_COUNTED or _as_matched(value) in spellings:
                sizes[value] += size
        if len(sizes) > _MOST_COUNTED and not wanted:
            raise _wrong_number(by, f"over {_MOST_COUNTED:,}, such as {listing(list(sizes)[:3])}")
    return sizes


def _wrong_number(by: str, values: str) -> InputError:
    return InputError(
        f"{option('by')} needs a column with from two values to {_MOST_GROUPS}, but {by!r} has {values}. Choose some "
        f"with {option('levels', ...)}. To see which of many are alike, use {function('SetClustering')}."
    )


def _chosen(groups: dict[str, int], by: str, wanted: Sequence[str]) -> dict[str, int]:
    """The values to compare, and how many rows each has."""
    if wanted:
        values = [_one_of(list(groups), name, by) for name in wanted]
        groups = {value: groups[value] for value in values}
    elif len(groups) > 2:
        groups = {value: size for value, size in groups.items() if value.casefold() not in MISSING}
    if not 2 <= len(groups) <= _MOST_GROUPS:
        raise _wrong_number(by, f"{len(groups):,}: {listing(groups)}")
    if not wanted and len(set(map(normalize_name, groups))) < len(groups):
        raise InputError(
            f"Column {by!r} has values that differ only in letter case or spaces: {listing(groups, _MOST_GROUPS)}. "
            f"Spell them alike, or name those to compare with {option('levels')}."
        )
    if lone := [value for value, size in groups.items() if size < 2]:
        raise InputError(
            f"Only one row has {by} {listing(lone)}. Correct it, or choose the others with {option('levels', ...)}."
        )
    return groups


def _as_matched(value: str) -> str:
    return normalize_name(value).removesuffix(".0")


def _one_of(values: list[str], name: str, by: str) -> str:
    if name in values:
        return name
    for value in values:
        if _as_matched(value) == _as_matched(name):
            return value
    raise InputError(f"No row has {by} {name!r}. Its values are {listing(values, 12)}.")
