"""One `Change` for each column, the most changed first."""

from collections import defaultdict
from collections.abc import Sequence

from fdiv._core.results import LEVEL, Change
from fdiv.profiles.changes import Changes, Counted
from fdiv.profiles.sentences import own_change, relation_change

UNCHANGED = "no change beyond chance"
# Of the ways in which a column is counted, the plainest is told that shows this share of what the clearest does.
_TELLING = 0.2


def changes_by_column(changes: Changes, counted: Counted) -> dict[str | int, Change]:
    """A column that was set aside is listed only if it changed."""
    by_name = defaultdict(list)
    for place, field in counted.fields.items():
        if not field.left_out or changes.own[place].pvalue <= LEVEL:
            by_name[field.name].append(place)
    found = {name: _change(changes, counted, places) for name, places in by_name.items()}

    def rank(name: str | int) -> tuple[float, float]:
        # Partners tie, and then the likelier culprit is the one that changed itself, or broke more relations.
        place = by_name[name][0]
        broken = sum(each.js for each in changes.relations if place in each.columns and each.pvalue <= LEVEL)
        return -max(found[name].value, found[name].relation), -(found[name].value + broken)

    return {name: found[name] for name in sorted(found, key=rank)}


def _change(changes: Changes, counted: Counted, places: Sequence[int]) -> Change:
    """`places` are the ways in which one column is counted, the plainest first."""
    plainest = places[0]
    relations = [each for each in changes.relations if plainest in each.columns]
    pvalue = min([changes.own[place].pvalue for place in places] + [each.pvalue for each in relations])
    if changed := {place: changes.own[place].js for place in places if changes.own[place].pvalue <= LEVEL}:
        value = max(changed.values())
        told = next(place for place, js in changed.items() if js >= _TELLING * value)
        sentences = own_change(counted.fields[told], counted.tally(told), changed[told])
    else:
        # Chance alone gives a column of many values a js that would rank it above a real but rare fault.
        value = max(0.0, changes.own[plainest].js - 2 * changes.own[plainest].noise)
        sentences = []

    broken = max((each for each in relations if each.pvalue <= LEVEL), key=lambda each: each.js, default=None)
    partner = None
    if broken:
        partner = counted.fields[next(other for other in broken.columns if other != plainest)].name
        sentences.insert(0 if broken.js > changes.own[plainest].js else len(sentences), relation_change(partner))
    return Change(
        value=float(value),
        relation=float(broken.js) if broken else 0.0,
        partner=partner,
        pvalue=float(pvalue),
        summary="; ".join(sentences) or UNCHANGED,
        effect=counted.effect(plainest),
        missing=counted.missing(plainest),
        upper=max(counted.upper(place, changes.own[place]) for place in places),
    )
