"""The periods that have come so far, and what follows from them for the next export."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from fdiv._core.notices import InputError
from fdiv._core.text import count, first_few
from fdiv.feeds import edges
from fdiv.feeds.edges import Span
from fdiv.tables.period import Period

# More batches come from a mistake, such as a stray date or a column of identifiers.
MOST_BATCHES = 10_000
# An export is one period long if it ends within this share of a period of the time at which it started.
_SAME_TIME = 0.05
# Such an export is the period that holds more of it. This is just past a half, so that one made at noon never wavers.
_MIDDLE = 0.52


class TooManyBatches(InputError):
    """A fault in how the data are cut, and so no news about the data."""


class BadBatch(InputError):
    """Why one batch cannot be checked. It takes that batch's place in the history."""

    period: Period | None = None

    @classmethod
    def of(cls, error: object, period: Period | None) -> "BadBatch":
        bad = cls(str(error))
        bad.period = period
        return bad


class Seen(NamedTuple):
    span: Span
    covered: tuple[float, float] = (0.0, 1.0)
    digest: str | None = None  # of its rows
    runs_on: bool = False  # its export reached into the next period


class Plan(NamedTuple):
    periods: dict[int, Period]  # the batches, by number and in order, with the empty ones
    spans: dict[int, Span]  # of those that have rows
    moved: dict[int, int]  # the batch of a period whose rows go with another's
    faults: list[tuple[str, InputError]]


