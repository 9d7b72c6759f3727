"""A monitor's checks in words, for the terminal and the report alike. Each is a `BatchCheck.to_dict` with a name."""

from collections.abc import Sequence
from typing import Any

from fdiv._core.page import Listing, Page, Picture
from fdiv._core.text import percent, shortened

USUAL = "within the reference's own variation"
Batches = Sequence[dict[str, Any]]


def batches_finding(batches: Batches) -> str:
    alarms, bad = sum(each["alarm"] for each in batches), sum(bool(each["error"]) for each in batches)
    rate, whole = (
        percent(max(each["false_alarm_rate"] for each in batches)),
        f"{len(batches):,} batch{'es' * (len(batches) > 1)}",
    )
    found = f"{alarms:,} of {whole} raised an alarm" if alarms else f"No alarm in {whole}"
    return f"{found}{f', {bad:,} by not being comparable' * bool(bad)}. Up to {rate} of ordinary ones may, by chance."


def batches_listing(batches: Batches) -> Listing:
    def row(each: dict[str, Any]) -> tuple[str, ...]:
        numbers = ("", "") if each["error"] else (f"{each['value']:.1f}", f"{each['limit']:.1f}")
        said = " | ".join([*[each["summary"]] * (each["summary"] != USUAL), *each.get("notes", ())])
        return shortened(each["name"], 30), *numbers, "ALARM" if each["alarm"] else "ok", said

    return Listing(
        "Every batch", ("Batch", "Value", "Limit", "Result", "What changed"), list(map(row, batches)), (1, 2)
    )


def batches_page(
    batches: Batches, pictures: Sequence[Picture], inputs: Sequence[str], settings: dict[str, str]
) -> Page:
    return Page(
        title="Batches against a reference",
        finding=batches_finding(batches),
        details=[
            "A value is how far a batch's oddest column is from the reference's periods, in their standard deviations."
        ],
        warnings=list(dict.fromkeys(notice for each in batches for notice in each["warnings"])),
        pictures=pictures,
        listings=[batches_listing(batches)],
        inputs=inputs,
        settings=settings,
    )
