"""The bound from top tokens, against the whole distributions and a general optimiser."""

import json
import math
from types import SimpleNamespace

import numpy as np
import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import minimize
from scipy.special import log_softmax, rel_entr

import fdiv
from fdiv.cli import main


def top(logs, k):
    return {f"t{i}": float(logs[i]) for i in np.argsort(-logs)[:k]}


def models(seed, shape, sharpness=3.0, distance=1.0):
    base, noise = np.random.default_rng(seed).normal(size=(2, *shape))
    return log_softmax(sharpness * base, axis=-1), log_softmax(sharpness * base + distance * noise, axis=-1)


def codes(result):
    return [each.code for each in result.warnings]


@settings(max_examples=150, derandomize=True, deadline=None)
@given(
    st.integers(0, 10**6),
    st.integers(2, 40),
    st.tuples(st.integers(1, 12), st.integers(1, 12)),
    st.sampled_from([0.1, 1.0, 5.0, 30.0]),
    st.sampled_from([0.0, 0.01, 1.0, 10.0]),
    st.sampled_from(["kl", "reverse-kl", "js", "tv"]),
)
def test_lies_between_the_bucketed_and_the_whole_divergence(seed, size, ks, sharpness, distance, divergence):
    log_p, log_q = models(seed, (size,), sharpness, distance)
    p, q = top(log_p, ks[0]), top(log_q, ks[1])
    shared = np.array([f"t{i}" in p and f"t{i}" in q for i in range(size)])
    merged = np.array([np.r_[each[shared], each[~shared].sum()] for each in np.exp([log_p, log_q])])
    result, whole = fdiv.from_top_log_probs([p], [q], divergence), fdiv.exact(log_p, log_q, divergence, given="logits")
    assert result.value <= whole * (1 + 1e-9) + 1e-12
    if merged[:, -1].min() > 1e-6 or not merged[:, -1].any():  # a smaller rest is lost in 1 less the sum
        assert result.value >= fdiv.exact(*merged, divergence) * (1 - 1e-6) - 1e-12


@pytest.mark.parametrize("seed", range(4))
def test_no_completion_is_closer(seed):
    log_p, log_q = models(seed, (30,), 1.5, 1.5)
    p, q = top(log_p, 4), top(log_q, 4)
    tokens = [*(p | q), "rest"]
    caps = [math.exp(sorted(each.values())[1]) for each in (p, q)]
    bounds = [
        (math.exp(side[t]),) * 2 if t in side else (1e-12, 1 if t == "rest" else cap)
        for side, cap in zip((p, q), caps, strict=True)
        for t in tokens
    ]
    sums = {"type": "eq", "fun": lambda v: v.reshape(2, -1).sum(axis=1) - 1}
    least = minimize(
        lambda v: rel_entr(*v.reshape(2, -1)).sum(), np.mean(bounds, axis=1), bounds=bounds, constraints=sums, tol=1e-12
    )
    assert fdiv.from_top_log_probs([p], [q]).value == pytest.approx(least.fun, rel=1e-5)


def test_a_certain_token_rounded_to_zero_keeps_the_bound_finite():
    p, q = [{"a": 0.0, "b": -18.0}], [{"a": 0.0, "c": -19.0}]
    assert fdiv.from_top_log_probs(p, q).value < 1e-7


def test_reports_the_unseen_mass_and_what_it_could_hide():
    log_p, log_q = models(0, (200, 300))
    p, q = ([top(row, 5) for row in each] for each in (log_p, log_q))
    result = fdiv.from_top_log_probs(p, q)
    assert result.details["unseen_mass_p"] == pytest.approx(np.sort(np.exp(log_p))[:, :-5].sum(axis=1).mean())
    assert (codes(result), result.confidence_interval()[1]) == (["unseen-mass"], math.inf)
    whole = fdiv.exact(log_p, log_q, "js", given="logits").mean()
    assert whole < fdiv.from_top_log_probs(p, q, "js").confidence_interval()[1] < math.log(2)
    complete = fdiv.from_top_log_probs(*([top(row, 300) for row in each] for each in (log_p, log_q)))
    assert complete.value == pytest.approx(rel_entr(np.exp(log_p), np.exp(log_q)).sum(axis=1).mean())
    assert not complete.warnings
    assert complete.confidence_interval()[1] < 1


