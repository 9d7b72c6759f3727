"""From the statistics that are off to a few findings, each with its start."""

from collections.abc import Sequence
from functools import reduce
from operator import add

import numpy as np

from fdiv._core.arrays import Floats
from fdiv.streams.check import Alarm
from fdiv.streams.gauges import Gauges
from fdiv.streams.history import NORMAL, RECENT, History
from fdiv.streams.judging.outlook import Judgement, Outlook
from fdiv.streams.measuring.batches import Batch
from fdiv.streams.measuring.counts import Counts
from fdiv.streams.measuring.statistics import Statistic
from fdiv.streams.sentences import Wording

# A check has at most so many findings.
_MOST_FINDINGS = 10
# Where several statistics are off, one that points to a cause is more use than one that describes, so its score is
# multiplied.
_PREFERENCE = {
    "repeats": 3.0, "missing": 3.0, "unlisted": 1.5, "mean": 2.0, "split": 1.5, "value": 1.2,
    "other": 0.7, "departure": 0.5, "link": 0.7,
}  # fmt: skip
# A column's change moves its relations too. One is told as well only if its score is so many times greater.
_BEYOND_OWN = 2
# A change is noted, for `accept`, if its periods' deviations add up to so many of their own.
_OFF = 3.0


def beginnings(history: History, outlook: Outlook, judgement: Judgement) -> dict[int, int]:
    """For each statistic that is off, for how many records before this batch it most likely has been."""
    window, records = history.window, history.records
    new = outlook.deviations[history.past.first_new :]
    accepted = [t for t, each in enumerate(window[history.past.first_new :]) if each.status == "accepted"]
    latest_first = np.nan_to_num([judgement.deviations, *new[accepted[-1] + 1 if accepted else 0 :][::-1]])
    sums = np.sign(latest_first[0]) * np.cumsum(latest_first, axis=0)
    is_run = judgement.runs.evidence.max(axis=0) > outlook.run_limit
    rises, falls = judgement.runs.evidence
    sums = np.where(is_run, np.sign(rises - falls) * np.cumsum(latest_first, axis=0), sums)
    evidence = sums / np.sqrt(np.arange(1, len(sums) + 1))[:, None]
    positions = {id(record): i for i, record in enumerate(records)}
    last = next(each for each in reversed(records) if each.status != "held")
    ongoing = dict(last.began) if last.status == "alarm" else {}
    found = {}
    for statistic in np.flatnonzero((evidence.max(axis=0) > _OFF) | (judgement.scores > outlook.limit)).tolist():
        back = int(evidence[:, statistic].argmax())
        found[statistic] = len(records) - positions[id(window[-back])] if back else 0
        if back and ongoing.get(statistic, -1) >= 0:
            # A long fault began before the window, and one that grew began before its worst.
            found[statistic] = max(found[statistic], ongoing[statistic] + len(records) - positions[id(last)])
    return found


def findings_of(
    gauges: Gauges,
    history: History,
    batch: Batch,
    numbers: Floats,
    scores: Floats,
    limit: float,
    starts: dict[int, str | None],
) -> tuple[Alarm, ...]:
    """`starts` has the name of the batch in which each statistic that is off began."""
    told = _distinct(gauges, scores, limit)
    if not told:
        return ()
    wording = Wording(gauges.watch, _usual(gauges, history), batch.counts, batch.new_words)
    names = list(gauges.positions)
    found = []
    for position, score in told:
        statistic = gauges.statistics[position]
        value, expected, *ends = gauges.shown(position, numbers[1:, position].astype(float)).tolist()
        sentence, js = wording.sentence(statistic, value, expected), wording.js(statistic, value, expected)
        js = None if js is None else float(js)
        low, high = sorted(ends)
        column = gauges.column(statistic)
        found.append(Alarm(column, names[position], sentence, js, score, value, expected, low, high, starts[position]))
    return tuple(found)


def _distinct(gauges: Gauges, scores: Floats, limit: float) -> list[tuple[int, float]]:
    """One statistic for each column, with that column's score. Relations that follow from one are left out."""
    statistics = gauges.statistics
    off = np.flatnonzero(scores > limit).tolist()
    off.sort(key=lambda i: -scores[i] * _PREFERENCE.get(statistics[i].kind, 1))
    own: dict[object, float] = {}
    for i in off:
        if len(statistics[i].places) < 2:
            column = gauges.column(statistics[i])
            own[column] = max(own.get(column, 0), scores[i])
    told: dict[object, int] = {}
    for i in off:
        columns = _columns(gauges, statistics[i])
        if statistics[i].kind == "split":
            follows = columns[0] in told or scores[i] < own.get(columns[1], 0) or _is_shared(statistics, i, off, scores)
            follows = follows and any(each in own or each in told for each in columns)
        else:
            follows = any(
                each in told or (len(columns) > 1 and scores[i] < _BEYOND_OWN * own.get(each, 0)) for each in columns
            )
        if not follows:
            told[columns[0]] = i
    found = [(i, float(max(scores[i], own.get(column, 0)))) for column, i in told.items()]
    return sorted(found, key=lambda each: -each[1])[:_MOST_FINDINGS]


def _columns(gauges: Gauges, statistic: Statistic) -> list[object]:
    return [gauges.watch.field(place).name for place in statistic.places] or [None]


def _is_shared(statistics: Sequence[Statistic], split: int, off: Sequence[int], scores: Floats) -> bool:
    """Whether several other categories moved nearly as far, so that naming one would mislead."""
    own = statistics[split]
    alike = [i for i in off if statistics[i].kind == "split" and statistics[i].places == own.places]
    return sum(scores[i] > scores[split] / 2 for i in alike) > 3


def _usual(gauges: Gauges, history: History) -> Counts:
    """The recent normal periods since the last accepted change; or the reference, if too little is known of them."""
    recent: list[Counts] = []
    for record in reversed(history.records):
        if record.status in NORMAL and record.counts is not None and not np.isnan(record.counts.cells).any():
            recent.append(record.counts)
        if len(recent) == RECENT or (recent and record.restarts):
            break
    if recent and not any(np.isnan(each.pairs).any() for each in recent):
        return reduce(add, recent)
    return Counts.of_census(gauges.watch, gauges.watch.profile._census)
