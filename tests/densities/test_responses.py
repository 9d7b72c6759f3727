"""Each server's responses, whole and streamed, give what the plain mappings give.

The shapes are those of OpenAI's and TGI's Python types, Ollama's OpenAPI file, llama.cpp's server README, Gemini's API
reference and SGLang's tokenizer manager.
"""

import json
import math
from types import SimpleNamespace

import numpy as np
import pytest
from click.testing import CliRunner
from scipy.special import log_softmax

import fdiv
from fdiv.cli import main

TOP = 5


def text(token):
    return f"t{token}"


@pytest.fixture(scope="module")
def scored():
    """For each of two models and three sequences, the rows: a drawn (id, log), then the top ones."""
    rng = np.random.default_rng(0)
    base, noise = rng.normal(size=(2, 3, 6, 30))
    drawn = (3 * base + rng.gumbel(size=base.shape)).argmax(axis=-1)

    def row(logs, token):
        return [(int(i), float(logs[i])) for i in (token, *np.argsort(-logs)[:TOP])]

    models = log_softmax([3 * base, 3 * base + noise / 3], axis=-1)
    return [[list(map(row, *each)) for each in zip(model, drawn, strict=True)] for model in models]


def entry(token, log):
    return {"token": text(token), "logprob": log, "bytes": list(text(token).encode())}


def content(rows, of=entry, key="top_logprobs"):
    return [of(*drawn) | ({key: [of(*each) for each in top]} if top else {}) for drawn, *top in rows]


def chat(rows):
    choice = {"index": 0, "message": {"content": "…"}, "logprobs": {"content": content(rows)}, "finish_reason": "stop"}
    return {"id": "chat", "object": "chat.completion", "choices": [choice]}


def chat_stream(rows):
    def chunk(logprobs, finish_reason=None):
        choice = {"index": 0, "delta": {}, "logprobs": logprobs, "finish_reason": finish_reason}
        return {"id": f"chat{rows[0][0]}", "object": "chat.completion.chunk", "choices": [choice]}

    middle = [chunk({"content": content(rows[at : at + 2])}) for at in range(0, len(rows), 2)]
    return [chunk(None), *middle, chunk(None, "stop"), chunk(None) | {"choices": [], "usage": {"total_tokens": 6}}]


def completion(rows, finish_reason="length"):
    logprobs = {
        "tokens": [text(drawn[0]) for drawn, *_ in rows],
        "token_logprobs": [drawn[1] for drawn, *_ in rows],
        "top_logprobs": [{text(token): log for token, log in top} for _, *top in rows],
    }
    return {"id": "cmpl", "choices": [{"index": 0, "text": "…", "logprobs": logprobs, "finish_reason": finish_reason}]}


def vllm_prompt(rows):
    tops = [{str(t): {"logprob": log, "rank": 1, "decoded_token": text(t)} for t, log in top} for _, *top in rows]
    return {"choices": [{"index": 0, "logprobs": None, "prompt_logprobs": [*tops]}]}


def responses(rows):
    message = {"type": "message", "content": [{"type": "output_text", "text": "…", "logprobs": content(rows)}]}
    return {"object": "response", "error": None, "output": [{"type": "reasoning", "summary": []}, message]}


def responses_stream(rows):
    deltas = [{"type": "response.output_text.delta", "delta": "…", "logprobs": [row]} for row in content(rows)]
    done = {"type": "response.output_text.done", "logprobs": content(rows)}
    closing = {"type": "response.completed", "response": responses(rows)}
    return [{"type": "response.created", "response": {"output": []}}, *deltas, done, closing]


def gemini(rows, finish_reason="STOP"):
    def candidate(token, log):
        return {"token": text(token), "tokenId": token, "logProbability": log}

    result = {
        "topCandidates": [{"candidates": [candidate(*each) for each in top]} for _, *top in rows],
        "chosenCandidates": [candidate(*drawn) for drawn, *_ in rows],
    }
    ending = {"finishReason": finish_reason} if finish_reason else {}
    return {"candidates": [{"content": {"parts": [{"text": "…"}]}, "logprobsResult": result} | ending]}


def tgi_token(token, log):
    return {"id": token, "text": text(token), "logprob": log, "special": False}


def tgi(rows):
    tokens = [[tgi_token(*each) for each in row] for row in rows]
    details = {"prefill": [], "tokens": [row[0] for row in tokens], "top_tokens": [row[1:] for row in tokens]}
    return {"generated_text": "…", "details": details}


