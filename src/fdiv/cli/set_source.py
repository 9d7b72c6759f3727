"""The source of many sets, and the options for comparing them."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from fdiv._core.notices import InputError, Notice
from fdiv._core.spelling import can_pass
from fdiv._core.text import count
from fdiv._runtime.extras import require
from fdiv.cli import options

if TYPE_CHECKING:
    from fdiv.io.inputs.named_sets import NamedSets
    from fdiv.tables.values.table import Table

DISTANCES = ("mmd", "state-space", "nn-separation", "nn-separation-stratified")
_CONNECT_SECONDS = 5

source = options.together(
    click.argument("source", type=click.Path(exists=True, allow_dash=True, path_type=Path)),
    click.option("--set", "key", metavar="COLUMN", help="The column that says which set a row is in."),
)


def settings(*first_methods: str) -> options.Decorator:
    return options.together(
        options.divergence("jeffreys"),
        options.method(*first_methods, "nn-risk", "codebook", "nn-bound", "knn", *DISTANCES),
        click.option("--scheduler", metavar="ADDRESS", help="Compare the sets on the Dask cluster at this address."),
        options.selection,
        options.reading,
        click.option(
            "--features",
            type=click.Choice(["auto", "mfcc", "autoregressive"], case_sensitive=False),
            default="auto",
            show_default=True,
            help="What recordings become. auto is autoregressive if all last 30 s or more.",
        ),
        click.option(
            "--rate", type=int, metavar="HZ", help="Resample recordings to this.  [default: 16000, or the lowest]"
        ),
        click.option(
            "--skip-bad", is_flag=True, help="Leave out silent, short or unreadable recordings, with a warning."
        ),
    )


def read(path: Path, given: dict[str, Any], label: str | None = None) -> "NamedSets":
    """The sets that the options of `source` and `settings` describe."""
    from fdiv._runtime.threads import thread_count
    from fdiv.io.inputs.named_sets import SetOptions, read_sets

    selection = options.chosen_columns(given)
    wanted = SetOptions(selection, given["key"], label, given["features"], given["rate"], given["skip_bad"])
    (how,) = options.read_options(given, wanted.key, label, *selection.categories)
    sets = read_sets(path, wanted, how, thread_count(given["jobs"]))
    return sets._replace(warnings=sets.warnings + _label_like_warnings(sets.samples))


def comparison(given: dict[str, Any]) -> dict[str, Any]:
    """The library's arguments for those options."""
    divergence = options.chosen_divergence(given["divergence_name"], given["order"])
    return {key: given[key] for key in ("method", "scale", "nan_policy", "device")} | {
        "divergence": divergence,
        "n_jobs": given["jobs"],
    }


@contextmanager
def on_cluster(address: str | None) -> Iterator[None]:
    if address is None:
        yield
        return
    from joblib import parallel_config

    distributed = require("distributed", "dask", "--scheduler")
    try:
        client = distributed.Client(address, timeout=_CONNECT_SECONDS)
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at {address} ({error}). Check --scheduler.") from None
    with client, parallel_config(backend="dask"):
        yield


def measure(arguments: dict[str, Any], method: str) -> str:
    """Such as "jeffreys divergence by nn-risk"."""
    method = method if arguments["method"] == "auto" else arguments["method"]
    return f"{method} distance" if method in DISTANCES else f"{arguments['divergence'].name} divergence by {method}"


def summary(path: Path, sets: "NamedSets") -> str:
    from fdiv.io.contents import name_of

    if sets.matrix is not None:
        return f"{name_of(path)}: " + "; ".join([f"a matrix of {count(len(sets.names), 'set')}", *sets.notes])
    sizes = [len(sample) for sample in sets.samples]
    rows = count(sizes[0], "row") if min(sizes) == max(sizes) else f"{min(sizes):,} to {max(sizes):,} rows"
    return f"{name_of(path)}: " + "; ".join([f"{count(len(sizes), 'set')} of {rows}", sets.columns, *sets.notes])


def _label_like_warnings(samples: list["Table"]) -> list[Notice]:
    """A forgotten label or identifier column would decide the clusters by itself."""
    from fdiv._core.checks import listing

    def constants(table: "Table") -> dict[str, object]:
        steady = (c for c in table.columns if c.values[0] == c.values[-1] and (c.values == c.values[0]).all())
        return {c.name: c.words[int(c.values[0])] if c.words else c.values[0] for c in steady}

    found = [constants(sample) for sample in samples]
    suspects = [
        name
        for first in found[:1]
        for name in first
        if all(name in f for f in found) and len({f[name] for f in found}) > 1
    ]
    if not suspects:
        return []
    sentence = (
        f"Column {listing(suspects)} never varies within a set, so it alone keeps sets apart. If it is a label "
        f"or an identifier, pass it to {'--label or ' if can_pass('label') else ''}--ignore."
    )
    return [Notice("separating-column", sentence)]
