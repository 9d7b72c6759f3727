"""fdiv changes"""

from pathlib import Path
from typing import Any

import click

from fdiv.cli import options, outputs, terminal


@click.command(short_help="Say when one table changed, and how.")
@click.argument("source", metavar="FILE", type=options.FILE)
@options.dependence
@options.name_list("--keep", "Search these columns, though they look like times, counters or ids.")
@options.false_alarm_rate("The chance of a point in a table that never changed.")
@outputs.report
@options.selection
@options.reading
@options.common
def changes(source: Path, as_json: bool, **given: Any) -> None:
    """Say when the rows of one table changed, how surely, by how much, and in which columns.

    FILE is in any format that compare reads; - is standard input. Its rows are put in the order of their time.
    """
    outputs.check({"--report": given["report"]}, [source])

    from fdiv import change_points
    from fdiv.io import open_table
    from fdiv.report import describe_change_points

    with terminal.working():
        table = open_table(source, options.chosen_reading(given))
        points = change_points(
            table,
            **options.chosen_roles(given, table),
            **{key: given[key] for key in ("keep", "false_alarm_rate")},
            rng=given["seed"],
        )
        report = describe_change_points(points)
        if given["report"]:
            report.write(given["report"], options.settings_in_words())
    terminal.show(report, as_json, given["report"])