def tgi_stream(rows):
    chunks = [{"token": tgi_token(*drawn), "top_tokens": [tgi_token(*t) for t in top]} for drawn, *top in rows]
    return [chunk | {"generated_text": "…" if chunk is chunks[-1] else None} for chunk in chunks]


def sglang(rows, ended=True, so_far=None):
    triples = [[[log, token, text(token)] for token, log in row] for row in rows]
    info = {
        "id": "request",
        "finish_reason": {"type": "length"} if ended else None,
        "completion_tokens": so_far or len(rows),
        "input_token_logprobs": [[None, 1, "t1"]],
        "input_top_logprobs": [None],
        "output_token_logprobs": [row[0] for row in triples],
        "output_top_logprobs": [row[1:] for row in triples],
    }
    return {"text": "…", "meta_info": info}


def llama_cpp(rows, stop=True):
    rows = content(rows, lambda token, log: entry(token, log) | {"id": token})
    return {"content": "…", "tokens": [], "stop": stop, "completion_probabilities": rows}


def llama_cpp_after_sampling(rows):
    rows = content(rows, lambda token, log: {"id": token, "token": text(token), "prob": math.exp(log)}, "top_probs")
    return {"content": "…", "stop": True, "completion_probabilities": rows}


def ollama(rows, done=True):
    return {"model": "m", "response": "…", "done": done, "logprobs": content(rows)}


WHOLE = [chat, completion, responses, gemini, tgi, sglang, llama_cpp, llama_cpp_after_sampling, ollama]
STREAMS = {
    "chat": chat_stream,
    "completion": lambda rows: [completion(rows[:2], None), completion(rows[2:])],
    "responses": responses_stream,
    "gemini": lambda rows: [gemini(rows[:2], None), gemini(rows[2:])],
    "tgi": tgi_stream,
    "sglang": lambda rows: [sglang(rows[:1], False), sglang(rows[:4], False), sglang(rows)],
    "sglang, incremental": lambda rows: [sglang(rows[:2], False), sglang(rows[2:], so_far=len(rows))],
    "llama.cpp": lambda rows: [*(llama_cpp([row], False) for row in rows), {"content": "", "stop": True}],
    "ollama": lambda rows: [*(ollama([row], False) for row in rows), {"response": "", "done": True}],
}


def as_objects(value):
    """As a client library gives it, with snake case for Gemini's names."""
    if isinstance(value, list):
        return [as_objects(each) for each in value]
    if not isinstance(value, dict) or all(key.lstrip("t").isdigit() for key in value):
        return value
    snake = {"".join(f"_{c.lower()}" if c.isupper() else c for c in key): each for key, each in value.items()}
    return SimpleNamespace(**{key: as_objects(each) for key, each in snake.items()})


def mappings(sequences):
    return [[{text(token): log for token, log in top} for _, *top in rows] for rows in sequences]


def drawn_logs(sequences):
    return [[drawn[1] for drawn, *_ in rows] for rows in sequences]


def assert_same(found, expected):
    assert (found.value, found.standard_error) == pytest.approx((expected.value, expected.standard_error), rel=1e-5)
    assert found.details == pytest.approx(expected.details)


@pytest.mark.parametrize("server", [*WHOLE, vllm_prompt])
def test_whole_responses(server, scored):
    p, q = ([server(rows) for rows in model] for model in scored)
    expected = fdiv.from_top_log_probs(*map(mappings, scored))
    for pair in ((p, q), (as_objects(p), mappings(scored[1])), (p, list(map(tgi, scored[1])))):
        assert_same(fdiv.from_top_log_probs(*pair), expected)


@pytest.mark.parametrize("server", STREAMS)
def test_the_chunks_of_a_stream_are_one_sequence(server, scored):
    streams, whole = [STREAMS[server](rows) for rows in scored[0]], list(map(chat, scored[1]))
    expected = fdiv.from_top_log_probs(*map(mappings, scored))
    for p in (streams, (chunk for stream in streams for chunk in as_objects(stream))):
        assert_same(fdiv.from_top_log_probs(p, whole), expected)
    itself = fdiv.from_top_log_probs(streams[0], chat(scored[0][0]))
    assert (itself.value, itself.details["positions"]) == (pytest.approx(0, abs=1e-12), 6)