def entries(listing):
    return [{"token": t, "logprob": v, "bytes": list(t.encode())} for t, v in listing.items()]


def chat(rows):
    content = [entries(row)[0] | {"token": "same", "top_logprobs": entries(row)} for row in rows]
    return {"choices": [{"logprobs": {"content": content}, "message": {"content": "text"}}]}


SHAPES = {
    "pairs": lambda rows: [list(row.items()) for row in rows],
    "entries": lambda rows: [entries(row) for row in rows],
    "chat": chat,
    "completion": lambda rows: {"tokens": ["a"] * len(rows), "top_logprobs": rows},
    "prompt": lambda rows: {"choices": [{"logprobs": {"top_logprobs": rows[:1]}, "prompt_logprobs": rows}]},
    "objects": lambda rows: [{t: SimpleNamespace(logprob=v) for t, v in row.items()} for row in rows],
    "unreported": lambda rows: [row | {"content": -9999.0, "t40": -1e9, "t41": -100} for row in rows],
}


@pytest.fixture(scope="module")
def listed():
    return [[top(row, 6) for row in each] for each in models(1, (12, 40))]


@pytest.mark.parametrize("shape", SHAPES)
def test_takes_what_servers_return(shape, listed):
    assert fdiv.from_top_log_probs(SHAPES[shape](listed[0]), listed[1]) == fdiv.from_top_log_probs(*listed)


@pytest.mark.parametrize("text", ["\ufffd", "", " \ufffd", "bytes:\\xe2", "the"])
def test_tokens_that_print_alike_do_not_lift_the_bound(text):
    # A mapping keeps only the later of two such tokens, and here only p lists both.
    p, q = np.log([[0.7, 0.15, 0.08, 0.03, 0.028, 0.012], [0.7, 0.15, 0.08, 0.022, 0.03, 0.018]])
    merged, distinct = ([text, "b", "c", fourth, "e", "f"] for fourth in (text, "d"))
    # Of two tokens with an ordinary text, the only sign is that one mapping is shorter than the rest.
    rows = [merged] + [distinct if text == "the" else merged] * 9
    listed = [[{names[i]: float(logs[i]) for i in np.argsort(-logs)[:4]} for names in rows] for logs in (p, q)]
    assert fdiv.from_top_log_probs(*listed).value <= fdiv.exact(p, q, given="logits")


def test_ragged_sequences_are_the_units(listed):
    result = fdiv.from_top_log_probs(*([[None, *each[:5]], [], each[5:]] for each in listed))
    assert result.value == pytest.approx(fdiv.from_top_log_probs(*listed).value)
    assert (result.details["sequences"], result.details["positions"]) == (2, 12)


def test_tokens_spelt_differently_are_noticed(listed):
    renamed = [{f"Ġ{t}": v for t, v in row.items()} for row in listed[1]]
    assert "no-shared-tokens" in codes(fdiv.from_top_log_probs(listed[0], renamed))


@pytest.mark.parametrize(
    ("p", "cause"),
    [
        ([{"a": 0.7, "b": 0.3}], "more than 1"),
        ([{"a": -1.0}] * 2, "2 positions"),
        ([[-0.1, -2.0, -3.0]], r"p\[0\]\[0\] needs"),
        ([{"a": math.nan}], "NaN"),
        ([{1: -1.0}], "by number"),
        ([{"error": {"message": "busy"}}], "no error"),
        ([{"a": "high"}], "needs a"),
        ([{"token": "a", "logprob": -1.0, "top_logprobs": []}], "top_logprobs"),
        ([None], "no position|positions"),
    ],
)
def test_refusals(p, cause):
    with pytest.raises(fdiv.InputError, match=cause):
        fdiv.from_top_log_probs(p, [{"a": -1.0}])


