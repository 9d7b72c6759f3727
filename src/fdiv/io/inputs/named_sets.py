"""Reads a file or a folder as named sets."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from fdiv._core.arrays import Floats
from fdiv._core.checks import listing
from fdiv._core.notices import InputError, Notice
from fdiv._core.spelling import can_pass, option
from fdiv._core.text import columns_in_words
from fdiv._runtime.threads import run
from fdiv.io import files
from fdiv.io.inputs.folders import list_folder
from fdiv.io.inputs.matrices import as_matrix
from fdiv.io.options import ReadOptions, Selection
from fdiv.io.sound import recordings
from fdiv.tables.values.frames import as_table
from fdiv.tables.values.table import Table


@dataclass(frozen=True)
class SetOptions:
    selection: Selection
    key: str | None = None
    label: str | None = None
    features: str = "auto"
    rate: int | None = None
    skip_bad: bool = False
    given: Sequence[str] = ()


class NamedSets(NamedTuple):
    names: list[str]
    samples: list[Table]
    labels: list[str] | None
    columns: str  # what they are, in words
    notes: list[str]
    warnings: list[Notice]
    matrix: Floats | None = None  # if the file holds the distances between the sets, and not their rows
    source: str = "The sets"  # the file or folder
    given: Table | None = None  # a row for each set


def read_sets(path: Path, wanted: SetOptions, options: ReadOptions, threads: int) -> NamedSets:
    """The sets in a folder (one a file), in a table, whole or in parts (by the column `key`), or in an array file."""
    notes: list[str] = []
    if path.is_dir() and not wanted.key:
        paths, suffixes, notes = list_folder(path, recordings.SUFFIXES, files.SUFFIXES, files.WORKBOOK_SUFFIXES)
        if suffixes is recordings.SUFFIXES:
            return _of_recordings(paths, wanted, notes, threads)
        read = run(lambda file: files.read_table(file, options), list(paths.values()), threads, "Reading files")
        tables = dict(zip(paths, read, strict=True))
    else:
        found = _of_one_file(path, wanted.key, options)
        if isinstance(found, Table):
            return _of_matrix(found, wanted)
        tables = found
    if wanted.features != "auto" or wanted.rate or wanted.skip_bad:
        options_given = f"{option('features')}, {option('rate')} and {option('skip_bad')}"
        raise InputError(f"{options_given} are for a folder of recordings, and {path} is not one.")

    labels = (
        [_only_value(table, wanted.label, _one_label_rule()) for table in tables.values()] if wanted.label else None
    )
    given = _one_row_a_set(list(tables.values()), wanted.given) if wanted.given else None
    keys = [*filter(None, (wanted.key, wanted.label))]
    data = wanted.selection.of(list(tables.values()), keys)
    notes += dict.fromkeys(note for table in data for note in table.notes)
    columns = columns_in_words([c.name for c in data[0].columns], [c.kind for c in data[0].columns])
    return NamedSets(list(tables), data, labels, columns, notes, [], given=given)


def labels_in_names(names: Sequence[str], pattern: re.Pattern[str]) -> list[str]:
    """The pattern's first group in each name, or its whole match if it has no group."""
    matches = {name: pattern.search(name) for name in names}
    if unmatched := [name for name, match in matches.items() if not match]:
        raise InputError(
            f"{option('label_pattern')} {pattern.pattern!r} finds nothing in the set named {listing(unmatched, 3)}."
        )
    group = 1 if pattern.groups else 0
    return [match[group] or "" for match in matches.values() if match]


def _no_columns(things: str) -> str:
    naming = f"{option('columns')}, {option('ignore')} or {option('categories')}"
    if not can_pass("label"):
        return f"no columns for {naming} to name."
    return (
        f"no columns for {option('label')}, {option('given')}, {naming} to name. "
        f"{option('label_pattern')} takes labels from the {things}' names."
    )


def _of_recordings(paths: dict[str, Path], wanted: SetOptions, notes: list[str], threads: int) -> NamedSets:
    if wanted.label or wanted.given or any(wanted.selection):
        raise InputError(f"Recordings have {_no_columns('files')}")
    found = recordings.read_recordings(paths, wanted.features, wanted.rate, wanted.skip_bad, threads)
    sets = [Table(str(paths[name]), points, named=False) for name, points in found.sets.items()]
    return NamedSets(list(found.sets), sets, None, found.columns, notes, found.warnings)


def _of_one_file(path: Path, key: str | None, options: ReadOptions) -> dict[str, Table] | Table:
    if path.suffix.lower() in recordings.SUFFIXES:
        raise InputError(f"{path} is one recording. Give a folder of them.")
    table = files.read_table(path, options) if key else files.read_table_or_sets(path, options)
    if not (key and isinstance(table, Table)):
        return table
    return {name: table.rows(f"{table.name}, set {name!r}", rows) for name, rows in table.groups(key).items()}


def _of_matrix(table: Table, wanted: SetOptions) -> NamedSets:
    names, matrix = as_matrix(table)
    if wanted.label or wanted.given or any(wanted.selection):
        raise InputError(f"{table.name} is a matrix, with {_no_columns('sets')}")
    return NamedSets(names, [], None, "", list(table.notes), [], matrix)


def _one_label_rule() -> str:
    remedy = f"give {option('set_column')} a column that names each sample, and {option('given')} the subject"
    return f"A set has one label. If a subject has several samples, {remedy}."


def _only_value(table: Table, column: str, rule: str) -> str:
    values = list(table.groups(column))
    if len(values) > 1:
        raise InputError(f"{table.name} has more than one value of {column!r}: {listing(values)}. {rule}")
    return values[0]


def _one_row_a_set(tables: Sequence[Table], columns: Sequence[str]) -> Table:
    """Numbers stay numbers, unless they were declared to be categories or only their spelling tells them apart."""
    rule = f"{option('given')} takes columns that describe a whole set."
    found = []
    for name in columns:
        source = tables[0].column(name)
        written = [_only_value(table, name, rule) for table in tables]
        (column,) = as_table({source.name: written}, "given").columns
        are_codes = source.declared or len(set(written)) > len(set(column.values.tolist()))
        found.append(column if are_codes else column._replace(stored_as=None))
    return Table("given", found)
