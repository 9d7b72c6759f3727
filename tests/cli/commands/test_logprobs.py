from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fdiv

COLUMNS = ("--p", "base", "--q", "Tuned")


@pytest.fixture
def padded(run, r):
    log_p, mask = -r.exponential(size=(30, 20)), np.arange(20) < r.integers(1, 21, (30, 1))
    log_q = log_p + r.normal(-0.02, 0.2, log_p.shape)
    table = pd.DataFrame(
        {"id": np.repeat(range(30), 20), "base": log_p.ravel(), "tuned": log_q.ravel(), "use": mask.ravel()}
    )
    table.assign(base=table.base.where(table.use), token="a,b").to_csv("padded.csv", index=False)
    table[table.use].sample(frac=1, random_state=0).to_csv("tokens.csv", sep=";", decimal=",", index=False)
    return log_p, log_q, mask


@pytest.mark.parametrize("per", ["token", "sequence"])
@pytest.mark.parametrize("source", [("tokens.csv",), ("padded.csv", "--mask", "use")])
def test_gives_the_librarys_result(per, source, run, padded):
    expected = fdiv.from_log_probs(*padded[:2], mask=padded[2], per=per)
    result = run("logprobs", *source, *COLUMNS, "--sequence", "id", "--per", per, "--json")
    assert [result["value"], *result["interval"]] == pytest.approx([expected.value, *expected.confidence_interval()])
    assert result["warnings"] == []


def test_options_and_the_summary(run, padded):
    log_p, log_q, mask = padded
    expected = fdiv.from_log_probs(log_p[mask], log_q[mask], "js", sampled_from="q").value / np.log(2)
    for source in ("q", "tuned"):
        summary = run("logprobs", "tokens.csv", *COLUMNS, "--divergence", "js", "--bits", "--sampled-from", source)
        assert f"js = {expected:.4g} bits" in summary


def test_infinity_and_advice_in_flags(run):
    pd.DataFrame({"base": [-1, -1], "tuned": [-1, -np.inf]}).to_csv("zero.csv", index=False)
    assert run("logprobs", "zero.csv", *COLUMNS, "--json")["value"] == "inf"
    pd.DataFrame({"base": [-1] * 50, "tuned": [-2] * 50}).to_csv("cut.csv", index=False)
    assert "--estimator k1" in run("logprobs", "cut.csv", *COLUMNS, "--estimator", "k3")
    assert "Estimator: k1" in run("logprobs", "cut.csv", *COLUMNS)
    assert run("logprobs", "cut.csv", *COLUMNS, "--normalize", "--json")["value"] == pytest.approx(0, abs=1e-12)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("padded.csv", *COLUMNS), "'base' has no value in data row"),
        (("padded.csv", "--p", "token", "--q", "tuned"), "holds text"),
        (("tokens.csv", "--p", "logp", "--q", "tuned"), "no column 'logp'"),
        (("tokens.csv", *COLUMNS, "--per", "sequence"), "needs --sequence"),
    ],
)
def test_bad_input_exits_2(arguments, message, run, padded):
    assert message in run("logprobs", *arguments, code=2)


def test_one_sequence_a_row(run, padded):
    log_p, log_q, mask = padded
    lists = {
        name: [row[kept] for row, kept in zip(logs, mask, strict=True)]
        for name, logs in (("base", log_p), ("tuned", log_q))
    }
    pd.DataFrame(lists).to_parquet("lists.parquet")
    pd.DataFrame(lists).to_json("lists.jsonl", orient="records", lines=True)
    np.savez("padded.npz", base=log_p, tuned=log_q, use=mask)
    expected = fdiv.from_log_probs(log_p, log_q, mask=mask, per="sequence")
    for source in (["lists.parquet"], ["lists.jsonl"], ["padded.npz", "--mask", "use"]):
        result = run("logprobs", *source, *COLUMNS, "--per", "sequence", "--json")
        assert [result["value"], result["standard_error"]] == pytest.approx([expected.value, expected.standard_error])
    pd.DataFrame({"base": [[-1], [-1, -2]], "tuned": [[-1], [-2]]}).to_parquet("uneven.parquet")
    assert "in data row 2, 'base' has 2 numbers but 'Tuned' has 1" in run(
        "logprobs", "uneven.parquet", *COLUMNS, code=2
    )


@pytest.mark.parametrize("fault", ["null", '"-2"', "Infinity"])
def test_a_fault_in_json_lines_is_named_by_its_line_and_token(fault, run):
    good = '{"base": [null, -2, -1], "tuned": [null, -2.5, -1], "use": [1, 1, 1]}'
    bad = f'{{"base": [-1, -2, -1], "tuned": [-1, {fault}, -1], "use": [1, 0, 1]}}'
    Path("lists.jsonl").write_text(f"{good}\n\n{bad}\n")
    assert f"line 3: Tuned has {fault} at token 2" in run("logprobs", "lists.jsonl", *COLUMNS, code=2)
    if fault != '"-2"':
        assert run("logprobs", "lists.jsonl", *COLUMNS, "--mask", "use", "--json")["details"]["draws"] == 4


def test_the_weight_of_js(run, padded):
    log_p, log_q, mask = padded
    expected = fdiv.from_log_probs(log_p[mask], log_q[mask], fdiv.divergences.js(0.9))
    result = run("logprobs", "tokens.csv", *COLUMNS, "--divergence", "JS", "--beta", "0.9", "--json")
    assert (result["divergence"], result["value"]) == ("js(0.9)", pytest.approx(expected.value))
    assert "--beta goes with" in run("logprobs", "tokens.csv", *COLUMNS, "--beta", "0.9", code=2)
