"""Two samples, fitted once and asked many questions."""

import os
from collections.abc import Sequence, Sized
from copy import copy
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from fdiv._core.arrays import Floats, Seed, real_numbers
from fdiv._core.checks import check_choice, check_count, check_priors, generator
from fdiv._core.notices import InputError, emit
from fdiv._core.results import Change, Estimate, Explanation, Frontier, Segment, TargetShift, TwoSampleTest
from fdiv._core.text import count
from fdiv._runtime.threads import single_threaded_blas
from fdiv.inference.resampling import RESAMPLES
from fdiv.methods import registry
from fdiv.methods.base import PairMethod
from fdiv.methods.classifier import Classifier, ClassifierFit
from fdiv.methods.neighbor.nn_risk import NNRisk
from fdiv.neighbors import Hardware
from fdiv.profiles.by_column import changes_by_column
from fdiv.samples.explaining.explanation import explanation
from fdiv.samples.explaining.frontier import frontier_of
from fdiv.samples.explaining.importance import importance_weights
from fdiv.samples.explaining.segments import find_segments
from fdiv.samples.explaining.shares import column_shares
from fdiv.samples.explaining.target import target_shift
from fdiv.samples.fits import Fits
from fdiv.samples.testing.overall import overall_test
from fdiv.tables.design.design import FOLDS, Design
from fdiv.tables.design.reading import Declared
from fdiv.tables.design.roles import is_name, with_target
from fdiv.tables.meaning.matching import SchemaChange
from fdiv.tables.meaning.shared import shared_columns
from fdiv.tables.pair import Pair
from fdiv.tables.points.scaling import SCALES
from fdiv.tables.source import Source
from fdiv.tables.values.frames import as_table
from fdiv.tables.values.table import Column, Table
from fdiv.theory import catalogue
from fdiv.theory import loss as losses
from fdiv.theory.divergence import Divergence
from fdiv.theory.loss import Loss
from fdiv.theory.risk_curve import DEFAULT_PRIORS, RiskCurve
from fdiv.theory.weights import log_odds, prior_of

