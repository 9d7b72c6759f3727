"""fdiv cluster"""

import re
from pathlib import Path
from typing import Any

import click

from fdiv.cli import options, outputs, set_source, terminal


def _pattern(_context: click.Context, _option: click.Parameter, text: str | None) -> re.Pattern[str] | None:
    try:
        return re.compile(text) if text else None
    except re.error as error:
        raise click.BadParameter(f"it is not a regular expression: {error}.") from None


@click.command()
@set_source.source
@click.option("-k", "--clusters", type=click.IntRange(min=1), metavar="N", help="How many.  [default: chosen]")
@click.option(
    "--landmarks",
    type=click.IntRange(min=2),
    metavar="N",
    help="Cluster only N sets, and assign the rest.  [default: 1000 of over 4000]",
)
@click.option(
    "--label", metavar="COLUMN", help="True labels, used only to score the result and to test whether they differ."
)
@click.option(
    "--label-pattern", callback=_pattern, metavar="REGEX", help="Or take them from the sets' names: the first group."
)
@options.name_list("--given", "Test the labels allowing for these columns: each set's batch, pair or covariate.")
@click.option(
    "--trend/--no-trend", default=None, help="Test for a trend in the labels.  [default: if they are measured]"
)
@outputs.option("-o", "--output", suffixes=(".csv", ".tsv"), help="Write each set's cluster to this CSV file.")
@outputs.report
@set_source.settings("auto")
@options.common
def cluster(source: Path, output: Path | None, as_json: bool, **given: Any) -> None:
    """Group sets of rows that are alike. With labels, also test whether they differ, and say in which rows.

    SOURCE is a table with --set, a folder with one table or recording a file, an NPY array
    of sets × rows × columns, or an NPZ file with one array a set; or a matrix that fdiv matrix saved.
    - is standard input.
    """
    divergence = options.chosen_divergence(given)
    outputs.check({"-o": output, "--report": given["report"]}, [source])

    from fdiv import SetClustering
    from fdiv.io import connect, write_labels
    from fdiv.report import cluster_sets

    with terminal.working(), connect(given["scheduler"]):
        sets = set_source.read(source, given)
        if sets.matrix is not None:
            _refuse_unused(source)
        model = SetClustering(
            given["clusters"],
            divergence=divergence if sets.matrix is None else "precomputed",
            n_landmarks=given["landmarks"] or "auto",
            random_state=given["seed"],
            **options.chosen_method(given),
        )
        report = cluster_sets(model, sets, label_name=given["label"] or "Label", trend=given["trend"])
    if given["report"]:
        report.write(given["report"], options.settings_in_words())
    if output:
        write_labels(output, report.fields["labels"])
    terminal.show(report, as_json, output, given["report"])


def _refuse_unused(source: Path) -> None:
    for name in ("method", "divergence_name", "beta", "landmarks", "scale", "device", "scheduler"):
        if options.was_given(name):
            raise click.UsageError(f"{source} is a matrix already, so --{name.removesuffix('_name')} has no use.")
