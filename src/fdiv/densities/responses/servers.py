"""Each server's response, or chunk of a stream, as pieces of sequences."""

from collections.abc import Iterable, Sequence
from itertools import chain
from typing import Any, NamedTuple

from fdiv.densities.responses.positions import (
    TOP,
    Position,
    Token,
    field,
    has_field,
    is_entry,
    is_number,
    named,
    position_of,
    token_of,
)

Positions = list[Position | None]


class Piece(NamedTuple):
    positions: Positions
    ends: bool | None = True  # whether it is its sequence's last; None if only a later piece can tell
    response: Any = None  # the id that a stream's chunks share
    choice: int = 0
    is_cumulative: bool = False  # it repeats the pieces before it


def pieces_of(response: Any, place: str) -> list[Piece] | None:
    """None if it is no server's response."""
    for read in (_chat_or_completion, _responses_api, _gemini, _sglang, _tgi, _ollama_or_llama_cpp):
        pieces = read(response, place)
        if pieces is not None:
            return pieces
    return None


def part(value: Any, *keys: str) -> Any:
    """A field that holds more fields. A token may itself be called "content", and then holds a log-probability."""
    for key in keys:
        inner = field(value, key)
        if not (isinstance(inner, str | bool | None) or is_number(inner) or has_field(inner, "logprob")):
            return inner
    return None


def of_rows(rows: Iterable[Any], place: str) -> Positions:
    """From the drawn tokens, each of which holds its own top tokens."""
    return [position_of(field(row, *TOP), place, token_of(row, place, may_be_unscored=True)) for row in rows]


def _side_by_side(tops: Sequence[Any] | None, drawn: Sequence[Token], place: str) -> Positions:
    """From one list of the top tokens and another of the drawn. Either may be missing."""
    tops = tops or [None] * len(drawn)
    tokens = drawn if len(drawn) == len(tops) else [None] * len(tops)
    return [position_of(top, place, token) for top, token in zip(tops, tokens, strict=True)]


def _drawn(entries: Iterable[Any] | None, place: str) -> list[Token]:
    return [token_of(entry, place, may_be_unscored=True) for entry in entries or ()]


def _prompt_or_generated(prompt: Positions, generated: Positions) -> Positions:
    """Two models can score the same prompt, so it comes first, unless only the generated text has top tokens."""
    if any(each and each.logs for each in prompt):
        return prompt
    if any(each and each.logs for each in generated):
        return generated
    return prompt if any(each and each.drawn and each.drawn.log is not None for each in prompt) else generated


def _chat_or_completion(response: Any, place: str) -> list[Piece] | None:
    """OpenAI's chat and completions, the servers that copy them, and vLLM's own objects."""
    if prompt := _vllm_prompt(response, place):
        return [Piece(prompt)]
    choices = part(response, "choices", "outputs")
    if choices is None:
        is_bare_choice = part(response, "logprobs") is not None and not has_field(response, "done", "type")
        if not (is_bare_choice or part(response, "token_logprobs") or _lists_tops(response)):
            return None
        choices = [response]
    pieces = []
    for choice in choices:
        ends = True if field(choice, "finish_reason") else None
        if not ends and field(choice, "delta") is not None:
            ends = False
        positions = _vllm_prompt(choice, place) or _of_choice(choice, place)
        pieces.append(Piece(positions, ends, field(response, "id"), field(choice, "index") or 0))
    return pieces


def _lists_tops(holder: Any) -> bool:
    """As the `logprobs` of a completion do, for each position."""
    tops = part(holder, "top_logprobs")
    return isinstance(tops, list) and len(tops) > 0 and not is_entry(tops[0])


def _vllm_prompt(holder: Any, place: str) -> Positions:
    tops = part(holder, "prompt_logprobs")
    ids = field(holder, "prompt_token_ids") or ()
    return _side_by_side(tops, [named(each, None) for each in ids], place) if tops else []


