"""fdiv compare --fail-on"""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from fdiv.cli.gates import parse
from fdiv.report import Gate

COMPARE = ("compare", "a.csv", "b.csv")

pytestmark = pytest.mark.usefixtures("few_learners")


@pytest.fixture
def frames(run, r):
    frames = [pd.DataFrame({"Price": r.normal(mean, size=150), "rows": r.normal(size=150)}) for mean in (0, 1.5)]
    for name, frame in zip("ab", frames, strict=True):
        frame.to_csv(f"{name}.csv", index=False)
    return frames


@pytest.mark.parametrize(
    ("words", "gates"),
    [
        ("Schema, ROWS,missing,", [Gate("schema"), Gate("rows", 0.1), Gate("missing")]),
        ("rows = 25 %,missing>0.7%,missing:.5", [Gate("rows", 0.25), Gate("missing", 0.007), Gate("missing", 0.5)]),
        ("a b=0.05,a b>0.05,a b:5e-2,a b>=.05", [Gate("column", 0.05, "a b")] * 4),
        ('"rows"=0.1, "a, ""b"""=0.1', [Gate("column", 0.1, "rows"), Gate("column", 0.1, 'a, "b"')]),
        ('t=1:2=0.1,size 5"=0.1,3=0.1', [Gate("column", 0.1, name) for name in ("t=1:2", 'size 5"', "3")]),
    ],
)
def test_words(words, gates):
    assert [each.gate for each in parse([words])] == gates


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("", "is empty"),
        ("shema", "Is it schema?"),
        ("price", "COLUMN=0.05"),
        ("price<0.1", "COLUMN=0.05"),
        ("price=5%", "is a js"),
        ("price=0,05", "above 0"),
        ("price=0.7", "could never fail"),
        ("prize=0.1", "Is it 'Price'?"),
        ("rows=10", "rows=10%"),
        ("rows=0.1", "both a gate and a column"),
    ],
)
def test_refusals_come_before_any_fit(words, message, run, frames, monkeypatch):
    monkeypatch.delattr("fdiv.report.comparison.pairs.Comparison")
    assert message in run(*COMPARE, "--fail-on", words, code=2)


def test_each_gate_has_its_entry_in_the_unit_asked_for(run, frames):
    gates = ("--fail-above", "0.9", "--fail-on", "schema,price=0.1", "--fail-on", '"rows"=0.8')
    result = run(*COMPARE, *gates, "--bits", "--json", code=1)
    assert [gate["failed"] for gate in result["gates"]] == [False, False, True, False]
    assert result["gates"][2]["value"] == result["changes"]["Price"]["value"]
    assert (result["failed"], result["verdict"]) == (True, result["gates"][2]["verdict"])


def test_a_new_column_fails_until_it_is_ignored(run, frames):
    frames[1].assign(**{"<b>": 1}).to_csv("b.csv", index=False)
    gates = ("--fail-above", "0.6", "--fail-on", "schema,rows")
    said = run(*COMPARE, *gates, "--report", "page.html", code=1)
    assert "pass --ignore '<b>'. Failed: the columns differ: only b.csv has ‘<b>’. Passed: the row count" in said
    assert "Failed: the columns differ: only b.csv has ‘&lt;b&gt;’" in Path("page.html").read_text("utf-8")
    assert "Failed" not in run(*COMPARE, *gates, "--ignore", "<b>")


def test_every_pair_of_groups_is_judged(run, r):
    frame = pd.DataFrame({"site": np.repeat(["north", "south", "west"], 60), "u": r.normal(size=180)})
    frame["v"] = r.normal(np.repeat([0, 4, 2], 60))
    frame.loc[160:, "u"] = np.nan
    frame.to_csv("all.csv", index=False)
    result = run("compare", "all.csv", "--by", "site", "--fail-on", "missing", "--json", code=1)
    assert result["compared"] == ["site = north", "site = south"]
    assert result["verdict"].startswith("Failed: for north and west, missing values rose beyond chance in ‘u’")


@pytest.mark.parametrize("reference", ["a.parquet", "a.fdiv"])
def test_the_schema_gate_sees_a_stored_type_that_reading_hides(run, reference, r):
    table = pd.DataFrame(
        {"price": r.integers(100, 999, 80), "year": r.choice([2023, 2024], 80), "u": r.normal(size=80)}
    )
    table.to_parquet("a.parquet")
    table.astype({"price": str}).to_parquet("text.parquet")
    table.to_csv("b.csv", index=False)
    table.to_parquet("parts", partition_cols=["year"])
    run("profile", "a.parquet", "-o", "a.fdiv")
    found = run("compare", reference, "text.parquet", "--fail-on", "schema", "--json", code=1)
    assert found["schema"]["retyped"] == {"price": ["numeric", "text"]}
    assert "price" in found["changes"]
    # Neither text files nor the names of folders have types.
    for untyped in ("b.csv", "parts"):
        assert not run("compare", reference, untyped, "--json")["schema"]["changed"]
