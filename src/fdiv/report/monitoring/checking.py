"""Runs a monitor over some batches, and reports on them."""

import copy
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

from fdiv._core.notices import InputError, Notice, notice_fields
from fdiv._core.text import count, first_few
from fdiv.feeds.calendar import BadBatch
from fdiv.feeds.files import empty
from fdiv.profiles.profile import Profile
from fdiv.report.monitoring.episodes import episode_listing, episodes_of, is_whole
from fdiv.report.monitoring.page import Said, page_of
from fdiv.report.monitoring.wording import batch_listing, finding_of
from fdiv.report.pages.parts import Listing, Paragraph
from fdiv.report.result import Report
from fdiv.streams.check import BatchCheck
from fdiv.tables.sources.source import Source
from fdiv.tables.values.table import Table

if TYPE_CHECKING:
    from fdiv.feeds.feed import Feed
    from fdiv.streams.monitor import Monitor

# A summary has a line for each of up to so many batches, which is a fortnight of days, and else for each episode.
_MOST_LINES = 14
# It names so many of anything else.
_FEW = 3
_SAID_ONCE = ("few-periods", "late-period")


def check_batches(
    monitor: "Monitor",
    batches: Iterable[tuple[str, Any]],
    *,
    reference: Any = None,
    name: str = "The reference",
    record: bool = False,
    accept: bool = False,
    feed: "Feed | None" = None,
) -> Report:
    """Check each batch, and report on them all. It has `failed` if any raised an alarm that was not accepted.

    Args:
        monitor: What checks them.
        batches: Pairs of a name and a batch, as from `fdiv.io.read_batches`.
        reference: The monitor's reference, if the report should describe it: a table, or a list of its periods.
        name: What to call the reference.
        record: Use `Monitor.update`, so that each batch is judged in the light of those before.
        accept: Then call `Monitor.accept`.
        feed: The `Feed` that the batches come from, if the report should have its notes. There may then be no batch.

    Examples:
        >>> import numpy as np, fdiv
        >>> weeks = np.random.default_rng(0).normal(size=(21, 100, 2))
        >>> monitor = fdiv.Monitor(list(weeks[:20]))
        >>> fdiv.report.check_batches(monitor, [("last week", weeks[20])]).verdict
        'No alarm in 1 batch. Up to 5% of ordinary ones may, by chance.'
    """
    if accept and not record:
        raise InputError("Only recorded batches can be accepted, so accept needs record=True.")
    checked = list(_checked(monitor, _placed(monitor, batches, feed) if feed and record else batches, record))
    if not checked and feed is None:
        raise InputError("There is no batch to check.")
    checks = [check for check, _ in checked]
    if feed:
        # It has given the periods that are missing. The others were not meant to be watched.
        checks = [replace(c, warnings=tuple(n for n in c.warnings if n.code != "missing-period")) for c in checks]
    details = [f"{note[0].upper()}{note[1:]}." for note in feed.notes] if feed else []
    if accept:
        checks, sentence = _accepted(monitor, checks)
        details.append(sentence)
    inputs, notes = _of_reference(reference, name)
    report = _report(monitor, checks, [notes for _, notes in checked], inputs, details, with_history=record)
    report.fields["notes"] = [*notes, *(feed.notes if feed else ())]
    if reference is not None and not checks:
        started = "Started from the reference. No batch was checked."
        return replace(report, finding=started, verdict=started)
    return report


def write_checks(monitor: "Monitor", path: str | os.PathLike[str], checks: Any, rate: float) -> None:
    """For `Monitor.report`."""
    listed = checks if isinstance(checks, Iterable) else [checks]
    labelled = list(listed.items() if isinstance(listed, Mapping) else enumerate(listed, 1))
    if not (labelled and all(isinstance(check, BatchCheck) for _, check in labelled)):
        raise InputError("checks must be one or more results of Monitor.check, in a list or by name.")
    names = [check.name for _, check in labelled]
    has_names = not isinstance(listed, Mapping) and None not in names and len(set(names)) == len(names)
    named = [check if has_names else _named(check, str(label)) for label, check in labelled]
    _report(monitor, named).write(path, {"false_alarm_rate": f"{rate:g}"})


