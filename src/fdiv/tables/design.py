"""Which rows of two samples are independent of which, and how much each counts."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fdiv._core.arrays import Booleans, Floats, Integers
from fdiv._core.notices import InputError, Notice
from fdiv.tables import dependence
from fdiv.tables.prepared import Prepared
from fdiv.tables.roles import Roles, spelt

# Blocks of so many correlation times hide about 12% of a variance, and a gap of half of one between them leaves 4%.
_BLOCK_TIMES, _FEWEST_BLOCKS = 4, 4
# With fewer units a side, even samples that never meet cannot reach a p-value of 0.01.
_FEW_UNITS = 5
_MOST_COLUMNS = 100
# The mean square of the weights that undo a shift of 1.1 standard deviations. Past that, the test rejects too often.
_STEEP = 3.4


@dataclass(frozen=True)
class Design:
    """For the rows of x, then of y. A unit is a group, a block of time or a row, and units are independent."""

    is_x: Booleans
    units: Integers
    weights: Floats  # with a mean of 1 in each sample
    edges: Booleans | None  # the rows near the ends of blocks, which are numbered in time order
    inflation: float  # the factor by which all this raises the variance of a mean, in the worst column

    @cached_property
    def totals(self) -> Floats:
        """Each unit's weight in x, above that in y."""
        return np.array([np.bincount(self.units, self.weights * side) for side in (self.is_x, ~self.is_x)])

    @property
    def effective_units(self) -> Floats:
        """In each sample, by Kish's formula."""
        return self.totals.sum(axis=1) ** 2 / (self.totals**2).sum(axis=1)

    def resampled(self, rows: Integers, rng: np.random.Generator) -> Integers:
        """Positions among these rows, as many of each sample, each about as often as its weight."""
        if np.ptp(weights := self.weights[rows]) == 0:
            return np.arange(len(rows))
        taken = []
        for side in (np.flatnonzero(self.is_x[rows]), np.flatnonzero(~self.is_x[rows])):
            ends = np.cumsum(weights[side])
            taken.append(side[ends.searchsorted((np.arange(len(side)) + rng.random()) * ends[-1:] / len(side))])
        return rng.permutation(np.concatenate(taken))


def design_of(pair: Prepared, roles: Roles, copies: Integers | None) -> tuple[Design, list[Notice]]:
    """`roles` are those of the samples' rows."""
    is_x, notices, edges = np.repeat([True, False], [len(sample) for sample in pair.samples]), [], None
    scaled = [each / each.max() for each in roles.weights or [np.ones(len(sample)) for sample in pair.samples]]
    # Rounded, so that the weights' scale cannot reach even a choice between near ties.
    weights = np.concatenate([each / each.mean() for each in scaled]).astype(np.float32).clip(min=1e-30).astype(float)
    units, noun = np.arange(len(is_x)) if copies is None else copies, "rows"
    if roles.groups:
        _, first, labels = np.unique(np.concatenate(roles.groups), return_index=True, return_inverse=True)
        units, noun = np.argsort(np.argsort(first))[labels], "groups"
    long_memory = False
    if roles.time and (not roles.groups or _are_brief(units, is_x, roles.time)):
        groups = np.split(units, [is_x.sum()]) if roles.groups else None
        (units, edges, long_memory), noun = _blocks(pair, roles.time, groups), "blocks of time"
    elif roles.time:
        notices += _crossed(pair, roles.time, np.split(units, [is_x.sum()]))
    design = Design(is_x, units, weights, edges, _inflation(pair, units, weights))

    for sample, count in zip(pair.samples, np.count_nonzero(design.totals, axis=1), strict=True):
        if count < 2:
            raise InputError(
                f"All the rows of {sample.name} have one value of {spelt('groups' if roles.groups else 'time')}, so "
                "nothing shows how much they vary by chance. It needs at least 2, and 5 or more to find a difference."
            )
    fewest = int(np.argmin(design.effective_units))
    if long_memory or design.effective_units[fewest] < _FEW_UNITS - 0.5:
        count = f"under {_FEWEST_BLOCKS}" if long_memory else f"only {design.effective_units[fewest]:.0f}"
        remedy = {"rows": "less uneven weights", "groups": "more groups"}.get(noun, "a longer stretch of time")
        sentence = f"{pair.samples[fewest].name} has in effect {count} independent {noun}, too few to tell a difference"
        notices.append(
            Notice("few-groups", f"{sentence} from chance. Trust neither outcome of the test; use {remedy}.")
        )
    return design, notices + _steep(pair, np.split(weights, [is_x.sum()]))


