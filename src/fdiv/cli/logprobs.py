"""fdiv logprobs"""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from fdiv._core.text import count, estimate_sentence
from fdiv.cli import options, terminal
from fdiv.cli.terminal import say

if TYPE_CHECKING:
    from fdiv._core.results import Estimate
    from fdiv.densities.draws.blocks import Sequences
    from fdiv.io.inputs.tokens import Tokens, TopTokens
    from fdiv.theory.divergence import Divergence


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
    "--per", type=click.Choice(["token", "sequence"], case_sensitive=False), default="token", show_default=True
)
@click.option(
    "--estimator",
    type=click.Choice(["extended", "naive", "k1", "k2", "k3"], case_sensitive=False),
    default="extended",
    show_default=True,
    help="For KL, extended is k3 and naive is k1.",
)
@options.divergence("kl")
@options.bits
@options.reading
@options.common
def logprobs(
    file: Path,
    p_column: str,
    q_column: str,
    sequence: str | None,
    mask: str | None,
    sampled_from: str,
    per: str,
    estimator: str,
    divergence_name: str,
    order: float | None,
    bits: bool,
    seed: int,
    as_json: bool,
    **reading: Any,
) -> None:
    """Estimate D(P‖Q) from log-probabilities.

    FILE has one row for each draw, such as each token that a language model generated;
    or one row for each sequence, with a list of numbers in each of the columns.

    In JSON Lines, each number may instead be a model's top tokens, as {token: log-probability}
    or as its server returned them. The result is then a lower bound, and rows
    of one position each are one sequence unless --sequence groups them.
    """
    divergence = options.chosen_divergence(divergence_name, order)
    unit = options.chosen_unit(divergence, bits)
    proposal = sampled_from.lower() if sampled_from.lower() in ("p", "q") else "r"
    columns = [p_column, q_column, {"p": p_column, "q": q_column, "r": sampled_from}[proposal]]

    from fdiv.densities.draws.log_probs import from_sequences
    from fdiv.io.inputs.tokens import TopTokens, read_tokens

    with terminal.working():
        (how,) = options.read_options(reading, sequence)
        tokens = read_tokens(file, [*columns, *filter(None, [mask])], sequence, how)
        if isinstance(tokens, TopTokens):
            if mask or (proposal, per, estimator) != ("p", "token", "extended"):
                raise click.UsageError("--mask, --sampled-from, --per and --estimator do not apply to top tokens.")
            result, name, notes, relation = _lower_bound(tokens, divergence), file.name, [], "≥"
            size = count(result.details["positions"], "position"), count(result.details["sequences"], "sequence")
            read = "top tokens at {} in {}".format(*size)
            method = (
                f"Per position. The listed tokens leave out {result.details['unseen_mass']:.2%} of the probability."
            )
        else:
            name, notes, relation, grouped = (
                tokens.table.name,
                list(tokens.table.notes),
                "=",
                tokens.sequences is not None,
            )
            if per == "sequence" and not grouped:
                raise click.UsageError("--per sequence needs --sequence COLUMN.")
            result = from_sequences(_pieces(tokens, columns, mask), divergence, proposal, per, estimator, -1)
            draws, source = result.details["draws"], sampled_from if proposal == "r" else proposal.upper()
            read = f"{count(draws, 'token')} in {count(result.details['sequences'], 'sequence')}"
            read = read if grouped else count(draws, "independent draw")
            method = f"Per {per if grouped else 'draw'}, with draws from {source}. Estimator: {estimator}."
    fields = terminal.in_unit(result.to_dict(), unit)
    if as_json:
        terminal.print_json(fields | {"notes": notes})
        return
    say(f"{name}: {'; '.join([read, *notes])}", indent="  ")
    say()
    say(estimate_sentence(fields, relation), bold=True)
    say(method)
    terminal.say_warnings(result.warnings)


def _lower_bound(tokens: "TopTokens", divergence: "Divergence") -> "Estimate":
    from fdiv.densities.tokens.top_listings import sequences_of
    from fdiv.densities.tokens.top_tokens import from_top_log_probs

    sides: list[Any] = tokens.cells[:2]
    if tokens.sequences:
        rows: dict[str, list[int]] = {}
        for row, owner in enumerate(tokens.sequences):
            rows.setdefault(owner, []).append(row)
        sides = [
            [
                [each for part in sequences_of([cells[row] for row in group], name) for each in part]
                for group in rows.values()
            ]
            for name, cells in zip("pq", sides, strict=True)
        ]
    return from_top_log_probs(sides[0], sides[1], divergence)


def _pieces(tokens: "Tokens", columns: list[str], mask: str | None) -> list["Sequences"]:
    """One piece for each length of sequence, so that nothing is padded."""
    import numpy as np

    from fdiv.densities.draws.blocks import Sequences

    table = tokens.table
    used = table.numbers(mask) if mask else None
    log_p, log_q, log_r = (table.numbers(name, needed=None if used is None else used != 0) for name in columns)
    by_length: dict[int, list[np.ndarray]] = {}
    for rows in tokens.sequences or ():
        by_length.setdefault(len(rows), []).append(rows)
    layouts = [np.array(rows) for rows in by_length.values()] or [np.arange(len(table))[:, None]]
    return [Sequences(log_p[at], log_q[at], log_r[at], None if used is None else used[at]) for at in layouts]