def test_choices_that_are_streamed_together_keep_their_order(scored):
    streams = [chat_stream(rows) for rows in scored[0]]
    for index, stream in enumerate(streams):
        for chunk in stream[:-1]:
            chunk["id"] = "one"
            chunk["choices"][0]["index"] = index
    interleaved = [chunk for step in zip(*streams[::-1], strict=True) for chunk in step]
    expected = fdiv.from_top_log_probs(*map(mappings, scored))
    assert_same(fdiv.from_top_log_probs(interleaved, mappings(scored[1])), expected)


@pytest.mark.parametrize("by", ["bytes", "id"])
def test_parts_of_letters_are_matched_by_their_bytes_or_ids(by, scored):
    def response(rows, printed):
        def part(token, log):
            return {"token": printed, "logprob": log, by: [128 + token] if by == "bytes" else token}

        return {"logprobs": content(rows, part)}

    found = fdiv.from_top_log_probs(response(scored[0][0], "\ufffd"), response(scored[1][0], "\\xe2"))
    assert_same(found, fdiv.from_top_log_probs(*(mappings(model[:1]) for model in scored)))
    parted = fdiv.from_top_log_probs(response(scored[0][0], "\ufffd"), response(scored[1][1], "\ufffd"))
    assert parted.warnings[0].code == "different-text"


@pytest.mark.parametrize("server", WHOLE)
def test_responses_without_top_tokens_are_draws(server, scored):
    p, q = ([server([row[:1] for row in rows]) for rows in model] for model in scored)
    expected = fdiv.from_log_probs(*map(drawn_logs, scored))
    assert_same(fdiv.from_log_probs(p, as_objects(q)), expected)
    assert_same(fdiv.from_log_probs(p, drawn_logs(scored[1])), expected)
    with pytest.raises(fdiv.InputError, match="only the drawn tokens"):
        fdiv.from_top_log_probs(p, q)
    with pytest.raises(fdiv.InputError, match="different tokens, first at position 1 of sequence 1"):
        fdiv.from_log_probs(p, q[::-1])


def test_a_drawn_token_that_the_server_did_not_score():
    with pytest.raises(fdiv.InputError, match="stand-in -9999 for the drawn token at position 1"):
        fdiv.from_log_probs(chat([[(3, -1.0)]]), chat([[(3, -9999.0)]]))


def logprobs(folder, lines, *arguments):
    (file := folder / "log.jsonl").write_text("\n\n".join(map(json.dumps, lines)))
    return CliRunner().invoke(main, ["logprobs", str(file), "--p", "p", "--q", "q", "--json", *arguments])


@pytest.mark.parametrize("keys", [(), ("--p", "p.logprobs", "--q", "q.logprobs")])
def test_the_command_reads_drawn_tokens_as_draws(keys, scored, tmp_path):
    p, q = ([ollama([row[:1] for row in rows]) for rows in model] for model in scored)
    result = logprobs(tmp_path, [{"p": a, "q": b} for a, b in zip(p, q, strict=True)], *keys)
    assert json.loads(result.stdout)["value"] == pytest.approx(fdiv.from_log_probs(*map(drawn_logs, scored)).value)


def test_the_command_reads_a_chunk_a_line(scored, tmp_path):
    p, q = ([chunk for rows in model for chunk in chat_stream(rows)] for model in scored)
    fields = json.loads(logprobs(tmp_path, [{"p": a, "q": b} for a, b in zip(p, q, strict=True)]).stdout)
    assert fields["details"] == fdiv.from_top_log_probs(*map(mappings, scored)).details


@pytest.mark.parametrize(("fault", "shown"), [(None, "null"), ("-0.5", '"-0.5"'), (math.inf, "Infinity")])
@pytest.mark.parametrize("shape", [chat, sglang, lambda rows: mappings([rows])[0]])
def test_the_command_names_the_line_and_the_token(fault, shown, shape, tmp_path):
    good, bad = ([[(1, -0.5), (1, -0.5), (2, log)]] for log in (-2.0, fault))
    result = logprobs(tmp_path, [{"p": shape(good), "q": shape(rows)} for rows in (good, bad)])
    message = " ".join(result.stderr.split())
    assert result.exit_code == 2
    assert "log.jsonl, line 3: q" in message
    assert f"has {shown} for the token 't2'" in message
