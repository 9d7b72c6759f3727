"""A source gives the cells that the same data give when they are held."""

import datetime
import decimal
import errno
import io
import tempfile
import uuid

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq
import pytest
from pyarrow import feather

import fdiv
from fdiv.io import Reading, read_table
from fdiv.io.formats import parts
from fdiv.io.opening import open_table
from fdiv.tables.sources import source as sources
from fdiv.tables.sources.source import Source
from fdiv.tables.values.frames import as_table
from fdiv.tables.values.table import Table
from tests.io.large.cells import assert_reads_as, placed_rows, rows_of

ROWS = 700


def mixed():
    rng = np.random.default_rng(0)
    late = np.arange(ROWS) >= 300
    return pa.table(
        {
            "amount": pa.array(rng.normal(size=ROWS), mask=rng.random(ROWS) < 0.1),
            "long": 2**60 + rng.integers(0, 1000, ROWS),
            "city": rng.choice(["Oslo", " Oslo", "Rome", "NA", ""], ROWS),
            "code": np.where(late, "A7", rng.choice(["1", "2"], ROWS)),
            "sparse": pa.array(["word"] * ROWS, mask=~late),
            "price": np.where(late, "1,5", "1,250"),
            "day": np.where(late, "25/03/2024", "04/03/2024"),
            "paid": rng.choice(["yes", "no", "-"], ROWS),
            "when": [datetime.datetime(2024, 1, 1) + datetime.timedelta(hours=i) for i in range(ROWS)],
            "grade": pa.array(rng.choice(["1", "2"], ROWS)).dictionary_encode(),
            "cents": pa.array([decimal.Decimal(i) / 100 for i in range(ROWS)], pa.decimal128(9, 2)),
            "vector": [[i, 0.5] if i < 500 else None for i in range(ROWS)],
            "who": [{"age": i % 50, "name": f"n{i}"} for i in range(ROWS)],
        }
    )


@pytest.mark.parametrize("group_rows", [7, 100, ROWS])
@pytest.mark.parametrize("threads", [1, 2])
def test_parquet(tmp_path, monkeypatch, group_rows, threads):
    monkeypatch.setattr(parts, "_WORTH_PACKING", 0)
    ids = pa.array([uuid.UUID(int=7**i % 2**128).bytes for i in range(ROWS)], pa.binary(16))
    pq.write_table(mixed().append_column("id", ids), path := tmp_path / "a.parquet", row_group_size=group_rows)
    assert_reads_as(open_table(path, "x"), read_table(path), threads)
    assert read_table(path).column("id").words[5] == str(uuid.UUID(int=7**5))


@pytest.mark.parametrize("is_stream", [False, True])
def test_arrow_files(tmp_path, is_stream):
    path = tmp_path / "a.arrow"
    if is_stream:
        with pa.ipc.new_stream(path, mixed().schema) as writer:
            writer.write_table(mixed(), 90)
    else:
        feather.write_feather(mixed(), path, chunksize=90)
    assert_reads_as(open_table(str(path), "x"), read_table(path))


def test_a_folder_whose_schema_evolves(tmp_path):
    for part in range(30):
        columns = {"n": np.arange(9) + (0.5 if part > 20 else 0), **({"new": list("abcabcabc")} if part > 11 else {})}
        folder = tmp_path / f"year={'__HIVE_DEFAULT_PARTITION__' if part == 29 else 2000 + part // 10}"
        folder.mkdir(exist_ok=True)
        pq.write_table(pa.table(columns), folder / f"{part:02}.parquet")
    source = open_table(tmp_path, "x")
    assert_reads_as(source, read_table(tmp_path))
    assert source.notes == read_table(tmp_path).notes
    pq.write_table(pa.table({"n": ["one"]}), tmp_path / "z.parquet")
    with pytest.raises(fdiv.InputError, match="Give it one type"):
        open_table(tmp_path, "x")


