"""From groups, times and weights, declared or found, to the units of a `Design`."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import chdtri

from fdiv._core.arrays import Floats, Integers, renumbered
from fdiv._core.checks import listing
from fdiv._core.notices import InputError, Notice
from fdiv._core.spelling import option
from fdiv.tables import dependence
from fdiv.tables.design.design import FEW_UNITS, Design
from fdiv.tables.design.evidence import FEWEST_ROWS, Evidence, cancels_between_samples
from fdiv.tables.design.series import Series, has_enough_steps, searched_columns
from fdiv.tables.design.timeline import FEWEST_BLOCKS, Timeline
from fdiv.tables.meaning.prepared import Prepared
from fdiv.tables.meaning.sample import Sample

# A table that falls into fewer blocks, and has no time, is likelier sorted or stacked than a series.
_FEWEST_UNTIMED_BLOCKS = 6
# One way to part the rows matters beside another if it raises some column's design effect by this factor.
_MATTERS = 1.5
# Among few periods, chance alone must give that factor this seldom.
_LEVEL = 0.02
# The mean square of the weights that undo a shift of 1.1 standard deviations. Past that, the test rejects too often.
_STEEP = 3.4


class Structure(NamedTuple):
    """What is known of how the rows were made. Each array is a list, with one for each sample."""

    groups: list[Floats] | None = None
    times: list[Floats] | None = None
    row_numbers: list[Floats] | None = None  # which only show how the samples were cut from one table
    weights: list[Floats] | None = None
    are_groups_declared: bool = False
    is_time_declared: bool = False
    may_be_series: bool = True

    def of_rows(self, samples: Sequence[Sample]) -> "Structure":
        """From the tables' rows to those that these samples have kept."""

        def kept(arrays: list[Floats] | None) -> list[Floats] | None:
            return arrays and [sample.kept_of(each) for sample, each in zip(samples, arrays, strict=True)]

        groups, times, row_numbers, weights = map(kept, (self.groups, self.times, self.row_numbers, self.weights))
        return self._replace(groups=groups, times=times, row_numbers=row_numbers, weights=weights)


def with_units(design: Design, pair: Prepared, structure: Structure) -> tuple[Design, list[Notice]]:
    """`design` has the names of the groups and the time, and comes back with the units that they make."""
    design = replace(design, row_weights=_normalised(structure.weights))
    groups = _numbered_groups(structure.groups)
    if groups is not None:
        design = replace(design, row_units=groups)
    design, notices = _in_time(design, pair, structure)
    if design.is_plain:
        return design, notices
    design = replace(design, copies=design.copies if design.row_units is None else None)
    weights = np.split(design.weights(np.arange(sum(design.sizes))), design.sizes[:1])
    return with_design_effect(design, pair), [*notices, *_few_units(pair, design), *_steep(pair, weights)]


def with_design_effect(design: Design, pair: Prepared) -> Design:
    effects = _design_effects(pair, design)
    if design.timeline:
        effects = np.compress(
            [design.timeline.of_samples.get(index, 0) > 0 for index in searched_columns(pair)], effects
        )
    of_weights = np.mean(design.weights(np.arange(sum(design.sizes))) ** 2)
    return replace(design, design_effect=float(effects.max(initial=of_weights)))


def _normalised(weights: Sequence[Floats] | None) -> Floats | None:
    if weights is None:
        return None
    scaled = [each / each.max() for each in weights]
    # Rounded, so that the weights' scale cannot reach even a choice between near ties.
    return np.concatenate([each / each.mean() for each in scaled]).astype(np.float32).clip(min=1e-30).astype(float)


def _numbered_groups(labels: Sequence[Floats] | None) -> Integers | None:
    """In order of appearance, so that their names cannot change the folds."""
    return None if labels is None else renumbered(np.concatenate(labels))


