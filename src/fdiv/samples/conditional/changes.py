"""One `Change` for each column that is not given, for the same mix. The most changed comes first."""

from typing import NamedTuple

import numpy as np

from fdiv._core.results import LEVEL, Change, Effect
from fdiv._core.text import first_few, named
from fdiv.profiles.by_column import UNCHANGED
from fdiv.profiles.sentences import own_change, relation_change
from fdiv.samples.conditional.columns import Evidence, Way
from fdiv.samples.conditional.effects import Effects
from fdiv.samples.conditional.fits import OF_COLUMNS, ConditionalFits
from fdiv.samples.conditional.gain import Gain, Signals
from fdiv.tables.meaning.column.formatting import effect_in_brief
from fdiv.theory import catalogue

# So many of the relations that the balanced pair proposes are judged.
_MOST_RELATIONS = 6
# A second column often helps a little to show the first one's own change, so a relation must add this share to it.
_NOTABLE_GAIN = 0.25
# A sentence names so many of the given columns.
_LISTED = 3


class _Relation(NamedTuple):
    places: tuple[int, ...]
    js: float
    pvalue: float


def changes_for_the_mix(fits: ConditionalFits) -> dict[str | int, Change]:
    effects = Effects(fits.mix)
    relations = _relations(fits)
    found: dict[str | int, Change] = {}
    for place in fits.others:
        name = fits.pair.fields[place].name
        change = _change(fits, place, effects, [each for each in relations if place in each.places])
        # A column that was set aside may be compared by several aspects.
        if name not in found or change.pvalue < found[name].pvalue:
            found[name] = change

    def rank(name: str | int) -> tuple[bool, float, float]:
        change = found[name]
        return change.pvalue > LEVEL, -max(change.value, change.relation), change.pvalue

    return {name: found[name] for name in sorted(found, key=rank)}


def _change(fits: ConditionalFits, place: int, effects: Effects, relations: list[_Relation]) -> Change:
    pair, evidence, design = fits.pair, fits.evidence[place], fits.design_for([place])
    field = pair.fields[place]
    tests = len(fits.others) / OF_COLUMNS if len(fits.others) > 1 else 1
    pvalue = min(1.0, tests * evidence.pvalue)
    js = Gain.of(evidence.signals, fits.mix, design).estimate(catalogue.get("js"), width=1)
    low, high = js.confidence_interval()
    effect = effects.of(field, pair.typed.column(place), design)
    sentences = _sentences(fits, place, evidence, effect) if pvalue <= LEVEL else []

    broken = max(relations, key=lambda each: each.js, default=None)
    partner = None
    if broken:
        partner = pair.fields[next(other for other in broken.places if other != place)].name
        sentences.append(relation_change(partner))
    return Change(
        value=js.value if pvalue <= LEVEL else low,
        relation=broken.js if broken else 0.0,
        partner=partner,
        pvalue=min([pvalue, *(each.pvalue for each in relations)]),
        summary=f"{'; '.join(sentences)} for the same mix" if sentences else UNCHANGED,
        effect=effect,
        missing=pair.design.missing[field.name],
        upper=high,
    )


def _sentences(fits: ConditionalFits, place: int, evidence: Evidence, effect: Effect | None) -> list[str]:
    field, clearest = fits.pair.fields[place], evidence.way
    is_of_values = clearest in (Way.VALUES, Way.MISSING) or (effect is None and clearest is Way.LEVEL)
    sentences = own_change(field, fits.of_balanced.counted.tally(place))[:1] if is_of_values else []
    if effect and effect._pvalue <= LEVEL and clearest is not Way.MISSING:
        sentences.append(f"mean {effect_in_brief(effect.to_dict(), field.kind == 'date')}")
    if clearest in (Way.SLOPE, Way.SLOPES):
        given = [named(fits.pair.fields[each].name) for each in fits.given]
        sentences.append(f"its relation to {first_few(given, _LISTED)} changed")
    if clearest is Way.SPREAD:
        sentences.append(f"{'wider' if evidence.is_wider else 'narrower'} spread")
    return sentences or ["the shape of its distribution changed"]


def _relations(fits: ConditionalFits) -> list[_Relation]:
    """Between columns that are not given. The balanced pair's counts propose them."""
    if len(fits.others) < 2:
        return []
    owners = fits.balanced.owners
    proposed = sorted(fits.of_balanced.changes.relations, key=lambda each: -each.js)
    sets = (
        tuple(sorted({owners[i] for i in each.columns} - {*fits.given})) for each in proposed if each.pvalue <= LEVEL
    )
    candidates = [places for places in dict.fromkeys(sets) if len(places) > 1][:_MOST_RELATIONS]
    found = []
    for places in candidates:
        design, learnt = fits.design_for(places), fits.learnt(places)
        alone = Signals.together([fits.evidence[place].signals for place in places])
        # Beside the columns' own signals, only what they show together is left.
        pvalue = fits.mix.learnt_pvalue(learnt, design, np.hstack(alone))
        pvalue *= len(candidates) / (1 - OF_COLUMNS)
        if pvalue <= LEVEL:
            apart, together = (
                Gain.of(signals, fits.mix, design).estimate(catalogue.get("js"), len(places)).value
                for signals in (alone, Signals.together([alone, Signals.of_scores(learnt)]))
            )
            if together > (1 + _NOTABLE_GAIN) * apart:
                found.append(_Relation(places, together - apart, pvalue))
    return found
