"""fdiv profile, and its file in fdiv compare."""

import json

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from fdiv.cli import main


def run(words):
    return CliRunner().invoke(main, words.split())


@pytest.fixture(autouse=True)
def files(r, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, shift in (("a", 0), ("b", 0), ("c", 1)):
        table = pd.DataFrame({"id": np.arange(800), "amount": r.normal(shift, 1, 800), "other": r.normal(size=800)})
        table.assign(town=r.choice(["Oslo", "Rome"], 800)).to_csv(f"{name}.csv", index=False)


def test_a_profile_stands_in_for_a_file():
    made = run("profile a.csv -o a.fdiv --json")
    assert {key: json.loads(made.stdout)[key] for key in ("rows", "hidden")} == {"rows": 800, "hidden": ["id"]}
    assert run("compare a.fdiv b.csv --fail-above 0.05 --fail-on schema,rows,missing,amount=0.05").exit_code == 0
    failed = run("compare c.csv a.fdiv --fail-above 0.05 --json")
    assert (failed.exit_code, next(iter(json.loads(failed.stdout)["changes"]))) == (1, "amount")
    assert run("compare a.fdiv c.csv --fail-above 0.05 --ignore amount").exit_code == 0
    assert run("compare a.fdiv c.csv --fail-above 0.05 --columns OTHER,town").exit_code == 0


def test_two_profiles_need_the_same_bins():
    run("profile a.csv -o a.fdiv")
    run("profile c.csv -o own.fdiv")
    run("profile c.csv -o like.fdiv --like a.fdiv")
    assert "same bins" in run("compare a.fdiv own.fdiv").stderr
    assert "mostly in ‘amount’" in " ".join(run("compare a.fdiv like.fdiv").stdout.split())


def test_what_a_profile_left_out_stays_out():
    run("profile a.csv -o a.fdiv --ignore amount")
    assert run("compare a.fdiv c.csv --fail-above 0.05 --fail-on schema").exit_code == 0


@pytest.mark.usefixtures("few_learners")
def test_kept_rows_are_said_to_be_there_and_give_scores():
    assert "also holds 300 rows" in " ".join(run("profile a.csv -o a.fdiv --keep-rows 300").stdout.split())
    assert run("compare a.fdiv c.csv --scores scores.csv --divergence kl").exit_code == 0
    assert pd.read_csv("scores.csv").groupby("sample").size().to_dict() == {"c.csv": 800}


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("profile a.csv -o a.csv", "names an input file"),
        ("profile a.fdiv -o b.fdiv", "is a saved profile"),
        ("profile a.csv -o b.fdiv --like b.csv", "is not a profile"),
        ("compare a.fdiv --by town", "no rows to split"),
        ("compare a.fdiv b.csv --scores scores.csv", "--keep-rows"),
        ("compare a.fdiv b.csv --divergence kl", "--keep-rows"),
    ],
)
def test_refusals(words, cause, tmp_path):
    run("profile a.csv -o a.fdiv")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    result = run(words)
    assert (result.exit_code, cause in result.stderr) == (2, True)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


@pytest.fixture
def customers(r):
    """The same 300 customers twice, with ids and postal codes that have leading zeros."""
    level, postal = r.normal(size=300), r.integers(0, 1500, 300)
    for name, shift in (("old", 0), ("new", 0.15)):
        who = r.permutation(np.arange(3000) % 300)
        table = pd.DataFrame({"customer_id": [f"{each:05}" for each in who], "amount": 3 * level[who] + shift})
        table["amount"] += r.normal(0, 0.3, 3000)
        table.assign(postal=[f"{each:05}" for each in postal[who]]).to_csv(f"{name}.csv", index=False)


@pytest.mark.usefixtures("customers")
@pytest.mark.parametrize(
    ("making", "comparing"),
    [("--subject customer_id --categories postal", ""), ("", "--subject CUSTOMER_ID"), ("", "--columns amount")],
)
def test_codes_are_the_same_as_text_and_as_numbers(making, comparing):
    """Only if each customer is paired with themselves does so small a shift show."""
    run(f"profile old.csv -o old.fdiv {making}")
    fields = json.loads(run(f"compare old.fdiv new.csv --json {comparing}").stdout)
    assert not fields["schema"]["changed"]
    assert fields["changes"]["amount"]["effect"]["interval"] == pytest.approx([0.15, 0.15], abs=0.06)
    assert [name for name, change in fields["changes"].items() if change["pvalue"] < 0.05] in ([], ["amount"])


def test_a_table_is_not_overwritten_by_a_profile(run, tmp_path):
    for name in ("a.csv", "b.csv"):
        pd.DataFrame({"u": range(50)}).to_csv(name, index=False)
    assert "is not a profile" in run("profile", "a.csv", "-o", "b.csv", code=2)
    assert len(pd.read_csv("b.csv")) == 50
