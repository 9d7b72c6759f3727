"""What people report of a model against its quantised, tuned or distilled copy."""

import math
from dataclasses import asdict, dataclass, field
from typing import Any, NamedTuple

import numpy as np

from fdiv._core.arrays import Array, Floats, Integers, Namespace, to_numpy, widened
from fdiv._core.notices import InputError, Notice, notice_fields, one_of_each_kind
from fdiv._core.results import Estimate
from fdiv._core.text import count
from fdiv.densities.draws.tally import mean_by_sequence
from fdiv.densities.tokens.logit_batches import Batch, Reader, batches_of
from fdiv.densities.vectors.dispatch import of_aligned
from fdiv.densities.vectors.logit_formula import row_blocks
from fdiv.theory import catalogue
from fdiv.theory.reporting import estimate_of

_LEVELS = (0.5, 0.9, 0.95, 0.99, 0.999, 1.0)
_WORST = 10
# Logits in hand at one time.
_BLOCK = 2**22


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
        low, high = self.estimate.confidence_interval()
        details = self.estimate.details
        worst = self.worst[0]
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
        mask: True or 1 for the positions to use. The others may hold anything. Beside `logits[:, :-1]`, pass the
            tokenizer's attention mask as it is, one longer: a position is used if its token and the next are real.
        tokens: For perplexity: the tokenizer's `input_ids` beside `logits[:, :-1]`, or the token that each position
            predicts. A position whose token is -100 is left out of everything.
        n_jobs: Threads; -1 is every core.

    Examples:
        >>> import numpy as np, fdiv
        >>> logits = np.random.default_rng(0).normal(0, 3, size=(8, 50, 1000))
        >>> result = fdiv.compare_logits(logits, logits.round())
        >>> round(result.estimate.value, 2), round(result.top_agreement, 1)
        (0.04, 0.8)
    """
    reader = Reader()
    totals = _Totals()
    for batch in batches_of(p, q, mask, tokens):
        totals.add(reader.read(*batch), n_jobs)
        del batch  # or two would be held while the next is made
    return totals.summary()


class _Rows(NamedTuple):
    """A value for each position that is used."""

    values: Floats
    top_p: Integers
    top_q: Integers
    log_p: Floats  # of the token; empty without tokens
    log_q: Floats


@dataclass
class _Totals:
    """A few numbers for each position so far."""

    values: list[Floats] = field(default_factory=list)
    token_logs: list[Floats] = field(default_factory=list)
    lengths: list[int] = field(default_factory=list)
    agreed: int = 0
    worst: list[_Position] = field(default_factory=list)
    notices: list[Notice] = field(default_factory=list)

    def add(self, batch: Batch, n_jobs: int | None) -> None:
        shape = batch.used.shape
        by_sequence = batch.used.reshape(math.prod(shape[:-1]), shape[-1])
        if by_sequence.any():
            self.notices = one_of_each_kind(self.notices + batch.notices)
            if self.values and (batch.tokens is not None) != bool(self.token_logs):
                raise InputError("Only some batches have tokens. Give them in all or in none.")
            blocks = [_measure(batch, at, n_jobs) for at in row_blocks(batch.p.shape, _BLOCK) if batch.used[at].any()]
            rows = _Rows._make(np.concatenate(column) for column in zip(*blocks, strict=True))
            self._keep(rows, np.argwhere(by_sequence))
        self.lengths += by_sequence.sum(axis=1).tolist()

    def _keep(self, rows: _Rows, places: Integers) -> None:
        self.values.append(rows.values)
        self.agreed += int((rows.top_p == rows.top_q).sum())
        if rows.log_p.size:
            self.token_logs.append(np.stack([rows.log_p, rows.log_q]))
        for at in np.argsort(-rows.values, kind="stable")[:_WORST]:
            sequence, position = places[at].tolist()
            sequence += len(self.lengths)
            value = float(rows.values[at])
            self.worst.append(_Position(sequence, position, value, int(rows.top_p[at]), int(rows.top_q[at])))
        self.worst = sorted(self.worst, key=lambda each: -each.value)[:_WORST]

    def summary(self) -> LogitComparison:
        if not self.values:
            raise InputError("There are no positions to compare: there is no batch, or the mask leaves out all.")
        values = np.concatenate(self.values)
        lengths = np.array(self.lengths)
        notices = list(self.notices)
        infinite = int(np.isinf(values).sum())
        if infinite:
            sentence = (
                f"At {count(infinite, 'position')}, q is -inf for a token that p allows, so KL is infinite. "
                "Compare the logits before any top-k or top-p filter."
            )
            notices.append(Notice("infinite", sentence))
        details = {"positions": len(values), "sequences": int((lengths > 0).sum())}
        estimate = estimate_of(catalogue.get("kl"), *mean_by_sequence(values, lengths), "logits", notices, details)
        # Interpolating towards infinity gives NaN.
        quantiles = np.quantile(values, _LEVELS, method="higher" if infinite else "linear").tolist()
        perplexities = _perplexities(np.hstack(self.token_logs), lengths) if self.token_logs else ()
        by_level = dict(zip(_LEVELS, quantiles, strict=True))
        return LogitComparison(estimate, by_level, self.agreed / len(values), tuple(self.worst), *perplexities)


def _measure(batch: Batch, block: Any, n_jobs: int | None) -> _Rows:
    xp = batch.xp
    used = batch.used[block]
    p, q = batch.p[block], batch.q[block]
    if not used.all():
        p, q = p[used], q[used]
    values = to_numpy(of_aligned(p, q, catalogue.get("kl"), "logits", 0.0, xp, n_jobs))
    top_p, top_q = (to_numpy(xp.argmax(each, axis=-1)) for each in (p, q))
    if batch.tokens is not None:
        tokens = batch.tokens[block][used]
        log_p, log_q = _token_logs(p, tokens, xp), _token_logs(q, tokens, xp)
    else:
        log_p = log_q = np.empty(0)
    return _Rows(np.ravel(values), np.ravel(top_p), np.ravel(top_q), log_p, log_q)


def _token_logs(logits: Array, tokens: Integers, xp: Namespace) -> Floats:
    (logits,) = widened(xp, [xp.reshape(logits, (-1, logits.shape[-1]))])
    shifted = logits - xp.max(logits, axis=-1, keepdims=True)
    chosen = shifted[np.arange(len(tokens)), tokens]
    sums = xp.sum(xp.exp(shifted), axis=-1)
    return to_numpy(chosen) - np.log(to_numpy(sums), dtype=float)


def _perplexities(token_logs: Floats, lengths: Integers) -> tuple[float, float, float, tuple[float, float]]:
    """P's, Q's, their ratio, and its 95% interval."""
    from scipy.special import stdtrit

    log_p, log_q = token_logs
    with np.errstate(invalid="ignore", over="ignore"):
        log_ratio, error, degrees = mean_by_sequence(np.where(log_p == log_q, 0.0, log_p - log_q), lengths)
        margin = stdtrit(degrees, 0.975) * error
        ends = (log_ratio - margin, log_ratio + margin) if math.isfinite(margin) else (-math.inf, math.inf)
        of_p, of_q, ratio, low, high = np.exp([-log_p.mean(), -log_q.mean(), log_ratio, *ends]).tolist()
    return of_p, of_q, ratio, (low, high)
