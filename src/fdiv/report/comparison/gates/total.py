"""The gate on the total. It passes only on a value that can stand for the truth, however the rows may be read."""

import math
from collections.abc import Sequence
from typing import Any

from fdiv._core.notices import InputError
from fdiv._core.spelling import can_pass, option
from fdiv._core.text import first_few, named
from fdiv.report.comparison.facts import is_lower_bound
from fdiv.report.comparison.gates.verdict import LISTED, Outcome, Verdict, how_to_ignore
from fdiv.report.units import Unit
from fdiv.samples.answers.base import Answers
from fdiv.samples.comparison import Comparison
from fdiv.theory.divergence import Divergence

# Copies lower a divergence, so they fail a gate too, at a level that an honest generator seldom meets.
_COPYING_LEVEL = 0.01
# With these notices, the value is capped by the number of rows, whichever method gave it.
_CAPPED = ("little-overlap", "priors-cut")
# What a column that was set aside seems to do, and the keyword that confirms it.
_ROLES = {
    "time": ("say when each row was made", "time"),
    "groups": ("name groups of rows", "groups"),
    "identifier": ("number the rows", "ignore"),
}


class TotalGate:
    """Examines each pair of samples, and then gives one verdict."""

    def __init__(self, limit: float, divergence: Divergence, unit: Unit) -> None:
        maximum = divergence.maximum * unit.per_nat
        if not limit < maximum:
            why = f"{divergence.name} is at most {maximum:.4g}" if maximum < math.inf else "it must be a finite number"
            raise InputError(f"{option('fail_above')} {limit:g} could never fail: {why}.")
        self.limit = limit
        self._divergence = divergence
        self._unit = unit
        # Why pairs fail, or leave the matter open.
        self._excesses: list[str] = []
        self._bounds: list[str] = []
        self._doubts: list[str] = []

    def examine(self, comparison: Comparison, estimate: dict[str, Any]) -> None:
        """One pair, whose `estimate` is in the gate's unit."""
        name = self._name(comparison.design.given)
        is_capped = any(notice.code in _CAPPED for notice in estimate["warnings"])
        if estimate["value"] > self.limit:
            self._excesses.append(f"{name} is above {self.limit:g}.{self._caveat(estimate)}")
        elif left_out := list(comparison.schema_change.left_out):
            self._bounds.append(
                f"{first_few([*map(named, left_out)], LISTED)} could not be compared, so {name} cannot be shown to "
                f"be at most {self.limit:g}. {how_to_ignore(left_out)}"
            )
        elif is_capped or is_lower_bound(estimate):
            self._bounds.append(
                f"{name} is only a lower bound here, so it cannot be shown to be at most {self.limit:g}."
            )
        elif not (self._excesses or self._doubts):
            # Another reading takes another fit, so none is tried once the verdict cannot be a pass.
            doubt = self._doubted_column(comparison) or self._doubted_blocks(comparison) or self._too_wide(estimate)
            if doubt:
                self._doubts.append(doubt)

    def verdict(self, fields: dict[str, Any]) -> Verdict:
        """`fields` are the leading pair's, with `pairs` and any `copying`."""
        name = self._name(fields["design"]["given"])
        failures = self._excesses + self._bounds
        if "copying" in fields and fields["copying"]["pvalue"] <= _COPYING_LEVEL:
            failures.append(f"rows were copied, though {name} is not above {self.limit:g}.")
        value = max(pair["value"] for pair in fields["pairs"])
        if failures:
            return Verdict(Outcome.FAILED, failures[0], value)
        if self._doubts:
            reason = f"whether {name} is above {self.limit:g} cannot be settled: {self._doubts[0]}"
            return Verdict(Outcome.UNSETTLED, reason, value)
        unmatched = "".join(f" {notice}" for notice in fields["warnings"] if notice.code == "unmatched-rows")
        return Verdict(Outcome.PASSED, f"{name} is not above {self.limit:g}.{self._caveat(fields)}{unmatched}", value)

    def _name(self, given: Sequence[str | int]) -> str:
        return f"{self._divergence.name} for the same mix" if given else self._divergence.name

    def _caveat(self, estimate: dict[str, Any]) -> str:
        low, high = estimate["interval"]
        if low < self.limit < high:
            return " The interval holds that limit, so other rows could decide otherwise."
        return ""

    def _value(self, answers: Answers) -> float:
        return answers.estimate(self._divergence).value * self._unit.per_nat

    def _doubted_column(self, comparison: Comparison) -> str | None:
        """The cause and the remedy, if the gate would fail with the columns that only seemed to be bookkeeping."""
        doubts = comparison.design.doubts
        if not doubts:
            return None
        kept = comparison._answers.keeping([doubt.column for doubt in doubts])
        value = self._value(kept)
        if value <= self.limit:
            return None
        most_changed_first = list(kept.changes())
        column, role = min(doubts, key=lambda doubt: most_changed_first.index(doubt.column))
        meaning, keyword = _ROLES[role]
        confirm = f"Pass {option(keyword, column)} if it does, or" if can_pass(keyword) else "Drop it if so, or pass"
        return (
            f"{named(column)} seems to {meaning}, and was set aside; if it is data, the value is {value:.2g}. "
            f"{confirm} {option('keep', column)} to compare it."
        )

    def _doubted_blocks(self, comparison: Comparison) -> str | None:
        """A fault that lasted for one stretch of a series looks just like the series' own wandering."""
        if not comparison.design.are_blocks_inferred:
            return None
        column = next(iter(comparison._answers.without_series().changes()))
        value = self._value(comparison._answers.of_column(column))
        if value <= self.limit:
            return None
        alone = option("columns", column) if can_pass("columns") else "that column alone with"
        return (
            f"{named(column)} alone differs by {value:.2g}, but neighbouring rows are so alike that it may be chance. "
            f"Pass {option('time', comparison.design.time)} to allow for that, or {alone} {_independent()} to count it."
        )

    def _too_wide(self, estimate: dict[str, Any]) -> str | None:
        """The cause and the remedy, if the interval passes the limit for want of more than rows."""
        high = estimate["interval"][1]
        codes = {notice.code for notice in estimate["warnings"]}
        if high > self.limit and "few-groups" in codes:
            return (
                f"there are too few independent groups or blocks of time to rule out a {self._divergence.name} of "
                f"{high:.2g}. Compare more of them; or, if rows are independent, pass {_independent()}."
            )
        allowed = estimate["details"]["counts_allow"] * self._unit.per_nat if "columns-and-pairs" in codes else 0.0
        if allowed > self.limit:
            remedy = f"without {option('like')}" if "outside-bins" in codes else f"with {option('keep_rows', ...)}"
            return (
                f"a profile's counts cannot rule out a {self._divergence.name} of {allowed:.2g}. Make it {remedy}, or "
                "compare the tables."
            )
        return None


def _independent() -> str:
    """A front end may have one switch for both."""
    return ", ".join(dict.fromkeys([option("groups", False), option("time", False)]))
