"""`mutual_information`: read the rows, find their units, bound the value from below in a few ways, and test."""

from dataclasses import replace
from typing import Any, Literal, NamedTuple, overload

import numpy as np

from fdiv._core.arrays import Floats, Seed
from fdiv._core.checks import generator, salted
from fdiv._core.notices import Notice, emit, one_of_each_kind
from fdiv._core.results import LEVEL, Estimate
from fdiv._core.text import named
from fdiv._runtime.threads import run, single_threaded_blas
from fdiv.inference.resampling import RESAMPLES
from fdiv.neighbors import Hardware
from fdiv.samples.information.bounds import Bound, Bounder
from fdiv.samples.information.independence import Features, independence_pvalue
from fdiv.samples.information.partners import Likeness, Partners
from fdiv.samples.information.reading import Paired, read_paired
from fdiv.samples.information.remainder import Remainder
from fdiv.samples.information.units import Units, grouped, in_time, in_words
from fdiv.samples.information.value import best_estimate
from fdiv.samples.testing.overall import on_grid
from fdiv.theory import catalogue
from fdiv.theory.divergence import Divergence

# The classifier gives a text so many indicators. With something given, only a side with more levels gets its own model.
_FEW_LEVELS = 8
# The bounds can show a dependence that the test's features miss, and need little of the level for it.
_SHARE_OF_BOUNDS = 0.02


@overload
def mutual_information(
    a: Any, b: Any, divergence: str | Divergence = ..., *, columnwise: Literal[True], **options: Any
) -> Floats: ...
@overload
def mutual_information(a: Any, b: Any, divergence: str | Divergence = ..., **options: Any) -> Estimate: ...
def mutual_information(  # type: ignore[misc]
    a: Any,
    b: Any,
    divergence: str | Divergence = "kl",
    *,
    given: Any = None,
    groups: Any = None,
    time: Any = None,
    columnwise: bool = False,
    rng: Seed = None,
    n_jobs: int | None = -1,
) -> Estimate | Floats:
    """How much a and b tell of each other: D(joint ‖ product of the marginals), which is 0 if they are independent.

    `details["pvalue"]` tests whether they are.

    Args:
        a: One or more columns of any kind that `compare` takes. Missing is a value of its own. Of a table that is
            too large to hold, a random sample is used, and a `subsample` notice says so.
        b: As many rows, paired with a's by position.
        divergence: "kl" gives Shannon's mutual information, in nats. "js" gives a bounded one.
        given: Columns to hold fixed, with as many rows; or the names of some columns of a or b. The value and the
            p-value are then of what a and b tell of each other beyond what those tell of both.
        groups: Each row's group, or the name of a column that holds it. None works it out; False says there are none.
        time: Each row's time, the name of a column that holds it, or True for the order of the rows. None works it
            out; False says that the order means nothing.
        columnwise: Return an array, with the value for each column of a alone, as scikit-learn's feature selectors
            expect of a score function. A column that is given, or holds the groups or the time, gets 0.
        rng: Seeds the pairings and the folds.
        n_jobs: Threads; -1 is every core.

    Examples:
        >>> import numpy as np, fdiv
        >>> cause, first, second = np.random.default_rng(0).normal(size=(3, 500))
        >>> a, b = cause + first / 2, cause + second / 2
        >>> found = fdiv.mutual_information(a, b)
        >>> round(found.value, 1), found.details["pvalue"]
        (0.5, 0.001)
        >>> round(fdiv.mutual_information(a, b, given=cause).value, 1)
        0.0
    """
    job = _Job(catalogue.get(divergence), salted(generator(rng)), Hardware.of(n_jobs, None))
    paired = read_paired(a, b, given, groups, time, job.rng, job.hardware.threads, keeps_ids=columnwise)
    with single_threaded_blas():
        if not columnwise:
            result = job.estimate(paired, is_tested=True)
            return replace(result, warnings=(*paired.notices, *result.warnings))
        values, notices = job.by_column(paired)
    emit([*paired.notices, *notices])
    return values


class _Found(NamedTuple):
    bounds: list[Bound]
    units: Units
    pvalue: float | None


