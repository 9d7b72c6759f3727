"""A table's counts, which stand in for it."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from fdiv._core.notices import InputError
from fdiv._core.spelling import option
from fdiv._core.text import count
from fdiv.profiles.census import Census
from fdiv.profiles.layout.edges import FEWEST_ROWS
from fdiv.profiles.layout.layout import Layout
from fdiv.profiles.stored import archive
from fdiv.profiles.stored.description import described
from fdiv.profiles.stored.kept import joined_rows
from fdiv.tables.period import Period
from fdiv.tables.values.table import Column, Table

# The name of a table that is no file.
UNNAMED = "the table"


@dataclass(frozen=True, eq=False, repr=False)
class Profile:
    """How many of a table's rows fall in each bin of its columns, and of pairs of them. `fdiv.profile` makes one.

    It stands in for the table in `fdiv.compare`. Profiles with the same bins add up: `p + q` is that of both tables.

    Attributes:
        rows: How many rows were counted.
        name: What reports call it. It is not saved.

    Examples:
        >>> import numpy as np, fdiv
        >>> x = np.random.default_rng(0).normal(size=(3000, 2))
        >>> first = fdiv.profile(x[:1000])
        >>> (first + fdiv.profile(x[1000:], like=first)).save("x.fdiv")
        >>> fdiv.Profile.load("x.fdiv").rows
        3000
    """

    name: str
    _layout: Layout
    _census: Census
    _kinds: Mapping[str, str | None]  # of its own table's columns, which may not be the layout's
    _kept: Any = None  # an Arrow table, if rows were asked for
    _stored_types: Mapping[str, str] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    period: Period | None = None  # if its file's name gives one. It is not saved

    @property
    def rows(self) -> int:
        return self._census.read

    @property
    def roles(self) -> list[str]:
        """The columns of its groups, time and weights. Another table is counted by them, so they should be read."""
        return self._layout.roles

    def __len__(self) -> int:
        return self.rows

    def __add__(self, other: "Profile") -> "Profile":
        if not isinstance(other, Profile):
            return NotImplemented
        self._check_same_bins(other, "add up")
        layout, earlier, later = self._layout, self._census, other._census
        if layout.parting.by == "order":
            later = later.after(earlier)
        if layout.if_no_groups and layout.if_no_groups.by == "order" and earlier.if_no_groups and later.if_no_groups:
            later = replace(later, if_no_groups=later.if_no_groups.after(earlier.if_no_groups))
        kinds = {name: self._kinds.get(name) or other._kinds.get(name) for name in (*self._kinds, *other._kinds)}
        kept = joined_rows([self._kept, other._kept], [self.rows, other.rows])
        return Profile(self.name, layout, earlier + later, kinds, kept, {**other._stored_types, **self._stored_types})

    def __radd__(self, other: object) -> "Profile":
        """So that `sum` works."""
        return self if other == 0 else NotImplemented

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write it as one file, whole or not at all. It holds no row, id or rare text, unless rows were kept."""
        if self.rows < FEWEST_ROWS and self._kept is None:
            raise InputError(
                f"A profile of under {FEWEST_ROWS} rows would show them. Add it to another, and save that."
            )
        contents = archive.Contents(self._layout, self._census, self._kinds, self._kept, self._stored_types)
        archive.write(Path(path), contents)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Profile":
        """Read what `save` wrote. Nothing in the file is run."""
        return cls(str(path), *archive.read(Path(path)))

    @staticmethod
    def is_saved(path: str | os.PathLike[str]) -> bool:
        """Whether a file starts as a saved profile does."""
        return archive.is_archive(Path(path))

    def select(self, only: Sequence[str] = (), ignored: Sequence[str] = (), keys: Sequence[str] = ()) -> "Profile":
        """One that compares `only` these columns if any are given, and none of the `ignored`."""
        chosen = self.head.select(only, [*ignored, *keys])
        kinds = {column.name: self._kinds[column.name] for column in chosen.columns}
        return replace(self, _kinds=kinds, notes=chosen.notes)

    def __repr__(self) -> str:
        kept = "" if self._kept is None else f", {count(len(self._kept), 'row')} kept"
        return f"Profile({count(self.rows, 'row')}, {count(len(self._kinds), 'column')}{kept})"

    @cached_property
    def head(self) -> Table:
        """No values, but the columns' names, so that they are found and chosen as a table's are."""
        blank = np.full(1, np.nan)
        columns = [Column(name, blank, vector=name.rpartition("[")[0] or None) for name in self._kinds]
        return Table(self.name, columns, self._layout.named, self.notes, unread=tuple(self._layout.ignored))

    def _check_same_bins(self, other: "Profile", verb: str) -> None:
        if self._layout is not other._layout and described(self._layout) != described(other._layout):
            raise InputError(
                f"Only profiles with the same bins {verb}. Make one of them with {option('like', ...)} the other."
            )
