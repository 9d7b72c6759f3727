"""What people report of a model against its quantised, tuned or distilled copy."""

import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import asdict, dataclass, field
from itertools import zip_longest
from typing import Any, NamedTuple

import numpy as np

from fdiv._core.arrays import Array, Booleans, Floats, Integers, Namespace, is_tensor, to_numpy, widened
from fdiv._core.checks import listing
from fdiv._core.notices import InputError, Notice, notice_fields
from fdiv._core.results import Estimate
from fdiv._core.text import count
from fdiv.densities.draws.checks import check_mask, looks_like_probabilities
from fdiv.densities.draws.tally import mean_by_sequence
from fdiv.densities.vectors.dispatch import of_aligned
from fdiv.densities.vectors.inputs import aligned, truncation_warnings
from fdiv.densities.vectors.logit_formula import row_blocks
from fdiv.theory import catalogue
from fdiv.theory.reporting import estimate_of

_LEVELS = (0.5, 0.9, 0.95, 0.99, 0.999, 1.0)
_BLOCK, _WORST = 2**22, 10
# PyTorch's label for a position that takes no part in the loss.
_IGNORED = -100
_BATCH_KEYS = ("p", "q", "mask", "tokens")


@dataclass(frozen=True)
class _Position:
    sequence: int
    position: int
    value: float
    top_p: int
    top_q: int


@dataclass(frozen=True, repr=False)
class LogitComparison:
    """The result of `compare_logits`.

    Attributes:
        estimate: The mean KL a position, in nats, with an interval that takes the sequences as independent.
        quantiles: The KL below which lie 0.5, 0.9, 0.95, 0.99, 0.999 and 1.0 of the positions.
        top_agreement: The share of positions at which both have the same most likely token.
        worst: The ten positions of largest KL. Each has its `sequence`, counted over all batches, its `position`,
            its `value`, and each model's most likely token, `top_p` and `top_q`.
        perplexity_p, perplexity_q: Each model's perplexity on the tokens, or None without them.
        perplexity_ratio: Q's over P's, and `perplexity_ratio_interval` its 95% interval.

    Examples:
        >>> import fdiv
        >>> fdiv.compare_logits([[2.0, 0.0], [0.0, 1.0]], [[2.0, 0.0], [1.0, 0.0]]).worst[0].position
        1
    """

    estimate: Estimate
    quantiles: dict[float, float]
    top_agreement: float
    worst: tuple[_Position, ...]
    perplexity_p: float | None = None
    perplexity_q: float | None = None
    perplexity_ratio: float | None = None
    perplexity_ratio_interval: tuple[float, float] | None = None

    @property
    def warnings(self) -> tuple[Notice, ...]:
        return self.estimate.warnings

    def to_dict(self) -> dict[str, Any]:
        """The attributes as plain Python values."""
        plain = {"estimate": self.estimate.to_dict(), "worst": [asdict(each) for each in self.worst]}
        return vars(self) | plain | notice_fields(self.warnings)

    def __repr__(self) -> str:
        (low, high), details, worst = self.estimate.confidence_interval(), self.estimate.details, self.worst[0]
        lines = [
            f"KL over {count(details['positions'], 'position')} in {count(details['sequences'], 'sequence')}, in nats",
            f"Mean        {self.estimate:.3g} (95% interval {low:.3g} to {high:.3g})",
            "Quantiles   " + ", ".join(f"{100 * level:g}% {self.quantiles[level]:.3g}" for level in _LEVELS[:-1]),
            f"Worst       {worst.value:.3g}, at position {worst.position} of sequence {worst.sequence}",
            f"Top token   the same at {self.top_agreement:.1%}",
        ]
        if self.perplexity_ratio_interval:
            low, high = self.perplexity_ratio_interval
            lines.append(
                f"Perplexity  {self.perplexity_p:.4g} to {self.perplexity_q:.4g}, "
                f"{self.perplexity_ratio:.4f} times (95% interval {low:.4f} to {high:.4f})"
            )
        return "\n  ".join([*lines, *(f"Warning: {sentence}" for sentence in self.warnings)])


def compare_logits(
    p: Any, q: Any = None, *, mask: Any = None, tokens: Any = None, n_jobs: int | None = -1
) -> LogitComparison:
    """Summarise KL(P‖Q) between two models' logits, over the whole vocabulary at each position.

    Args:
        p, q: Logits or log-probabilities, as sequences × positions × vocabulary, or as one sequence. P is the
            reference. Or `p` alone is an iterable of batches, each `(p, q)`, `(p, q, mask)`, `(p, q, mask, tokens)`
            or a dict with those keys. Only one batch is held at a time, and it stays on its device.
        mask: True or 1 for the positions to use. The others may hold anything.
        tokens: The token that each position predicts, for perplexity: `ids[:, 1:]` beside `logits[:, :-1]`.
            A position whose token is -100 is left out of everything.
        n_jobs: Threads; -1 is every core.

    Examples:
        >>> import numpy as np, fdiv
        >>> logits = np.random.default_rng(0).normal(0, 3, size=(8, 50, 1000))
        >>> result = fdiv.compare_logits(logits, logits.round())
        >>> round(result.estimate.value, 2), round(result.top_agreement, 1)
        (0.04, 0.8)
    """
    seen = _Seen()
    for batch in _batches(p, q, mask, tokens):
        seen.add(n_jobs, *batch)
        del batch  # or two would be held while the next is made
    return seen.summary()


