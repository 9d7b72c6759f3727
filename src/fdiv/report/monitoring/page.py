"""The page of a monitor: its episodes on a timeline, and the statistic behind each against its band."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from fdiv._core.notices import Notice
from fdiv._core.text import count, shortened
from fdiv.report.monitoring.episodes import Episode, episode_listing, episodes_of, most_notable
from fdiv.report.monitoring.wording import batch_listing
from fdiv.report.pages.parts import MOST_LISTED, Page, Picture
from fdiv.streams.check import BatchCheck

if TYPE_CHECKING:
    from fdiv.streams.monitor import Monitor

# The page shows so many of the latest batches, which is over a year of days, and so many episodes in its table.
_MOST_SHOWN, _MOST_EPISODES = 400, 100
# So many statistics get a picture. Each shows four weeks of days before its episode, and two after.
_MOST_BANDS, _BEFORE, _AFTER = 6, 28, 14
# A longer table of batches stays closed until it is opened.
_FOLDED = 31


class Said(NamedTuple):
    """What the summary says too."""

    finding: str
    details: Sequence[str]
    warnings: Sequence[Notice]
    inputs: Sequence[str]


def page_of(
    monitor: "Monitor", checks: Sequence[BatchCheck], with_history: bool, said: Said, settings: Mapping[str, str]
) -> Page:
    from fdiv.plot.of_batches import column_map, timeline

    shown = _with_history(monitor.history, checks) if with_history else checks
    earlier = len(shown) - len(checks)
    details = [f"This page also shows {count(earlier, 'batch', 'batches')} from other runs."] if earlier > 0 else []
    checks = shown
    episodes = episodes_of(checks)
    plain = [check.to_dict() for check in checks]
    pictures = []
    if checks:
        caption = "How far each batch's oddest statistic is from its forecast, in standard deviations of past errors."
        caption += " Episodes are shaded." if episodes else ""
        if any(check.error for check in checks):
            caption += " A cross marks a batch that could not be compared."
        spans = [(each.start, each.end) for each in episodes]
        pictures.append(Picture("Timeline", caption, partial(timeline, plain, spans)))
    if any(check.columns for check in checks):
        caption = "Orange is above the limit, and blank was not compared. The oddest columns come first."
        pictures.append(Picture("Columns by batches", caption, partial(column_map, plain)))
    pictures += _bands(monitor, checks, episodes)
    every_batch = batch_listing(plain[-MOST_LISTED:])._replace(folded=len(checks) > _FOLDED)
    return Page(
        title="Batches against their history",
        finding=said.finding,
        details=[*said.details, *details],
        warnings=said.warnings,
        leading=[episode_listing(episodes, _MOST_EPISODES)] if episodes else [],
        pictures=pictures,
        listings=[every_batch] if checks else [],
        inputs=said.inputs,
        settings=settings,
    )


def _with_history(history: Mapping[str, BatchCheck], checks: Sequence[BatchCheck]) -> list[BatchCheck]:
    """In the history's order, after any that were not recorded."""
    wanted = {check.name for check in checks}.union(list(history)[-_MOST_SHOWN:])
    unrecorded = [check for check in checks if check.name not in history]
    return [*unrecorded, *(check for name, check in history.items() if name in wanted)]


def _bands(monitor: "Monitor", checks: Sequence[BatchCheck], episodes: Sequence[Episode]) -> list[Picture]:
    """Each notable episode's main statistic; and its next ones, if there is room."""
    from fdiv.plot.of_batches import band

    notable = most_notable(episodes, len(episodes))
    chosen = [
        (rank, episode, cause.within(episode), cause.finding)
        for episode in notable
        for rank, cause in enumerate(each for each in episode.causes if each.finding)
        if cause.finding
    ]
    chosen = sorted(chosen, key=lambda each: each[0])[:_MOST_BANDS]
    pictures = []
    for _, episode, sentence, finding in chosen:
        statistic = finding.statistic
        own = {str(check.name): found for check in checks if (found := check.band(statistic))}
        series = monitor.series(statistic) | own
        episode_checks = checks[episode.start : episode.end + 1]
        during = {str(c.name) for c in episode_checks if finding.column in [each.column for each in c.findings]}
        alarms = during | {str(c.name) for c in checks if statistic in [each.statistic for each in c.findings]}
        names = list(series)
        inside = [position for position, name in enumerate(names) if name in during]
        if not inside:
            # It is so old that its statistics have been let go.
            continue
        shown = {name: series[name] for name in names[max(0, inside[0] - _BEFORE) : inside[-1] + 1 + _AFTER]}
        caption = f"{episode.when}: {sentence}."
        if finding.low <= finding.value <= finding.high:
            caption += " No batch was far out by itself, but the evidence added up."
        pictures.append(Picture(shortened(statistic, 90), caption, partial(band, shown, alarms, statistic)))
    return pictures
