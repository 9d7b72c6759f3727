"""Whether a column is a key. Two tables that each number their rows from 1 share every id, and not one row."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fdiv._core.arrays import Integers
from fdiv.samples.keyed.cells import MISSING, Cells, Shared
from fdiv.samples.keyed.edits import PLAIN, find_edits
from fdiv.samples.keyed.matching import Matching, count_in
from fdiv.tables.meaning.column.identifiers import is_whole, present
from fdiv.tables.meaning.column.names import Hint, hint, words_in
from fdiv.tables.values.table import Column, Table

# In one table a key is in this share of the rows, and all but a few of its values differ.
_FILLED, _DISTINCT = 0.5, 0.98
# The other table has this share of the smaller one's keys. Two random samples of one table mostly share fewer.
SHARED_KEYS = 2 / 3
# Fewer rows cannot show a pattern.
_FEWEST_ROWS = 8
# So many first rows show whether values repeat. So many pairs, columns and lags are examined.
_GLANCE, EXAMINED_ROWS, _MOST_WITNESSES, _LAGS = 256, 2000, 40, 64
# A column whose values can be guessed this often, from the rows just before, is no witness.
_GUESSED = 0.8
# A smooth curve's step differs from the last by under this share, as a month's length does.
_SMOOTH = 0.15
# A witness agrees if it closes this share of the gap between chance and certainty, and this share of them must.
_KAPPA, _AGREEING = 0.5, 0.5
# And chance must give their agreement at most once in e to this power, which is 3 million.
_LEAST_EVIDENCE = 15.0
# A number that changed, yet keeps this correlation with what it was, has been measured again. With this share of such
# witnesses, and no more measurements that agree, the tables are two waves of a panel.
_PERSISTENCE, _MEASURED_AGAIN = 0.3, 0.25
# A measurement has more values than an age or a year of birth.
_MANY_VALUES = 100
# Under other keys, this share of the smaller table's rows must be found, and this share of it be one of a kind.
_FOUND, _LONE = 0.9, 0.5
# The names that pandas, R and SQL give to a row's number.
_ROW_WORDS = frozenset({"unnamed", "index", "idx", "level", "row", "rownames", "rownum", "rn", "no", "num", "number"})


class _Witness(NamedTuple):
    """What one column says of whether the paired rows are the same."""

    evidence: float = 0.0  # in nats against chance, or 0 if it does not agree
    is_measurement: bool = False  # it agrees, and is a number with many values
    is_measured_again: bool = False


def is_named_as_index(name: str | int) -> bool:
    words = words_in(name)
    return bool(words) and _ROW_WORDS.issuperset(words) and words[0] not in ("no", "num", "number")


def counts_rows(column: Column, table: Table) -> bool:
    """From 0 or 1, in the table's own order."""
    starts = column.values - table.file_rows(np.arange(len(table)))
    return column.kind == "numeric" and starts[0] in (0, 1) and bool((starts == starts[0]).all())


def may_be_key(column: Column) -> bool:
    """Text or whole numbers that hardly repeat. Most columns show in their first rows that they are neither."""
    values = column.values
    if column.kind == "date" or len(values) < _FEWEST_ROWS or abs(np.modf(values[0])[0]) > 0:
        return False
    for rows in (slice(_GLANCE), slice(None)):
        is_present = ~np.isnan(values[rows])
        own = (values if column.low_bits is None else column.low_bits)[rows][is_present]
        if len(np.unique(own)) < _DISTINCT * len(own) - 1:
            return False
    return len(own) >= _FILLED * len(values) and is_whole(values)


def is_unique(matching: Matching, side: int) -> bool:
    return matching.count_keys(side) >= _DISTINCT * matching.weights[side][matching.keys[side] != MISSING].sum()


def shared_keys(matching: Matching) -> float:
    return matching.count_keys(0, matching.copies[0][1] > 0)


