"""The answers from two tables whose rows are all in memory."""

from collections.abc import Iterator, Sequence
from copy import copy
from dataclasses import replace
from typing import Any

import numpy as np

from fdiv._core.arrays import Floats, Integers
from fdiv._core.checks import listing
from fdiv._core.notices import Notice
from fdiv._core.results import Change, Estimate, Explanation, Segment, TwoSampleTest
from fdiv._runtime.threads import single_threaded_blas
from fdiv.methods import registry
from fdiv.methods.base import PairMethod
from fdiv.methods.classifier import Classifier, ClassifierFit
from fdiv.profiles.by_column import changes_by_column
from fdiv.samples.answers.base import Cited, Input, RowScores, Settings
from fdiv.samples.explaining.explanation import explanation
from fdiv.samples.explaining.importance import importance_weights
from fdiv.samples.explaining.segments import find_segments
from fdiv.samples.explaining.shares import column_shares
from fdiv.samples.fits import Fits
from fdiv.samples.testing.overall import overall_test
from fdiv.tables.design.design import FOLDS, Design
from fdiv.tables.design.reading import Declared
from fdiv.tables.design.roles import is_name, with_target
from fdiv.tables.meaning.column.field import EMPTY, Field
from fdiv.tables.meaning.column.formatting import cells_in_words
from fdiv.tables.meaning.shared import shared_columns
from fdiv.tables.pair import Pair
from fdiv.tables.values.table import Column, Table
from fdiv.theory import catalogue
from fdiv.theory.divergence import Divergence


