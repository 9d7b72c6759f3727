"""The regions in which groups of sets might differ. They are chosen without the labels, so a test of them is fair.

Some are populations of rows: the branches of a tree over the codebook's centres. The rest are one condition each.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.cluster.hierarchy import linkage
from scipy.spatial.distance import squareform

from fdiv._core.arrays import Booleans, Floats, Integers, affordable_rows, offsets
from fdiv.profiles.binning.binning import codes_of
from fdiv.profiles.binning.bins import Bins, bin_column
from fdiv.samples.explaining.conditions import Rule, meets_rule
from fdiv.sets.groups.boxes import best_box
from fdiv.sets.sketching.sketches import draw_rows, fair_share, pooled_rows
from fdiv.sets.sketching.views import Sketched
from fdiv.tables.meaning.prepared import Prepared
from fdiv.tables.rows import Rows

# The tree is over the middling codebook, whose centres hold about 1.5% of the rows each, or a rarer clump.
_CODEBOOK = 1
# Rules may name so many columns, those whose means vary most between sets.
_MOST_COLUMNS = 40
# Conditions are counted on at most so many rows and cells.
_MOST_ROWS, _MOST_CELLS, _FEWEST_ROWS = 1_000_000, 10_000_000, 10_000
# A number is cut at these ranks, and text is tried by so many of its commonest values.
_CUTS, _MOST_VALUES = (0.02, 0.1, 0.3, 0.5, 0.7, 0.9, 0.98), 12
# A region holds at most this share of the rows. Any more is better told by what it leaves out.
_LARGEST = 0.8
# A branch *leaks* the share of its rows' weight that goes to other centres. It is only a piece of a population if it
# leaks this much of what the median centre does. It is several populations if its two parts exchange under the second.
_LEAKY, _APART = 0.33, 0.04
# Centres on discrete values leak nothing, and are taken to leak this much.
_LEAST_LEAK = 0.05
# Prior weights, in standard deviations. Populations that stand apart, and named categories, are the likeliest to have
# changed as one, so they get most of the level. A standard deviation less is about a fifteenth of the weight.
_PIECE, _SEVERAL_POPULATIONS, _THRESHOLD = -1.1, -0.7, -0.8


class Candidate(NamedTuple):
    shares: Floats  # of each set's rows
    prior_weight: float
    holds: Booleans  # for each of the pooled rows
    rule: Rule | None = None  # a branch gets one only if it is reported


class CountedRows(NamedTuple):
    """So many rows of each set, in turn: all of them, unless they are very many."""

    rows: Rows
    sizes: Integers

    @classmethod
    def of(cls, prepared: Prepared, rng: np.random.Generator) -> "CountedRows":
        total = affordable_rows(len(prepared.fields), most=_MOST_ROWS, cells=_MOST_CELLS, fewest=_FEWEST_ROWS)
        most = max(2, fair_share(np.array([len(sample) for sample in prepared.samples]), total))
        typed, sizes = draw_rows(prepared.schema, prepared.samples, most, rng)
        return cls(Rows(typed), sizes)

    def shares_meeting(self, rule: Rule) -> Floats:
        return np.add.reduceat(meets_rule(rule, self.rows), offsets(self.sizes)[:-1]) / self.sizes

    def shares_in(self, bins: Bins) -> Floats:
        """Sets by bins."""
        cells = np.repeat(np.arange(len(self.sizes)) * bins.size, self.sizes) + bins(self.rows)
        return np.bincount(cells, minlength=len(self.sizes) * bins.size).reshape(-1, bins.size) / self.sizes[:, None]


@dataclass(frozen=True)
class Candidates:
    found: Sequence[Candidate]
    features: Sequence[Bins]  # of the columns that a rule may name
    pool: Rows  # those that candidates are defined on

    @classmethod
    def of(cls, prepared: Prepared, sketched: Sketched, rng: np.random.Generator) -> "Candidates":
        pool = Rows(pooled_rows(prepared, rng)[0])
        fields = prepared.fields
        places = _most_varied_columns(sketched)
        features = [bin_column(fields[place], place, pool.typed[:, place])[0] for place in places]
        found = [*_branches(pool, sketched), *_single_conditions(features, pool, CountedRows.of(prepared, rng))]
        return cls([each for each in found if 0 < each.holds.mean() <= _LARGEST], features, pool)

    def rule_for(self, candidate: Candidate) -> Rule:
        return candidate.rule or best_box(self.features, codes_of(self.features, self.pool), candidate.holds)


def _most_varied_columns(sketched: Sketched) -> list[int]:
    moments = sketched.fitted.moments
    variation = moments.means.var(axis=0) + moments.spreads.var(axis=0)
    by_column = np.bincount(sketched.sketcher.point_map.encoder.owners, variation)
    return np.sort(np.argsort(-by_column, kind="stable")[:_MOST_COLUMNS]).tolist()


def _branches(pool: Rows, sketched: Sketched) -> Iterator[Candidate]:
    """Centres that share rows are joined first, so a clump of rows becomes one branch, whatever its size or shape."""
    weights, total = sketched.sketcher.codebooks[_CODEBOOK].weights(sketched.sketcher.point_map(pool.typed))
    weights = (weights / total).astype(float)
    nearest = weights.argmax(axis=0)
    shared = weights @ weights.T
    masses = shared.sum(axis=1)
    if len(masses) == 1:
        return
    affinities = squareform(shared / np.outer(masses, masses).clip(min=1), checks=False)
    joins = linkage(affinities.max() - affinities, "average")[:, :2].astype(int)

    members = list(np.eye(len(masses), dtype=bool))
    for first, second in joins:
        members.append(members[first] | members[second])
    leaks = np.array([shared[each][:, ~each].sum() / max(masses[each].sum(), 1) for each in members])
    usual_leak = max(np.median(leaks[: len(masses)]), _LEAST_LEAK)
    between = np.array([shared[members[first]][:, members[second]].sum() for first, second in joins])
    smaller = (np.array(members) @ masses)[joins].min(axis=1)
    is_several = np.r_[np.zeros(len(masses), bool), between < _APART * usual_leak * smaller]
    priors = _PIECE * np.minimum(leaks / (_LEAKY * usual_leak), 1) + _SEVERAL_POPULATIONS * is_several
    for own, prior in zip(members, priors.tolist(), strict=True):
        yield Candidate(sketched.fitted.counts[_CODEBOOK] @ own, prior, own[nearest])


def _single_conditions(features: Sequence[Bins], pool: Rows, counted: CountedRows) -> Iterator[Candidate]:
    for bins in features:
        shares = counted.shares_in(bins)
        prior = _THRESHOLD if bins.is_ordered else 0.0
        for holds in _conditions(bins):
            yield Candidate(shares @ holds, prior, holds[pool[bins]], {bins: holds})


def _conditions(bins: Bins) -> list[Booleans]:
    """The bins that meet each: being missing, a tail of a number, or one value of a few."""
    codes = np.arange(bins.size)
    is_present = codes < bins.size - 1
    if not bins.is_ordered:
        return [~is_present, *(codes == code for code in range(min(_MOST_VALUES, bins.size - 1)))]
    tails = []
    for last in np.unique(bins.ranks.searchsorted(_CUTS).clip(1, max(1, bins.size - 2)) - 1):
        sides = (codes <= last, (codes > last) & is_present)
        tails.append(min(reversed(sides), key=lambda holds: bins.counts @ holds))
    return [~is_present, *tails]
