"""All the gates of one report. Each examines every pair of samples, and its worst verdict stands."""

import math
from collections.abc import Iterable, Mapping, Sequence
from difflib import get_close_matches
from typing import Any

from fdiv._core.checks import listing
from fdiv._core.notices import InputError
from fdiv._core.spelling import option
from fdiv._core.text import named, normalize_name
from fdiv.report.comparison.findings import tallies
from fdiv.report.comparison.gates.keyed import IMPLIED, unjudged, why_implied
from fdiv.report.comparison.gates.kinds import KINDS, Gate, Judged
from fdiv.report.comparison.gates.total import TotalGate
from fdiv.report.comparison.gates.verdict import Outcome, Verdict
from fdiv.report.units import Unit
from fdiv.samples.comparison import Comparison
from fdiv.theory.divergence import Divergence

# A refusal lists so many of the columns.
_KNOWN_COLUMNS = 12


class Panel:
    def __init__(
        self, fail_above: float | None, fail_on: Iterable[Gate | str] | Gate | str, divergence: Divergence, unit: Unit
    ) -> None:
        self._unit = unit
        self._total = None if fail_above is None else TotalGate(fail_above, divergence, unit)
        given = fail_on if isinstance(fail_on, Iterable) and not isinstance(fail_on, str) else [fail_on]
        if isinstance(given, Mapping):
            raise InputError("fail_on takes a list, such as ['schema', Gate('rows', 0.2)], and no mapping.")
        self._verdicts: dict[Gate, list[Verdict]] = {g if isinstance(g, Gate) else Gate(g): [] for g in given}
        self._given = set(self._verdicts)
        self._unjudged = ""
        most = math.log(2) * unit.per_nat
        for gate in self._verdicts:
            if gate.column is not None and gate.limit and gate.limit >= most:
                raise InputError(f"The gate on {named(gate.column)} could never fail: js is at most {most:.4g}.")

    def check_columns(self, names: Iterable[str]) -> None:
        """Before anything is fitted. `names` are the columns that any sample has."""
        known = {normalize_name(name): name for name in names}
        for column in (str(gate.column) for gate in self._verdicts if gate.column is not None):
            if normalize_name(column) not in known:
                close = get_close_matches(normalize_name(column), known, n=1)
                guess = f" Is it {known[close[0]]!r}?" if close else ""
                raise InputError(
                    f"{option('fail_on')} names {column!r}, but the columns in use are "
                    f"{listing(known.values(), _KNOWN_COLUMNS)}.{guess}"
                )

    def examine(self, comparison: Comparison, estimate: dict[str, Any], pairs: int, names: Mapping[str, str]) -> None:
        """One of so many `pairs`, whose `estimate` is in the report's unit. `names` are the samples' short ones."""
        if self._total:
            self._total.examine(comparison, estimate)
        if not self._given:
            self._unjudged = self._unjudged or unjudged(comparison.pairs)
            return
        if comparison.pairs is not None:
            kinds = {gate.kind for gate in self._verdicts}
            self._verdicts |= {Gate(kind): [] for kind in IMPLIED if kind not in kinds}
        pair = Judged(estimate | self._unit.convert_changes(tallies(comparison)), pairs)
        between = " and ".join(names.get(name, name) for name in estimate["compared"])
        for gate, verdicts in self._verdicts.items():
            if gate not in self._given and comparison.pairs is None:
                continue
            verdict = KINDS[gate.kind].judge(gate, pair)
            if pairs > 1 and (verdict.outcome or verdict.value):
                verdict = verdict._replace(reason=f"for {between}, {verdict.reason}")
            verdicts.append(verdict)

    def verdicts(self, fields: dict[str, Any]) -> dict[str, Any]:
        """The keys that it adds to the leading pair's `fields`. It raises if none fails, but one cannot be settled."""
        found = [(gate.kind, gate.column, gate.limit, _worst(own)) for gate, own in self._verdicts.items()]
        added: dict[str, Any] = {}
        unasked = [place for place in range(len(self._given), len(found)) if found[place][-1].outcome]
        for place in unasked[-1:]:
            kind, column, limit, last = found[place]
            found[place] = (kind, column, limit, last._replace(reason=f"{last.reason} {why_implied()}"))
        if self._total:
            total = self._total.verdict(fields)
            if total.outcome is Outcome.PASSED:
                total = total._replace(reason=total.reason + self._unjudged)
            found.insert(0, ("total", None, self._total.limit, total))
            added["fail_above"] = self._total.limit
        if not found:
            return added
        worst = _worst([verdict for *_, verdict in found])
        if worst.outcome is Outcome.UNSETTLED:
            raise InputError(worst.reason[0].upper() + worst.reason[1:])
        entries = [_entry(*each) for each in found]
        failing = [entry for entry in entries if entry["failed"]]
        verdict = " ".join(entry["verdict"] for entry in failing or entries)
        return added | {"failed": bool(failing), "verdict": verdict, "gates": entries}


def _worst(verdicts: Sequence[Verdict]) -> Verdict:
    return max(verdicts, key=lambda each: (each.outcome, each.value or 0))


def _entry(kind: str, column: str | int | None, limit: float | None, verdict: Verdict) -> dict[str, Any]:
    return {
        "kind": kind,
        "column": None if column is None else str(column),
        "limit": limit,
        "value": verdict.value,
        "outcome": verdict.outcome.name.lower(),
        "failed": verdict.outcome is not Outcome.PASSED,
        "verdict": str(verdict),
    }
