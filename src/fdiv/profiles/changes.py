"""Which columns changed, by themselves or in how they go with others, from each sample's counts."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from fdiv._core.arrays import Floats
from fdiv._core.results import LEVEL, Effect
from fdiv.profiles.binning.bins import Bins
from fdiv.profiles.chance.finding import Chance, Finding, best_of
from fdiv.profiles.statistics import judge
from fdiv.profiles.tally import Tally
from fdiv.tables.meaning.column.field import Field

# Columns' own values are measured a little low, so a joint value must exceed their sum by this share of itself.
_BEYOND_OWN = 0.25


class JointTables(NamedTuple):
    # Two columns' places; samples by parts by the bins of one by those of the other; and their chance.
    tables: Iterable[tuple[tuple[int, ...], Floats, Chance]]
    tried: int  # how many pairs these were chosen from


class Counted(Protocol):
    """Two samples that can be counted: their rows in memory, or their profiles."""

    @property
    def fields(self) -> Mapping[int, Field]:
        """Those that are compared, by their places."""

    def tables(self) -> Iterator[tuple[Bins, Floats, Chance]]:
        """For each way to bin a column or a relation. A table is samples by parts by bins."""

    def joint_tables(self, own: Mapping[int, Finding]) -> JointTables:
        """`own` says how each column changed by itself."""

    def has_paired_blocks(self, place: int) -> bool: ...

    def upper(self, place: int, finding: Finding) -> float:
        """The largest js that a column's finding leaves open."""

    def missing(self, place: int) -> tuple[float, float]: ...

    def effect(self, place: int) -> Effect | None: ...

    def tally(self, place: int) -> Tally: ...


class Relation(NamedTuple):
    columns: tuple[int, ...]
    joint: float  # the js of these columns together
    js: float  # the part of it that their own changes do not account for
    pvalue: float


@dataclass(frozen=True)
class Changes:
    """P-values are adjusted by Bonferroni's rule: half the level goes to the columns, and half to their relations."""

    own: Mapping[int, Finding]  # for each compared column, by its place
    relations: Sequence[Relation]
    pvalue: float  # that nothing changed

    def beyond_chance(self, level: float = LEVEL) -> list[Relation]:
        """A column's own change is listed as a relation of one."""
        of_columns = [Relation((place,), each.js, each.js, each.pvalue) for place, each in self.own.items()]
        return [each for each in (*of_columns, *self.relations) if each.pvalue <= level]


def find_changes(counted: Counted) -> Changes:
    of_columns: dict[int, list[Finding]] = {place: [] for place in counted.fields}
    of_residuals: dict[tuple[int, ...], list[Finding]] = defaultdict(list)
    for bins, table, chance in counted.tables():
        findings = of_residuals[bins.columns] if bins.role == "relation" else of_columns[bins.columns[0]]
        findings.append(judge(bins, table, chance))

    # A lone column has no relations to share the level with.
    width = len(of_columns)
    own = {place: _adjusted(best_of(each), 2 * width if width > 1 else 1) for place, each in of_columns.items()}
    own = _with_paired_means(own, counted)
    # The relations' half of the level is halved again, between residuals and joint tables.
    together = [(columns, _adjusted(best_of(each), 4 * len(of_residuals))) for columns, each in of_residuals.items()]
    joint = counted.joint_tables(own)
    together += [(columns, _adjusted(each, 4 * joint.tried)) for columns, each in _of_pairs(joint).items()]

    relations = [
        Relation(columns, each.js, each.js - sum(own[place].js for place in columns), each.pvalue)
        for columns, each in together
    ]
    pvalue = min([each.pvalue for each in own.values()] + [each.pvalue for each in relations])
    return Changes(own, [each for each in relations if each.js > _BEYOND_OWN * each.joint], pvalue)


def _adjusted(finding: Finding, tests: int) -> Finding:
    return finding._replace(pvalue=min(1.0, tests * finding.pvalue))


def _with_paired_means(own: Mapping[int, Finding], counted: Counted) -> dict[int, Finding]:
    """A few pairs of blocks cannot make any count sure, but their means are long sums, fit for a t-test."""
    found = dict(own)
    numbers = [place for place, field in counted.fields.items() if field.kind != "text"]
    for place in numbers:
        if counted.has_paired_blocks(place) and (effect := counted.effect(place)):
            # The counts and the mean share the column's part of the level.
            of_mean = Finding.of_test(2 * len(own) * effect._pvalue)._replace(statistic="paired_mean")
            found[place] = best_of([own[place], of_mean])
    return found


def _of_pairs(joint: JointTables) -> dict[tuple[int, ...], Finding]:
    found = defaultdict(list)
    for columns, table, chance in joint.tables:
        found[columns].append(chance.of_pair(table)._replace(statistic="joint_table"))
    return {columns: best_of(findings) for columns, findings in found.items()}
