"""fdiv monitor"""

from pathlib import Path
from typing import Any

import click

from fdiv.cli import options, terminal
from fdiv.cli.flags import ROW_ORDER
from fdiv.cli.terminal import say

_PERIODS = ("hour", "day", "week", "fortnight", "month", "quarter", "year")


@click.command()
@click.argument("reference", type=options.FILE)
@click.argument("data", type=click.Path(exists=True, allow_dash=True, path_type=Path), nargs=-1, required=True)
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
@options.report
@options.selection
@options.reading
@options.common
def monitor(reference: Path, data: tuple[Path, ...], report: Path | None, as_json: bool, **given: Any) -> None:
    """Check batches against a reference, and exit with 1 if one differs more than its own periods do.

    Each file of DATA is a batch, as is each in a folder, unless --batch, --rows or --every cuts them.
    """
    if sum(bool(given[key]) for key in ("batch", "rows", "every")) > 1:
        raise click.UsageError("Give only one of --batch, --rows and --every.")
    if given["every"] and given["time"] in (None, ROW_ORDER):
        raise click.UsageError("--every needs --time COLUMN, with dates.")
    options.check_outputs({"--report": report}, [reference, *data])

    from fdiv._core.notices import InputError, notice_fields
    from fdiv._core.text import count
    from fdiv.io.inputs.batches import Cutting, read_batches, read_reference
    from fdiv.report.batches import batches_finding, batches_listing, batches_page
    from fdiv.streams.monitor import Monitor

    with terminal.working():
        selection = options.chosen_columns(given)
        (how,) = options.read_options(given, given["batch"], given["subject"], *selection.categories)
        time = None if given["time"] == ROW_ORDER else given["time"]
        cutting = Cutting(given["batch"], given["rows"], given["every"], time)
        usual = read_reference(reference, cutting, selection, how)
        first = usual[0] if isinstance(usual, list) else usual
        roles = options.chosen_roles(given, first)
        watch = Monitor(usual, **roles, false_alarm_rate=given["false_alarm_rate"], rng=given["seed"])
        batches: list[dict[str, Any]] = []
        for name, batch in read_batches(data, cutting, selection, how):
            check = watch._refused(batch) if isinstance(batch, InputError) else watch.check(batch)
            notes = [] if isinstance(batch, InputError) else list(batch.notes)
            batches.append(
                {"name": name, "rows": 0 if isinstance(batch, InputError) else len(batch), "notes": notes}
                | check.to_dict()
            )
        rows = sum(map(len, usual)) if isinstance(usual, list) else len(usual)
        periods = f" in {len(usual):,} periods" * isinstance(usual, list)
        read = "; ".join([f"{reference}: {count(rows, 'row')}{periods}", *first.notes])
        if report:
            from fdiv.plot.of_batches import batch_pictures
            from fdiv.plot.report import write_report

            write_report(
                report, batches_page(batches, batch_pictures(batches), [f"{read}."], options.settings_in_words())
            )
    notices = list(dict.fromkeys(notice for each in batches for notice in each["warnings"]))
    alarms = sum(each["alarm"] for each in batches)
    if as_json:
        terminal.print_json({"batches": batches, "alarms": alarms, "notes": list(first.notes)} | notice_fields(notices))
    else:
        say(read, indent="  ")
        say()
        listing = batches_listing(batches)
        terminal.say_table(listing.header, listing.rows, listing.numeric)
        terminal.say_warnings(notices)
        say()
        say(batches_finding(batches), bold=True, fg="red" if alarms else "green")
        if report:
            say(f"Wrote {report}.")
    if alarms:
        raise click.exceptions.Exit(1)
