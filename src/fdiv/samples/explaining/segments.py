"""Short rules that hold the difference. Half the rows choose them, and the other half measure them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fdiv._core.arrays import Booleans, Floats, Integers
from fdiv._core.results import LEVEL, Segment
from fdiv.profiles.binning.binning import codes_of
from fdiv.profiles.binning.bins import Bins
from fdiv.profiles.binning.grid import Grid, Residuals
from fdiv.profiles.binning.rules import RuleSearch, meets
from fdiv.profiles.chance.clustered import chance_under
from fdiv.profiles.chance.finding import Chance, split_js
from fdiv.profiles.counts import Counts
from fdiv.ratio.training import BinnedPair
from fdiv.samples.explaining.conditions import Rule, as_rule, meets_rule, rule_in_words
from fdiv.tables.pair import Pair
from fdiv.tables.rows import Rows

# More rules are seldom read, nor is one that holds under this share of what the first does.
MOST_RULES, _MINOR = 4, 0.1
# Rules use only the features that can be put in words.
_READABLE = ("value", "start", "end")


@dataclass(frozen=True, eq=False)
class _RulesMet:
    """A code whose bits say which rules a row meets, the first rule lowest."""

    rules: Sequence[Rule]

    def __call__(self, rows: Rows) -> Integers:
        met = [meets_rule(rule, rows) for rule in self.rules]
        return 2 ** np.arange(len(met)) @ np.array(met)


def find_segments(binned: BinnedPair, rng: np.random.Generator) -> list[Segment]:
    pair = binned.pair
    chooses = choosing_half(pair, rng)
    training = binned.training.numbers
    rules = choose_rules(binned, training[chooses[training]])
    measuring = [rows[~chooses[rows]] for rows in pair.rows]
    if not (rules and all(map(len, measuring))):
        return []

    chance = chance_under(pair.design, rng)
    cells = Bins(_RulesMet(rules), np.zeros(2 ** len(rules), int), ())
    x, y = (Counts.of(pair.typed, [cells], chance.parts, rows, threads=binned.threads) for rows in measuring)
    table = np.array([x.counts[0], y.counts[0]])
    found = [_segment(pair, rule, table, place) for place, rule in enumerate(rules) if _adds(table, place, chance)]
    return largest_first(found)


def choosing_half(pair: Pair, rng: np.random.Generator) -> Booleans:
    units = np.arange(sum(pair.sizes)) if pair.design.inseparable is None else pair.design.inseparable
    return (rng.random(units.max() + 1, np.float32) < 0.5)[units]


def largest_first(segments: Sequence[Segment]) -> list[Segment]:
    """Less the minor ones."""
    found = sorted(segments, key=lambda each: -each.value)
    return [each for each in found if each.value >= _MINOR * found[0].value]


def choose_rules(binned: BinnedPair, numbers: Integers) -> list[Rule]:
    """Each rule is the best among the rows that the earlier ones left."""
    pair = binned.pair
    features = [each for each in binned.binning.features if each.role in _READABLE]
    codes = codes_of(features, Rows(pair.typed.take(numbers)))
    targets = pair.targets(numbers)
    weights = pair.design.weights(numbers)
    # Rows that are alike tell less, or chance would add conditions on columns that did not change.
    rows_per_draw = 1.0 if pair.design.row_units is None else pair.design.design_effect
    rules: list[Rule] = []
    while features and len(rules) < MOST_RULES and len(np.unique(targets)) == 2:
        grid = Grid(features, codes)
        residuals = Residuals(*(each / rows_per_draw for each in Residuals.of_one_chance(targets, weights)))
        chance = None if pair.design.is_weighted else float(targets.mean())
        conditions, gain = RuleSearch(grid, residuals, chance).best(grid.sums(residuals))
        # The other half of the rows will judge the first, however doubtful it is.
        if rules and gain < 0:
            break
        rule = as_rule(conditions, features)
        excluding = {bins: holds for bins, holds in rule.items() if bins.counts[~holds].any()}
        rules.append(excluding or rule)
        is_left = ~meets(grid, conditions)
        codes, targets, weights = codes[:, is_left], targets[is_left], weights[is_left]
    return rules


def _adds(table: Floats, place: int, chance: Chance) -> bool:
    """Whether a rule says something of the rows that the earlier ones left. `table` is samples by parts by cells."""
    cells = np.arange(table.shape[2])
    is_left = cells % 2**place == 0
    left = table[..., is_left].sum(axis=2)
    if left.sum(axis=1).min() < 1e-6:
        return False
    inside = table[..., is_left & _meets(cells, place)].sum(axis=2)
    rules = int(np.log2(len(cells)))
    return rules * chance.split_pvalue(inside, left) <= LEVEL / 2


def _meets(cells: Integers, place: int) -> Booleans:
    return cells >> place & 1 == 1


def _segment(pair: Pair, rule: Rule, table: Floats, place: int) -> Segment:
    counts = table.sum(axis=1)
    sizes = counts.sum(axis=1)
    inside = counts[:, _meets(np.arange(counts.shape[1]), place)].sum(axis=1)
    return segment_of(pair, rule, inside, sizes)


def segment_of(pair: Pair, rule: Rule, inside: Floats, sizes: Floats) -> Segment:
    """So many rows of x and of y meet the rule, out of so many."""
    text = rule_in_words(rule, pair.fields)
    columns = tuple(dict.fromkeys(pair.fields[bins.columns[0]].name for bins in rule))
    share_x, share_y = (inside / sizes).tolist()
    return Segment(text, columns, share_x, share_y, float(split_js(inside[:, None], sizes)[0]))
