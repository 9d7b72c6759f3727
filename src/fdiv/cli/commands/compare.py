"""fdiv compare"""

from pathlib import Path
from typing import Any

import click

from fdiv.cli import gates, options, outputs, terminal


@click.command(short_help="Say how different two tables are, and where.")
@click.argument("a", type=options.FILE)
@click.argument("b", type=options.FILE, required=False)
@click.option("--by", metavar="COLUMN", help="Split one file by this column, and compare each pair of its groups.")
@options.name_list("--groups", "Only these groups, in this order.", "A,B")
@gates.options
@options.dependence
@options.overruling
@options.key
@click.option("--show", metavar="COLUMN", help="Print this column's values for the most typical rows.")
@options.weights
@options.name_list("--given", "Compare for the same mix of these columns.")
@click.option("--target", metavar="COLUMN", help="Tell a change in the inputs from one in how this depends on them.")
@click.option("--holdout", type=options.FILE, help="Real rows that were not trained on, to tell whether B copies A.")
@outputs.report
@outputs.option("--scores", suffixes=(".csv", ".tsv", ".parquet"), help="Write each row's log ratio.")
@options.divergence("js")
@options.bits
@options.method("auto", "classifier", "nn-risk", "nn-bound", "knn")
@options.scheduler
@options.selection
@options.reading
@options.common
def compare(a: Path, b: Path | None, holdout: Path | None, as_json: bool, **given: Any) -> None:
    """Say how different two tables are, whether that is noise, and where they differ.

    A and B are CSV, TSV, Excel, Parquet, Arrow, JSON Lines, NPY or NPZ files with one observation a row,
    folders of Parquet, or profiles from fdiv profile; - is standard input. The result is D(A‖B).
    """
    divergence = options.chosen_divergence(given)
    wanted_gates = gates.parse(given["fail_on"])
    if holdout and not b:
        raise click.UsageError("--holdout needs two files: A was trained on, and B was generated.")
    options.check_roles(given)
    paths = [a, b] if b else [a]
    outputs.check({"--report": given["report"], "--scores": given["scores"]}, [*paths, holdout] if holdout else paths)

    from fdiv import Profile
    from fdiv.io import connect, read_samples, read_table
    from fdiv.report import compare_samples, write_scores

    with terminal.working(), connect(given["scheduler"]):
        opened = [Profile.load(path) if Profile.is_saved(path) else path for path in paths]
        roles = [name for each in opened if isinstance(each, Profile) for name in each.roles]
        reading = options.chosen_reading(given, aside=roles)
        tables, names = read_samples(opened, reading, by=given["by"], levels=given["groups"])
        report = compare_samples(
            tables,
            divergence,
            names=names,
            # Held-out rows come from the same source as A.
            holdout=read_table(holdout, reading.for_files(2)[0]) if holdout else None,
            fail_on=gates.chosen(wanted_gates, tables),
            rng=given["seed"],
            **{key: given[key] for key in ("bits", "fail_above", "weights", "keep", "given", "target", "show")},
            key=options.chosen_key(given, tables[0]),
            **options.chosen_roles(given, tables[0]),
            **options.chosen_method(given),
        )
        if given["report"]:
            report.write(given["report"], options.settings_in_words())
        if given["scores"]:
            write_scores(given["scores"], report.result)
    terminal.show(report, as_json, given["report"], given["scores"])
