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
    summary = run("compare", "a.csv", "b.csv")
    assert "differ by more than chance" in summary
    assert f"js = {expected.value:.4g} nats" in summary


def test_halves_of_one_table_with_text_and_an_identifier(run, r):
    table = pd.DataFrame({"id": range(300), "kind": r.choice(["u", "v"], 300), "size": r.normal(size=300)})
    table[:150].to_csv("a.csv", index=False)
    table[150:].to_csv("b.csv", index=False)
    summary = run("compare", "a.csv", "b.csv")
    assert all(
        part in summary for part in ("2 numeric, 1 text columns", "No difference beyond chance", "set aside ‘id’")
    )


@pytest.mark.usefixtures("few_learners", "rough_error")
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


@pytest.mark.usefixtures("few_learners", "rough_error")
def test_options_reach_the_library(run, tables):
    flags = ["--divergence", "kl", "--method", "knn", "--scale", "none", "--columns", "price", "--bits", "--json"]
    expected = fdiv.estimate(*(table["Price"] for table in tables), "kl", method="knn", scale=None)
    result = run("compare", "a.csv", "b.csv", *flags)
    assert (result["value"], result["unit"]) == (pytest.approx(expected.value / np.log(2)), "bits")


@pytest.mark.usefixtures("few_learners")
def test_fail_above_sets_the_exit_code(run, tables):
    value = run("compare", "a.csv", "b.csv", "--json")["value"]
    assert run("compare", "a.csv", "b.csv", "--json", "--fail-above", str(value))["failed"] is False
    summary = run("compare", "a.csv", "b.csv", "--fail-above", f"{value - 0.001:.4f}", code=1)
    assert f"Failed: js is above {value - 0.001:.4g}. The interval holds that limit" in summary


@pytest.mark.usefixtures("few_learners")
def test_three_groups_are_compared_in_pairs(run, r):
    groups = {name: r.normal(shift, size=60) for name, shift in (("mid", 0.3), ("low", 0), ("high", 3))}
    pd.DataFrame(groups).melt(var_name="level").to_csv("all.csv", index=False)
    result = run("compare", "all.csv", "--by", "level", "--json")
    for pair in result["pairs"]:
        x, y = (groups[name.removeprefix("level = ")] for name in pair["compared"])
        assert pair["value"] == pytest.approx(fdiv.estimate(x, y, "js", rng=0).value)
        assert pair["pvalue"] == min(1, 3 * fdiv.two_sample_test(x, y, rng=0).pvalue)
    assert result["value"] == max(pair["value"] for pair in result["pairs"])
    assert all(120 < row <= 180 for row in result["typical_rows"][1])
    chosen = run("compare", "all.csv", "--by", "level", "--groups", "HIGH,mid", "--json")
    assert chosen["compared"] == ["level = high", "level = mid"]


@pytest.mark.parametrize(("gaps", "policy", "said"), [(3, "omit", "Dropped 3 of"), (60, "keep", "a value of its own")])
@pytest.mark.usefixtures("few_learners")
def test_missing_values_are_dropped_if_few_and_kept_if_many(gaps, policy, said, run, tables):
    x, y = tables
    y.loc[: gaps - 1, "Price"] = np.nan
    result = run("compare", "a.csv", "-", "--json", input=y.to_csv(na_rep="NA"))
    assert result["value"] == fdiv.estimate(x, y, "js", nan_policy=policy).value
    assert said in result["warnings"][0]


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
        (["a.csv", "holed.csv", "--nan-policy", "raise"], "holed.csv has a missing value (NaN) in column 'Price'"),
        (["a.csv", "holed.csv", "--nan-policy", "raise"], "--nan-policy omit"),
        (["a.csv", "b.csv", "--fail-above", "0.7"], "could never fail: js is at most 0.6931"),
        (["a.csv", "b.csv", "--fail-above", "nan"], "could never fail"),
        (["-", "-"], "Only one of the two"),
    ],
)
def test_bad_input_exits_2(arguments, message, run, tables):
    tables[1].assign(Price=[np.nan, *range(119)]).to_csv("holed.csv", index=False)
    assert message in run("compare", *arguments, "--json", code=2)


def test_the_summary_leads_with_what_changed_and_scores_are_written(run, r):
    for name, lost in (("=a", 0), ("b", 20)):
        pd.DataFrame({"age": r.normal(40, 9, 420), "pay": [None] * lost + [*r.normal(size=420 - lost)]}).to_csv(
            f"{name}.csv", index=False
        )
    summary = run("compare", "=a.csv", "b.csv", "--scores", "scores.csv", "--fail-above", "0.005", code=1)
    assert "missing 0% → 4.8%" in summary
    assert "pay is missing" in summary
    scores = pd.read_csv("scores.csv")
    assert scores["sample"].unique().tolist() == ["'=a.csv", "b.csv"]
    assert sorted(scores.nsmallest(20, "log_ratio").row) == list(range(1, 21))
    assert "input file" in run("compare", "=a.csv", "b.csv", "--scores", "b.csv", code=2)


@pytest.mark.usefixtures("few_learners")
def test_embeddings_show_the_text_of_their_typical_rows(run, r):
    for name, odd in (("a", 0), ("b", 30)):
        vectors = r.normal(size=(150, 8)) + 2 * (np.arange(150) < odd)[:, None]
        texts = [f"{'a refund' if row < odd else 'hello'} {name}{row}" for row in range(150)]
        pd.DataFrame({"text": texts, "vector": vectors.tolist()}).to_parquet(f"{name}.parquet")
    for options in ((), ("--columns", "vector")):
        assert run("compare", "a.parquet", "b.parquet", *options, "--show", "text").count("a refund") == 3
        assert "refund" not in run("compare", "a.parquet", "b.parquet", *options)


@pytest.mark.usefixtures("few_learners")
def test_changes_follow_the_unit(run, r):
    for name, shift in (("a", 0), ("b", 1)):
        pd.DataFrame({"u": r.normal(shift, size=400)}).to_csv(f"{name}.csv", index=False)
    nats, bits = (run("compare", "a.csv", "b.csv", "--json", *unit) for unit in ((), ("--bits",)))
    assert bits["changes"]["u"]["value"] * np.log(2) == pytest.approx(nats["changes"]["u"]["value"])
    assert bits["segments"][0]["value"] * np.log(2) == pytest.approx(nats["segments"][0]["value"])


@pytest.mark.usefixtures("few_learners")
def test_copies_are_reported_and_fail_a_gate(run, r):
    train, made, holdout = r.normal(size=(3, 300, 3))
    made[100:160] = train[:60] + r.normal(0, 0.01, (60, 3))
    for name, rows in (("train", train), ("made", made), ("holdout", holdout)):
        np.save(name, rows)
    arguments = ("compare", "train.npy", "made.npy", "--holdout", "holdout.npy")
    found = run(*arguments, "--json")["copying"]
    assert dict(zip(found["rows"], found["sources"], strict=True))[101] == 1
    assert "Failed: rows were copied" in run(*arguments, "--fail-above", "0.1", code=1)


def test_a_gate_never_passes_on_a_lower_bound(run, r):
    np.save("a", r.normal(size=400) + 10 * (r.random(400) < 0.15))
    np.save("b", r.normal(size=400))
    said = run("compare", "a.npy", "b.npy", "--divergence", "kl", "--fail-above", "3", code=1)
    assert "kl ≥" in said
    assert "only a lower bound" in said.partition("Failed")[2]
