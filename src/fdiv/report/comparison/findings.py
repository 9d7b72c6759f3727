"""All the answers of one comparison: as plain values, as a page, and as a file of scores."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from fdiv._core.checks import check_type
from fdiv._core.notices import InputError, notice_fields
from fdiv.report.comparison.pictures import column_pictures, log_ratio_picture, score_pictures
from fdiv.report.comparison.summary import Summary
from fdiv.report.pages.parts import Page
from fdiv.report.units import unit_of
from fdiv.samples.answers.same_mix import SameMix
from fdiv.samples.comparison import Comparison
from fdiv.theory import catalogue
from fdiv.theory import loss as losses
from fdiv.theory.divergence import Divergence
from fdiv.theory.risk_curve import DEFAULT_PRIORS

# Enough for a curve to look smooth in a small picture.
_PICTURED_PRIORS = 101
# These notices guess at what a key settles.
_TOLD_BY_KEY = ("same-rows", "shared-rows", "repeated-rows")


def headline(comparison: Comparison, divergence: str | Divergence) -> dict[str, Any]:
    """The estimate and the test."""
    estimate = comparison.estimate(divergence)
    test = comparison.test()
    notices = dict.fromkeys(estimate.warnings + test.warnings)
    if comparison.pairs is not None:
        notices = dict.fromkeys(notice for notice in notices if notice.code not in _TOLD_BY_KEY)
    return estimate.to_dict() | {
        **notice_fields(notices),
        "unit": unit_of(catalogue.get(divergence), bits=False).name,
        "pvalue": test.pvalue,
        "compared": [each.name for each in comparison._answers.inputs],
    }


def findings(comparison: Comparison, divergence: str | Divergence) -> dict[str, Any]:
    fields = headline(comparison, divergence) | _from_scores(comparison, divergence)
    rows = comparison._answers.rows
    segments = [] if rows is None else comparison.segments()
    fields["segments"] = [asdict(each) | {"columns": [*map(str, each.columns)]} for each in segments]
    if rows is not None and rows.target is not None:
        fields["target_shift"] = {"target": str(rows.target)} | comparison.target_shift().to_dict()
    if isinstance(comparison._answers, SameMix):
        fields["mix"] = comparison._answers.of_mix(catalogue.get(divergence)).to_dict()
    return fields | tallies(comparison)


def tallies(comparison: Comparison) -> dict[str, Any]:
    """The fields that need no model. Gates read them."""
    return {
        "changes": {str(name): change.to_dict() for name, change in comparison.changes().items()},
        "design": comparison.design.to_dict(),
        "pairs_by_key": None if comparison.pairs is None else comparison.pairs.to_dict(),
        "schema": comparison.schema_change.to_dict(),
        "inputs": [each._asdict() for each in comparison._answers.inputs],
    }


def summary_of(
    comparison: Comparison,
    divergence: str | Divergence,
    short_names: Mapping[str, str],
    fields: dict[str, Any] | None = None,
) -> Summary:
    """`fields` are its `findings`, if they have been converted or added to."""
    fields = fields or findings(comparison, divergence)
    return Summary(fields, catalogue.get(divergence), short_names, comparison._answers.fields)


def page_of(comparison: Comparison, summary: Summary, settings: Mapping[str, str]) -> Page:
    answers = comparison._answers
    if not answers.can_explain:
        return summary.page([], settings)
    explanation = comparison.explain(summary.divergence)
    pictures = column_pictures(answers, explanation, summary)
    if comparison.design.given:
        pictures.append(log_ratio_picture(explanation, summary))
    elif answers.rows is not None:
        curve = answers.rows.ratio.curve(losses.get("square"), np.linspace(*DEFAULT_PRIORS, _PICTURED_PRIORS))
        pictures += score_pictures(explanation, curve, comparison.frontier(), summary)
    return summary.page(pictures, settings)


def write_report(comparison: Comparison, path: Path, divergence: str | Divergence, names: Sequence[str]) -> None:
    from fdiv.report.pages.html import write_page

    if isinstance(names, str) or len(names) != 2:
        raise InputError(f"names must be a pair, one for each sample; got {names!r}.")
    short_names = {table.name: str(name) for table, name in zip(comparison._answers.inputs, names, strict=True)}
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
    answers = comparison._answers
    scores.write_scores(Path(path), [each.name for each in answers.inputs], answers.scores())


def _from_scores(comparison: Comparison, divergence: str | Divergence) -> dict[str, Any]:
    """The answers that need a score for each row, which the smallest samples and profiles cannot have."""
    answers = comparison._answers
    fields: dict[str, Any] = {"columns": {}, "typical_rows": [[], []], "typical_text": [[], []], "frontier": None}
    if not answers.can_explain:
        return fields
    if answers.rows is not None and not comparison.design.given:
        frontier = comparison.frontier()
        fields["frontier"] = {"precision": frontier.precision, "recall": frontier.recall}
    explanation = comparison.explain(divergence)
    fields["columns"] = {str(name): part for name, part in explanation.columns.items()}
    cited = answers.cited(explanation)
    fields["typical_rows"] = [[1 + row for row in each.rows] for each in cited]
    fields["typical_text"] = [each.texts for each in cited]
    return fields
