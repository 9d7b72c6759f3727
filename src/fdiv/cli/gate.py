"""--fail-above. A gate passes only on a value that can stand for the truth, under every reading that the data allow."""

from typing import Any

from fdiv._core.notices import InputError
from fdiv._core.text import named
from fdiv.cli.flags import ROW_ORDER
from fdiv.cli.options import Unit
from fdiv.report.comparison import is_lower_bound
from fdiv.samples.comparison import Comparison
from fdiv.theory.divergence import Divergence

# Copies lower a divergence, so they fail a gate too, at a level that an honest generator seldom meets.
_COPYING_FAILS = 0.01
# With these, the value is capped by the number of rows, whichever method gave it.
_CAPPED = ("little-overlap", "priors-cut")
_TAKEN_FOR = {
    "time": ("say when each row was made", "--time"),
    "groups": ("name groups of rows", "--subject"),
    "identifier": ("number the rows", "--ignore"),
}


class Gate:
    def __init__(self, limit: float, divergence: Divergence, unit: Unit) -> None:
        self._limit, self._divergence, self._unit = limit, divergence, unit
        self._excesses: list[str] = []
        self._bounds: list[str] = []
        self._unsettled: list[str] = []

    def examine(self, comparison: Comparison, estimate: dict[str, Any]) -> None:
        """One pair of tables, whose `estimate` is in the gate's unit."""
        name, limit = self._divergence.name, f"{self._limit:g}"
        codes = {notice.code for notice in estimate["warnings"]}
        if estimate["value"] > self._limit:
            self._excesses.append(f"{name} is above {limit}.{self._caveat(estimate)}")
        elif is_lower_bound(estimate) or codes.intersection(_CAPPED):
            self._bounds.append(f"{name} is only a lower bound here, so it cannot be shown to be at most {limit}.")
        elif self._excesses or self._unsettled:
            return
        elif cause := self._doubted_column(comparison) or self._doubted_blocks(comparison):
            self._unsettled.append(cause)
        elif "few-groups" in codes and estimate["interval"][1] > self._limit:
            self._unsettled.append(
                f"there are too few independent groups or blocks of time to rule out a {name} of "
                f"{estimate['interval'][1]:.2g}. Compare more of them; or, if rows are independent, pass --independent."
            )

    def verdict(self, fields: dict[str, Any]) -> dict[str, Any]:
        """The JSON keys that it adds to these."""
        name, limit = self._divergence.name, f"{self._limit:g}"
        failures = [*self._excesses, *self._bounds]
        if "copying" in fields and fields["copying"]["pvalue"] <= _COPYING_FAILS:
            failures.append(f"rows were copied, though {name} is not above {limit}.")
        if self._unsettled and not failures:
            raise InputError(f"Whether {name} is above {limit} cannot be settled: {self._unsettled[0]}")
        sentence = (
            f"Failed: {failures[0]}" if failures else f"Passed: {name} is not above {limit}.{self._caveat(fields)}"
        )
        return {"fail_above": self._limit, "failed": bool(failures), "verdict": sentence}

    def _caveat(self, estimate: dict[str, Any]) -> str:
        low, high = estimate["interval"]
        return (
            " The interval holds that limit, so other rows could decide otherwise." if low < self._limit < high else ""
        )

    def _value(self, comparison: Comparison) -> float:
        return comparison.estimate(self._divergence).value * self._unit.per_nat

    def _doubted_column(self, comparison: Comparison) -> str | None:
        """The cause and the remedy, if the gate would fail with the columns that only seemed to be bookkeeping."""
        doubts = comparison.design.doubts
        if not doubts:
            return None
        keep = [*comparison._declared.keep, *(doubt.column for doubt in doubts)]
        other = comparison._read_otherwise(keep=keep)
        if (value := self._value(other)) <= self._limit:
            return None
        ranks = list(other.changes())
        column, role = min(doubts, key=lambda doubt: ranks.index(doubt.column))
        meaning, flag = _TAKEN_FOR[role]
        return (
            f"{named(column)} seems to {meaning}, and was set aside; if it is data, the value is {value:.2g}. "
            f"Pass {flag} {column} if it does, or --keep {column} to compare it."
        )

    def _doubted_blocks(self, comparison: Comparison) -> str | None:
        """A fault that lasted for one stretch of a series looks just like the series' own wandering."""
        if not comparison.design.are_blocks_inferred:
            return None
        column = next(iter(comparison._read_otherwise(may_be_series=False).changes()))
        if (value := self._value(comparison._of_column(column))) <= self._limit:
            return None
        time = ROW_ORDER if comparison.design.time is True else comparison.design.time
        return (
            f"{named(column)} alone differs by {value:.2g}, but neighbouring rows are so alike that it may be chance. "
            f"Pass --time {time} to allow for that, or --columns {column} --independent to count it."
        )
