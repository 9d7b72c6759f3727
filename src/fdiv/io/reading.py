"""The public readers. Each takes paths and a `Reading`, and gives tables that the rest of fdiv accepts."""

import codecs
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from fdiv._core.notices import InputError
from fdiv._core.spelling import option
from fdiv._core.text import normalize_name
from fdiv._runtime.threads import thread_count
from fdiv.io import files
from fdiv.io.contents import name_of
from fdiv.io.inputs import compared, named_sets
from fdiv.io.large.files import open_file
from fdiv.io.options import ReadOptions, Selection
from fdiv.tables.values.table import Table

PathLike = str | os.PathLike[str]


@dataclass(frozen=True, kw_only=True)
class Reading:
    """Which columns to use, and overrides for what is otherwise worked out from a file.

    Attributes:
        columns: Use only these.
        ignore: Leave these out.
        categories: Take these as text, just as written.
        keys: Columns that name things, such as a user's id. They stay as they are written.
        needed: Columns to use whatever `columns` and `ignore` say, such as those of times or weights.
        aside: Columns to read even if they are not used, such as one for `show`.
        delimiter: What separates cells.
        decimal: The decimal mark, "." or ",".
        encoding: The text encoding; or one for each file, with commas between them.
        header: Whether a row names the columns.
        quotes: Whether quotes enclose cells.
        skip: Leave out so many lines at the top.
        sheet: A workbook's sheet; or a list with one for each file.
        array: The array to take from an NPZ file.

    Examples:
        >>> import fdiv
        >>> reading = fdiv.io.Reading(ignore=["id"], encoding="cp1252,utf-8")
        >>> [each.encoding for each in reading.for_files(2)]
        ['cp1252', 'utf-8']
    """

    columns: Sequence[str] = ()
    ignore: Sequence[str] = ()
    categories: Sequence[str] = ()
    keys: Sequence[str] = ()
    needed: Sequence[str] = ()
    aside: Sequence[str] = ()
    delimiter: str | None = None
    decimal: str | None = None
    encoding: str = "utf-8"
    header: bool | None = None
    quotes: bool | None = None
    skip: int = 0
    sheet: str | Sequence[str] = ()
    array: str | None = None

    def __post_init__(self) -> None:
        for keyword in ("columns", "ignore", "categories", "keys", "needed", "aside", "sheet"):
            names = getattr(self, keyword)
            object.__setattr__(self, keyword, (names,) if isinstance(names, str) else tuple(names))
        for name in self.encoding.split(","):
            try:
                "".encode(name)
            except LookupError:
                raise InputError(f"{option('encoding')}: {name!r} is not a known text encoding.") from None

    def for_files(self, count: int) -> list["Reading"]:
        """One for each of so many files, with that file's own encoding and sheet."""
        encodings = _one_each("encoding", self.encoding.split(","), count)
        sheets = _one_each("sheet", self.sheet, count) if self.sheet else [()] * count
        return [replace(self, encoding=name, sheet=sheet) for name, sheet in zip(encodings, sheets, strict=True)]


