"""What the library returns."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from fdiv._core.arrays import Floats, Integers
from fdiv._core.notices import InputError, Notice, notice_fields

# A finding is called beyond chance at this level of significance, by convention.
LEVEL = 0.05


def _check_level(level: float) -> None:
    if not 0 < level < 1:
        raise InputError(f"level must lie between 0 and 1, such as 0.95; got {level!r}.")


@dataclass(frozen=True, repr=False)
class Estimate:
    """An estimated divergence, its noise, and any reason to doubt it.

    Attributes:
        value: The estimate, in nats where it is logarithmic. Never negative, never NaN.
        raw: The estimate before it was clipped at 0. Average this, not `value`, over repeated runs.
        standard_error: The sampling noise. It leaves out the method's bias.
        method: The method that was used.
        divergence: The name of what was estimated.
        warnings: A `Notice` for each doubt, which says what to do.
        details: What the method did, such as the number of `draws`, and the `reading` of rows that were not plain.

    Examples:
        >>> import fdiv
        >>> result = fdiv.from_log_probs([-1.0, -2.0, -1.5], [-1.0, -2.0, -1.5])
        >>> result.value, result.divergence
        (0.0, 'kl')
    """

    value: float
    raw: float
    standard_error: float
    method: str
    divergence: str
    warnings: tuple[Notice, ...]
    _interval: Callable[[float], tuple[float, float]] = field(compare=False)
    details: dict[str, Any] = field(default_factory=dict, compare=False)

    def confidence_interval(self, level: float = 0.95) -> tuple[float, float]:
        """The lower and upper end of an interval for the sampling noise."""
        _check_level(level)
        return self._interval(level)

    def to_dict(self) -> dict[str, Any]:
        """The attributes and the 95% `interval`, as plain Python values."""
        return {
            "divergence": self.divergence,
            "method": self.method,
            "value": self.value,
            "raw": self.raw,
            "standard_error": self.standard_error,
            "interval": list(self.confidence_interval()),
            **notice_fields(self.warnings),
            "details": dict(self.details),
        }

    def __float__(self) -> float:
        return self.value

    def __format__(self, specification: str) -> str:
        return format(self.value, specification) if specification else repr(self)

    def __repr__(self) -> str:
        low, high = self.confidence_interval()
        headline = (
            f"Estimate({self.divergence} = {self.value:.4g}, "
            f"95% interval {low:.4g} to {high:.4g}, method {self.method})"
        )
        reading = [f"  {self.details['reading']}"] if "reading" in self.details else []
        return "\n".join([headline, *reading, *(f"  Warning: {sentence}" for sentence in self.warnings)])


@dataclass(frozen=True)
class TwoSampleTest:
    """The result of `two_sample_test`.

    Attributes:
        statistic: Roughly, by how many standard deviations the clearest difference exceeds what chance gives.
        pvalue: The chance of so large a statistic if both samples came from one distribution.
        warnings: A `Notice` for each doubt, which says what to do.
        reading: How the rows were read, as `Comparison.design` prints.

    Examples:
        >>> import fdiv
        >>> fdiv.two_sample_test([0.1, 0.4, 0.5, 0.9] * 5, [1.2, 1.3, 1.7, 2.0] * 5).pvalue
        0.001
    """

    statistic: float
    pvalue: float
    warnings: tuple[Notice, ...]
    reading: str = field(default="", compare=False)


@dataclass(frozen=True, eq=False, repr=False)
class Explanation:
    """Where two samples differ.

    Attributes:
        estimate: The divergence, with its interval and warnings.
        shares: Each column's share of the divergence, largest first. Columns without names are numbered from 0.
        log_ratio_x, log_ratio_y: The estimate of log p/q at each row, or NaN at one that was not used.
        typical_x, typical_y: The positions of up to ten rows that most mark their own sample, clearest first.
        rows_x, rows_y: If a table was too large to hold, the positions of the sampled rows, which alone are scored
            here; otherwise None. `fdiv.report.write_scores` scores them all.

    Examples:
        >>> import numpy as np, fdiv
        >>> x, y = np.random.default_rng(0).normal(size=(2, 200, 2))
        >>> list(fdiv.explain(x, y + [0, 2]).shares)
        [1, 0]
    """

    estimate: Estimate
    shares: dict[str | int, float]
    log_ratio_x: Floats
    log_ratio_y: Floats
    typical_x: Integers
    typical_y: Integers
    _notices: tuple[Notice, ...] = ()
    rows_x: Integers | None = None
    rows_y: Integers | None = None

    @property
    def total(self) -> float:
        return self.estimate.value

    @property
    def columns(self) -> dict[str | int, float]:
        """Each column's part of the total."""
        return {name: share and share * self.total for name, share in self.shares.items()}

    @property
    def warnings(self) -> tuple[Notice, ...]:
        return self.estimate.warnings + self._notices

    def __repr__(self) -> str:
        leading = [f"  {name!r}: {part:.3g}" for name, part in list(self.columns.items())[:8] if part]
        return "\n".join([f"Explanation of {self.estimate!r}", *leading])