class FromRows:
    def __init__(self, tables: Sequence[Table], declared: Declared, settings: Settings) -> None:
        named = (*declared.keep, declared.groups, declared.time, declared.weights, settings.target)
        self.tables, self.schema_change = shared_columns(tables, [str(name) for name in named if is_name(name)])
        self.target: str | int | None = None
        if settings.target is not None:
            self.tables, self.target = with_target(self.tables, settings.target)
            declared = declared._replace(keep=[*declared.keep, self.target])
        self.declared = declared
        self._nan_policy = settings.nan_policy
        self._shown = [] if declared.show is None else [any_column(each, declared.show) for each in self.tables]
        pair = Pair.of_tables(self.tables, settings.nan_policy, declared, self.schema_change)
        self._method = registry.for_pair(settings.method, min(pair.sizes) if pair.design.is_plain else FOLDS)
        self.fits = Fits(pair, settings.scale, settings.rng, settings.hardware)
        self.chosen(None)
        registry.check_device(self._method, settings.device)

    @property
    def pair(self) -> Pair:
        return self.fits.pair

    @property
    def inputs(self) -> list[Input]:
        schema = self.pair.schema
        notes = []
        if empty := [field.name for field in schema.fields if field.left_out == EMPTY]:
            notes.append(f"left out the empty {'column' if len(empty) == 1 else 'columns'} {listing(empty)}")
        found = []
        for table in self.tables:
            listed = schema.listed_in(table)
            kinds = [str((field.source or field).kind) for field in listed.values()]
            found.append(Input(table.name, len(table), list(listed), kinds, [*table.notes, *notes]))
        return found

    @property
    def fields(self) -> list[Field]:
        return self.pair.fields

    @property
    def design(self) -> Design:
        return self.pair.design

    @property
    def method_name(self) -> str:
        return self._method.name

    @property
    def rows(self) -> "FromRows":
        return self

    @property
    def can_explain(self) -> bool:
        return min(self.pair.sizes) >= Classifier()._fewest_rows

    @property
    def classifier(self) -> PairMethod:
        """Only the classifier scores rows, whichever method gives the estimate."""
        return self._method if isinstance(self._method, Classifier) else self.chosen(Classifier())

    @property
    def ratio(self) -> ClassifierFit:
        return self.fits.of(self.classifier)

    def chosen(self, method: Any) -> PairMethod:
        """None stands for the comparison's own."""
        chosen = self._method if method is None else registry.for_pair(method, min(self.pair.sizes))
        registry.check_sizes(chosen, self.pair.samples)
        registry.check_design(chosen, self.design)
        return chosen

    def estimate(self, divergence: Divergence, method: Any = None) -> Estimate:
        return self.fits.estimate(self.chosen(method), divergence)

    def test(self, n_resamples: int, of_all_rows: float | None = None) -> TwoSampleTest:
        """If these rows are a sample, `of_all_rows` is the p-value of all the rows' counts."""
        classifier = self.classifier if self.can_explain else None
        key = ("test", n_resamples, of_all_rows)
        log_density = self._log_density()
        return self.fits.once(key, lambda: overall_test(self.fits, classifier, n_resamples, of_all_rows, log_density))

    def changes(self) -> dict[str | int, Change]:
        return self.fits.once("by column", lambda: changes_by_column(self.fits.changes, self.fits.counted))

    def segments(self) -> list[Segment]:
        return self.fits.once("segments", lambda: find_segments(self.fits.binned, self.fits.rng()))

    def explain(self, divergence: Divergence) -> Explanation:
        fits, ratio, total = self.fits, self.ratio, self.estimate(divergence)

        def shares() -> Floats:
            return column_shares(fits.changes, fits.binned, ratio.estimate(catalogue.get("js")).value, fits.rng())

        def explained() -> Explanation:
            return explanation(self.pair, total, fits.once("shares", shares) if total.value else None, ratio.held_out)

        return fits.once(("explain", divergence, total.divergence), explained)

    def cited(self, explanation: Explanation) -> list[Cited]:
        return [self.cite(side, rows) for side, rows in enumerate((explanation.typical_x, explanation.typical_y))]

    def cite(self, side: int, rows: Integers) -> Cited:
        texts = cells_in_words(self._shown[side], rows) if self._shown else []
        return Cited(self.tables[side].file_rows(rows).tolist(), texts)

    def pictured(self, name: str | int) -> tuple[Field, list[Floats]]:
        index, field = next((i, each) for i, each in enumerate(self.pair.schema.fields) if each.name == name)
        return field, [sample.columns[index] for sample in self.pair.samples]

    def scores(self) -> Iterator[RowScores]:
        with single_threaded_blas():
            held_out = self.ratio.held_out
        for side, (table, sample, rows) in enumerate(zip(self.tables, self.pair.samples, self.pair.rows, strict=True)):
            yield RowScores(side, table.file_rows(np.arange(len(table))), sample.in_table(held_out[rows]))

    def importance_weights(self) -> tuple[Floats, list[Notice]]:
        with single_threaded_blas():
            return importance_weights(self.ratio)

    def keeping(self, columns: Sequence[str | int]) -> "FromRows":
        return self._read_as(self.declared._replace(keep=[*self.declared.keep, *columns]))

    def without_series(self) -> "FromRows":
        return self._read_as(self.declared._replace(may_be_series=False))

    def of_column(self, name: str | int) -> "FromRows":
        return self.of_columns([name])

    def of_columns(self, names: Sequence[str | int]) -> "FromRows":
        places = [[field.name for field in self.pair.fields].index(name) for name in names]
        independent = Design(self.design.sizes, row_weights=self.design.row_weights, missing=self.design.missing)
        return self.of_pair(self.pair.only(places, independent))

    def of_pair(self, pair: Pair) -> "FromRows":
        other = copy(self)
        other.fits = self.fits.of_pair(pair)
        return other

    def _log_density(self) -> Floats | None:
        """At the rows of x and then of y, if one side was drawn from a model whose density is known."""
        return None

    def _read_as(self, declared: Declared) -> "FromRows":
        other = self.of_pair(Pair.of_tables(self.tables, self._nan_policy, declared))
        other.declared = declared
        return other


def any_column(table: Table, name: str | int) -> Column:
    """It may be one that was not selected."""
    return replace(table, contents=[*table.columns, *table.aside]).column(str(name))
