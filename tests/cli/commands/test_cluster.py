import io
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from fdiv._runtime.threads import run as run_jobs
from fdiv.cli import terminal

NAMES = ["007", "7", "=cmd()", "[bold]x", "\x1b[2Jz", "NA"]


@pytest.fixture
def sets(run, r):
    sets = r.normal(size=(6, 40, 2)) + np.array([0, 0, 0, 3, 3, 3])[:, None, None]
    frames = [
        pd.DataFrame(points, columns=["u", "v"]).assign(id=NAMES[i], kind=i // 3) for i, points in enumerate(sets)
    ]
    pd.concat(frames).sort_index(kind="stable").to_csv("sets.csv", index=False)
    return sets


def test_demo(run):
    result = run("demo", "--json")
    assert len(result["labels"]) == 270
    assert result["error"] <= 0.045
    assert f"({result['error']:.2%})" in run("demo")


def test_a_table_keeps_its_set_names_as_written(run, sets):
    result = run("cluster", "sets.csv", "--set", "ID", "--label", "kind", "-o", "out.csv", "--json")
    assert result["labels"] == dict(zip(NAMES, [0, 0, 0, 1, 1, 1], strict=True))
    assert (result["error"], result["warnings"]) == (0, [])
    assert Path("out.csv").read_text().splitlines()[:4] == ["set,cluster", "007,0", "7,0", "'=cmd(),0"]
    summary = run("cluster", "sets.csv", "--set", "id", "--label", "kind", color=True)
    assert r"[bold]x, \x1b[2Jz" in summary


def test_a_folder_and_a_three_dimensional_array(run, sets):
    Path("folder").mkdir()
    for i, points in enumerate(sets):
        np.save(f"folder/{i}.npy", points) if i % 2 else np.savetxt(f"folder/{i}.csv", points, delimiter=",")
    np.save("sets.npy", sets)
    for source in ("folder", "sets.npy"):
        assert run("cluster", source, "-k", "2", "--json")["labels"] == {str(i): i // 3 for i in range(6)}


@pytest.mark.parametrize("method", ["mmd", "nn-separation", "nn-separation-stratified", "state-space"])
def test_the_papers_rivals_as_methods(method, run, sets):
    if method == "state-space":
        pytest.importorskip("hmmlearn")
    summary = run("cluster", "sets.csv", "--set", "id", "--label", "kind", "-k", "2", "--method", method)
    assert f"{method} distance" in summary
    assert "Misassigned: 0 of 6" in summary


def test_a_forgotten_label_column_is_set_aside_and_reported(run, sets):
    summary = run("cluster", "sets.csv", "--set", "id")
    assert "set aside ‘kind’ (describes the set)" in summary
    assert "100% of the variation in ‘kind’ lies between the clusters" in summary
    assert "'kind' never varies within a set" in run("matrix", "sets.csv", "--set", "id", "-o", "matrix.csv")


def test_a_site_that_cuts_across_the_clusters(run, r):
    unit = np.arange(600) // 50
    frame = pd.DataFrame({"unit": unit, "site": np.array(["p", "q"])[unit % 2], "value": r.normal(1.5 * (unit // 6))})
    frame.to_csv("all.csv", index=False)
    result = run("cluster", "all.csv", "--set", "unit", "-k", "2", "--json")
    assert list(result["labels"].values()) == [0] * 6 + [1] * 6
    assert result["descriptors"] == {"site": {"explained": 0, "pvalue": 1}}


@pytest.fixture
def cohort(run, r):
    """The batch moves `u`, and goes with the label. Rows with a high `v` grow commoner with age."""
    patient = np.arange(20).repeat(60)
    batch = patient // 10
    age = r.permutation(np.arange(20, 80, 3))[patient]
    columns = {"patient": patient, "batch": np.array(["may", "june"])[batch], "age": age}
    columns["arm"] = np.where(patient % 10 < 8, batch, 1 - batch)
    columns |= {"u": r.normal(3 * batch), "v": r.normal(9 * (r.random(1200) < (age - 15) / 150))}
    pd.DataFrame(columns).to_csv("cohort.csv", index=False)
    return ["cluster", "cohort.csv", "--set", "patient"]


def test_a_batch_is_named_and_then_allowed_for(cohort, run):
    naive = run(*cohort, "--label", "arm", "--json")
    assert naive["group_test"]["pvalue"] <= 0.05
    assert "'batch' describes the sets and goes with their labels" in naive["warnings"][0]
    assert "pass it to --given" in naive["warnings"][0]
    assert "do not differ by more than chance, allowing for ‘batch’ as 2 batches, ‘age’ as a covariate" in run(
        *cohort, "--label", "arm", "--given", "Batch,age"
    )


def test_declared_categories_are_batches(cohort, run):
    refusal = run(*cohort, "--label", "arm", "--given", "age", "--categories", "age", code=2)
    assert "follow from what --given holds" in refusal


def test_a_trend_and_its_region(cohort, run):
    result = run(*cohort, "--label", "age", "--given", "batch", "--report", "page.html", "--json")
    region = result["group_test"]["regions"][0]
    assert (result["group_test"]["is_trend"], region["columns"], region["baseline"]) == (True, ["v"], 20)
    assert "error" not in result
    assert result["descriptors"]["batch"]["explained"] == 1
    assert "Rows that differ" in Path("page.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "Pass --set COLUMN"),
        (["--set", "name"], "no column 'name'. Its columns are 'u', 'v', 'id', 'kind'"),
        (["--set", "id", "-k", "7"], "only 6 sets"),
        (["--set", "id", "--label", "u"], "more than one value"),
        (["--set", "id", "--label", "kind", "--given", "u"], "--given takes columns that describe a whole set"),
        (["--set", "id", "--given", "kind"], "--given is for a test of the sets' labels"),
        (["--set", "id", "--label", "kind", "--given", "kind"], "follow from what --given holds"),
        (["--set", "u"], "has only one row"),
        (["--set", "id", "-o", "sets.csv"], "would be overwritten"),
        (["--set", "id", "-o", "absent/out.csv"], "does not exist"),
    ],
)
def test_bad_input_exits_2(arguments, message, run, sets):
    assert message in run("cluster", "sets.csv", *arguments, code=2)


@pytest.mark.parametrize("is_terminal", [True, False])
def test_long_work_shows_a_bar_on_a_terminal_only(is_terminal, monkeypatch):
    screen = io.StringIO()
    screen.isatty = lambda: is_terminal
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(sys, "stderr", screen)
    monkeypatch.setattr(terminal, "_PATIENCE", -1)
    with terminal.working():
        run_jobs(abs, range(4), 2, "Comparing sets")
    assert ("Comparing sets" in screen.getvalue()) == is_terminal


@pytest.mark.parametrize("saved", ["m.csv", "m.npy"])
def test_a_saved_matrix(saved, run, sets):
    run("matrix", "sets.csv", "--set", "id", "--ignore", "kind", "-o", saved)
    assert list(run("cluster", saved, "-k", "2", "--json")["labels"].values()) == [0, 0, 0, 1, 1, 1]
    assert "matrix already" in run("cluster", saved, "--method", "knn", code=2)


def test_marks_odd_sets_and_the_group_test(run, r):
    ids = np.arange(25).repeat(40)
    frame = pd.DataFrame({"id": ids, "kind": ids % 2, "u": r.normal(3 * (ids % 2)), "v": r.normal(100 * (ids == 24))})
    frame.to_csv("sets.csv", index=False)
    result = run("cluster", "sets.csv", "--set", "id", "--label", "kind", "-k", "2", "--json")
    assert result["odd_sets"] == ["24"]
    assert [marks["u"] for marks in result["marks"]] == ["low", "high"]
    assert result["group_test"]["pvalue"] == 0.001
