import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest


def hours(r, start, weeks):
    when = pd.date_range(start, periods=168 * weeks, freq="h")
    return pd.DataFrame({"when": when, "week": np.arange(len(when)) // 168, "wind": r.gamma(4, size=len(when))})


@pytest.fixture
def files(run, r):
    hours(r, "2024-01-01", 24).to_csv("usual.csv", index=False)
    new = hours(r, "2025-01-06", 3)
    new.assign(wind=new.wind * np.where(new.week == 1, 2, 1)).to_csv("new.csv", index=False)
    return "monitor", "usual.csv", "new.csv"


@pytest.mark.parametrize(
    ("cut", "second"),
    [
        (("--time", "when", "--every", "Week", "--ignore", "week"), "2025-01-13"),
        (("--batch", "week", "--ignore", "when"), "week = 1"),
        (("--rows", "168", "--columns", "wind"), "rows 169 to 336"),
    ],
)
def test_each_way_to_cut_batches(cut, second, run, files):
    batches = run(*files, *cut, "--json", code=1)["batches"]
    usual, doubled, _ = batches
    assert (usual["alarm"], doubled["alarm"], doubled["name"]) == (False, True, second)
    assert usual["value"] < usual["limit"] < doubled["value"]
    assert not batches[0]["warnings"]


def test_no_alarm_exits_with_0(run, files):
    assert "No alarm in 1 batch" in run("monitor", "usual.csv", "usual.csv", "--columns", "wind")


def test_a_week_with_no_rows_is_an_alarm(run, files):
    pd.read_csv("new.csv").query("week != 1").to_csv("new.csv", index=False)
    said = run(*files, "--time", "when", "--every", "week", "--ignore", "week", code=1)
    assert re.search(r"2025-01-13 0 [\d. ]+ ALARM no rows", said)


def test_bad_files_do_not_stop_the_rest_and_names_stay_text(run, files):
    Path("days").mkdir()
    for name, text in {"1.csv": "", "2.csv": "gust\n1\n2\n", "3&lt;.csv": Path("usual.csv").read_text()}.items():
        Path("days", name).write_text(text)
    found = run("monitor", "usual.csv", "days", "--columns", "wind", "--report", "page.html", "--json", code=1)
    assert [(bool(each["error"]), each["alarm"]) for each in found["batches"]] == [(True, True)] * 2 + [(False, False)]
    page = Path("page.html").read_text(encoding="utf-8")
    assert all(part in page for part in ("Timeline", "Columns by batches", "3&amp;lt;.csv"))


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (("--zone", "UTC"), "needs --every"),
        (("--every", "week", "--time", "week"), "needs dates"),
        (("--rows", "9", "--batch", "week"), "only one"),
    ],
)
def test_refusals(flags, message, run, files):
    assert message in run(*files, *flags, code=2)


@pytest.mark.usefixtures("few_learners")
def test_compare_takes_a_subject_weights_and_a_target(run, r):
    for name, slope in (("a.csv", 1), ("b.csv", -1)):
        dose, users = r.normal(size=200), [f"{name[0]}{i // 5}" for i in range(200)]
        rows = {"user": users, "weight": r.uniform(1, 2, 200), "dose": dose, "cured": slope * dose > 0}
        pd.DataFrame(rows).to_csv(name, index=False)
    found = run("compare", "a.csv", "b.csv", "--subject", "user", "--weights", "weight", "--target", "cured", "--json")
    assert set(found["changes"]) == set(found["inputs"][0]["used"]) == {"dose", "cured"}
    assert found["target_shift"]["pvalue"] < 0.01
    assert 30 < min(found["details"]["effective_units"]) < 40


@pytest.mark.parametrize("cut", [(), ("--every", "week")])
def test_folders_of_partitions_or_of_files(cut, run, files):
    for name in ("usual", "new"):
        pd.read_csv(f"{name}.csv").to_parquet(name, partition_cols=["week"])
    Path("files").mkdir()
    for week, rows in pd.read_csv("usual.csv").groupby("week"):
        rows.to_csv(f"files/{week}.csv", index=False)
    for reference in ("usual", "files"):
        found = run("monitor", reference, "new", "--time", "when", *cut, "--json", code=1)["batches"]
        assert [(each["error"], each["value"] > 10) for each in found] == [(None, False), (None, True), (None, False)]


def test_a_bad_cell_spoils_only_its_own_batch(run, files):
    rows = pd.read_csv("new.csv").astype(str)
    rows.loc[400, "wind"], rows.loc[3, "when"] = "ERROR", ""
    rows.to_csv("new.csv", index=False)
    blank, first, second, third = run(*files, "--time", "when", "--every", "week", "--json", code=1)["batches"]
    assert "first in data row 4" in blank["error"]
    assert (first["error"], second["error"]) == (None, None)
    assert "'ERROR' in data row 401" in third["error"]


@pytest.mark.parametrize("cut", [("--rows", "1"), ("--batch", "n"), ("--every", "hour")])
def test_too_many_batches_are_a_refusal_and_no_alarm(cut, run, r):
    hours(r, "2024-01-01", 1).to_csv("usual.csv", index=False)
    hours(r, "2025-01-06", 60)[:10_001].rename_axis("n").to_csv("new.csv")
    assert "over 10,000 batches" in run("monitor", "usual.csv", "new.csv", "--time", "when", *cut, code=2)
