"""Many batches against a reference, with a limit from how much the reference's own periods differ."""

import math
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from fdiv._core.arrays import Floats, Integers, Seed
from fdiv._core.checks import generator, listing
from fdiv._core.notices import InputError, Notice, notice_fields
from fdiv._core.spelling import option
from fdiv._core.text import count, named, normalize_name
from fdiv._runtime.threads import single_threaded_blas
from fdiv.report.batches import USUAL, batches_report
from fdiv.samples import sentences
from fdiv.samples.comparison import Comparison
from fdiv.streams.limits import Limit, limit_of, periods_needed
from fdiv.streams.measures import Profiles
from fdiv.tables import periods
from fdiv.tables.design.reading import Declared
from fdiv.tables.design.roles import take_roles
from fdiv.tables.meaning.aspects import Gaps
from fdiv.tables.meaning.identifiers import IDENTIFIER
from fdiv.tables.meaning.missing import gaps
from fdiv.tables.meaning.prepared import Prepared
from fdiv.tables.values.frames import as_table
from fdiv.tables.values.table import Column, Table

_FEWEST_PERIODS, _MOST_PERIODS, _PERIOD_ROWS = 4, 200, 10
# So many of the reference's rows give the figures in a sentence.
_SENTENCE_ROWS = 50_000


@dataclass(frozen=True, repr=False)
class BatchCheck:
    """What `Monitor.check` found.

    Attributes:
        value: How far the batch's oddest column lies from the reference's periods, in their standard deviations.
            It is infinite if the batch could not be compared.
        limit: What the reference's own periods exceed only at the false-alarm rate.
        false_alarm_rate: The rate that the limit holds. It is above the one asked for if there are too few periods.
        summary: What changed, in words.
        columns: Each column's own value, the largest first.
        error: Why the batch could not be compared, or None.
        warnings: A `Notice` for each doubt.

    Examples:
        >>> import numpy as np, fdiv
        >>> weeks = list(np.random.default_rng(0).normal(size=(20, 100, 2)))
        >>> fdiv.Monitor(weeks).check(np.empty((0, 2))).error
        'The batch has no rows.'
    """

    value: float
    limit: float
    false_alarm_rate: float
    summary: str
    columns: dict[str | int, float]
    error: str | None
    warnings: tuple[Notice, ...]
    _compare: Callable[[], Comparison] = field(compare=False)

    @property
    def alarm(self) -> bool:
        return self.value > self.limit

    @cached_property
    def comparison(self) -> Comparison:
        """Of the reference with the batch. It is made when it is first asked for."""
        return self._compare()

    def to_dict(self) -> dict[str, Any]:
        """The attributes, as plain values."""
        keys = ("value", "limit", "alarm", "false_alarm_rate", "summary", "error")
        columns = {str(name): value for name, value in self.columns.items()}
        return {key: getattr(self, key) for key in keys} | {"columns": columns} | notice_fields(self.warnings)

    def __repr__(self) -> str:
        headline = (
            f"BatchCheck({'alarm' if self.alarm else 'ok'}, {self.value:.3g} against {self.limit:.3g}: {self.summary})"
        )
        return "\n".join([headline, *(f"  Warning: {sentence}" for sentence in self.warnings)])