@dataclass
class Calendar:
    every: str
    seen: dict[int, Seen] = field(default_factory=dict)
    reference_end: int | None = None  # the number of the reference's last period
    is_resumed: bool = False  # what it has seen is stored, so the next export should follow on

    def plan_reference(self, spans: dict[int, Span], name: str, notes: list[str]) -> Plan:
        check_batch_count(name, min(spans), max(spans), self.every)
        stray = edges.strays(spans, self.every)
        if stray:
            notes.append(f"left out {self._rows_in(stray, spans)}, far from the rest")
        spans = {number: span for number, span in spans.items() if number not in stray}
        self.reference_end = max(spans)
        return Plan(self._periods(spans, range(min(spans), max(spans) + 1)), spans, {}, [])

    def plan(self, spans: dict[int, Span], name: str, notes: list[str]) -> Plan:
        """Of an export's periods. `notes` gains a line for the rows that are held back."""
        check_batch_count(name, min(spans), max(spans), self.every)
        if plan := self._as_one_period(spans, notes):
            return plan
        if late := self._late(spans):
            notes.append(f"left out {self._rows_in(late, spans)}, since more of those periods' rows came before")
            spans = {number: span for number, span in spans.items() if number not in late}
        faults: list[tuple[str, InputError]] = []
        if stray := edges.strays(spans, self.every):
            message = f"{name} has {self._rows_in(stray, spans)}, far from the rest. Mend those dates."
            faults.append((f"{name}: stray dates", InputError(message)))
            spans = {number: span for number, span in spans.items() if number not in stray}

        first, last = min(spans), max(spans)
        periods = self._periods(spans, range(first, last + 1))
        if self._follows_on(first, spans[first]):
            # Nothing else can hold the rows that its start lacks, so they are missing.
            periods[first] = replace(periods[first], covered=(0, periods[first].covered[1]))
        if self.is_resumed:
            periods = self._without_lesser(periods, spans, notes)
        return Plan(self.missing_before(first, notes) | periods, spans, {}, faults + self.unfinished_before(first))

    def missing_before(self, first: int, notes: list[str]) -> dict[int, Period]:
        """The periods between the last stored one and this."""
        if not (self.is_resumed and self.seen):
            return {}
        if not self._is_soon(first):
            notes.append(f"took the {count(first - max(self.seen) - 1, self.every)} since the reference as not watched")
            return {}
        check_batch_count("The time since the last run", max(self.seen), first, self.every)
        return self._whole(range(max(self.seen) + 1, first))

    def unfinished_before(self, first: int) -> list[tuple[str, InputError]]:
        """The last stored period, if it was unfinished and this export has passed it by."""
        last = max(self.seen, default=first)
        if not self.is_resumed or last >= first or last == self.reference_end or self.seen[last].covered[1] == 1:
            return []
        period = Period.numbered(last, self.every)
        end = edges.in_words(period, self.seen[last].covered[1])
        return [(period.name, BadBatch.of(f"Its rows end at {end}, and the rest never came.", period))]

    def brings_news(self, numbers: Iterable[int]) -> bool:
        return any(number not in self.seen or self.seen[number].covered != (0, 1) for number in numbers)

    def is_passed_over(self, number: int, digest: str | None, brings_news: bool) -> bool:
        """A file that grows brings old periods again, whose alarms are over. A rerun says what it said before."""
        is_same = self.is_resumed and digest is not None and number in self.seen and self.seen[number].digest == digest
        return is_same and (brings_news or (self.reference_end is not None and number <= self.reference_end))

    def _as_one_period(self, spans: dict[int, Span], notes: list[str]) -> Plan | None:
        """If two parts make one, as when an export runs from 06:40 to 06:40, or local days are stored in UTC."""
        first, last = min(spans), max(spans)
        if last != first + 1:
            return None
        early, late = self._periods(spans, range(first, last + 1)).values()
        start, end = early.covered[0], late.covered[1]
        if early.is_whole or late.is_whole or abs(start - end) > _SAME_TIME:
            return None
        home, other = (early, late) if start < _MIDDLE else (late, early)
        notes.append(f"took the {self.every} from {edges.in_words(early, start)} as {home.name}")
        periods = self.missing_before(home.number, notes) | self._whole([home.number])
        both = Span(spans[first].rows + spans[last].rows)
        return Plan(periods, {home.number: both}, {other.number: home.number}, self.unfinished_before(first))

    def _whole(self, numbers: Iterable[int]) -> dict[int, Period]:
        return {number: Period.numbered(number, self.every) for number in numbers}

    def _periods(self, spans: Mapping[int, Span], numbers: range) -> dict[int, Period]:
        """Only the first can start late, and only the last can end early."""
        first, last = numbers[0], numbers[-1]
        # A stored period that later ones have followed ended as it did, finished or not.
        known = {number: seen.span for number, seen in self.seen.items()} | dict(spans)
        starts = {number: span for number, span in known.items() if number not in (first, min(known))}
        ends = {number: span for number, span in known.items() if number not in (last, max(known))}
        periods = self._whole(numbers)
        if spans[first].rows and edges.starts_late(first, spans[first], starts, self.every):
            periods[first] = replace(periods[first], covered=(spans[first].first, 1))
        if spans[last].rows and edges.ends_early(last, spans[last], ends, self.every):
            periods[last] = replace(periods[last], covered=(periods[last].covered[0], spans[last].last))
        return periods

    def _late(self, spans: Mapping[int, Span]) -> list[int]:
        """The first periods, if they have come before with over twice the rows. Some rows always arrive late."""
        if not (self.is_resumed or self.brings_news(spans)):
            return []
        late = []
        for number in list(spans)[:-1]:
            if not (number in self.seen and 2 * spans[number].rows < self.seen[number].span.rows):
                break
            late.append(number)
        return late

    def _is_soon(self, first: int) -> bool:
        """A reference may be from long ago. It is, if more periods have passed since than it has."""
        last = max(self.seen)
        return last != self.reference_end or first - last - 1 <= len(self.seen)

    def _follows_on(self, first: int, span: Span) -> bool:
        earlier = [number for number in self.seen if number < first]
        if not (self.is_resumed and earlier and self._is_soon(first)) or self.seen[max(earlier)].runs_on:
            return False
        # A run of the same export again is read as it was the first time.
        return first not in self.seen or (self.seen[first].span.first == span.first and not self.seen[first].covered[0])

    def _without_lesser(
        self, periods: dict[int, Period], spans: Mapping[int, Span], notes: list[str]
    ) -> dict[int, Period]:
        """Neither a part of a period nor a gap replaces what is stored of it."""

        def is_lesser(number: int, period: Period) -> bool:
            if number not in self.seen:
                return False
            if number not in spans:
                return self.seen[number].span.rows > 0
            (first, last), (stored_first, stored_last) = period.covered, self.seen[number].covered
            return stored_first <= first and last <= stored_last and period.covered != self.seen[number].covered

        lesser = {number: period.name for number, period in periods.items() if is_lesser(number, period)}
        if lesser:
            notes.append(f"kept what is stored of {first_few(list(lesser.values()), 3)}, which is more than came now")
        return {number: period for number, period in periods.items() if number not in lesser}

    def _rows_in(self, numbers: list[int], spans: Mapping[int, Span]) -> str:
        names = [Period.numbered(number, self.every).name for number in numbers]
        return f"{count(sum(spans[number].rows for number in numbers), 'row')} of {first_few(names, 3)}"


def check_batch_count(name: str, first: int, last: int, every: str) -> None:
    if last - first >= MOST_BATCHES:
        start, end = (Period.numbered(number, every).name for number in (first, last))
        raise too_many(name, f"from {start} to {end}", ", or mend any stray date")


def too_many(name: str, where: str, or_else: str = "") -> TooManyBatches:
    return TooManyBatches(
        f"{name} makes over {MOST_BATCHES:,} batches {where}, and that is the limit. Make them larger{or_else}."
    )
