"""A monitor's checks in words. A batch here is a `BatchCheck.to_dict`."""

from collections.abc import Sequence
from typing import Any

from fdiv._core.text import count, percent, shortened
from fdiv.report.pages.parts import Listing
from fdiv.streams.sentences import USUAL

Batches = Sequence[dict[str, Any]]


def finding_of(batches: Batches) -> str:
    if not batches:
        return "No new batch to check."
    alarms = sum(batch["alarm"] for batch in batches)
    refused = sum(batch["error"] is not None for batch in batches)
    rate = max(batch["false_alarm_rate"] for batch in batches)
    checked = count(len(batches), "batch", "batches")
    found = f"{alarms:,} of {checked} raised an alarm" if alarms else f"No alarm in {checked}"
    if refused:
        found += f", {refused:,} by not being comparable"
    return f"{found}. Up to {percent(rate)} of ordinary ones may, by chance."


def batch_listing(batches: Batches) -> Listing:
    def row(batch: dict[str, Any]) -> tuple[str, ...]:
        numbers = (
            ("", "") if batch["error"] or not batch["value"] else (f"{batch['value']:.1f}", f"{batch['limit']:.1f}")
        )
        remarks = [] if batch["summary"] == USUAL else [batch["summary"]]
        remarks += batch.get("notes", ())
        result = "accepted" if batch["accepted"] else "ALARM" if batch["alarm"] else "ok"
        return shortened(batch["name"], 30), f"{batch['rows']:,}", *numbers, result, " | ".join(remarks)

    header = ("Batch", "Rows", "Value", "Limit", "Result", "What changed")
    return Listing("Every batch", header, [row(batch) for batch in batches], numeric=(1, 2, 3))
