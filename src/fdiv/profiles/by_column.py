"""One `Change` for each column, the most changed first."""

import numpy as np

from fdiv._core.arrays import Floats, systematic_sample
from fdiv._core.results import LEVEL, Change
from fdiv.profiles.changes import Changes
from fdiv.profiles.effects import mean_effect
from fdiv.profiles.sentences import own_change, relation_change
from fdiv.tables.pair import Pair

UNCHANGED = "no change beyond chance"


def changes_by_column(changes: Changes, pair: Pair) -> dict[str | int, Change]:
    found = [_change(changes, pair, place) for place in range(len(pair.fields))]

    def rank(place: int) -> tuple[float, float]:
        # Partners tie, and then the likelier culprit is the one that changed itself, or broke more relations.
        broken = sum(each.js for each in changes.relations if place in each.columns and each.pvalue <= LEVEL)
        return -max(found[place].value, found[place].relation), -(found[place].value + broken)

    return {pair.fields[place].name: found[place] for place in sorted(range(len(found)), key=rank)}


def _change(changes: Changes, pair: Pair, place: int) -> Change:
    own = changes.own[place]
    relations = [each for each in changes.relations if place in each.columns]
    pvalue = min([own.pvalue, *(each.pvalue for each in relations)])
    if own.pvalue <= LEVEL:
        value = own.js
        sentences = own_change(pair.fields[place], *_sorted_values(pair, place), own.js)
    else:
        # Chance alone gives a column of many values a js that would rank it above a real but rare fault.
        value = max(0.0, own.js - 2 * own.noise)
        sentences = []

    broken = max((each for each in relations if each.pvalue <= LEVEL), key=lambda each: each.js, default=None)
    partner = None
    if broken:
        partner = pair.fields[next(other for other in broken.columns if other != place)].name
        sentences.insert(0 if broken.js > own.js else len(sentences), relation_change(partner))
    summary = "; ".join(sentences) or UNCHANGED
    relation = float(broken.js) if broken else 0.0
    missing = pair.design.missing[pair.fields[place].name]
    upper = own.upper(pair.design_for([place]).effective_rows, _unseen_share(pair, place))
    return Change(float(value), relation, partner, float(pvalue), summary, mean_effect(pair, place), missing, upper)


def _unseen_share(pair: Pair, place: int) -> float:
    """Good and Turing's estimate of the mass of categories that were never seen: the share of those seen once."""
    if pair.fields[place].kind != "text":
        return 0.0
    codes = pair.source.column(place)
    return np.count_nonzero(np.bincount(codes[~np.isnan(codes)].astype(np.intp)) == 1) / len(codes)


def _sorted_values(pair: Pair, place: int) -> tuple[Floats, Floats]:
    """In x and in y, each about as often as its weight."""
    column = pair.source.column(place)
    found = []
    for rows in pair.rows:
        values = column[rows]
        if pair.design.is_weighted:
            order = np.argsort(values)
            values = values[order[systematic_sample(pair.design.weights(rows)[order], 0.5)]]
        found.append(np.sort(values))
    return found[0], found[1]