def _in_time(design: Design, pair: Prepared, structure: Structure) -> tuple[Design, list[Notice]]:
    """With blocks of time in place of its rows or groups, where that is declared or the rows call for it."""
    groups, times = design.row_units, structure.times
    if not structure.is_time_declared:
        is_searched = structure.may_be_series and max(design.sizes) >= FEWEST_ROWS and min(design.sizes) >= FEW_UNITS
        if not is_searched or (groups is not None and times is None):
            return design, []
    is_crossed = groups is not None and times is not None and not are_brief(design, times)
    series = _series(pair, structure, None if is_crossed else groups)
    evidence = Evidence.of(pair, series)
    is_obliged = structure.is_time_declared and not is_crossed
    if not is_obliged:
        dependent = np.compress(evidence.is_dependent, evidence.columns).tolist()
        order = times or structure.row_numbers
        if not dependent or (order and cancels_between_samples(pair, order, dependent)):
            return design, []

    timeline = Timeline.of(pair, series, evidence)
    room = timeline.block_count(max([1.0, *timeline.of_samples.values()]))
    if times is None and room < _FEWEST_UNTIMED_BLOCKS and not evidence.is_local.any():
        return design, [_stacked_notice(pair, evidence)]
    units, edges = timeline.blocks(timeline.longest)
    if not is_obliged:
        units = _halved_if_single(units, design.sizes)
    blocked = replace(
        design,
        time=True if design.time is None else design.time,
        row_units=units,
        edges=edges,
        timeline=timeline,
        members=groups,
        are_blocks_inferred=not structure.is_time_declared,
    )
    return _better_of(design, blocked, pair, structure, evidence) if is_crossed else (blocked, [])


def _series(pair: Prepared, structure: Structure, groups: Integers | None) -> list[Series]:
    if structure.times is None:
        (x, y), columns = pair.samples, searched_columns(pair)
        return [Series.of_file(x, columns, y), Series.of_file(y, columns, x)]
    own_groups = [None, None] if groups is None else np.split(groups, [len(pair.samples[0])])
    keeps_ties = (structure.is_time_declared and groups is None) or has_enough_steps(structure.times)
    return [Series.of_times(*each, keeps_ties) for each in zip(structure.times, own_groups, strict=True)]


def _halved_if_single(units: Integers, sizes: tuple[int, int]) -> Integers:
    """A sample of one day cannot show how days vary. It can still be measured, with a notice of few units."""
    halves = [np.arange(size) >= size / 2 for size in sizes]
    sides = zip(np.split(units, sizes[:1]), halves, strict=True)
    return np.unique(
        np.concatenate([2 * own + (half & (np.ptp(own) == 0)) for own, half in sides]), return_inverse=True
    )[1]


def are_brief(design: Design, times: Sequence[Floats]) -> bool:
    """Whether groups follow one another, as days or visits do, rather than run side by side."""
    sides = np.split(design.units_of(np.arange(sum(design.sizes))), design.sizes[:1])
    if np.intersect1d(sides[0], sides[1]).size:
        return False
    for own, time in zip(sides, times, strict=True):
        means = np.bincount(own, time) / np.bincount(own).clip(min=1)
        if np.std(time - means[own]) >= 0.2 * np.std(time):
            return False
    return True


