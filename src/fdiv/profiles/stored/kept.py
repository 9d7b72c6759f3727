"""The rows that a profile keeps if it is asked to, as an Arrow table."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from fdiv.profiles.layout.layout import Layout
from fdiv.tables.meaning.agreement import typed_together
from fdiv.tables.meaning.column.identifiers import IDENTIFIER
from fdiv.tables.values.frames import as_table
from fdiv.tables.values.table import Column, Table

_MICROSECONDS = 10**6


def kept_rows(sample: Table, layout: Layout, count: int, rng: np.random.Generator) -> Any:
    """At most so many, without the columns that only name them. No model would use those."""
    rows = np.sort(rng.permutation(len(sample))[:count])
    unused = {str(name) for name, reason in layout.design.set_aside.items() if reason == IDENTIFIER}
    table = sample.rows(sample.name, rows)
    return pa.table({column.name: _cells(column, table) for column in table.columns if column.name not in unused})


def joined_rows(kept: Sequence[Any], sizes: Sequence[int]) -> Any:
    """A sample of two tables of these sizes together, as large as the larger of theirs; None unless both have one."""
    if any(each is None for each in kept):
        return None
    share = min(max(map(len, kept)) / sum(sizes), *(len(each) / size for each, size in zip(kept, sizes, strict=True)))
    rng = np.random.default_rng(sum(sizes))
    parts = [
        each.take(np.sort(rng.permutation(len(each))[: round(share * size)]))
        for each, size in zip(kept, sizes, strict=True)
    ]
    return pa.concat_tables(parts, promote_options="permissive")


def table_of(kept: Any, name: str, named: bool) -> Table:
    return replace(as_table(kept, name), named=named)


def _cells(column: Column, table: Table) -> Any:
    if column.is_empty:
        return pa.nulls(len(table))
    field, (values,) = typed_together([column], [table])
    is_missing = np.isnan(values)
    whole = np.nan_to_num(values * _MICROSECONDS if field.kind == "date" else values).round().clip(-(2**62), 2**62)
    whole = whole.astype(np.int64)
    if field.kind == "text":
        # Taken apart and put together again, so that it lists only the words of these rows.
        return pa.array(field.words, pa.large_string()).take(pa.array(whole, mask=is_missing)).dictionary_encode()
    if field.kind == "date":
        return pa.array(whole, pa.duration("us") if field.is_duration else pa.timestamp("us"), mask=is_missing)
    return pa.array(whole + field.origin if field.origin else values, mask=is_missing)