class _Job(NamedTuple):
    divergence: Divergence
    rng: np.random.Generator
    hardware: Hardware

    def estimate(self, paired: Paired, is_tested: bool) -> Estimate:
        if paired.given is None:
            bounds, units, pvalue = self._unconditional(paired, is_tested)
        else:
            bounds, units, pvalue = self._conditional(paired)
        result = best_estimate(bounds, [paired.a, paired.b], units, self.divergence)
        details = result.details | {"pvalue": pvalue}
        if reading := in_words(units, paired):
            details["reading"] = reading
        return replace(result, warnings=(*units.notices, *result.warnings), details=details)

    def by_column(self, paired: Paired) -> tuple[Floats, list[Notice]]:
        """The values, and the first notice of each kind."""
        places = {name: own for name, own in paired.columns.items() if own}
        seed = self.rng.integers(2**63)

        def of_column(name: str) -> Estimate:
            # One seed for all, so that a column's value does not depend on its place.
            job = _Job(self.divergence, np.random.default_rng(seed), Hardware.of(1, None))
            return job.estimate(paired._replace(a=paired.a.only(places[name])), is_tested=False)

        found = dict(zip(places, run(of_column, list(places), self.hardware.threads, "Scoring columns"), strict=True))
        notices = [Notice(n.code, f"Column {named(name)}: {n}") for name, each in found.items() for n in each.warnings]
        values = [found[name].value if name in found else 0.0 for name in paired.columns]
        return np.array(values), one_of_each_kind(notices)

    def _unconditional(self, paired: Paired, is_tested: bool) -> _Found:
        a, b = paired.a, paired.b
        units = in_time(paired, a, b, grouped(paired))
        pvalue = None
        if is_tested:
            pvalue = independence_pvalue(Features.of(a), Features.of(b), units, None, self.rng, self.hardware.threads)

        bounder = self._bounder(units, None)
        bounds = bounder.by_neighbours(a, b) or [bounder.by_classifier([a.with_size()], b.with_size())]
        bounds += [*bounder.by_copula(a, b), *bounder.by_levels(paired, more_than=1)]
        if pvalue is not None and units.design.is_plain:
            of_bounds = len(bounds) * min(bound.pvalue for bound in bounds)
            # As in `overall_test`, it is placed at random within its step before it is given a share of the level.
            within_step = pvalue - self.rng.random() / (RESAMPLES + 1)
            pvalue = on_grid(min(within_step / (1 - _SHARE_OF_BOUNDS), of_bounds / _SHARE_OF_BOUNDS), RESAMPLES)
        return _Found(bounds, units, pvalue)

    def _conditional(self, paired: Paired) -> _Found:
        threads = self.hardware.threads
        groups = grouped(paired)
        left = Remainder.of(paired, groups, self.rng, threads)
        # A memory that the given columns account for does no harm.
        units = in_time(paired, *left.residuals, groups)
        if units.design.time is not None:
            left = Remainder.of(paired, units, self.rng, threads)
        pvalue = independence_pvalue(*left.features, units, left.likeness, self.rng, threads)

        bounder = self._bounder(units, left.likeness)
        a, b = left.a.with_size(), left.b.with_size()
        bounds = [bounder.by_classifier([a], b)]
        # A dependence may change with the given columns. Seeing them, a classifier can also tell that a partner comes
        # from a slightly different place, which is taken off by the chain rule.
        in_context = bounder.by_classifier([a, left.context], b)
        if in_context.value > bounds[0].value:
            bounds.append(in_context.less(bounder.by_classifier([left.context], b)))
        # These would take an error of the regressions for information, which the test sees through.
        if pvalue <= LEVEL:
            bounds += [*bounder.by_copula(*left.continuous), *bounder.by_neighbours(*left.continuous)]
            bounds += bounder.by_levels(paired, more_than=1 if left.likeness.is_exact else _FEW_LEVELS)
        return _Found(bounds, units, pvalue)

    def _bounder(self, units: Units, likeness: Likeness | None) -> Bounder:
        return Bounder(Partners.draw(units, likeness, self.rng), units, self.divergence, self.rng, self.hardware)
