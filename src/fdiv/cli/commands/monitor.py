"""fdiv monitor"""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from fdiv.cli import options, outputs, remembered, terminal
from fdiv.cli.flags import ROW_ORDER

if TYPE_CHECKING:
    from fdiv import Monitor
    from fdiv.io import Feed
    from fdiv.report import Report

_PERIODS = ("hour", "day", "week", "fortnight", "month", "quarter", "year")


class _UnlessState(click.Argument):
    """Required, unless there is a state."""

    def value_is_missing(self, value: Any) -> bool:
        has_state = isinstance(click.get_current_context().params.get("state"), Path)
        return super().value_is_missing(value) and not has_state


@click.command(short_help="Check batches against a reference.")
@click.argument("reference", cls=_UnlessState, type=options.FILE)
@click.argument("data", cls=_UnlessState, type=options.FILE, nargs=-1, required=True)
@click.option(
    "--state",
    type=click.Path(file_okay=False, path_type=Path),
    is_eager=True,
    metavar="FOLDER",
    help="Keep the history and the options here. Once it has them, give only the new DATA.",
)
@click.option("--accept", is_flag=True, help="With --state: what is alarming now is the new normal.")
@click.option("--batch", metavar="COLUMN", help="Each value of this column is a batch.")
@click.option("--rows", type=click.IntRange(min=1), metavar="N", help="Every N rows are a batch.")
@click.option("--every", type=click.Choice(_PERIODS, case_sensitive=False), help="Each such period is a batch.")
@click.option("--zone", metavar="NAME", help="With --every: the time zone, such as Asia/Tokyo.  [default: the data's]")
@options.dependence
@options.false_alarm_rate("The share of ordinary batches that may raise an alarm.")
@outputs.report
@options.selection
@options.reading
@options.common
def monitor(reference: Path | None, data: tuple[Path, ...], state: Path | None, as_json: bool, **given: Any) -> None:
    """Check batches against a reference, and exit with 1 if one is not as the periods before it predict.

    Each file of DATA is a batch, as is each in a folder, unless --batch, --rows or --every cuts them.
    A profile from fdiv profile stands in for a file.

    \b
    fdiv monitor history.csv --every day --state watch    starts a state
    fdiv monitor today.csv --state watch                  goes on from it
    """
    paths = [reference, *data] if reference else []
    outputs.check({"--report": given["report"], "--state": state}, paths)

    from fdiv import Monitor

    with terminal.working():
        if state and Monitor.is_saved(state):
            with Monitor.opened(state) as watch:
                report = _go_on(watch, paths, state, given)
        else:
            _check_start(paths, state, given)
            report = _start(paths[0], paths[1:], state, given)
    terminal.show(report, as_json, given["report"])


def _check_start(paths: list[Path], state: Path | None, given: dict[str, Any]) -> None:
    if state is None:
        if given["accept"]:
            raise click.UsageError("--accept needs --state, where the new normal is kept.")
        return
    if given["accept"] or not paths:
        raise click.UsageError(f"{state} holds no state yet. Start one with fdiv monitor REFERENCE --state {state}")
    # A start that was killed leaves a lock and a hidden draft.
    if others := [each.name for each in state.glob("*") if not each.name.startswith(".") and each.suffix != ".lock"]:
        raise click.UsageError(
            f"{state} holds other files, such as {min(others)!r}, and no monitor's state. Name a new or empty folder."
        )


def _start(reference: Path, data: list[Path], state: Path | None, given: dict[str, Any]) -> "Report":
    from fdiv import InputError, Monitor

    feed = _feed(given, {} if state else None)
    usual = feed.reference(reference)
    is_cut = isinstance(usual, list)
    if state and given["every"] and not is_cut and not hasattr(usual, "save"):
        # Most likely the state's name is mistyped, and tonight's data would pass as a new reference.
        raise InputError(
            f"{state} holds no state yet, and {reference} has too few {given['every']}s to start one. "
            "Name the folder of the state, or give a longer reference."
        )
    first = next(part for part in usual if len(part)) if is_cut else usual
    roles = options.chosen_roles(given | {"time": feed.time or _row_order(given)}, first)
    watch = Monitor(usual, **roles, false_alarm_rate=given["false_alarm_rate"], rng=given["seed"])
    # Files that are merely set beside one table are no series, so each is checked alone.
    record = bool(state or is_cut or given["every"] or given["rows"])
    report = _check(watch, feed, data, given, reference=usual, name=str(reference), record=record)
    if state:
        watch.settings = remembered.settings(given, feed, reference)
        watch.save(state, overwrite=False)
    return report


def _go_on(watch: "Monitor", paths: list[Path], state: Path, given: dict[str, Any]) -> "Report":
    given = remembered.with_stored(given, watch.settings, state)
    feed = _feed(given, watch.settings.get("feed", {}))
    if paths and remembered.is_reference(paths[0], watch.settings):
        # The command that started the state has been run again.
        paths = paths[1:]
    report = _check(watch, feed, paths, given, record=True, accept=given["accept"])
    watch.settings = remembered.settings(given, feed, None) | watch.settings | {"feed": feed.memory}
    return report


def _feed(given: dict[str, Any], memory: dict[str, Any] | None) -> "Feed":
    from fdiv.io import Feed

    cutting = {key: given[key] for key in ("batch", "rows", "every", "zone")}
    time = None if _row_order(given) else given["time"]
    return Feed(options.chosen_reading(given), **cutting, time=time, memory=memory)


def _row_order(given: dict[str, Any]) -> str | None:
    return ROW_ORDER if given["time"] == ROW_ORDER else None


def _check(watch: "Monitor", feed: "Feed", data: list[Path], given: dict[str, Any], **how: Any) -> "Report":
    """The page is written before the state, so that a run which fails has changed nothing."""
    from fdiv.report import check_batches

    report = check_batches(watch, feed.batches(data) if data else [], feed=feed, **how)
    if given["report"]:
        report.write(given["report"], options.settings_in_words(given))
    return report