@dataclass(frozen=True, repr=False)
class Effect:
    """A signed difference in a column's own unit, from x to y. Dates and durations are in seconds.

    With `given`, x's mean is the one that it would have with y's mix. From `Comparison.expected`, `value` is that mean
    itself, and `relative` and `standardized` say how far it is from x's own.

    Attributes:
        value: y's mean less x's, among the rows that have a value.
        standard_error: Its noise, which allows for groups, time and weights.
        relative: `value` as a share of x's mean, or None unless the column holds amounts from 0 up.
        standardized: `value` over the standard deviation within the samples.
        warnings: A `Notice` for each doubt.
        assumes: What it rests on that no rows can show, in a sentence; or None.

    Examples:
        >>> import fdiv
        >>> fdiv.compare([9, 10, 11] * 20, [10, 11, 12] * 20).changes()[0].effect
        Effect(+1, 95% interval 0.702 to 1.3)
    """

    value: float
    standard_error: float
    relative: float | None
    standardized: float
    warnings: tuple[Notice, ...]
    _degrees_of_freedom: float
    assumes: str | None = None

    def confidence_interval(self, level: float = 0.95) -> tuple[float, float]:
        """Student's interval, which is not adjusted for the other columns."""
        from scipy.special import stdtrit

        _check_level(level)
        margin = float(stdtrit(self._degrees_of_freedom, (1 + level) / 2)) * self.standard_error
        return self.value - margin, self.value + margin

    @property
    def _pvalue(self) -> float:
        from scipy.special import stdtr

        return 2 * float(stdtr(self._degrees_of_freedom, -abs(self.value) / max(self.standard_error, 1e-300)))

    def to_dict(self) -> dict[str, Any]:
        """The attributes and the 95% `interval`, as plain Python values."""
        sizes = {key: getattr(self, key) for key in ("value", "standard_error", "relative", "standardized")}
        assumes = {"assumes": self.assumes} if self.assumes else {}
        return sizes | {"interval": list(self.confidence_interval())} | assumes | notice_fields(self.warnings)

    def __float__(self) -> float:
        return self.value

    def __repr__(self) -> str:
        low, high = self.confidence_interval()
        headline = f"Effect({self.value:+.4g}, 95% interval {low:.3g} to {high:.3g})"
        assumes = [f"  Assumes: {self.assumes}"] if self.assumes else []
        return "\n".join([headline, *assumes, *(f"  Warning: {sentence}" for sentence in self.warnings)])


@dataclass(frozen=True)
class Change:
    """What happened to one column. `Comparison.changes` gives one for each.

    Attributes:
        value: The Jensen-Shannon divergence of the column alone, in nats. If it may be chance, it is the low end
            of its interval.
        relation: What it and its partner show together beyond their own values; 0 if that is no more than chance.
        partner: The column with which its relation changed most, or None.
        pvalue: For either kind of change, adjusted for all the columns and pairs that were tried.
        summary: The change in words, from x to y, such as "median 12 → 23".
        effect: The change in its mean, whether or not that is beyond chance. None for text.
        missing: The share of x's rows that have no value in it, and of y's, before any row is dropped or weighted.
        upper: The largest js that these rows leave open, at about 95%. It is far above `value` if they are few.

    Examples:
        >>> import fdiv
        >>> fdiv.compare(["a", "b"] * 50, ["a", "b", None, "b"] * 25).changes()[0].summary
        'missing 0% → 25%'
    """

    value: float
    relation: float
    partner: str | int | None
    pvalue: float
    summary: str
    effect: Effect | None = None
    missing: tuple[float, float] = (0.0, 0.0)
    upper: float = math.log(2)

    def to_dict(self) -> dict[str, Any]:
        """The attributes, as plain values."""
        return {
            "value": self.value,
            "relation": self.relation,
            "partner": None if self.partner is None else str(self.partner),
            "pvalue": self.pvalue,
            "summary": self.summary,
            "effect": self.effect.to_dict() if self.effect else None,
            "missing": list(self.missing),
            "upper": self.upper,
        }


