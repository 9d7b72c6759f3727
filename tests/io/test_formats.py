"""Every format, from a file or a pipe, gives the clean CSV file's table."""

import gzip
import io
import json
import lzma
import pickle
import sys
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest

from fdiv.io.files import read_table, read_table_or_sets
from fdiv.io.options import ReadOptions, Selection
from tests.io.typed import typed

pytestmark = pytest.mark.usefixtures("on_the_command_line")
FRAME = pd.DataFrame(
    {
        "size": [1.5, np.nan, -0.25],
        "count": [1, 2, 30],
        "kind": ["a", "b, c", "a"],
        "sold": [True, False, True],
        "day": pd.to_datetime(["2024-01-02", "2024-03-04", "2024-05-06"]),
    }
)
EXPECTED = {
    "size": [1.5, np.nan, -0.25],
    "count": [1, 2, 30],
    "kind": ["a", "b, c", "a"],
    "sold": [1, 0, 1],
    "day": [day.timestamp() for day in FRAME.day],
}
LINES = FRAME.to_json(orient="records", lines=True, date_format="iso")
WRITERS = {
    "t.csv": FRAME.to_csv,
    "t.tsv.gz": lambda path: FRAME.to_csv(path, sep="\t", index=False),
    "question marks.csv": lambda path: FRAME.to_csv(path, na_rep="?"),
    "t.parquet": FRAME.to_parquet,
    "index [1].parquet": FRAME.set_index(np.array([7, 3, 5])).to_parquet,
    "typed.parquet": FRAME.astype({"kind": "category", "count": "Int16", "size": "float32"}).to_parquet,
    "text.parquet": FRAME.astype(str).to_parquet,
    "polars.parquet": pl.from_pandas(FRAME).with_columns(pl.col("day").dt.date()).write_parquet,
    "t.feather": FRAME.to_feather,
    "polars.arrow": pl.from_pandas(FRAME).write_ipc,
    "stream.arrow": pl.from_pandas(FRAME).write_ipc_stream,
    "t.xlsx": FRAME.to_excel,
    "below a gap.xlsx": lambda path: FRAME.to_excel(path, index=False, startrow=3, startcol=2),
    "R.txt": lambda path: FRAME.to_csv(path, sep=" ", index_label=False, na_rep="NA"),
    "t.jsonl": lambda path: path.write_text(LINES),
    "t.jsonl.gz": lambda path: path.write_bytes(gzip.compress(LINES.encode())),
    "windows.jsonl": lambda path: path.write_bytes(("\ufeff" + LINES.replace("\n", "\r\n\r\n")).encode()),
    "mixed.jsonl": lambda path: path.write_text(LINES.replace("null", '"NA"').replace(":30", ':"30"')),
    "python.jsonl": lambda path: path.write_text(LINES.replace("null", "NaN")),
    "array.json": lambda path: FRAME.to_json(path, orient="records", date_format="iso", indent=2),
    "t.npz": lambda path: np.savez(
        path, **{name: FRAME[name].to_numpy(str if name == "kind" else None) for name in FRAME}
    ),
}


def contents(path, only=(), ignored=(), **options):
    return typed(*Selection(only, ignored).of([read_table(path, ReadOptions(**options))]))


@pytest.mark.parametrize("name", WRITERS)
def test_gives_the_clean_table(name, tmp_path, monkeypatch):
    WRITERS[name](tmp_path / name)
    np.testing.assert_equal(contents(tmp_path / name), EXPECTED)
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO((tmp_path / name).read_bytes())))
    np.testing.assert_equal(contents(Path("-")), EXPECTED)


def test_lists_and_nested_fields_become_columns(tmp_path):
    records = [{"vector": [1, 2.5], "meta": {"age": 3}}, {"meta": {"age": 4}, "vector": [5, 6]}]
    (tmp_path / "t.jsonl").write_text("\n".join(map(json.dumps, records)))
    pd.DataFrame(records).to_parquet(tmp_path / "t.parquet")
    np.savez(tmp_path / "t.npz", vector=[[1, 2.5], [5, 6]], **{"meta.age": [3, 4]})
    for path in tmp_path.iterdir():
        assert contents(path) == {"vector[0]": [1, 5], "vector[1]": [2.5, 6], "meta.age": [3, 4]}
        assert list(contents(path, only=["Vector"])) == ["vector[0]", "vector[1]"]
        assert list(contents(path, ignored=["vector"])) == ["meta.age"]