@pytest.mark.parametrize("layout", ["positions", "sequences", "responses"])
def test_the_command_reads_json_lines(layout, listed, tmp_path):
    p, q = ([each[:5], each[5:]] for each in listed)
    rows = {
        "positions": [{"id": i < 5, "A": a, "b": b} for i, (a, b) in enumerate(zip(*listed, strict=True))],
        "sequences": [{"a": a, "b": b} for a, b in zip(p, q, strict=True)],
        "responses": [{"a": chat(a), "b": chat(b)} for a, b in zip(p, q, strict=True)],
    }[layout]
    (file := tmp_path / "top.jsonl").write_text("\n".join(map(json.dumps, rows)))
    arguments = ["logprobs", str(file), "--p", "a", "--q", "b", *["--sequence", "id"] * (layout == "positions")]
    fields, expected = (
        json.loads(CliRunner().invoke(main, [*arguments, "--json"]).stdout),
        fdiv.from_top_log_probs(p, q),
    )
    assert (fields["value"], fields["standard_error"]) == pytest.approx((expected.value, expected.standard_error))
    assert "kl ≥" in CliRunner().invoke(main, arguments).stdout
    assert "no key 'c'" in CliRunner().invoke(main, [*arguments, "--q", "c"]).stderr


def test_ragged_log_probabilities_equal_padded_ones():
    log_p, log_q = -np.random.default_rng(0).random((2, 30, 9))
    lengths = np.arange(30) % 10
    ragged = [[row[:n].tolist() for row, n in zip(each, lengths, strict=True)] for each in (log_p, log_q)]
    result, padded = (
        fdiv.from_log_probs(*ragged),
        fdiv.from_log_probs(log_p, log_q, mask=np.arange(9) < lengths[:, None]),
    )
    assert (result.value, result.standard_error) == pytest.approx((padded.value, padded.standard_error))
    with pytest.raises(fdiv.InputError, match=r"log_p\[1\] has shape \(2,\)"):
        fdiv.from_log_probs([[-1.0], [-1.0, -2.0]], [[-1.0], [-1.0]])


def test_a_prompts_first_token_may_be_null(tmp_path):
    p, q = [[-1.0, -2.0], [-0.5]], [[-1.5, -1.0], [-0.7]]
    echoed = [[[None, *row] for row in each] for each in (p, q)]
    assert fdiv.from_log_probs(*echoed).value == pytest.approx(fdiv.from_log_probs(p, q).value)
    (file := tmp_path / "echo.jsonl").write_text(
        "\n".join(json.dumps({"p": a, "q": b}) for a, b in zip(*echoed, strict=True))
    )
    printed = CliRunner().invoke(main, ["logprobs", str(file), "--p", "p", "--q", "q", "--json"]).stdout
    assert json.loads(printed)["value"] == pytest.approx(fdiv.from_log_probs(p, q).value)


def test_responses_count_only_until_their_texts_part(listed):
    p, q = (
        {"tokens": list(text), "top_logprobs": rows[: len(text)]}
        for text, rows in zip(("abcde", "abx"), listed, strict=True)
    )
    result = fdiv.from_top_log_probs(p, q)
    assert result.value == fdiv.from_top_log_probs(listed[0][:3], listed[1][:3]).value
    assert "different-text" in codes(result)


def to_bits(logs, bits):
    mantissas, exponents = np.frexp(logs)
    return np.ldexp(np.round(mantissas * 2**bits) / 2**bits, exponents)


@pytest.mark.parametrize(
    "rounded", [lambda v: v.round(2), lambda v: v.round(4), lambda v: to_bits(v, 8), lambda v: to_bits(v, 11)]
)
@pytest.mark.parametrize("distance", [0.002, 0.05, 1.0])
def test_rounding_never_lifts_the_bound_above_the_truth(rounded, distance):
    for seed in range(20):
        log_p, log_q = models(seed, (30,), 6.0, distance)
        value = fdiv.from_top_log_probs([top(rounded(log_p), 25)], [top(rounded(log_q), 25)]).value
        whole = fdiv.exact(log_p, log_q, given="logits")
        assert (0.5 if distance == 1 and whole > 0.01 else 0) * whole <= value <= whole * (1 + 1e-9)
