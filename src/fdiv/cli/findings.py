"""Compares every pair of tables for `compare`, and prints what was found."""

from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import Any

from fdiv._core.notices import Notice
from fdiv.cli import options, terminal
from fdiv.cli.gate import Gate
from fdiv.cli.options import Unit
from fdiv.cli.terminal import say
from fdiv.report.comparison import Summary, describe_inputs
from fdiv.report.findings import headline as headline_of
from fdiv.samples.changes import LEVEL
from fdiv.samples.comparison import Comparison
from fdiv.samples.copies import copies_among
from fdiv.tables.design.reading import Declared
from fdiv.tables.values.table import Table
from fdiv.theory.divergence import Divergence


def compare_pairs(
    tables: Sequence[Table],
    names: Mapping[str, str],
    divergence: Divergence,
    unit: Unit,
    given: dict[str, Any],
    gate: Gate | None,
) -> tuple[Comparison, dict[str, Any]]:
    """The comparison of the two tables that differ most, beyond chance if any do, and the JSON keys."""
    pairs, listed, farthest, headline = list(combinations(tables, 2)), [], None, {}
    declared = _declared(given, tables[0])
    settings = [given[key] for key in ("target", "method", "scale", "nan_policy", "seed", "jobs", "device")]
    for pair in pairs:
        comparison = Comparison(pair, declared, *settings)
        found = terminal.in_unit(headline_of(comparison, divergence), unit)
        # Bonferroni's correction: the more pairs, the likelier that one differs by chance.
        found["pvalue"] = min(1.0, found["pvalue"] * len(pairs))
        listed.append({key: found[key] for key in ("compared", "value", "interval", "pvalue", "warnings")})
        if gate:
            gate.examine(comparison, found)
        if farthest is None or _prominence(found) > _prominence(headline):
            farthest, headline = comparison, found
    assert farthest is not None
    listed.sort(key=lambda each: (-each["value"], each["pvalue"]))

    fields = terminal.in_unit(farthest.to_dict(divergence), unit)
    notices = {notice: notice for notice in fields["warnings"]}
    for each in listed:
        between = " and ".join(names[name] for name in each["compared"])
        notices = {n: Notice(n.code, f"For {between}: {n}") for n in each["warnings"]} | notices
    inputs = describe_inputs(tables, farthest._pair.schema)
    ordered = list(dict.fromkeys([*fields["warnings"], *notices.values()]))
    return farthest, fields | {"pvalue": headline["pvalue"], "warnings": ordered, "pairs": listed, "inputs": inputs}


def _declared(given: dict[str, Any], table: Table) -> Declared:
    roles = options.chosen_roles(given, table)
    groups, time = (False, False) if given["independent"] else (roles["groups"], roles["time"])
    return Declared(groups, time, given["weights"], given["keep"], given["show"])


def _prominence(pair: dict[str, Any]) -> tuple[bool, float, float]:
    """A small group may seem farthest by chance, and must not hide a sure difference between two others."""
    return pair["pvalue"] <= LEVEL, pair["value"], -pair["pvalue"]


def with_copying(fields: dict[str, Any], tables: Sequence[Table], given: dict[str, Any]) -> dict[str, Any]:
    roles = [given[key] for key in ("subject", "time", "weights") if given[key]]
    found = copies_among([table.select(keys=roles) for table in tables], given["seed"], given["jobs"])
    rows = {"rows": (found.rows + 1).tolist(), "sources": (found.sources + 1).tolist()}
    notices = [*fields["warnings"], *(each for each in found.warnings if each.code == "shared-rows")]
    return fields | {"copying": {"share": found.share, "pvalue": found.pvalue} | rows, "warnings": notices}


def say_summary(summary: Summary) -> None:
    for sentence in summary.inputs():
        say(sentence, indent="  ")
    say(summary.design(), indent="  ")
    say()
    say(summary.finding(), bold=True)
    say(summary.value(), bold=True)
    say(summary.reading_aid())
    for sentence in summary.further():
        say()
        say(sentence, bold=True)
    for listing in summary.listings():
        say()
        terminal.say_table(listing.header, listing.rows, listing.numeric)
    for position, sentence in enumerate(summary.typical_rows()):
        if not position:
            say()
        say(sentence)
    terminal.say_warnings(summary.fields["warnings"])
    for sentence in summary.gate():
        say()
        say(sentence, bold=True, fg="red" if summary.fields["failed"] else "green")
