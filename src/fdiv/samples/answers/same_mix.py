"""The answers for the same mix of some given columns."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from fdiv._core.arrays import Floats
from fdiv._core.notices import InputError, Notice
from fdiv._core.results import Change, Estimate, Explanation, Segment, TwoSampleTest
from fdiv._core.spelling import option
from fdiv._core.text import named
from fdiv.methods.classifier import Classifier
from fdiv.samples.answers.base import Answers, Cited, Input, RowScores, without_rows
from fdiv.samples.answers.from_rows import FromRows
from fdiv.samples.conditional.changes import changes_for_the_mix
from fdiv.samples.conditional.fits import ConditionalFits
from fdiv.samples.conditional.segments import segments_for_the_mix
from fdiv.samples.explaining.explanation import explanation
from fdiv.samples.explaining.importance import importance_weights
from fdiv.samples.explaining.shares import column_shares
from fdiv.samples.fits import key_of
from fdiv.samples.testing.overall import from_pvalue
from fdiv.tables.design.design import Design
from fdiv.tables.design.reading import indices_of
from fdiv.tables.meaning.column.field import Field
from fdiv.tables.meaning.matching import SchemaChange
from fdiv.theory import catalogue
from fdiv.theory.divergence import Divergence


class SameMix:
    can_explain = True
    method_name = Classifier.name

    def __init__(self, whole: Answers, given: Sequence[str | int]) -> None:
        """`whole` answers for all the columns alike, and has kept the `given` ones as they are."""
        if whole.rows is None:
            raise without_rows(option("given"))
        self._whole = whole
        self._given = given
        self.rows: FromRows = whole.rows
        if self.rows.target is not None:
            raise InputError(f"{option('target')} already takes the other columns as given, so drop {option('given')}.")
        self.fits = self._fits_by(None)

    @property
    def inputs(self) -> Sequence[Input]:
        return self._whole.inputs

    @property
    def fields(self) -> Sequence[Field]:
        return self.rows.fields

    @cached_property
    def design(self) -> Design:
        design = self.rows.design
        names = tuple(self.fields[place].name for place in self.fits.given)
        return replace(design, given=names, missing={**design.missing, **self._whole.design.missing})

    @property
    def schema_change(self) -> SchemaChange:
        return self._whole.schema_change

    def estimate(self, divergence: Divergence, method: Any = None) -> Estimate:
        fits = self._fits_by(method)
        found = self._once(("estimate", fits, divergence, divergence.name), fits.estimate, divergence)
        details = found.details | {"reading": str(self.design)}
        return replace(found, warnings=(*found.warnings, *self._of_a_sample), details=details)

    def of_mix(self, divergence: Divergence) -> Estimate:
        """Of the given columns alone."""
        return self._once(("mix", divergence, divergence.name), lambda: self.fits.of_given.estimate(divergence))

    def test(self, n_resamples: int) -> TwoSampleTest:
        pvalue, notices = self._once("test", lambda: (self.fits.pvalue, self.fits.notices))
        return from_pvalue(pvalue, n_resamples, [*notices, *self._of_a_sample], self.design)

    def changes(self) -> dict[str | int, Change]:
        found = self._once("changes", changes_for_the_mix, self.fits)
        return {name: replace(change, missing=self.design.missing[name]) for name, change in found.items()}

    def segments(self) -> list[Segment]:
        return self._once("segments", segments_for_the_mix, self.fits)

    def explain(self, divergence: Divergence) -> Explanation:
        found = self._explanation(self.estimate(divergence))
        if self._whole is self.rows:
            return found
        x, y = (table.file_rows(np.arange(len(table))) for table in self.rows.tables)
        return replace(found, rows_x=x, rows_y=y, typical_x=x[found.typical_x], typical_y=y[found.typical_y])

    def cited(self, explanation: Explanation) -> list[Cited]:
        return self.rows.cited(self._explanation(explanation.estimate))

    def pictured(self, name: str | int) -> tuple[Field, Sequence[Floats]]:
        """Rows are drawn by their weights, so that the picture is for the same mix."""
        pair = self.fits.balanced.pair
        place = [field.name for field in pair.fields].index(name)
        values = pair.typed.column(place)
        drawn = pair.design.resampled(np.arange(len(values)), self.rows.fits.rng())
        return pair.fields[place], [values[drawn[pair.design.is_x[drawn] == side]] for side in (True, False)]

    def scores(self) -> Iterator[RowScores]:
        self._check_held("Scoring rows")
        pair, scores = self.rows.pair, self._once("scores", lambda: self.fits.gain.log_ratio)
        for side, (table, sample, rows) in enumerate(zip(self.rows.tables, pair.samples, pair.rows, strict=True)):
            yield RowScores(side, table.file_rows(np.arange(len(table))), sample.in_table(scores[rows]))

    def importance_weights(self) -> tuple[Floats, list[Notice]]:
        """Under which x has y's mix."""
        self._check_held("A weight for each row")
        weights, notices = self._once("weights", lambda: importance_weights(self.fits.of_given))
        return weights.copy(), notices

    def keeping(self, columns: Sequence[str | int]) -> "SameMix":
        return SameMix(self.rows.keeping(columns), self._given)

    def without_series(self) -> "SameMix":
        return SameMix(self.rows.without_series(), self._given)

    def of_column(self, name: str | int) -> "SameMix":
        return SameMix(self.rows.of_columns([name, *self.design.given]), self._given)

    @property
    def _of_a_sample(self) -> list[Notice]:
        sizes = [each.rows for each in self.rows.inputs]
        if sizes == [each.rows for each in self.inputs]:
            return []
        sentence = (
            "For the same mix, only a random sample was compared, of {:,} and {:,} rows. The counts of all the rows "
            "were not used, so a fault in a few rows may be missed."
        )
        return [Notice("subsample", sentence.format(*sizes))]

    def _explanation(self, total: Estimate) -> Explanation:
        """Its rows are numbered as those in memory are."""
        shares = self._once("shares", self._shares) if total.value else None
        found = explanation(self.rows.pair, total, shares, self.fits.gain.log_ratio)
        return replace(found, shares={name: s for name, s in found.shares.items() if name not in self.design.given})

    def _shares(self) -> Floats:
        """The balanced pair's, with a percentile's given to its column, and none to the mix."""
        fits, js = self.fits.of_balanced, self.estimate(catalogue.get("js")).value
        shares = np.bincount(self.fits.balanced.owners, column_shares(fits.changes, fits.binned, js, fits.rng()))
        shares[self.fits.given] = 0
        if not shares.any():
            shares[min(self.fits.others, key=lambda place: self.fits.evidence[place].pvalue)] = 1
        return shares / shares.sum()

    def _once(self, key: object, work: Any, *arguments: Any) -> Any:
        return self.rows.fits.once(("same mix", key), lambda: work(*arguments))

    def _fits_by(self, method: Any) -> ConditionalFits:
        chosen = self.rows.chosen(method)
        if not isinstance(chosen, Classifier):
            # Too few rows for the classifier is the likelier cause, and has its own message.
            self.rows.chosen(Classifier())
            raise InputError(
                f"The {chosen.name} method cannot allow for {option('given')}. Use {option('method', 'classifier')}."
            )
        return self._once(key_of(chosen), ConditionalFits, self.rows.fits, _places(self.rows, self._given), chosen)

    def _check_held(self, what: str) -> None:
        if self._whole is not self.rows:
            raise InputError(f"{what} for the same mix needs both tables in memory. Pass a part of each.")


def _places(rows: FromRows, given: Sequence[str | int]) -> set[int]:
    """Among the compared columns."""
    schema = rows.pair.schema
    places = set()
    for name in given:
        indices = indices_of(schema, rows.tables, name)
        if not (used := [schema.used.index(index) for index in indices if index in schema.used]):
            reason = rows.design.set_aside.get(name) or schema.fields[indices[0]].left_out
            raise InputError(f"{option('given')} cannot name {named(name)}, since that column {reason}.")
        places.update(used)
    if len(places) == len(schema.used):
        raise InputError(f"{option('given')} names every column that is compared, so none is left to differ.")
    return places
