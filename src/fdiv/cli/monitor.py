"""fdiv monitor"""

from pathlib import Path
from typing import Any

import click

from fdiv.cli import options, outputs, terminal
from fdiv.cli.flags import ROW_ORDER

_PERIODS = ("hour", "day", "week", "fortnight", "month", "quarter", "year")


@click.command(short_help="Check batches against a reference.")
@click.argument("reference", type=options.FILE)
@click.argument("data", type=options.FILE, nargs=-1, required=True)
@click.option("--batch", metavar="COLUMN", help="Each value of this column is a batch.")
@click.option("--rows", type=click.IntRange(min=1), metavar="N", help="Every N rows are a batch.")
@click.option("--every", type=click.Choice(_PERIODS, case_sensitive=False), help="With --time: each is a batch.")
@options.dependence
@click.option(
    "--false-alarm-rate",
    type=click.FloatRange(0, 1, min_open=True, max_open=True),
    default=0.05,
    show_default=True,
    help="The share of ordinary batches that may raise an alarm.",
)
@outputs.report
@options.selection
@options.reading
@options.common
def monitor(reference: Path, data: tuple[Path, ...], as_json: bool, **given: Any) -> None:
    """Check batches against a reference, and exit with 1 if one differs more than its own periods do.

    Each file of DATA is a batch, as is each in a folder, unless --batch, --rows or --every cuts them.
    """
    outputs.check({"--report": given["report"]}, [reference, *data])

    from fdiv import Monitor
    from fdiv.io import read_batches, read_reference
    from fdiv.report import check_batches

    cutting = {key: given[key] for key in ("batch", "rows", "every")}
    cutting["time"] = None if given["time"] == ROW_ORDER else given["time"]
    with terminal.working():
        reading = options.chosen_reading(given)
        usual = read_reference(reference, reading, **cutting)
        roles = options.chosen_roles(given, usual[0] if isinstance(usual, list) else usual)
        watch = Monitor(usual, **roles, false_alarm_rate=given["false_alarm_rate"], rng=given["seed"])
        report = check_batches(watch, read_batches(data, reading, **cutting), reference=usual, name=str(reference))
        if given["report"]:
            report.write(given["report"], options.settings_in_words())
    terminal.show(report, as_json, given["report"])
