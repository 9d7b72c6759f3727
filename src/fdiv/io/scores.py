"""Writes each row's score."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import csv, parquet

from fdiv._core.arrays import Floats
from fdiv._core.text import printable
from fdiv._runtime.output import as_text, replacing
from fdiv.tables.values.table import Table


def write_scores(path: Path, tables: Sequence[Table], scores: Sequence[Floats]) -> None:
    """A line for each row of both tables, in their order. One that was dropped has no score."""
    sides = np.repeat(np.arange(2, dtype=np.int8), [len(table) for table in tables])
    columns = {
        "sample": pa.DictionaryArray.from_arrays(sides, [as_text(printable(table.name)) for table in tables]),
        "row": np.concatenate([1 + table.file_rows(np.arange(len(table))) for table in tables]),
        "log_ratio": pa.array(np.concatenate(scores, dtype=np.float32), from_pandas=True),
    }
    suffix = path.suffix.lower()
    with replacing(path) as draft:
        if suffix == ".parquet":
            parquet.write_table(pa.table(columns), draft)
        else:
            csv.write_csv(pa.table(columns), draft, csv.WriteOptions(delimiter="\t" if suffix == ".tsv" else ","))
