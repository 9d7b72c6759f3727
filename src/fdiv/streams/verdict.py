"""Judges one batch by the history before it."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fdiv._core.arrays import Floats
from fdiv._core.checks import listing
from fdiv._core.notices import Notice
from fdiv._core.spelling import option
from fdiv._core.text import count, first_few, percent
from fdiv.streams.check import Alarm, BatchCheck
from fdiv.streams.findings import beginnings, findings_of
from fdiv.streams.gauges import EXPECTED, MEASURED, VALUE, Gauges
from fdiv.streams.history import History, Record, Status
from fdiv.streams.judging.limits import odd_ones, periods_needed
from fdiv.streams.judging.outlook import Outlook
from fdiv.streams.measuring.batches import Batch
from fdiv.streams.measuring.statistics import REPEATS, ROWS
from fdiv.streams.measuring.timing import in_order
from fdiv.streams.sentences import USUAL
from fdiv.tables.period import Period

# So many findings are put in the summary.
_MOST_TOLD = 3
# A batch with under this share of a period's rows can show little.
_FAR_SMALLER = 0.1
# Gaps are looked for among so many periods. A period in which so many rows are expected is seldom empty by chance.
_LOOKED_BACK, _SURELY_SOME = 100, 5
# Stands for a batch's dates among the columns that are at fault.
_DATES = ""


@dataclass(frozen=True, eq=False)
class Judge:
    gauges: Gauges
    history: History
    notices: Sequence[Notice]  # of the reference

    @cached_property
    def outlook(self) -> Outlook:
        return Outlook.of(self.gauges.statistics, self.history.past, self.history.rate)

    def verdict(self, batch: Batch, name: str | None, period: Period | None) -> tuple[BatchCheck, Record]:
        gauges, history, outlook = self.gauges, self.history, self.outlook
        numbers = gauges.read(batch.counts, batch.absent)
        if batch.data.head.is_cut_to_size:
            numbers[VALUE, ROWS] = np.nan
        sizes, values = numbers[MEASURED].astype(float)
        time = history.past.times[-1] + history.gap(history.window[-1].period, period)
        judgement = outlook.judge(values, sizes, period, time, self._ongoing)
        numbers[EXPECTED] = judgement.bands
        scores = np.nan_to_num(judgement.scores)

        faults = batch.faults | self._stale(name, period)
        error = " ".join([why for key, why in faults.items() if key not in self._excused][:_MOST_TOLD]) or None
        value = math.inf if error else float(scores.max())
        is_whole = period is None or period.is_whole
        status: Status = "held" if not is_whole else "alarm" if value > outlook.limit else "normal"
        began = beginnings(history, outlook, judgement) if value > outlook.limit else []
        counts = None if batch.absent else batch.counts
        record = Record(name, period, status, numbers, counts, began=tuple(began), faults=tuple(faults))
        findings = findings_of(gauges, history, batch, record, judgement, outlook.limit)
        check = BatchCheck(
            value,
            outlook.limit,
            self._rate,
            self._summary(batch, name, error, findings, is_whole),
            self._by_column(judgement.scores),
            error,
            (*self._of_history, *self._of_batch(batch, is_whole, findings)),
            name=name,
            period=period,
            rows=batch.counts.rows,
            findings=findings,
            since=self._error_start(name) if error else findings[0].since if findings else None,
            _bands=gauges.bands(numbers),
        )
        return check, record

    def refusal(self, error: str, name: str | None, period: Period | None) -> tuple[BatchCheck, Record]:
        """For a batch that could not be counted."""
        limit, summary, since = self.outlook.limit, f"not compared: {error}", self._error_start(name)
        check = BatchCheck(math.inf, limit, self._rate, summary, {}, error, (), name=name, period=period, since=since)
        return check, Record(name, period, "alarm", None)

    @property
    def knows_rows(self) -> bool:
        """Whether it has a forecast for how many there are."""
        return not np.isnan(self.outlook.forecast.rows_at(None))

    def of_timing(self, period: Period | None) -> Iterator[Notice]:
        """For a period that is recorded for the first time."""
        periods = [each.period for each in self.history.records[-_LOOKED_BACK:]]
        if period is None or not in_order(periods):
            return
        last = max((each for each in periods if each), key=lambda each: each.start)
        if period.number <= last.number:
            yield Notice("late-period", f"The rows of {period.name} came after those of {last.name} were recorded.")
        skipped = (Period.numbered(n, period.every) for n in range(last.number + 1, period.number)[-_LOOKED_BACK:])
        if missing := [each.name for each in skipped if self.outlook.forecast.rows_at(each) >= _SURELY_SOME]:
            sentence = f"No batch was recorded for {first_few(missing, _MOST_TOLD)}, where rows were expected."
            yield Notice("missing-period", f"{sentence} Record an empty one, with its period, to raise an alarm.")

    def _stale(self, name: str | None, period: Period | None) -> dict[str, str]:
        """Yesterday's file, sent again in place of today's, is ordinary in all but its dates."""
        if period is None or name == period.name:
            return {}
        for other in self.history.records[-_LOOKED_BACK:]:
            if other.brought_rows and other.period and other.period.start == period.start and other.name != name:
                return {_DATES: f"Its rows are of {period.name}, which {other.name} has brought already."}
        return {}

    @cached_property
    def _ongoing(self) -> Floats:
        """1 or -1 for each statistic whose rise or fall is alarming, and otherwise 0."""
        last = self.history.window[-1]
        off = [each.statistic for each in last.began if each.is_off and last.status == "alarm"]
        found = np.zeros(len(self.gauges.statistics))
        found[off] = np.sign(np.nan_to_num(self.outlook.spreads.deviations[-1, off]))
        return found

    @cached_property
    def _rate(self) -> float:
        return max(self.history.rate, 1 / (self._periods + 1))

    @property
    def _periods(self) -> int:
        return int(np.count_nonzero(~np.isnan(self.outlook.scores)))

    @cached_property
    def _excused(self) -> set[str]:
        """The columns whose loss was accepted, and which have not come back."""
        normal = self.history.records[: self.history.episode.start]
        return set(next((each.faults for each in reversed(normal) if each.brought_rows), ()))

    def _error_start(self, name: str | None) -> str | None:
        for record in reversed(self.history.records):
            if record.status != "alarm" or not (record.said and record.said["error"]):
                break
            name = record.name
        return name

    def _by_column(self, scores: Floats) -> dict[str | int, float]:
        found: dict[str | int, float] = {}
        for position in np.argsort(-scores, kind="stable")[: np.count_nonzero(~np.isnan(scores))].tolist():
            for column in self.gauges.statistics[position].columns:
                found.setdefault(column, float(scores[position]))
        return found

    def _summary(
        self, batch: Batch, name: str | None, error: str | None, findings: Sequence[Alarm], is_whole: bool
    ) -> str:
        said = [f"not compared: {error}"] if error else []
        said += [
            each.sentence + ("" if each.since == name else f", since {each.since}") for each in findings[:_MOST_TOLD]
        ]
        if len(findings) > _MOST_TOLD:
            said.append(f"and {count(len(findings) - _MOST_TOLD, 'other change')}")
        if not (said or is_whole):
            said.append("unfinished, and held back")
        if not said and self._is_small(batch):
            said.append("too few rows to show much")
        if batch.extra:
            said.append(f"new column {listing(batch.extra)}")
        return " | ".join(said) or USUAL

    def _is_small(self, batch: Batch) -> bool:
        # The first column's share of missing values rests on all the rows.
        return bool(0 < batch.counts.rows < _FAR_SMALLER * self.outlook.forecast.scales.usual_sizes[REPEATS + 1])

    def _of_batch(self, batch: Batch, is_whole: bool, findings: Sequence[Alarm]) -> Iterator[Notice]:
        if not is_whole:
            yield Notice(
                "unfinished-period",
                "A period is unfinished, so it raises an alarm only for what a whole one could not hold, and is not "
                "learnt from. Check it again when it is whole.",
            )
        elif self._is_small(batch):
            yield Notice("few-rows", "A batch is far smaller than the periods, so only a gross change can show.")
        if batch.extra:
            sentence = f"The reference has no column {listing(batch.extra)}, so that was not compared."
            yield Notice("new-column", sentence)
        watch = self.gauges.watch
        dated = {each.field.name for each in watch.columns if each.field.kind == "date" and not each.field.measure}
        if dates := [each.column for each in findings if each.column in dated]:
            remedy = f"If they move on with every batch, name the column as {option('time')}, or leave it out."
            yield Notice("separating-column", f"Dates in {listing(dates)} raised an alarm. {remedy}")

    @cached_property
    def _of_history(self) -> list[Notice]:
        notices = list(self.notices)
        window, outlook = self.history.window, self.outlook
        odd = [t for t in np.flatnonzero(odd_ones(outlook.scores)).tolist() if window[t].status == "reference"]
        if odd and all(each.status in ("reference", "held") for each in self.history.records):
            worst = [self.gauges.statistics[int(np.nanargmax(np.abs(outlook.spreads.deviations[t])))] for t in odd]
            columns = listing(dict.fromkeys("rows" if each.column is None else each.column for each in worst))
            names = first_few([str(window[t].name) for t in odd], _MOST_TOLD)
            sentence = (
                f"The reference is far from its own forecast in {columns} at {names}. That does not widen the limits, "
                "so a batch like it will raise an alarm."
            )
            notices.append(Notice("odd-period", sentence))
        if self._rate > self.history.rate:
            notices.append(self._few_periods())
        return notices

    def _few_periods(self) -> Notice:
        rate = self.history.rate
        return Notice(
            "few-periods",
            f"The reference's {self._periods} periods cannot show a false-alarm rate of {percent(rate)}, so the limit "
            f"is for {percent(self._rate)}, the lowest that they can. Give {periods_needed(rate)} periods, or pass "
            f"{option('false_alarm_rate', math.ceil(100 * self._rate) / 100)}.",
        )