def _batches(p: Any, q: Any, mask: Any, tokens: Any) -> Iterator[tuple[Any, ...]]:
    if q is not None:
        # Each of a list of sequences or batches may have its own length.
        if isinstance(p, Iterator) or (isinstance(p, list | tuple) and p and len(np.shape(p[0])) > 1):
            return _zipped(p, q, mask, tokens)
        return iter([(p, q, mask, tokens)])
    if isinstance(p, Mapping):
        p = [p]
    if mask is not None or tokens is not None or hasattr(p, "shape") or not isinstance(p, Iterable):
        raise InputError("Pass both p and q, or else one iterable of batches, each with its own mask and tokens.")

    def unpacked(batch: Any) -> tuple[Any, ...]:
        if isinstance(batch, Mapping) and {"p", "q"} <= batch.keys() <= set(_BATCH_KEYS):
            return tuple(batch.get(key) for key in _BATCH_KEYS)
        if isinstance(batch, tuple | list) and 2 <= len(batch) <= 4:
            return (*batch, None, None)[:4]
        found = f"has the keys {listing(batch)}" if isinstance(batch, Mapping) else f"is a {type(batch).__name__}"
        raise InputError(
            f"Each batch must be (p, q), (p, q, mask), (p, q, mask, tokens) or a dict with those keys, but one "
            f"{found}. For a single batch, pass p and q as two arguments."
        )

    return map(unpacked, p)


def _zipped(*parts: Any) -> Iterator[tuple[Any, ...]]:
    given = [each for each in parts if each is not None]
    for batch in zip_longest(*given):
        if any(each is None for each in batch):
            raise InputError("p, q, and any mask and tokens, must have equally many sequences or batches.")
        items = iter(batch)
        yield tuple(None if each is None else next(items) for each in parts)


class _Rows(NamedTuple):
    """A value for each position that is used."""

    values: Floats
    top_p: Integers
    top_q: Integers
    log_p: Floats  # of the token
    log_q: Floats


@dataclass
class _Seen:
    """A few numbers for each position so far."""

    values: list[Floats] = field(default_factory=list)
    token_logs: list[Floats] = field(default_factory=list)
    lengths: list[int] = field(default_factory=list)
    agreed: int = 0
    worst: list[_Position] = field(default_factory=list)
    notices: dict[str, Notice] = field(default_factory=dict)

    def add(self, n_jobs: int | None, p: Any, q: Any, mask: Any, tokens: Any) -> None:
        xp, p, q = _logits(p, q)
        shape = tuple(p.shape[:-1])
        used = np.ones(shape, bool) if mask is None else _per_position("mask", mask, shape)
        check_mask(used, np)
        used = used != 0
        if tokens is not None:
            tokens = _per_position("tokens", tokens, shape)
            used &= tokens != _IGNORED
            if tokens.dtype.kind not in "iu" or ((tokens < 0) | (tokens >= p.shape[-1]))[used].any():
                raise InputError(f"tokens must be whole numbers from 0 to {p.shape[-1] - 1:,}, or -100 for padding.")
            tokens = np.where(used, tokens, 0).astype(np.int64)
        by_sequence = used.reshape(math.prod(shape[:-1]), shape[-1])
        if used.any():
            if not self.values:
                self.notices |= {each.code: each for each in _doubts(p, q, used, tokens, xp)}
            elif (tokens is None) == bool(self.token_logs):
                raise InputError("Only some batches have tokens. Give them in all or in none.")
            blocks = [at for at in row_blocks(p.shape, _BLOCK) if used[at].any()]
            found = [
                _measure(p[at], q[at], used[at], None if tokens is None else tokens[at], xp, n_jobs) for at in blocks
            ]
            self._keep(_Rows(*map(np.concatenate, zip(*found, strict=True))), np.argwhere(by_sequence))
        self.lengths += by_sequence.sum(axis=1).tolist()

    def _keep(self, rows: _Rows, places: Integers) -> None:
        self.values.append(rows.values)
        self.agreed += int((rows.top_p == rows.top_q).sum())
        if rows.log_p.size:
            self.token_logs.append(np.stack([rows.log_p, rows.log_q]))
        for at in np.argsort(-rows.values, kind="stable")[:_WORST]:
            sequence, position = places[at].tolist()
            rest = (each[at].item() for each in rows[:3])
            self.worst.append(_Position(len(self.lengths) + sequence, position, *rest))
        self.worst = sorted(self.worst, key=lambda each: -each.value)[:_WORST]

    def summary(self) -> LogitComparison:
        if not self.values:
            raise InputError("There are no positions to compare: there is no batch, or the mask leaves out all.")
        values, lengths = np.concatenate(self.values), np.array(self.lengths)
        notices, details = (
            list(self.notices.values()),
            {"positions": len(values), "sequences": int((lengths > 0).sum())},
        )
        if infinite := int(np.isinf(values).sum()):
            sentence = (
                f"At {count(infinite, 'position')}, q is -inf for a token that p allows, so KL is infinite. "
                "Compare the logits before any top-k or top-p filter."
            )
            notices.append(Notice("infinite", sentence))
        estimate = estimate_of(catalogue.get("kl"), *mean_by_sequence(values, lengths), "logits", notices, details)
        quantiles = np.quantile(values, _LEVELS, method="higher" if infinite else "linear").tolist()
        perplexities = _perplexities(np.hstack(self.token_logs), lengths) if self.token_logs else ()
        by_level = dict(zip(_LEVELS, quantiles, strict=True))
        return LogitComparison(estimate, by_level, self.agreed / len(values), tuple(self.worst), *perplexities)


