"""The js of two tables, as far as their columns and pairs show it.

Where changes are independent, −log(1 − js / log 2) nearly adds up: it does so exactly for damaged shares of the rows,
and to 5% for shifts of normal columns of up to two deviations. Each column adds what no larger change already shows of
it, as in a tree of Chow and Liu (1968), and each broken relation what its columns' own changes leave.
"""

import math
from typing import NamedTuple

import numpy as np

from fdiv._core.results import LEVEL
from fdiv.profiles.chance.independent import IndependentRows
from fdiv.profiles.changes import Changes
from fdiv.profiles.comparing.profile_pair import ProfilePair

# A change that may be chance counts for what is left after so many times its noise, as in `Comparison.changes`.
_NOISES = 2
# So many of the largest changes may each stand for a smaller one.
_MOST_PARENTS = 8


class Total(NamedTuple):
    value: float
    least: float  # the largest sure change of one column or pair, which the whole cannot be below
    most: float  # if no change stood for any other, and the values that the bins cannot tell apart all differed
    columns: tuple[int, ...]  # those that `least` is of


def total_js(pair: ProfilePair, changes: Changes) -> Total:
    by_name: dict[str | int, tuple[float, int]] = {}
    for place, finding in changes.own.items():
        js = finding.js if finding.pvalue <= LEVEL else finding.js - _NOISES * finding.noise
        name = pair.fields[place].name
        if js > by_name.get(name, (0.0, 0))[0]:
            by_name[name] = (js, place)
    largest_first = sorted(by_name.values(), reverse=True)
    places = [place for _, place in largest_first]
    own = np.array([_additive(js) for js, _ in largest_first])
    repeated = [
        max([0.0, *(_repeated_share(pair, parent, place) for parent in places[: min(number, _MOST_PARENTS)])])
        for number, place in enumerate(places)
    ]

    of_relations = 0.0
    taken: set[int] = set()
    for relation in sorted(changes.relations, key=lambda each: -each.js):
        if relation.pvalue <= LEVEL and not taken.intersection(relation.columns):
            of_relations += _additive(relation.joint) - _additive(relation.joint - relation.js)
            taken.update(relation.columns)

    surest = max(changes.beyond_chance(), key=lambda each: each.joint, default=None)
    least = surest.joint if surest else 0.0
    value = max(least, _js(own @ (1 - np.array(repeated)) + of_relations))
    changed = {pair.fields[place].name for place, finding in changes.own.items() if finding.pvalue <= LEVEL}
    # One way of counting a column may show that it changed, and another that most of its values are out of sight.
    shares = (pair.unseen_share(i) if pair.fields[i].name in changed else pair.strayed_share(i) for i in changes.own)
    unseen = sum(_additive(math.log(2) * share) for share in shares)
    return Total(value, least, max(value, _js(own.sum() + of_relations + unseen)), surest.columns if surest else ())


def _repeated_share(pair: ProfilePair, parent: int, place: int) -> float:
    """Of a column's change, the share that another's shows already, from their joint table."""
    plain = pair.layout.plain
    if parent not in plain or place not in plain:
        return 0.0
    wanted = sorted([plain.index(parent), plain.index(place)])
    numbers = np.flatnonzero((pair.layout.pairs == wanted).all(axis=1))
    if not len(numbers):
        return 0.0
    table = np.rint(pair.counts.pairs[numbers[0]])
    first, second, both = (
        _additive(IndependentRows().of_table(each.reshape(2, 1, -1)).js)
        for each in (table.sum(axis=2), table.sum(axis=1), table)
    )
    smaller = min(first, second)
    return float(np.clip((first + second - both) / smaller, 0, 1)) if smaller else 0.0


def _additive(js: float) -> float:
    return -math.log1p(-min(js / math.log(2), 1 - 1e-9))


def _js(additive: float) -> float:
    return -math.log(2) * math.expm1(-additive)
