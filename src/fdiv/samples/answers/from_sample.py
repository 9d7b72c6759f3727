"""The answers from the counts of all the rows, and from models of a sample of them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from fdiv._core.arrays import Floats
from fdiv._core.notices import InputError, Notice
from fdiv._core.results import LEVEL, Change, Estimate, Explanation, Segment, TwoSampleTest
from fdiv._core.spelling import option
from fdiv._runtime.threads import single_threaded_blas
from fdiv.methods.classifier import Classifier, overlap_notices
from fdiv.profiles.comparing.rare import RareFault, rare_faults
from fdiv.samples.answers.base import Cited, Input, RowScores
from fdiv.samples.answers.from_counts import FromCounts
from fdiv.samples.answers.from_rows import FromRows
from fdiv.samples.answers.passes import FaultyRows, Scorer, Weigher
from fdiv.samples.explaining.conditions import condition_in_words
from fdiv.samples.explaining.explanation import TYPICAL_ROWS
from fdiv.samples.explaining.segments import MOST_RULES
from fdiv.samples.explaining.shares import is_visible
from fdiv.samples.fits import at_least
from fdiv.tables.design.design import Design
from fdiv.tables.design.sampling import Rows
from fdiv.tables.meaning.column.field import Field
from fdiv.tables.meaning.matching import SchemaChange
from fdiv.theory import catalogue
from fdiv.theory.divergence import Divergence

_FOUND = ("value", "relation", "partner", "summary", "upper")


@dataclass(frozen=True, eq=False)
class FromSample:
    rows: FromRows
    counts: FromCounts
    sources: Sequence[Rows | None]  # None for a profile, whose rows are not at hand
    nan_policy: str

    def __getstate__(self) -> dict[str, Any]:
        """An open stream or a database does not pickle, and no answer but the rows' own scores needs it again."""
        return self.__dict__ | {"sources": [None, None]}

    @property
    def inputs(self) -> list[Input]:
        found = []
        for counted, sampled in zip(self.counts.inputs, self.rows.inputs, strict=True):
            note = [f"models learnt from {sampled.rows:,} of them"] if sampled.rows < counted.rows else []
            found.append(counted._replace(notes=[*note, *dict.fromkeys([*counted.notes, *sampled.notes])]))
        return found

    @property
    def fields(self) -> list[Field]:
        return self.counts.fields

    @property
    def design(self) -> Design:
        return self.counts.design

    @property
    def schema_change(self) -> SchemaChange:
        return self.counts.schema_change

    @property
    def method_name(self) -> str:
        return self.rows.method_name

    @property
    def can_explain(self) -> bool:
        return self.rows.can_explain

    @cached_property
    def faults(self) -> list[RareFault]:
        share = min(
            sampled.rows / whole.rows for sampled, whole in zip(self.rows.inputs, self.counts.inputs, strict=True)
        )
        return rare_faults(self.counts.pair, self.counts.found, share)

    def estimate(self, divergence: Divergence, method: Any = None) -> Estimate:
        found = self.rows.estimate(divergence, method)
        notices = [*found.warnings, *self.counts.notices]
        if not isinstance(self.rows.chosen(method), Classifier):
            sizes = " and ".join(f"{each.rows:,}" for each in self.rows.inputs)
            notices.append(Notice("subsample", f"The {found.method} method used a random sample, of {sizes} rows."))
        elif divergence == catalogue.get("js"):
            found = at_least(found, replace(self.counts.estimate_at(self.counts.total.least, []), method=found.method))
        elif not any(notice.code == "little-overlap" for notice in notices):
            notices += overlap_notices(self._shares_apart, divergence)
        details = self.rows.estimate(divergence, method).details | {"rows_counted": [*self.design.sizes]}
        details.pop("reading", None)
        if self.design.set_aside or not self.design.is_plain:
            details["reading"] = str(self.design)
        return replace(found, warnings=_once_each(notices), details=details)

    def test(self, n_resamples: int) -> TwoSampleTest:
        found = self.rows.test(n_resamples, self.counts.found.pvalue)
        return replace(found, warnings=_once_each([*found.warnings, *self.counts.notices]), reading=str(self.design))

    def changes(self) -> dict[str | int, Change]:
        """The sample's own bins may show what a profile's cannot, as when words too rare to list were renamed."""
        found = self.counts.changes()
        unseen = {
            name: replace(found[name], **{key: getattr(change, key) for key in _FOUND}, pvalue=2 * change.pvalue)
            for name, change in self.rows.changes().items()
            if 2 * change.pvalue <= LEVEL and name in found and found[name].pvalue > LEVEL
        }
        return dict(sorted((found | unseen).items(), key=lambda each: -max(each[1].value, each[1].relation)))

    def segments(self) -> list[Segment]:
        found = self.rows.segments()
        told = {name for segment in found for name in segment.columns}
        for fault in self.faults:
            field = self.counts.pair.fields[fault.bins.columns[0]]
            if fault.bins.role == "value" and field.name not in told:
                rule = condition_in_words(field, fault.bins, fault.holds)
                share_x, share_y = fault.shares.tolist()
                found = [*found, Segment(rule, (field.name,), share_x, share_y, fault.js)]
        return sorted(found, key=lambda each: -each.value)[:MOST_RULES]

    def explain(self, divergence: Divergence) -> Explanation:
        total = self.estimate(divergence)
        found = self.rows.explain(divergence)
        x, y = (table.file_rows(np.arange(len(table))) for table in self.rows.tables)
        typical_x, typical_y = (np.array(each.rows, int) for each in self._typical(found))
        found = replace(found, estimate=total, rows_x=x, rows_y=y, typical_x=typical_x, typical_y=typical_y)
        if self._is_seen_in_counts_only:
            return replace(found, shares=self.counts.shares(self.counts.total.value), _notices=())
        return found

    def cited(self, explanation: Explanation) -> list[Cited]:
        return self._typical(self.rows.explain(catalogue.get("js")))

    def pictured(self, name: str | int) -> tuple[Field, Sequence[Floats]]:
        is_sampled = any(field.name == name for field in self.rows.fields)
        return self.rows.pictured(name) if is_sampled else self.counts.pictured(name)

    def scores(self) -> Iterator[RowScores]:
        if not any(self.sources):
            raise InputError("Scoring rows needs them at hand, and neither a profile nor a pickle has them.")
        for side, source in enumerate(self.sources):
            if source is not None:
                yield from self._each(side, source, self._scorer(side))

    def importance_weights(self) -> tuple[Floats, list[Notice]]:
        if (source := self.sources[0]) is None:
            raise InputError(f"Weights are for the rows of x, and a profile has them only with {option('keep_rows')}.")
        weigher = Weigher(self._scorer(0), self.counts.pair.layout)
        weights = np.concatenate(list(self._each(0, source, weigher)))
        weights /= np.nanmean(weights)
        return np.nan_to_num(weights, copy=False), self.rows.importance_weights()[1]

    def keeping(self, columns: Sequence[str | int]) -> FromRows:
        return self.rows.keeping(columns)

    def without_series(self) -> FromCounts:
        return self.counts.without_series()

    def of_column(self, name: str | int) -> FromCounts:
        return self.counts.of_column(name)

    @property
    def _is_seen_in_counts_only(self) -> bool:
        js = self.rows.ratio.estimate(catalogue.get("js")).value
        return self.counts.total.least > 0 and not is_visible(js, self.rows.pair)

    @property
    def _shares_apart(self) -> Floats:
        """Of y, then of x: the share that a rare fault puts where the other has no rows."""
        apart = [fault.shares for fault in self.faults if not fault.shares.all()]
        return np.max([np.zeros(2), *apart], axis=0)[::-1]

    def _typical(self, of_sample: Explanation) -> list[Cited]:
        cited = self.rows.cited(of_sample)
        is_counted = self.faults and self._is_seen_in_counts_only
        return [
            Cited([], []) if source is None else self._faulty_rows[side] if is_counted else cited[side]
            for side, source in enumerate(self.sources)
        ]

    @cached_property
    def _faulty_rows(self) -> list[Cited]:
        """The first rows of the largest rare fault, which take a pass of their own."""
        found = [Cited([], []), Cited([], [])]
        fault = self.faults[0]
        if (source := self.sources[fault.side]) is not None:
            finder = FaultyRows(self.counts.pair.layout, self._absent(fault.side), fault, self.rows.declared.show)
            rows, texts = found[fault.side]
            for cited in self._each(fault.side, source, finder):
                rows += cited.rows[: TYPICAL_ROWS - len(rows)]
                texts += cited.texts[: TYPICAL_ROWS - len(texts)]
                if len(rows) == TYPICAL_ROWS:
                    break
        return found

    def _absent(self, side: int) -> list[str]:
        return [name for name in self.counts.pair.layout.kinds if name not in self.counts.reading.compared]

    def _scorer(self, side: int) -> Scorer:
        with single_threaded_blas():
            return Scorer.of(self.rows, side, self.counts.pair.layout, self._absent(side), self.faults, self.nan_policy)

    def _each(self, side: int, source: Rows, work: Any) -> Iterator[Any]:
        table = self.rows.tables[side]
        with single_threaded_blas():
            yield from source.each(work, table, self.rows.fits.hardware.threads, f"Scoring {source.name}")


def _once_each(notices: Sequence[Notice]) -> tuple[Notice, ...]:
    """The sample and the counts may both tell of too few groups, or of the columns."""
    by_kind = {
        notice.code if notice.code in ("few-groups", "schema-changed", "same-rows") else notice: notice
        for notice in notices
    }
    return tuple(by_kind.values())
