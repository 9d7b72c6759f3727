"""fdiv compare"""

import math
from pathlib import Path
from typing import Any

import click

from fdiv.cli import options, terminal
from fdiv.cli.terminal import say


@click.command()
@click.argument("a", type=options.FILE)
@click.argument("b", type=options.FILE, required=False)
@click.option("--by", metavar="COLUMN", help="Split one file by this column, and compare each pair of its groups.")
@click.option(
    "--groups", multiple=True, callback=options.names, metavar="A,B", help="Only these groups, in this order."
)
@click.option(
    "--fail-above", type=click.FloatRange(min=0), metavar="VALUE", help="Exit with 1 if the divergence is larger."
)
@options.dependence
@click.option("--independent", is_flag=True, help="Work out no groups and no time: rows are independent draws.")
@click.option(
    "--keep",
    multiple=True,
    callback=options.names,
    metavar="A,B",
    help="Compare these columns, though they look like times, counters or ids.",
)
@click.option("--show", metavar="COLUMN", help="Print this column's values for the most typical rows.")
@click.option("--weights", metavar="COLUMN", help="Survey or importance weights.")
@click.option("--target", metavar="COLUMN", help="Tell a change in the inputs from one in how this depends on them.")
@click.option("--holdout", type=options.FILE, help="Real rows that were not trained on, to tell whether B copies A.")
@options.report
@options.output("--scores", suffixes=(".csv", ".tsv", ".parquet"), help="Write each row's log ratio.")
@options.divergence("js")
@options.bits
@options.method("auto", "classifier", "nn-risk", "nn-bound", "knn")
@options.selection
@options.reading
@options.common
def compare(
    a: Path, b: Path | None, fail_above: float | None, report: Path | None, as_json: bool, **given: Any
) -> None:
    """Say how different two tables are, whether that is noise, and where they differ.

    A and B are CSV, TSV, Excel, Parquet, Arrow, JSON Lines, NPY or NPZ files with one observation a row,
    or folders of Parquet; - is standard input. The result is D(A‖B).
    """
    divergence = options.chosen_divergence(given["divergence_name"], given["order"])
    unit = options.chosen_unit(divergence, given["bits"])
    paths = [a, b] if b else [a]
    if b and given["by"]:
        raise click.UsageError("Give two files, or one file and --by COLUMN.")
    if given["holdout"] and not b:
        raise click.UsageError("--holdout needs two files: A was trained on, and B was generated.")
    if given["independent"] and (given["subject"] or given["time"]):
        raise click.UsageError(
            "--independent says that there are no groups and no time, so it excludes --subject and --time."
        )
    if given["groups"] and not given["by"]:
        raise click.UsageError("--groups needs --by COLUMN.")
    if fail_above is not None and not fail_above < (most := divergence.maximum * unit.per_nat):
        limit = f"{divergence.name} is at most {most:.4g}" if most < math.inf else "it must be a finite number"
        raise click.UsageError(f"--fail-above {fail_above:g} could never fail: {limit}.")
    options.check_outputs(
        {"--report": report, "--scores": given["scores"]}, [*paths, *filter(None, [given["holdout"]])]
    )

    from fdiv.cli.findings import compare_pairs, say_summary, with_copying
    from fdiv.cli.gate import Gate
    from fdiv.io.files import read_table
    from fdiv.io.inputs.compared import read_compared, short_names
    from fdiv.report.comparison import Summary
    from fdiv.report.findings import write_page

    with terminal.working():
        selection = options.chosen_columns(given)
        how = options.read_options(given, given["by"], given["subject"], *selection.categories, files=len(paths))
        tables = read_compared(paths, given["by"], given["groups"], selection, how)
        names = short_names(tables, given["by"])
        gate = None if fail_above is None else Gate(fail_above, divergence, unit)
        farthest, fields = compare_pairs(tables, names, divergence, unit, given, gate)
        if given["holdout"]:
            (holdout,) = selection.of([read_table(given["holdout"], how[0])], [])
            fields = with_copying(fields, [*tables, holdout], given)
        if gate:
            fields |= gate.verdict(fields)
        summary = Summary(fields, divergence, names, farthest._pair.fields)
        if report:
            write_page(farthest, report, summary, options.settings_in_words())
        if given["scores"]:
            from fdiv.io.scores import write_scores

            explained = farthest.explain(divergence)
            write_scores(given["scores"], farthest._tables, [explained.log_ratio_x, explained.log_ratio_y])
    if as_json:
        terminal.print_json(fields)
    else:
        say_summary(summary)
        if written := [str(path) for path in (report, given["scores"]) if path]:
            say()
            say(f"Wrote {' and '.join(written)}.")
    if fields.get("failed"):
        raise click.exceptions.Exit(1)
