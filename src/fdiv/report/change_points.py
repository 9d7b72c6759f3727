"""Change points in words and pictures."""

import datetime
from collections.abc import Mapping, Sequence
from functools import partial
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np

from fdiv._core.arrays import Floats, Integers
from fdiv._core.checks import check_type
from fdiv._core.notices import notice_fields
from fdiv._core.results import LEVEL
from fdiv._core.text import columns_in_words, count, first_few, named, percent, shortened
from fdiv.report.pages.parts import Listing, Page, Paragraph, Picture
from fdiv.report.result import Report
from fdiv.streams.change_points.result import ChangePoints
from fdiv.streams.change_points.scan import FEWEST_RESAMPLES
from fdiv.tables.meaning.column.field import Field
from fdiv.tables.meaning.column.formatting import format_value

if TYPE_CHECKING:
    from fdiv.plot.of_changes import Strip

# A point's summary names so many columns, and the timeline shows so many.
_NAMED, _PICTURED = 3, 4
# The timeline has at most so many stretches, of at least so many rows if there are enough for the third.
_STRETCHES, _STRETCH_ROWS, _FEWEST_STRETCHES = 150, 10, 30
# A text is pictured by the one of so many common values whose share moves most, and a number by its gaps if their share
# moves by this much.
_COMMON, _GAPS = 30, 0.05
_HABITS = {"trend": "a trend in", "season": "seasons in", "wandering": "a long memory in"}


def describe_change_points(points: ChangePoints) -> Report:
    """Say of each point when it is, how sure and how large it is, and what changed.

    Examples:
        >>> import fdiv
        >>> fdiv.report.describe_change_points(fdiv.change_points(["a"] * 40 + ["b"] * 40)).finding
        'The table changed once, at row 41.'
    """
    check_type("points", points, ChangePoints, "the result of fdiv.change_points")
    fields = findings(points)
    finding = _finding(points, fields["change_points"])
    rate = f"A table that never changed shows a point at most {percent(points.false_alarm_rate)} of the time."
    details = [rate, fields["design"]["summary"]]
    listings = [_listing(points, fields["change_points"])] if len(points) else []
    inputs = [_input_line(fields["input"])]
    page = partial(_page, points, fields, finding, details, listings, inputs)
    return Report(finding, inputs, [Paragraph([finding], details), *listings], fields, result=points, _page=page)


def findings(points: ChangePoints) -> dict[str, Any]:
    ordered = points._ordered
    listed = [field for field in ordered.typed.schema.fields if field.is_listed]
    return {
        "change_points": [_point(points, index) for index in range(len(points))],
        "false_alarm_rate": points.false_alarm_rate,
        "design": _design(points),
        "input": {
            "name": ordered.table.name,
            "rows": points._rows,
            "used": [str(field.name) for field in listed],
            "kinds": [(field.source or field).kind for field in listed],
            "notes": list(ordered.table.notes),
        },
    } | notice_fields(points.warnings)


def _point(points: ChangePoints, index: int) -> dict[str, Any]:
    comparison, time = points.comparisons[index], points.times[index]
    estimate = comparison.estimate("js")
    changes = {str(name): change.to_dict() for name, change in comparison.changes().items()}
    before, after = np.diff(points._edges[index : index + 3]).tolist()
    return {
        "position": points.positions[index],
        "row": points.positions[index] + 1,
        "time": time.isoformat() if isinstance(time, datetime.datetime) else time,
        "pvalue": points.pvalues[index],
        "js": estimate.value,
        "interval": list(estimate.confidence_interval()),
        "rows_before": before,
        "rows_after": after,
        "summary": _summary(comparison.changes()),
        "changes": changes,
    }


def _summary(changes: Mapping[str | int, Any]) -> str:
    changed = [f"{named(name)}: {change.summary}" for name, change in changes.items() if change.pvalue <= LEVEL]
    if not changed:
        return f"no one column stands out; {named(next(iter(changes)))} differs most"
    others = f" | and {count(len(changed) - _NAMED, 'more column')}" if len(changed) > _NAMED else ""
    return " | ".join(changed[:_NAMED]) + others


def _design(points: ChangePoints) -> dict[str, Any]:
    ordered = points._ordered
    fields = {key: ordered.design.to_dict()[key] for key in ("groups", "set_aside")}
    order = f"the order of {named(ordered.time.name)}" if ordered.time else "order"
    parts = [f"Rows were taken in {order}"]
    if points._unit == "group":
        by = "" if ordered.design.groups is True else f" by {named(ordered.design.groups)}"
        parts[0] += f", in groups{by}"
    for habit, names in points._allowed_for.items():
        if names:
            parts.append(f"allowed for {_HABITS[habit]} {first_few([*map(named, names)], 3)}")
    if aside := [name for name in ordered.design.set_aside if not (ordered.time and name == ordered.time.name)]:
        parts.append(f"set aside {first_few([*map(named, aside)], 4)}")
    return fields | {
        "time": ordered.time and str(ordered.time.name),
        "allowed_for": {habit: [*map(str, names)] for habit, names in points._allowed_for.items()},
        "summary": "; ".join(parts) + ".",
    }


def _input_line(described: dict[str, Any]) -> str:
    size = f"{count(described['rows'], 'row')}, {columns_in_words(described['used'], described['kinds'])}"
    return "; ".join([f"{described['name']}: {size}", *described["notes"]])


