"""Joins the batches that raise an alarm into episodes."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

from fdiv._core.text import count, shortened
from fdiv.report.pages.parts import Listing
from fdiv.streams.check import Alarm, BatchCheck

# So many of an episode's causes are told.
_MOST_CAUSES = 3
_NAME_WIDTH = 30


class Cause(NamedTuple):
    """What was wrong with one column in an episode, as its worst batch had it."""

    sentence: str
    finding: Alarm | None  # None if the batch could not be compared
    since: str
    last: str

    def within(self, episode: "Episode") -> str:
        start = "" if self.since == episode.since else f", from {self.since}"
        end = "" if self.last == episode.last else f", until {self.last}"
        return self.sentence + start + end


class Episode(NamedTuple):
    start: int  # the position among the checks at which it began, which may be before its first alarm
    end: int  # that of its last alarm
    since: str
    last: str
    alarms: int
    status: Literal["ongoing", "ended", "accepted"]
    causes: list[Cause]  # those that it began with, and then the most lasting
    peak: float  # its greatest value

    def to_dict(self) -> dict[str, Any]:
        found = {key: getattr(self, key) for key in ("since", "last", "alarms", "status")}
        return found | {"summary": self.summary}

    @property
    def summary(self) -> str:
        told = self.causes[:_MOST_CAUSES]
        said = [each.within(self) for each in told]
        if len(self.causes) > len(told):
            said.append(f"and {count(len(self.causes) - len(told), 'other change')}")
        return " | ".join(said)

    @property
    def when(self) -> str:
        since, last = (shortened(name, _NAME_WIDTH) for name in (self.since, self.last))
        return since if self.since == self.last else f"{since} to {last}"


def episodes_of(checks: Sequence[BatchCheck]) -> list[Episode]:
    """In order. An alarm goes on an episode if a change of its began by then, or it has one that the last had."""
    positions = {check.name: position for position, check in enumerate(checks)}
    # A quiet night or an unfinished day does not show that a fault is over.
    telling = [i for i, check in enumerate(checks) if check.alarm or (check.rows and is_whole(check))]
    runs: list[list[int]] = []
    for before, position in zip([None, *telling], telling, strict=False):
        check = checks[position]
        if not check.alarm:
            continue
        starts = [check.since, *(each.since for each in check.findings)]
        # A start that is not among the checks was before them all.
        began = min((positions.get(name, -1) for name in starts if name is not None), default=position)
        previous = runs[-1][-1] if runs else None
        repeats = before is not None and before == previous and bool(_wrong(check) & _wrong(checks[before]))
        if previous is not None and (repeats or began <= previous) and checks[previous].accepted <= check.accepted:
            runs[-1].append(position)
        else:
            runs.append([position])

    found = []
    for run in runs:
        first, last = checks[run[0]], checks[run[-1]]
        start = min(run[0], positions.get(first.since, run[0]))
        is_before_all = first.since is not None and first.since not in positions
        since = str(first.since if is_before_all else checks[start].name)
        status: Any = "accepted" if last.accepted else "ongoing" if run[-1] == telling[-1] else "ended"
        own = [checks[position] for position in run]
        peak = max(check.value for check in own)
        found.append(Episode(start, run[-1], since, str(last.name), len(run), status, _causes(own, since), peak))
    return found


def most_notable(episodes: Sequence[Episode], most: int) -> list[Episode]:
    """Any that is ongoing, then the longest, then the oddest."""
    return sorted(episodes, key=lambda each: (each.status != "ongoing", -each.alarms, -each.peak))[:most]


def episode_listing(episodes: Sequence[Episode], most: int) -> Listing:
    shown = sorted(most_notable(episodes, most), key=lambda each: each.start)
    rows = [(each.when, f"{each.alarms:,}", each.status, each.summary) for each in shown]
    left_out = len(episodes) - len(shown)
    note = f"And {count(left_out, 'shorter episode')}." if left_out else ""
    return Listing("Episodes", ("Episode", "Alarms", "Status", "What changed"), rows, numeric=(1,), note=note)


def is_whole(check: BatchCheck) -> bool:
    return check.period is None or check.period.is_whole


def _wrong(check: BatchCheck) -> set[object]:
    return {each.column for each in check.findings} | ({Ellipsis} if check.error else set())


def _causes(checks: Sequence[BatchCheck], since: str) -> list[Cause]:
    causes: dict[object, Cause] = {}
    lasting: Counter[object] = Counter()
    for check in checks:
        found: list[tuple[object, str, Alarm | None]] = [(each.column, each.sentence, each) for each in check.findings]
        if check.error:
            found.insert(0, (Ellipsis, f"not compared: {check.error}", None))
        for key, sentence, finding in found:
            name = str(check.name)
            known = causes.get(key, Cause(sentence, finding, since if check is checks[0] else name, name))
            if finding and known.finding and finding.score > known.finding.score:
                known = known._replace(sentence=sentence, finding=finding)
            causes[key] = known._replace(last=name)
            lasting[key] += 1
    return [causes[key] for key in sorted(causes, key=lambda key: (causes[key].since != since, -lasting[key]))]
