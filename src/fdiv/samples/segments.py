"""Short rules that hold the difference. Half the rows choose them, and the other half measure them."""

import numpy as np

from fdiv._core.arrays import Booleans, Floats, Integers
from fdiv._core.results import Segment
from fdiv._core.text import first_few, shortened
from fdiv.ratio.bins import Binned
from fdiv.ratio.features import Features
from fdiv.ratio.grid import Grid, residuals_of
from fdiv.ratio.views import Rows
from fdiv.samples.changes import LEVEL
from fdiv.samples.clustered import Clusters
from fdiv.samples.counts import split_js, split_pvalue
from fdiv.samples.sentences import spelt
from fdiv.tables.meaning.field import Field

_MOST_RULES = 4
# A rule that holds under this share of what the first does is not worth reading.
_MINOR = 0.1

Rule = dict[Binned, Booleans]  # the bins in which each feature must lie


def find_segments(features: Features, rng: np.random.Generator) -> list[Segment]:
    pair = features.pair
    groups = np.arange(sum(pair.sizes)) if pair.design.inseparable is None else pair.design.inseparable
    chooses = (rng.random(groups.max() + 1, np.float32) < 0.5)[groups]
    rules = _choose(features, features.chosen.rows[chooses[features.chosen.rows]])
    if not rules:
        return []
    clusters = None if pair.design.is_plain else Clusters(pair.design, rng)
    count = clusters.count if clusters else 1

    def tally(rows: Rows, numbers: Integers) -> Floats:
        """The rows in all, then those that meet each rule, then those that meet it first."""
        met = np.array([np.logical_and.reduce([bins[rows[each]] for each, bins in rule.items()]) for rule in rules])
        parts, weights = clusters.parts[numbers] if clusters else numbers >= pair.sizes[0], pair.design.weights(numbers)
        kinds = [np.ones(len(numbers)), *met, *met & (np.cumsum(met, axis=0) == 1)]
        return np.array([np.bincount(parts, weights * each, 2 * count).reshape(2, count) for each in kinds])

    tallies = sum(
        features.over(np.flatnonzero(~chooses), tally, "Measuring segments"), np.zeros((2 * len(rules) + 1, 2, count))
    )
    left, sizes, inside, found = tallies[0], tallies[0].sum(axis=1), tallies[1:].sum(axis=2).T, []
    for index, (rule, first) in enumerate(zip(rules, tallies[1 + len(rules) :], strict=True)):
        if left.sum(axis=1).min() < 1e-6:
            break
        # It has to say something of the rows that the earlier rules left.
        pvalue = (
            clusters.split_pvalue(first, left) if clusters else split_pvalue(*np.hstack([first, left]).astype(int).T)
        )
        left = left - first
        if len(rules) * pvalue <= LEVEL / 2:
            fields = [pair.fields[each.columns[0]] for each in rule]
            text = " and ".join(
                _in_words(field, *condition) for field, condition in zip(fields, rule.items(), strict=True)
            )
            columns = tuple(dict.fromkeys(field.name for field in fields))
            share_x, share_y = (inside[:, index] / sizes).tolist()
            found.append(Segment(text, columns, share_x, share_y, float(split_js(inside, sizes)[index])))
    found.sort(key=lambda each: -each.value)
    return [each for each in found if each.value >= _MINOR * found[0].value]


def _choose(features: Features, rows: Integers) -> list[Rule]:
    """Each rule is the best among the rows that the earlier ones left."""
    readable = [each for each in features.binned if each.role in ("value", "start", "end")]
    typed, targets, weights = (
        Rows(features.pair.matrix(rows)),
        features.pair.targets(rows),
        features.pair.design.weights(rows),
    )
    rules: list[Rule] = []
    codes = np.array([typed[each] for each in readable])
    while readable and len(rules) < _MOST_RULES and len(targets) and np.ptp(targets):
        grid = Grid(readable, codes)
        residuals, variances = residuals_of(targets, weights)
        chance = None if features.pair.design.is_weighted else float(targets.mean())
        conditions, gain = grid.best_rule(residuals, variances, grid.sums(residuals, variances), chance)
        # The other half of the rows will judge the first, however doubtful it is.
        if rules and gain < 0:
            break
        rule: Rule = {}
        for feature, holds, _ in conditions:
            rule[readable[feature]] = rule.get(readable[feature], True) & holds
        rules.append({each: holds for each, holds in rule.items() if each.counts[~holds].any()} or rule)
        left = ~grid.meets(conditions)
        codes, targets, weights = codes[:, left], targets[left], weights[left]
    return rules


def _in_words(field: Field, binned: Binned, holds: Booleans) -> str:
    name = shortened(field.name, 40) if isinstance(field.name, str) else f"column {field.name}"
    if field.measure:
        name = f"{name} ({field.measure})"
    if not holds[:-1].any():
        return f"{name} is missing"
    if holds[:-1].all():
        return f"{name} is not missing"
    if not binned.is_ordered:
        # The shorter of the list and its opposite.
        negated = 2 * holds[:-2].sum() > len(holds) - 2 or (holds[-2] and holds[:-2].any() and not binned.counts[-2])
        listed = np.flatnonzero(holds[:-1] != negated)
        labels = [f"‘{shortened(w, 40)}’" if isinstance(w, str) else spelt(field, w, 12) for w in binned.labels]
        labels.append("any rare value")
        words = [labels[i] for i in listed[binned.counts[listed] > 0].tolist()]
        if words == labels[-1:] and binned.role == "value":
            words = ["unique"]
        verb = {"start": ("starts with", "does not start with"), "end": ("ends with", "does not end with")}
        text = (
            f"{name} {verb.get(binned.role, ('is', 'is not'))[bool(negated)]} "
            f"{'one of ' * (len(words) > 1)}{first_few(words, 4)}"
        )
        if negated:
            return text if holds[-1] or not binned.counts[-1] else f"{text} (nor missing)"
    else:
        text = _range_in_words(name, field, binned, holds[:-1])
    return f"({text} or missing)" if holds[-1] and binned.counts[-1] else text


def _range_in_words(name: str, field: Field, binned: Binned, holds: Booleans) -> str:
    lows, highs = binned.lows, binned.highs

    def edge(after: int) -> str:
        """The shortest number from one bin's greatest value up to the next one's least."""
        gap = (highs[after], highs[after] / 2 + lows[after + 1] / 2)
        rounded = ((float(f"{value:.{n}g}"), n) for n in range(1, 18) for value in gap)
        value, digits = next(each for each in rounded if highs[after] <= each[0] < lows[after + 1])
        return spelt(field, highs[after] if field.kind == "date" else value, max(digits, 4))

    def between(first: int, last: int, inside: bool) -> str:
        if lows[first] == highs[last]:
            signs = ("is not", "is") if field.spellings else ("≠", "=")
            return f"{name} {signs[inside]} {spelt(field, lows[first], 12)}"
        if not inside:
            return f"({name} ≤ {edge(first - 1)} or > {edge(last)})"
        if first == 0 or last == len(holds) - 1:
            return f"{name} ≤ {edge(last)}" if first == 0 else f"{name} > {edge(first - 1)}"
        return f"{edge(first - 1)} < {name} ≤ {edge(last)}"

    first, last = np.flatnonzero(holds)[[0, -1]].tolist()
    gaps = first + np.flatnonzero(~holds[first : last + 1])
    bounds = [between(first, last, True)] if first > 0 or last < len(holds) - 1 else []
    return " and ".join([*bounds, *(between(gap, gap, False) for gap in gaps.tolist())])
