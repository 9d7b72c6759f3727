"""Columns that nothing asks for cost no memory, and stop nothing."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pyarrow import parquet

from fdiv.cli.options import chosen_reading
from fdiv.io.formats import columnar
from fdiv.io.reading import options_of

QUICK = ("--method", "nn-risk", "--json")

pytestmark = pytest.mark.usefixtures("few_learners", "rough_error")


@pytest.fixture
def fetched(run, r, monkeypatch):
    """The names of the columns that are read from t.parquet."""
    frame = pd.DataFrame(r.normal(size=(240, 50))).add_prefix("c")
    frame = frame.assign(side=np.arange(240) % 2, set=np.arange(240) % 4, when=np.arange(240), weight=r.random(240))
    frame.assign(v=r.normal(size=(240, 2)).tolist(), meta=[{"age": n % 7} for n in range(240)]).to_parquet("t.parquet")
    names, read = set(), parquet.ParquetFile.read

    def spy(file, columns):
        names.update(columns)
        return read(file, columns)

    monkeypatch.setattr(parquet.ParquetFile, "read", spy)
    return names


@pytest.mark.parametrize(
    ("command", "others"),
    [
        ("compare t.parquet --by side --weights weight --target c7 --subject when", "side weight c7 when"),
        ("compare t.parquet --by side --method nn-risk --columns v[1],meta.age", "side v meta"),
        ("cluster t.parquet --set set --label side -k 2 --method nn-risk", "set side"),
        ("monitor t.parquet t.parquet --batch side --time when", "side when"),
    ],
)
def test_only_the_chosen_columns_and_those_with_a_role_are_read(command, others, run, fetched):
    assert "left out" in str(run(*command.split(), "--columns", "c0,C1", "--json"))
    assert fetched == {"c0", "c1", *others.split()}


def test_memory_is_needed_for_the_chosen_columns_only(run, fetched, monkeypatch):
    sizes = []
    monkeypatch.setattr(columnar, "check_fits", lambda size, *_: sizes.append(size))
    run("compare", "t.parquet", "t.parquet", "--columns", "c0,c1", *QUICK)
    assert sizes == [240 * 2 * 8] * 2


def test_a_name_that_is_not_there_is_still_told(run, fetched):
    compare = ("compare", "t.parquet", "t.parquet")
    assert "no column 'size'. Its columns are 'c0', 'c1'" in run(*compare, "--columns", "size", code=2)
    assert "no column 'size'" in run(*compare, "--ignore", "c3,size", code=2)


def test_columns_to_keep_or_show_are_read():
    options = options_of(chosen_reading({"columns": ("a",), "ignore": ("c",), "keep": ("b",), "show": "c"}))
    assert options.unused(["a", "b", "c", "d"]) == {"d"}


@pytest.mark.parametrize("name", ["t.csv", "t.parquet", "t.xlsx"])
def test_a_name_may_be_repeated_among_unused_columns(name, run, r):
    names = ["depth", "note", "width", "note"]
    columns = [r.normal(size=40), ["fine"] * 40, r.normal(size=40), ["checked"] * 40]
    frame = pd.DataFrame(dict(enumerate(columns))).set_axis(names, axis=1)
    frame.to_csv("t.csv", index=False)
    frame.to_excel("t.xlsx", index=False)
    parquet.write_table(pa.table(columns, names=names), "t.parquet")
    for flags in (("--ignore", "Note"), ("--columns", "depth,width")):
        assert run("compare", name, name, *flags, *QUICK)["inputs"][0]["used"] == ["depth", "width"]
    for flags in ((), ("--ignore", "note", "--subject", "note")):
        assert "more than one column named 'note'" in run("compare", name, name, *flags, code=2)