def _place(points: ChangePoints, index: int) -> str:
    return points._when(points._edges[index + 1]) or f"row {points.positions[index] + 1:,}"


def _finding(points: ChangePoints, found: Sequence[dict[str, Any]]) -> str:
    if not found:
        return "No change point beyond chance."
    place = _place(points, int(np.argmax([each["js"] for each in found])))
    if len(found) == 1:
        return f"The table changed once, at {place}."
    return f"The table changed {len(found):,} times, most at {place}."


def _listing(points: ChangePoints, found: Sequence[dict[str, Any]]) -> Listing:
    def row(index: int, point: dict[str, Any]) -> tuple[str, ...]:
        # At the least that the test can give, no shuffle was as extreme.
        sign = "≤ " if point["pvalue"] == 1 / (FEWEST_RESAMPLES + 1) else ""
        numbers = f"{sign}{point['pvalue']:.2g}", f"{point['js']:.3g}"
        return str(index + 1), shortened(_place(points, index), 30), *numbers, point["summary"]

    rows = [row(index, point) for index, point in enumerate(found)]
    note = "js is in nats, at most 0.693, between the segments on either side."
    return Listing("Change points", ("#", "From", "p", "js", "What changed"), rows, numeric=(0, 2, 3), note=note)


def _page(
    points: ChangePoints,
    fields: dict[str, Any],
    finding: str,
    details: Sequence[str],
    listings: Sequence[Listing],
    inputs: Sequence[str],
    settings: Mapping[str, str],
) -> Page:
    return Page(
        title="When a table changed",
        finding=finding,
        details=details,
        warnings=points.warnings,
        leading=listings,
        pictures=[_timeline(points, fields["change_points"])],
        listings=[],
        inputs=inputs,
        settings=settings,
    )


def _timeline(points: ChangePoints, found: Sequence[dict[str, Any]]) -> Picture:
    from fdiv.plot.of_changes import timeline

    ordered, edges = points._ordered, np.array(points._edges)
    stretches = int(np.clip(edges[-1] // _STRETCH_ROWS, min(edges[-1], _FEWEST_STRETCHES), _STRETCHES))
    # A stretch never spans a point, nor parts the rows of one time.
    starts = ordered.times.searchsorted(ordered.times[np.arange(stretches) * edges[-1] // stretches])
    bounds = np.union1d(starts, edges)
    if ordered.time is None or ordered.time.kind == "text":
        label, places = "Row", np.arange(edges[-1]) * (points._rows / edges[-1]) + 1
    else:
        label, places = str(ordered.time.name), ordered.times + ordered.time.origin
        if ordered.time.kind == "date" and not ordered.time.is_duration:
            places = (ordered.times * 1e3).astype("datetime64[ms]")

    columns = ordered.typed.fields
    strips = [_strip(columns[i], ordered.typed.column(i), bounds, edges) for i in _most_changed(points, found)]
    middles = places[(bounds[:-1] + bounds[1:] - 1) // 2]
    caption = "The median and the middle 80% of a number, or the share of one value."
    if found:
        caption = f"The columns that changed most, with a line at each point. {caption}"
    return Picture("Timeline", caption, partial(timeline, middles, strips, places[edges[1:-1]], label))


def _most_changed(points: ChangePoints, found: Sequence[dict[str, Any]]) -> list[int]:
    """The places of each point's most changed column, then of each one's second; or else of those that drift."""
    names = [str(field.name) for field in points._ordered.typed.fields]
    ranked = sorted(
        (rank, -point["js"], name)
        for point in found
        for rank, (name, change) in enumerate(point["changes"].items())
        if name in names and (rank == 0 or change["pvalue"] <= LEVEL)
    )
    drifting = [str(name) for each in points._allowed_for.values() for name in each]
    chosen = dict.fromkeys([name for *_, name in ranked] or [*drifting, *names])
    return [names.index(name) for name in list(chosen)[:_PICTURED]]


def _strip(field: Field, values: Floats, bounds: Integers, edges: Integers) -> "Strip":
    from fdiv.plot.of_changes import Strip

    def shares(has: np.ndarray, cuts: Integers) -> Floats:
        return np.add.reduceat(has, cuts[:-1], dtype=float) / np.diff(cuts)

    def strip_of(word: str, has: np.ndarray) -> "Strip":
        return Strip(str(field.name), word, shares(has, bounds))

    is_missing = np.isnan(values)
    levels, counts = np.unique(values[~is_missing], return_counts=True)
    if field.kind == "text" or len(levels) <= 2:
        common = levels[np.argsort(-counts, kind="stable")[:_COMMON]].tolist()
        kinds = {format_value(field, level): values == level for level in common} | {"missing": is_missing}
        return strip_of(*max(kinds.items(), key=lambda each: np.ptp(shares(each[1], edges))))
    if np.ptp(shares(is_missing, edges)) > _GAPS:
        return strip_of("missing", is_missing)
    present = (values[start:end][~is_missing[start:end]] for start, end in pairwise(bounds))
    quantiles = [np.quantile(each, [0.5, 0.1, 0.9]) if len(each) else np.full(3, np.nan) for each in present]
    return Strip(str(field.name), "", *np.transpose(quantiles))