def _better_of(
    grouped: Design, blocked: Design, pair: Prepared, structure: Structure, evidence: Evidence
) -> tuple[Design, list[Notice]]:
    """Groups that run side by side cut across blocks of time, and only one of the two can be the units."""
    # What the samples share of a period cancels, so its effect is measured over periods that are common to both.
    times = np.concatenate(structure.times or [])
    count = sum(blocked.units)
    periods = Design(grouped.sizes, row_units=np.sort(times).searchsorted(times) * count // len(times))
    by_groups, by_time = (_design_effects(pair, each).clip(min=1) for each in (grouped, periods))
    for_time = np.where(evidence.is_dependent, by_time / by_groups, 0)
    for_groups = by_groups / by_time
    if for_time.max() < max(_MATTERS, chdtri(count, _LEVEL) / count):
        return grouped, []
    takes_time = for_time.max() > for_groups.max() and not structure.are_groups_declared
    if takes_time and for_groups.max() < _MATTERS:
        return blocked, []
    neglected = for_groups if takes_time else for_time
    name = pair.schema.fields[evidence.columns[int(neglected.argmax())]].name
    sentence = (
        f"Rows are alike within groups and at one time, but only the {'time' if takes_time else 'groups'} could be "
        f"allowed for, so a difference in column {name!r} may be chance. Leave that column out to judge the others."
    )
    return blocked if takes_time else grouped, [Notice("dependent-rows", sentence)]


def _stacked_notice(pair: Prepared, evidence: Evidence) -> Notice:
    names = listing((pair.schema.fields[i].name for i in np.compress(evidence.is_dependent, evidence.columns)), 3)
    remedy = f"{option('time', True)}, or {option('groups', ...)}"
    sentence = (
        f"The rows come in a few long stretches that differ in column {names}. They were taken to be sorted. If they "
        f"are in time order, or come from a few sources, chance may look like a difference: pass {remedy}."
    )
    return Notice("dependent-rows", sentence)


def _design_effects(pair: Prepared, design: Design) -> Floats:
    """Kish's, for the difference between the samples' means in each searched column."""
    n, m = design.sizes
    every = np.arange(n + m)
    units = design.units_of(every)
    columns = searched_columns(pair)
    effects = np.zeros(len(columns))
    if units.max() + 1 == len(units):
        return effects
    shares = design.weights(every) * np.repeat([1 / n, -1 / m], [n, m])
    for place, index in enumerate(columns):
        pooled = np.concatenate([sample.columns[index] for sample in pair.samples])
        for score in dependence.rank_scores(pair.schema.fields[index], pooled).values():
            x, y = score[:n], score[n:]
            centred = np.concatenate([x - np.average(x, weights=shares[:n]), y - np.average(y, weights=shares[n:])])
            if_independent = x.var() / n + y.var() / m
            variance = np.sum(np.bincount(units, shares * centred) ** 2)
            effects[place] = max(effects[place], variance / max(if_independent, 1e-12))
    return effects


def _few_units(pair: Prepared, design: Design) -> list[Notice]:
    for sample, count in zip(pair.samples, design.units, strict=True):
        if count < 2:
            raise InputError(
                f"All the rows of {sample.name} have one value of {option('time' if design.timeline else 'groups')}, "
                "so nothing shows how much they vary by chance. It needs at least 2, and 5 or more to find a "
                "difference."
            )
    fewest = int(np.argmin(design.effective_units))
    slow = []
    if timeline := design.timeline:
        memories = {index: timeline.memory([index]).steps for index in timeline.of_samples}
        too_long = (i for i, steps in memories.items() if steps and timeline.block_count(steps) < 0.75 * FEWEST_BLOCKS)
        slow = [pair.schema.fields[index].name for index in too_long]
    if not slow and design.effective_units[fewest] >= FEW_UNITS - 0.5:
        return []
    if design.timeline:
        noun, remedy = "blocks of time", "a longer stretch of time"
    else:
        noun, remedy = ("rows", "less uneven weights") if design.row_units is None else ("groups", "more groups")
    number = f"under {FEWEST_BLOCKS}" if slow else f"only {design.effective_units[fewest]:.0f}"
    where = f" in {listing(slow, 3)}, where rows stay alike for long" if slow else ""
    sentence = (
        f"{pair.samples[fewest].name} has in effect {number} independent {noun}, so only a gross difference can be "
        f"told from chance{where}. The value may be far too low; use {remedy}."
    )
    return [Notice("few-groups", sentence)]


def _steep(pair: Prepared, weights: Sequence[Floats]) -> list[Notice]:
    """Weights that follow a column this steeply are largest where there are no rows to carry them."""
    for sample, own in zip(pair.samples, weights, strict=True):
        if np.mean(own**2) < _STEEP:
            continue
        logs = (np.log(own) - np.log(own).mean()) / np.log(own).std()
        found = (dependence.rank_scores(pair.schema.fields[i], sample.columns[i]) for i in searched_columns(pair))
        if sum(max(0.0, np.mean(z * logs) ** 2 - 4 / len(z)) for scores in found for z in scores.values()) > 0.3:
            sentence = (
                f"The weights of {sample.name} follow its columns, and leave in effect "
                f"{len(own) / np.mean(own**2):,.0f} of its {len(own):,} rows. A difference may only mean that it has "
                "no rows where they would be largest. Compare only the range that both samples cover."
            )
            return [Notice("steep-weights", sentence)]
    return []
