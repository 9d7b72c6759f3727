"""The pages that --report writes."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import click

from fdiv import __version__, plot
from fdiv._text import count, shortened
from fdiv.cli import clusters_view, compare_view
from fdiv.cli.compare_findings import Findings
from fdiv.cli.terminal import in_flags
from fdiv.io.output import write_text
from fdiv.plot.of_samples import column_values
from fdiv.plot.report import Listing, Page, Picture
from fdiv.samples.method import DEFAULT_PRIORS
from fdiv.sets.clustering import SetClustering
from fdiv.theory import loss

_PICTURED_COLUMNS = 3
_MOST_LISTED = 5000
# Options that say where things are or go, which the reader of a page cannot use.
_UNLISTED = {"a", "b", "source", "output", "report", "as_json", "jobs", "scheduler"}
_ALWAYS_LISTED = {"divergence_name", "method", "scale", "nan_policy", "seed"}


def write_comparison(path: Path, findings: Findings) -> None:
    fields, shares = findings.fields, compare_view.shares(findings)
    listings = []
    if len(findings.tables) > 2:
        listings.append(Listing("Every pair", compare_view.PAIR_HEADER, compare_view.pair_rows(findings), (1, 2, 3)))
    if len(shares) > 1:
        rows = [(name, f"{share:.1%}") for name, share in shares.items()][:_MOST_LISTED]
        listings.append(Listing(f"The shares of {count(len(rows), 'column')}", ("Column", "Share"), rows, (1,), True))
    page = Page(
        title=" against ".join(findings.names),
        finding=compare_view.finding(findings),
        details=[*compare_view.check(findings), f"{compare_view.value(findings)}.", compare_view.reading_aid(findings)],
        warnings=[in_flags(sentence) for sentence in fields["warnings"]],
        pictures=_comparison_pictures(findings, shares),
        listings=listings,
        inputs=[f"{sentence}." for sentence in (*compare_view.inputs(findings), *compare_view.typical_rows(findings))],
        settings=_settings(),
    )
    write_text(path, page.html(__version__))


def _comparison_pictures(findings: Findings, shares: dict[str, float]) -> list[Picture]:
    fit, explained, names = findings.fit, findings.explanation, findings.names
    if fit is None or explained is None:
        return []
    pictures = []
    if len(shares) > 1:
        caption = "A column counts for its own distribution, and for how it depends on the others."
        pictures.append(Picture("Where they differ", caption, partial(plot.column_shares, explained)))
    dates = {column.name for table in findings.tables for column in table.columns if column.is_date}
    leading = [name for name in explained.columns if shares.get(str(name), 0) >= 0.05][:_PICTURED_COLUMNS]
    for name in leading:
        caption = f"This column holds {shares[str(name)]:.0%} of the difference."
        draw = partial(column_values, fit.pair.samples, name, name in dates, names)
        pictures.append(Picture(f"Column {shortened(str(name), 30)}", caption, draw))
    return [
        *pictures,
        Picture(
            "How well rows can be told apart",
            "Each row is scored by a model that never saw it. Less overlap means a larger difference.",
            partial(plot.log_ratios, explained, names=names),
        ),
        Picture(
            "The risk curve",
            "The model's error at guessing a row's table, in any mix of the two. The gap is the difference.",
            partial(plot.risk_curve, fit.curve(loss.get("square"), DEFAULT_PRIORS)),
        ),
    ]


def write_clusters(
    path: Path,
    model: SetClustering,
    fields: dict[str, Any],
    truth: Sequence[str] | None,
    label: str,
    how: str,
    read: str,
) -> None:
    names = list(fields["labels"])
    sets = [
        (name, str(cluster), *([truth[i]] if truth else []))
        for i, (name, cluster) in enumerate(fields["labels"].items())
    ]
    listed = "Every set" if len(sets) <= _MOST_LISTED else f"The first {_MOST_LISTED:,} sets"
    page = Page(
        title=f"Clusters of {count(len(names), 'set')}",
        finding=clusters_view.finding(fields, label),
        details=[how],
        warnings=[in_flags(sentence) for sentence in fields["warnings"]],
        pictures=[
            Picture(
                "Distances between the sets",
                "Sets are ordered by cluster. Clear clusters are dark squares on the diagonal, with light all round.",
                partial(plot.matrix, model, names=names),
            ),
            Picture(
                "The sets as points",
                f"Colours show {f'‘{label}’' if truth else 'the clusters'}. Numbers mark the clusters, "
                "which are laid round a circle. A set between two of them resembles both.",
                partial(plot.embedding, model, labels=truth),
            ),
            Picture(
                "How many clusters?",
                "Each clear cluster gives one large eigenvalue, so a drop after the filled dots supports this number.",
                partial(plot.eigenvalues, model),
            ),
        ],
        listings=[
            Listing("Clusters", *clusters_view.table(fields, truth, label), (0, 1)),
            Listing(listed, ("Set", "Cluster", *([label] if truth else [])), sets[:_MOST_LISTED], (1,), True),
        ],
        inputs=[f"{read}."],
        settings=_settings(),
    )
    write_text(path, page.html(__version__))


def _settings() -> dict[str, str]:
    """The options that decide the result, and any others that were given."""
    context, settings = click.get_current_context(), {}
    for option in context.command.params:
        name = option.name or ""
        given = context.get_parameter_source(name) != click.core.ParameterSource.DEFAULT
        if name in _ALWAYS_LISTED or (given and name not in _UNLISTED):
            value = context.params[name]
            words = (
                {True: "yes", False: "no", None: "none"}[value] if value is None or isinstance(value, bool) else value
            )
            settings[option.opts[-1]] = (
                ", ".join(value) if isinstance(value, tuple) else str(getattr(words, "pattern", words))
            )
    return settings