def _logits(p: Any, q: Any) -> tuple[Namespace, Array, Array]:
    p, q = (getattr(each, "logits", each) for each in (p, q))  # a Hugging Face model's output
    p, q = (each.detach() if is_tensor(each) else each for each in (p, q))
    if hasattr(p, "shape") and hasattr(q, "shape") and tuple(p.shape) != tuple(q.shape):
        raise InputError(
            f"p has shape {tuple(p.shape)} and q has shape {tuple(q.shape)}. They need the same positions and "
            "vocabulary. If one vocabulary is only padded, cut it to the other's length."
        )
    xp, p, q, _ = aligned(p, q, "logits", -1)
    return (xp, p[None], q[None]) if p.ndim == 1 else (xp, p, q)


def _per_position(name: str, given: Any, shape: tuple[int, ...]) -> np.ndarray:
    array = np.asarray(to_numpy(given))
    if array.shape != shape:
        raise InputError(
            f"{name} has shape {array.shape}, but the logits have {shape} positions. "
            f"Beside logits[:, :-1], pass {name}[:, 1:]."
        )
    return array


def _measure(p: Array, q: Array, used: Booleans, tokens: Integers | None, xp: Namespace, n_jobs: int | None) -> _Rows:
    if not used.all():
        p, q = p[used], q[used]
    values = to_numpy(of_aligned(p, q, catalogue.get("kl"), "logits", 0.0, xp, n_jobs))
    tops = [to_numpy(xp.argmax(each, axis=-1)) for each in (p, q)]
    logs = [np.empty(0) if tokens is None else _token_logs(each, tokens[used], xp) for each in (p, q)]
    return _Rows._make(map(np.ravel, (values, *tops, *logs)))


def _token_logs(logits: Array, tokens: Integers, xp: Namespace) -> Floats:
    (logits,) = widened(xp, [xp.reshape(logits, (-1, logits.shape[-1]))])
    shifted = logits - xp.max(logits, axis=-1, keepdims=True)
    chosen, sums = shifted[np.arange(len(tokens)), tokens], xp.sum(xp.exp(shifted), axis=-1)
    return to_numpy(chosen) - np.log(to_numpy(sums), dtype=float)


def _perplexities(token_logs: Floats, lengths: Integers) -> tuple[float, float, float, tuple[float, float]]:
    from scipy.special import stdtrit

    log_p, log_q = token_logs
    with np.errstate(invalid="ignore", over="ignore"):
        change, error, degrees = mean_by_sequence(np.where(log_p == log_q, 0.0, log_p - log_q), lengths)
        reach = stdtrit(degrees, 0.975) * error
        ends = (change - reach, change + reach) if math.isfinite(reach) else (-math.inf, math.inf)
        of_p, of_q, ratio, low, high = np.exp([-log_p.mean(), -log_q.mean(), change, *ends]).tolist()
    return of_p, of_q, ratio, (low, high)


def _doubts(p: Array, q: Array, used: Booleans, tokens: Integers | None, xp: Namespace) -> list[Notice]:
    """Signs of the wrong kind of input, in the first batch."""
    first = tuple(np.argwhere(used)[:16].T)
    for name, head in (("p", p[first]), ("q", q[first])):
        if looks_like_probabilities(head, xp) and np.allclose(to_numpy(xp.sum(head, axis=-1)), 1, atol=0.02):
            raise InputError(f"{name} holds probabilities, not logits: take its logarithm.")
    notices = truncation_warnings(p[first], q[first], xp)
    if tokens is not None and (pairs := used[..., :-1] & used[..., 1:]).sum() >= 10:
        *outer, position = at = tuple(np.argwhere(pairs)[:4096].T)
        given, following = (to_numpy(p[(*at, tokens[(*outer, position + step)])]).astype(float) for step in (0, 1))
        wins, losses = (following > given).sum(), (following < given).sum()
        if wins - losses > 3 * math.sqrt(wins + losses):
            sentence = (
                "Each position predicts the token after the one that was given for it, so the perplexities are wrong. "
                "Pass tokens[:, 1:] beside logits[:, :-1]."
            )
            notices.append(Notice("unshifted", sentence))
    return notices
