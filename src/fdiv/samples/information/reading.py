"""Reads the arguments as paired rows, apart from the columns that say whose each row is and when it was made."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from fdiv._core.arrays import Floats, Integers, affordable_rows, renumbered
from fdiv._core.notices import InputError, Notice
from fdiv._core.spelling import option
from fdiv.io.opening import open_table
from fdiv.profiles.layout.roles import suspects_of
from fdiv.samples.information.sides import Side
from fdiv.tables.design.design import Role
from fdiv.tables.design.reading import Declared, filled
from fdiv.tables.design.roles import is_name, is_switch, roles_of
from fdiv.tables.design.sampling import halves, held_or_sampled
from fdiv.tables.meaning.column.identifiers import is_identifier, is_whole
from fdiv.tables.meaning.column.names import Hint, hint
from fdiv.tables.meaning.prepared import Prepared
from fdiv.tables.meaning.schema import Schema
from fdiv.tables.pair import Pair
from fdiv.tables.values.table import Table

# A cell of four rows for each fold.
_FEWEST_ROWS = 20
# The given columns are fitted on at most so many rows and cells of a and b, but no fewer rows than the last. The first
# leaves an error of about 0.005 nats.
_MOST_ROWS_GIVEN, _MOST_CELLS_GIVEN, _FEWEST_ROWS_GIVEN = 40_000, 400_000, 5000
# A faulty join or a bootstrap gives a row at most so often. A value that comes more often is a level.
_MOST_COPIES = 8
# A measurement's repeats are copies if they are this share of the rows, and this share of them repeat a whole row.
_NOTABLE, _WITH_THEIR_ROWS = 0.005, 0.95


class Paired(NamedTuple):
    """Rows in time order, if they have one."""

    a: Side
    b: Side
    given: Side | None
    groups: Integers | None
    times: Floats | None
    declared: Declared
    roles: dict[str, Role]  # for "groups" and "time": the column, True for an array or the rows' order, or None
    columns: dict[str, list[int]]  # the places in a of each column that was passed: many for a vector, none if unused
    notices: list[Notice]

    def rows(self, rows: Integers, notice: Notice | None = None) -> "Paired":
        return self._replace(
            a=self.a.rows(rows),
            b=self.b.rows(rows),
            given=None if self.given is None else self.given.rows(rows),
            groups=None if self.groups is None else renumbered(self.groups[rows]),
            times=None if self.times is None else self.times[rows],
            notices=[*self.notices, notice] if notice else self.notices,
        )


def read_paired(
    a: Any, b: Any, given: Any, groups: Any, time: Any, rng: np.random.Generator, threads: int, keeps_ids: bool
) -> Paired:
    """Unless it `keeps_ids`, a column of a that only names the rows is left out."""
    groups, time = (bool(role) if is_switch(role) else role for role in (groups, time))
    declared = Declared(groups, time)
    tables, notices = _held(a, b, given, declared, rng, threads)
    columns: dict[str, list[int]] = {column.stored_name: [] for column in tables["a"].columns}
    if names := _names(given, [tables["a"], tables["b"]]):
        fixed = [column for name in names for column in _holder(tables, name).matching(name)]
        tables = _without(tables, names) | {"given": Table("given", fixed)}
    roles, values = _roles(tables, declared)
    tables = _without(tables, [str(name) for name in roles.values() if is_name(name)])

    # A row number is a fair thing to hold fixed.
    kept = {"a": keeps_ids, "b": False, "given": True}
    prepared = {name: _prepared(tables[name], kept[name]) for name in kept if name in tables}
    notices += [notice for each in prepared.values() for notice in each.notices]
    for place, index in enumerate(prepared["a"].schema.used):
        columns[tables["a"].columns[index].stored_name].append(place)
    sides = {name: Side.of(name, each) for name, each in prepared.items()}
    if "given" in sides:
        _check_repeats(sides["given"])
    labels = renumbered(values["groups"]) if "groups" in values else None
    paired = Paired(
        sides["a"], sides["b"], sides.get("given"), labels, values.get("time"), declared, roles, columns, notices
    )
    if paired.times is not None:
        paired = paired.rows(np.argsort(paired.times, kind="stable"))
    elif labels is None and groups is None:
        paired = _without_copies(paired)
    return paired if paired.given is None else _affordable(paired, rng)


def _affordable(paired: Paired, rng: np.random.Generator) -> Paired:
    count, width = len(paired.a), len(paired.a.fields) + len(paired.b.fields)
    most = affordable_rows(width, most=_MOST_ROWS_GIVEN, cells=_MOST_CELLS_GIVEN, fewest=_FEWEST_ROWS_GIVEN)
    if count <= most:
        return paired
    sentence = f"Used a random {most:,} of the {count:,} rows to allow for the given columns."
    return paired.rows(np.sort(rng.choice(count, most, replace=False)), Notice("subsample", sentence))


def _prepared(table: Table, keeps_ids: bool) -> Prepared:
    if not keeps_ids:
        return Prepared.of([table], "keep")
    schema, samples = Schema.of([table])
    return Prepared.of_samples(schema, [table], samples, "keep")


def _check_repeats(given: Side) -> None:
    for field, values in zip(given.fields, given.values.T, strict=True):
        if field.kind == "text" and is_identifier(field, [values]):
            raise InputError(
                f"Column {field.name!r} of given has a different value in nearly every row, so no two rows are alike "
                "in it. Leave it out."
            )


def _roles(tables: dict[str, Table], declared: Declared) -> tuple[dict[str, Role], dict[str, Floats]]:
    """What says the groups and the time; and their values, where they have any."""
    found = _worked_out(tables, declared)
    roles: dict[str, Role] = {}
    values: dict[str, Floats] = {}
    for role, value in {"groups": declared.groups, "time": declared.time}.items():
        if role in found:
            roles[role], values[role] = found[role]
        elif role in tables:
            values[role] = getattr(roles_of([tables["a"]], **{role: [tables[role]]}), role)[0]
            roles[role] = True
        elif is_name(value):
            values[role] = getattr(roles_of([_holder(tables, str(value))], **{role: value}), role)[0]
            roles[role] = value
        else:
            roles[role] = True if value else None
    return roles, values


def _without_copies(paired: Paired) -> Paired:
    """A measurement that comes again only with its whole row was copied, and would seem to tell all of that row."""
    whole = paired.a.beside(paired.b) if paired.given is None else paired.a.beside(paired.b).beside(paired.given)
    measured = [codes for codes, values in zip(whole.codes, whole.values.T, strict=True) if not is_whole(values)]
    if not measured:
        return paired
    finest = max(measured, key=np.max)
    is_rare = np.bincount(finest)[finest] <= _MOST_COPIES
    repeats = np.count_nonzero(is_rare) - len(np.unique(finest[is_rare]))
    if repeats <= _NOTABLE * len(whole):
        return paired
    is_kept = ~is_rare
    is_kept[np.unique(whole.row_codes, return_index=True)[1]] = True
    copies = np.count_nonzero(~is_kept)
    if copies < _WITH_THEIR_ROWS * repeats or len(whole) - copies < _FEWEST_ROWS:
        return paired
    sentence = (
        f"{copies:,} of the {len(whole):,} rows repeat another to the last digit, and were left out as copies. To "
        f"count each as a draw, pass {option('groups', False)}."
    )
    return paired.rows(np.flatnonzero(is_kept), Notice("repeated-rows", sentence))


def _held(
    a: Any, b: Any, given: Any, declared: Declared, rng: np.random.Generator, threads: int
) -> tuple[dict[str, Table], list[Notice]]:
    """Each argument that has a value for each row, as a table of the same rows."""
    opened = {"a": open_table(a, "a"), "b": open_table(b, "b")}
    if given is not None and not _names(given, [each.head for each in opened.values()]):
        opened["given"] = open_table(given, "given")
    if is_switch(declared.groups) and declared.groups:
        raise InputError(f"{option('groups')} must name a column, or give a value for each row; got True.")
    for role, value in {"groups": declared.groups, "time": declared.time}.items():
        if not (value is None or is_name(value) or is_switch(value)):
            opened[role] = open_table(value, role)
    count = len(opened["a"])
    for name, table in opened.items():
        if len(table) != count:
            raise InputError(f"a has {count:,} rows and {name} has {len(table):,}. They must be paired, row by row.")
    if count < _FEWEST_ROWS:
        raise InputError(f"a and b have {count} rows, but mutual information needs at least {_FEWEST_ROWS}.")
    tables, notices = held_or_sampled(list(opened.values()), rng, threads)
    return dict(zip(opened, tables, strict=True)), notices


def _names(given: Any, tables: Sequence[Table]) -> list[str]:
    """The columns of these tables that `given` names; none if it holds values of its own, or is their path."""
    names = [given] if isinstance(given, str) else given
    if not isinstance(names, list | tuple) or not all(isinstance(name, str) for name in names):
        return []
    if all(any(table.named and table.matching(name) for table in tables) for name in names):
        return list(names) if len(set(names)) == len(names) else []
    is_path = isinstance(given, str) and bool(Path(given).suffix or Path(given).exists())
    return [] if is_path or len(names) >= _FEWEST_ROWS else list(names)


def _holder(tables: dict[str, Table], name: str) -> Table:
    for side in ("a", "b", "given"):
        if side in tables and tables[side].matching(name):
            return tables[side]
    raise InputError(f"Neither a nor b has a column {name!r}. Name one, or give a value for each row.")


def _without(tables: dict[str, Table], names: Sequence[str]) -> dict[str, Table]:
    """Columns are taken out of a and b alone: what is given stays so."""
    return tables | {side: tables[side].select(keys=names) for side in "ab"}


def _worked_out(tables: dict[str, Table], declared: Declared) -> dict[str, tuple[str | int, Floats]]:
    """The groups and the time that `compare` would see in a or in b, each with its column's name.

    The user chose each column, so one is taken for groups only if its name agrees, and never if it is alone.
    """
    groups, time = (None if role is None else False for role in (declared.groups, declared.time))
    asked = Declared(groups, time, may_be_series=False)
    found: dict[str, tuple[str | int, Floats]] = {}
    for table in (tables["a"], tables["b"]):
        if not (None in (groups, time) and table.named and table.shape[1] > 1):
            continue
        pair = Pair.of_tables(halves(table), "keep", asked)
        names = {each.role: name for name, each in suspects_of(pair, asked).items() if not each.is_doubtful}
        if pair.design.groups is not None and hint(pair.design.groups) is not Hint.NONE:
            names["groups"] = pair.design.groups
        if pair.design.time is not None:
            names["time"] = pair.design.time
        for role, name in names.items() if len(names) < table.shape[1] else []:
            values = Schema.of([Table(table.name, [table.column(str(name))])])[1][0].matrix()[:, 0]
            # A row with no id is a group of its own.
            alone = np.where(np.isnan(values), -1.0 - np.arange(len(values)), np.unique(values, return_inverse=True)[1])
            found.setdefault(role, (name, filled(values) if role == "time" else alone))
    return found
