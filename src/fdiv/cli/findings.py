"""Compares every pair of tables for `compare`, and prints what was found."""

from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import Any

from fdiv._core.notices import Notice
from fdiv.cli import options, terminal
from fdiv.cli.options import Unit
from fdiv.cli.terminal import say
from fdiv.samples.comparison import Comparison
from fdiv.samples.copies import copies_among
from fdiv.samples.summary import Summary, describe_inputs
from fdiv.tables.table import Table
from fdiv.theory.divergence import Divergence


def compare_pairs(
    tables: Sequence[Table], names: Mapping[str, str], divergence: Divergence, unit: Unit, given: dict[str, Any]
) -> tuple[Comparison, dict[str, Any]]:
    """The comparison of the two tables that differ most, and the JSON keys."""
    pairs, listed, farthest = list(combinations(tables, 2)), [], None
    roles = options.chosen_roles(given, tables[0])
    for pair in pairs:
        settings = (given[key] for key in ("method", "scale", "nan_policy", "seed", "jobs", "device"))
        comparison = Comparison(pair, *settings, **roles)
        found = terminal.in_unit(comparison._headline(divergence), unit)
        # Bonferroni's correction: the more pairs, the likelier that one differs by chance.
        found["pvalue"] = min(1.0, found["pvalue"] * len(pairs))
        listed.append({key: found[key] for key in ("compared", "value", "interval", "pvalue", "warnings")})
        listed.sort(key=lambda each: (-each["value"], each["pvalue"]))
        farthest = comparison if listed[0]["compared"] == found["compared"] else farthest
    assert farthest is not None

    fields = terminal.in_unit(farthest.to_dict(divergence), unit)
    notices = {notice: notice for notice in fields["warnings"]}
    for each in listed:
        between = " and ".join(names[name] for name in each["compared"])
        notices = {n: Notice(n.code, f"For {between}: {n}") for n in each["warnings"]} | notices
    inputs = describe_inputs([table.select(keys=farthest._keys) for table in tables], farthest._pair.schema)
    ordered = list(dict.fromkeys([*fields["warnings"], *notices.values()]))
    return farthest, fields | {"pvalue": listed[0]["pvalue"], "warnings": ordered, "pairs": listed, "inputs": inputs}


def with_copying(fields: dict[str, Any], tables: Sequence[Table], given: dict[str, Any]) -> dict[str, Any]:
    found = copies_among(tables, given["seed"], given["jobs"])
    rows = {"rows": (found.rows + 1).tolist(), "sources": (found.sources + 1).tolist()}
    notices = [*fields["warnings"], *(each for each in found.warnings if each.code == "shared-rows")]
    return fields | {"copying": {"share": found.share, "pvalue": found.pvalue} | rows, "warnings": notices}


def say_summary(summary: Summary) -> None:
    for sentence in summary.inputs():
        say(sentence, indent="  ")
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
