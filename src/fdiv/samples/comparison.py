"""Two samples, fitted once and asked many questions."""

import os
from collections.abc import Callable, Sequence, Sized
from copy import copy, deepcopy
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from fdiv._core.arrays import Floats, Seed, real_numbers
from fdiv._core.checks import check_choice, check_count, check_priors, generator, salted
from fdiv._core.notices import InputError, Notice, emit
from fdiv._core.results import Change, Estimate, Explanation, Frontier, Segment, TargetShift, TwoSampleTest
from fdiv._runtime.threads import single_threaded_blas
from fdiv.methods import registry
from fdiv.methods.base import PairMethod, Setting
from fdiv.methods.classifier import Classifier, ClassifierFit
from fdiv.methods.neighbor.nn_risk import NNRisk
from fdiv.neighbors import Hardware
from fdiv.ratio.features import Features
from fdiv.ratio.functionals import held_out_pvalue
from fdiv.ratio.reach import beyond_reach
from fdiv.samples.changes import Changes
from fdiv.samples.explanation import explanation
from fdiv.samples.frontier import frontier_of
from fdiv.samples.permutation import RESAMPLES, permutation_test, rows_permuted
from fdiv.samples.segments import find_segments
from fdiv.samples.shares import column_shares
from fdiv.samples.target import target_shift
from fdiv.tables.design.design import FOLDS, Design
from fdiv.tables.design.reading import Declared
from fdiv.tables.design.roles import with_target
from fdiv.tables.meaning.missing import gaps
from fdiv.tables.pair import Pair
from fdiv.tables.points.scaling import SCALES
from fdiv.tables.values.frames import as_table
from fdiv.tables.values.table import Column, Table
from fdiv.theory import catalogue
from fdiv.theory import loss as losses
from fdiv.theory.divergence import Divergence
from fdiv.theory.loss import Loss
from fdiv.theory.risk_curve import DEFAULT_PRIORS, RiskCurve
from fdiv.theory.weights import log_odds, prior_of

Answer = TypeVar("Answer")

# Importance weights earn a notice if they cannot stand for this share of y, or leave this share of x's rows in effect.
_UNREACHED, _EFFECTIVE = 0.02, 0.05


