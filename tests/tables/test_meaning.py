"""What a value means. Wherever a file can hold the table, the command line must agree with the library."""

import json
import math

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from click.testing import CliRunner

import fdiv
from fdiv.cli import main

APART = math.log(2)


def js(x, y):
    return fdiv.estimate(x, y, "js", nan_policy="keep")


def from_files(folder, frames, suffix):
    paths = [str(folder / f"{name}.{suffix}") for name in "xy"]
    for frame, path in zip(frames, paths, strict=True):
        getattr(frame, f"to_{suffix}")(path, index=False)
    result = CliRunner().invoke(main, ["compare", *paths, "--json", "--nan-policy", "keep"], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)


def days(first, spelling):
    return pd.date_range(first, periods=60, freq="11D").strftime(spelling)


CODES, TENTHS = [1, 2, 3] * 40, np.repeat([0, 0.1, 0.7], 700)
CASES = {
    "integer and float codes": (pd.Categorical(CODES), pd.Categorical([*map(float, CODES), np.nan]), "parquet", 0),
    "float32 and float64": (TENTHS.astype(np.float32), TENTHS[1:], "parquet", 0),
    "zero after arithmetic": ([0.0, 1.0] * 60, [0.1 + 0.2 - 0.3, 1.0] * 61, "csv", 0),
    "yes, no and maybe": (["yes", "no"] * 60, ["yes", "no"] * 60 + ["maybe"], "csv", 0),
    "digits and a word": (["1", "2"] * 60, ["1", "2"] * 60 + ["3+"], "csv", 0),
    "declared categories": (pd.Categorical(["3.1"] * 60), pd.Categorical(["3.10"] * 60), "parquet", APART),
    "underscores": (["1_11"] * 60, ["11_1"] * 60, "csv", APART),
    "months in words": (days("1998-06-12", "%b %d %Y"), days("2018-06-12", "%b %d %Y"), "csv", APART),
    "days first": (days("2020-01-31", "%d/%m/%Y"), days("2030-01-31", "%d/%m/%Y"), "csv", APART),
    "long integers": (2**60 + np.array(CODES), 2**60 + 3 + np.array(CODES), "parquet", APART),
}


@pytest.mark.parametrize("case", CASES)
def test_the_library_and_the_command_line_agree_on_the_right_answer(case, tmp_path):
    *columns, suffix, truth = CASES[case]
    frames = [pd.DataFrame({"value": column}) for column in columns]
    value = js(*frames).value
    assert value == pytest.approx(truth, abs=0.05 if truth else 0.005)
    assert from_files(tmp_path, frames, suffix)["value"] == pytest.approx(value)


def test_many_nan_objects_are_all_missing():
    x = pd.Series(["a", "b"] * 10 + [float("nan") for _ in range(30)], dtype=object)
    assert fdiv.compare(x, pd.Series(["a", "b"] * 25)).changes()[0].summary == "missing 60% → 0%"


def test_long_arrow_integers_keep_their_last_digit():
    x, y = (pa.table({"n": pa.array([2**53 + step] * 40, pa.int64())}) for step in (0, 1))
    assert js(x, y).value > 0.6


@pytest.mark.filterwarnings("ignore::fdiv.FdivWarning")
def test_a_category_over_many_small_sets_is_no_identifier(r):
    sets = [
        pd.DataFrame({"word": r.choice([f"{'ab'[i % 2]}{k}" for k in range(20)], 4, replace=False), "one": 1.0})
        for i in range(40)
    ]
    matrix = fdiv.pairwise(sets, divergence="js")
    assert matrix[::2, 1::2].mean() > matrix[::2, ::2].mean() + 0.005


def test_an_estimate_of_0_has_nothing_to_explain(r):
    x = r.normal(size=(100, 3))
    found = fdiv.explain(x, x[::-1])
    assert (found.total, set(found.shares.values()), len(found.typical_x), len(found.typical_y)) == (0, {0}, 0, 0)
    assert "nothing-to-explain" in [notice.code for notice in found.warnings]
