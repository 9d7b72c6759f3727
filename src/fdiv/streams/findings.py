"""From the statistics that are off to a few findings, each with its start."""

from collections import defaultdict
from collections.abc import Sequence
from functools import reduce
from operator import add

import numpy as np

from fdiv._core.arrays import Floats, Integers
from fdiv.streams.check import Alarm
from fdiv.streams.gauges import Gauges
from fdiv.streams.history import NORMAL, RECENT, Beginning, History, Record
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
    "repeats": 3.0, "missing": 3.0, "unlisted": 1.5, "mean": 2.0, "split": 2.5, "value": 1.2,
    "other": 0.7, "departure": 0.5, "link": 0.7, "deviation": 0.2,
}  # fmt: skip
# A column's change moves its relations too. One is told as well only if its score is so many times greater.
_BEYOND_OWN = 2
# One category is named unless more than so many moved half as far. When one moves, the others do against it.
_FEW_CATEGORIES = 3
# A column's level shows which way its category went if it lies so many deviations from its forecast.
_CLEAR_DIRECTION = 2.0
# A change lasts, and `accept` moves the level to it, if its periods' deviations add up to so many of their own. Each
# counts as at most the second figure, so it takes three periods.
_LASTING, _MOST_COUNTED = 4.5, 3.0


def beginnings(history: History, outlook: Outlook, judgement: Judgement) -> list[Beginning]:
    """For each statistic that is off, or has been nearly so for a while."""
    window = history.window
    # No change began in the reference, or before one that was accepted.
    first = max([history.past.first_new, *(t + 1 for t, each in enumerate(window) if each.status == "accepted")])
    latest_first = np.nan_to_num([judgement.deviations, *outlook.spreads.deviations[first:][::-1]])
    rises, falls = judgement.runs.strengths
    is_run = np.maximum(rises, falls) > 1
    directions = np.sign(np.where(is_run, rises - falls, latest_first[0]))
    starts, evidence = _likeliest_starts(directions * latest_first)
    is_lasting = is_run | (evidence > _LASTING)
    is_off = judgement.scores > outlook.limit

    ages = {record: len(history.records) - position for position, record in enumerate(history.records)}
    last = window[-1]
    ongoing = {each.statistic: each.earlier for each in last.began if last.status == "alarm"}
    found = []
    for statistic in np.flatnonzero(is_lasting | is_off).tolist():
        start = int(starts[statistic])
        earlier = ages[window[-start]] if start else 0
        if start == len(latest_first) - 1 and start and statistic in ongoing:
            # A long fault began before the window.
            earlier = max(earlier, ongoing[statistic] + ages[last])
        found.append(Beginning(statistic, earlier, bool(is_lasting[statistic]), bool(is_off[statistic])))
    return found


def _likeliest_starts(latest_first: Floats) -> tuple[Integers, Floats]:
    """How many periods ago a rise that still lasts began (Hinkley, 1970); and its evidence, no period counting much."""
    roots = np.sqrt(np.arange(1, len(latest_first) + 1))[:, None]
    starts = (np.cumsum(latest_first, axis=0) / roots).argmax(axis=0)
    evidence = np.cumsum(latest_first.clip(max=_MOST_COUNTED), axis=0) / roots
    return starts, evidence[starts, np.arange(len(starts))]


def findings_of(
    gauges: Gauges, history: History, batch: Batch, record: Record, judgement: Judgement, limit: float
) -> tuple[Alarm, ...]:
    """`record` is the batch's own."""
    told = _distinct(gauges.statistics, judgement, limit)
    if not told:
        return ()
    wording = Wording(gauges.watch, _usual(gauges, history), batch.counts, batch.new_words)
    names = list(gauges.positions)
    ages = {each.statistic: each.earlier for each in record.began}
    found = []
    for position, score in told:
        statistic, name = gauges.statistics[position], names[position]
        episode = [*history.records[len(history.records) - ages[position] :], record]
        measured = (gauges.bands(each.numbers) for each in episode if each.status != "held" or each is record)
        *before, band = [bands.of(name) for bands in measured if bands]
        # If the evidence took several periods, one alone says little of the size.
        is_run = band.low <= band.value <= band.high
        value, expected = np.nanmean([*before, band] if is_run else [band], axis=0)[:2].tolist()
        sentence, js = wording.sentence(statistic, value, expected, is_run), wording.js(statistic, value, expected)
        column, since = statistic.column, episode[0].name
        found.append(Alarm(column, name, sentence, js and float(js), score, *band, since))
    return tuple(found)


def _distinct(statistics: Sequence[Statistic], judgement: Judgement, limit: float) -> list[tuple[int, float]]:
    """The most telling statistic of each column, with that column's score. What follows from another is left out."""
    scores, deviations = np.nan_to_num(judgement.scores), np.nan_to_num(judgement.deviations)
    off = np.flatnonzero(scores > limit).tolist()
    off.sort(key=lambda i: -scores[i] * _PREFERENCE.get(statistics[i].kind, 1))
    own: defaultdict[object, float] = defaultdict(float)
    for i in off:
        if len(statistics[i].columns) < 2:
            own[statistics[i].column] = max(own[statistics[i].column], scores[i])

    def is_side_effect(split: int) -> bool:
        """Other rows, or other categories, bring other means."""
        number, by = statistics[split].columns
        is_explained = scores[split] < max(own[None], own[by])
        is_shared = own[number] and _is_shared(statistics, split, off, scores)
        return bool(is_explained or is_shared or _is_mirrored(statistics, split, off, deviations))

    told: dict[object, int] = {}
    relations = [i for i in off if statistics[i].kind in ("link", "departure")]
    for i in off:
        if i not in relations and not (statistics[i].kind == "split" and is_side_effect(i)):
            told.setdefault(statistics[i].column, i)
    for column, i in told.items():
        own[column] = max(own[column], scores[i])
    found = sorted(((i, own[column]) for column, i in told.items()), key=lambda each: -each[1])

    # A column that has moved is the likelier cause, so a relation comes after it.
    for i in relations:
        if scores[i] > _BEYOND_OWN * max(own[each] for each in statistics[i].columns):
            found.append((i, scores[i]))
            # Any other relation of these columns then tells nothing new.
            own.update(dict.fromkeys(statistics[i].columns, np.inf))
    return [(i, float(score)) for i, score in found[:_MOST_FINDINGS]]


def _is_shared(statistics: Sequence[Statistic], split: int, off: Sequence[int], scores: Floats) -> bool:
    """Whether several other categories moved nearly as far, so that naming one would mislead."""
    own = statistics[split]
    alike = [i for i in off if statistics[i].kind == "split" and statistics[i].places == own.places]
    return sum(scores[i] > scores[split] / 2 for i in alike) > _FEW_CATEGORIES


def _is_mirrored(statistics: Sequence[Statistic], split: int, off: Sequence[int], deviations: Floats) -> bool:
    """Whether it only fell behind another category. The one that moved is the one that took the whole column along."""
    places = statistics[split].places
    levels = (deviations[i] for i, each in enumerate(statistics) if each.kind == "rank" and each.places == places[:1])
    level = next(levels, 0.0)
    if abs(level) < _CLEAR_DIRECTION or level * deviations[split] > 0:
        return False
    rivals = [i for i in off if statistics[i].kind == "split" and statistics[i].places == places]
    return any(level * deviations[i] > 0 for i in rivals)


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
