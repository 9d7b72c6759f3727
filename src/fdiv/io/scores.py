"""Writes each row's score, a batch at a time."""

from collections.abc import Iterable, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import csv, parquet

from fdiv._core.arrays import Floats, Integers
from fdiv._core.text import printable
from fdiv._runtime.output import as_text, replacing

_SCHEMA = pa.schema({"sample": pa.dictionary(pa.int8(), pa.string()), "row": pa.int64(), "log_ratio": pa.float32()})


def write_scores(path: Path, names: Sequence[str], batches: Iterable[tuple[int, Integers, Floats]]) -> None:
    """A batch has the number of its table, its rows counted from 0, and their scores. A dropped row has none."""
    samples = pa.array([as_text(printable(name)) for name in names])
    suffix = path.suffix.lower()
    options = csv.WriteOptions(delimiter="\t" if suffix == ".tsv" else ",")
    writing = parquet.ParquetWriter if suffix == ".parquet" else partial(csv.CSVWriter, write_options=options)
    with replacing(path) as draft, draft.open("wb") as file, writing(file, _SCHEMA) as writer:
        for side, rows, scores in batches:
            columns = [
                pa.DictionaryArray.from_arrays(np.full(len(rows), side, np.int8), samples),
                pa.array(1 + rows, pa.int64()),
                pa.array(scores.astype(np.float32), from_pandas=True),
            ]
            writer.write_table(pa.table(columns, schema=_SCHEMA))