def _steep(pair: Prepared, weights: Sequence[Floats]) -> list[Notice]:
    """Weights that follow a column this steeply are largest where there are no rows to carry them."""
    for sample, own in zip(pair.samples, weights, strict=True):
        if np.mean(own**2) < _STEEP:
            continue
        logs = (np.log(own) - np.log(own).mean()) / np.log(own).std()
        found = (dependence.signals(pair.schema.fields[i], sample.columns[i]) for i in _columns(pair))
        if sum(max(0.0, np.mean(z * logs) ** 2 - 4 / len(z)) for signals in found for z in signals) > 0.3:
            sentence = (
                f"The weights of {sample.name} follow its columns, and leave in effect "
                f"{len(own) / np.mean(own**2):,.0f} of its {len(own):,} rows. A difference may only mean that it has "
                "no rows where they would be largest. Compare only the range that both samples cover."
            )
            return [Notice("steep-weights", sentence)]
    return []


def _columns(pair: Prepared) -> list[int]:
    return pair.schema.used[:: 1 + len(pair.fields) // _MOST_COLUMNS]


def _inflation(pair: Prepared, units: Integers, weights: Floats) -> float:
    """Kish's design effect, for the difference between the samples' means."""
    (n, m), worst = map(len, pair.samples), float(np.mean(weights**2))
    parts = [np.split(each, [n]) for each in (units, weights * np.repeat([1 / n, -1 / m], [n, m]))]
    for index in _columns(pair) if units.max() + 1 < len(units) else ():
        pooled = np.concatenate([sample.columns[index] for sample in pair.samples])
        for z in dependence.signals(pair.schema.fields[index], pooled):
            sides = zip(*parts, np.split(z, [n]), strict=True)
            totals = sum(np.bincount(own, w * (v - w @ v / w.sum()), units.max() + 1) for own, w, v in sides)
            within = sum(each.var() / len(each) for each in np.split(z, [n]))
            worst = max(worst, float(np.sum(totals**2) / max(within, 1e-12)))
    return worst


def _blocks(
    pair: Prepared, times: Sequence[Floats], groups: Sequence[Integers] | None
) -> tuple[Integers, Booleans, bool]:
    """Each row's block, whether it is at an edge, and whether blocks had to be cut too short."""
    if groups:
        # A group takes its mean time's place in the order, and stays whole.
        means = [np.bincount(g, t) / np.bincount(g).clip(min=1) for g, t in zip(groups, times, strict=True)]
        times = [np.argsort(np.argsort(m, kind="stable"))[g].astype(float) for m, g in zip(means, groups, strict=True)]
    orders, memory = [np.argsort(each, kind="stable") for each in times], 1.0
    for index in _columns(pair):
        sides = zip(pair.samples, orders, strict=True)
        found = [list(dependence.signals(pair.schema.fields[index], s.columns[index][order])) for s, order in sides]
        for kind in range(max(map(len, found))):
            memory = max(memory, dependence.correlation_time([each[kind] for each in found if kind < len(each)]))
    shortest = min(map(len, times))
    # Longer series can afford longer blocks, which hide less (Carlstein, 1986).
    length = memory * max(_BLOCK_TIMES, (shortest / memory) ** (1 / 3))
    units, edges, first = [], [], 0
    for time, order in zip(times, orders, strict=True):
        count, places = max(_FEWEST_BLOCKS, round(len(time) / length)), np.argsort(order)
        # Rows of one time stay together.
        blocks = np.unique(time[order].searchsorted(time) * count // len(time), return_inverse=True)[1]
        ends = np.cumsum(sizes := np.bincount(blocks))
        inside = np.minimum(places - (ends - sizes)[blocks], ends[blocks] - 1 - places)
        units.append(first + blocks)
        edges.append(inside < np.minimum(memory // 4, sizes[blocks] // 8))
        first += len(sizes)
    return np.concatenate(units), np.concatenate(edges), shortest < 0.75 * _FEWEST_BLOCKS * length


def _are_brief(units: Integers, is_x: Booleans, times: Sequence[Floats]) -> bool:
    """Whether groups follow one another, as days or visits do, rather than run side by side."""
    if np.intersect1d(units[is_x], units[~is_x]).size:
        return False
    for own, time in zip((units[is_x], units[~is_x]), times, strict=True):
        means = np.bincount(own, time) / np.bincount(own).clip(min=1)
        if np.std(time - means[own]) >= 0.2 * np.std(time):
            return False
    return True


def _crossed(pair: Prepared, times: Sequence[Floats], groups: Sequence[Integers]) -> list[Notice]:
    columns = _columns(pair)
    for sample, time, own in zip(pair.samples, times, groups, strict=True):
        order = np.lexsort([np.random.default_rng(0).random(len(time)), time])[:20_000]
        fields = [pair.schema.fields[i] for i in columns]
        if (name := dependence.alike(fields, sample.matrix(order, columns), np.diff(own[order]) != 0)) is not None:
            sentence = (
                f"Different groups of {sample.name} move together in time, in column {name!r}. Only the groups were "
                f"allowed for, so the p-value may be too small. Try {spelt('time')} alone, and trust the larger one."
            )
            return [Notice("dependent-rows", sentence)]
    return []
