"""Matches two tables' columns, from their names and kinds alone."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from typing import Any

from fdiv._core.checks import listing
from fdiv._core.notices import InputError, Notice
from fdiv._core.spelling import can_pass, option
from fdiv._core.text import first_few, named, normalize_name
from fdiv.tables.meaning.column.field import NOUNS

# Each column's kind, by its name. None fits any kind, as a column with no values does.
Kinds = Mapping[str, str | None]

# If the narrower table finds under this share of its names in the other, one of them is likelier the wrong file, or
# has lost its header, than a new version. It is a convention.
_FEWEST_SHARED = 1 / 3
# Names of which this share of the letters agree may be one. At difflib's own 0.6, "width" would be "weight" renamed.
_LIKE_NAMES = 0.75
# Each lost name is held against each extra one, so this bounds the time.
_MOST_RENAMES = 100
# A sentence lists so many of each kind of change.
_LISTED = 4


@dataclass(frozen=True)
class SchemaChange:
    """How the columns of y differ from those of x. It is false if they do not, and prints as one sentence.

    Attributes:
        lost: The columns that only x has.
        extra: Those that only y has.
        renamed: For a column of x, the like name that y has in its place. It is a guess, so neither is compared.
        retyped: A column's kind in x, and its other kind in y.
        shared: y's name for each column of x that can be compared. The two may differ in letter case.

    Examples:
        >>> import warnings, pandas as pd, fdiv
        >>> x = pd.DataFrame({"air_time": [1.5, 2.5], "delay": [3, 9]})
        >>> y = x.rename(columns={"air_time": "airtime"})
        >>> with warnings.catch_warnings(action="ignore"):
        ...     print(fdiv.compare(x, y).schema_change)
        The columns differ: ‘air_time’ seems renamed to ‘airtime’.
    """

    lost: Sequence[str] = ()
    extra: Sequence[str] = ()
    renamed: Mapping[str, str] = field(default_factory=dict)
    retyped: Mapping[str, tuple[str, str]] = field(default_factory=dict)
    shared: Mapping[str, str] = field(default_factory=dict, repr=False)
    tables: tuple[str, str] = field(default=("x", "y"), repr=False)  # for sentences

    def __bool__(self) -> bool:
        return bool(self.lost or self.extra or self.renamed or self.retyped)

    def __str__(self) -> str:
        if not self:
            return "The columns are the same."
        x, y = self.tables
        clauses = [
            [f"{named(old)} seems renamed to {named(new)}" for old, new in self.renamed.items()],
            [f"{named(name)} {self._holds(name)}" for name in self.retyped],
        ]
        parts = [first_few(each, _LISTED) for each in clauses if each]
        for table, own in ((x, self.lost), (y, self.extra)):
            if own:
                parts.append(f"only {table} has {first_few([*map(named, own)], _LISTED)}")
        return f"The columns differ: {'; '.join(parts)}."

    @property
    def left_out(self) -> dict[str, str]:
        """The reason for each column, of either table, that cannot be compared."""
        x, y = self.tables
        return {
            **{old: f"seems to be {new!r} in {y}" for old, new in self.renamed.items()},
            **{new: f"seems to be {old!r} in {x}" for old, new in self.renamed.items()},
            **{name: self._holds(name) for name in self.retyped if name not in self.shared},
            **dict.fromkeys(self.lost, f"is only in {x}"),
            **dict.fromkeys(self.extra, f"is only in {y}"),
        }

    def to_dict(self) -> dict[str, Any]:
        """The changes and `left_out` as plain values, with the printed sentence as `summary`."""
        return {
            "changed": bool(self),
            "lost": list(self.lost),
            "extra": list(self.extra),
            "renamed": dict(self.renamed),
            "retyped": {name: list(kinds) for name, kinds in self.retyped.items()},
            "left_out": self.left_out,
            "summary": str(self),
        }

    @property
    def notices(self) -> list[Notice]:
        if not self.left_out:
            return []
        causes = [f"{name!r} {why}" for name, why in self.left_out.items() if name not in self.renamed.values()]
        remedy = f"or leave them out with {option('ignore')}" if can_pass("ignore") else "or drop them"
        sentence = (
            f"Only the columns that match were compared: {first_few(causes, _LISTED)}. "
            f"Give the others one name and one type in both samples, {remedy}."
        )
        return [Notice("schema-changed", sentence)]

    def with_stored_types(self, x: Kinds, y: Kinds) -> "SchemaChange":
        """Numbers that came to be stored as text are read and compared as before, but they have another type."""
        stored = {name: (x.get(name), y.get(own)) for name, own in self.shared.items()}
        changed = {name: (str(old), str(new)) for name, (old, new) in stored.items() if _differ(old, new)}
        return replace(self, retyped={**changed, **self.retyped})

    def _holds(self, name: str) -> str:
        before, after = (NOUNS.get(kind, kind) for kind in self.retyped[name])
        return f"holds {before} in {self.tables[0]}, but {after} in {self.tables[1]}"


def match_columns(x: Kinds, y: Kinds, tables: tuple[str, str] = ("x", "y")) -> SchemaChange:
    """Tables that have little or nothing to compare are refused. `tables` are their names."""
    found = counterparts(x, y)
    taken = set(found.values())
    lost = [name for name in x if name not in found]
    extra = [name for name in y if name not in taken]
    renamed = likely_renames(lost, extra)
    retyped = {name: (str(x[name]), str(y[own])) for name, own in found.items() if _differ(x[name], y[own])}
    change = SchemaChange(
        lost=tuple(name for name in lost if name not in renamed),
        extra=tuple(name for name in extra if name not in renamed.values()),
        renamed=renamed,
        retyped=retyped,
        shared={name: own for name, own in found.items() if name not in retyped},
        tables=tables,
    )
    if len(found) < _FEWEST_SHARED * min(len(x), len(y)):
        raise no_column(tables[1], lost, tables[0], extra)
    if not change.shared:
        raise InputError(f"{change} That leaves none to compare. Give them one name and one type in both samples.")
    return change


def counterparts(names: Collection[str], others: Collection[str]) -> dict[str, str]:
    """Each name's own among the others, if it has one: the very same, or else in another letter case."""
    exact = set(names) & set(others)
    folded = {normalize_name(other): other for other in others if other not in exact}
    found = {name: name if name in exact else folded.pop(normalize_name(name), None) for name in names}
    return {name: other for name, other in found.items() if other is not None}


def likely_renames(lost: Sequence[str], extra: Iterable[str]) -> dict[str, str]:
    """Names that differ only in their punctuation are paired first."""
    free = {_letters(name): name for name in extra}
    found = {name: free.pop(_letters(name)) for name in lost if _letters(name) in free}
    for name in lost[:_MOST_RENAMES]:
        if name not in found and (close := get_close_matches(_letters(name), free, n=1, cutoff=_LIKE_NAMES)):
            found[name] = free.pop(close[0])
    return found


def no_column(lacks: str, names: Sequence[str], has: str, unmatched: Sequence[str]) -> InputError:
    """`unmatched` are the columns that it has instead."""
    sentence = f"{lacks} has no column {listing(names)}, which {has} has. Columns are matched by name."
    for old, new in likely_renames(names, unmatched).items():
        return InputError(f"{sentence} If {new!r} is {old!r}, rename it.")
    return InputError(sentence)


def _differ(first: str | None, second: str | None) -> bool:
    return None not in (first, second) and first != second


def _letters(name: str) -> str:
    return "".join(filter(str.isalnum, normalize_name(name))) or name
