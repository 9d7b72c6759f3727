"""The one notion of a unit: which rows of two samples are independent of which, and how much each counts."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from fdiv._core.arrays import Booleans, Floats, Integers, systematic_sample
from fdiv._core.spelling import option
from fdiv._core.text import first_few, named
from fdiv.tables.bookkeeping.draft import Doubt
from fdiv.tables.design.timeline import Memory, Timeline

# Each model learns from four fifths of the rows, which loses little, and there are only five to fit.
FOLDS = 5
# With fewer units a side, even samples that never meet cannot reach a p-value of 0.01.
FEW_UNITS = 5
Role = str | int | bool | None
KeyName = str | int | bool | tuple[str | int, ...]


@dataclass(frozen=True, eq=False, repr=False)
class Design:
    """How the rows of a comparison were read. Printed, it is one line that also says how to overrule it.

    A unit is a group, a block of time or a row, and units are independent.

    Attributes:
        groups: The column whose rows belong together, True if the groups were given as arrays, or None.
        time: The column that says when each row was made, True for the order of the rows or for arrays, or None.
        given: The columns whose mix is allowed for.
        key: The column that pairs the rows of x with their own in y, a tuple of several, True for their order, or None.
        set_aside: The reason for each column whose values are not compared.
        units: How many independent units x has, and y.

    Examples:
        >>> import pandas as pd, fdiv
        >>> x = pd.DataFrame({"user": [*range(30)] * 2, "spent": [3.5, 7.5, 9.5] * 20})
        >>> design = fdiv.compare(x, x.assign(user=x.user + 30)).design
        >>> design.groups, design.units, design.set_aside
        ('user', (30, 30), {'user': 'names the groups'})
    """

    sizes: tuple[int, int]
    groups: Role = None
    time: Role = None
    key: KeyName | None = None
    set_aside: Mapping[str | int, str] = field(default_factory=dict)
    given: Sequence[str | int] = ()
    offsets: Sequence[str | int] = ()  # the dates that are counted from the time
    is_declared: bool = False  # the user gave groups, a time or weights
    are_blocks_inferred: bool = False
    overrulable: Sequence[str] = ()  # what was worked out, of "groups", "time", "key" and "keep"
    doubts: Sequence[Doubt] = ()
    # Each column's share of rows with no value, in x and in y, before any row is dropped or weighted.
    missing: Mapping[str | int, tuple[float, float]] = field(default_factory=dict)
    # These are for the rows of x, then of y.
    row_units: Integers | None = None  # None if each row is one
    row_weights: Floats | None = None  # with a mean of 1 in each sample
    copies: Integers | None = None  # rows that are equal share a number, and so a fold
    edges: Booleans | None = None  # the rows near the ends of blocks, which are numbered in time order
    timeline: Timeline | None = None
    members: Integers | None = None  # the groups, where blocks have taken their place
    design_effect: float = 1.0  # the factor by which all this raises the variance of a mean, in the worst column

    @property
    def units(self) -> tuple[int, int]:
        if self.row_units is None:
            return self.sizes
        in_x, in_y = np.count_nonzero(self.totals, axis=1).tolist()
        return in_x, in_y

    def to_dict(self) -> dict[str, Any]:
        """The attributes as plain values, with the printed line as `summary`."""
        groups, time = (role if role is None or role is True else str(role) for role in (self.groups, self.time))
        set_aside = {str(name): reason for name, reason in self.set_aside.items()}
        unlisted = [*self.set_aside, *self.given]
        return {
            "groups": groups,
            "time": time,
            "given": [*map(str, self.given)],
            "key": None if self.key is None else plain_key(self.key),
            "set_aside": set_aside,
            "missing": {str(name): [*self.missing[name]] for name in unlisted if name in self.missing},
            "units": [*self.units],
            "summary": str(self),
        }

    def __str__(self) -> str:
        parts = [f"Rows were read {self._units_in_words()}"]
        if self.given:
            parts.append(f"compared for the same mix of {first_few([*map(named, self.given)], 4)}")
        if self.key is not None:
            parts.append(f"paired by {key_in_words(self.key)}")
        if self.offsets:
            parts.append(f"{first_few([*map(named, self.offsets)], 3)} counted from the time")
        if self.set_aside:
            parts.append(f"set aside {first_few([*map(named, self.set_aside)], 4)}")
        overruling = {"groups": False, "time": False, "key": False, "keep": ...}
        inferred = {*self.overrulable, *(["time"] if self.are_blocks_inferred else [])}
        ways = dict.fromkeys(option(each, value) for each, value in overruling.items() if each in inferred)
        return "; ".join(parts) + (f". Overrule with {' or '.join(ways)}." if ways else ".")

    def __repr__(self) -> str:
        return f"Design({self})"

    @property
    def is_plain(self) -> bool:
        """Whether rows are independent, and count alike."""
        return self.row_units is None and self.row_weights is None

    @property
    def is_weighted(self) -> bool:
        return self.row_weights is not None and bool(np.ptp(self.row_weights))

    @property
    def has_paired_blocks(self) -> bool:
        return self.edges is not None and bool(self.totals.all())

    @cached_property
    def is_x(self) -> Booleans:
        return np.repeat([True, False], self.sizes)

    @cached_property
    def totals(self) -> Floats:
        """Each unit's weight in x, above that in y."""
        every = np.arange(sum(self.sizes))
        units = self.units_of(every)
        return np.array([np.bincount(units, self.weights(every) * side) for side in (self.is_x, ~self.is_x)])

    @property
    def effective_units(self) -> Floats:
        """In each sample, by Kish's formula."""
        if self.is_plain:
            return np.array(self.sizes, float)
        return self.totals.sum(axis=1) ** 2 / (self.totals**2).sum(axis=1)

    @property
    def effective_rows(self) -> Floats:
        """How many independent rows each sample is worth. A few units cannot show how alike their own rows are."""
        if min(self.units) < FEW_UNITS:
            return self.effective_units
        return np.maximum(self.effective_units, np.array(self.sizes) / self.design_effect)

    @property
    def inseparable(self) -> Integers | None:
        """A number that rows share if no fold may part them; None if any may be parted."""
        return self.copies if self.row_units is None else self.row_units

    def units_of(self, rows: Integers) -> Integers:
        """Rows that must not be parted share a number, counted from 0."""
        return np.unique(rows if self.inseparable is None else self.inseparable[rows], return_inverse=True)[1]

    def weights(self, rows: Integers) -> Floats:
        return np.ones(len(rows)) if self.row_weights is None else self.row_weights[rows]

    def is_inner(self, rows: Integers) -> Booleans:
        """False for the rows that lie next to another block's, and would give its labels away."""
        return np.ones(len(rows), bool) if self.edges is None else ~self.edges[rows]

    def folds(self, rng: np.random.Generator) -> Integers:
        """For all the rows: equal parts of each sample that never part a unit. Under five units make fewer folds."""
        if self.is_plain:
            return deal_folds(self.is_x, self.copies, rng)
        kinds = (self.totals > 0).T @ [1, 2]
        folds = np.empty(len(kinds), np.int8)
        if self.edges is None:
            # The largest units of each kind go round first, which evens out the folds.
            order = rng.permutation(len(kinds))
            folds[order[np.lexsort([-self.totals.sum(axis=0)[order], kinds[order]])]] = np.arange(len(kinds)) % FOLDS
        else:
            # Stretches of time touch in few places.
            for kind in np.unique(kinds):
                count = np.count_nonzero(kinds == kind)
                folds[kinds == kind] = np.arange(count) * FOLDS // count
        return np.unique(folds, return_inverse=True)[1].astype(np.int8)[self.units_of(np.arange(sum(self.sizes)))]

    def resampled(self, rows: Integers, rng: np.random.Generator) -> Integers:
        """Positions among these rows, as many of each sample, each about as often as its weight."""
        if not self.is_weighted:
            return np.arange(len(rows))
        weights = self.weights(rows)
        sides = (np.flatnonzero(self.is_x[rows]), np.flatnonzero(~self.is_x[rows]))
        taken = [side[systematic_sample(weights[side], rng.random())] for side in sides]
        return rng.permutation(np.concatenate(taken))

    def for_columns(self, columns: Collection[int]) -> "Design":
        """The design for a statistic of these columns of the schema alone, whose memory may be shorter."""
        if self.timeline is None or not all(index in self.timeline.of_samples for index in columns):
            return self
        memory = self.timeline.memory(columns)
        if memory.steps:
            # Rounded up to a half-octave, so that columns share a few designs.
            memory = memory._replace(steps=2 ** (np.ceil(2 * np.log2(memory.steps)) / 2))
        if memory.steps >= self.timeline.longest.steps:
            return self
        if memory not in self._finer:
            units, edges = self.timeline.blocks(memory) if memory.steps else (self.members, None)
            self._finer[memory] = replace(self, row_units=units, edges=edges, timeline=None)
        return self._finer[memory]

    @cached_property
    def _finer(self) -> dict[Memory, "Design"]:
        return {}

    def _units_in_words(self) -> str:
        if self.row_units is None:
            return "as independent"
        counts = "{:,} and {:,}".format(*self.units)
        if self.timeline is None:
            return f"in {counts} groups{self._groups_in_words()}"
        counts = f"{self.units[0]:,} matched pairs of" if self.has_paired_blocks else counts
        return f"in {counts} blocks of {self._time_in_words()}"

    def _groups_in_words(self) -> str:
        return "" if self.groups is True else f" by {named(self.groups)}"

    def _time_in_words(self) -> str:
        return "neighbouring rows" if self.time is True else f"time by {named(self.time)}"


def key_in_words(key: KeyName) -> str:
    return "their order" if key is True else " and ".join(map(named, key if isinstance(key, tuple) else [key]))


def plain_key(key: KeyName) -> str | bool | list[str]:
    return key if key is True else [*map(str, key)] if isinstance(key, tuple) else str(key)


def deal_folds(is_x: Booleans, units: Integers | None, rng: np.random.Generator) -> Integers:
    """Folds with equal parts of each sample's units, which are numbered from 0."""
    of_units = is_x if units is None else is_x[np.unique(units, return_index=True)[1]]
    order = rng.permutation(len(of_units))
    folds = np.empty(len(of_units), np.int8)
    folds[np.concatenate([order[~of_units[order]], order[of_units[order]]])] = np.arange(len(order)) % FOLDS
    return folds if units is None else folds[units]