@dataclass(frozen=True)
class Segment:
    """Rows that are more common in one sample. `Comparison.segments` gives a few.

    Attributes:
        rule: Which rows, in words.
        columns: The columns that the rule names.
        share_x, share_y: The share of each sample that meets it, among the rows that had no say in choosing it.
        value: The Jensen-Shannon divergence between those shares, in nats.

    Examples:
        >>> import fdiv
        >>> fdiv.compare([1, 2, 3, 4] * 100, [1, 2, 3, 4, 99] * 80).segments()[0].rule
        'column 0 = 99'
    """

    rule: str
    columns: tuple[str | int, ...]
    share_x: float
    share_y: float
    value: float


@dataclass(frozen=True)
class TargetShift:
    """A Jensen-Shannon divergence in two parts, from `Comparison.target_shift`.

    Attributes:
        inputs: That of the columns other than the target.
        relation: What the target adds to it, which is 0 if it depends on the inputs alike in both samples.
        pvalue: The chance of such evidence if only the inputs changed.

    Examples:
        >>> import numpy as np, fdiv
        >>> x, y = np.random.default_rng(0).normal(size=(2, 300))
        >>> fdiv.compare(x, y, target=(x > 0, y > 1)).target_shift().pvalue
        0.001

    References:
        Shah and Peters (2020), The hardness of conditional independence testing and the generalised covariance measure.
    """

    inputs: Estimate
    relation: Estimate
    pvalue: float

    def to_dict(self) -> dict[str, Any]:
        """The attributes, as plain values."""
        return {"inputs": self.inputs.to_dict(), "relation": self.relation.to_dict(), "pvalue": self.pvalue}


@dataclass(frozen=True, eq=False, repr=False)
class Frontier:
    """How much of each sample the other covers, from `Comparison.frontier`. With x real, y is what a generator made.

    Attributes:
        precision: The share of y that x could have made. It falls if y has rows of kinds that x lacks.
        recall: The share of x that y could have made. It falls if y misses some of x's modes.
        precisions: The curve, ∫ min(λp, q) for λ from 1/20 to 20. Its last value is `precision`.
        recalls: ∫ min(p, q/λ) for the same λ. Its first value is `recall`.

    Examples:
        >>> import fdiv
        >>> fdiv.compare(["a", "b"] * 200, ["a"] * 400).frontier()
        Frontier(precision 1, recall 0.5)

    References:
        Sajjadi, Bachem, Lucic, Bousquet and Gelly (2018), Assessing generative models via precision and recall.
    """

    precision: float
    recall: float
    precisions: Floats
    recalls: Floats

    def __repr__(self) -> str:
        return f"Frontier(precision {self.precision:.3g}, recall {self.recall:.3g})"


@dataclass(frozen=True, eq=False, repr=False)
class Copying:
    """The result of `copying`.

    Attributes:
        share: Of the generated rows, those that copy training rows, beyond chance. It is 0 if `pvalue` is above 0.05.
        pvalue: The chance of such evidence from a generator to which training and held-out rows are all alike.
        rows: The positions of the generated rows that are likelier than not to be copies.
        sources: For each of those, the position of the training row that it is nearest to.
        warnings: A `Notice` for each doubt.

    Examples:
        >>> import numpy as np, fdiv
        >>> train, holdout = np.random.default_rng(0).normal(size=(2, 100, 3))
        >>> fdiv.copying(train, train[::-1], holdout).sources[:3]
        array([99, 98, 97])
    """

    share: float
    pvalue: float
    rows: Integers
    sources: Integers
    warnings: tuple[Notice, ...]

    def __repr__(self) -> str:
        headline = f"Copying(share {self.share:.3g}, p = {self.pvalue:.2g}, {len(self.rows):,} rows)"
        return "\n".join([headline, *(f"  Warning: {sentence}" for sentence in self.warnings)])


class NearestSets(NamedTuple):
    """The result of `nearest_sets`.

    Attributes:
        indices: Sets by k: the positions of each set's nearest, the nearest first.
        distances: The distances to them.

    Examples:
        >>> import fdiv
        >>> fdiv.nearest_sets([[1, 2, 3]], [[7, 8, 9], [1, 2, 4]]).indices
        array([[1, 0]])
    """

    indices: Integers
    distances: Floats


class Association(NamedTuple):
    """How a column that describes whole sets goes with their clusters. `SetClustering.descriptors_` has one for each.

    Attributes:
        explained: The share of its variation that lies between clusters, from 0 to 1.
        pvalue: The chance of so large a share if it had nothing to do with them.

    Examples:
        >>> import numpy as np, fdiv, warnings
        >>> rng = np.random.default_rng(0)
        >>> sets = [np.c_[rng.normal(3 * site, 1, 50), np.full(50, site)] for site in [0, 1] * 6]
        >>> with warnings.catch_warnings(action="ignore"):
        ...     fdiv.SetClustering(2).fit(sets).descriptors_[1].explained
        1.0
    """

    explained: float
    pvalue: float