def _one_each(keyword: str, names: Sequence[str], count: int) -> list[str]:
    if len(names) not in (1, count):
        raise InputError(f"{option(keyword)} takes one name, or one for each of two files to compare.")
    return list(names) * (count // len(names))


def options_of(reading: Reading | None, *keys: str | None) -> ReadOptions:
    """For one file, in which the columns `keys` also stay as they are written."""
    (reading,) = (reading or Reading()).for_files(1)
    # This variant of UTF-8 drops the byte-order mark that Excel writes.
    encoding = "utf-8-sig" if codecs.lookup(reading.encoding).name == "utf-8" else reading.encoding
    return ReadOptions(
        delimiter=reading.delimiter,
        decimal=reading.decimal,
        encoding=encoding,
        header=reading.header,
        quotes=reading.quotes,
        skip=reading.skip,
        sheet=reading.sheet[0] if reading.sheet else None,
        array=reading.array,
        keys=(*filter(None, keys), *reading.keys, *reading.categories),
        only=tuple(reading.columns),
        ignored=tuple(reading.ignore),
        needed=(*reading.needed, *reading.aside),
    )


def selection_of(reading: Reading | None) -> Selection:
    reading = reading or Reading()
    only = (*reading.columns, *reading.needed) if reading.columns else ()
    needed = {normalize_name(name) for name in reading.needed}
    ignored = [name for name in reading.ignore if normalize_name(name) not in needed]
    return Selection(only, ignored, reading.categories)


def read_table(path: PathLike, reading: Reading | None = None) -> Table:
    """A file in any format, or a folder of Parquet, as a table that fdiv takes in place of a data frame.

    The path "-" is standard input. The table has a `name`, a `shape`, `notes` on what was left out, and
    `matching(name)`, which lists the columns of that name.

    Examples:
        >>> import pathlib, fdiv
        >>> _ = pathlib.Path("prices.csv").write_text("id;price\\n1;2,5\\n2;3,5\\n")
        >>> table = fdiv.io.read_table("prices.csv", fdiv.io.Reading(ignore="id"))
        >>> table.shape, table.notes
        ((2, 1), ("left out 'id'",))
    """
    (table,) = selection_of(reading).of([files.read_table(Path(path), options_of(reading))])
    return table


def open_table(path: PathLike, reading: Reading | None = None) -> Any:
    """As `read_table`, but a table that is too large to hold stays where it is, to be read by the batch.

    Examples:
        >>> import pathlib, fdiv
        >>> _ = pathlib.Path("prices.csv").write_text("id,price\\n" + "1,2.5\\n2,3.5\\n" * 5)
        >>> fdiv.profile(fdiv.io.open_table("prices.csv", fdiv.io.Reading(ignore="id")))
        Profile(10 rows, 1 column)
    """
    (table,) = selection_of(reading).of([open_file(Path(path), options_of(reading))])
    return table


def read_samples(
    paths: Sequence[Any], reading: Reading | None = None, *, by: str | None = None, levels: Sequence[str] = ()
) -> tuple[list[Any], list[str]]:
    """The tables to compare, and a short name for each: those of two files, or the groups in one.

    Args:
        paths: Two files, of which either may be a `Profile` instead; or one, with `by` or with two arrays in it.
        reading: How to read them.
        by: The column whose values split the one file, into at most eight groups.
        levels: Only these of its values, in this order.

    Examples:
        >>> import pathlib, fdiv
        >>> _ = pathlib.Path("pets.csv").write_text("kind,mass\\ncats,4\\ncats,5\\ndogs,9\\ndogs,30\\n")
        >>> tables, names = fdiv.io.read_samples(["pets.csv"], by="kind")
        >>> names
        ['cats', 'dogs']
    """
    if isinstance(paths, str | os.PathLike):
        paths = [paths]
    if len(paths) not in ((1,) if by else (1, 2)):
        raise InputError(f"Give two files, or one file and {option('by', ...)}.")
    if levels and not by:
        raise InputError(f"{option('levels')} needs {option('by', ...)}.")
    options = [options_of(each, by) for each in (reading or Reading()).for_files(len(paths))]
    given = [Path(each) if isinstance(each, str | os.PathLike) else each for each in paths]
    tables = compared.read_compared(given, by, levels, selection_of(reading), options)
    names = compared.short_names(tables, by)
    return tables, [names[table.name] for table in tables]


def read_sets(
    path: PathLike,
    reading: Reading | None = None,
    *,
    set_column: str | None = None,
    label: str | None = None,
    label_pattern: str | re.Pattern[str] | None = None,
    given: Sequence[str] = (),
    features: str = "auto",
    rate: int | None = None,
    skip_bad: bool = False,
    n_jobs: int | None = -1,
) -> named_sets.NamedSets:
    """Many sets, from a folder, a table or an array file; or the saved matrix of their distances.

    Args:
        path: A folder with one table or recording a file, a table, an NPY array of sets × rows × columns, an NPZ
            file with one array a set, or a matrix from `write_matrix`.
        reading: How to read tables.
        set_column: The column that says which set a table's row is in.
        label: The column with each set's true label.
        label_pattern: Or a regular expression, whose first group takes the label from each set's name.
        given: The columns with each set's batch or covariates, for a test of the labels to allow for.
        features, rate, skip_bad: For recordings, as for `fdiv.audio.load`.
        n_jobs: Threads; -1 is every core.

    Returns:
        Their `names`, `samples`, `labels`, `given`, `notes` and `warnings`. For a saved matrix, `samples` is empty and
        `matrix` holds it.

    Examples:
        >>> import pathlib, fdiv
        >>> _ = pathlib.Path("takes.csv").write_text("take,pitch\\na-1,4\\na-1,5\\nb-1,9\\nb-1,8\\n")
        >>> sets = fdiv.io.read_sets("takes.csv", set_column="take", label_pattern="(.*)-")
        >>> sets.names, sets.labels
        (['a-1', 'b-1'], ['a', 'b'])
    """
    if label and label_pattern:
        raise InputError(f"Give {option('label')} or {option('label_pattern')}, not both.")
    given = [given] if isinstance(given, str) else given
    wanted = named_sets.SetOptions(selection_of(reading), set_column, label, features, rate, skip_bad, given)
    sets = named_sets.read_sets(Path(path), wanted, options_of(reading, set_column, label), thread_count(n_jobs))
    labels = named_sets.labels_in_names(sets.names, re.compile(label_pattern)) if label_pattern else sets.labels
    return sets._replace(labels=labels, source=name_of(Path(path)))
