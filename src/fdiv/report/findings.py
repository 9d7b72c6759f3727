"""All the answers of a comparison, as plain values and as a page."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from fdiv._core.notices import InputError, notice_fields
from fdiv.report.comparison import Summary, describe_inputs, text_of_rows
from fdiv.samples.comparison import Comparison
from fdiv.theory import catalogue
from fdiv.theory import loss as losses
from fdiv.theory.divergence import Divergence
from fdiv.theory.reporting import is_in_nats
from fdiv.theory.risk_curve import DEFAULT_PRIORS


def headline(comparison: Comparison, divergence: str | Divergence) -> dict[str, Any]:
    estimate, test = comparison.estimate(divergence), comparison.test()
    return estimate.to_dict() | {
        **notice_fields(dict.fromkeys(estimate.warnings + test.warnings)),
        "unit": "nats" if is_in_nats(catalogue.get(divergence)) else None,
        "pvalue": test.pvalue,
        "compared": [table.name for table in comparison._tables],
    }


def findings(comparison: Comparison, divergence: str | Divergence) -> dict[str, Any]:
    fields = headline(comparison, divergence)
    fields |= {"columns": {}, "typical_rows": [[], []], "typical_text": [[], []], "frontier": None}
    if comparison._can_explain:
        frontier, explained = comparison.frontier(), comparison.explain(divergence)
        typical = (explained.typical_x, explained.typical_y)
        fields["frontier"] = {"precision": frontier.precision, "recall": frontier.recall}
        fields["columns"] = {str(name): part for name, part in explained.columns.items()}
        sides = zip(comparison._tables, typical, strict=True)
        fields["typical_rows"] = [(1 + table.file_rows(rows)).tolist() for table, rows in sides]
        if comparison._shown:
            fields["typical_text"] = [text_of_rows(*each) for each in zip(comparison._shown, typical, strict=True)]
    fields["changes"] = {str(name): change.to_dict() for name, change in comparison.changes().items()}
    fields["segments"] = [asdict(each) | {"columns": [*map(str, each.columns)]} for each in comparison.segments()]
    if comparison._target is not None:
        fields["target_shift"] = {"target": str(comparison._target)} | comparison.target_shift().to_dict()
    fields["design"] = comparison.design.to_dict()
    fields["inputs"] = describe_inputs(comparison._tables, comparison._pair.schema)
    return fields


def summary_of(comparison: Comparison, divergence: str | Divergence, names: dict[str, str]) -> Summary:
    return Summary(findings(comparison, divergence), catalogue.get(divergence), names, comparison._pair.fields)


def write_report(comparison: Comparison, path: Path, divergence: str | Divergence, names: Sequence[str]) -> None:
    if isinstance(names, str) or len(names) != 2:
        raise InputError(f"names must be a pair, one for each sample; got {names!r}.")
    short_names = {table.name: str(name) for table, name in zip(comparison._tables, names, strict=True)}
    write_page(comparison, path, summary_of(comparison, divergence, short_names), comparison._options)


def write_page(comparison: Comparison, path: Path, summary: Summary, settings: dict[str, str]) -> None:
    from fdiv.plot import report
    from fdiv.plot.of_samples import comparison_pictures

    page = summary.page(settings)
    if comparison._can_explain:
        curve = comparison._ratio.curve(losses.get("square"), np.linspace(*DEFAULT_PRIORS, 101))
        explained, frontier = comparison.explain(summary.divergence), comparison.frontier()
        pictures = comparison_pictures(comparison._pair, explained, curve, frontier, summary.names, summary.differs)
        page = page._replace(pictures=pictures)
    report.write_report(path, page)
