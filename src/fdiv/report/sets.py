"""Many sets in words, and the report on the matrix of their distances."""

from collections.abc import Sequence
from typing import Any

from fdiv._core.checks import listing
from fdiv._core.notices import InputError, Notice
from fdiv._core.spelling import can_pass, function, option
from fdiv._core.text import columns_in_words, count, span
from fdiv.io.inputs.named_sets import NamedSets
from fdiv.io.opening import hold_tables
from fdiv.report.result import Report
from fdiv.report.units import no_unit, unit_of
from fdiv.sets.matrix import ScaledSets, Settings
from fdiv.tables.values.table import Table
from fdiv.theory import catalogue
from fdiv.theory.divergence import Divergence

# These methods are distances of their own, and estimate no divergence.
_DISTANCES = ("mmd", "state-space", "nn-separation", "nn-separation-stratified")


def measure_sets(
    sets: Any,
    divergence: str | Divergence = "jeffreys",
    *,
    bits: bool = False,
    method: str = "nn-risk",
    scale: str | None = "auto",
    nan_policy: str = "raise",
    seed: int = 0,
    n_jobs: int | None = -1,
    device: Any = None,
) -> Report:
    """Report on the divergence between every pair of sets. Its `result` is the matrix.

    `sets` is a sequence of samples, or comes from `fdiv.io.read_sets`. `bits` asks for bits instead of nats, and `seed`
    seeds the methods that draw at random. The other arguments are those of `fdiv.pairwise`.

    Examples:
        >>> import numpy as np, fdiv
        >>> fdiv.report.measure_sets(np.random.default_rng(0).normal(size=(3, 30, 2)), bits=True).finding
        '3 × 3, the jeffreys divergence by nn-risk, in bits'
    """
    divergence = catalogue.get(divergence)
    unit = no_unit(method, bits) if method in _DISTANCES else unit_of(divergence, bits)
    sets = as_named_sets(sets)
    if sets.matrix is not None:
        raise InputError(f"{sets.source} is already a matrix. To cluster it, use {function('SetClustering')}.")
    settings = Settings(divergence, method, scale, nan_policy, n_jobs, device, seed)
    matrix, warnings = ScaledSets.of(sets.samples, None, settings).checked_matrix()
    matrix *= unit.per_nat

    finding = f"{len(matrix):,} × {len(matrix):,}, the {measure_in_words(divergence, method)}"
    if unit.name:
        finding += f", in {unit.name}"
    fields = {"names": sets.names, "unit": unit.name, "warnings": warnings + _input_warnings(sets), "notes": sets.notes}
    return Report(finding, [sets_in_words(sets)], [], fields, matrix)


def as_named_sets(sets: Any) -> NamedSets:
    """Sets that were not read from a file are numbered from 1."""
    if isinstance(sets, NamedSets):
        return sets
    tables = hold_tables(sets, "sets")
    names = [str(number) for number in range(1, len(tables) + 1)]
    columns = tables[0].columns
    described = columns_in_words([column.name for column in columns], [column.kind for column in columns])
    return NamedSets(names, tables, None, described, [], [])


def measure_in_words(divergence: Divergence, method: str) -> str:
    """Such as "jeffreys divergence by nn-risk"."""
    return f"{method} distance" if method in _DISTANCES else f"{divergence.name} divergence by {method}"


def sets_in_words(sets: NamedSets) -> str:
    number = count(len(sets.names), "set")
    if sets.matrix is not None:
        return "; ".join([f"{sets.source}: a matrix of {number}", *sets.notes])
    sizes = [len(sample) for sample in sets.samples]
    rows = "1 row" if max(sizes) == 1 else f"{span(sizes)} rows"
    return "; ".join([f"{sets.source}: {number} of {rows}", sets.columns, *sets.notes])


def _input_warnings(sets: NamedSets) -> list[Notice]:
    """Those of the reading, and one for a forgotten label or identifier, which would decide everything by itself."""
    suspects = _label_like_columns(sets.samples)
    if not suspects:
        return sets.warnings
    keywords = " or ".join(option(keyword) for keyword in ("label", "ignore") if can_pass(keyword))
    remedy = f"pass it to {keywords}" if can_pass("ignore") else "drop it"
    sentence = (
        f"Column {listing(suspects)} never varies within a set, so it alone keeps sets apart. If it is a label "
        f"or an identifier, {remedy}."
    )
    return [*sets.warnings, Notice("separating-column", sentence)]


def _label_like_columns(tables: Sequence[Table]) -> list[str]:
    """Those that vary between sets, and within none."""
    if not tables or not _constants(tables[0]):
        return []
    constants = [_constants(table) for table in tables]
    everywhere = [name for name in constants[0] if all(name in each for each in constants)]
    return [name for name in everywhere if len({each[name] for each in constants}) > 1]


def _constants(table: Table) -> dict[str, object]:
    """The value of each column that has only one."""
    found: dict[str, object] = {}
    for column in table.columns:
        first = column.values[0]
        if (column.values == first).all():
            found[column.name] = column.words[int(first)] if column.words else first
    return found
