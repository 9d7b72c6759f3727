"""Compares every pair of some samples, and reports on the pair that differs most."""

from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from itertools import combinations
from typing import Any

from fdiv._core.arrays import Seed
from fdiv._core.notices import InputError, Notice
from fdiv._core.results import LEVEL
from fdiv._core.spelling import option
from fdiv.io.opening import open_table
from fdiv.report.comparison.findings import headline, page_of, summary_of
from fdiv.report.comparison.gates.kinds import Gate
from fdiv.report.comparison.gates.panel import Panel
from fdiv.report.result import Report
from fdiv.report.units import unit_of
from fdiv.samples.answers.base import Input
from fdiv.samples.comparison import Comparison
from fdiv.samples.copies import copies_among
from fdiv.samples.opening import open_compared
from fdiv.tables.design.reading import Declared, given_names, key_names
from fdiv.tables.sources.source import Source
from fdiv.tables.values.table import Table
from fdiv.theory import catalogue
from fdiv.theory.divergence import Divergence

_KEYS_OF_A_PAIR = ("compared", "value", "interval", "pvalue", "warnings")


def compare_samples(
    samples: Sequence[Any],
    divergence: str | Divergence = "js",
    *,
    names: Sequence[str] | None = None,
    bits: bool = False,
    fail_above: float | None = None,
    fail_on: Sequence[Gate | str] = (),
    holdout: Any = None,
    groups: str | bool | None = None,
    time: str | bool | None = None,
    given: str | Sequence[str] | None = None,
    key: str | Sequence[str] | bool | None = None,
    weights: str | None = None,
    keep: Sequence[str] = (),
    target: str | None = None,
    show: str | None = None,
    method: Any = "auto",
    scale: str | None = "auto",
    nan_policy: str = "keep",
    rng: Seed = None,
    n_jobs: int | None = -1,
    device: Any = None,
) -> Report:
    """Compare each pair of two or more samples. Its `result` is the `Comparison` of the pair that differs most.

    That pair is one of those that differ beyond chance, if any do. P-values are multiplied by the number of pairs.

    Args:
        samples: Tables, as for `fdiv.compare` or from `fdiv.io.read_samples`. They are not copied.
        divergence: A name from `fdiv.divergences.names()`, or a `Divergence`.
        names: What to call each sample.
        bits: Whether to report bits instead of nats.
        fail_above: The report has `failed` if any pair's value is above this, or is only a lower bound. An
            `InputError` says if that depends on how the rows are read.
        fail_on: Further gates, each a `Gate` or just its kind, such as "schema". `fields["gates"]` has their verdicts.
            If the rows have a key, any gate brings "lost", "repeated" and "changed" with it.
        holdout: Real rows that were not trained on, to tell whether the second sample copies the first.
        groups, time, given, key, weights, keep, target, show: As for `fdiv.compare`, but columns are given by name.
        method, scale, nan_policy, rng, n_jobs, device: As for `fdiv.compare`.

    Examples:
        >>> import numpy as np, fdiv
        >>> a, b, c = np.random.default_rng(0).normal(size=(3, 100))
        >>> fdiv.report.compare_samples([a, b + 1, c + 3], names=["a", "b", "c"]).finding
        'Of 3 groups, a and c are farthest apart. They differ by more than chance (p ≤ 0.003).'
    """
    divergence = catalogue.get(divergence)
    unit = unit_of(divergence, bits)
    gates = Panel(fail_above, fail_on, divergence, unit)
    tables, short_names = _named_tables(samples, names)
    gates.check_columns(column.name for table in tables for column in table.head.columns)
    if holdout is not None and len(tables) > 2:
        raise InputError(f"{option('holdout')} needs two samples: the first was trained on, the second generated.")
    if holdout is not None and not all(isinstance(table, Table | Source) for table in tables):
        raise InputError(f"{option('holdout')} needs the rows of both samples, and a profile has only counts.")
    declared = Declared(
        groups,
        time,
        weights,
        [keep] if isinstance(keep, str) else keep,
        show,
        given=given_names(given),
        key=key_names(key),
    )

    pairs = list(combinations(tables, 2))
    results = []
    inputs: dict[int, Input] = {}
    for pair in pairs:
        comparison = Comparison(pair, declared, target, method, scale, nan_policy, rng, n_jobs, device)
        result = unit.convert(headline(comparison, divergence))
        # Bonferroni's correction: the more pairs, the likelier that one differs by chance.
        result["pvalue"] = min(1.0, result["pvalue"] * len(pairs))
        gates.examine(comparison, result, len(pairs), short_names)
        results.append(result)
        inputs |= {id(table): each for table, each in zip(pair, comparison._answers.inputs, strict=True)}
        # Only one comparison's fits are kept in memory.
        if result is max(results, key=_prominence):
            leading, leading_pvalue = comparison, result["pvalue"]
    results.sort(key=lambda result: (-result["value"], result["pvalue"]))

    fields = unit.convert(leading.to_dict(divergence))
    fields["pvalue"] = leading_pvalue
    fields["warnings"] = _all_warnings(fields["warnings"], results, short_names)
    fields["pairs"] = [{key: result[key] for key in _KEYS_OF_A_PAIR} for result in results]
    fields["inputs"] = [inputs[id(table)]._asdict() for table in tables]
    if holdout is not None:
        roles = [name for name in (groups, time, weights) if isinstance(name, str)]
        fields = _with_copying(fields, [*tables, open_table(holdout, "holdout")], roles, rng, n_jobs)
    fields |= gates.verdicts(fields)

    summary = summary_of(leading, divergence, short_names, fields)
    return Report(
        summary.finding(),
        [*summary.inputs(), summary.design()],
        summary.sections(),
        fields,
        result=leading,
        verdict=fields.get("verdict"),
        failed=fields.get("failed", False),
        _page=partial(page_of, leading, summary),
    )


