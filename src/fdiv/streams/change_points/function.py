"""`fdiv.change_points`: from a table to its bins in time order, and from the search's cuts back to rows."""

import math
from collections.abc import Sequence
from itertools import compress
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np

from fdiv._core.arrays import Floats, Integers, Seed
from fdiv._core.checks import generator, listing, salted
from fdiv._core.notices import InputError, Notice
from fdiv._core.spelling import option
from fdiv._core.text import count
from fdiv._runtime.threads import reported, single_threaded_blas
from fdiv.io.opening import open_table
from fdiv.streams.change_points.baseline import Habits, baseline
from fdiv.streams.change_points.cells import Course
from fdiv.streams.change_points.coding import Coded, coded, jumps
from fdiv.streams.change_points.ordering import Ordered, Units
from fdiv.streams.change_points.result import AllowedFor, ChangePoints
from fdiv.streams.change_points.search import Search
from fdiv.tables.dependence import run_starts
from fdiv.tables.design.reading import Declared, kept_names
from fdiv.tables.design.roles import is_name, is_switch
from fdiv.tables.values.table import Table

if TYPE_CHECKING:
    from fdiv.tables.sources.source import Source

# Fewer rows can be put in too few orders for any of them to be rare.
_FEWEST_ROWS = 10
# With fewer units, only a gross change near the middle can be found.
_FEW_UNITS = 16
# A test takes up to 300 shuffles over the rate, so a smaller one would take hours.
_LEAST_RATE = 1e-4


def change_points(
    table: Any,
    *,
    time: Any = None,
    false_alarm_rate: float = 0.05,
    groups: Any = None,
    keep: Any = (),
    rng: Seed = None,
) -> ChangePoints:
    """Find when the distribution of a table's rows changed: in level, spread, shape, mix or dependence.

    Ids and timestamps are set aside. Memory, groups, a steady trend and seasons are allowed for, and are no change.

    Args:
        table: One row for each observation: a data frame, lazy or not, an array, a list or the path of a file.
        time: The column that says when each row was made, or a value for each row. Rows are put in its order, and
            those of one time are never parted. None works it out, and True or False takes the rows as they come.
        false_alarm_rate: The chance of finding any point in a table that never changed.
        groups: The column whose rows belong together, or a value for each row. None works it out; False says that
            there is none.
        keep: A column, or several, to search as they are, though they look like times, counters or ids.
        rng: Seeds the shuffles. Without one they are the same on every call.

    Examples:
        >>> import numpy as np, fdiv
        >>> rows = np.random.default_rng(0).normal(size=(600, 3))
        >>> rows[200:400, 1] += 6
        >>> fdiv.change_points(rows).positions
        [200, 400]
    """
    if not (isinstance(false_alarm_rate, Real) and _LEAST_RATE <= float(false_alarm_rate) < 1):
        wanted = f"at least {_LEAST_RATE} and below 1"
        raise InputError(f"{option('false_alarm_rate')} must be {wanted}; got {false_alarm_rate!r}.")
    own_rng = salted(generator(rng))
    time = _or_index(time, table)
    opened = open_table(table, "table")
    table, sampling = (opened, []) if isinstance(opened, Table) else _sampled(opened, [time, groups], own_rng)
    if len(table) < _FEWEST_ROWS:
        raise InputError(f"{table.name} has {count(len(table), 'row')}. A change needs {_FEWEST_ROWS} or more to show.")
    ordered = Ordered.of(table, Declared(groups, time, keep=kept_names(keep)))
    if ordered.times[0] == ordered.times[-1]:
        raise InputError(
            f"All the rows of {table.name} have one time, so none comes after another. "
            f"If they are in order, pass {option('time', True)}."
        )

    units = ordered.units(own_rng)
    with single_threaded_blas():
        points, allowed_for = _search(ordered, units, false_alarm_rate, own_rng)

    cuts = _between_times(ordered.times, units.starts[list(points)])
    by_cut = dict(zip(cuts, points.values(), strict=True))
    notices = [*sampling, *ordered.notices, *_notices(units, allowed_for)]
    seed = int(own_rng.integers(2**63))
    return ChangePoints(ordered, len(opened), by_cut, float(false_alarm_rate), units.kind, allowed_for, notices, seed)


