"""Two samples, fitted once and asked many questions."""

import os
from collections.abc import Sequence, Sized
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np

from fdiv._core.arrays import Floats, Seed, real_numbers
from fdiv._core.checks import check_choice, check_count, check_priors, generator
from fdiv._core.notices import InputError, emit
from fdiv._core.results import Change, Effect, Estimate, Explanation, Frontier, Segment, TargetShift, TwoSampleTest
from fdiv._core.spelling import option
from fdiv._core.text import count
from fdiv._runtime.threads import single_threaded_blas
from fdiv.densities.models.adapters import is_model
from fdiv.inference.resampling import RESAMPLES
from fdiv.io.opening import open_table
from fdiv.methods import registry
from fdiv.methods.classifier import Classifier
from fdiv.methods.neighbor.nn_risk import NNRisk
from fdiv.neighbors import Hardware
from fdiv.profiles.profile import Profile
from fdiv.ratio.model import Ratio
from fdiv.samples.answers.base import Answers, Settings, without_rows
from fdiv.samples.answers.expected import expected
from fdiv.samples.answers.from_rows import FromRows
from fdiv.samples.answers.same_mix import SameMix
from fdiv.samples.conditional.target import target_shift
from fdiv.samples.explaining.frontier import frontier_of
from fdiv.samples.keyed.pairing import pair_rows
from fdiv.samples.keyed.pairs import Pairs
from fdiv.tables.design.design import Design
from fdiv.tables.design.reading import Declared
from fdiv.tables.meaning.matching import SchemaChange
from fdiv.tables.meaning.schema import Schema
from fdiv.tables.points.scaling import SCALES
from fdiv.tables.typed import TypedRows
from fdiv.tables.values.table import Table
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
        _tables: Sequence[Any],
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
        settings = Settings(
            _target, _method, _scale, _nan_policy, generator(_rng), Hardware.of(_n_jobs, _device), _device
        )
        # A given column is data, whatever it looks like.
        _declared = _declared._replace(keep=[*_declared.keep, *_declared.given])
        held = [table for table in _tables if isinstance(table, Table)]
        if len(held) == 2:
            self._whole: Answers = FromRows(held, _declared, settings)
        elif any(map(is_model, _tables)):
            from fdiv.samples.answers.from_model import model_answers

            self._whole = model_answers(_tables, _declared, settings)
            _declared = _declared._replace(key=False)
        else:
            from fdiv.samples.answers.counting import counted_answers

            self._whole = counted_answers(_tables, _declared, settings)
        self._answers: Answers = SameMix(self._whole, _declared.given) if _declared.given else self._whole
        self._is_x_a_profile = isinstance(_tables[0], Profile)
        self._key = _declared.key
        if self._key or len(held) < 2:
            # A wrong key is refused at once, and a source may not be open later.
            self.pairs  # noqa: B018
        self._options = {"method": self._answers.method_name, "scale": str(_scale), "nan_policy": _nan_policy}
        # A program that reads only a value or a p-value must still hear that it is about fewer columns.
        emit(self.schema_change.notices, depth=2)

    @property
    def schema_change(self) -> SchemaChange:
        """The columns that were lost, added, renamed or given another type. The rest are compared."""
        return self._answers.schema_change

    @property
    def design(self) -> Design:
        """How the rows were read: their groups, their time, their key, and the columns that were set aside."""
        design = self._answers.design
        if self.pairs is None:
            return design
        return replace(design, key=self.pairs.key, overrulable=[*design.overrulable, *([] if self._key else ["key"])])

    @cached_property
    def pairs(self) -> Pairs | None:
        """The rows that were lost, added or repeated, and the cells that changed. None if there is no key."""
        return None if self._key is False else pair_rows(self._whole, self._key)

    def estimate(self, divergence: str | Divergence = "js", *, method: Any = None) -> Estimate:
        """D(P‖Q), with its interval and `warnings`. `method` tries another than the comparison's own."""
        return self._answers.estimate(catalogue.get(divergence), method)

    def test(self, *, n_resamples: int = RESAMPLES) -> TwoSampleTest:
        """Whether x and y differ by more than chance. The smallest p-value is 1/(n_resamples + 1)."""
        check_count("n_resamples", n_resamples)
        return self._answers.test(n_resamples)

    def changes(self) -> dict[str | int, Change]:
        """What happened to each column, the most changed first. Columns without names are numbered from 0."""
        return dict(self._answers.changes())

    def segments(self) -> list[Segment]:
        """Up to four short rules that hold the difference, the largest first. None is given that chance could make."""
        return list(self._answers.segments())

    def explain(self, divergence: str | Divergence = "js") -> Explanation:
        """The estimate split among the columns, and each row's score."""
        return self._answers.explain(catalogue.get(divergence))

    def expected(self, values: Any) -> Effect:
        """The mean that one number for each row of x, such as a model's loss, would have on y's rows.

        It assumes that the number depends on the compared columns, or on the `given` ones, alike in both samples. An
        `InputError` says if more than 5% of y lies where x has no rows.
        """
        if self._is_x_a_profile:
            raise InputError("expected needs the rows of x, to which the values belong, and a profile has only counts.")
        return expected(self._answers, values)

    def target_shift(self) -> TargetShift:
        """The js in the inputs, and what a change in how the `target` depends on them adds, with a test of that."""
        rows = self._rows("target_shift")
        if (target := rows.target) is None:
            raise InputError("target_shift needs a target: pass target= to fdiv.compare.")
        return rows.fits.once("target", lambda: target_shift(rows.fits, target, rows.classifier))

    def frontier(self) -> Frontier:
        """Precision and recall: how much of y lies where x has rows, and how much of x where y has."""
        rows = self._rows("The frontier")
        return rows.fits.once("frontier", lambda: frontier_of(rows.ratio.scores))

    def risk_curve(
        self, *, method: Any = None, loss: str | Loss | None = None, priors: Any = DEFAULT_PRIORS
    ) -> RiskCurve:
        """The risk of telling x from y at each prior, as from `fdiv.risk_curve`, but by the comparison's own method."""
        rows = self._rows("A risk curve")
        chosen = rows.chosen(method)
        grid = _listed(priors)
        ends = check_priors(priors if grid is None else grid[[0, -1]])
        if isinstance(chosen, Classifier):
            chosen_loss = losses.get(loss or "square")
            fit = rows.fits.of(chosen)
            if grid is None:
                low, high = log_odds(np.clip(ends, _OUTERMOST_PRIOR, 1 - _OUTERMOST_PRIOR))
                grid = prior_of(np.linspace(low, high, _CURVE_POINTS))
            curve = fit.curve(chosen_loss, grid)
        elif isinstance(chosen, NNRisk) and loss is None:
            fit = rows.fits.of(chosen if ends == DEFAULT_PRIORS else NNRisk(ends))
            with single_threaded_blas():
                curve = fit.curve if grid is None else fit.curve._at(grid)
        else:
            raise InputError("A risk curve needs method='nn-risk', or method='classifier' if a loss is to be chosen.")
        emit([*fit.notices, *registry.design_notices(chosen, rows.design)])
        return curve

    def log_ratio(self, rows: Any) -> Floats:
        """log p/q at each of some new rows, which have the columns of x and y. It is above 0 where x is denser.

        An unknown category or a missing value gets a finite score. The models have seen the rows of x and y
        themselves, so for those use `explain`, whose scores are held out.
        """
        fit = self._rows("log_ratio").ratio
        schema = fit.pair.schema
        table = open_table([rows] if len(schema.fields) > 1 and _is_one_row(rows) else rows, "rows")
        if not len(table):
            return np.empty(0)
        with single_threaded_blas():
            if isinstance(table, Table):
                return _scores(fit.ratio, schema, fit.threads, table)
            # Those who pass only arrays do not wait for Arrow to load.
            from fdiv.tables.design.sampling import random_rows, sample_size

            # The sample only shows how the cells are written, so its seed is of no account.
            like = random_rows(table, sample_size(table), generator(0), fit.threads)
            batches = table.each(partial(_scores, fit.ratio, schema, 1), like, fit.threads, "Scoring rows")
            return np.concatenate(list(batches))

    def importance_weights(self) -> Floats:
        """A weight for each row of x, under which x looks like y: q/p, held out, with a mean of 1.

        They include any `weights` that were given.
        A row that was dropped gets 0. An `FdivWarning` says if no weights can do the job.
        """
        weights, notices = self._answers.importance_weights()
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
        n, m = self._answers.design.sizes
        columns = count(len(self._answers.fields), "column")
        return f"Comparison({n:,} rows against {m:,}, {columns}, method {self._answers.method_name})"

    def _repr_html_(self) -> str:
        from fdiv.report.comparison.findings import summary_of

        return summary_of(self, "js", {}).html()

    def _rows(self, what: str) -> FromRows:
        """All of them, or the sample that the models learn from."""
        if (rows := self._answers.rows) is None:
            raise without_rows(what)
        if self._answers.design.given:
            raise InputError(f"{what} cannot allow for {option('given')}. Compare the samples without it.")
        return rows


def _scores(ratio: Ratio, schema: Schema, threads: int, table: Table) -> Floats:
    return ratio.of_new_rows(TypedRows.of(table, schema), threads)


def _is_one_row(rows: Any) -> bool:
    if not isinstance(rows, list | tuple | np.ndarray) or not len(rows):
        return False
    return not (np.ndim(rows[0]) or isinstance(rows[0], dict))


def _listed(priors: Any) -> Floats | None:
    """None for a range, which has just two ends."""
    if not isinstance(priors, Sized) or getattr(priors, "ndim", 1) == 0 or len(priors) <= 2:
        return None
    grid = real_numbers("priors", priors).astype(float)
    if grid.ndim != 1 or not (np.diff(grid, prepend=0, append=1) > 0).all():
        raise InputError("priors must be a pair (low, high), or increasing numbers strictly between 0 and 1.")
    return grid