def _named_tables(samples: Sequence[Any], names: Sequence[str] | None) -> tuple[list[Any], dict[str, str]]:
    """The tables, and the short name for each one's own."""
    if len(samples) < 2:
        raise InputError(f"samples needs at least two; got {len(samples)}.")
    if names is None:
        numbered = [f"sample {number}" for number in range(1, len(samples) + 1)]
        return list(map(open_compared, samples, ["x", "y"] if len(samples) == 2 else numbered)), {}
    if isinstance(names, str) or len(names) != len(samples):
        raise InputError(f"names needs one entry for each of the {len(samples)} samples; got {names!r}.")
    tables = list(map(open_compared, samples, map(str, names)))
    return tables, {table.name: str(name) for table, name in zip(tables, names, strict=True)}


def _prominence(pair: dict[str, Any]) -> tuple[bool, float, float]:
    """A small group may seem farthest by chance, and must not hide a sure difference between two others."""
    return pair["pvalue"] <= LEVEL, pair["value"], -pair["pvalue"]


def _all_warnings(own: Sequence[Notice], pairs: Iterable[dict[str, Any]], names: Mapping[str, str]) -> list[Notice]:
    """The leading pair's own, and then each other one once, with the first pair that it is about."""
    warnings = {notice: notice for notice in own}
    for pair in pairs:
        between = " and ".join(names.get(name, name) for name in pair["compared"])
        for notice in pair["warnings"]:
            warnings.setdefault(notice, Notice(notice.code, f"For {between}: {notice}"))
    return list(warnings.values())


def _with_copying(
    fields: dict[str, Any], tables: Sequence[Any], roles: Sequence[str], rng: Seed, n_jobs: int | None
) -> dict[str, Any]:
    found = copies_among([table.select(keys=roles) for table in tables], rng, n_jobs)
    copying = {
        "share": found.share,
        "pvalue": found.pvalue,
        "rows": (found.rows + 1).tolist(),
        "sources": (found.sources + 1).tolist(),
    }
    # Its other notices are about columns, and the comparison has given them.
    shared = [notice for notice in found.warnings if notice.code in ("shared-rows", "subsample")]
    return fields | {"copying": copying, "warnings": fields["warnings"] + shared}
