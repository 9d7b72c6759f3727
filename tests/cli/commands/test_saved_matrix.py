"""A saved matrix gives back its sets, or a message that names the cell."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

PLACES = np.array([0, 0.1, 0.3, 5, 5.2, 5.5])
CLUSTER = ("cluster", "m.csv", "-k", "2", "--json")


def distances(names="abcdef"):
    return pd.DataFrame(np.abs(PLACES[:, None] - PLACES), list(names), list(names))


@pytest.mark.parametrize(
    "names", [["=1+1", "@a", "'=1+1", "-5", "'-5", "-x"], ["set", "NA", "007", "7", "+5", "b, c"], list("123456")]
)
def test_sets_come_back_with_their_own_names(names, run, r):
    pd.DataFrame({"id": np.repeat(names, 30), "u": r.normal(np.repeat(PLACES, 30))}).to_csv("sets.csv", index=False)
    run("matrix", "sets.csv", "--set", "id", "-o", "m.csv")
    assert run(*CLUSTER, "-o", "out.csv")["labels"] == dict(zip(names, [0, 0, 0, 1, 1, 1], strict=True))
    for file in ("m.csv", "out.csv"):
        cells = pd.read_csv(file, header=None, dtype=str, keep_default_na=False).to_numpy().ravel()
        assert {cell for cell in cells if cell.startswith(tuple("=+-@"))} <= {"-5"}


@pytest.mark.parametrize("corner", ["set", None])
@pytest.mark.parametrize("names", ["abcdef", ["NA", "007", "7", "x", "y", "z"]])
def test_columns_in_another_order_are_matched_by_name(corner, names, run):
    distances(names).iloc[:, [5, 3, 4, 2, 1, 0]].to_csv("m.csv", index_label=corner)
    assert run(*CLUSTER)["labels"] == dict(zip(names, [0, 0, 0, 1, 1, 1], strict=True))


@pytest.mark.parametrize(
    ("row", "column", "cell", "message"),
    [
        ("b", "e", "", "no value in row 'b', column 'e'"),
        ("c", "c", "", "no value in row 'c', column 'c'"),
        ("b", "e", "far", "column 'e' holds 'far'"),
        ("c", "c", 1, "has 1 for 'c' against itself"),
    ],
)
def test_a_bad_cell_is_named(row, column, cell, message, run):
    frame = distances().astype(object)
    frame.loc[row, column] = cell
    frame.to_csv("m.csv", index_label="set")
    assert message in run(*CLUSTER, code=2)


def test_the_names_may_come_last_and_in_another_letter_case(run):
    distances().rename(index=str.upper).reset_index().iloc[:, ::-1].to_csv("m.csv", index=False)
    assert run(*CLUSTER)["labels"] == dict(zip("abcdef", [0, 0, 0, 1, 1, 1], strict=True))


def test_rows_of_data_are_no_matrix(run):
    Path("m.csv").write_text("id,u,v\na,1,\nb,3,4\n")
    assert "Pass --set" in run(*CLUSTER, code=2)