def test_several_tables_in_an_npz_file_are_sets(tmp_path):
    np.savez(tmp_path / "t.npz", x=np.eye(2), y=np.ones((2, 2)))
    assert list(read_table_or_sets(tmp_path / "t.npz", ReadOptions())) == ["x", "y"]
    assert contents(tmp_path / "t.npz", array="x") == {"0": [1, 0], "1": [0, 1]}
    with pytest.raises(ValueError, match="--array NAME"):
        contents(tmp_path / "t.npz")


def zipped():
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        archive.writestr("xl/workbook.xml", "<workbook/>")
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("t.jsonl", b'{"a": 1}\n{"a": 2}\n{"a": "oops"}\n', "holds numbers, but also 'oops' in data row 3"),
        ("t.jsonl", b'{"a": 1}\n{"a": \n', "could not be read as JSON Lines"),
        ("t.jsonl", b'{"a": [1]}\n{"a": [1, 2]}\n', "lists of 1 to 2 numbers"),
        ("t.jsonl", b'{"a": "01-02-2024"}\n{"a": "03-04-2024"}\n', "the day or the month may come first"),
        ("t.jsonl", b'{"a": 1}\n{"A": 2}\n', "'a' in some rows and 'A' in others"),
        ("t.jsonl", b'```json\n{"a": 1, "b": 2}\n{"a": 2, "b": 3}\n```', "'```json' above its JSON Lines"),
        ("t.json", FRAME.to_json(date_format="iso").encode(), "orient='records'"),
        ("t.json", FRAME.to_json(date_format="iso", orient="split", indent=1).encode(), "orient='records'"),
        ("t.parquet", b"a,b\n1,2\n", "could not be read as Parquet"),
        ("t.csv.gz", gzip.compress(b"a\n1\n2\n")[:-6], "damaged gzip"),
        ("t.csv.gz", gzip.compress(b"1\n" * 10**6), "the limit"),
        ("t.npy", pickle.dumps([1, 2]), "not a plain NPY array"),
        ("t.xlsx", zipped(), "Save it as CSV"),
        ("t.csv", b"1," * 30_000, "the limit is 20,000"),
        ("t.csv", "a,b\n1,2\n".encode("utf-16-le"), "--encoding utf-16"),
        ("t.feather", b"a,b\n1,2\n", "could not be read as Arrow"),
        ("t.jsonl", b'{"a": 1}\n\nnull\n{"a": 2}\n', "at line 3"),
        ("t.json", b'[{"a": 1}, {"a": 2}', "cut short"),
        ("t.jsonl", "".join(f'{{"k{i}": 1}}\n' for i in range(9000)).encode(), "5,000 different keys"),
        ("t.jsonl", "".join(f'{{"a": {{"k{i}": 1}}}}\n' for i in range(9000)).encode(), "5,000 different keys"),
        ("t.arff", b"% Irises\n@RELATION iris\n@ATTRIBUTE a REAL\n@DATA\n1\n2\n", "ARFF"),
        ("t.xls", b"<html><table><tr><td>1,2", "HTML"),
        ("t.db", b"SQLite format 3\0\x10\0", "an SQLite database. Export"),
        ("t.db", b"\xc5" * 8 + b"DUCK\x40\0", "a DuckDB database. Export"),
        ("t.pkl", pickle.dumps([1, 2]), "a pickle"),
        ("t.csv.xz", lzma.compress(b"a\n1\n"), "not with gzip"),
        ("t.txt", b"1 1:0.5 3:2\n0 2:1 3:4\n", "LIBSVM"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_broken_file_names_the_cause(name, content, message, tmp_path, monkeypatch):
    monkeypatch.setattr("fdiv.io.contents._MOST_UNPACKED", 10**6)
    (tmp_path / name).write_bytes(content)
    with pytest.raises(ValueError, match=message):
        contents(tmp_path / name)
