"""fdiv matrix"""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from fdiv._core.text import printable
from fdiv.cli import options, set_source, terminal
from fdiv.cli.terminal import say

if TYPE_CHECKING:
    from fdiv._core.arrays import Floats


@click.command()
@set_source.source
@options.output(
    "-o", "--output", suffixes=(".csv", ".tsv", ".npy"), help="A CSV or NPY file.  [default: CSV on standard output]"
)
@options.bits
@set_source.settings()
@options.common
def matrix(source: Path, output: Path | None, bits: bool, seed: int, as_json: bool, **given: Any) -> None:
    """Write the divergence between every pair of sets.

    SOURCE is as for cluster. Row i, column j is D(set i ‖ set j). Sets keep the order in which they first appear.
    """
    arguments = set_source.comparison(given)
    unit = options.chosen_unit(arguments["divergence"], bits)
    if given["method"] in set_source.DISTANCES:
        if bits:
            raise click.UsageError(f"--bits is for logarithmic divergences, and {given['method']} has no unit.")
        unit = options.Unit(None, 1.0)
    options.check_outputs({"-o": output}, [source])

    from fdiv._runtime.output import write_array, write_csv, write_rows
    from fdiv.sets.matrix import ScaledSets, Settings

    with terminal.working(), set_source.on_cluster(given["scheduler"]):
        sets = set_source.read(source, given)
        if sets.matrix is not None:
            raise click.UsageError(f"{source} is already a matrix. To cluster it, use fdiv cluster.")
        values, warnings = ScaledSets.of(sets.samples, None, Settings(seed=seed, **arguments)).checked_matrix()
    values *= unit.per_nat
    warnings += sets.warnings
    if output and output.suffix.lower() == ".npy":
        write_array(output, values)
    elif output:
        write_csv(output, _rows(sets.names, values))
    if as_json:
        found = {"names": sets.names, **({} if output else {"matrix": values.tolist()})}
        terminal.print_json(found | {"unit": unit.name, "warnings": warnings, "notes": sets.notes})
        return

    if not output:
        with click.open_file("-", "w", encoding="utf-8") as stdout:
            write_rows(stdout, _rows([printable(name) for name in sets.names], values), ",", "\n")
            stdout.flush()
    say(set_source.summary(source, sets), indent="  ", err=not output)
    if output:
        in_unit = f", in {unit.name}" if unit.name else ""
        measure = set_source.measure(arguments, "nn-risk")
        say(f"Wrote {output}: {len(values):,} × {len(values):,}, the {measure}{in_unit}.")
    terminal.say_warnings(warnings, err=not output)


def _rows(names: list[str], values: "Floats") -> Iterator[list[Any]]:
    # The corner must not repeat the name of a set.
    yield ["" if "set" in names else "set", *names]
    for name, row in zip(names, values, strict=True):
        yield [name, *row.tolist()]
