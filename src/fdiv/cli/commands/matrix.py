"""fdiv matrix"""

from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from fdiv.cli import options, outputs, set_source, terminal


@click.command()
@set_source.source
@outputs.option(
    "-o", "--output", suffixes=(".csv", ".tsv", ".npy"), help="A CSV or NPY file.  [default: CSV on standard output]"
)
@options.bits
@set_source.settings()
@options.common
def matrix(source: Path, output: Path | None, bits: bool, seed: int, as_json: bool, **given: Any) -> None:
    """Write the divergence between every pair of sets.

    SOURCE is as for cluster. Row i, column j is D(set i ‖ set j). Sets keep the order in which they first appear.
    """
    divergence = options.chosen_divergence(given)
    outputs.check({"-o": output}, [source])

    from fdiv.io import connect, write_matrix
    from fdiv.report import measure_sets

    with terminal.working(), connect(given["scheduler"]):
        sets = set_source.read(source, given)
        report = measure_sets(sets, divergence, bits=bits, seed=seed, **options.chosen_method(given))
    if output:
        write_matrix(output, sets.names, report.result)
    if as_json:
        values = {} if output else {"matrix": report.result.tolist()}
        click.echo(replace(report, fields=report.fields | values).to_json())
    elif output:
        terminal.say_inputs(report)
        terminal.say(f"Wrote {output}: {report.finding}.")
        terminal.say_warnings(report)
    else:
        # Standard output holds the matrix alone.
        with click.open_file("-", "w", encoding="utf-8") as stdout:
            write_matrix(stdout, sets.names, report.result)
            stdout.flush()
        terminal.say_inputs(report, err=True)
        terminal.say_warnings(report, err=True)
