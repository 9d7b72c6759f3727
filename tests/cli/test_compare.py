import numpy as np
import pandas as pd
import pytest

import fdiv


@pytest.fixture
def tables(run, r):
    x, y = (pd.DataFrame(r.normal(shift, size=(120, 2)), columns=["size", "Price"]) for shift in (0, 1))
    x.to_csv("a.csv", index=False)
    y.to_csv("b.csv", index=False)
    return x, y


def test_gives_the_librarys_result(run, tables):
    expected, result = fdiv.estimate(*tables, "js", rng=0), run("compare", "a.csv", "b.csv", "--json")
    assert result["value"] == expected.value
    assert result["interval"] == list(expected.confidence_interval())
    assert result["warnings"] == list(expected.warnings)
    assert result["pvalue"] == fdiv.two_sample_test(*tables, rng=0).pvalue
    assert result["columns"] == fdiv.explain(*tables, rng=0).columns
    assert "differ by more than chance" in run("compare", "a.csv", "b.csv")
    assert f"js = {expected.value:.4g} nats" in run("compare", "a.csv", "b.csv")


def test_halves_of_one_table_with_text_and_an_identifier(run, r):
    table = pd.DataFrame({"id": range(300), "kind": r.choice(["u", "v"], 300), "size": r.normal(size=300)})
    table[:150].to_csv("a.csv", index=False)
    table[150:].to_csv("b.csv", index=False)
    summary = run("compare", "a.csv", "b.csv")
    assert all(
        part in summary for part in ("2 numeric, 1 text columns", "No difference beyond chance", "Left out 'id'")
    )


def test_npy_one_file_and_other_headers_agree(run, tables):
    x, y = tables
    np.save("a.npy", x.to_numpy())
    y[["Price", "size"]].rename(columns=str.upper).to_csv("shouting.csv", sep=";", decimal=",")
    pd.concat([x.assign(side="old"), y.assign(side="new"), y[:3].assign(side="NA")]).to_csv("both.csv", index=False)
    values = {
        run("compare", *inputs, "--method", "nn-risk", "--json")["value"]
        for inputs in [("a.csv", "b.csv"), ("a.npy", "b.csv"), ("a.csv", "shouting.csv"), ("both.csv", "--by", "Side")]
    }
    assert len(values) == 1


def test_options_reach_the_library(run, tables):
    flags = ["--divergence", "kl", "--method", "knn", "--scale", "none", "--columns", "price", "--bits", "--json"]
    expected = fdiv.estimate(*(table["Price"] for table in tables), "kl", method="knn", scale=None)
    result = run("compare", "a.csv", "b.csv", *flags)
    assert (result["value"], result["unit"]) == (pytest.approx(expected.value / np.log(2)), "bits")


def test_infinity_is_a_string(run):
    np.save("a.npy", [0.0, 1, 5])
    np.save("b.npy", [2.0, 3, 4])
    assert run("compare", "a.npy", "b.npy", "--divergence", "kl", "--method", "knn", "--json")["interval"] == [0, "inf"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["a.csv"], "two files"),
        (["a.csv", "absent.csv"], "does not exist"),
        (["a.csv", "b.csv", "--ignore", "prize"], "no column 'prize'"),
        (["a.csv", "b.csv", "--divergence", "triangular", "--bits"], "has no unit"),
        (["a.csv", "b.csv", "--divergence", "alpha"], "--order"),
        (["a.csv", "b.csv", "--divergence", "chi2", "--method", "nn-risk"], "--method nn-bound"),
        (["a.csv", "--by", "size"], "two values"),
        (["a.csv", "holed.csv"], "holed.csv has a missing value (NaN) in column 'Price'"),
        (["a.csv", "holed.csv"], "--nan-policy omit"),
    ],
)
def test_bad_input_exits_2(arguments, message, run, tables):
    tables[1].assign(Price=[np.nan, *range(119)]).to_csv("holed.csv", index=False)
    assert message in run("compare", *arguments, "--json", code=2)