def dask_frame(table):
    return pytest.importorskip("dask.dataframe").from_pandas(table.to_pandas(), npartitions=5)


class Streams:
    def __init__(self, table):
        self.table = table

    def __arrow_c_stream__(self, requested_schema=None):
        return self.table.to_reader(50).__arrow_c_stream__()


DOORS = {
    "polars": lambda table: pl.from_arrow(table).lazy(),
    "duckdb": lambda table: duckdb.connect().from_arrow(table),
    "dataset": ds.dataset,
    "scanner": lambda table: ds.dataset(table).scanner(),
    "reader": lambda table: table.to_reader(33),
    "stream": Streams,
    "batches": lambda table: iter(table.to_batches(200)),
    "frames": lambda table: (batch.to_pandas() for batch in table.to_batches(10)),
    "dask": dask_frame,
}


@pytest.mark.parametrize("door", DOORS)
def test_each_kind_of_frame(door, monkeypatch):
    table = mixed().drop_columns({"duckdb": ["grade"], "dask": ["vector", "who"]}.get(door, []))
    held = as_table(table, "x")
    assert_reads_as(open_table(DOORS[door](table), "x"), held)

    narrow = open_table(DOORS[door](table), "x", Reading(columns=["city", "AMOUNT"]))
    assert sorted(narrow.names) == ["amount", "city"]
    assert_reads_as(narrow, held.select(["city", "amount"]))
    assert narrow.notes == held.select(["city", "amount"]).notes or "who" in table.column_names

    monkeypatch.setattr(sources, "MOST_HELD_CELLS", 10**5)
    small = open_table(DOORS[door](table), "x")
    assert isinstance(small, Table)
    assert rows_of(small) == rows_of(held)


def test_dask_may_partition_each_choice_of_columns_its_own_way(tmp_path):
    table = mixed().drop_columns(["vector", "who"])
    pq.write_table(table, tmp_path / "a.parquet", row_group_size=50)
    frame = pytest.importorskip("dask.dataframe").read_parquet(tmp_path / "a.parquet", split_row_groups=True)
    assert_reads_as(open_table(frame, "x").only(["amount"]), as_table(table.select(["amount"]), "x"))


def test_what_is_in_memory_is_held():
    for data in (mixed(), mixed().to_pandas(), pl.from_arrow(mixed()), np.ones((500, 3)), mixed()["amount"]):
        assert rows_of(open_table(data, "x")) == rows_of(as_table(data, "x"))


def test_a_held_table_is_passed_over_alike():
    table = as_table(mixed(), "x")
    held = Source.of_table(table)
    assert held.add_up(placed_rows, table, 2, "") == list(enumerate(rows_of(table)))
    assert list(held.take(np.array([3, 9]), 1).column("who.name").words) == ["n3", "n9"]


def test_where_takes_whole_groups():
    source = open_table(mixed().to_reader(), "x")

    def is_oslo(column):
        return np.array([word == "Oslo" for word in column.words] + [False])[np.fmax(column.values, -1).astype(int)]

    expected = [row for row in enumerate(rows_of(as_table(mixed(), "x"))) if row[1][2] == "Oslo"]
    assert placed_rows(source.where("city", is_oslo, 2)) == expected
    assert len(source.where("long", lambda column: column.values < 2**59, 2)) == 0
    assert source.only(["who.age", "vector"]).names == ["vector", "who"]


@pytest.mark.parametrize(
    ("usual", "stray"),
    [
        ("2.5", "oops"),
        ("2,5", "2.5"),
        ("yes", "7"),
        ("12", "yes"),
        ("25/03/2024", "03/25/2024"),
        ("2024-03-25", "03/04/2024"),
        ([1.0, 2.0], [1.0]),
    ],
)
@pytest.mark.parametrize("strays", [1, 60])
def test_a_cell_that_the_sample_rules_out_is_named(tmp_path, monkeypatch, usual, stray, strays):
    monkeypatch.setattr(parts, "_WORTH_PACKING", 0)
    pq.write_table(pa.table({"a": [usual] * 640 + [stray] * strays}), tmp_path / "a.parquet")
    source = open_table(tmp_path / "a.parquet", "x")
    with pytest.raises(fdiv.InputError, match=r"column 'a' .* at row index 640\."):
        source.add_up(len, source.take(np.arange(100), 1), 2, "")