def cells_agree(matching: Matching, runs: Sequence[Table]) -> bool:
    """Whether rows with one key have the same values, or values that were edited alike, far beyond chance.

    `runs` has rows of each table that were next to each other. They show which columns follow a plan, as a trial's
    number or its arm may, and so agree between any two tables.
    """
    paired = np.flatnonzero(matching.keys[0][matching.rows[0]] != MISSING)
    paired = paired[:: 1 + len(paired) // EXAMINED_ROWS]
    if len(paired) < _FEWEST_ROWS:
        return False
    orders = [_in_key_order(matching.key.columns[0], table, side) for side, table in enumerate(runs)]
    examined = [whole for whole in matching.cells if whole.shared.name != matching.key.name]
    witnesses = []
    for whole in examined[:: 1 + len(examined) // _MOST_WITNESSES]:
        own = [whole.shared.column(table, side) for side, table in enumerate(runs)]
        chance = max(_guessed(column.rows(order)) for column, both in zip(own, orders, strict=True) for order in both)
        if chance < _GUESSED and not _is_numbered(own[0]) and (found := _heard(matching.paired(whole, paired), chance)):
            witnesses.append(found)

    agreeing = [each.evidence for each in witnesses if each.evidence]
    if len(agreeing) < _AGREEING * len(witnesses) or sum(agreeing) < _LEAST_EVIDENCE:
        return False
    # In a panel, a person's sex and year of birth agree too. But the rest was measured again, or for another period.
    measured_again = sum(each.is_measured_again for each in witnesses)
    if measured_again >= max(_MEASURED_AGAIN * len(witnesses), sum(each.is_measurement for each in witnesses)):
        return False
    return len(agreeing) == len(witnesses) or not any(map(_is_another_period, examined))


def rows_moved(matching: Matching) -> bool:
    """Whether the tables hold the same rows, whatever their keys."""
    # Unrelated tables mostly show it in their first column, which spares hashing the rest.
    for whole in matching.cells:
        smaller, larger = sorted(map(whole.shared.hashes, (whole.before, whole.after)), key=len)
        if np.mean(count_in(smaller[:: 1 + len(smaller) // EXAMINED_ROWS], larger) > 0) < _FOUND:
            return False
    smaller, larger = sorted(matching.contents, key=len)
    in_other = count_in(smaller, larger)
    is_lone = (in_other == 1) & (count_in(smaller, smaller) == 1)
    return bool(np.mean(in_other > 0) >= _FOUND and is_lone.mean() >= _LONE)


def _heard(cells: Cells, chance: float) -> _Witness | None:
    """None if the column was erased, and so cannot tell."""
    rows = len(cells.before.values)
    share, erased = _agreement(cells)
    if share < _KAPPA:
        return None if erased >= _KAPPA else _Witness(is_measured_again=_persists(cells))
    # Rows that are paired wrongly show what chance gives, with any edit that it allows.
    wrongly = cells._replace(after=cells.after.rows(np.roll(np.arange(rows), 1)))
    chance = max(chance, _agreement(wrongly)[0], 1 / rows)
    if share - chance <= _KAPPA * (1 - chance):
        return _Witness()
    # Chernoff's bound, less its second term, which is at least -(1 - share).
    evidence = rows * (share * np.log(share / chance) - (share - chance))
    has_many_values = len(np.unique(present(cells.before.values))) >= min(_MANY_VALUES, rows / 2)
    return _Witness(evidence, is_measurement=cells.before.kind == "numeric" and has_many_values)


def _agreement(cells: Cells) -> tuple[float, float]:
    """The share of the cells that are the same or were edited in one way, and the share that were erased."""
    changed = cells.changed()
    edits = [each for each in find_edits(cells, changed, is_private=True) if each.words != PLAIN]
    edited = next((each.explains.mean() for each in edits if not each.erases), 0.0)
    return float((~changed).mean() + edited), float(sum(each.explains.mean() for each in edits if each.erases))


def _persists(cells: Cells) -> bool:
    if cells.shared.field is None:
        return False
    numbers = np.array(cells.numbers)
    numbers = numbers[:, np.isfinite(numbers).all(axis=0)]
    if numbers.shape[1] < _FEWEST_ROWS or not np.ptp(numbers, axis=1).all():
        return False
    from scipy.stats import spearmanr

    return bool(spearmanr(*numbers).statistic >= _PERSISTENCE)


def _is_another_period(whole: Cells) -> bool:
    """Whether it is a year or a date of which each table has its own."""
    if not (whole.shared.is_date or hint(whole.shared.name) is Hint.TIME):
        return False
    x, y = (whole.shared.exact_hashes(column) for column in (whole.before, whole.after))
    return bool((x == x[0]).all() and (y == y[0]).all() and x[0] != y[0])


def _in_key_order(key: Shared, table: Table, side: int) -> list[Integers]:
    """The first rows, and those with the lowest keys."""
    column = key.column(table, side)
    values = column.values
    if column.kind == "text":
        import pyarrow as pa
        import pyarrow.compute as pc

        # By length first, so that R9 comes before R10.
        words = pa.array(column.words, pa.large_string())
        order = pc.sort_indices(pa.table([pc.utf8_length(words), words], "ab"), [(each, "ascending") for each in "ab"])
        ranks = np.append(np.argsort(order.to_numpy()), len(words))
        values = ranks[np.nan_to_num(values, nan=-1).astype(np.intp)]
    return [np.arange(min(len(table), EXAMINED_ROWS)), np.argsort(values, kind="stable")[:EXAMINED_ROWS]]


def _guessed(column: Column) -> float:
    """How often a value repeats one some rows back, or continues their steps."""
    values = np.nan_to_num(column.values.astype(float), nan=-0.5, posinf=-0.5, neginf=-0.5)
    steps = np.diff(values)
    if len(steps) < _FEWEST_ROWS - 1:
        return 1.0
    lags = range(1, min(_LAGS, len(steps) // 3) + 1)
    shares = [np.count_nonzero(own[lag:] == own[:-lag]) / (len(own) - lag) for own in (values, steps) for lag in lags]
    # The codes of words count up in the order in which they first appear, whatever the words are.
    if column.kind == "text":
        return float(max(shares[: len(lags)]))
    return float(max(*shares, np.mean(np.abs(np.diff(steps)) <= _SMOOTH * np.abs(steps[1:]))))


def _is_numbered(column: Column) -> bool:
    """As user17 is, which may have been made from the id itself."""
    if column.kind != "text" or not may_be_key(column):
        return False
    words = [column.words[int(code)] for code in present(column.values[:_GLANCE])]
    return len({"".join(letter for letter in word if not letter.isdigit()) for word in words}) == 1
