"""A word that may be a category costs no row, and one that stands for a missing number is missing."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fdiv
from fdiv.io.files import read_table
from fdiv.io.options import ReadOptions
from tests.io.typed import typed

COMPARE = ("compare", "a.csv", "b.csv", "--method", "nn-risk", "--json")

pytestmark = pytest.mark.usefixtures("few_learners", "rough_error")


def plans(word, r):
    return pd.DataFrame({"plan": [word] * 4 + ["basic", "full"] * 48, "age": r.normal(size=100)})


@pytest.mark.parametrize("marker", [":", "..", "…", "–", "n.a.", "#DIV/0!", "\\N", "None"])
@pytest.mark.parametrize("rows", [9, 3000])
def test_a_marker_is_missing_among_numbers_and_a_word_among_words(marker, rows, tmp_path):
    lines = [f"{i},{marker},{marker}\n" if i % 3 == 0 else f"{i},{i}.5,a\n" for i in range(rows)]
    (tmp_path / "t.csv").write_text("n,rate,kind\n" + "".join(lines), encoding="utf-8")
    found = typed(read_table(tmp_path / "t.csv", ReadOptions()))
    np.testing.assert_equal(found["rate"], [np.nan if i % 3 == 0 else i + 0.5 for i in range(rows)])
    assert found["kind"] == [marker, "a", "a"] * (rows // 3)


@pytest.mark.parametrize("word", ["None", "NA", "N/A"])
def test_no_row_is_dropped_for_a_word(word, run, r):
    for name in ("a.csv", "b.csv"):
        plans(word, r).to_csv(name, index=False)
    said = " ".join(run(*COMPARE)["warnings"])
    assert "Dropped" not in said
    assert (f"'plan' holds {word!r}" in said) == (word != "None")
    result = fdiv.estimate(plans(word, r), plans(word, r), method="nn-risk", nan_policy="omit")
    assert "rows-dropped" not in [each.code for each in result.warnings]


def test_dropped_rows_name_their_column(run, r):
    for name in ("a.csv", "b.csv"):
        plans("NA", r).to_csv(name, index=False)
    assert "4 of the 100 rows of a.csv for missing values in 'plan'." in str(run(*COMPARE, "--nan-policy", "omit"))


def test_in_a_frame_a_word_that_became_null_is_a_difference(r):
    x = pd.DataFrame({"country": ["NA"] * 30 + ["ZA", "BW"] * 35})
    assert fdiv.compare(x, x.where(x != "NA")).changes()["country"].pvalue < 0.01


def test_in_files_a_word_that_became_empty_is_pointed_out(run, r):
    plans("NA", r).to_csv("a.csv", index=False)
    plans(None, r).to_csv("b.csv", index=False)
    assert "'NA' in a.csv, and empty cells in b.csv" in " ".join(run(*COMPARE)["warnings"])
    Path("a.csv").write_text(plans(None, r).to_csv(index=False))
    assert "empty cells" not in " ".join(run(*COMPARE)["warnings"])


def test_none_is_a_group(run, r):
    pd.DataFrame({"plan": ["None", "basic", "full"] * 30, "age": r.normal(size=90)}).to_csv("a.csv", index=False)
    assert len(run("compare", "a.csv", "--by", "plan", "--method", "nn-risk", "--json")["pairs"]) == 3
