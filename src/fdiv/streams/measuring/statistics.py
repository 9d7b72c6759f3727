"""The statistics of a period. Each is one number, which can be forecast as no test's p-value can.

They are those of `profiles/statistics.py` taken apart: the mean rank, and the shares of tails and of single values.
To add one, yield a `Measure` here, and word it in `sentences.py`.
"""

from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

import numpy as np

from fdiv._core.arrays import Floats
from fdiv.profiles.layout.columns import ColumnLayout
from fdiv.profiles.layout.edges import FEWEST_ROWS
from fdiv.profiles.layout.layout import PAIR_CATEGORIES
from fdiv.streams.measuring.counts import Counts
from fdiv.streams.measuring.watch import Watch
from fdiv.tables.meaning.column.aspects import Buckets
from fdiv.tables.meaning.column.formatting import format_value

Kind = Literal[
    "rows", "repeats", "missing", "value", "other", "unlisted", "alike", "below", "above", "lowest", "highest",
    "rank", "width", "mean", "deviation", "split", "link", "departure",
]  # fmt: skip
SHARES = ("repeats", "missing", "value", "other", "unlisted", "alike", "below", "above", "departure")
# The positions of the two statistics that every table has.
ROWS, REPEATS = 0, 1

# The shares of rows beyond these quantiles are watched at both ends. The last is the end of the reference's range.
_TAILS = (1 / 4, 1 / 24, 1 / 256, 0)
# So many of a column's commonest values are watched one by one, if each has this share of the rows.
_MOST_VALUES, _LEAST_SHARE = 32, 0.005
# A value with over this share of the rows is too common for a few of them to move it.
_COMMON = 0.1
# Normal scores are cut off here, so that a few wild rows do not move their mean.
_MOST_SCORE = 2.5
# The standard deviation in one independent row of the distance from the mean score, and of a log deviation.
_WIDTH_NOISE, _DEVIATION_NOISE = 0.6, 0.75
# Within a category, a number may vary by as little as this share of its whole deviation.
_WITHIN = 0.25
# An extreme's scale is even within so many spreads of the centre, where a season may move it, and logarithmic beyond.
_EXTREME_SPREADS = 2
# On that scale the outer bins are a third wide, and the error is half of that.
_EXTREME_NOISE = 0.2
# A mean, or a correlation, of fewer rows is too far from normal. That of one row would also give its value away.
_MEAN_ROWS, _LINK_ROWS = FEWEST_ROWS, 20
# A correlation is shrunk by this before Fisher's transform, which is infinite at 1.
_SHRINKAGE = 0.9


class Statistic(NamedTuple):
    kind: Kind
    places: tuple[int, ...]  # of its column, and of any that it is held against
    what: str  # as in "share above 120"
    noise: float = 0.5  # its standard deviation in one independent row; for a share, on the arcsine scale
    luck: float = 0.0  # how far the reference's own rows may flatter a share
    code: int = 0  # the bin that it is about, or its position in the watch's list
    is_common: bool = False  # it is the share of one of the few values that fill a column
    columns: tuple[str | int, ...] = ()  # the names of those at its places. A text's length has the text's

    @property
    def column(self) -> str | int | None:
        return self.columns[0] if self.columns else None


class Measure(NamedTuple):
    statistic: Statistic
    value: float
    size: float  # the rows that it rests on


def measures(watch: Watch, counts: Counts) -> Iterator[Measure]:
    """Always the same statistics, in the same order."""
    yield Measure(Statistic("rows", (), "rows"), counts.rows, 1)
    repeats = Statistic("repeats", (), "share of rows that come twice")
    yield _share(repeats, int(np.count_nonzero(counts.times > 1)), len(counts.times))
    for column in watch.firsts:
        own = counts.cells[watch.cells[column.own]]
        yield _share(Statistic("missing", (column.place,), "share missing"), own[-1], own.sum())
    for column in watch.columns:
        own = counts.cells[watch.cells[column.own]]
        if isinstance(column.field.aspect, Buckets):
            yield _alike(column, own[:-1])
            continue
        yield from _of_values(watch, column, counts)
        if column.scale is not None:
            yield from _of_ranks(watch, column, own[:-1])
            yield from _extremes(column, own[:-1])
    yield from _of_numbers(watch, counts)
    yield from _of_splits(watch, counts)
    yield from _of_links(watch, counts)
    yield from _of_relations(watch, counts)


def name_of(watch: Watch, statistic: Statistic) -> str:
    if not statistic.places:
        return statistic.what
    field = watch.field(statistic.places[0])
    return f"{field.name}: {field.measure}: {statistic.what}" if field.measure else f"{field.name}: {statistic.what}"