def _of_choice(choice: Any, place: str) -> Positions:
    logprobs = part(choice, "logprobs")
    holder = choice if logprobs is None else logprobs
    rows = logprobs if isinstance(logprobs, Sequence) else part(holder, "content")
    if rows and is_entry(rows[0]):
        return of_rows(rows, place)
    if rows:
        return _side_by_side(rows, [named(each, None) for each in field(choice, "token_ids") or ()], place)
    names = field(holder, "tokens") or ()
    logs = field(holder, "token_logprobs") or [None] * len(names)
    return _side_by_side(field(holder, "top_logprobs"), _drawn(zip(names, logs, strict=True), place), place)


def _responses_api(response: Any, place: str) -> list[Piece] | None:
    """OpenAI's newer API. A stream's closing event holds the whole response again."""
    kind = field(response, "type")
    if not isinstance(kind, str):
        return None if part(response, "output") is None else [Piece(_of_output(response, place))]
    if kind in ("response.completed", "response.incomplete"):
        positions = _of_output(field(response, "response"), place)
        return [Piece(positions, is_cumulative=bool(positions))]
    if kind in ("response.output_text.delta", "output_text"):
        return [Piece(of_rows(field(response, "logprobs") or (), place), ends=kind == "output_text")]
    return [] if kind.startswith("response.") else None


def _of_output(response: Any, place: str) -> Positions:
    """Reasoning and tool calls have no log-probabilities."""
    parts = chain.from_iterable(part(item, "content") or () for item in field(response, "output") or ())
    return of_rows(chain.from_iterable(field(each, "logprobs") or () for each in parts), place)


def _gemini(response: Any, place: str) -> list[Piece] | None:
    """In the REST API's spelling, or the Python client's. A candidate or its result may also come alone."""
    result_keys, top_keys = ("logprobsResult", "logprobs_result"), ("topCandidates", "top_candidates")
    drawn_keys = ("chosenCandidates", "chosen_candidates")
    candidates = part(response, "candidates")
    if candidates is None:
        if part(response, *result_keys, *top_keys, *drawn_keys) is None:
            return None
        candidates = [response]
    stream = field(response, "responseId", "response_id")
    pieces = []
    for candidate in candidates:
        result = field(candidate, *result_keys) or candidate
        tops = [field(each, "candidates") for each in field(result, *top_keys) or ()]
        positions = _side_by_side(tops, _drawn(field(result, *drawn_keys), place), place)
        ends = True if field(candidate, "finishReason", "finish_reason") else None
        pieces.append(Piece(positions, ends, stream, field(candidate, "index") or 0))
    return pieces


def _sglang(response: Any, place: str) -> list[Piece] | None:
    """Its /generate. Unless it is set otherwise, each chunk of a stream holds all the tokens so far."""
    info = part(response, "meta_info") or response
    if part(info, "output_token_logprobs", "output_top_logprobs", "input_top_logprobs") is None:
        return None
    prompt, generated = (
        _side_by_side(field(info, f"{text}_top_logprobs"), _drawn(field(info, f"{text}_token_logprobs"), place), place)
        for text in ("input", "output")
    )
    ends = True if field(info, "finish_reason") else None
    is_cumulative = field(info, "completion_tokens") in (None, len(generated))
    return [Piece(_prompt_or_generated(prompt, generated), ends, field(info, "id"), is_cumulative=is_cumulative)]


def _tgi(response: Any, place: str) -> list[Piece] | None:
    """Text Generation Inference's /generate, and /generate_stream, which sends a token at a time."""
    if is_entry(token := field(response, "token")):
        position = position_of(field(response, "top_tokens"), place, token_of(token, place))
        return [Piece([position], ends=field(response, "generated_text") is not None)]
    details = part(response, "details") or response
    if part(details, "top_tokens", "prefill") is None and (details is response or part(details, "tokens") is None):
        return None
    prompt = _side_by_side(None, _drawn(field(details, "prefill"), place), place)
    generated = _side_by_side(field(details, "top_tokens"), _drawn(field(details, "tokens"), place), place)
    return [Piece(_prompt_or_generated(prompt, generated))]


def _ollama_or_llama_cpp(response: Any, place: str) -> list[Piece] | None:
    rows = part(response, "logprobs", "completion_probabilities", "probs")
    ends = field(response, "done", "stop")
    if rows is None and not isinstance(ends, bool):
        return None
    return [Piece(of_rows(rows or (), place), ends is not False, choice=field(response, "index") or 0)]
