"""fdiv compare"""

import math
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from fdiv.cli import options, terminal
from fdiv.cli.terminal import count, say

if TYPE_CHECKING:
    from fdiv._columns import Sample
    from fdiv.io.table import ReadOptions, Table
    from fdiv.theory.divergence import Divergence

_RESAMPLES = 999
_SHOWN_COLUMNS = 6


@click.command()
@click.argument("a", type=options.FILE)
@click.argument("b", type=options.FILE, required=False)
@click.option("--by", metavar="COLUMN", help="Split one file by a column that has two values.")
@options.divergence("js")
@options.bits
@options.method("auto", "classifier", "nn-risk", "nn-bound", "knn")
@options.selection
@options.reading
@options.common
def compare(
    a: Path,
    b: Path | None,
    by: str | None,
    divergence_name: str,
    order: float | None,
    bits: bool,
    method: str,
    scale: str | None,
    nan_policy: str,
    jobs: int,
    device: str | None,
    columns: tuple[str, ...],
    ignore: tuple[str, ...],
    seed: int,
    as_json: bool,
    **reading: Any,
) -> None:
    """Say how different two tables are, whether that is noise, and where they differ.

    A and B are CSV or NPY files with one observation a row. The result is D(A‖B).
    """
    if (b is None) == (by is None):
        raise click.UsageError("Give two files, or one file and --by COLUMN.")
    divergence = options.chosen_divergence(divergence_name, order)
    unit = options.chosen_unit(divergence, bits)

    from fdiv.io.files import check_known
    from fdiv.io.table import samples

    with terminal.working():
        tables = _two_tables(a, b, by, options.read_options(reading, by))
        check_known(ignore, tables)
        tables = [table.select(columns, [*ignore, *filter(None, [by])]) for table in tables]
        fields = _findings(samples(tables), divergence, unit, method, scale, nan_policy, seed, jobs, device)
    fields["inputs"] = [
        {"name": t.name, "rows": len(t), "used": [column.name for column in t.columns], "notes": list(t.notes)}
        for t in tables
    ]
    if as_json:
        terminal.print_json(fields)
        return
    for side, table in zip("AB", tables, strict=True):
        say(
            f"{side}: {table.name}: {'; '.join([count(len(table), 'row'), table.summary(), *table.notes])}",
            indent="   ",
        )
    say()
    _say_findings(fields, divergence.maximum * unit.per_nat)
    terminal.say_warnings(fields["warnings"])


def _findings(
    samples: list["Sample"],
    divergence: "Divergence",
    unit: options.Unit,
    method: str,
    scale: str | None,
    nan_policy: str,
    seed: int,
    jobs: int,
    device: str | None,
) -> dict[str, Any]:
    from fdiv._threads import single_threaded_blas, thread_count
    from fdiv.neighbors.hardware import Hardware
    from fdiv.samples.classifier import Classifier
    from fdiv.samples.estimation import estimate_pair
    from fdiv.samples.explanation import explanation
    from fdiv.samples.pair import Pair, generator
    from fdiv.samples.permutation import permutation_test

    pair, rng, threads = Pair.of(samples[0], samples[1], nan_policy), generator(seed), thread_count(jobs)
    with single_threaded_blas():
        result, fit = estimate_pair(pair, divergence, method, scale, rng, Hardware.of(jobs, device))
        test = permutation_test(pair, _RESAMPLES, generator(seed), threads)
        fields: dict[str, Any] = terminal.estimate_fields(result, unit) | {
            "pvalue": test.pvalue,
            "columns": {},
            "typical_rows": [[], []],
        }
        fields["warnings"] += [sentence for sentence in test.warnings if sentence not in result.warnings]
        if min(map(len, pair.encoded.values)) >= Classifier._fewest_rows:
            found = explanation(fit or Classifier()._fit(pair, rng, threads), result, rng, threads)
            fields["columns"] = {str(name): part * unit.per_nat for name, part in found.columns.items()}
            fields["typical_rows"] = [(rows + 1).tolist() for rows in (found.typical_x, found.typical_y)]
    return fields


def _say_findings(fields: dict[str, Any], maximum: float) -> None:
    differs, pvalue = fields["pvalue"] <= 0.05, fields["pvalue"]
    verdict = "The tables differ by more than chance" if differs else "No difference beyond chance was found"
    say(f"{verdict} (p {'≤' if pvalue * (_RESAMPLES + 1) < 1.5 else '='} {pvalue:.2g}).", bold=True)
    say(terminal.estimate_sentence(fields, "≥" if fields["method"] == "nn-bound" else "="), bold=True)
    scale = f"0 means alike, and {maximum:.3g} means no overlap at all. " if maximum < math.inf else ""
    say(f"{scale}Method: {fields['method']}. The interval covers {fields['details']['interval_covers']}.")
    if not (differs and fields["columns"] and 0 < fields["value"] < math.inf):
        return

    shares = [(name, part / fields["value"]) for name, part in fields["columns"].items()]
    shown = [(name, share) for name, share in shares[:_SHOWN_COLUMNS] if share >= 0.005]
    if others := len(shares) - len(shown):
        shown.append((f"({count(others, 'other')})", max(0.0, 1 - sum(share for _, share in shown))))
    say()
    rows = [(name, f"{share:.0%}", "█" * round(30 * share)) for name, share in shown]
    terminal.say_table(["Where they differ", "Share", ""], rows, right=(1,))
    say()
    for side, typical in zip("AB", fields["typical_rows"], strict=True):
        say(f"Most typical of {side}: its rows {', '.join(map(str, typical[:5]))}")


def _two_tables(a: Path, b: Path | None, by: str | None, how: "ReadOptions") -> list["Table"]:
    from fdiv._inputs import listing
    from fdiv.io.files import read_table
    from fdiv.io.layout import MISSING

    tables = [read_table(path, how) for path in (a, b) if path]
    if by is None:
        return tables
    (table,) = tables
    groups = table.groups(by, skip_empty=True)
    if len(groups) > 2:
        groups = {value: rows for value, rows in groups.items() if value.casefold() not in MISSING}
    if unassigned := len(table) - sum(map(len, groups.values())):
        table = replace(table, notes=(*table.notes, f"left out {count(unassigned, 'row')} with no {by}"))
    if len(groups) != 2:
        raise ValueError(
            f"--by needs a column with two values, but {by!r} has {len(groups):,}: {listing(groups)}. "
            "To see which of many groups are alike, use fdiv cluster with --set."
        )
    return [table.rows(f"{by} = {value}", rows) for value, rows in groups.items()]
