"""The report on a file of log-probabilities: each draw's own, or each position's top tokens."""

from collections.abc import Sequence
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from fdiv._core.arrays import Integers
from fdiv._core.notices import InputError
from fdiv._core.results import Estimate
from fdiv._core.spelling import option
from fdiv._core.text import count, estimate_sentence
from fdiv.densities.draws.blocks import Sequences
from fdiv.densities.draws.log_probs import from_log_probs, from_sequences
from fdiv.densities.responses.drawn import has_only_draws
from fdiv.densities.responses.sequences import sequences_of
from fdiv.densities.responses.servers import Positions
from fdiv.densities.tokens.top_tokens import from_top_log_probs
from fdiv.io.inputs.tokens import Tokens, TopTokens, read_tokens
from fdiv.io.reading import PathLike, Reading, options_of
from fdiv.report.pages.parts import Paragraph
from fdiv.report.result import Report
from fdiv.report.units import Unit, unit_of
from fdiv.theory import catalogue
from fdiv.theory.divergence import Divergence


def estimate_log_probs(
    path: PathLike,
    p: str,
    q: str,
    divergence: str | Divergence = "kl",
    *,
    bits: bool = False,
    sequence: str | None = None,
    mask: str | None = None,
    sampled_from: str = "p",
    per: str = "token",
    estimator: str = "auto",
    normalize: bool = False,
    reading: Reading | None = None,
) -> Report:
    """Report on D(P‖Q) from a file of log-probabilities. Its `result` is the `Estimate`, in nats.

    Args:
        path: A table with a row for each draw, or for each sequence with lists of numbers. In JSON Lines each number
            may be a model's top tokens instead, and the result is then that of `fdiv.from_top_log_probs`.
            A server's responses that have no top tokens are read as draws.
        p, q: The columns of log-probabilities under each model.
        divergence, per, estimator, normalize: As for `fdiv.from_log_probs`.
        bits: Whether to report bits instead of nats.
        sequence: The column that groups tokens into sequences. Without it, rows are independent.
        mask: The column that is 1 for the rows to use.
        sampled_from: "p", "q", or the column of log-probabilities under a third model that the draws came from.
        reading: How to read the file.

    Examples:
        >>> import pathlib, fdiv
        >>> _ = pathlib.Path("tokens.csv").write_text("base,tuned\\n-1,-1.1\\n-2,-1.9\\n-0.5,-0.6\\n")
        >>> fdiv.report.estimate_log_probs("tokens.csv", "base", "tuned").inputs
        ['tokens.csv: 3 independent draws']
    """
    divergence = catalogue.get(divergence)
    unit = unit_of(divergence, bits)
    proposal = sampled_from.lower() if sampled_from.lower() in ("p", "q") else "r"
    columns = [p, q, {"p": p, "q": q, "r": sampled_from}[proposal]]
    tokens = read_tokens(Path(path), columns, mask, sequence, options_of(reading, sequence))

    if isinstance(tokens, TopTokens):
        name = Path(path).name
        of_p, of_q = (_sequences(tokens, cells, name, key) for cells, key in zip(tokens.cells, (p, q), strict=False))
        if not (has_only_draws(of_p) or has_only_draws(of_q)):
            if mask or normalize or (proposal, per) != ("p", "token") or estimator not in ("auto", "extended"):
                given = ", ".join(map(option, ("mask", "sampled_from", "per", "normalize")))
                raise InputError(f"{given} and {option('estimator')} do not apply to top tokens.")
            return _report_on_top_tokens(name, from_top_log_probs(of_p, of_q, divergence), unit)
        if mask or proposal == "r":
            raise InputError(f"{option('mask')}, and a column for {option('sampled_from')}, do not apply to responses.")
        estimate = from_log_probs(
            of_p, of_q, divergence, sampled_from=proposal, per=per, estimator=estimator, normalize=normalize
        )
        return _report_on_draws(name, estimate, unit, proposal.upper(), has_sequences=True)

    if per == "sequence" and tokens.sequences is None:
        raise InputError(f"{option('per', 'sequence')} needs {option('sequence', ...)}.")
    estimate = from_sequences(_pieces(tokens, columns, mask), divergence, proposal, per, estimator, normalize, -1)
    source = sampled_from if proposal == "r" else proposal.upper()
    return _report_on_draws(tokens.table.name, estimate, unit, source, tokens.sequences is not None, tokens.table.notes)


def _report_on_draws(
    name: str, estimate: Estimate, unit: Unit, source: str, has_sequences: bool, notes: Sequence[str] = ()
) -> Report:
    details = estimate.details
    size, per = count(details["draws"], "independent draw"), "draw"
    if has_sequences:
        size, per = f"{count(details['draws'], 'token')} in {count(details['sequences'], 'sequence')}", details["per"]
    method = f"Per {per}, with draws from {source}. Estimator: {details['estimator']}."
    return _report(estimate, unit, "=", f"{name}: {size}", method, notes)


def _report_on_top_tokens(name: str, bound: Estimate, unit: Unit) -> Report:
    size = f"{count(bound.details['positions'], 'position')} in {count(bound.details['sequences'], 'sequence')}"
    method = f"Per position. The listed tokens leave out {bound.details['unseen_mass']:.2%} of the probability."
    return _report(bound, unit, "≥", f"{name}: top tokens at {size}", method)


def _report(estimate: Estimate, unit: Unit, relation: str, read: str, method: str, notes: Sequence[str] = ()) -> Report:
    fields = unit.convert(estimate.to_dict()) | {"notes": list(notes)}
    finding = estimate_sentence(fields, relation)
    return Report(finding, ["; ".join([read, *notes])], [Paragraph([finding], [method])], fields, estimate)


def _sequences(tokens: TopTokens, cells: list[Any], file: str, key: str) -> list[Positions]:
    """Of one model. Rows with one label are one sequence, and may each hold one position or several."""

    def read(rows: Sequence[int]) -> list[Positions]:
        places = [f"{file}, line {tokens.lines[row]:,}: {key}" for row in rows]
        return sequences_of([cells[row] for row in rows], f"{file}: {key}", places)

    if not tokens.sequences:
        return read(range(len(cells)))
    by_label: dict[str, list[int]] = {}
    for row, label in enumerate(tokens.sequences):
        by_label.setdefault(label, []).append(row)
    return [list(chain.from_iterable(read(rows))) for rows in by_label.values()]


def _pieces(tokens: Tokens, columns: Sequence[str], mask: str | None) -> list[Sequences]:
    """One piece for each length of sequence, so that nothing is padded."""
    table = tokens.table
    used = table.numbers(mask) if mask else None
    needed = None if used is None else used != 0
    log_p, log_q, log_r = (table.numbers(name, needed=needed) for name in columns)
    by_length: dict[int, list[Integers]] = {}
    for rows in tokens.sequences or ():
        by_length.setdefault(len(rows), []).append(rows)
    # Independent draws are sequences of one token.
    layouts = [np.array(rows) for rows in by_length.values()] or [np.arange(len(table))[:, None]]
    return [Sequences(log_p[at], log_q[at], log_r[at], None if used is None else used[at]) for at in layouts]
