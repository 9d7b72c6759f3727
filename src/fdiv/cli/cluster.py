"""fdiv cluster"""

import re
from pathlib import Path
from typing import Any

import click

from fdiv._core.text import count
from fdiv.cli import options, set_source, terminal
from fdiv.cli.clusters_view import cluster_fields, say_clusters
from fdiv.cli.terminal import say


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
@options.output("-o", "--output", suffixes=(".csv", ".tsv"), help="Write each set's cluster to this CSV file.")
@options.report
@set_source.settings("auto")
@options.common
def cluster(
    source: Path,
    clusters: int | None,
    landmarks: int | None,
    label: str | None,
    label_pattern: re.Pattern[str] | None,
    output: Path | None,
    report: Path | None,
    seed: int,
    as_json: bool,
    **given: Any,
) -> None:
    """Group sets of rows that are alike.

    SOURCE is a table with --set, a folder with one table or recording a file, an NPY array
    of sets × rows × columns, or an NPZ file with one array a set; or a matrix that fdiv matrix saved.
    - is standard input.
    """
    arguments = set_source.comparison(given)
    options.check_outputs({"-o": output, "--report": report}, [source])
    if label and label_pattern:
        raise click.UsageError("Give --label or --label-pattern, not both.")

    import numpy as np

    from fdiv._runtime.output import write_csv
    from fdiv.io.inputs.named_sets import labels_in_names
    from fdiv.sets.clusters.clustering import SetClustering
    from fdiv.sets.groups import group_test

    with terminal.working(), set_source.on_cluster(given["scheduler"]):
        sets = set_source.read(source, given, label)
        truth = labels_in_names(sets.names, label_pattern) if label_pattern else sets.labels
        if sets.matrix is not None:
            _refuse_unused(source)
            arguments |= {"divergence": "precomputed"}
        model = SetClustering(clusters, n_landmarks=landmarks or "auto", random_state=seed, **arguments)
        model.fit(sets.samples if sets.matrix is None else sets.matrix)
        fields = cluster_fields(model, sets.names, truth)
        tested = [truth[i] for i in model.landmarks_] if truth and sets.samples else []
        if 1 < len(set(tested)) < len(tested):
            shared = {key: arguments[key] for key in ("scale", "nan_policy", "n_jobs")}
            test = group_test(
                [sets.samples[i] for i in model.landmarks_],
                np.unique(tested, return_inverse=True)[1],
                rng=seed,
                **shared,
            )
            fields["group_test"] = {"statistic": test.statistic, "pvalue": test.pvalue}
            fields["warnings"] += [each for each in test.warnings if each.code == "sizes-matched"]
            fields["group_test"]["too_few_sets"] = any(each.code == "few-sets" for each in test.warnings)
    fields["warnings"] += sets.warnings
    chosen = "" if clusters else ", a number chosen from the data"
    through = f", through {len(model.landmarks_):,} landmark sets" * (len(model.landmarks_) < len(sets.names))
    measure = set_source.measure(arguments, model.method_) if sets.samples else "the saved distances"
    if model.views_:
        measure = f"a blend of {', '.join(model.views_)}"
    how = f"{count(model.n_clusters_, 'cluster')}{chosen}; {measure}{through}."
    read = set_source.summary(source, sets)
    if report:
        from fdiv.cli.reports import write_clusters

        write_clusters(report, model, fields, truth, label or "Label", how, read)
    if output:
        write_csv(output, [("set", "cluster"), *fields["labels"].items()])
    if as_json:
        terminal.print_json(fields | {"notes": sets.notes})
        return

    say(read, indent="  ")
    say(how)
    say()
    say_clusters(fields, truth, label or "Label")
    for path in filter(None, (output, report)):
        say(f"Wrote {path}.")
    terminal.say_warnings(fields["warnings"])


def _refuse_unused(source: Path) -> None:
    context = click.get_current_context()
    for name in ("method", "divergence_name", "landmarks", "scale", "device", "scheduler"):
        if context.get_parameter_source(name) is not click.core.ParameterSource.DEFAULT:
            raise click.UsageError(f"{source} is a matrix already, so --{name.removesuffix('_name')} has no use.")