class Comparison:
    """How two samples differ. `fdiv.compare` makes one.

    Each answer is worked out when it is first asked for, and kept. None depends on what was asked before it.

    Examples:
        >>> import numpy as np, fdiv
        >>> rng = np.random.default_rng(0)
        >>> comparison = fdiv.compare(rng.normal(0, 1, (300, 2)), rng.normal([0, 1], 1, (300, 2)))
        >>> comparison.test().pvalue, next(iter(comparison.explain().shares))
        (0.001, 1)
        >>> comparison.log_ratio([[0, -2], [0, 3]]) > 0
        array([ True, False])
    """

    def __init__(
        self,
        _tables: Sequence[Table],
        _declared: Declared,
        _target: Any = None,
        _method: Any = "auto",
        _scale: str | None = "auto",
        _nan_policy: str = "keep",
        _rng: Seed = None,
        _n_jobs: int | None = -1,
        _device: Any = None,
    ) -> None:
        check_choice("scale", _scale, SCALES)
        self._tables = _tables
        self._target: str | int | None = None
        if _target is not None:
            self._tables, self._target = with_target(_tables, _target)
        self._declared = _declared if self._target is None else _declared._replace(keep=[*_declared.keep, self._target])
        self._shown = [] if _declared.show is None else [_any_column(each, _declared.show) for each in self._tables]
        self._pair = Pair.of_tables(self._tables, _nan_policy, self._declared)
        self._method = registry.for_pair(_method, min(self._pair.sizes) if self.design.is_plain else FOLDS)
        self._chosen(None)
        registry.check_device(self._method, _device)
        rng = generator(_rng)
        self._setting = Setting(_scale, deepcopy(rng), Hardware.of(_n_jobs, _device), self._features)
        # Every answer starts from a copy of this state. The caller's generator moves on, as if it had been used.
        rng.random(1021)
        self._options = {"method": self._method.name, "scale": str(_scale), "nan_policy": _nan_policy}
        self._answers: dict[object, Any] = {}

    @property
    def design(self) -> Design:
        """How the rows were read: their groups, their time, and the columns that were set aside."""
        return self._pair.design

    def estimate(self, divergence: str | Divergence = "js", *, method: Any = None) -> Estimate:
        """D(P‖Q), with its interval and `warnings`. `method` tries another than the comparison's own."""
        divergence, chosen = catalogue.get(divergence), self._chosen(method)
        chosen._check(divergence)
        return self._once((_state_of(chosen), divergence, divergence.name), lambda: self._estimate(chosen, divergence))

    def test(self, *, n_resamples: int = RESAMPLES) -> TwoSampleTest:
        """Whether x and y differ by more than chance. The smallest p-value is 1/(n_resamples + 1)."""
        check_count("n_resamples", n_resamples)
        return self._once(n_resamples, lambda: self._test(n_resamples))

    def changes(self) -> dict[str | int, Change]:
        """What happened to each column, the most changed first. Columns without names are numbered from 0."""
        return dict(self._once("by column", lambda: self._changes().by_column()))

    def segments(self) -> list[Segment]:
        """Up to four short rules that hold the difference, the largest first. None is given that chance could make."""
        return list(self._once("segments", lambda: find_segments(self._features(), self._rng())))

    def explain(self, divergence: str | Divergence = "js") -> Explanation:
        """The estimate split among the columns, and each row's score."""

        def shares() -> Floats:
            return self._once(
                "shares", lambda: column_shares(self._changes(), fit.estimate(catalogue.get("js")).value, self._rng())
            )

        fit, total = self._ratio, self.estimate(divergence)
        return self._once(("explain", id(total)), lambda: explanation(self._pair, total, shares, fit.own_log_ratios))

    def target_shift(self) -> TargetShift:
        """The js in the inputs, and what a change in how the `target` depends on them adds, with a test of that."""
        return self._once("target", self._target_shift)

    def frontier(self) -> Frontier:
        """Precision and recall: how much of y lies where x has rows, and how much of x where y has."""
        return self._once("frontier", lambda: frontier_of(self._ratio.ratio.scores))

    def risk_curve(
        self, *, method: Any = None, loss: str | Loss | None = None, priors: Any = DEFAULT_PRIORS
    ) -> RiskCurve:
        """The risk of telling x from y at each prior, as from `fdiv.risk_curve`, but by the comparison's own method."""
        chosen, grid = self._chosen(method), _listed(priors)
        ends = check_priors(priors if grid is None else grid[[0, -1]])
        if isinstance(chosen, Classifier):
            chosen_loss, fit = losses.get(loss or "square"), self._fit(chosen)
            if grid is None:
                low, high = log_odds(np.clip(ends, 1e-6, 1 - 1e-6))
                grid = prior_of(np.linspace(low, high, 201))
            curve = fit.curve(chosen_loss, grid)
        elif isinstance(chosen, NNRisk) and loss is None:
            fit = self._fit(chosen if ends == DEFAULT_PRIORS else NNRisk(ends))
            with single_threaded_blas():
                curve = fit.curve if grid is None else fit.curve._at(grid)
        else:
            raise InputError("A risk curve needs method='nn-risk', or method='classifier' if a loss is to be chosen.")
        emit([*fit.notices, *registry.design_notices(chosen, self.design)])
        return curve

    def log_ratio(self, rows: Any) -> Floats:
        """log p/q at each of some new rows, which have the columns of x and y. It is above 0 where x is denser.

        An unknown category or a missing value gets a finite score. The models have seen the rows of x and y
        themselves, so for those use `explain`, whose scores are held out.
        """
        schema = self._pair.schema
        if (
            len(schema.fields) > 1
            and isinstance(rows, list | tuple | np.ndarray)
            and len(rows)
            and not (np.ndim(rows[0]) or isinstance(rows[0], dict))
        ):
            rows = [rows]
        table = as_table(rows, "rows")
        if not len(table):
            return np.empty(0)
        sample = schema.sample(table)
        gaps(schema, table, sample)
        with single_threaded_blas():
            return self._ratio.log_ratio(sample)

    def importance_weights(self) -> Floats:
        """A weight for each row of x, under which x looks like y: q/p, held out, with a mean of 1.

        They include any `weights` that were given.
        A row that was dropped gets 0. An `FdivWarning` says if no weights can do the job.
        """
        with single_threaded_blas():
            weights = np.exp(-self._ratio.own_log_ratios[0]) * self._pair.design.weights(np.arange(self._pair.sizes[0]))
        weights, (x, y) = weights / weights.mean(), self._pair.samples
        if (unreached := beyond_reach(self._ratio.ratio.scores)[0]) > _UNREACHED:
            why = (
                f"{unreached:.0%} of {y.name} lies where {x.name} has almost no rows, and no weights can stand for that"
            )
            emit([Notice("little-overlap", f"{why}. Compare only the part that both cover.")])
        elif (effective := 1 / np.mean(weights**2)) < _EFFECTIVE:
            why = f"The weights leave in effect only {effective * len(x):,.0f} of the {len(x):,} rows of {x.name}"
            emit([Notice("few-rows", f"{why}, so weighted averages will be noisy. Compare fewer columns.")])
        return np.nan_to_num(x.in_table(weights))

    def to_dict(self, divergence: str | Divergence = "js") -> dict[str, Any]:
        """All the answers as plain values, under the keys that the command line prints as JSON."""
        from fdiv.report.comparison.findings import findings

        return findings(self, divergence)

    def report(
        self, path: str | os.PathLike[str], divergence: str | Divergence = "js", *, names: Sequence[str] = ("x", "y")
    ) -> None:
        """Write the findings and their pictures as one HTML page, which needs no network and runs no script."""
        from fdiv.report.comparison.findings import write_report

        write_report(self, Path(path), divergence, names)

    def __repr__(self) -> str:
        (n, m), width = self._pair.sizes, len(self._pair.fields)
        return f"Comparison({n:,} rows against {m:,}, {width:,} column{'s' * (width > 1)}, method {self._method.name})"

    def _repr_html_(self) -> str:
        from fdiv.report.comparison.findings import summary_of

        return summary_of(self, "js", {}).html()

    def _read_otherwise(self, **changes: Any) -> "Comparison":
        """The same tables and settings, with another `Declared`."""
        declared = self._declared._replace(**changes)
        other = self._of_pair(Pair.of_tables(self._tables, self._options["nan_policy"], declared))
        other._declared = declared
        return other

    def _of_column(self, name: str | int) -> "Comparison":
        """One compared column alone, with its rows taken as independent."""
        place = [field.name for field in self._pair.fields].index(name)
        return self._of_pair(self._pair.only([place], Design(self.design.sizes, row_weights=self.design.row_weights)))

    def _of_pair(self, pair: Pair) -> "Comparison":
        other = copy(self)
        other._pair, other._answers = pair, {}
        other._setting = self._setting._replace(features=other._features)
        return other

    def _estimate(self, method: PairMethod, divergence: Divergence) -> Estimate:
        found, design = self._fit(method).estimate(divergence), self.design
        if method._takes_design and (part := self._once("changed part", self._changed_part)):
            found = _at_least(found, part._fit(method).estimate(divergence))
        if design.set_aside or not design.is_plain:
            found = replace(found, details=found.details | {"reading": str(design)})
        return replace(found, warnings=(*found.warnings, *registry.design_notices(method, design)))

    def _changed_part(self) -> "Comparison | None":
        """The columns that surely changed, if they can have shorter blocks than the table's slowest column needs."""
        if self.design.timeline is None or not (places := self._changes().surely_changed()):
            return None
        design = self._pair.design_for(places)
        return None if design is self.design else self._of_pair(self._pair.only(places, design))

    def _test(self, n_resamples: int) -> TwoSampleTest:
        statistic, pvalue = permutation_test(self._features(), n_resamples, self._rng())
        least = 1 / (n_resamples + 1)
        if max(self._pair.sizes) > rows_permuted(self._pair):
            # Rows that were not permuted count through their bins and their scores, by Bonferroni's rule.
            pvalue = min(1.0, 2 * pvalue, 4 * self._changes().pvalue)
            if pvalue > least and self._can_explain and self.design.is_plain:
                pvalue = min(pvalue, 4 * held_out_pvalue(self._ratio.ratio.scores))
        elif self._pair.design.is_weighted:
            pvalue = min(1.0, pvalue / 0.8, 5 * self._changes().pvalue)
        elif pvalue > least:
            # Counts are far surer of a fault in a few rows. They can raise the level by a fiftieth of itself at most.
            pvalue = min(pvalue, 50 * self._changes().pvalue)
        return TwoSampleTest(statistic, max(pvalue, least), tuple(self._pair.notices), str(self.design))

    def _target_shift(self) -> TargetShift:
        names, js = [field.name for field in self._pair.fields], catalogue.get("js")
        if self._target is None:
            raise InputError("target_shift needs a target: pass target= to fdiv.compare.")
        if self._target not in names or len(names) < 2:
            raise InputError(f"The target {self._target!r} needs values that repeat, and other columns beside it.")
        inputs = self._pair.without(place := names.index(self._target))
        method = self._method if isinstance(self._method, Classifier) else self._chosen(Classifier())
        features = Features(inputs, self._rng(), self._threads)
        fit: Any = method._fit(inputs, self._setting._replace(rng=self._rng(), features=lambda: features))
        return target_shift(self._pair, place, fit.estimate(js), fit.ratio, self._rng())

    def _changes(self) -> Changes:
        return self._once("changes", lambda: Changes(self._features(), self._rng()))

    @property
    def _can_explain(self) -> bool:
        return min(self._pair.sizes) >= Classifier()._fewest_rows

    @property
    def _ratio(self) -> ClassifierFit:
        """Only the classifier scores rows, whichever method gives the estimate."""
        return self._fit(self._method if isinstance(self._method, Classifier) else self._chosen(Classifier()))

    @property
    def _threads(self) -> int:
        return self._setting.hardware.threads

    def _features(self) -> Features:
        return self._once("features", lambda: Features(self._pair, self._rng(), self._threads))

    def _rng(self) -> np.random.Generator:
        return salted(deepcopy(self._setting.rng))

    def _chosen(self, method: Any) -> PairMethod:
        chosen = self._method if method is None else registry.for_pair(method, min(self._pair.sizes))
        registry.check_sizes(chosen, self._pair.samples)
        registry.check_design(chosen, self.design)
        return chosen

    def _fit(self, method: PairMethod) -> Any:
        setting = self._setting._replace(rng=deepcopy(self._setting.rng))
        return self._once(_state_of(method), lambda: method._fit(self._pair, setting))

    def _once(self, question: object, answer: Callable[[], Answer]) -> Answer:
        if question not in self._answers:
            with single_threaded_blas():
                self._answers[question] = answer()
        return self._answers[question]