class Monitor:
    """Checks batches against a reference. Variation that the reference's own periods show raises no alarm.

    Each period is scored against the others, and the limit is a rank among those scores. If a batch is like one more
    period, it exceeds that with at most the stated chance.

    Args:
        reference: A list of batches, which are its periods; or one table, which is cut into periods like each batch.
        groups: The column whose rows belong together. No period parts them.
        time: The column that orders the rows, or True if they are in order. Neither column is compared.
        false_alarm_rate: The share of ordinary batches that may raise an alarm. Showing 5% takes 19 periods.
        rng: Seeds the random choices.

    Examples:
        >>> import numpy as np, fdiv
        >>> weeks = np.random.default_rng(0).normal(size=(21, 100, 2))
        >>> monitor = fdiv.Monitor(list(weeks[:20]))
        >>> monitor.check(weeks[20]).alarm, monitor.check(weeks[20] + [0, 1]).alarm
        (False, True)

    References:
        Vovk, Gammerman and Shafer (2005), Algorithmic Learning in a Random World, on limits from ranks.
    """

    def __init__(
        self, reference: Any, *, groups: Any = None, time: Any = None, false_alarm_rate: float = 0.05, rng: Seed = None
    ) -> None:
        if not (isinstance(false_alarm_rate, float | np.floating) and 0 < false_alarm_rate < 1):
            raise InputError(f"The false-alarm rate must lie between 0 and 1, such as 0.05; got {false_alarm_rate!r}.")
        if not all(each is None or isinstance(each, str | int) for each in (groups, time)):
            raise InputError("A monitor's groups and time must name columns, since every batch needs its own values.")
        self._rate, self._seed = float(false_alarm_rate), int(generator(rng).integers(2**63))
        self._roles = {"groups": groups, "time": time}
        self._reference, self._periods = periods.joined(reference, "the reference")
        tables, roles = take_roles([self._reference], **self._roles)
        self._prepared = Prepared.of(tables, "keep")
        self._typed = self._prepared.samples[0].matrix(columns=self._prepared.schema.used)
        self._places = periods.places(self._typed, self._prepared.fields, roles, generator(self._seed))
        self._limits: dict[int, Limit] = {}
        most = len(np.unique(self._places if self._periods is None else self._periods))
        self._most_periods = most if self._periods is not None else min(most, len(self._typed) // _PERIOD_ROWS)
        if self._most_periods < _FEWEST_PERIODS:
            raise InputError(
                f"The reference makes only {count(self._most_periods, 'period')}, and it takes {_FEWEST_PERIODS} "
                "to see how much they vary. Give more batches, rows or groups."
            )
        cut = periods.cut(self._places, min(self._most_periods, 20)) if self._periods is None else self._periods
        self._prepared = _without(self._prepared, periods.marking(self._typed, self._prepared.fields, cut))
        self._typed = self._prepared.schema.sample(tables[0]).matrix(columns=self._prepared.schema.used)

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_limits": {}}

    def check(self, batch: Any) -> BatchCheck:
        """A batch that cannot be compared, such as one without a column, raises an alarm rather than an error."""
        try:
            table = as_table(batch, "The batch").copy()
            typed = self._rows_of(table)
        except InputError as error:
            return self._refused(error)
        profiles, limit, rate, scales, notices = self._limit(len(typed))
        with single_threaded_blas():
            scores = profiles.scores(typed) / scales
        fields, by_column, said = self._prepared.fields, *self._findings(profiles.columns, scores, limit, table)
        notices = (*self._prepared.notices, *notices)
        if len(typed) < np.median(profiles.sizes) / 10:
            said = said or ["too few rows to show much"]
            notices += (
                Notice("few-rows", "A batch is far smaller than the periods, so only a gross change can show."),
            )
        if dates := [fields[i].name for i, score in by_column.items() if score > limit and fields[i].kind == "date"]:
            sentence = (
                f"Dates in {listing(dates)} raised an alarm. If they move on with every batch, name the column as"
            )
            notices += (Notice("separating-column", f"{sentence} {option('time')}, or leave it out."),)
        if extra := self._extra_columns(table):
            said.append(f"new column {listing(extra)}")
            notices += (
                Notice("new-column", f"The reference has no column {listing(extra)}, so that was not compared."),
            )
        return BatchCheck(
            float(scores.max()),
            limit,
            rate,
            " | ".join(said) or USUAL,
            {fields[i].name: value for i, value in by_column.items()},
            None,
            notices,
            lambda: Comparison(self._shared(table, extra), Declared(**self._roles), _rng=self._seed),
        )

    def report(self, path: str | os.PathLike[str], checks: Mapping[str, BatchCheck] | Sequence[BatchCheck]) -> None:
        """Write some checks, in order, as one HTML page with a timeline and a map of the columns."""
        listed = checks if isinstance(checks, Iterable) else [checks]
        labelled = list(listed.items() if isinstance(listed, Mapping) else enumerate(listed, 1))
        if not (labelled and all(isinstance(check, BatchCheck) for _, check in labelled)):
            raise InputError("checks must be one or more results of Monitor.check, in a list or by name.")
        batches = [{"name": str(name)} | check.to_dict() for name, check in labelled]
        batches_report(batches).write(path, {"false_alarm_rate": f"{self._rate:g}"})

    def _refused(self, error: InputError) -> BatchCheck:
        def compare() -> Comparison:
            raise error

        _, limit, rate, *_ = next(iter(self._limits.values()), None) or self._limit(len(self._typed))
        return BatchCheck(math.inf, limit, rate, f"not compared: {error}", {}, str(error), (), compare)

    def _findings(
        self, features: Sequence[tuple[int, ...]], scores: Floats, limit: float, table: Table
    ) -> tuple[dict[int, float], list[str]]:
        """Each column's greatest score, and sentences on the greatest changes."""
        fields, ranked = self._prepared.fields, sorted(zip(scores.tolist(), features, strict=True), reverse=True)
        by_column: dict[int, float] = {}
        own = {columns[0]: score for score, columns in reversed(ranked) if len(columns) == 1 and score > limit}
        changed: list[tuple[int, ...]] = []
        for score, columns in ranked:
            by_column |= {i: score for i in columns if i not in by_column}
            # A column's own change moves its relations too, and one broken relation moves others.
            is_told = any(score < 2 * own.get(i, 0) or any(i in told for told in changed) for i in columns)
            if score > limit and columns not in changed and (len(columns) == 1 or not is_told):
                changed.append(columns)
        said = [
            f"{fields[i].name}: "
            + (f"its relation to {named(fields[rest[0]].name)} changed" if rest else self._in_words(i, table))
            for i, *rest in changed[:3]
        ]
        return by_column, said + [f"and {count(len(changed) - 3, 'other change')}"] * (len(changed) > 3)

    def _extra_columns(self, table: Table) -> list[str]:
        if not (table.named and self._reference.named):
            return []
        known = {normalize_name(column.name) for column in self._reference.columns}
        return [column.name for column in table.columns if normalize_name(column.name) not in known]

    def _shared(self, table: Table, extra: Sequence[str]) -> list[Table]:
        """Without the columns that are not monitored."""
        unused = [str(f.name) for f in self._prepared.schema.fields if f.left_out]
        return [self._reference.select(ignored=unused), table.select(ignored=[*unused, *extra])]

    def _rows_of(self, table: Table) -> Floats:
        if not len(table):
            raise InputError(f"{table.name} has no rows.")
        schema = self._prepared.schema
        table = table if table.named else take_roles([table], **self._roles)[0][0]
        sample = schema.sample(table)
        gaps(schema, table, sample)
        for index in (i for i in schema.used if schema.fields[i].kind == "text"):
            meaning = schema.fields[index]
            if self._column(table, index).kind != "text" and (sample.columns[index] == len(meaning.words)).all():
                raise InputError(f"{table.name}: column {meaning.name!r} holds numbers or dates, but should hold text.")
        return sample.matrix(columns=schema.used)

    def _limit(self, batch_rows: int) -> Limit:
        wanted = self._most_periods
        if self._periods is None:
            # Batches of about one size share their periods, and shorter periods only make the limit safer.
            like = math.ceil(1.25 ** math.ceil(math.log(max(1.0, len(self._typed) / batch_rows), 1.25)))
            wanted = min(wanted, max(periods_needed(self._rate), 12, min(like, _MOST_PERIODS)))
        if wanted not in self._limits:
            cut: Integers = periods.cut(self._places, wanted) if self._periods is None else self._periods
            with single_threaded_blas():
                profiles = Profiles(self._prepared.fields, self._typed, cut, generator(self._seed))
                self._limits[wanted] = limit_of(profiles, self._rate, [each.name for each in self._prepared.fields])
        return self._limits[wanted]

    def _column(self, table: Table, index: int) -> Column:
        name = self._prepared.schema.fields[index].name
        return table.column(name) if table.named and isinstance(name, str) else table.columns[index]

    def _in_words(self, place: int, table: Table) -> str:
        meaning, table = (
            self._prepared.fields[place],
            table if table.named else take_roles([table], **self._roles)[0][0],
        )
        column = self._column(table, self._prepared.schema.used[place])
        if meaning.kind == "text" and not meaning.aspect:
            meaning = replace(meaning, words=list(dict.fromkeys([*meaning.words, *column.as_text().words])))
        usual = self._typed[:: 1 + len(self._typed) // _SENTENCE_ROWS, place]
        new = meaning.typed(column, table.name).astype(float)
        return "; ".join(sentences.own_change(meaning, np.sort(usual), np.sort(new)))


def _without(prepared: Prepared, marking: Mapping[int, str]) -> Prepared:
    """Less the columns that mark periods. An identifier is kept for its gaps, since a batch may have more of those."""
    schema, notices = prepared.schema, list(prepared.notices)
    fields = [replace(f, left_out=None).by_aspect(Gaps()) if f.left_out == IDENTIFIER else f for f in schema.fields]
    for place, role in marking.items():
        fields[schema.used[place]] = replace(column := prepared.fields[place], left_out=IDENTIFIER)
        sentence = f"Left out {column.name!r}: each period has values of its own there, so every batch would be new."
        notices.append(Notice("identifier", f"{sentence} Name it as {option(role)}, or leave it out."))
    return replace(prepared, schema=replace(schema, fields=fields), notices=notices)
