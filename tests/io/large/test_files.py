"""Large text and arrays give what the reader of small files does, wherever the chunks are cut."""

import gzip
import io
import json
import sys

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import fdiv
from fdiv.io import Reading, read_samples, read_table
from fdiv.io.large import delimited, records, streams
from fdiv.io.opening import open_table
from fdiv.tables.sources import source as sources
from fdiv.tables.values.table import Table
from tests.io.large.cells import assert_reads_as, placed_rows, rows_of

ROWS = [(i, round((i * 37) % 101 / 8, 3), ["Oslo", "Zürich", "NA"][i % 3]) for i in range(400)]


@pytest.fixture(autouse=True)
def short_chunks(monkeypatch):
    monkeypatch.setattr(streams, "CHUNK_BYTES", 331)
    monkeypatch.setattr(delimited, "_CHUNK_BYTES", 900)
    monkeypatch.setattr(records, "_BLOCK_CELLS", 150)


def lines(template="{},{},{}", rows=ROWS):
    return [template.format(*row) for row in rows]


def with_lines(inserted, text):
    return [each for number, line in enumerate(text) for each in (*inserted.get(number, ()), line)]


HEADER = "n,mass,city"
TOTALS = f"{sum(row[0] for row in ROWS)},{sum(row[1] for row in ROWS)},"
JSON = [json.dumps({"n": n, "at": {"mass": mass} if n < 150 else None, "city": city}) for n, mass, city in ROWS]
TEXTS = {
    "plain": [HEADER, *lines()],
    "title and notes": ["Masses by city", "", HEADER, *lines(), "", "Source: a survey", "* provisional"],
    "decimal commas": ["n;mass;city", *(line.replace(".", ",") for line in lines("{};{};{}"))],
    "no header": lines("{},{},"),
    "a column that is filled late": [*lines("{},{},", ROWS[:350]), *lines(rows=ROWS[350:])],
    "index": [",n,mass,city", *lines("{0},{0},{1},{2}")],
    "totals": [HEADER, *lines(), TOTALS],
    "a named total": [HEADER, *lines(), "Total,5,"],
    "aligned": ["n mass city", *lines("{:5} {:8} {}")],
    "cells that span lines": [HEADER, *lines(rows=ROWS[:150]), *lines('{},{},"{}\nby the sea,\nor not"', ROWS[150:])],
    "quotes as letters": [HEADER, *lines('{},{},5" {}')],
    "untidy": [HEADER, *with_lines({150: [""] * 2500, 200: [HEADER, "# a remark"], 300: ["7,1"], 390: ["8"]}, lines())],
    "JSON Lines": JSON,
    "JSON of mixed types": [json.dumps({"a": n / 4 if n < 200 else str(n), "b": [n, 1]}) for n, _, _ in ROWS],
    "a JSON array": ["[" + ",".join(JSON) + "]"],
    "bare lists": lines("[{},{}]"),
}


@pytest.mark.parametrize("layout", TEXTS)
@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_text(tmp_path, layout, ending):
    (path := tmp_path / "a.txt").write_bytes((ending.join(TEXTS[layout]) + ending).encode())
    source, table = open_table(path, "x"), read_table(path)
    assert (source.notes, source.named) == (table.notes, table.named)
    assert_reads_as(source, table)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_gzip_on_standard_input(tmp_path, monkeypatch, encoding):
    packed = gzip.compress("\n".join(TEXTS["totals"]).encode(encoding))
    (path := tmp_path / "a.csv.gz").write_bytes(packed)
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(packed)))
    reading = Reading(encoding=encoding, columns=["city", "mass"])
    assert_reads_as(open_table("-", "x", reading), read_table(path, reading))

    path.write_bytes(packed[:-30])
    with pytest.raises(fdiv.InputError, match="damaged gzip"):
        open_table(path, "x", reading)


def test_parquet_on_standard_input(tmp_path, monkeypatch):
    pq.write_table(pa.table({"a": np.arange(500.0)}), path := tmp_path / "a.parquet", row_group_size=70)
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(path.read_bytes())))
    assert_reads_as(open_table("-", "x"), read_table(path))


