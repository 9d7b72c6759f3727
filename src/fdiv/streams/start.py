"""A monitor's first history, from its reference."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from fdiv.streams.gauges import EXPECTED, VALUE, Gauges
from fdiv.streams.history import History, Record
from fdiv.streams.judging.outlook import Outlook
from fdiv.streams.measuring.counts import Counts
from fdiv.streams.measuring.pieces import Piece
from fdiv.streams.measuring.statistics import REPEATS, ROWS
from fdiv.streams.measuring.timing import HOURS, in_order
from fdiv.tables.period import Period

# A gap in the reference of up to so many hours is a night or a weekend, if its slot is empty in this share of weeks.
_LONGEST_PAUSE, _OFTEN = 96, 1 / 3


def first_history(gauges: Gauges, pieces: Sequence[Piece], rate: float, *, are_arbitrary: bool = False) -> History:
    """Periods that `are_arbitrary` were cut to some size, which says nothing of how many rows a batch should have."""
    pieces = _with_pauses(gauges, pieces)
    records = []
    for number, (period, counts) in enumerate(pieces, 1):
        name = period.name if period else f"reference {number}"
        is_whole = period is None or period.is_whole
        records.append(Record(name, period, "reference" if is_whole else "held", gauges.read(counts), counts))
    numbers = [each.numbers for each in records if each.numbers is not None]
    if are_arbitrary:
        # Nor of how many repeat, unless none do.
        unknown = [ROWS, REPEATS] if any(each[VALUE, REPEATS] > 0 for each in numbers) else [ROWS]
        for each in numbers:
            each[VALUE, unknown] = np.nan
    history = History(records, rate)
    outlook = Outlook.of(gauges.statistics, history.past, rate)
    for record, bands in zip(history.window, outlook.past_bands(), strict=True):
        assert record.numbers is not None
        record.numbers[EXPECTED] = bands
    return history.thinned()


def _with_pauses(gauges: Gauges, pieces: Sequence[Piece]) -> list[Piece]:
    """With an empty period for each that the reference skips by habit."""
    periods = [each.period for each in pieces if each.period]
    if len(periods) < len(pieces) or periods[0].every not in ("hour", "day") or not in_order(periods):
        return list(pieces)
    every = periods[0].every
    a_week = int(HOURS["week"] / HOURS[every])
    numbers = [each.number for each in periods]
    pauses = [range(a + 1, b) if (b - a) * HOURS[every] <= _LONGEST_PAUSE else range(0) for a, b in pairwise(numbers)]
    skipped = np.bincount([number % a_week for pause in pauses for number in pause], minlength=a_week)
    is_habit = skipped >= _OFTEN * (skipped + np.bincount(np.mod(numbers, a_week), minlength=a_week))
    empty = Counts.of_no_rows(gauges.watch)
    found = [pieces[0]]
    for pause, piece in zip(pauses, pieces[1:], strict=True):
        found += [Piece(Period.numbered(number, every), empty) for number in pause if is_habit[number % a_week]]
        found.append(piece)
    return found
