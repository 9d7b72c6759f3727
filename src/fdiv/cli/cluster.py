"""fdiv cluster"""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from fdiv.cli import options, terminal
from fdiv.cli.clusters_view import cluster_fields, say_clusters
from fdiv.cli.terminal import count, say

if TYPE_CHECKING:
    from fdiv._columns import Sample


@click.command()
@click.argument("source", type=click.Path(exists=True, path_type=Path))
@click.option("--set", "key", metavar="COLUMN", help="The column that says which set a row is in.")
@click.option("-k", "--clusters", type=click.IntRange(min=1), metavar="N", help="How many.  [default: chosen]")
@click.option("--label", metavar="COLUMN", help="True labels, used only to score the result.")
@options.output("-o", "--output", help="Write each set's cluster to this CSV file.")
@options.divergence("jeffreys")
@options.method("nn-risk", "nn-bound", "knn")
@options.selection
@options.reading
@options.common
def cluster(
    source: Path,
    key: str | None,
    clusters: int | None,
    label: str | None,
    output: Path | None,
    divergence_name: str,
    order: float | None,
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
    """Group sets of rows that are alike.

    SOURCE is a CSV or NPY table with --set, a folder with one set a file, or an NPY array
    of sets × rows × columns.
    """
    divergence = options.chosen_divergence(divergence_name, order)
    if output and output.exists() and output.samefile(source):
        raise click.UsageError("-o names the input file, which would be overwritten. Choose another.")
    if output and output.parent.samefile(source):
        raise click.UsageError("-o is inside the input folder, where it would be read as a set. Choose another place.")

    from fdiv.io.files import read_sets
    from fdiv.io.output import write_csv
    from fdiv.sets.clustering import SetClustering

    with terminal.working():
        sets = read_sets(source, key, label, columns, ignore, options.read_options(reading, key, label))
        model = SetClustering(
            clusters,
            divergence=divergence,
            method=method,
            scale=scale,
            nan_policy=nan_policy,
            random_state=seed,
            n_jobs=jobs,
        ).fit(sets.samples)
    fields = cluster_fields(model, sets.names, sets.labels)
    fields["warnings"] += _label_like_warnings(sets.samples)
    if output:
        write_csv(output, [("set", "cluster"), *fields["labels"].items()])
    if as_json:
        terminal.print_json(fields | {"notes": sets.notes})
        return

    sizes = [len(sample.values) for sample in sets.samples]
    rows = count(sizes[0], "row") if min(sizes) == max(sizes) else f"{min(sizes):,} to {max(sizes):,} rows"
    read = f"{count(len(sizes), 'set')} of {rows}, {count(sets.samples[0].values.shape[1], 'column')}"
    say(f"{source}: {'; '.join([read, *sets.notes])}", indent="  ")
    chosen = "" if clusters else ", a number chosen from the data"
    say(f"{count(model.n_clusters_, 'cluster')}{chosen}; {divergence.name} divergence by {method}.")
    say()
    say_clusters(fields, sets.labels, label)
    if output:
        say(f"Wrote {output}.")
    terminal.say_warnings(fields["warnings"])


def _label_like_warnings(samples: list["Sample"]) -> list[str]:
    """A forgotten label or identifier column would decide the clusters by itself."""
    from fdiv._inputs import listing

    def constants(sample: "Sample") -> dict[object, object]:
        names, first = sample.columns or range(sample.values.shape[1]), sample.values[0]
        steady = (sample.values == first).all(axis=0).nonzero()[0]
        return {names[i]: sample.categories[i][int(first[i])] if i in sample.categories else first[i] for i in steady}

    found = [constants(sample) for sample in samples]
    suspects = [name for name in found[0] if all(name in f for f in found) and len({f[name] for f in found}) > 1]
    if not suspects:
        return []
    return [
        f"Column {listing(suspects)} never varies within a set, so it alone keeps sets apart. If it is a label "
        "or an identifier, pass it to --label or --ignore."
    ]
