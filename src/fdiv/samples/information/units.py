"""Which of the paired rows are independent of which.

Rows that are alike in one side alone do no harm: if the other's are independent, any pairing is as likely as another.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fdiv._core.arrays import Booleans, Integers
from fdiv._core.notices import InputError, Notice
from fdiv._core.spelling import option
from fdiv._core.text import named
from fdiv.samples.information.reading import Paired
from fdiv.samples.information.sides import Side, crossed
from fdiv.tables.dependence import RankScores, run_starts
from fdiv.tables.design.design import FOLDS, Design
from fdiv.tables.design.evidence import is_series
from fdiv.tables.design.series import numbered
from fdiv.tables.meaning.prepared import Prepared
from fdiv.tables.meaning.schema import Schema

# A false partner comes from another unit of the same fold, so every fold needs two; and there must be two folds.
_ENOUGH_UNITS, _FEWEST_UNITS = 2 * FOLDS, 4
# As in `Timeline`, no model learns from more than this share of a block at either end.
_WIDEST_EDGE = 1 / 8
_STACKED = Notice(
    "dependent-rows",
    "The rows come in a few long stretches that differ in both a and b. They were taken to be sorted. If they are in "
    "time order, or come from a few sources, chance may look like information: pass time=True, or groups=.",
)


@dataclass(frozen=True, eq=False)
class Units:
    """Groups, blocks of time or single rows."""

    design: Design  # of the paired rows, which are its x; it has no y
    is_series: bool = False  # each row is a step of time
    notices: tuple[Notice, ...] = ()

    @classmethod
    def of_rows(cls, count: int) -> "Units":
        return cls(Design((count, 0)))

    @cached_property
    def labels(self) -> Integers:
        return self.design.units_of(np.arange(self.design.sizes[0]))

    @property
    def count(self) -> int:
        return self.design.units[0]

    @property
    def effective_rows(self) -> float:
        return self.design.sizes[0] / self.design.design_effect

    def folds(self, rng: np.random.Generator) -> Integers:
        """Blocks take turns, so that a model of a trend has rows on both sides of most."""
        return self.design.folds(rng) if self.design.edges is None else self.labels % FOLDS


def grouped(paired: Paired) -> Units:
    """By the groups alone, unless they are among what is held fixed."""
    count, groups = len(paired.a), paired.groups
    if groups is None or groups.max() + 1 == count:
        return Units.of_rows(count)
    if paired.given is not None and crossed(levels := paired.given.levels, groups).max() == levels.max():
        return Units.of_rows(count)
    return _units(Design((count, 0), groups=paired.roles["groups"], row_units=groups), paired.a, paired.b)


def in_time(paired: Paired, a: Side, b: Side, groups: Units) -> Units:
    """Blocks of time in place of the `groups`, if these columns of a and of b both stay alike for a while."""
    if paired.declared.time is False:
        return groups
    if paired.roles["time"] is None:
        if not (groups.design.is_plain and _is_series(b) and _is_series(a)):
            return groups
        # A few long stretches may only have been sorted. But if either side is plainly a series, the order is time.
        if not any(side.halves(time=None).design.timeline for side in (a, b)):
            return replace(groups, notices=(_STACKED,))
    labels = None if groups.design.is_plain else groups.labels
    timelines = [side.halves(labels, True if paired.times is None else paired.times).design.timeline for side in (a, b)]
    if not all(each and any(each.of_samples.values()) for each in timelines):
        return groups

    count = len(a)
    steps = np.arange(count) if paired.times is None else numbered(paired.times)
    if not groups.design.is_plain:
        # A group stays whole, at the time of its first row.
        steps = steps[np.unique(groups.labels, return_index=True)[1]][groups.labels]
    # The product of two series forgets at least as soon as either does.
    room = max(2 * each.block_count(max(each.of_samples.values())) for each in timelines if each)
    before = np.sort(steps).searchsorted(steps)
    blocks = np.unique(before * max(_ENOUGH_UNITS, round(room)) // count, return_inverse=True)[1]
    is_stepwise = len(np.unique(steps)) == count
    edges = _edges(blocks) if is_stepwise else np.zeros(count, bool)
    design = Design((count, 0), groups.design.groups, paired.roles["time"] or True, row_units=blocks, edges=edges)
    return replace(_units(design, a, b, room), is_series=is_stepwise)


def in_words(units: Units, paired: Paired) -> str | None:
    """How the rows were read, if not plainly."""
    design = units.design
    aside = [named(name) for name in paired.roles.values() if name is not None and name is not True]
    if design.is_plain and not aside:
        return None
    if design.is_plain:
        how = "as independent"
    elif design.time is None:
        how = f"in {units.count:,} groups"
    else:
        how = f"in {units.count:,} blocks of {'neighbouring rows' if design.time is True else 'time'}"
    roles = paired.roles | ({} if design.time is None else {"time": design.time})
    worked_out = [role for role, name in roles.items() if name is not None and getattr(paired.declared, role) is None]
    ways = [option(role, False) for role in worked_out]
    sentence = f"Rows were read {how}" + (f", by {' and '.join(aside)}." if aside else ".")
    return f"{sentence} Overrule with {' or '.join(ways)}." if ways else sentence


def _units(design: Design, a: Side, b: Side, room: float = np.inf) -> Units:
    """With the design effect of a product of the sides' scores. `room` is for so many blocks of full length."""
    units = Units(design)
    noun = "groups" if design.time is None else "blocks of time"
    if units.count < _FEWEST_UNITS:
        raise InputError(
            f"The rows fall into {units.count} {noun}, but mutual information needs at least {_FEWEST_UNITS}. To "
            f"measure it within each, pass them as {option('given')}."
        )
    sizes = np.bincount(units.labels)
    size = sizes @ sizes / sizes.sum()
    correlations = [(_design_effect(side, units.labels) - 1) / (size - 1) for side in (a, b)]
    effect = 1 + (size - 1) * float(np.prod(np.clip(correlations, 0, 1)))
    notices = []
    if min(room, sizes.sum() / size) < FOLDS:
        sentence = (
            f"The rows hold in effect under {FOLDS} independent {noun}, so only a strong dependence can be told from "
            "chance, and the value is rough. Use more of them."
        )
        notices.append(Notice("few-groups", sentence))
    return Units(replace(design, design_effect=effect), notices=tuple(notices))


def _design_effect(side: Side, units: Integers) -> float:
    """Kish's, in the worst column."""
    scores = RankScores.of(side.fields, side.values).values
    return max((np.sum(np.bincount(units, each) ** 2) / len(each) for each in scores), default=1.0)


def _edges(blocks: Integers) -> Booleans:
    sizes = np.bincount(blocks)[blocks]
    places = np.arange(len(blocks)) - run_starts(blocks)[blocks]
    return np.minimum(places, sizes - 1 - places) < np.floor(_WIDEST_EDGE * sizes)


def _is_series(side: Side) -> bool:
    schema, samples = Schema.of([side.table])
    return is_series(Prepared(schema, samples, []))
