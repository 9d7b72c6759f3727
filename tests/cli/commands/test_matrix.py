import csv
import io
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fdiv

NAMES = ["=1+1", "+5", "b, c"]


@pytest.fixture
def sets(run, r):
    sets = r.normal(size=(3, 30, 2)) + np.arange(3)[:, None, None] / 2
    pd.DataFrame(np.vstack(sets)).add_prefix("c").assign(id=np.repeat(NAMES, 30)).to_parquet("sets.parquet")
    return sets


def test_every_output_holds_the_librarys_matrix(run, sets):
    arguments, expected = (
        ("matrix", "sets.parquet", "--set", "id", "--divergence", "kl"),
        fdiv.pairwise(sets, divergence="kl"),
    )
    assert "3 × 3" in run(*arguments, "-o", "m.NPY")
    np.testing.assert_array_equal(np.load("m.NPY"), expected)
    run(*arguments, "-o", "m.csv")
    header, *rows = csv.reader(io.StringIO(Path("m.csv").read_text()))
    assert header[1:] == [row[0] for row in rows] == ["'=1+1", "'+5", "b, c"]
    np.testing.assert_array_equal(np.array([row[1:] for row in rows], float), expected)
    assert run(*arguments) == " ".join(Path("m.csv").read_text().split())
    result = run(*arguments, "--json", "--bits")
    assert (result["names"], result["unit"]) == (NAMES, "bits")
    np.testing.assert_allclose(result["matrix"], expected / np.log(2))


def test_standard_input_and_subfolders(run, sets):
    piped = run("matrix", "-", "--set", "id", "--json", input=Path("sets.parquet").read_bytes())
    for position, points in enumerate(sets):
        Path(f"folder/{position}").mkdir(parents=True)
        np.savetxt(f"folder/{position}/set.csv.gz", points, delimiter=",")
    nested = run("matrix", "folder", "--json")
    assert (nested["names"], nested["matrix"]) == (["0/set", "1/set", "2/set"], piped["matrix"])


def test_a_failed_run_leaves_the_old_file(run, sets):
    Path("m.csv").write_text("old")
    assert "no column 'name'" in run("matrix", "sets.parquet", "--set", "name", "-o", "m.csv", code=2)
    assert "does not write '.xlsx'" in run("matrix", "sets.parquet", "--set", "id", "-o", "m.xlsx", code=2)
    assert Path("m.csv").read_text() == "old"


@pytest.mark.parametrize(("command", "shown"), [("matrix", "é1".encode()), ("cluster", rb"\xe91")])
def test_names_that_the_locale_cannot_spell(command, shown, tmp_path, r):
    rows = "".join(f"é{i % 4},{value}\n" for i, value in enumerate(r.normal(size=40)))
    ended = subprocess.run(
        [sys.executable, "-m", "fdiv", command, "-", "--set", "name"],
        input=f"name,u\n{rows}".encode(),
        env=os.environ | {"PYTHONIOENCODING": "ascii"},
        capture_output=True,
        check=True,
    )
    assert shown in ended.stdout
