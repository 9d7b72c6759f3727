"""A monitor's checks in words and pictures. A batch here is a `BatchCheck.to_dict` with a name."""

from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

from fdiv._core.notices import InputError, Notice, notice_fields
from fdiv._core.text import count, percent, shortened
from fdiv.report.pages.parts import Listing, Page, Picture
from fdiv.report.result import Report
from fdiv.streams.sentences import USUAL
from fdiv.tables.values.table import Table

if TYPE_CHECKING:
    from fdiv.streams.monitor import Monitor

Batches = Sequence[dict[str, Any]]


def check_batches(
    monitor: "Monitor", batches: Iterable[tuple[str, Any]], *, reference: Any = None, name: str = "The reference"
) -> Report:
    """Check each batch, and report on them all. It has `failed` if any raised an alarm.

    Args:
        monitor: What checks them.
        batches: Pairs of a name and a batch, as from `fdiv.io.read_batches`.
        reference: The monitor's reference, if the report should describe it: a table, or a list of its periods.
        name: What to call the reference.

    Examples:
        >>> import numpy as np, fdiv
        >>> weeks = np.random.default_rng(0).normal(size=(21, 100, 2))
        >>> monitor = fdiv.Monitor(list(weeks[:20]))
        >>> fdiv.report.check_batches(monitor, [("last week", weeks[20])]).verdict
        'No alarm in 1 batch. Up to 5% of ordinary ones may, by chance.'
    """
    checked = [_check(monitor, batch) | {"name": str(label)} for label, batch in batches]
    if not checked:
        raise InputError("There is no batch to check.")
    if reference is None:
        return batches_report(checked)
    if isinstance(reference, list):
        size = f"{count(sum(map(len, reference)), 'row')} in {count(len(reference), 'period')}"
        notes = _notes(reference[0])
    else:
        size = count(len(reference), "row")
        notes = _notes(reference)
    return batches_report(checked, ["; ".join([f"{name}: {size}", *notes])], notes)


def batches_report(batches: Batches, inputs: Sequence[str] = (), notes: Sequence[str] = ()) -> Report:
    alarms = sum(batch["alarm"] for batch in batches)
    fields = {"batches": batches, "alarms": alarms, "notes": list(notes)} | notice_fields(_warnings(batches))
    finding = _finding(batches)
    page = partial(_page, batches, inputs)
    return Report(finding, inputs, [_listing(batches)], fields, verdict=finding, failed=alarms > 0, _page=page)


def _check(monitor: "Monitor", batch: Any) -> dict[str, Any]:
    if isinstance(batch, InputError):
        return {"rows": 0, "notes": []} | monitor._refused(batch).to_dict()
    return {"rows": len(batch), "notes": _notes(batch)} | monitor.check(batch).to_dict()


def _notes(table: Any) -> list[str]:
    """What was left out of a file. A data frame has none, though it may have a column of that name."""
    return list(table.notes) if isinstance(table, Table) else []


def _warnings(batches: Batches) -> list[Notice]:
    return list(dict.fromkeys(notice for batch in batches for notice in batch["warnings"]))


def _finding(batches: Batches) -> str:
    alarms = sum(batch["alarm"] for batch in batches)
    refused = sum(batch["error"] is not None for batch in batches)
    rate = max(batch["false_alarm_rate"] for batch in batches)
    checked = count(len(batches), "batch", "batches")
    found = f"{alarms:,} of {checked} raised an alarm" if alarms else f"No alarm in {checked}"
    if refused:
        found += f", {refused:,} by not being comparable"
    return f"{found}. Up to {percent(rate)} of ordinary ones may, by chance."


def _listing(batches: Batches) -> Listing:
    def row(batch: dict[str, Any]) -> tuple[str, ...]:
        numbers = ("", "") if batch["error"] else (f"{batch['value']:.1f}", f"{batch['limit']:.1f}")
        remarks = [] if batch["summary"] == USUAL else [batch["summary"]]
        remarks += batch.get("notes", ())
        return shortened(batch["name"], 30), *numbers, "ALARM" if batch["alarm"] else "ok", " | ".join(remarks)

    header = ("Batch", "Value", "Limit", "Result", "What changed")
    return Listing("Every batch", header, [row(batch) for batch in batches], numeric=(1, 2))


def _page(batches: Batches, inputs: Sequence[str], settings: Mapping[str, str]) -> Page:
    from fdiv.plot.of_batches import column_map, timeline

    caption = "Each batch's value, in order."
    if any(batch["error"] for batch in batches):
        caption += " A cross marks a batch that could not be compared."
    pictures = [Picture("Timeline", caption, partial(timeline, batches))]
    if any(batch["columns"] for batch in batches):
        caption = "Orange is above the limit, and blank was not compared. The oddest columns come first."
        pictures.append(Picture("Columns by batches", caption, partial(column_map, batches)))
    return Page(
        title="Batches against a reference",
        finding=_finding(batches),
        details=[
            "A value is how far a batch's oddest column is from the reference's periods, in their standard deviations."
        ],
        warnings=_warnings(batches),
        leading=[],
        pictures=pictures,
        listings=[_listing(batches)],
        inputs=inputs,
        settings=settings,
    )