def _report(
    monitor: "Monitor",
    checks: Sequence[BatchCheck],
    notes: Sequence[Sequence[str]] | None = None,
    inputs: Sequence[str] = (),
    details: Sequence[str] = (),
    *,
    with_history: bool = False,
) -> Report:
    """The checks have names. `notes` has what was left out of each one's file."""
    notes = notes or [()] * len(checks)
    batches = [check.to_dict() | {"notes": list(own)} for check, own in zip(checks, notes, strict=True)]
    episodes = episodes_of(checks)
    warnings = _warnings(checks)
    sections: list[Listing | Paragraph] = []
    if len(checks) > _MOST_LINES:
        details = [*_in_brief(checks, notes), *details]
        sections += [episode_listing(episodes, _MOST_LINES)] if episodes else []
    elif checks:
        sections.append(batch_listing(batches))
    if details:
        sections.append(Paragraph(details=details))

    fields = {"batches": batches, "alarms": sum(check.alarm for check in checks), "notes": []}
    fields |= {"episodes": [each.to_dict() for each in episodes]} | notice_fields(warnings)
    finding = finding_of(batches)
    failed = any(check.alarm and not check.accepted for check in checks)
    # A copy, since the page is made later, when the monitor may have moved on.
    page = partial(page_of, copy.copy(monitor), checks, with_history, Said(finding, details, warnings, inputs))
    return Report(finding, inputs, sections, fields, verdict=finding, failed=failed, _page=page)


def _placed(monitor: "Monitor", batches: Iterable[tuple[str, Any]], feed: "Feed") -> Iterator[tuple[str, Any]]:
    """A file that was not cut may still be a period, which a check tells from its dates."""
    for name, batch in batches:
        is_file = isinstance(batch, Table) and not (batch.period or batch.is_cut_to_size)
        if feed.is_stored and is_file and (period := monitor.check(batch).period):
            name, missing = feed.place(name, period)
            yield from ((each.name, empty(each)) for each in missing)
        yield name, batch


def _checked(
    monitor: "Monitor", batches: Iterable[tuple[str, Any]], record: bool
) -> Iterator[tuple[BatchCheck, list[str]]]:
    filled = {name for name, check in monitor.history.items() if check.rows} if record else set()
    for label, batch in batches:
        if str(label) in filled and isinstance(batch, Table) and batch.period and not len(batch):
            # Another program has recorded it, unknown to the feed.
            continue
        # A fault of a whole file, such as a stray date, belongs to no period.
        is_batch = isinstance(batch, BadBatch) or not isinstance(batch, InputError)
        check = monitor.update(batch, label) if record and is_batch else monitor.check(batch)
        yield _named(check, str(label)), _notes(batch)


def _named(check: BatchCheck, name: str) -> BatchCheck:
    """Without its comparison, which would hold on to every batch's rows."""
    since = name if check.alarm and check.since in (None, check.name) else check.since
    return replace(check, name=name, since=since, _compare=None)


def _accepted(monitor: "Monitor", checks: Sequence[BatchCheck]) -> tuple[list[BatchCheck], str]:
    before = {name for name, check in monitor.history.items() if check.accepted}
    monitor.accept()
    # A batch that could not be read has shown nothing that could be normal.
    accepted = [name for name, each in monitor.history.items() if each.accepted and (each.rows or not each.error)]
    checks = [replace(check, accepted=check.name in accepted) for check in checks]
    new = [name for name in accepted if name not in before]
    if not new:
        return checks, "There was no ongoing alarm to accept."
    when = f"of {new[0]}" if len(new) == 1 else f"from {new[0]} to {new[-1]}"
    return checks, f"Accepted {count(len(new), 'alarm')} {when} as the new normal."


def _of_reference(reference: Any, name: str) -> tuple[list[str], list[str]]:
    if reference is None:
        return [], []
    if isinstance(reference, list):
        size = f"{count(sum(map(len, reference)), 'row')} in {count(len(reference), 'period')}"
        notes = _notes(next(part for part in reference if len(part)))
    else:
        size = count(len(reference), "row")
        notes = _notes(reference)
    return ["; ".join([f"{name}: {size}", *notes])], notes


def _notes(table: Any) -> list[str]:
    """What was left out of a file. A data frame has none, though it may have a column of that name."""
    return list(table.notes) if isinstance(table, Table | Source | Profile) else []


def _warnings(checks: Sequence[BatchCheck]) -> list[Notice]:
    """Those whose wording moves on with each batch are said once."""
    found = list(dict.fromkeys(notice for check in checks for notice in check.warnings))
    repeats = {each for code in _SAID_ONCE for each in [own for own in found if own.code == code][1:]}
    return [each for each in found if each not in repeats]


def _in_brief(checks: Sequence[BatchCheck], notes: Sequence[Sequence[str]]) -> Iterator[str]:
    """What the line for each batch would have said, besides the alarms."""
    rows = count(sum(check.rows for check in checks), "row")
    yield f"Checked {rows}, from {checks[0].name} to {checks[-1].name}."
    if unfinished := [str(check.name) for check in checks if not is_whole(check)]:
        yield f"Unfinished, and held back: {first_few(unfinished, _FEW)}."
    if read := list(dict.fromkeys(note for own in notes for note in own)):
        yield f"In reading them: {first_few(read, _FEW)}."
