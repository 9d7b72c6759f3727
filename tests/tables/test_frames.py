"""Whatever names its columns is matched by name, and each way to store a value gives that value."""

import datetime as dt
import uuid
from collections import namedtuple

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pytest

import fdiv
from fdiv.tables.meaning.schema import Schema
from fdiv.tables.values.frames import as_table
from tests.io.typed import typed


class Labelled:
    """A frame of some library that fdiv does not know."""

    def __init__(self, frame):
        self.columns = list(frame)
        self._values = frame.to_numpy()

    def __array__(self, dtype=None, copy=None):
        return self._values


CONTAINERS = {
    "record batch": pa.RecordBatch.from_pandas,
    "stream": lambda frame: pa.table(frame).to_reader(max_chunksize=2),
    "struct array": lambda frame: pa.array(frame.to_dict("records")),
    "struct series": lambda frame: pl.from_pandas(frame).to_struct(),
    "stored index": lambda frame: pa.Table.from_pandas(frame, preserve_index=True),
    "lazy": lambda frame: pl.from_pandas(frame).lazy(),
    "Dask": lambda frame: pytest.importorskip("dask.dataframe").from_pandas(frame, 2),
    "DuckDB": lambda frame: pytest.importorskip("duckdb").from_arrow(pa.table(frame)),
    "structured array": lambda frame: frame.to_records(index=False),
    "dictionaries": lambda frame: frame.to_dict("records"),
    "array of dictionaries": lambda frame: np.array(frame.to_dict("records")),
    "named tuples": lambda frame: [namedtuple("Row", frame.columns)(*row) for row in frame.to_numpy()],
    "unknown frame": Labelled,
}


@pytest.mark.parametrize("container", CONTAINERS)
def test_columns_are_matched_by_name(container):
    frame = pd.DataFrame({"age": [30.5, 41, 52], "pay": [900.5, 800, 700]})
    tables = [as_table(CONTAINERS[container](each), "x") for each in (frame, frame[["pay", "age"]])]
    schema, samples = Schema.of(tables)
    assert [field.name for field in schema.fields] == ["age", "pay"]
    for sample in samples:
        np.testing.assert_array_equal(sample.matrix(), frame)


def test_a_stream_with_a_repeated_name_is_refused():
    with pytest.raises(fdiv.InputError, match="more than one column"):
        as_table(pa.record_batch([[1, 2], [3, 4]], names=["a", "a"]), "x")


KEY = uuid.UUID(int=2**127 + 255)
MEAN_MONTH = 365.2425 * 86_400 / 12
STORED = {
    "big-endian integers": (pd.Series(np.array([1, 300], ">i4")), [1, 300]),
    "big-endian floats": (pd.Series(np.array([1.5, 3], ">f4")), [1.5, 3]),
    "big-endian dates": (np.array([1, 2], ">M8[D]"), [86_400, 172_800]),
    "masked field": (np.ma.array([(1,), (2,)], mask=[(0,), (1,)], dtype=[("0", ">i2")]), [1, np.nan]),
    "UUID objects": (pd.Series([KEY, None]), [str(KEY), np.nan]),
    "128-bit integers": (pl.Series([-5, 2**100, None], dtype=pl.Int128), [-5, 2.0**100, np.nan]),
    "months": (np.array([1, 12, "NaT"], "m8[M]"), [MEAN_MONTH, 12 * MEAN_MONTH, np.nan]),
    "intervals": (pa.array([pa.MonthDayNano([1, 2, 5 * 10**8]), None]), [MEAN_MONTH + 172_800.5, np.nan]),
    "runs": (pc.run_end_encode(pa.array([7, 7, 8])), [7, 7, 8]),
    "ISO durations": (["PT25H30M", "PT5M", "-PT1.5S", "P1DT2H", "PT90M"], [91_800, 300, -1.5, 93_600, 5400]),
    "hours past a day": (["25:59", "1:00"], [93_540, 3600]),
    "no clock has it": (["25:99", "10:30", "11:45"], ["25:99", "10:30", "11:45"]),
}


@pytest.mark.parametrize("case", STORED)
def test_a_stored_value_is_that_value(case):
    cells, expected = STORED[case]
    table = as_table(cells, "x")
    np.testing.assert_equal(typed(table)["0"], expected)
    assert table.columns[0].values.dtype.isnative
    assert table.columns[0].is_duration == (case in ("months", "intervals", "ISO durations", "hours past a day"))


@pytest.mark.parametrize(
    ("usual", "wrong"), [("10:{:02}", "10:75"), ("2024-01-01 10:{:02}", "2024-01-01 25:00"), ("1:{:02} pm", "13:00 pm")]
)
def test_one_impossible_time_among_many_is_named(usual, wrong):
    with pytest.raises(fdiv.InputError, match=f"'{wrong}' at row index 60 cannot be read"):
        typed(as_table([*map(usual.format, range(60)), wrong], "x"))


@pytest.mark.parametrize(
    "frequency", ["Y", "Y-JUN", "Q", "Q-MAR", "M", "2M", "W", "W-MON", "W-WED", "W-SAT", "B", "D", "h", "min", "ms"]
)
@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_a_period_is_its_start(frequency):
    periods = pd.Series([pd.Period("1961-02-03 04:05", frequency), pd.Period("2024-11-29 13:14", frequency), None])
    (column,) = as_table(periods, "x").columns
    assert (column.kind, column.is_duration) == ("date", False)
    np.testing.assert_array_equal(column.values, (periods.dt.start_time - dt.datetime(1970, 1, 1)).dt.total_seconds())


@pytest.mark.parametrize("kind", [pa.list_(pa.float32()), pa.list_(pa.int8(), 2)])
def test_a_null_embedding_is_missing_in_all_its_columns(kind):
    table = as_table(pa.table({"v": pa.array([[1, 2], None, [3, 4]], kind)}), "x")
    np.testing.assert_equal(typed(table), {"v[0]": [1, np.nan, 3], "v[1]": [2, np.nan, 4]})
