"""fdiv compare"""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from fdiv.cli import options, terminal
from fdiv.cli.terminal import count, say

if TYPE_CHECKING:
    from fdiv.io.table import ReadOptions, Table


@click.command()
@click.argument("a", type=options.FILE)
@click.argument("b", type=options.FILE, required=False)
@click.option("--by", metavar="COLUMN", help="Split one file by a column that has two values.")
@options.divergence("js")
@options.bits
@options.method("auto", "nn-risk", "nn-bound", "knn")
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
    columns: tuple[str, ...],
    ignore: tuple[str, ...],
    seed: int,
    as_json: bool,
    **reading: Any,
) -> None:
    """Say how different two tables are.

    A and B are CSV or NPY files with one observation a row. The result is D(A‖B).
    """
    if (b is None) == (by is None):
        raise click.UsageError("Give two files, or one file and --by COLUMN.")
    divergence = options.chosen_divergence(divergence_name, order)
    unit = options.chosen_unit(divergence, bits)

    from fdiv.io.files import check_known
    from fdiv.io.table import samples
    from fdiv.samples.estimation import estimate

    with terminal.working():
        tables = _two_tables(a, b, by, options.read_options(reading, by))
        check_known(ignore, tables)
        tables = [table.select(columns, [*ignore, *filter(None, [by])]) for table in tables]
        x, y = samples(tables)
        result = estimate(x, y, divergence, method=method, scale=scale, nan_policy=nan_policy, rng=seed, n_jobs=jobs)

    fields = terminal.estimate_fields(result, unit)
    fields["inputs"] = [
        {
            "name": t.name,
            "rows": len(t),
            "used": [column.name for column in t.columns],
            "notes": list(t.notes),
        }
        for t in tables
    ]
    if as_json:
        terminal.print_json(fields)
        return
    for table in tables:
        read = [f"{count(len(table), 'row')}, {count(len(table.columns), 'numeric column')}", *table.notes]
        say(f"{table.name}: {'; '.join(read)}", indent="  ")
    say()
    say(terminal.estimate_sentence(fields, "≥" if result.method == "nn-bound" else "="), bold=True)
    if divergence.maximum < float("inf"):
        say(f"0 means alike, and {divergence.maximum * unit.per_nat:.3g} means no overlap at all.")
    verdict = "more than" if fields["interval"][0] > 0 else "within what"
    say(f"The difference is {verdict} sampling noise explains. Method: {result.method}.")
    terminal.say_warnings(result.warnings)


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