# The classifier's risk curve has so many priors, which stop so short of 0 and 1.
_CURVE_POINTS, _OUTERMOST_PRIOR = 201, 1e-6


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
        named = (*_declared.keep, _declared.groups, _declared.time, _declared.weights, _target)
        self._tables, self._schema_change = shared_columns(_tables, [str(name) for name in named if is_name(name)])
        self._target: str | int | None = None
        if _target is not None:
            self._tables, self._target = with_target(self._tables, _target)
        self._declared = _declared if self._target is None else _declared._replace(keep=[*_declared.keep, self._target])
        self._shown = [] if _declared.show is None else [_any_column(each, _declared.show) for each in self._tables]
        pair = Pair.of_tables(self._tables, _nan_policy, self._declared, self._schema_change)
        self._method = registry.for_pair(_method, min(pair.sizes) if pair.design.is_plain else FOLDS)
        self._fits = Fits(pair, _scale, generator(_rng), Hardware.of(_n_jobs, _device))
        self._chosen(None)
        registry.check_device(self._method, _device)
        self._options = {"method": self._method.name, "scale": str(_scale), "nan_policy": _nan_policy}
        # A program that reads only a value or a p-value must still hear that it is about fewer columns.
        emit(self._schema_change.notices, depth=2)

    @property
    def schema_change(self) -> SchemaChange:
        """The columns that were lost, added, renamed or given another type. The rest are compared."""
        return self._schema_change

    @property
    def design(self) -> Design:
        """How the rows were read: their groups, their time, and the columns that were set aside."""
        return self._pair.design

    def estimate(self, divergence: str | Divergence = "js", *, method: Any = None) -> Estimate:
        """D(P‖Q), with its interval and `warnings`. `method` tries another than the comparison's own."""
        return self._fits.estimate(self._chosen(method), catalogue.get(divergence))

    def test(self, *, n_resamples: int = RESAMPLES) -> TwoSampleTest:
        """Whether x and y differ by more than chance. The smallest p-value is 1/(n_resamples + 1)."""
        check_count("n_resamples", n_resamples)
        classifier = self._classifier if self._can_explain else None
        return self._fits.once(("test", n_resamples), lambda: overall_test(self._fits, classifier, n_resamples))

    def changes(self) -> dict[str | int, Change]:
        """What happened to each column, the most changed first. Columns without names are numbered from 0."""
        return dict(self._fits.once("by column", lambda: changes_by_column(self._fits.changes, self._pair)))

    def segments(self) -> list[Segment]:
        """Up to four short rules that hold the difference, the largest first. None is given that chance could make."""
        return list(self._fits.once("segments", lambda: find_segments(self._fits.binned, self._fits.rng())))

    def explain(self, divergence: str | Divergence = "js") -> Explanation:
        """The estimate split among the columns, and each row's score."""
        fits, ratio, total = self._fits, self._ratio, self.estimate(divergence)

        def shares() -> Floats:
            return column_shares(fits.changes, fits.binned, ratio.estimate(catalogue.get("js")).value, fits.rng())

        def explained() -> Explanation:
            return explanation(self._pair, total, fits.once("shares", shares) if total.value else None, ratio.held_out)

        return fits.once(("explain", catalogue.get(divergence), total.divergence), explained)

    def target_shift(self) -> TargetShift:
        """The js in the inputs, and what a change in how the `target` depends on them adds, with a test of that."""
        if (target := self._target) is None:
            raise InputError("target_shift needs a target: pass target= to fdiv.compare.")
        return self._fits.once("target", lambda: target_shift(self._fits, target, self._classifier))

    def frontier(self) -> Frontier:
        """Precision and recall: how much of y lies where x has rows, and how much of x where y has."""
        return self._fits.once("frontier", lambda: frontier_of(self._ratio.scores))

    def risk_curve(
        self, *, method: Any = None, loss: str | Loss | None = None, priors: Any = DEFAULT_PRIORS
    ) -> RiskCurve:
        """The risk of telling x from y at each prior, as from `fdiv.risk_curve`, but by the comparison's own method."""
        chosen = self._chosen(method)
        grid = _listed(priors)
        ends = check_priors(priors if grid is None else grid[[0, -1]])
        if isinstance(chosen, Classifier):
            chosen_loss = losses.get(loss or "square")
            fit = self._fits.of(chosen)
            if grid is None:
                low, high = log_odds(np.clip(ends, _OUTERMOST_PRIOR, 1 - _OUTERMOST_PRIOR))
                grid = prior_of(np.linspace(low, high, _CURVE_POINTS))
            curve = fit.curve(chosen_loss, grid)
        elif isinstance(chosen, NNRisk) and loss is None:
            fit = self._fits.of(chosen if ends == DEFAULT_PRIORS else NNRisk(ends))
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
        table = as_table([rows] if len(schema.fields) > 1 and _is_one_row(rows) else rows, "rows")
        if not len(table):
            return np.empty(0)
        source = Source.of(table, schema)
        with single_threaded_blas():
            return self._ratio.ratio.of_new_rows(source, self._ratio.threads)

    def importance_weights(self) -> Floats:
        """A weight for each row of x, under which x looks like y: q/p, held out, with a mean of 1.

        They include any `weights` that were given.
        A row that was dropped gets 0. An `FdivWarning` says if no weights can do the job.
        """
        with single_threaded_blas():
            weights, notices = importance_weights(self._ratio)
        emit(notices)
        return weights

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
        n, m = self._pair.sizes
        columns = count(len(self._pair.fields), "column")
        return f"Comparison({n:,} rows against {m:,}, {columns}, method {self._method.name})"

    def _repr_html_(self) -> str:
        from fdiv.report.comparison.findings import summary_of

        return summary_of(self, "js", {}).html()

    @property
    def _pair(self) -> Pair:
        return self._fits.pair

    @property
    def _can_explain(self) -> bool:
        return min(self._pair.sizes) >= Classifier()._fewest_rows

    @property
    def _classifier(self) -> PairMethod:
        """Only the classifier scores rows, whichever method gives the estimate."""
        return self._method if isinstance(self._method, Classifier) else self._chosen(Classifier())

    @property
    def _ratio(self) -> ClassifierFit:
        return self._fits.of(self._classifier)

    def _chosen(self, method: Any) -> PairMethod:
        chosen = self._method if method is None else registry.for_pair(method, min(self._pair.sizes))
        registry.check_sizes(chosen, self._pair.samples)
        registry.check_design(chosen, self.design)
        return chosen

    def _read_otherwise(self, **changes: Any) -> "Comparison":
        """The same tables and settings, with another `Declared`."""
        other = copy(self)
        other._declared = self._declared._replace(**changes)
        other._fits = self._fits.of_pair(Pair.of_tables(self._tables, self._options["nan_policy"], other._declared))
        return other

    def _of_column(self, name: str | int) -> "Comparison":
        """One compared column alone, with its rows taken as independent."""
        place = [field.name for field in self._pair.fields].index(name)
        independent = Design(self.design.sizes, row_weights=self.design.row_weights, missing=self.design.missing)
        other = copy(self)
        other._fits = self._fits.of_pair(self._pair.only([place], independent))
        return other


def _is_one_row(rows: Any) -> bool:
    if not isinstance(rows, list | tuple | np.ndarray) or not len(rows):
        return False
    return not (np.ndim(rows[0]) or isinstance(rows[0], dict))


def _any_column(table: Table, name: str | int) -> Column:
    """It may be one that was not selected."""
    return replace(table, contents=[*table.columns, *table.aside]).column(str(name))


def _listed(priors: Any) -> Floats | None:
    """None for a range, which has just two ends."""
    if not isinstance(priors, Sized) or getattr(priors, "ndim", 1) == 0 or len(priors) <= 2:
        return None
    grid = real_numbers("priors", priors).astype(float)
    if grid.ndim != 1 or not (np.diff(grid, prepend=0, append=1) > 0).all():
        raise InputError("priors must be a pair (low, high), or increasing numbers strictly between 0 and 1.")
    return grid