def label_of(column: ColumnLayout, code: int) -> str:
    """Of one of its listed values."""
    return format_value(column.field, code if column.scale is None else float(column.numbers[code]))


def shown(watch: Watch, statistic: Statistic, values: Floats) -> Floats:
    """In the column's own unit, where it has one."""
    if statistic.kind == "mean":
        return watch.numbers[statistic.code].untamed(values)
    if statistic.kind == "split":
        number = next(each for each in watch.numbers if each.place == statistic.places[0])
        return np.exp(values) if number.least > 0 else values * number.spread
    if statistic.kind == "link":
        return (np.tanh(values) / _SHRINKAGE).clip(-1, 1)
    if statistic.kind in ("lowest", "highest"):
        scale = watch.layout.columns[statistic.places[0]].scale
        assert scale is not None
        distances = np.sinh(values) * _EXTREME_SPREADS * scale.spread
        return scale.centre + (distances if statistic.kind == "highest" else -distances)
    return np.exp(values) if statistic.kind == "deviation" else values


def _share(statistic: Statistic, rows: float, among: float) -> Measure:
    return Measure(statistic, rows / among if among > 0 else np.nan, among)


def _mean(statistic: Statistic, total: float, rows: float) -> Measure:
    return Measure(statistic, total / rows if rows >= _MEAN_ROWS else np.nan, rows)


def _alike(column: ColumnLayout, counts: Floats) -> Measure:
    """Hashes say nothing one by one, but a column that collapses to a few values crowds a few buckets."""
    statistic = Statistic("alike", (column.place,), "share of pairs that are alike")
    rows = counts.sum()
    return Measure(statistic, counts @ (counts - 1) / (rows * (rows - 1)) if rows > 1 else np.nan, rows)


def _of_values(watch: Watch, column: ColumnLayout, counts: Counts) -> Iterator[Measure]:
    """Each common value, all the others together, and those that the reference did not list."""
    places = (column.place,)
    bins = column.by_part[-1]
    own, usual = counts.cells[watch.cells[bins]][:-1], watch.usual[watch.cells[bins]][:-1]
    present = own.sum()
    is_watched = usual[:-1] >= max(_LEAST_SHARE, column.luck.sure_share) * max(1, usual.sum())
    is_watched[_MOST_VALUES:] = False
    if column.scale is not None:
        is_watched |= column.numbers[: len(is_watched)] == 0
    for code in np.flatnonzero(is_watched).tolist():
        is_common = bool(usual[code] > _COMMON * usual.sum())
        statistic = Statistic("value", places, f"share of {label_of(column, code)}", code=code, is_common=is_common)
        yield _share(statistic, own[code], present)
    if column.scale is not None and usual[:-1].sum() < usual.sum() / 2:
        # Most of its numbers never repeat.
        return
    if not is_watched.all():
        yield _share(Statistic("other", places, "share of uncommon values"), present - own[:-1] @ is_watched, present)
    listed = counts.cells[watch.cells[(column.in_all or column.by_part)[-1]]]
    yield _share(
        Statistic("unlisted", places, "share of rare or new values", luck=column.luck.gain), listed[-2], present
    )


def _of_ranks(watch: Watch, column: ColumnLayout, counts: Floats) -> Iterator[Measure]:
    places = (column.place,)
    present = counts.sum()
    scores = column.own.normal_scores[:-1].clip(-_MOST_SCORE, _MOST_SCORE)
    if any(each.place == column.place for each in watch.numbers):
        level = _mean(Statistic("rank", places, "mean normal score", 1.0), counts @ scores, present)
        yield level
        width = Statistic("width", places, "spread of normal scores", _WIDTH_NOISE)
        yield _mean(width, counts @ np.abs(scores - level.value), present)
    edges = column.own.highs
    for last in _tail_ends(column.counts[:-1]):
        statistic = Statistic("below", places, f"share at most {format_value(column.field, edges[last], 6)}", code=last)
        yield _share(statistic, counts[: last + 1].sum(), present)
    for last in _tail_ends(column.counts[-2::-1]):
        edge = len(counts) - 2 - last
        statistic = Statistic("above", places, f"share above {format_value(column.field, edges[edge], 6)}", code=edge)
        yield _share(statistic, counts[edge + 1 :].sum(), present)


def _tail_ends(usual: np.ndarray, tails: Sequence[float] = _TAILS) -> list[int]:
    """The last bin of each of the lower tails."""
    ends = np.cumsum(usual).searchsorted(np.multiply(tails, usual.sum()), "right") - 1
    return sorted({end for end in ends.tolist() if 0 <= end < len(usual) - 1})


