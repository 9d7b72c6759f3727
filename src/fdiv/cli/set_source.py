"""The source of many sets, and the options for comparing them."""

from pathlib import Path
from typing import Any

import click

from fdiv.cli import options

_METHODS = (
    "nn-risk",
    "codebook",
    "nn-bound",
    "knn",
    "mmd",
    "state-space",
    "nn-separation",
    "nn-separation-stratified",
)

source = options.together(
    click.argument("source", type=options.FILE),
    click.option("--set", "set_column", metavar="COLUMN", help="The column that says which set a row is in."),
)


def settings(*first_methods: str) -> options.Decorator:
    return options.together(
        options.divergence("jeffreys"),
        options.method(*first_methods, *_METHODS),
        options.scheduler,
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


def read(path: Path, given: dict[str, Any]) -> Any:
    """The sets that the options of `source` and `settings` describe, with any labels."""
    from fdiv.io import read_sets

    keywords = ("set_column", "label", "label_pattern", "given", "features", "rate", "skip_bad")
    arguments = {key: given[key] for key in keywords if key in given}
    return read_sets(path, options.chosen_reading(given), n_jobs=given["jobs"], **arguments)
