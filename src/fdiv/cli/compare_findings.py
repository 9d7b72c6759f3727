"""Everything that `compare` works out."""

from itertools import combinations
from typing import Any, NamedTuple

from fdiv._results import Estimate, Explanation
from fdiv._threads import single_threaded_blas
from fdiv.cli import terminal
from fdiv.cli.options import Unit
from fdiv.io.alignment import samples
from fdiv.io.compared import short_names
from fdiv.io.table import Table
from fdiv.neighbors.hardware import Hardware
from fdiv.samples.classifier import Classifier, Fit
from fdiv.samples.estimation import estimate_pair
from fdiv.samples.explanation import explanation
from fdiv.samples.pair import Pair, generator
from fdiv.samples.permutation import permutation_test
from fdiv.theory.divergence import Divergence

RESAMPLES = 999


class Findings(NamedTuple):
    """Of more than two tables, all but `tables` and the fields' `pairs` describe the two that differ most."""

    fields: dict[str, Any]
    tables: list[Table]
    maximum: float
    fit: Fit | None
    explanation: Explanation | None
    short_names: dict[str, str]

    @property
    def names(self) -> list[str]:
        return [self.short_names[name] for name in self.fields["compared"]]


class _Measured(NamedTuple):
    fields: dict[str, Any]
    pair: Pair
    estimate: Estimate
    fit: Fit | None
    rng: Any


def investigate(
    tables: list[Table], divergence: Divergence, unit: Unit, given: dict[str, Any], fail_above: float | None
) -> Findings:
    hardware, pairs = Hardware.of(given["jobs"], given["device"]), list(combinations(samples(tables), 2))

    def measure(pair: Pair) -> _Measured:
        rng = generator(given["seed"])
        estimate, fit = estimate_pair(pair, divergence, given["method"], given["scale"], rng, hardware)
        test = permutation_test(pair, RESAMPLES, generator(given["seed"]), hardware.threads)
        fields = terminal.estimate_fields(estimate, unit)
        fields["warnings"] += [sentence for sentence in test.warnings if sentence not in estimate.warnings]
        # Bonferroni's correction: the more pairs, the likelier that one differs by chance.
        fields |= {"pvalue": min(1.0, test.pvalue * len(pairs)), "compared": [each.name for each in pair.samples]}
        return _Measured(fields, pair, estimate, fit, rng)

    with single_threaded_blas():
        best, listed = None, []
        for x, y in pairs:
            found = measure(Pair.of(x, y, given["nan_policy"]))
            listed.append({key: found.fields[key] for key in ("compared", "value", "interval", "pvalue", "warnings")})
            if best is None or _rank(found.fields) > _rank(best.fields):
                best = found
        assert best is not None
        fields: dict[str, Any] = best.fields | {"columns": {}, "typical_rows": [[], []]}
        fit, explained = best.fit, None
        if min(map(len, best.pair.encoded.values)) >= Classifier._fewest_rows:
            fit = fit or Classifier()._fit(best.pair, best.rng, hardware.threads)
            explained = explanation(fit, best.estimate, best.rng, hardware.threads)
            fields["columns"] = {str(name): part * unit.per_nat for name, part in explained.columns.items()}
            by_name = {table.name: table for table in tables}
            fields["typical_rows"] = [
                by_name[name].row_numbers(rows)
                for name, rows in zip(fields["compared"], (explained.typical_x, explained.typical_y), strict=True)
            ]

    names, warnings = short_names(tables, given["by"]), {sentence: sentence for sentence in fields["warnings"]}
    for each in listed:
        for sentence in each["warnings"]:
            warnings.setdefault(sentence, f"For {' and '.join(map(names.__getitem__, each['compared']))}: {sentence}")
    fields["warnings"] = list(warnings.values())
    fields["pairs"] = sorted(listed, key=_rank, reverse=True)
    fields["inputs"] = [
        {
            "name": t.name,
            "rows": len(t),
            "used": [c.name for c in t.columns],
            "kinds": [c.kind for c in t.columns],
            "notes": list(t.notes),
        }
        for t in tables
    ]
    if fail_above is not None:
        fields |= {"fail_above": fail_above, "failed": fields["value"] > fail_above}
    return Findings(fields, tables, divergence.maximum * unit.per_nat, fit, explained, names)


def _rank(fields: dict[str, Any]) -> tuple[float, float]:
    return fields["value"], -fields["pvalue"]
