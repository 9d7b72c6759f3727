"""fdiv logprobs"""

from pathlib import Path
from typing import Any

import click

from fdiv.cli import options, terminal


@click.command()
@click.argument("file", type=options.FILE)
@click.option("--p", "p_column", required=True, metavar="COLUMN", help="Each draw's natural log-probability under P.")
@click.option("--q", "q_column", required=True, metavar="COLUMN", help="The same under Q.")
@click.option("--sequence", metavar="COLUMN", help="Groups tokens into sequences. Without it, rows are independent.")
@click.option("--mask", metavar="COLUMN", help="1 for the rows to use, 0 for padding.")
@click.option(
    "--sampled-from",
    default="p",
    show_default=True,
    metavar="p|q|COLUMN",
    help="Where the draws came from, or their log-probabilities under a third model.",
)
@click.option(
    "--per",
    type=click.Choice(["token", "sequence"], case_sensitive=False),
    default="token",
    show_default=True,
    help="The mean over tokens, or of each sequence's sum.",
)
@click.option(
    "--estimator",
    type=click.Choice(["auto", "extended", "naive", "k1", "k2", "k3"], case_sensitive=False),
    default="auto",
    show_default=True,
    help="For KL, extended is k3 and naive is k1. auto is extended, unless the draws call for other terms.",
)
@click.option("--normalize", is_flag=True, help="The density that was not sampled lacks its constant.")
@options.divergence("kl")
@options.bits
@options.reading
@options.common
def logprobs(file: Path, p_column: str, q_column: str, as_json: bool, **given: Any) -> None:
    """Estimate D(P‖Q) from log-probabilities.

    FILE has one row for each draw, such as each token that a language model generated;
    or one row for each sequence, with a list of numbers in each of the columns.

    In JSON Lines, each number may instead be a model's top tokens, as {token: log-probability}
    or as its server returned them. The result is then a lower bound, and rows
    of one position each are one sequence unless --sequence groups them.
    """
    divergence = options.chosen_divergence(given)

    from fdiv.report import estimate_log_probs

    keys = ("bits", "sequence", "mask", "sampled_from", "per", "estimator", "normalize")
    arguments = {key: given[key] for key in keys}
    with terminal.working():
        reading = options.chosen_reading(given)
        report = estimate_log_probs(file, p_column, q_column, divergence, reading=reading, **arguments)
    terminal.show(report, as_json)