def test_a_fault_in_the_sample_cites_its_row_in_the_source():
    cells = [str(i / 4) for i in range(ROWS)]
    cells[600] = "oops"
    source = open_table(pa.table({"a": cells}).to_reader(), "x")
    assert "at row index 600" in source.take(np.arange(0, ROWS, 10), 1).columns[0].fault


def test_row_groups_with_no_wanted_row_are_not_read(tmp_path):
    pq.write_table(pa.table({"a": np.arange(1000.0)}), path := tmp_path / "a.parquet", 100, write_page_checksum=True)
    damaged = bytearray(path.read_bytes())
    damaged[pq.read_metadata(path).row_group(5).column(0).data_page_offset - 9] ^= 0xFF
    path.write_bytes(damaged)
    source = open_table(path, "x")
    sample = source.take(np.array([3, 999]), 1)
    assert sample.columns[0].values.tolist() == [3, 999]
    with pytest.raises(fdiv.InputError, match="could not be read as Parquet"):
        source.add_up(len, sample, 2, "")


@pytest.mark.parametrize("change", ["delete from t where a = 5", "insert into t values (1)"])
def test_a_query_that_changes_is_refused(change):
    base = duckdb.connect()
    base.sql("create table t as select range as a from range(500)")
    source = open_table(base.table("t"), "x")
    base.sql(change)
    with pytest.raises(fdiv.InputError, match="read more than once"):
        source.take(np.arange(5), 1)


def test_a_full_disk_is_named(monkeypatch):
    class Full(io.BytesIO):
        def write(self, data):
            raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(tempfile, "TemporaryFile", lambda **_: Full())
    with pytest.raises(fdiv.InputError, match=r"No space left.*TMPDIR"):
        open_table(mixed().to_reader(), "x")


def test_batches_are_drawn_only_a_few_ahead_and_report_progress():
    source = open_table(iter([pd.DataFrame({"a": np.arange(6400.0)})]), "x")
    sample = source.take(np.arange(5), 1)
    seen, heard = [], []
    results = source.each(seen.append, sample, 2, "")
    next(results)
    results.close()
    assert len(seen) <= 4
    with fdiv.report.progress(lambda *report: heard.append(report)):
        source.add_up(len, sample, 2, "Counting")
    assert heard[0] == ("Counting", 1, 100)
    assert heard[-1] == ("Counting", 100, 100)


def test_sets_may_be_paths_and_lazy_frames(tmp_path):
    frames = [pd.DataFrame(np.random.default_rng(i).normal(i, 1, (80, 2)), columns=["a", "b"]) for i in range(3)]
    frames[0].to_parquet(tmp_path / "a.parquet")
    sets = [tmp_path / "a.parquet", pl.from_pandas(frames[1]).lazy(), pa.table(frames[2]).to_reader(9)]
    np.testing.assert_array_equal(fdiv.pairwise(sets, method="mmd"), fdiv.pairwise(frames, method="mmd"))
    with pytest.raises(fdiv.InputError, match=r"sets\[0\] must be a table, or the path of one"):
        fdiv.pairwise([tmp_path / "none.csv", frames[0]])


def test_what_must_be_held_and_cannot_is_refused_at_once(monkeypatch):
    monkeypatch.setattr("fdiv._runtime.memory.free_memory", lambda: 10**8)
    endless = duckdb.connect().sql("select range as a from range(20_000_000)")
    with pytest.raises(fdiv.InputError, match=r"Holding all of sets\[0\] needs 0.3 GB"):
        fdiv.pairwise([endless, endless])