@pytest.mark.parametrize("suffix", [".csv", ".csv.gz"])
@pytest.mark.parametrize("columns", [(), ("mass",)])
def test_many_bytes_of_few_cells_are_held(tmp_path, monkeypatch, suffix, columns):
    monkeypatch.setattr(sources, "MOST_HELD_CELLS", 400 * (len(columns) or 3))
    text = "\n".join(TEXTS["plain"]).encode()
    (path := tmp_path / f"a{suffix}").write_bytes(gzip.compress(text) if suffix.endswith("gz") else text)
    opened, table = open_table(path, "x", Reading(columns=columns)), read_table(path, Reading(columns=columns))
    assert isinstance(opened, Table)
    assert (rows_of(opened), opened.notes, opened.positions) == (rows_of(table), table.notes, None)


@pytest.mark.parametrize(
    "text",
    [
        [HEADER, *with_lines({300: ["1,2,3,4"]}, lines())],
        [HEADER, *with_lines({300: ['1,2,"Oslo']}, lines())],
        [HEADER, *with_lines({300: ["1,2,\0"]}, lines())],
        ["n,,city", *lines("{0},,{2}"), "1,2,Oslo"],
        with_lines({300: ['{"n": }']}, JSON),
        ["[" + ",".join(JSON)],
    ],
)
def test_a_fault_is_named_as_in_a_small_file(tmp_path, text):
    (path := tmp_path / "a.txt").write_text("\n".join(text), encoding="utf-8")
    with pytest.raises(fdiv.InputError) as small:
        read_table(path)
    with pytest.raises(fdiv.InputError) as large:
        open_table(path, "x")
    assert str(large.value) == str(small.value)


@pytest.mark.parametrize(
    "array",
    [
        np.arange(900, dtype=">f4").reshape(300, 3),
        np.asfortranarray(np.arange(900).reshape(300, 3)),
        np.arange(300.0),
        np.array(ROWS, [("n", int), ("mass", float), ("city", "U6")]),
    ],
)
def test_arrays(tmp_path, array):
    np.save(path := tmp_path / "a.npy", array)
    source, table = open_table(path, "x"), read_table(path)
    assert source.named == table.named
    assert_reads_as(source, table)


@pytest.mark.parametrize("suffix", [".csv", ".parquet"])
@pytest.mark.parametrize("levels", [(), ("b", "RARE")])
def test_the_groups_of_a_large_file(tmp_path, monkeypatch, suffix, levels):
    arms = ["a"] * 200 + ["b", "a", None] * 99 + ["rare"] * 3
    frame = pd.DataFrame({"arm": arms, "n": np.arange(500) / 4, "note": ["x", "y"] * 250, "other": 1})
    path = tmp_path / f"a{suffix}"
    frame.to_csv(path, index=False) if suffix == ".csv" else frame.to_parquet(path, row_group_size=90)
    reading = Reading(ignore=["note", "other"], aside=["note"])
    groups, names = read_samples([path], reading, by="arm", levels=levels)
    monkeypatch.setattr(sources, "MOST_HELD_CELLS", 10**6)
    tables, held_names = read_samples([path], reading, by="arm", levels=levels)

    assert names == held_names
    assert [(each.shape, each.notes) for each in groups] == [(each.shape, each.notes) for each in tables]
    assert placed_rows(groups[-1]) == placed_rows(tables[-1])
    for source, table in zip(groups[:-1], tables, strict=False):
        sample = source.take(np.arange(2, len(source), 7), 2)
        assert placed_rows(sample) == placed_rows(table)[2::7]
        assert [column.name for column in sample.aside] == ["note"]
        assert source.add_up(placed_rows, sample, 2, "") == placed_rows(table)


def test_a_large_file_is_not_split_by_its_ids(tmp_path):
    pq.write_table(pa.table({"id": np.arange(3000) // 2, "n": np.arange(3000.0)}), path := tmp_path / "a.parquet")
    with pytest.raises(fdiv.InputError, match="'id' has over 1,000"):
        read_samples([path], by="id")
    groups, _ = read_samples([path], by="id", levels=["1499", "3"])
    assert [each.positions.tolist() for each in groups] == [[2998, 2999], [6, 7]]
