"""All the answers of one comparison: as plain values, as a page, and as a file of scores."""

import math
import os
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from fdiv._core.arrays import Integers
from fdiv._core.checks import check_type, listing
from fdiv._core.notices import InputError, notice_fields
from fdiv.report.comparison.pictures import comparison_pictures
from fdiv.report.comparison.summary import Summary
from fdiv.report.pages.parts import Page
from fdiv.report.units import unit_of
from fdiv.samples.comparison import Comparison
from fdiv.tables.meaning.field import EMPTY, Field
from fdiv.tables.meaning.formatting import format_value
from fdiv.tables.values.table import Column, Table
from fdiv.theory import catalogue
from fdiv.theory import loss as losses
from fdiv.theory.divergence import Divergence
from fdiv.theory.risk_curve import DEFAULT_PRIORS

# Enough for a curve to look smooth in a small picture.
_PICTURED_PRIORS = 101


def headline(comparison: Comparison, divergence: str | Divergence) -> dict[str, Any]:
    """The estimate and the test."""
    estimate = comparison.estimate(divergence)
    test = comparison.test()
    return estimate.to_dict() | {
        **notice_fields(dict.fromkeys(estimate.warnings + test.warnings)),
        "unit": unit_of(catalogue.get(divergence), bits=False).name,
        "pvalue": test.pvalue,
        "compared": [table.name for table in comparison._tables],
    }


def findings(comparison: Comparison, divergence: str | Divergence) -> dict[str, Any]:
    fields = headline(comparison, divergence) | _from_scores(comparison, divergence)
    fields["segments"] = [asdict(each) | {"columns": [*map(str, each.columns)]} for each in comparison.segments()]
    if comparison._target is not None:
        fields["target_shift"] = {"target": str(comparison._target)} | comparison.target_shift().to_dict()
    return fields | tallies(comparison)


def tallies(comparison: Comparison) -> dict[str, Any]:
    """The fields that need no model. Gates read them."""
    return {
        "changes": {str(name): change.to_dict() for name, change in comparison.changes().items()},
        "design": comparison.design.to_dict(),
        "schema": comparison.schema_change.to_dict(),
        "inputs": describe_inputs(comparison, comparison._tables),
    }


def describe_inputs(comparison: Comparison, tables: Sequence[Table]) -> list[dict[str, Any]]:
    """Each of some tables, as the comparison reads its own."""
    schema = comparison._pair.schema
    notes = []
    if empty := [field.name for field in schema.fields if field.left_out == EMPTY]:
        notes.append(f"left out the empty {'column' if len(empty) == 1 else 'columns'} {listing(empty)}")

    def described(table: Table) -> dict[str, Any]:
        listed = schema.listed_in(table)
        return {
            "name": table.name,
            "rows": len(table),
            "used": list(listed),
            "kinds": [(field.source or field).kind for field in listed.values()],
            "notes": [*table.notes, *notes],
        }

    return [described(table) for table in tables]


def summary_of(
    comparison: Comparison,
    divergence: str | Divergence,
    short_names: Mapping[str, str],
    fields: dict[str, Any] | None = None,
) -> Summary:
    """`fields` are its `findings`, if they have been converted or added to."""
    fields = fields or findings(comparison, divergence)
    return Summary(fields, catalogue.get(divergence), short_names, comparison._pair.fields)


def page_of(comparison: Comparison, summary: Summary, settings: Mapping[str, str]) -> Page:
    if not comparison._can_explain:
        return summary.page([], settings)
    curve = comparison._ratio.curve(losses.get("square"), np.linspace(*DEFAULT_PRIORS, _PICTURED_PRIORS))
    explanation = comparison.explain(summary.divergence)
    pictures = comparison_pictures(comparison._pair, explanation, curve, comparison.frontier(), summary)
    return summary.page(pictures, settings)


def write_report(comparison: Comparison, path: Path, divergence: str | Divergence, names: Sequence[str]) -> None:
    from fdiv.report.pages.html import write_page

    if isinstance(names, str) or len(names) != 2:
        raise InputError(f"names must be a pair, one for each sample; got {names!r}.")
    short_names = {table.name: str(name) for table, name in zip(comparison._tables, names, strict=True)}
    write_page(path, page_of(comparison, summary_of(comparison, divergence, short_names), comparison._options))


def write_scores(path: str | os.PathLike[str], comparison: Comparison) -> None:
    """Save each row's held-out log p/q, with its sample and its row number, as CSV, TSV or Parquet.

    Examples:
        >>> import pathlib, fdiv
        >>> fdiv.report.write_scores("scores.csv", fdiv.compare(range(40), range(9, 49)))
        >>> pathlib.Path("scores.csv").read_text().splitlines()[0]
        '"sample","row","log_ratio"'
    """
    from fdiv.io import scores

    check_type("comparison", comparison, Comparison, "the result of fdiv.compare")
    explanation = comparison.explain()
    scores.write_scores(Path(path), comparison._tables, [explanation.log_ratio_x, explanation.log_ratio_y])


def _from_scores(comparison: Comparison, divergence: str | Divergence) -> dict[str, Any]:
    """The answers that need a score for each row, which the smallest samples cannot have."""
    fields: dict[str, Any] = {"columns": {}, "typical_rows": [[], []], "typical_text": [[], []], "frontier": None}
    if not comparison._can_explain:
        return fields
    frontier = comparison.frontier()
    fields["frontier"] = {"precision": frontier.precision, "recall": frontier.recall}
    explanation = comparison.explain(divergence)
    fields["columns"] = {str(name): part for name, part in explanation.columns.items()}
    for side, rows in enumerate((explanation.typical_x, explanation.typical_y)):
        fields["typical_rows"][side] = (1 + comparison._tables[side].file_rows(rows)).tolist()
        if comparison._shown:
            fields["typical_text"][side] = _text_of_rows(comparison._shown[side], rows)
    return fields


def _text_of_rows(column: Column, rows: Integers) -> list[str]:
    if column.kind == "date":
        field = Field(column.name, "date", is_duration=column.is_duration)
        return ["" if math.isnan(value) else format_value(field, value) for value in column.values[rows].tolist()]
    text = column.rows(rows).as_text()
    return ["" if math.isnan(code) else text.words[int(code)] for code in text.values.tolist()]
