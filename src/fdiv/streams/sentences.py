"""What a monitor says of a statistic that raised an alarm."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from fdiv._core.text import count, percent, shortened
from fdiv.profiles.census import Census
from fdiv.profiles.chance.finding import split_js
from fdiv.profiles.chance.independent import IndependentRows
from fdiv.profiles.comparing.tables import Tables
from fdiv.profiles.sentences import own_change
from fdiv.profiles.statistics import judge
from fdiv.streams.measuring.batches import NewWord
from fdiv.streams.measuring.counts import Counts
from fdiv.streams.measuring.statistics import SHARES, Statistic, label_of
from fdiv.streams.measuring.watch import Watch
from fdiv.tables.meaning.column.formatting import format_value

USUAL = "within the reference's own variation"
# A factor nearer to 1 than this, as of a year or a pressure, says less than the difference does.
_CLEAR_RATIO = 0.02


@dataclass(frozen=True, eq=False)
class Wording:
    watch: Watch
    usual: Counts  # of the recent normal periods
    batch: Counts
    new_words: Mapping[str | int, NewWord]

    def sentence(self, statistic: Statistic, value: float, expected: float, is_run: bool) -> str:
        """Both numbers are in the column's own unit. If it `is_run`, they are means over several periods."""
        if statistic.kind == "rows":
            return f"{count(round(value), 'row') if value else 'no rows'}, where about {expected:,.0f} were expected"
        if statistic.kind == "repeats":
            return f"rows that come more than once: {_shares(expected, value)}"
        field = self.watch.field(statistic.places[0])
        text = self._of_column(statistic, value, expected, is_run)
        if statistic.kind == "split":
            return f"{field.name} {text}"
        # The words for a whole column name its measure themselves.
        is_measured = field.measure and statistic.kind not in ("missing", "alike") and field.measure not in text
        return f"{field.name}: {field.measure}: {text}" if is_measured else f"{field.name}: {text}"

    def js(self, statistic: Statistic, value: float, expected: float) -> float | None:
        if statistic.kind == "rows":
            return None
        of_share = 0.0
        if statistic.kind in SHARES and statistic.kind != "alike":
            of_share = float(split_js(np.array([[expected], [value]]), np.ones(2))[0])
        if statistic.kind in ("repeats", "departure") or not (self.usual.rows and self.batch.rows):
            return of_share
        # Each of these sees a part of the change, and so is a lower bound.
        of_pair = self._pair_js(statistic.places) if len(statistic.places) > 1 else 0.0
        return max(of_share, self._column_js(statistic.places[0]), of_pair)

    def _column_js(self, place: int) -> float:
        tables, own = self._tables, self.watch.layout.columns[place].own
        table: np.ndarray = np.rint(tables.totals(own)).astype(np.int64)[:, None]
        return judge(tables.of(own).bins, table, IndependentRows()).js

    def _pair_js(self, places: tuple[int, ...]) -> float:
        kept = np.array(self.watch.layout.plain)[self.watch.layout.pairs[self.watch.kept_pairs]]
        pair = int((np.sort(kept) == sorted(places)).all(axis=1).argmax())
        table = np.array([each.pairs[pair].ravel() for each in (self.usual, self.batch)])
        return IndependentRows().of_table(np.rint(table[:, None, table.any(axis=0)]).astype(np.int64)).js

    def _of_column(self, statistic: Statistic, value: float, expected: float, is_run: bool) -> str:
        kind, place = statistic.kind, statistic.places[0]
        column = self.watch.layout.columns[place]
        field = column.field
        if kind == "missing":
            return f"missing {_shares(expected, value)}"
        if kind == "alike":
            return f"a few values fill it: two rows are alike {_shares(expected, value)} of the time"
        if kind in ("unlisted", "other"):
            new = (
                self.new_words.get(field.name) if kind == "unlisted" and value > expected and not field.aspect else None
            )
            word = new and f"‘{shortened(new.word, 40)}’"
            if new and expected * self.batch.rows < 0.5:
                return f"new value{f' {word}' if new.is_alone else f's, such as {word},'} in {percent(value)} of rows"
            example = f", such as {word}," if word else ""
            return f"{statistic.what.removeprefix('share of ')}{example} in {_shares(expected, value)} of rows"
        if kind == "value":
            label = label_of(column, statistic.code)
            return f"{label if label.startswith('‘') else f'value {label}'} in {_shares(expected, value)} of rows"
        if kind in ("below", "above", "departure"):
            return f"{statistic.what.removeprefix('share ')} in {_shares(expected, value)} of rows"
        if kind in ("lowest", "highest"):
            side = "above" if kind == "highest" else "below"
            near, usual = format_value(field, value, 3), format_value(field, expected, 2)
            return f"a value {side} {near}, where the {kind} is usually about {usual}"
        if kind == "link":
            return f"{statistic.what} {expected:.2f} → {value:.2f}"
        if kind in ("mean", "split"):
            return self._of_mean(statistic, value, expected)
        details = own_change(field, self._tables.tally(place)) if self.usual.rows and not is_run else []
        # Missing values have a statistic of their own.
        if details := [each for each in details if not each.startswith("missing")]:
            return "; ".join(details)
        if kind == "rank":
            return f"{'up' if value > expected else 'down'} by {abs(value - expected):.2g} standard deviations"
        return f"spread ×{value / expected:.3g}" if expected > 0 else "its values now vary"

    def _of_mean(self, statistic: Statistic, value: float, expected: float) -> str:
        field = self.watch.field(statistic.places[0])
        number = next(each for each in self.watch.numbers if each.place == statistic.places[0])
        is_ratio = number.least > 0 and abs(value / expected - 1) > _CLEAR_RATIO
        if statistic.kind == "split":
            distance = number.centre * abs(value / expected - 1) if number.least > 0 else abs(value - expected)
            step = format_value(replace(field, origin=0, is_duration=True), distance, 3)
            size = f"×{value / expected:.3g}" if is_ratio else f"{'+' if value > expected else '−'}{step}"
            return f"{size} where {statistic.what.partition(', where ')[2]}"
        digits = next((n for n in range(3, 17) if format_value(field, value, n) != format_value(field, expected, n)), 3)
        moved = f"typical value {format_value(field, expected, digits)} → {format_value(field, value, digits)}"
        return f"{moved} (×{value / expected:.3g})" if is_ratio else moved

    @property
    def _tables(self) -> Tables:
        return Tables(self.watch.layout, [self._census(each) for each in (self.usual, self.batch)])

    def _census(self, counts: Counts) -> Census:
        own = self.watch.profile._census
        by_part, in_all = np.split(counts.cells, [own.by_part.shape[1]])
        return replace(own, rows=np.array([counts.rows]), by_part=by_part[None], in_all=in_all)


def _shares(expected: float, value: float) -> str:
    # A forecast's last digits are noise.
    return f"{percent(round(expected, 4))} → {percent(value)}"
