"""What `group_test` returns."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from fdiv._core.arrays import Booleans, Floats
from fdiv._core.notices import Notice
from fdiv.tables.design.of_sets import SetDesign


@dataclass(frozen=True)
class Region:
    """Rows that are more or less common in the sets with some label. `GroupTest.regions` gives a few.

    Attributes:
        rule: Which rows, in words.
        columns: The columns that the rule names.
        label, baseline: The labels that are compared. The baseline is the lower number, or the word that came first,
            or None for all the other groups. For a trend they are its two ends.
        share, baseline_share: The mean share of a set's rows that meet the rule under each, all else being equal.
        fold_change: The first over the second, or infinite. The sets that chose the region gave it, so it runs high.
        pvalue: The chance that any region would show so clear a change, if the labels had nothing to do with the sets.
        shares: The share of each set's rows that meet the rule.
        contains: Takes a table, and says which of its rows meet the rule.

    Examples:
        >>> import fdiv
        >>> sets = [[0] * (90 - extra) + [5] * (10 + extra) for extra in (0, 1, 2, 3, 4, 20, 21, 22, 23, 24)]
        >>> region = fdiv.group_test(sets, ["well"] * 5 + ["ill"] * 5).regions[0]
        >>> region.rule, region.label, round(region.fold_change, 1), region.contains([0, 5]).tolist()
        ('column 0 = 5', 'ill', 2.7, [False, True])
    """

    rule: str
    columns: tuple[str | int, ...]
    label: Any
    baseline: Any
    share: float
    baseline_share: float
    fold_change: float
    pvalue: float
    shares: Floats = field(repr=False, compare=False)
    contains: Callable[[Any], Booleans] = field(repr=False, compare=False)


@dataclass(frozen=True)
class GroupTest:
    """The result of `group_test`.

    Attributes:
        statistic: The clearest difference, in standard deviations, less a handicap for the less likely kinds.
        pvalue: The chance of so large a statistic if the labels had nothing to do with the sets' laws.
        warnings: A `Notice` for each doubt, which says what to do.
        regions: The `Region`s that differ at the 5% level, the largest change first. If the sets are too few to
            reach that level, they are those that come as near to it as any could.
        is_trend: Whether the labels were taken as the numbers of a trend, rather than as groups.
        given: What each column of `given` was taken as: so many batches, or a covariate.
        design: How the sets were read.

    Examples:
        >>> import fdiv
        >>> fdiv.group_test([[1, 2], [1, 3], [7, 8], [7, 9]], ["a", "a", "b", "b"]).warnings[0].code
        'few-sets'
    """

    statistic: float
    pvalue: float
    warnings: tuple[Notice, ...]
    regions: tuple[Region, ...] = ()
    is_trend: bool = False
    given: Mapping[str, str] = field(default_factory=dict, compare=False)
    design: SetDesign | None = field(default=None, compare=False)