def _at_least(whole: Estimate, part: Estimate) -> Estimate:
    """Columns together differ at least as much as some of them do, by the data-processing inequality."""
    if part.value <= whole.value:
        return whole
    warnings = tuple(dict.fromkeys(whole.warnings + part.warnings))
    return replace(part, warnings=warnings, _interval=partial(_reaching, whole, part))


def _reaching(whole: Estimate, part: Estimate, level: float) -> tuple[float, float]:
    low, high = part.confidence_interval(level)
    return low, max(high, whole.confidence_interval(level)[1])


def _any_column(table: Table, name: str | int) -> Column:
    """It may be one that was not selected."""
    return replace(table, contents=[*table.columns, *table.aside]).column(str(name))


def _state_of(method: PairMethod) -> object:
    """What its fit is kept under. A user's classifier may have had its parameters set anew since the last."""
    estimator = getattr(method, "estimator", None)
    return method if estimator is None else (id(estimator), repr(method), repr(estimator.get_params()))


def _listed(priors: Any) -> Floats | None:
    """None for a range, which has just two ends."""
    if not isinstance(priors, Sized) or getattr(priors, "ndim", 1) == 0 or len(priors) <= 2:
        return None
    grid = real_numbers("priors", priors).astype(float)
    if grid.ndim != 1 or not (np.diff(grid, prepend=0, append=1) > 0).all():
        raise InputError("priors must be a pair (low, high), or increasing numbers strictly between 0 and 1.")
    return grid