def _extremes(column: ColumnLayout, counts: Floats) -> Iterator[Measure]:
    """How far out the outermost rows lie, by the near edge of their bins."""
    assert column.scale is not None
    filled = np.flatnonzero(counts > 0)
    lowest, highest = (column.own.highs[filled[0]], column.own.lows[filled[-1]]) if len(filled) else (np.nan, np.nan)
    distances: dict[Kind, float] = {"lowest": column.scale.centre - lowest, "highest": highest - column.scale.centre}
    for kind, distance in distances.items():
        statistic = Statistic(kind, (column.place,), f"{kind} value", _EXTREME_NOISE)
        yield Measure(statistic, np.arcsinh(distance / (_EXTREME_SPREADS * column.scale.spread)), 1)


def _of_numbers(watch: Watch, counts: Counts) -> Iterator[Measure]:
    """Ranks stop at the end of the reference's range, and these go on."""
    for code, (number, (rows, total, squares)) in enumerate(zip(watch.numbers, counts.sums.tolist(), strict=True)):
        places = (number.place,)
        mean = _mean(Statistic("mean", places, "typical value", number.deviation, code=code), total, rows)
        yield mean
        variance = (squares - rows * mean.value**2) / max(1, rows - 1) / number.deviation**2
        # The floor keeps the logarithm of a constant period finite.
        log_deviation = np.log(np.maximum(variance, 0) + 0.01) / 2
        yield Measure(Statistic("deviation", places, "relative spread", _DEVIATION_NOISE), log_deviation, rows)


def _of_splits(watch: Watch, counts: Counts) -> Iterator[Measure]:
    """A category's mean less that of the other rows, which leaves out whatever moves them all."""
    for split, (rows, totals) in zip(watch.splits, counts.split_sums.tolist(), strict=True):
        number, by = watch.numbers[split.number], watch.layout.columns[split.by]
        usual = watch.usual[watch.cells[by.by_part[-1]]]
        is_common = usual[:-2][:PAIR_CATEGORIES] >= _LEAST_SHARE * usual.sum()
        for code in np.flatnonzero(is_common).tolist():
            what = f"against the other rows, where {by.field.name} is {label_of(by, code)}"
            statistic = Statistic("split", (number.place, split.by), what, _WITHIN * number.deviation, code=code)
            inside, outside = rows[code], sum(rows) - rows[code]
            if not (inside >= _MEAN_ROWS and outside >= _MEAN_ROWS):
                yield Measure(statistic, np.nan, 0)
                continue
            contrast = totals[code] / inside - (sum(totals) - totals[code]) / outside
            yield Measure(statistic, contrast, 1 / (1 / inside + 1 / outside))


def _of_links(watch: Watch, counts: Counts) -> Iterator[Measure]:
    for link in watch.links:
        table = counts.pairs[watch.kept_pairs.index(link.pair), :-1, :-1]
        statistic = Statistic("link", link.places, f"correlation with {watch.field(link.places[1]).name}", 1.0)
        rows = table.sum()
        if not rows >= _LINK_ROWS:
            yield Measure(statistic, np.nan, 0)
            continue
        down, across = table.sum(axis=1), table.sum(axis=0)
        first, second = link.scores[0] - link.scores[0] @ down / rows, link.scores[1] - link.scores[1] @ across / rows
        # The 1 keeps a period in which a column is constant at 0.
        correlation = first @ table @ second / np.sqrt((first**2 @ down) * (second**2 @ across) + 1)
        yield Measure(statistic, np.arctanh(_SHRINKAGE * correlation), rows)


def _of_relations(watch: Watch, counts: Counts) -> Iterator[Measure]:
    """The shares of rows that lie far from what their other columns predict."""
    all_bins = iter(watch.layout.relation_bins)
    for relation in watch.layout.relations:
        bins, *_ = [next(all_bins) for _ in range(max(1, len(relation.scales)))]
        if not any(relation is each for each in watch.relations):
            continue
        own, usual = counts.cells[watch.cells[bins]][:-1], watch.usual[watch.cells[bins]][:-1]
        partners = " and ".join(str(watch.field(place).name) for place in relation.columns[1:])
        if not bins.is_ordered:
            statistic = Statistic("departure", relation.columns, f"share unusual for its {partners}")
            yield _share(statistic, own[list(bins.labels).index("unusual")], own.sum())
            continue
        for side, step in (("low", 1), ("high", -1)):
            ends = _tail_ends(usual[::step], _TAILS[1:])
            for last, degree in zip(ends, ("extremely ", "very ", ""), strict=False):
                what = f"share {degree}{side} for its {partners}"
                yield _share(Statistic("departure", relation.columns, what), own[::step][: last + 1].sum(), own.sum())
