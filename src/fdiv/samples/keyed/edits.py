"""What was done to the cells of a column that changed: a shift, a factor, a cut, a new word."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from fdiv._core.arrays import Booleans, Floats
from fdiv._core.text import SECONDS_A_DAY, count, duration_unit, shortened
from fdiv.samples.explaining.conditions import column_in_words
from fdiv.samples.keyed.cells import Cells, is_long, through_floats
from fdiv.samples.keyed.residue import TIME_RESIDUE, decimals_of
from fdiv.tables.meaning.column.formatting import format_value

# A column is told by at most so many edits. Each explains at least this share of its changed cells.
_MOST_EDITS, _NOTABLE_SHARE = 3, 0.1
# An amount that was fitted to the cells must explain so many different values, or any cell would have its own.
_FEWEST_FITTED = 3
# An amount is written in at most so many digits.
_MOST_DIGITS = 7
# Results are taken to be rounded to at most so many decimals, and else to be right to this share of their size.
_MOST_DECIMALS, _CLOSE = 6, 1e-6
# One column holds another's values if it does in this share of the cells that changed.
_NEARLY_ALL = 0.9
# A time may have been cut or rounded to so many seconds.
_TICKS = {"milliseconds": 1e-3, "whole seconds": 1.0, "whole minutes": 60.0}
# A factor within this of 1 is written in full.
_SLIGHT = 0.01
PLAIN = "changed"


class Edit(NamedTuple):
    words: str
    explains: Booleans
    could_show: Booleans  # the cells that it would have changed, had it been made in every row
    erases: bool = False  # what it leaves says nothing of what was there


def find_edits(cells: Cells, changed: Booleans, is_private: bool, others: Sequence[Cells] = ()) -> list[Edit]:
    """They share out the changed cells. No value of a private column is put in words. It may now hold `others`."""
    edits: list[Edit] = []
    left = changed
    while left.any() and len(edits) < _MOST_EDITS:
        with np.errstate(all="ignore"):
            tried = [*_tried(cells, left, is_private), *_taken_from(others, cells, left)]
        tried = [edit._replace(explains=edit.explains & left) for edit in tried]
        # Of those that explain as many, the first is the plainest.
        best = max(tried, key=lambda edit: np.count_nonzero(edit.explains))
        if np.count_nonzero(best.explains) < _NOTABLE_SHARE * np.count_nonzero(changed):
            break
        edits.append(best)
        left = left & ~best.explains
    if left.any():
        edits.append(Edit(PLAIN, left, np.ones(len(left), bool)))
    return edits


def _tried(cells: Cells, left: Booleans, is_private: bool) -> Iterator[Edit]:
    had, has = ~np.isnan(cells.before.values), ~np.isnan(cells.after.values)
    yield Edit("became missing", had & ~has, had, erases=True)
    yield from _of_digits(cells)
    both = left & had & has
    if cells.shared.field is None:
        yield from _of_text(cells, both, is_private) if both.any() else ()
    else:
        before, after = cells.numbers
        both &= np.isfinite(after - before)
        if both.any() and cells.shared.is_date:
            yield from _of_times(before, after, both)
        if both.any() and (cells.shared.field.is_duration or not cells.shared.is_date):
            yield from _of_numbers(before, after, both)
        if (left & has).any():
            value = _commonest(after[left & has])
            is_set = left & (after == value)
            if np.count_nonzero(is_set) >= _FEWEST_FITTED:
                words = "one value" if is_private else format_value(cells.shared.field, value, _MOST_DIGITS)
                yield Edit(f"became {words}", is_set, before != value, erases=True)
    yield Edit("gained a value", has & ~had, ~had, erases=True)


def _of_digits(cells: Cells) -> Iterator[Edit]:
    """What befalls a code that is taken for a number."""
    shared, before, after = cells
    was_padded, is_padded = shared.is_padded(before), shared.is_padded(after)
    if (was_padded != is_padded).any():
        is_equal = shared.exact_hashes(before) == shared.exact_hashes(after)
        yield Edit("lost its leading zeros", is_equal & was_padded, was_padded)
        yield Edit("gained leading zeros", is_equal & is_padded, is_padded)
    if is_long(before):
        rounded = shared.exact_hashes(through_floats(before))
        is_inexact = rounded != shared.exact_hashes(before)
        yield Edit("lost its last digits to a float", rounded == shared.exact_hashes(after), is_inexact)


def _taken_from(others: Sequence[Cells], cells: Cells, left: Booleans) -> Iterator[Edit]:
    """As when two columns change places."""
    shared = cells.shared
    for other in others:
        if (other.before.kind, other.shared.field is None) == (cells.after.kind, shared.field is None):
            source = other.shared.exact_hashes(other.before)
            is_taken = left & (source == shared.exact_hashes(cells.after))
            # Two columns of few values often agree by chance.
            if np.count_nonzero(is_taken) >= max(_FEWEST_FITTED, _NEARLY_ALL * np.count_nonzero(left)):
                words = f"took the values of {column_in_words(other.shared.name)}"
                yield Edit(words, is_taken, source != shared.exact_hashes(cells.before))


def _of_times(before: Floats, after: Floats, both: Booleans) -> Iterator[Edit]:
    days = np.floor(before / SECONDS_A_DAY) * SECONDS_A_DAY
    yield Edit("lost its time of day", after == days, before > days)
    for words, tick in _TICKS.items():
        was_on_tick, is_on_tick = (np.abs(np.round(own / tick) * tick - own) <= TIME_RESIDUE for own in (before, after))
        yield Edit(f"cut to {words}", is_on_tick & (np.abs(after - before) < tick), ~was_on_tick & ~np.isnan(before))
    swapped = _with_day_and_month_swapped(days) + (before - days)
    yield Edit("had its day and month swapped", np.abs(after - swapped) <= TIME_RESIDUE, np.abs(swapped - before) > 0)
    shift = _commonest(np.round(after - before, 3)[both])
    # An hour is the commonest slip of all.
    unit, length = ("h", 3600) if abs(shift) == 3600 else duration_unit(shift)
    is_shifted = np.abs(after - before - shift) <= TIME_RESIDUE
    if np.count_nonzero(is_shifted & both) >= _FEWEST_FITTED:
        yield Edit(f"{shift / length:+.6g} {unit}", is_shifted, ~np.isnan(before))


def _with_day_and_month_swapped(days: Floats) -> Floats:
    """In seconds, as `days` are. NaN past the twelfth of a month."""
    dates = np.nan_to_num(days).astype(np.int64).astype("datetime64[s]")
    years, months = dates.astype("datetime64[Y]"), dates.astype("datetime64[M]")
    month, day = (months - years).astype(int), (dates - months).astype("timedelta64[D]").astype(int)
    swapped = years + day.astype("timedelta64[M]") + month.astype("timedelta64[D]")
    return np.where(day < 12, swapped.astype("datetime64[s]").astype(np.int64), np.nan)


def _of_numbers(before: Floats, after: Floats, both: Booleans) -> Iterator[Edit]:
    is_present = ~np.isnan(before)
    close = _CLOSE * np.fmax(np.abs(before), np.abs(after))
    decimals = decimals_of(after[both], _MOST_DECIMALS)
    step = 0.0 if decimals is None else 10.0**-decimals
    if decimals is not None:
        places = count(decimals, "decimal") if decimals else "whole numbers"
        is_finer = np.abs(np.round(before, decimals) - before) > 0
        yield Edit(f"rounded to {places}", np.abs(after - before) <= step * (0.5 + _CLOSE), is_finer)
        yield Edit(f"cut to {places}", np.abs(np.trunc(before / step) * step - after) <= step * _CLOSE, is_finer)

    def fitted(factor: float, shift: float, slack: Floats) -> Booleans:
        fits = both & (np.abs(factor * before + shift - after) <= slack)
        return fits & (len(np.unique(after[fits])) >= _FEWEST_FITTED)

    differences = after - before
    # A shift may be a small part of the values, and its slack must be a small part of it.
    slack = np.fmin(close, np.abs(differences) / 100)
    shift = _most_allowed(differences[both], slack[both])
    yield Edit(f"{shift:+.{_MOST_DIGITS}g}", fitted(1, shift, slack), is_present)

    # What is rounded to a step fits nearly any factor, unless it has moved by more.
    step *= bool(np.median(np.abs(differences[both])) > step)
    is_scaled = both & (before != 0) & (after != 0)
    # The product was rounded, or else cut.
    for slack in (close + step / 2, close + step) if is_scaled.any() else ():
        factor = _most_allowed((after / before)[is_scaled], (slack / np.abs(before))[is_scaled])
        words = f"×{factor:.4g}" if abs(factor - 1) > _SLIGHT else f"×{factor}"
        yield Edit(words, fitted(factor, 0, slack), np.abs(before * (factor - 1)) > slack)

    centred = before[both] - before[both].mean()
    slope = float(centred @ after[both] / (centred @ centred))
    intercept = float(after[both].mean() - slope * before[both].mean())
    fits = fitted(slope, intercept, close + step)
    # A line has two amounts to fit, so it must explain all the cells, and many.
    if (fits == both).all() and len(np.unique(after[both])) > 3 * _FEWEST_FITTED:
        yield Edit(f"×{slope:.4g} {intercept:+.4g}", fits, is_present)


def _of_text(cells: Cells, both: Booleans, is_private: bool) -> Iterator[Edit]:
    import pyarrow as pa
    import pyarrow.compute as pc

    def holds(flags: Any) -> Booleans:
        return flags.fill_null(False).to_numpy(zero_copy_only=False)

    old, new = cells.before.as_text(), cells.after.as_text()
    before, after = (
        pa.array(each.words, pa.large_string()).take(pa.array(each.values, from_pandas=True).cast(pa.int64()))
        for each in (old, new)
    )
    is_present = ~np.isnan(old.values)
    for words, change in (("upper", pc.utf8_upper), ("lower", pc.utf8_lower)):
        cased = change(before)
        yield Edit(f"put in {words} case", holds(pc.equal(cased, after)), holds(pc.not_equal(cased, before)))
    yield Edit("changed its letter case", holds(pc.equal(pc.utf8_lower(before), pc.utf8_lower(after))), is_present)

    old_lengths, new_lengths = (pc.utf8_length(each).fill_null(0).to_numpy() for each in (before, after))
    is_shorter = both & (new_lengths < old_lengths)
    if is_shorter.any():
        # A cut that ends in a space was trimmed when it was read, so the commonest length may be one short.
        common = int(_commonest(new_lengths[is_shorter]))
        for length in (common, common + 1):
            cut = pc.utf8_rtrim_whitespace(pc.utf8_slice_codeunits(before, 0, length))
            yield Edit(f"cut short to {count(length, 'character')}", holds(pc.equal(cut, after)), old_lengths > length)
        starts = np.zeros(len(both), bool)
        texts = (each.filter(is_shorter).to_pylist() for each in (before, after))
        starts[is_shorter] = list(map(str.startswith, *texts))
        yield Edit("cut short", starts, is_present)

    code = _commonest(new.values[both])
    is_set = both & (new.values == code)
    if np.count_nonzero(is_set) >= _FEWEST_FITTED:
        word = "one value" if is_private else f"‘{shortened(new.words[int(code)], 40)}’"
        sources = np.unique(old.values[is_set])
        if len(sources) == 1 and not is_private:
            yield Edit(f"‘{shortened(old.words[int(sources[0])], 40)}’ → {word}", is_set, old.values == sources[0])
        yield Edit(f"became {word}", is_set, holds(pc.not_equal(before, new.words[int(code)])), erases=True)

    has_accents = holds(pc.invert(pc.string_is_ascii(before)))
    if has_accents[both].all():
        yield Edit("had its letters beyond ASCII garbled", has_accents, has_accents)


def _most_allowed(amounts: Floats, slack: Floats) -> float:
    """The shortest number that the most cells allow, if each allows its own amount, give or take its slack."""
    lows, highs = np.sort(amounts - slack), np.sort(amounts + slack)
    ended = highs.searchsorted(lows)
    best = np.argmax(np.arange(len(lows)) - ended)
    low, high = lows[best], highs[min(ended[best], len(highs) - 1)]
    middle = float(low / 2 + high / 2)
    roundings = (float(f"{middle:.{digits}g}") for digits in range(1, _MOST_DIGITS + 1))
    return next((each for each in roundings if low <= each <= high), middle)


def _commonest(values: np.ndarray) -> float:
    levels, counts = np.unique(values, return_counts=True)
    return float(levels[counts.argmax()])