def _search(
    ordered: Ordered, units: Units, false_alarm_rate: float, rng: np.random.Generator
) -> tuple[dict[int, float], AllowedFor]:
    fields = ordered.typed.fields

    def prepared(place: int, cuts: Sequence[int] = ()) -> tuple[Coded, Habits]:
        values = ordered.typed.column(place)[units.rows]
        rest, habits = (values, Habits()) if fields[place].kind == "text" else baseline(values, units.starts, cuts)
        return coded(fields[place], rest), habits

    def search(columns: Sequence[tuple[Coded, Habits]]) -> dict[int, float]:
        has_trend = any(habits.trend for _, habits in columns)
        codes = [column for column, _ in columns]
        course = Course(codes, units.starts, units.may_cut, has_trend, units.starts.searchsorted(jumps(codes)))
        return Search(course, false_alarm_rate, rng).points()

    first = [prepared(place) for place in reported(range(len(fields)), len(fields), "Sorting columns")]
    points = search(first)
    # Steps that all go one way look like a trend, until they are found.
    second = [prepared(i, [*points]) if points and each[1].trend else each for i, each in enumerate(first)]
    if [habits for _, habits in first] != [habits for _, habits in second]:
        points = search(second)
    by_habit = zip(Habits._fields, zip(*(habits for _, habits in second), strict=True), strict=True)
    return points, {habit: [field.name for field in compress(fields, has)] for habit, has in by_habit}


def _sampled(source: "Source", roles: Sequence[Any], rng: np.random.Generator) -> tuple[Table, list[Notice]]:
    """As many random rows as can be held, in their order."""
    from fdiv.tables.sources import source as sources

    if not all(each is None or is_name(each) or is_switch(each) for each in roles):
        raise InputError(f"{source.name} is too large to hold, so its time and its groups must be named columns.")
    rows = min(len(source), max(sources.MOST_ROWS_ALWAYS_HELD, sources.MOST_HELD_CELLS // source.shape[1]))
    sentence = (
        f"{source.name} is too large to hold, so {rows:,} of its {len(source):,} rows were drawn at random. A point is "
        f"placed to within about {math.ceil(len(source) / rows):,} rows at best, and a change in few rows may be "
        "missed. For the exact row, pass the rows around it."
    )
    table = source.take(np.sort(rng.choice(len(source), rows, replace=False)))
    return table, [Notice("subsample", sentence)]


def _or_index(time: Any, table: Any) -> Any:
    """pandas keeps a series' times in its index."""
    index: Any = getattr(table, "index", None)
    if not hasattr(index, "dtype"):
        return time
    if is_name(time) and time == index.name and time not in getattr(table, "columns", ()):
        return index.to_series()
    return index.to_series() if time is None and index.dtype.kind == "M" and not index.hasnans else time


def _between_times(times: Floats, cuts: Integers) -> list[int]:
    """The nearest first rows of a time. Cuts between groups that overlap need not be such."""
    firsts = run_starts(times)[1:]
    return [int(firsts[np.abs(firsts - cut).argmin()]) for cut in cuts]


def _notices(units: Units, allowed_for: AllowedFor) -> list[Notice]:
    found = []
    if drifting := list(dict.fromkeys([*allowed_for["trend"], *allowed_for["wandering"]])):
        sentence = (
            f"Column {listing(drifting)} drifts or wanders, which is a change at no one point, and is not listed as "
            "one. To measure it, compare the first rows with the last."
        )
        found.append(Notice("gradual-change", sentence))
    if len(units.starts) - 1 < _FEW_UNITS:
        sentence = (
            f"The table has in effect only {count(len(units.starts) - 1, 'independent ' + units.kind)}, so only a "
            "gross change can be told from chance. Use a longer stretch of time, or compare two parts that you choose."
        )
        found.append(Notice("few-groups", sentence))
    return found
